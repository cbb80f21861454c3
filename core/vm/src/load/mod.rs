//! Compiles a file, declares what it hoists, and runs its top-level code.

mod include;
mod literal_plans;
mod names;
mod optimizer_oracle;

use std::cell::{OnceCell, RefCell};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jitlab_bytecode::{FunctionFlags, FunctionId, Modifiers, Notice, Program};
use jitlab_compiler::{CompileError, Dialect, ErrorKind, SourceKind};
use jitlab_runtime::{Str, Value};
use rustc_hash::FxHashMap;

pub use include::system_reason;
pub(crate) use names::lowercase;

use crate::call::frame::Frame;
use crate::code::function::Body;
use crate::instrument::around::within;
use crate::{Class, Diagnostic, Function, Level, Result, Symbols, Thrown, Vm, leak};

/// A compiled file, and what has been made from it.
pub(crate) struct Unit {
    pub program: Program,
    pub file: Str,
    pub is_builtin: bool,
    functions: RefCell<FxHashMap<(FunctionId, usize), &'static Function>>,
    /// Those that were hoisted or are anonymous, whose declarations have nothing more to do.
    pub classes: Vec<OnceCell<&'static Class>>,
}

/// Files by path, with their source, so that including one again costs no second compilation. A file that
/// declares named classes is seldom included twice, and is not kept.
#[derive(Default)]
struct LoadedFiles(FxHashMap<Str, (Vec<u8>, &'static Unit)>);

impl Vm {
    fn compile(
        &mut self,
        source: &[u8],
        file: &Str,
        kind: SourceKind,
        is_builtin: bool,
    ) -> std::result::Result<&'static Unit, CompileError> {
        // Folding may load more source, which is part of this compilation.
        let around = self.around_compile.take();
        let dialect = Dialect {
            forbids_short_tags: !self.ini_is_on("short_open_tag"),
            disabled_functions: self.disabled_functions.keys().copied().collect(),
        };
        let compiled = within(around.as_ref(), || {
            jitlab_compiler::compile_with(source, file, kind, &dialect).map(|mut program| {
                self.optimize(&mut program, is_builtin);
                program
            })
        });
        self.around_compile = around;
        let program = compiled?;
        let classes = program.classes.iter().map(|_| OnceCell::new()).collect();
        Ok(leak(Unit { program, file: file.clone(), is_builtin, functions: RefCell::default(), classes }))
    }

    /// The first function in `source`, which backtraces treat as a built-in.
    pub(crate) fn builtin_written_in_php(&mut self, source: &str) -> &'static Function {
        let unit = self.compile(source.as_bytes(), &Str::empty(), SourceKind::Eval, true);
        self.function_in_scope(unit.expect("our own source compiles"), FunctionId(1), None)
    }

    /// Every function of a file, neither declared nor run. Methods have no class.
    pub fn load_functions(
        &mut self,
        path: &Path,
        source: &[u8],
    ) -> std::result::Result<Vec<&'static Function>, CompileError> {
        let unit = self.compile(source, &path.as_os_str().as_bytes().into(), SourceKind::File, false)?;
        Ok((0..unit.program.functions.len())
            .map(|id| self.function_in_scope(unit, FunctionId(id as u32), None))
            .collect())
    }

    fn unit_of_source(&mut self, source: &[u8], file: &Str, kind: SourceKind) -> Result<&'static Unit> {
        if let Some((_, unit)) = self.state::<LoadedFiles>().0.get(file).filter(|(known, _)| known == source) {
            return Ok(unit);
        }
        let unit = self.compile(source, file, kind, false).map_err(|error| self.compile_error(error, file))?;
        if unit.program.classes.iter().all(|class| class.modifiers.contains(Modifiers::ANONYMOUS)) {
            self.state::<LoadedFiles>().0.insert(file.clone(), (source.to_vec(), unit));
        }
        Ok(unit)
    }

    fn load(&mut self, source: &[u8], file: &Str, kind: SourceKind) -> Result<&'static Unit> {
        let unit = self.unit_of_source(source, file, kind)?;
        self.define_superglobals_named_in(source);
        // As in PHP, no error handler runs until the file's functions and classes exist.
        let outer = self.held_diagnostics.replace(Vec::new());
        let hoisted = self.hoist(unit);
        let held = std::mem::replace(&mut self.held_diagnostics, outer).unwrap_or_default();
        hoisted?;
        held.into_iter().try_for_each(|diagnostic| self.report(diagnostic))?;
        Ok(unit)
    }

    /// Reports the compiler's notices as it goes, so that they and those from linking a class come in the file's order.
    fn hoist(&mut self, unit: &'static Unit) -> Result<()> {
        let Unit { program, file, .. } = unit;
        let mut notices = &program.notices[..];
        let mut report_through = |vm: &mut Self, last_line: u32| {
            let count = notices.iter().take_while(|notice| notice.line <= last_line).count();
            vm.report_notices(notices.split_off(..count).unwrap_or_default(), file)
        };
        program.hoisted_functions.iter().try_for_each(|&id| self.declare_function(unit, id))?;
        for &id in &program.hoisted_classes {
            report_through(self, program.class(id).end_line)?;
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
        let file = Str::from(path.canonicalize().as_deref().unwrap_or(path).as_os_str().as_bytes());
        self.included_files.insert(file.clone());
        file
    }

    pub(crate) fn run_main(&mut self, file: &Str, source: &[u8]) -> Result<()> {
        let unit = self.load(source, file, SourceKind::File)?;
        self.run_top_level(unit, self.globals.clone()).map(drop)
    }

    /// Runs a file's code on the given variables, in the running function's scope.
    fn run_top_level(&mut self, unit: &'static Unit, symbols: Symbols) -> Result<Value> {
        let (includer, this) = (self.frame, self.frames().next().map_or(Value::UNDEF, |frame| (*frame.this).clone()));
        let function = self.function_in_scope(unit, Program::MAIN, self.scope());
        let ops = self.link(function).ops;
        let frame = self.reserve_stack()?;
        // SAFETY: nothing lives at the top of the stack, and the frame is made complete before it runs.
        unsafe {
            Frame::open(frame, function, this, 0);
            ((*frame).caller, (*frame).argument_count, (*frame).pc) = (includer, 0, ops.as_ptr());
            (0..function.variable_count).for_each(|index| Frame::variable(frame, index).write(Value::UNDEF));
            (*frame).extras().symbols = Some(symbols.clone());
            symbols.attach(frame);
            let entry = self.top_level_entry(frame);
            let status = entry.map_or(crate::tier::Status::INTERPRET, |entry| entry(self, frame));
            let status = crate::interpreter::run(self, frame, status);
            if !includer.is_null() {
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
        unit.functions.borrow_mut().entry((id, scope.map_or(0, Class::address))).or_insert_with(|| {
            let function =
                leak(Function::new(self.intern(&unit.program.function(id).name), Body::Php(unit, id), scope));
            function.modifiers.set(Modifiers::STATIC, function.flags.contains(FunctionFlags::STATIC));
            function
        })
    }
}
