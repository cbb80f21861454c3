//! `SplFileObject` and `SplTempFileObject`: an open stream, which is also an iterator over its lines or CSV records.

use jitlab_vm::builtin::{BuiltinClass, OrFalse, methods};
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{Array, Class, Object, Ref, Result, Str, Thrown, Value, Vm, type_name};

use super::info::{self, PATH, PATHNAME, split_at_last_slash};
use crate::file::checked_path;
use crate::file::stream::Stream;
use crate::running::{argument_count, delegate_to, has_arguments, running_name, value_error};
use crate::spl::arguments::wrong_type;
use crate::spl::state::{HiddenSlots, overrides, receiver, with_private_fields};
use crate::string::csv::Csv;
use crate::string::scanf::sscanf;

const STREAM: usize = info::SLOT_COUNT;
const MODE: usize = STREAM + 1;
const FLAGS: usize = STREAM + 2;
/// The line that was read last, and its fields if it was read as CSV. Each is undefined once the iterator has moved.
const LINE: usize = STREAM + 3;
const RECORD: usize = STREAM + 4;
const LINE_NUMBER: usize = STREAM + 5;
/// Zero stands for no limit.
const MAX_LINE_LENGTH: usize = STREAM + 6;
/// What `setCsvControl` has set. Each is undefined until then.
const SEPARATOR: usize = STREAM + 7;
const ENCLOSURE: usize = STREAM + 8;
const ESCAPE: usize = STREAM + 9;

const DROP_NEW_LINE: i64 = 1;
const READ_AHEAD: i64 = 2;
const SKIP_EMPTY: i64 = 4;
const READ_CSV: i64 = 8;
const ALL_FLAGS: i64 = 15;

const DEFAULT_MAX_MEMORY: i64 = 2 << 20;

pub(super) const FILE: BuiltinClass = BuiltinClass {
    methods: File::METHODS,
    hidden_slots: ESCAPE + 1,
    handlers: Some(&Handlers { is_cloneable: false, ..info::HANDLERS }),
    ..BuiltinClass::new(
        "SplFileObject",
        "class SplFileObject extends SplFileInfo implements RecursiveIterator, SeekableIterator {
            const int DROP_NEW_LINE = 1, READ_AHEAD = 2, SKIP_EMPTY = 4, READ_CSV = 8;
        }",
    )
};

pub(super) const TEMPORARY_FILE: BuiltinClass = BuiltinClass {
    methods: File::TEMPORARY_METHODS,
    ..BuiltinClass::new("SplTempFileObject", "class SplTempFileObject extends SplFileObject {}")
};

pub(super) fn require_context(vm: &mut Vm, argument: usize, context: &Value) -> Result<()> {
    if context.is_null() || context.as_resource().is_some() {
        return Ok(());
    }
    Err(wrong_type(vm, argument, "resource or null", context))
}

pub(super) fn open(vm: &mut Vm, this: &Object, name: &Str, mode: &Str, searches: bool, context: &Value) -> Result<()> {
    if !this.slots()[STREAM].is_undef() {
        return Err(vm.error("Cannot call constructor twice"));
    }
    let stream = vm.throwing_on_warning("RuntimeException", |vm| {
        if delegate_to(vm, "is_dir", [name.into()])?.is_truthy() {
            return Err(vm.throw_new("LogicException", "Cannot use SplFileObject with directories"));
        }
        delegate_to(vm, "fopen", [name.into(), mode.into(), searches.into(), context.clone()])
    })?;
    let Some(resource) = stream.as_resource() else {
        return Err(vm.throw_new("RuntimeException", format!("Cannot open file '{name}'")));
    };
    Stream::opened(resource).is_owned.set(true);
    let name = name.strip_suffix(b"/").unwrap_or(name);
    this.put(PATHNAME, name);
    this.put(PATH, split_at_last_slash(name).0);
    this.put(STREAM, stream);
    this.put(MODE, mode);
    Ok(())
}

