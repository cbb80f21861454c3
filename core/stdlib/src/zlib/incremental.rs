//! Compression a piece at a time: `deflate_*`, `inflate_*` and their two classes.

use std::cell::RefCell;
use std::ffi::c_int;
use std::ops::RangeInclusive;

use jitlab_vm::builtin::{Builtin, BuiltinClass, Library, OrFalse};
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{Array, Kind, Native, Object, Result, Str, Value, Vm, builtin, builtins, type_name};
use libz_sys as z;

use super::codec::{self, Codec, Tuning, encoding};
use super::{ENCODINGS, is_encoding};
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        deflate_init,
        deflate_add,
        inflate_init,
        inflate_add,
        inflate_get_status,
        inflate_get_read_len
    ],
    classes: &[
        context_class("InflateContext", "final class InflateContext {}", builtins![refuse_inflate_context]),
        context_class("DeflateContext", "final class DeflateContext {}", builtins![refuse_deflate_context]),
    ],
    ..Library::EMPTY
};

const fn context_class(name: &'static str, source: &'static str, methods: &'static [Builtin]) -> BuiltinClass {
    const OPAQUE: Handlers = Handlers { is_cloneable: false, is_serializable: false, ..Handlers::NONE };
    BuiltinClass { methods, hidden_slots: 1, handlers: Some(&OPAQUE), ..BuiltinClass::new(name, source) }
}

#[builtin("__construct")]
fn refuse_inflate_context(vm: &mut Vm, _this: &Object) -> Result<()> {
    Err(vm.error("Cannot directly construct InflateContext, use inflate_init() instead"))
}

#[builtin("__construct")]
fn refuse_deflate_context(vm: &mut Vm, _this: &Object) -> Result<()> {
    Err(vm.error("Cannot directly construct DeflateContext, use deflate_init() instead"))
}

struct Context {
    codec: Codec,
    /// Kept until the data asks for it.
    dictionary: Str,
    status: c_int,
}

struct State(RefCell<Context>);

impl Native for State {}

fn into_object(vm: &mut Vm, class: &str, codec: Codec, dictionary: Str) -> Result<OrFalse<Object>> {
    let class = vm.builtin_class(class);
    let object = vm.instantiate(class)?;
    object.set_native(Box::new(State(Context { codec, dictionary, status: z::Z_OK }.into())));
    Ok(OrFalse(Some(object)))
}

fn with_context<T>(vm: &mut Vm, object: &Object, work: impl FnOnce(&mut Context) -> T) -> Result<T> {
    // It stays borrowed for good if memory has run out in the middle of a call.
    let context = object.native::<State>().and_then(|state| state.0.try_borrow_mut().ok());
    context.map(|mut context| work(&mut context)).ok_or_else(|| value_error(vm, 1, "is not initialized"))
}

fn option(vm: &mut Vm, options: &Array, name: &str, usual: i64) -> Result<i64> {
    options.get_named(name.as_bytes()).map_or(Ok(usual), |value| vm.to_int(value))
}

fn bounded_option(vm: &mut Vm, options: &Array, name: &str, allowed: RangeInclusive<i64>, usual: i64) -> Result<i64> {
    let number = option(vm, options, name, usual)?;
    if allowed.contains(&number) {
        return Ok(number);
    }
    let (least, most) = allowed.into_inner();
    Err(vm.throw_new("ValueError", format!("deflate_init(): \"{name}\" option must be between {least} and {most}")))
}

/// A list of words becomes those words, each ended by a zero byte.
fn dictionary(vm: &mut Vm, options: &Array) -> Result<Str> {
    let Some(given) = options.get_named(b"dictionary").map(Value::dereferenced) else { return Ok(Str::empty()) };
    let words = match given.kind() {
        Kind::Str(text) => return Ok(text.clone()),
        Kind::Array(words) => words,
        _ => {
            let complaint = format!("must be of type zero-terminated string or array, {} given", type_name(given));
            return Err(vm.argument_error("TypeError", 2, &complaint));
        }
    };
    let mut joined = Str::empty();
    for word in words.values() {
        let word = vm.to_str(word)?;
        if word.is_empty() {
            return Err(value_error(vm, 2, "must not contain empty strings"));
        }
        if word.contains(&0) {
            return Err(value_error(vm, 2, "must not contain strings with null bytes"));
        }
        joined.push_bytes(&word);
        joined.push_bytes(&[0]);
    }
    Ok(joined)
}

const WINDOW_BITS: RangeInclusive<i64> = 8..=15;

fn with_window(encoding: i64, bits: i64) -> i64 {
    let narrowing = WINDOW_BITS.end() - bits;
    if encoding == encoding::RAW { encoding + narrowing } else { encoding - narrowing }
}

fn flush_mode_argument(vm: &mut Vm, mode: i64) -> Result<c_int> {
    let modes = "ZLIB_NO_FLUSH, ZLIB_PARTIAL_FLUSH, ZLIB_SYNC_FLUSH, ZLIB_FULL_FLUSH, ZLIB_BLOCK, or ZLIB_FINISH";
    let mode = c_int::try_from(mode).ok().filter(|mode| (z::Z_NO_FLUSH..=z::Z_BLOCK).contains(mode));
    mode.ok_or_else(|| value_error(vm, 3, &format!("must be one of {modes}")))
}

