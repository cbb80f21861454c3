//! Compiles a file, declares what it hoists, and runs its top-level code.

pub(crate) mod constants;
pub(crate) mod files;
mod include;
mod literal_plans;
mod names;
mod optimize;
pub(crate) mod real_paths;
pub(crate) mod wrappers;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jitlab_bytecode::{FunctionFlags, FunctionId, Modifiers, Notice, Program};
use jitlab_compiler::{CompileError, Dialect, ErrorKind, SourceKind};
use jitlab_runtime::memory::heap;
use jitlab_runtime::{Str, Value};

pub use include::system_reason;
pub(crate) use names::lowercase;

use crate::call::frame::{Frame, FrameFlags};
use crate::call::stack::NATIVE_SCALE;
use crate::code::function::Body;
use crate::engine::units::{Unit, UnitOrigin};
use crate::instrument::around::within;
use crate::{Class, Diagnostic, Function, Level, Result, Symbols, Thrown, Vm};

/// The native stack that compiling may take. The compiler recurses into expressions, whose depth it limits.
fn room_to_compile(source_length: usize) -> usize {
    const LEAST: usize = 256 << 10;
    const PER_SOURCE_BYTE: usize = 1 << 10;
    const MOST: usize = 48 << 20;
    NATIVE_SCALE * (LEAST + PER_SOURCE_BYTE * source_length.min(MOST)).min(MOST)
}

