//! Where the program is, and how it got there.

use jitlab_bytecode::{ClassKind, FunctionFlags, IncludeKind, Opcode};
use jitlab_runtime::{Array, Interned, Key, Kind, Str, Value, number};

use crate::call::frame::Frame;
use crate::{Class, Function, Vm};

#[derive(Clone, Copy, Default)]
pub struct TraceOptions {
    /// How many of the innermost frames to leave out.
    pub skip: usize,
    /// Zero for all.
    pub limit: usize,
    pub with_objects: bool,
    pub without_arguments: bool,
}

/// The words of an entry, which the engine interns once.
#[derive(Clone, Copy)]
pub(crate) struct Keys {
    file: Interned,
    line: Interned,
    function: Interned,
    class: Interned,
    object: Interned,
    kind: Interned,
    args: Interned,
    arrow: Interned,
    colons: Interned,
}

impl Frame {
    /// The file and line that a frame of the user's code has reached.
    pub(crate) fn location(&self) -> Option<(Str, u32)> {
        let file = self.function.file()?.clone();
        match self.place_in_code() {
            Some((code, pc)) => Some((file, code.code[pc].line)),
            None => Some((file, self.function.bytecode()?.line)),
        }
    }

    fn include_kind(&self) -> Option<IncludeKind> {
        let instr = self.place_in_code().map(|(code, pc)| code.code[pc])?;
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

    /// What a complaint is made in the name of, as in `fopen()`, `include()` or `main()`.
    pub fn origin(&self) -> String {
        let Some(frame) = self.frames().next() else { return "PHP Request Shutdown".to_owned() };
        match frame.include_kind() {
            Some(kind) => format!("{}()", include_keyword(kind)),
            None if frame.function.flags.contains(FunctionFlags::TOP_LEVEL) => "main()".to_owned(),
            None => format!("{}()", frame.function.full_name()),
        }
    }

    /// As [`Self::location`], from the middle of a fast path. The last frame that was recorded may have returned since,
    /// so nothing in it is believed until it has been checked.
    pub(crate) fn last_known_location(&self) -> (Str, u32) {
        /// The chain may be stale, and so may be a circle.
        const FURTHEST: usize = 64;
        let mut frame = self.frame;
        for _ in 0..FURTHEST {
            if !self.stack.has_header_at(frame) {
                break;
            }
            // SAFETY: the header is in the stack's mapping, and is read as plain words.
            let (function, pc, caller) = unsafe { (frame.cast::<usize>().read(), (*frame).pc, (*frame).caller) };
            let function = self
                .engine
                .cache
                .linked
                .iter()
                .find(|known| known.address() == function && known.linked().ops.as_ptr_range().contains(&pc));
            if let Some((file, linked)) = function.and_then(|function| Some((function.file()?, function.linked()))) {
                return (file.clone(), linked.bytecode.code[linked.pc_of(pc) as usize].line);
            }
            frame = caller;
        }
        (self.included_files().next().cloned().unwrap_or_default(), 0)
    }

    /// As `debug_backtrace` gives it.
    pub fn backtrace(&mut self, options: TraceOptions) -> Array {
        // SAFETY: the frames are running, and making the trace runs no PHP.
        self.backtrace_from(unsafe { self.frame.as_ref() }, options)
    }

    /// The trace of a running or suspended frame and its callers.
    pub fn backtrace_from(&mut self, innermost: Option<&Frame>, options: TraceOptions) -> Array {
        // SAFETY: such a frame's callers are complete.
        let frames = std::iter::successors(innermost, |frame| unsafe { frame.caller.as_ref() }).skip(options.skip);
        let frames = frames.filter(|frame| !frame.stands_for_opcode());
        let is_shown = |frame: &&Frame| !frame.function.flags.contains(FunctionFlags::CONSTANT_EXPRESSION);
        let keys = self.trace_keys();
        let depth = frames.clone().take(if options.limit == 0 { usize::MAX } else { options.limit }).count();
        let mut trace = Array::with_capacity(depth);
        let evaluating = frames.clone().next().filter(|frame| !is_shown(frame));
        let reader = evaluating.and_then(|_| frames.clone().filter(is_shown).find_map(Frame::location));
        if let Some((file, line)) =
            reader.filter(|place| evaluating.is_some_and(|it| it.location().as_ref() != Some(place)))
        {
            let mut entry = Array::new();
            entry.insert(Key::Str(&keys.file), file);
            entry.insert(Key::Str(&keys.line), i64::from(line));
            entry.insert(Key::Str(&keys.function), "[constant expression]");
            trace.push(entry);
        }
        let callers = frames.clone().skip(1).map(Some).chain([None]);
        for (frame, caller) in frames.zip(callers).filter(|(frame, _)| is_shown(frame) && !is_hidden(frame)) {
            if options.limit != 0 && trace.len() >= options.limit {
                break;
            }
            self.entry(frame, caller, options, &keys).map(|entry| trace.push(entry));
        }
        trace
    }

    fn trace_keys(&mut self) -> Keys {
        let cache = &mut self.engine.cache;
        *cache.trace_keys.get_or_insert_with(|| {
            let words = ["file", "line", "function", "class", "object", "type", "args", "->", "::"];
            let [file, line, function, class, object, kind, args, arrow, colons] =
                words.map(|word| cache.arena.intern(word.as_bytes()));
            Keys { file, line, function, class, object, kind, args, arrow, colons }
        })
    }

    fn entry(&mut self, frame: &Frame, caller: Option<&Frame>, options: TraceOptions, keys: &Keys) -> Option<Array> {
        let function = frame.function;
        let mut entry = Array::with_room_for_keys(if function.scope.is_some() { 7 } else { 4 });
        if let Some((file, line)) = caller.and_then(Frame::location) {
            entry.insert_new(&keys.file, file);
            entry.insert_new(&keys.line, i64::from(line));
        }
        if function.flags.contains(FunctionFlags::TOP_LEVEL) {
            let kind = caller?.include_kind()?;
            if kind != IncludeKind::Eval && !options.without_arguments {
                entry.insert_new(&keys.args, Array::from_iter(function.file()));
            }
            entry.insert_new(&keys.function, include_keyword(kind));
            return Some(entry);
        }
        entry.insert_new(&keys.function, function.name);
        if let Some(class) = function.scope {
            entry.insert_new(&keys.class, class.name);
            if let Some(object) = frame.this.as_object().filter(|_| options.with_objects) {
                entry.insert_new(&keys.object, object);
            }
            entry.insert_new(&keys.kind, if frame.this.as_object().is_some() { keys.arrow } else { keys.colons });
        }
        if !options.without_arguments {
            entry.insert_new(&keys.args, self.shown_arguments(frame));
        }
        Some(entry)
    }

    /// With those passed by name to a variadic parameter, and with `#[SensitiveParameter]` ones wrapped.
    fn shown_arguments(&mut self, frame: &Frame) -> Array {
        let (mut arguments, params) = (frame.arguments(), &frame.function.signature.params);
        let named = frame.existing_extras().and_then(|extras| extras.named.as_ref());
        named.into_iter().flat_map(Array::iter).for_each(|(name, value)| arguments.insert(name, value.copied()));
        let is_sensitive = |index: usize| match frame.function.builtin() {
            Some(builtin) => builtin.params[index].is_sensitive,
            None => params[index].annotations.attribute("SensitiveParameter").is_some(),
        };
        if arguments.is_empty() || !(0..params.len()).any(is_sensitive) {
            return arguments;
        }
        for position in 0..arguments.end() {
            let declared = Some(position).filter(|&index| index < params.len().min(frame.argument_count as usize));
            let variadic = params.iter().rposition(|param| param.variadic);
            if declared.or(variadic).is_some_and(is_sensitive) {
                let class = self.builtin_class("SensitiveParameterValue");
                let wrapper = self.instantiate(class).expect("the class has no initializer that can fail");
                let argument = arguments.value_at_mut(position);
                wrapper.replace_slot(wrapper.slots().len() - 1, argument.take());
                *argument = wrapper.into();
            }
        }
        arguments
    }

    /// How much of a string a trace shows.
    pub(crate) fn shown_bytes(&self) -> usize {
        self.ini_number("zend.exception_string_param_max_len") as usize
    }

    /// The numbered lines of `debug_print_backtrace`.
    pub fn format_backtrace(&mut self, trace: &Array) -> Str {
        const USUAL_LINE_BYTES: usize = 96;
        let mut text = Str::with_capacity(USUAL_LINE_BYTES * trace.len());
        let push_int = |text: &mut Str, int: i64| number::with_int_digits(int, |digits| text.push_bytes(digits));
        let shown_bytes = self.shown_bytes();
        let keys = self.trace_keys();
        let names = [keys.file, keys.line, keys.class, keys.kind, keys.function, keys.args];
        for (number, entry) in (0..).zip(trace.values().filter_map(Value::as_array)) {
            let [file, line, class, kind, function, arguments] = names.each_ref().map(|name| entry.get(Key::Str(name)));
            text.push(b'#');
            push_int(&mut text, number);
            text.push(b' ');
            match file.and_then(Value::as_str).zip(line.and_then(Value::as_int)) {
                Some((file, line)) => {
                    text.push_bytes(file);
                    text.push(b'(');
                    push_int(&mut text, line);
                    text.push_bytes(b"): ");
                }
                None => text.push_bytes(b"[internal function]: "),
            }
            for name in [class, kind, function].into_iter().flatten().filter_map(Value::as_str) {
                text.push_bytes(&name[..memchr::memchr(0, name).unwrap_or(name.len())]);
            }
            text.push(b'(');
            for (index, (key, value)) in
                arguments.and_then(Value::as_array).into_iter().flat_map(Array::iter).enumerate()
            {
                if index > 0 {
                    text.push_bytes(b", ");
                }
                if let Key::Str(name) = key {
                    text.push_bytes(name);
                    text.push_bytes(b": ");
                }
                match value.as_int() {
                    Some(int) => push_int(&mut text, int),
                    None => text.push_bytes(&Str::from_formatted(&abbreviate(value, shown_bytes))),
                }
            }
            text.push_bytes(b")\n");
        }
        text
    }
}

/// A fiber's root, and whatever a built-in written in PHP calls of its own kind.
fn is_hidden(frame: &Frame) -> bool {
    // SAFETY: a frame's caller is complete.
    let caller = unsafe { frame.caller.as_ref() }.map(|caller| caller.function);
    let is_ours = |function: &Function| function.file().is_none();
    frame.is_fiber_root() || (is_ours(frame.function) && caller.is_some_and(|it| is_ours(it) && !it.is_builtin()))
}

/// A value as a trace shows it.
pub(crate) fn abbreviate(value: &Value, shown_bytes: usize) -> String {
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
            let shown: String = text.iter().take(shown_bytes).map(escape).collect();
            format!("'{shown}{}'", if text.len() > shown_bytes { "..." } else { "" })
        }
        Kind::Array(_) => "Array".to_owned(),
        Kind::Object(object) => match (Class::of(object), object.slots().first().and_then(Value::as_str)) {
            (class, Some(case)) if class.kind == ClassKind::Enum => format!("{}::{case}", class.name),
            (class, _) => format!("Object({})", class.display_name()),
        },
        Kind::Resource(resource) => format!("Resource id #{}", resource.id()),
    }
}