#[builtin]
#[returns("DeflateContext|false")]
fn deflate_init(
    vm: &mut Vm,
    encoding: i64,
    #[default(Array::new())]
    #[php("object|array")]
    options: &Value,
) -> Result<OrFalse<Object>> {
    let options = vm.to_array(options);
    let level = bounded_option(vm, &options, "level", -1..=9, -1)?;
    let memory = bounded_option(vm, &options, "memory", 1..=Tuning::MOST_MEMORY, Tuning::USUAL_MEMORY)?;
    let bits = bounded_option(vm, &options, "window", WINDOW_BITS, *WINDOW_BITS.end())?;
    let strategy = option(vm, &options, "strategy", z::Z_DEFAULT_STRATEGY.into())?;
    if !(0..=z::Z_FIXED.into()).contains(&strategy) {
        let known = "ZLIB_FILTERED, ZLIB_HUFFMAN_ONLY, ZLIB_RLE, ZLIB_FIXED, or ZLIB_DEFAULT_STRATEGY";
        return Err(vm.throw_new("ValueError", format!("deflate_init(): \"strategy\" option must be one of {known}")));
    }
    let dictionary = dictionary(vm, &options)?;
    if !is_encoding(encoding) {
        return Err(value_error(vm, 1, &format!("must be one of {ENCODINGS}")));
    }
    let Some(mut codec) = Codec::deflating(Tuning { level, window: with_window(encoding, bits), memory, strategy })
    else {
        return warn(vm, "Failed allocating zlib.deflate context").map(|()| OrFalse(None));
    };
    if !dictionary.is_empty() {
        codec.set_dictionary(&dictionary);
    }
    into_object(vm, "DeflateContext", codec, Str::empty())
}

#[builtin]
fn deflate_add(
    vm: &mut Vm,
    #[php("DeflateContext")] context: &Object,
    data: &Str,
    #[default(2_i64)]
    #[spelled("ZLIB_SYNC_FLUSH")]
    flush_mode: i64,
) -> Result<OrFalse<Str>> {
    let flush = flush_mode_argument(vm, flush_mode)?;
    with_context(vm, context, |context| {
        if data.is_empty() && flush != z::Z_FINISH {
            return OrFalse(Some(Str::empty()));
        }
        let output = context.codec.compress(data, flush);
        if flush == z::Z_FINISH {
            context.codec.reset();
        }
        OrFalse(Some(output))
    })
}

#[builtin]
#[returns("InflateContext|false")]
fn inflate_init(
    vm: &mut Vm,
    encoding: i64,
    #[default(Array::new())]
    #[php("object|array")]
    options: &Value,
) -> Result<OrFalse<Object>> {
    let options = vm.to_array(options);
    let bits = option(vm, &options, "window", *WINDOW_BITS.end())?;
    if !WINDOW_BITS.contains(&bits) {
        return Err(vm.throw_new("ValueError", format!("zlib window size (logarithm) ({bits}) must be within 8..15")));
    }
    let dictionary = dictionary(vm, &options)?;
    if !is_encoding(encoding) {
        let complaint = "Encoding mode must be ZLIB_ENCODING_RAW, ZLIB_ENCODING_GZIP or ZLIB_ENCODING_DEFLATE";
        return Err(vm.throw_new("ValueError", complaint));
    }
    let Some(mut codec) = Codec::inflating(with_window(encoding, bits)) else {
        return warn(vm, "Failed allocating zlib.inflate context").map(|()| OrFalse(None));
    };
    // Raw data has no header that could ask for it.
    if encoding == encoding::RAW && !dictionary.is_empty() {
        codec.set_dictionary(&dictionary);
    }
    into_object(vm, "InflateContext", codec, dictionary)
}

impl Context {
    fn inflate(&mut self, data: &[u8], flush: c_int) -> std::result::Result<Str, &'static str> {
        let mut output = Str::empty();
        if self.status == z::Z_STREAM_END {
            self.status = z::Z_OK;
            self.codec.reset();
        }
        if data.is_empty() && flush != z::Z_FINISH {
            return Ok(output);
        }
        let mut step = self.codec.run(data, flush, &mut output, usize::MAX);
        self.status = step.status;
        if step.status == z::Z_NEED_DICT {
            if self.dictionary.is_empty() {
                return Err(
                    "Inflating this data requires a preset dictionary, please specify it in the options array of inflate_init()",
                );
            }
            if !self.codec.set_dictionary(&self.dictionary) {
                return Err("Dictionary does not match expected dictionary (incorrect adler32 hash)");
            }
            step = self.codec.run(&data[step.consumed..], flush, &mut output, usize::MAX);
            self.status = step.status;
        }
        match step.status {
            z::Z_OK | z::Z_BUF_ERROR | z::Z_STREAM_END => Ok(output),
            status => Err(codec::describe(status)),
        }
    }
}

#[builtin]
fn inflate_add(
    vm: &mut Vm,
    #[php("InflateContext")] context: &Object,
    data: &Str,
    #[default(2_i64)]
    #[spelled("ZLIB_SYNC_FLUSH")]
    flush_mode: i64,
) -> Result<OrFalse<Str>> {
    let flush = flush_mode_argument(vm, flush_mode)?;
    match with_context(vm, context, |context| context.inflate(data, flush))? {
        Ok(output) => Ok(OrFalse(Some(output))),
        Err(complaint) => warn(vm, complaint).map(|()| OrFalse(None)),
    }
}

#[builtin]
fn inflate_get_status(vm: &mut Vm, #[php("InflateContext")] context: &Object) -> Result<i64> {
    with_context(vm, context, |context| context.status.into())
}

#[builtin]
fn inflate_get_read_len(vm: &mut Vm, #[php("InflateContext")] context: &Object) -> Result<usize> {
    with_context(vm, context, |context| context.codec.total_consumed())
}