pub(super) fn dump(this: &Object, shown: Array) -> Array {
    if this.slots()[STREAM].is_undef() {
        return shown;
    }
    let [separator, enclosure, _] = File(this.clone()).csv_control();
    let fields = [("openMode", this.value_in(MODE)), ("delimiter", separator.into()), ("enclosure", enclosure.into())];
    with_private_fields(shown, "SplFileObject", fields)
}

#[inline]
fn require_open(vm: &mut Vm, this: &Object) -> Result<()> {
    if this.slots()[STREAM].is_undef() { Err(info::bad_state(vm)) } else { Ok(()) }
}

fn require_not_negative(vm: &mut Vm, number: i64) -> Result<()> {
    if number < 0 { Err(value_error(vm, 1, "must be greater than or equal to 0")) } else { Ok(()) }
}

fn without_line_end(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n").map_or(line, |rest| rest.strip_suffix(b"\r").unwrap_or(rest))
}

receiver!(File, require_open);

impl File {
    fn stream(&self) -> Value {
        self.0.value_in(STREAM)
    }

    fn has_flag(&self, flag: i64) -> bool {
        self.get_flags() & flag != 0
    }

    #[cold]
    fn cannot(&self, vm: &mut Vm, action: &str) -> Thrown {
        vm.throw_new("RuntimeException", format!("Cannot {action} file {}", self.0.str_in(PATHNAME)))
    }

    fn has_line(&self) -> bool {
        !self.0.slots()[LINE].is_undef()
    }

    fn forget_line(&self) {
        self.0.put(LINE, Value::UNDEF);
        self.0.put(RECORD, Value::UNDEF);
    }

    fn count_line(&self) {
        self.0.put(LINE_NUMBER, self.key() + 1);
    }

    /// Replaces the line, which counts as a move if there was one. Tells whether the stream had not ended.
    fn read_line(&self, vm: &mut Vm, drops_line_end: bool) -> Result<bool> {
        let had_line = self.has_line();
        self.forget_line();
        if self.eof(vm)? {
            return Ok(false);
        }
        let length = Some(self.get_max_line_len()).filter(|&length| length > 0).map(|length| length.saturating_add(1));
        let line = delegate_to(vm, "fgets", [self.stream(), length.into()])?.into_str().unwrap_or_default();
        self.0.put(LINE, if drops_line_end { without_line_end(&line).into() } else { line });
        if had_line {
            self.count_line();
        }
        Ok(true)
    }

    fn read_line_or_throw(&self, vm: &mut Vm) -> Result<Str> {
        if self.read_line(vm, self.has_flag(DROP_NEW_LINE))? {
            Ok(self.0.str_in(LINE))
        } else {
            Err(self.cannot(vm, "read from"))
        }
    }

