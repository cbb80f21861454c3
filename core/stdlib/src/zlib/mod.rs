//! Compression on zlib. This file has the functions that take a whole string.

mod codec;
mod files;
mod filter;
mod incremental;
mod response;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Engine, Result, Str, Vm, builtin, builtins};
use libz_sys as z;

use self::codec::{Codec, Tuning, encoding};
pub(crate) use self::files::open_url;
pub(crate) use self::filter::create_filter;
use crate::define_all;
use crate::running::{value_error, warn};

pub(crate) static LIBRARIES: &[&Library] = &[&response::LIBRARY, &files::LIBRARY, &LIBRARY, &incremental::LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![zlib_encode, zlib_decode, gzdeflate, gzencode, gzcompress, gzinflate, gzdecode, gzuncompress],
    start,
    ..Library::EMPTY
};

fn start(engine: &mut Engine) {
    let encodings = [
        ("FORCE_GZIP", encoding::GZIP),
        ("FORCE_DEFLATE", encoding::DEFLATE),
        ("ZLIB_ENCODING_RAW", encoding::RAW),
        ("ZLIB_ENCODING_GZIP", encoding::GZIP),
        ("ZLIB_ENCODING_DEFLATE", encoding::DEFLATE),
    ];
    define_all(engine, &encodings);
    let numbers = [
        ("ZLIB_NO_FLUSH", z::Z_NO_FLUSH),
        ("ZLIB_PARTIAL_FLUSH", z::Z_PARTIAL_FLUSH),
        ("ZLIB_SYNC_FLUSH", z::Z_SYNC_FLUSH),
        ("ZLIB_FULL_FLUSH", z::Z_FULL_FLUSH),
        ("ZLIB_BLOCK", z::Z_BLOCK),
        ("ZLIB_FINISH", z::Z_FINISH),
        ("ZLIB_FILTERED", z::Z_FILTERED),
        ("ZLIB_HUFFMAN_ONLY", z::Z_HUFFMAN_ONLY),
        ("ZLIB_RLE", z::Z_RLE),
        ("ZLIB_FIXED", z::Z_FIXED),
        ("ZLIB_DEFAULT_STRATEGY", z::Z_DEFAULT_STRATEGY),
        ("ZLIB_OK", z::Z_OK),
        ("ZLIB_STREAM_END", z::Z_STREAM_END),
        ("ZLIB_NEED_DICT", z::Z_NEED_DICT),
        ("ZLIB_ERRNO", z::Z_ERRNO),
        ("ZLIB_STREAM_ERROR", z::Z_STREAM_ERROR),
        ("ZLIB_DATA_ERROR", z::Z_DATA_ERROR),
        ("ZLIB_MEM_ERROR", z::Z_MEM_ERROR),
        ("ZLIB_BUF_ERROR", z::Z_BUF_ERROR),
        ("ZLIB_VERSION_ERROR", z::Z_VERSION_ERROR),
    ];
    define_all(engine, &numbers.map(|(name, number)| (name, number.into())));
    engine.define("ZLIB_VERSION", codec::version());
    engine.define("ZLIB_VERNUM", version_number());
}

/// The four parts of the version, each as a hexadecimal digit.
fn version_number() -> i64 {
    let version = String::from_utf8_lossy(codec::version());
    let parts = version.split('.').map(|part| part.parse::<i64>().unwrap_or(0));
    parts.zip([12, 8, 4, 0]).map(|(part, shift)| part << shift).sum()
}

const ENCODINGS: &str = "ZLIB_ENCODING_RAW, ZLIB_ENCODING_GZIP, or ZLIB_ENCODING_DEFLATE";

fn is_encoding(number: i64) -> bool {
    matches!(number, encoding::RAW | encoding::GZIP | encoding::DEFLATE)
}

/// An argument, and its position for a complaint.
struct Argument(i64, usize);

