//! Loads files, and finds and declares functions, classes and constants by name.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jitlab_bytecode::{ClassId, FunctionFlags, FunctionId, IncludeKind, Modifiers, Program, Signature};
use jitlab_compiler::{CompileError, ErrorKind, SourceKind};
use jitlab_runtime::{Str, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::backtrace::include_keyword;
use crate::builtin::Builtin;
use crate::frame::Frame;
use crate::function::Body;
use crate::{Class, Diagnostic, Function, Level, Result, Symbols, Thrown, Vm, leak};

/// A compiled file, and what has been made from it.
pub(crate) struct Unit {
    pub program: Program,
    pub file: Str,
    pub is_builtin: bool,
    functions: RefCell<FxHashMap<(FunctionId, usize), &'static Function>>,
    pub classes: Vec<OnceCell<&'static Class>>,
}

/// Files by path, with their source, so that including one again costs no second compilation.
#[derive(Default)]
struct LoadedFiles(FxHashMap<Str, (Vec<u8>, &'static Unit)>);

pub(crate) fn lowercase(name: &[u8]) -> SmallVec<[u8; 64]> {
    name.strip_prefix(b"\\").unwrap_or(name).iter().map(u8::to_ascii_lowercase).collect()
}

struct Signatures<'a>(&'a FxHashMap<&'static [u8], &'static Builtin>);

impl jitlab_optimizer::Builtins for Signatures<'_> {
    fn signature(&self, lowercase_name: &[u8]) -> Option<&Signature> {
        self.0.get(lowercase_name).map(|builtin| builtin.signature())
    }
}

impl Vm {
    fn compile(
        &mut self,
        source: &[u8],
        file: &Str,
        kind: SourceKind,
        is_builtin: bool,
    ) -> std::result::Result<&'static Unit, CompileError> {
        (self.on_compile)(true);
        let compiled = jitlab_compiler::compile(source, file, kind).map(|mut program| {
            self.pipeline.run(&mut program, &Signatures(&self.builtin_functions));
            program
        });
        (self.on_compile)(false);
        let program = compiled?;
        let classes = program.classes.iter().map(|_| OnceCell::new()).collect();
        Ok(leak(Unit { program, file: file.clone(), is_builtin, functions: RefCell::default(), classes }))
    }

    /// Every function of a file, linked but neither declared nor run. Methods have no class.
    pub fn load_functions(
        &mut self,
        path: &Path,
        source: &[u8],
    ) -> std::result::Result<Vec<&'static Function>, CompileError> {
        let unit = self.compile(source, &path.as_os_str().as_bytes().into(), SourceKind::File, false)?;
        let functions: Vec<_> = (0..unit.program.functions.len())
            .map(|id| self.function_in_scope(unit, FunctionId(id as u32), None))
            .collect();
        for function in &functions {
            self.link(function);
        }
        Ok(functions)
    }

    fn load(&mut self, source: &[u8], file: &Str, kind: SourceKind) -> Result<&'static Unit> {
        let unit = match self.state::<LoadedFiles>().0.get(file) {
            Some((known, unit)) if known == source => *unit,
            _ => self.compile(source, file, kind, false).map_err(|error| self.compile_error(error, file))?,
        };
        self.state::<LoadedFiles>().0.insert(file.clone(), (source.to_vec(), unit));
        for notice in &unit.program.notices {
            let level =
                if notice.level == Level::Deprecated as u32 { Level::Deprecated } else { Level::CompileWarning };
            self.report(Diagnostic {
                level,
                message: notice.message.as_str().into(),
                file: file.clone(),
                line: notice.line,
            })?;
        }
        unit.program.hoisted_functions.iter().try_for_each(|&id| self.declare_function(unit, id))?;
        for &id in &unit.program.hoisted_classes {
            let decl = unit.program.class(id);
            let mut ready = decl.traits.is_empty();
            for name in decl.parent.iter().chain(&decl.interfaces) {
                ready &= self.find_class(name, false)?.is_some();
            }
            if ready {
                self.declare_class(unit, id)?;
            }
        }
        Ok(unit)
    }

    fn compile_error(&mut self, error: CompileError, file: &Str) -> Thrown {
        if error.kind == ErrorKind::Parse {
            let thrown = self.throw_new("ParseError", error.message);
            self.relocate_exception(file.clone(), error.line);
            return thrown;
        }
        self.fatal_at(error.message, file, error.line)
    }

    pub(crate) fn fatal_at(&mut self, message: String, file: &Str, line: u32) -> Thrown {
        let diagnostic = Diagnostic { level: Level::CompileError, message: message.into(), file: file.clone(), line };
        self.report(diagnostic).expect_err("a fatal error always unwinds")
    }

    pub(crate) fn run_main(&mut self, path: &Path, source: &[u8]) -> Result<()> {
        let file = Str::from(path.canonicalize().as_deref().unwrap_or(path).as_os_str().as_bytes());
        self.included_files.insert(file.clone());
        let unit = self.load(source, &file, SourceKind::File)?;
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

    pub(crate) fn include(&mut self, kind: IncludeKind, operand: &Str) -> Result<Value> {
        let unit = if kind == IncludeKind::Eval {
            let (file, line) = self.location();
            self.load(operand, &format!("{file}({line}) : eval()'d code").into(), SourceKind::Eval)?
        } else {
            let (file, source) = match self.resolve_include_path(operand) {
                Ok(path) => (Str::from(path.as_os_str().as_bytes()), std::fs::read(path)),
                Err(error) => (operand.clone(), Err(error)),
            };
            if matches!(kind, IncludeKind::IncludeOnce | IncludeKind::RequireOnce)
                && self.included_files.contains(&file)
            {
                return Ok(Value::TRUE);
            }
            match source {
                Ok(source) => {
                    self.included_files.insert(file.clone());
                    self.load(&source, &file, SourceKind::File)?
                }
                Err(error) => return self.include_failed(kind, operand, &error),
            }
        };
        let symbols = self.local_symbols().expect("a function that includes has dynamic variables");
        self.run_top_level(unit, symbols)
    }

    /// Looks along `include_path`, then beside the running file.
    pub fn resolve_include_path(&self, name: &[u8]) -> std::io::Result<PathBuf> {
        let path = Path::new(OsStr::from_bytes(name));
        if path.is_relative() && !name.starts_with(b"./") && !name.starts_with(b"../") {
            let running = self.location().0;
            let folders = self.ini("include_path").unwrap_or_default().split(':').map(Path::new);
            let mut folders = folders.chain(Path::new(OsStr::from_bytes(&running)).parent());
            if let Some(found) = folders.find_map(|folder| folder.join(path).canonicalize().ok()) {
                return Ok(found);
            }
        }
        path.canonicalize()
    }

    fn include_failed(&mut self, kind: IncludeKind, name: &Str, error: &std::io::Error) -> Result<Value> {
        let (keyword, error) = (include_keyword(kind), error.to_string());
        let search = format!("(include_path='{}')", self.ini("include_path").unwrap_or_default());
        self.warn(format!(
            "{keyword}({name}): Failed to open stream: {}",
            error.split(" (os error").next().unwrap_or_default()
        ))?;
        if matches!(kind, IncludeKind::Require | IncludeKind::RequireOnce) {
            return Err(self.error(format!("Failed opening required '{name}' {search}")));
        }
        self.warn(format!("{keyword}(): Failed opening '{name}' for inclusion {search}")).map(|()| Value::FALSE)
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

    pub(crate) fn declare_function(&mut self, unit: &'static Unit, id: FunctionId) -> Result<()> {
        let function = self.function_in_scope(unit, id, None);
        if let Some(existing) = self.find_function(&function.name) {
            let place = existing
                .file()
                .zip(existing.bytecode())
                .map(|(file, code)| format!(" (previously declared in {file}:{})", code.line));
            let message = format!("Cannot redeclare function {}(){}", function.name, place.unwrap_or_default());
            return Err(self.fatal_at(message, &unit.file, unit.program.function(id).line));
        }
        self.functions.insert(lowercase(&function.name)[..].into(), function);
        Ok(())
    }

    pub fn find_function(&mut self, name: &[u8]) -> Option<&'static Function> {
        let key = lowercase(name);
        if let Some(function) = self.functions.get(&key[..]) {
            return Some(function);
        }
        let builtin = *self.builtin_functions.get(&key[..])?;
        let function = leak(Function::new(builtin.name.into(), Body::Builtin(builtin), None));
        self.functions.insert(key[..].into(), function);
        Some(function)
    }

    pub(crate) fn declare_class(&mut self, unit: &'static Unit, id: ClassId) -> Result<&'static Class> {
        if let Some(class) = unit.classes[id.0 as usize].get() {
            return Ok(class);
        }
        let decl = unit.program.class(id);
        if self.find_class(&decl.name, false)?.is_some() {
            return Err(self.fatal_at(
                format!("Cannot redeclare class {}", String::from_utf8_lossy(&decl.name)),
                &unit.file,
                decl.line,
            ));
        }
        let class = self.link_class(unit, decl, None)?;
        self.alias_class(&decl.name, class);
        Ok(unit.classes[id.0 as usize].get_or_init(|| class))
    }

    /// Makes `name` mean `class`. Callers check first that the name is free.
    pub fn alias_class(&mut self, name: &[u8], class: &'static Class) {
        self.classes.insert(lowercase(name)[..].into(), class);
    }

    pub fn declared_classes(&self) -> impl Iterator<Item = &'static Class> {
        self.classes.values().copied()
    }

    /// The error is an autoloader's exception.
    pub fn find_class(&mut self, name: &[u8], autoload: bool) -> Result<Option<&'static Class>> {
        let key = lowercase(name);
        if let Some(class) = self.classes.get(&key[..]) {
            return Ok(Some(class));
        }
        if let Some(&builtin) = self.builtin_classes.get(&key[..]) {
            let unit = self.compile(builtin.source.as_bytes(), &builtin.name.into(), SourceKind::Eval, true);
            let unit =
                unit.unwrap_or_else(|error| panic!("the built-in class {} does not compile: {error}", builtin.name));
            let class = self.link_class(unit, &unit.program.classes[0], Some(builtin))?;
            self.alias_class(name, class);
            return Ok(Some(class));
        }
        if !autoload || key.is_empty() || self.autoloading.iter().any(|loading| **loading == *key) {
            return Ok(None);
        }
        self.autoloading.push(key.to_vec());
        let mut outcome = Ok(());
        for autoloader in self.autoloaders.clone() {
            if outcome.is_ok() && !self.classes.contains_key(&key[..]) {
                outcome = self.call(&autoloader, [name.strip_prefix(b"\\").unwrap_or(name).into()]).map(drop);
            }
        }
        self.autoloading.pop();
        outcome.map(|()| self.classes.get(&key[..]).copied())
    }

    /// Finds a class, autoloading it, or throws.
    pub fn class(&mut self, name: &[u8]) -> Result<&'static Class> {
        let shown = name.strip_prefix(b"\\").unwrap_or(name);
        self.find_class(name, true)?
            .ok_or_else(|| self.error(format!("Class \"{}\" not found", String::from_utf8_lossy(shown))))
    }

    pub fn builtin_class(&mut self, name: &str) -> &'static Class {
        self.find_class(name.as_bytes(), false)
            .ok()
            .flatten()
            .unwrap_or_else(|| panic!("there is no built-in class {name}"))
    }

    /// What `self`, `parent` or `static` means to the innermost PHP code.
    pub fn relative_class(&self, name: &[u8]) -> Option<&'static Class> {
        let frame = self.user_frame()?;
        match name {
            b"self" => frame.function.scope,
            b"parent" => frame.function.scope?.parent,
            b"static" => frame.called_class(),
            _ => None,
        }
    }

    pub fn constant(&self, name: &[u8]) -> Option<&'static Value> {
        self.constants.get(&constant_key(name)[..]).copied()
    }

    /// Tells whether the name was free.
    pub fn define(&mut self, name: impl AsRef<[u8]>, value: impl Into<Value>) -> bool {
        let key = Str::from(&constant_key(name.as_ref())[..]);
        !self.constants.contains_key(&key) && self.constants.insert(key, leak(value.into())).is_none()
    }
}

/// A constant's namespace is case-insensitive, and its own name is not.
fn constant_key(name: &[u8]) -> SmallVec<[u8; 64]> {
    let mut key = SmallVec::<[u8; 64]>::from_slice(name.strip_prefix(b"\\").unwrap_or(name));
    let namespace = memchr::memrchr(b'\\', &key).unwrap_or(0);
    key[..namespace].make_ascii_lowercase();
    key
}
