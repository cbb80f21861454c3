//! Where the program is, and how it got there.

use jitlab_bytecode::{ClassKind, FunctionFlags, IncludeKind, Opcode};
use jitlab_runtime::{Array, Kind, Str, Value, number};

use crate::frame::Frame;
use crate::{Class, Vm};

#[derive(Clone, Copy, Default)]
pub struct TraceOptions {
    /// How many of the innermost frames to leave out.
    pub skip: usize,
    /// Zero for all.
    pub limit: usize,
    pub with_objects: bool,
    pub without_arguments: bool,
}

impl Frame {
    /// The file and line that a frame of the user's code has reached.
    pub(crate) fn location(&self) -> Option<(Str, u32)> {
        let file = self.function.file()?.clone();
        let code = self.function.bytecode()?;
        Some((file, if self.pc.is_null() { code.line } else { code.code[self.pc_index() as usize].line }))
    }

    fn include_kind(&self) -> Option<IncludeKind> {
        let instr = self.function.bytecode()?.code[self.pc_index() as usize];
        (instr.op == Opcode::Include).then(|| IncludeKind::decode(instr.x))
    }
}

pub(crate) fn include_keyword(kind: IncludeKind) -> &'static str {
    ["include", "include_once", "require", "require_once", "eval"][kind as usize]
}

impl Vm {
    /// The innermost file and line of the user's code.
    pub fn location(&self) -> (Str, u32) {
        self.frames().find_map(Frame::location).unwrap_or_else(|| ("Unknown".into(), 0))
    }

    /// As [`Self::location`], from the middle of a fast path. The last frame that was recorded may have returned since,
    /// so nothing in it is believed until it has been checked.
    pub(crate) fn last_known_location(&self) -> (Str, u32) {
        let (mut frame, mut above) = (self.frame, self.stack.limit);
        while (self.stack.base..above).contains(&frame) && frame.is_aligned() {
            // SAFETY: the header is in the stack's mapping, and is read as plain words.
            let (function, pc, caller) = unsafe { (frame.cast::<usize>().read(), (*frame).pc, (*frame).caller) };
            let function = self
                .linked
                .iter()
                .find(|known| known.address() == function && known.linked().ops.as_ptr_range().contains(&pc));
            if let Some((file, linked)) = function.and_then(|function| Some((function.file()?, function.linked()))) {
                return (file.clone(), linked.bytecode.code[linked.pc_of(pc) as usize].line);
            }
            (frame, above) = (caller, frame);
        }
        (self.included_files.first().cloned().unwrap_or_default(), 0)
    }

    /// As `debug_backtrace` gives it.
    pub fn backtrace(&self, options: TraceOptions) -> Array {
        let callers = self.frames().skip(1).map(Some).chain([None]);
        let entries =
            self.frames().zip(callers).skip(options.skip).filter_map(|(frame, caller)| entry(frame, caller, options));
        entries.take(if options.limit == 0 { usize::MAX } else { options.limit }).collect()
    }

    /// The numbered lines of `debug_print_backtrace`.
    pub fn format_backtrace(&self, trace: &Array) -> Str {
        let mut text = Vec::new();
        for (number, entry) in trace.values().filter_map(Value::as_array).enumerate() {
            let field = |name: &str| entry.get_named(name.as_bytes());
            let place = match (field("file").and_then(Value::as_str), field("line").and_then(Value::as_int)) {
                (Some(file), Some(line)) => format!("{file}({line})"),
                _ => "[internal function]".to_owned(),
            };
            text.extend(format!("#{number} {place}: ").bytes());
            for name in ["class", "type", "function"].into_iter().filter_map(|name| field(name)?.as_str()) {
                text.extend(name.iter().take_while(|&&byte| byte != 0));
            }
            let arguments = field("args").and_then(Value::as_array).into_iter().flat_map(Array::values);
            text.extend(format!("({})\n", arguments.map(abbreviate).collect::<Vec<_>>().join(", ")).bytes());
        }
        text.into()
    }
}

fn entry(frame: &Frame, caller: Option<&Frame>, options: TraceOptions) -> Option<Array> {
    let function = frame.function;
    if function.flags.contains(FunctionFlags::CONSTANT_EXPRESSION) {
        return None;
    }
    let mut entry = Array::new();
    if let Some((file, line)) = caller.and_then(Frame::location) {
        entry.insert_named("file", file);
        entry.insert_named("line", i64::from(line));
    }
    if function.flags.contains(FunctionFlags::TOP_LEVEL) {
        let kind = caller?.include_kind()?;
        if kind != IncludeKind::Eval && !options.without_arguments {
            entry.insert_named("args", Array::from_iter(function.file()));
        }
        entry.insert_named("function", include_keyword(kind));
        return Some(entry);
    }
    entry.insert_named("function", &function.name);
    if let Some(class) = function.scope {
        entry.insert_named("class", &class.name);
        if let Some(object) = frame.this.as_object().filter(|_| options.with_objects) {
            entry.insert_named("object", object);
        }
        entry.insert_named("type", if frame.this.as_object().is_some() { "->" } else { "::" });
    }
    if !options.without_arguments {
        entry.insert_named("args", frame.arguments());
    }
    Some(entry)
}

/// A value as a trace shows it.
pub(crate) fn abbreviate(value: &Value) -> String {
    const SHOWN_BYTES: usize = 15;
    match value.kind() {
        Kind::Null => "NULL".to_owned(),
        Kind::Bool(truth) => truth.to_string(),
        Kind::Int(int) => int.to_string(),
        Kind::Float(float) if float.fract() == 0.0 && float.abs() < 1e14 => format!("{float:.1}"),
        Kind::Float(float) => number::format_float(float, 14),
        Kind::Str(text) => {
            let escape = |&byte: &u8| match byte {
                b'\\' | b'\n' | b'\r' | b'\t' => byte.escape_ascii().to_string(),
                b' '..=b'~' => char::from(byte).to_string(),
                _ => format!("\\x{byte:02X}"),
            };
            let shown: String = text.iter().take(SHOWN_BYTES).map(escape).collect();
            format!("'{shown}{}'", if text.len() > SHOWN_BYTES { "..." } else { "" })
        }
        Kind::Array(_) => "Array".to_owned(),
        Kind::Object(object) => match (Class::of(object), object.slots().first().and_then(Value::as_str)) {
            (class, Some(case)) if class.kind == ClassKind::Enum => format!("{}::{case}", class.name),
            (class, _) => format!("Object({})", class.display_name()),
        },
        Kind::Resource(resource) => format!("Resource id #{}", resource.id()),
    }
}