fn encode(vm: &mut Vm, data: &[u8], level: Argument, encoding: Argument) -> Result<OrFalse<Str>> {
    if !(-1..=9).contains(&level.0) {
        return Err(value_error(vm, level.1, "must be between -1 and 9"));
    }
    if !is_encoding(encoding.0) {
        return Err(value_error(vm, encoding.1, &format!("must be one of {ENCODINGS}")));
    }
    let codec = Codec::deflating(Tuning::new(level.0, encoding.0));
    Ok(OrFalse(codec.map(|mut codec| codec.compress(data, z::Z_FINISH))))
}

/// The data, or the status that says why there is none.
fn inflate_whole(data: &[u8], window: i64, limit: usize) -> std::result::Result<Str, i32> {
    let mut codec = Codec::inflating(window).ok_or(z::Z_MEM_ERROR)?;
    let mut output = Str::empty();
    match codec.run(data, z::Z_NO_FLUSH, &mut output, limit).status {
        _ if output.len() > limit => Err(z::Z_MEM_ERROR),
        z::Z_STREAM_END => Ok(output),
        z::Z_OK | z::Z_BUF_ERROR => Err(z::Z_DATA_ERROR),
        status => Err(status),
    }
}

fn decode(vm: &mut Vm, data: &[u8], max_length: i64, window: i64) -> Result<OrFalse<Str>> {
    let limit = match max_length {
        ..0 => return Err(value_error(vm, 2, "must be greater than or equal to 0")),
        0 => usize::MAX,
        _ => max_length as usize,
    };
    let mut outcome = inflate_whole(data, window, limit);
    if window == encoding::ANY && matches!(outcome, Err(z::Z_DATA_ERROR)) {
        outcome = inflate_whole(data, encoding::RAW, limit);
    }
    match outcome {
        Ok(output) => Ok(OrFalse(Some(output))),
        Err(status) => warn(vm, codec::describe(status)).map(|()| OrFalse(None)),
    }
}

#[builtin]
fn zlib_encode(vm: &mut Vm, data: &Str, encoding: i64, #[default(-1_i64)] level: i64) -> Result<OrFalse<Str>> {
    encode(vm, data, Argument(level, 3), Argument(encoding, 2))
}

#[builtin]
fn gzdeflate(
    vm: &mut Vm,
    data: &Str,
    #[default(-1_i64)] level: i64,
    #[default(encoding::RAW)]
    #[spelled("ZLIB_ENCODING_RAW")]
    encoding: i64,
) -> Result<OrFalse<Str>> {
    encode(vm, data, Argument(level, 2), Argument(encoding, 3))
}

#[builtin]
fn gzencode(
    vm: &mut Vm,
    data: &Str,
    #[default(-1_i64)] level: i64,
    #[default(encoding::GZIP)]
    #[spelled("ZLIB_ENCODING_GZIP")]
    encoding: i64,
) -> Result<OrFalse<Str>> {
    gzdeflate(vm, data, level, encoding)
}

#[builtin]
fn gzcompress(
    vm: &mut Vm,
    data: &Str,
    #[default(-1_i64)] level: i64,
    #[default(encoding::DEFLATE)]
    #[spelled("ZLIB_ENCODING_DEFLATE")]
    encoding: i64,
) -> Result<OrFalse<Str>> {
    gzdeflate(vm, data, level, encoding)
}

#[builtin]
fn zlib_decode(vm: &mut Vm, data: &Str, #[default(0_i64)] max_length: i64) -> Result<OrFalse<Str>> {
    decode(vm, data, max_length, encoding::ANY)
}

#[builtin]
fn gzinflate(vm: &mut Vm, data: &Str, #[default(0_i64)] max_length: i64) -> Result<OrFalse<Str>> {
    decode(vm, data, max_length, encoding::RAW)
}

#[builtin]
fn gzdecode(vm: &mut Vm, data: &Str, #[default(0_i64)] max_length: i64) -> Result<OrFalse<Str>> {
    decode(vm, data, max_length, encoding::GZIP)
}

#[builtin]
fn gzuncompress(vm: &mut Vm, data: &Str, #[default(0_i64)] max_length: i64) -> Result<OrFalse<Str>> {
    decode(vm, data, max_length, encoding::DEFLATE)
}