impl Vm {
    fn compile(
        &mut self,
        source: &[u8],
        file: &[u8],
        kind: SourceKind,
        origin: UnitOrigin,
    ) -> std::result::Result<&'static Unit, CompileError> {
        let dialect = Dialect {
            forbids_short_tags: !self.request.allows_short_tags,
            disabled_functions: self.engine.disabled_functions.keys().copied().collect(),
        };
        let compile = |_: &mut Self| jitlab_compiler::compile_with(source, file, kind, &dialect);
        let program = self.as_compilation(source.len(), compile)?;
        Ok(self.add_unit(program, file, source, kind, origin))
    }

    /// Runs the compiler or the optimizer on a source of this length, where whoever measures them can see it.
    fn as_compilation<R>(&mut self, source_length: usize, work: impl FnOnce(&mut Self) -> R) -> R {
        self.with_native_room(room_to_compile(source_length), |vm| {
            // Folding may load more source, which is part of this compilation.
            let around = vm.engine.around_compile.take();
            let result = heap::without_limit(|| within(around.as_ref(), || work(vm)));
            vm.engine.around_compile = around;
            result
        })
    }

    /// Runs a tool that calls the compiler or the optimizer itself.
    pub fn with_room_for_any_source<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        self.with_native_room(room_to_compile(usize::MAX), work)
    }

    /// The first function in `source`, which backtraces treat as a built-in.
    pub(crate) fn builtin_written_in_php(&mut self, source: &str) -> &'static Function {
        let unit = self.compile(source.as_bytes(), b"", SourceKind::Eval, UnitOrigin::Builtin);
        self.function_in_scope(unit.expect("our own source compiles"), FunctionId(1), None)
    }

    /// Every function of a file, neither declared nor run. Methods have no class.
    pub fn load_functions(
        &mut self,
        path: &Path,
        source: &[u8],
    ) -> std::result::Result<Vec<&'static Function>, CompileError> {
        let unit = self.compile(source, path.as_os_str().as_bytes(), SourceKind::File, UnitOrigin::Kept)?;
        Ok(unit.program.function_ids().map(|id| self.function_in_scope(unit, id, None)).collect())
    }

    /// Declares what the unit hoists, and runs its code on these variables. One that only declares needs none.
    fn run_unit(&mut self, unit: &'static Unit, symbols: Option<Symbols>) -> Result<Value> {
        self.engine.cache.units.note_loaded(unit);
        unit.includers.update(|count| count + 1);
        let result = self.declare_hoisted(unit).and_then(|()| self.run_top_level(unit, symbols));
        unit.includers.update(|count| count - 1);
        result
    }

    fn declare_hoisted(&mut self, unit: &'static Unit) -> Result<()> {
        self.define_superglobals_named_in(unit);
        // As in PHP, no error handler runs until the file's functions and classes exist.
        let outer = self.request.held_diagnostics.replace(Vec::new());
        let hoisted = self.hoist(unit);
        let held = std::mem::replace(&mut self.request.held_diagnostics, outer).unwrap_or_default();
        hoisted?;
        held.into_iter().try_for_each(|diagnostic| self.report(diagnostic))
    }

    /// Reports the compiler's notices as it goes, so that they and those from linking a class come in the file's order.
    fn hoist(&mut self, unit: &'static Unit) -> Result<()> {
        let Unit { program, file, .. } = unit;
        let mut notices = &program.notices[..];
        let mut report_through = |vm: &mut Self, last_line: u32| {
            let count = notices.iter().take_while(|notice| notice.line <= last_line).count();
            vm.report_notices(notices.split_off(..count).unwrap_or_default(), file)
        };
        self.hoist_functions(unit)?;
        for &id in &program.hoisted_classes {
            if !program.notices.is_empty() {
                report_through(self, program.class(id).end_line)?;
            }
            self.hoist_class(unit, id)?;
        }
        report_through(self, u32::MAX)
    }

    fn report_notices(&mut self, notices: &[Notice], file: &Str) -> Result<()> {
        notices.iter().try_for_each(|Notice { level, message, line }| {
            let level = [Level::Deprecated, Level::Warning].into_iter().find(|&known| known as u32 == *level);
            let (level, message) = (level.unwrap_or(Level::CompileWarning), Str::from_formatted(message));
            self.report(Diagnostic { level, message, file: file.clone(), line: *line })
        })
    }

    fn compile_error(&mut self, error: CompileError, file: &Str) -> Thrown {
        if let Err(thrown) = self.report_notices(&error.notices, file) {
            return thrown;
        }
        let class = match error.kind {
            ErrorKind::Parse => "ParseError",
            ErrorKind::Modifiers => "CompileError",
            ErrorKind::Fatal => return self.fatal_at(error.message, file, error.line),
        };
        let thrown = self.throw_new(class, error.message);
        self.relocate_exception(file.clone(), error.line);
        thrown
    }

    pub(crate) fn fatal_at(&mut self, message: String, file: &Str, line: u32) -> Thrown {
        let diagnostic =
            Diagnostic { level: Level::CompileError, message: Str::from_formatted(&message), file: file.clone(), line };
        self.report(diagnostic).expect_err("a fatal error always unwinds")
    }

    /// Counts the file as included, and gives its name.
    pub(crate) fn note_included(&mut self, path: &Path) -> Str {
        let file = Str::from(self.real_path(path).as_deref().unwrap_or(path).as_os_str().as_bytes());
        self.request.included_files.insert(&file, &file);
        file
    }

    pub(crate) fn run_main(&mut self, file: &Str, source: &[u8]) -> Result<Value> {
        let unit = self.unit_of_file(file, source, None)?;
        self.run_unit(unit, Some(self.request.globals.clone()))
    }

    /// As [`Self::run_main`], for code that is in no file.
    pub(crate) fn run_source(&mut self, name: &Str, source: &[u8], kind: SourceKind) -> Result<()> {
        let unit = self.unit_of_source(name, source, kind)?;
        self.run_unit(unit, Some(self.request.globals.clone())).map(drop)
    }

    /// Does all that comes before a file's first statement.
    pub(crate) fn compile_and_hoist(&mut self, name: &Str, source: &[u8]) -> Result<()> {
        let unit = self.unit_of_source(name, source, SourceKind::File)?;
        self.declare_hoisted(unit)
    }

    /// Runs a file's code on the given variables, in the running function's scope.
    fn run_top_level(&mut self, unit: &'static Unit, symbols: Option<Symbols>) -> Result<Value> {
        let scope = self.scope();
        let latest = unit.top_level.get().filter(|function| function.scope == scope);
        let function = latest.unwrap_or_else(|| self.function_in_scope(unit, Program::MAIN, scope));
        unit.top_level.set(Some(function));
        let ops = self.link(function).ops;
        self.settle()?;
        let Some(frame) = self.room_for_frame(function.slot_count) else {
            return self.with_more_room(function.slot_count, |vm| vm.run_top_level(unit, symbols));
        };
        let includer = self.frame;
        let this = self.frames().next().map_or(Value::UNDEF, |frame| (*frame.this).clone());
        // SAFETY: nothing lives at the top of the stack, and the frame is made complete before it runs.
        unsafe {
            Frame::open(frame, function, this, FrameFlags::empty());
            ((*frame).caller, (*frame).argument_count, (*frame).pc) = (includer, 0, ops.as_ptr());
            (0..function.variable_count).for_each(|index| Frame::variable(frame, index).write(Value::UNDEF));
            if let Some(symbols) = &symbols {
                (*frame).extras().symbols = Some(symbols.clone());
                symbols.attach(frame);
            }
            let entry = self.top_level_entry(frame);
            let status = entry.map_or(crate::tier::Status::INTERPRET, |entry| entry(self, frame));
            let status = crate::interpreter::run(self, frame, status);
            if let Some(symbols) = symbols.filter(|_| !includer.is_null()) {
                symbols.attach(includer);
            }
            self.finish_call(frame, status).map(|()| Frame::slot(frame, 0).read())
        }
    }

    pub(crate) fn function_in_scope(
        &mut self,
        unit: &'static Unit,
        id: FunctionId,
        scope: Option<&'static Class>,
    ) -> &'static Function {
        let mut functions = unit.functions.borrow_mut();
        let function = functions.entry((id, scope.map_or(0, Class::address))).or_insert_with(|| {
            let name = self.engine.intern(&unit.program.function(id).name);
            let mut function = Box::new(Function::new(name, Body::Php(unit, id), scope));
            function.modifiers.set(Modifiers::STATIC, function.flags.contains(FunctionFlags::STATIC));
            function
        });
        // SAFETY: the box stays in the table for as long as the unit lasts.
        unsafe { &*std::ptr::from_ref(&**function) }
    }
}