    fn read_record(&self, vm: &mut Vm, csv: Csv) -> Result<bool> {
        let ignores_line_end = self.has_flag(READ_CSV) && self.has_flag(DROP_NEW_LINE);
        while self.read_line(vm, false)? {
            let line = self.0.str_in(LINE);
            let is_empty = if ignores_line_end { without_line_end(&line).is_empty() } else { line.is_empty() };
            if !(is_empty && self.has_flag(SKIP_EMPTY)) {
                let record = csv.read(&line, || Ok(delegate_to(vm, "fgets", [self.stream()])?.into_str().ok()))?;
                self.0.put(RECORD, record);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_by_overriding_method(&self, vm: &mut Vm) -> Result<bool> {
        self.forget_line();
        if self.eof(vm)? {
            return Ok(false);
        }
        let line = vm.call_method(&self.0, "getcurrentline", [])?;
        if line.as_str().is_none() {
            let (class, given) = (Class::of(&self.0).display_name(), type_name(&line));
            let message = format!("{class}::getCurrentLine(): Return value must be of type string, {given} returned");
            return Err(vm.type_error(message));
        }
        if self.has_line() {
            self.count_line();
        }
        self.forget_line();
        self.0.put(LINE, line);
        Ok(true)
    }

    /// Reads the next element of the iteration, and tells whether there was one.
    fn read_element(&self, vm: &mut Vm) -> Result<bool> {
        if self.has_flag(READ_CSV) {
            let [separator, enclosure, escape] = self.csv_control();
            let csv = Csv::new(vm, 1, &separator, &enclosure, Some(&escape))?;
            return self.read_record(vm, csv);
        }
        loop {
            let has_read = match overrides(vm, &self.0, "getcurrentline") {
                true => self.read_by_overriding_method(vm)?,
                false => self.read_line(vm, self.has_flag(DROP_NEW_LINE))?,
            };
            if !has_read || !self.has_flag(SKIP_EMPTY) || !self.0.str_in(LINE).is_empty() {
                return Ok(has_read);
            }
            self.forget_line();
        }
    }

    fn read_ahead_if_asked(&self, vm: &mut Vm) -> Result<()> {
        if self.has_flag(READ_AHEAD) { self.read_element(vm).map(drop) } else { Ok(()) }
    }

    fn csv_control(&self) -> [Str; 3] {
        [(SEPARATOR, b','), (ENCLOSURE, b'"'), (ESCAPE, b'\\')]
            .map(|(slot, default)| self.0.slots()[slot].as_str().cloned().unwrap_or_else(|| Str::byte(default)))
    }

    /// The dialect that three arguments give, from number `first` on. The object's own fills in for omitted ones.
    fn csv_of_arguments(&self, vm: &mut Vm, first: usize, given: [&Str; 3]) -> Result<Csv> {
        let (mut control, passed) = (self.csv_control(), (argument_count(vm) as usize + 1).saturating_sub(first));
        for (setting, given) in control.iter_mut().zip(given).take(passed) {
            setting.clone_from(given);
        }
        let [separator, enclosure, escape] = control;
        let csv = Csv::new(vm, first, &separator, &enclosure, Some(&escape))?;
        if passed < given.len() && self.0.slots()[ESCAPE].is_undef() {
            let method = running_name(vm);
            vm.deprecated(format!(
                "{method}(): the $escape parameter must be provided, as its default value will change, either \
                 explicitly or via SplFileObject::setCsvControl()"
            ))?;
        }
        Ok(csv)
    }
}

#[methods(METHODS)]
impl File {
    #[php("__construct")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        filename: &Str,
        #[default("r")] mode: &Str,
        #[default(false)] use_include_path: bool,
        #[default(Value::NULL)]
        #[shown("")]
        context: &Value,
    ) -> Result<()> {
        checked_path(vm, filename, 1)?;
        require_context(vm, 4, context)?;
        open(vm, this, filename, mode, use_include_path, context)
    }

    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        if !delegate_to(vm, "rewind", [self.stream()])?.is_truthy() {
            return Err(self.cannot(vm, "rewind"));
        }
        self.forget_line();
        self.0.put(LINE_NUMBER, 0_i64);
        self.read_ahead_if_asked(vm)
    }

    fn eof(&self, vm: &mut Vm) -> Result<bool> {
        Ok(delegate_to(vm, "feof", [self.stream()])?.is_truthy())
    }

    fn valid(&self, vm: &mut Vm) -> Result<bool> {
        if self.has_flag(READ_AHEAD) { Ok(self.has_line()) } else { Ok(!self.eof(vm)?) }
    }

    fn fgets(&self, vm: &mut Vm) -> Result<Str> {
        self.forget_line();
        let line = self.read_line_or_throw(vm)?;
        self.count_line();
        Ok(line)
    }

    #[returns("string|false")]
    fn fread(&self, vm: &mut Vm, length: i64) -> Result<Value> {
        if length <= 0 {
            return Err(value_error(vm, 1, "must be greater than 0"));
        }
        delegate_to(vm, "fread", [self.stream(), length.into()])
    }

    fn fgetcsv(
        &self,
        vm: &mut Vm,
        #[default(",")] separator: &Str,
        #[default("\"")] enclosure: &Str,
        #[default("\\")] escape: &Str,
    ) -> Result<OrFalse<Array>> {
        let csv = self.csv_of_arguments(vm, 1, [separator, enclosure, escape])?;
        Ok(OrFalse(self.read_record(vm, csv)?.then(|| self.0.array_in(RECORD))))
    }

    #[returns("int|false")]
    fn fputcsv(
        &self,
        vm: &mut Vm,
        fields: &Array,
        #[default(",")] separator: &Str,
        #[default("\"")] enclosure: &Str,
        #[default("\\")] escape: &Str,
        #[default("\n")] eol: &Str,
    ) -> Result<Value> {
        let mut line = self.csv_of_arguments(vm, 2, [separator, enclosure, escape])?.write(vm, fields)?;
        line.push_bytes(eol);
        self.fwrite(vm, &line, None)
    }

    fn set_csv_control(
        &self,
        vm: &mut Vm,
        #[default(",")] separator: &Str,
        #[default("\"")] enclosure: &Str,
        #[default("\\")] escape: &Str,
    ) -> Result<()> {
        let given_escape = Some(escape).filter(|_| argument_count(vm) > 2);
        Csv::new(vm, 1, separator, enclosure, given_escape)?;
        self.0.put(SEPARATOR, separator);
        self.0.put(ENCLOSURE, enclosure);
        self.0.put(ESCAPE, given_escape.map_or(Value::UNDEF, Value::from));
        Ok(())
    }

    fn get_csv_control(&self) -> Array {
        Array::from_iter(self.csv_control())
    }

    fn flock(&self, vm: &mut Vm, operation: i64, would_block: Option<&Ref>) -> Result<bool> {
        /// The bits that say which lock is wanted.
        const KIND: i64 = 3;
        if operation & KIND == 0 {
            return Err(value_error(vm, 1, "must be one of LOCK_SH, LOCK_EX, or LOCK_UN"));
        }
        Ok(delegate_to(vm, "flock", [self.stream(), operation.into(), would_block.into()])?.is_truthy())
    }

    fn fflush(&self, vm: &mut Vm) -> Result<bool> {
        Ok(delegate_to(vm, "fflush", [self.stream()])?.is_truthy())
    }

    #[returns("int|false")]
    fn ftell(&self, vm: &mut Vm) -> Result<Value> {
        delegate_to(vm, "ftell", [self.stream()])
    }

    #[returns("int")]
    fn fseek(
        &self,
        vm: &mut Vm,
        offset: i64,
        #[default(0_i64)]
        #[spelled("SEEK_SET")]
        whence: i64,
    ) -> Result<Value> {
        self.forget_line();
        delegate_to(vm, "fseek", [self.stream(), offset.into(), whence.into()])
    }

    #[returns("string|false")]
    fn fgetc(&self, vm: &mut Vm) -> Result<Value> {
        self.forget_line();
        let byte = delegate_to(vm, "fgetc", [self.stream()])?;
        if byte.as_str().is_some_and(|byte| byte[..] == *b"\n") {
            self.count_line();
        }
        Ok(byte)
    }

    #[returns("int")]
    fn fpassthru(&self, vm: &mut Vm) -> Result<Value> {
        delegate_to(vm, "fpassthru", [self.stream()])
    }

    #[returns("array|int|null")]
    fn fscanf(&self, vm: &mut Vm, format: &Str, #[php("&")] vars: &[Value]) -> Result<Value> {
        let line = self.read_line_or_throw(vm)?;
        sscanf(vm, &line, format, vars)
    }

    #[returns("int|false")]
    fn fwrite(&self, vm: &mut Vm, data: &Str, length: Option<i64>) -> Result<Value> {
        delegate_to(vm, "fwrite", [self.stream(), data.into(), length.into()])
    }

    #[returns("array")]
    fn fstat(&self, vm: &mut Vm) -> Result<Value> {
        delegate_to(vm, "fstat", [self.stream()])
    }

    fn ftruncate(&self, vm: &mut Vm, size: i64) -> Result<bool> {
        require_not_negative(vm, size)?;
        let truncate = |vm: &mut Vm| delegate_to(vm, "ftruncate", [self.stream(), size.into()]);
        let thrown = match vm.throwing_on_warning("LogicException", truncate) {
            Ok(has_succeeded) => return Ok(has_succeeded.is_truthy()),
            Err(thrown) => thrown,
        };
        // The function warns of a stream that cannot be truncated at all. What a stream wrapper throws goes on as it is.
        let exception = vm.catch(thrown)?;
        if Class::of(&exception) != vm.builtin_class("LogicException") {
            return Err(vm.throw(exception));
        }
        Err(vm.throw_new("LogicException", format!("Can't truncate file {}", self.0.str_in(PATHNAME))))
    }

    #[returns("array|string|false")]
    fn current(&self, vm: &mut Vm) -> Result<Value> {
        if !self.has_line() && !self.read_element(vm)? {
            return Ok(Value::FALSE);
        }
        Ok(self.0.value_in(if self.0.slots()[RECORD].is_undef() { LINE } else { RECORD }))
    }

    fn key(&self) -> i64 {
        self.0.int_in(LINE_NUMBER)
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.forget_line();
        self.read_ahead_if_asked(vm)?;
        self.count_line();
        Ok(())
    }

    fn set_flags(&self, flags: i64) {
        self.0.put(FLAGS, flags);
    }

    fn get_flags(&self) -> i64 {
        self.0.int_in(FLAGS) & ALL_FLAGS
    }

    fn set_max_line_len(&self, vm: &mut Vm, max_length: i64) -> Result<()> {
        require_not_negative(vm, max_length).map(|()| self.0.put(MAX_LINE_LENGTH, max_length))
    }

    fn get_max_line_len(&self) -> i64 {
        self.0.int_in(MAX_LINE_LENGTH)
    }

    #[returns("false")]
    fn has_children(_this: &Object) -> bool {
        false
    }

    #[returns("null")]
    fn get_children(_this: &Object) {}

    fn seek(&self, vm: &mut Vm, line: i64) -> Result<()> {
        require_not_negative(vm, line)?;
        self.rewind(vm)?;
        for _ in 0..line {
            if !self.read_element(vm)? {
                return Ok(());
            }
        }
        if line > 0 && !self.has_flag(READ_AHEAD) { self.next(vm) } else { Ok(()) }
    }

    fn get_current_line(&self, vm: &mut Vm) -> Result<Str> {
        self.fgets(vm)
    }

    #[php("__toString")]
    #[firm]
    fn to_text(&self, vm: &mut Vm) -> Result<Str> {
        if self.has_line() || self.read_element(vm)? {
            Ok(self.0.str_in(LINE))
        } else {
            Err(self.cannot(vm, "read from"))
        }
    }
}

#[methods(TEMPORARY_METHODS)]
impl File {
    #[php("__construct")]
    fn construct_temporary(vm: &mut Vm, this: &Object, #[default(DEFAULT_MAX_MEMORY)] max_memory: i64) -> Result<()> {
        let name = match max_memory {
            ..0 => "php://memory".to_owned(),
            _ if has_arguments(vm) => format!("php://temp/maxmemory:{max_memory}"),
            _ => "php://temp".to_owned(),
        };
        open(vm, this, &name.into(), &"wb".into(), false, &Value::NULL)?;
        this.put(PATH, Str::empty());
        Ok(())
    }
}
