//! `include`, `require` and `eval`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jitlab_bytecode::IncludeKind;
use jitlab_compiler::SourceKind;
use jitlab_runtime::{Str, Value};

use crate::engine::units::Unit;
use crate::errors::backtrace::include_keyword;
use crate::{Result, Vm};

impl Vm {
    pub(crate) fn include(&mut self, kind: IncludeKind, operand: &Str) -> Result<Value> {
        if kind == IncludeKind::Eval {
            if operand.is_empty() {
                return Ok(Value::FALSE);
            }
            let (file, line) = self.location();
            let name = Str::from_formatted(&format!("{file}({line}) : eval()'d code"));
            let unit = self.unit_of_source(&name, operand, SourceKind::Eval)?;
            self.run_included(unit)
        } else if operand.is_empty() {
            Err(self.throw_new("ValueError", "Path must not be empty"))
        } else if self.may_need_wrapper(operand) {
            self.include_through_wrapper(kind, operand)
        } else {
            self.include_local_file(kind, operand)
        }
    }

    pub(super) fn include_local_file(&mut self, kind: IncludeKind, name: &Str) -> Result<Value> {
        let found = self.find_file(name);
        let is_once = matches!(kind, IncludeKind::IncludeOnce | IncludeKind::RequireOnce);
        if is_once && self.request.included_files.get(found.as_ref().unwrap_or(name)).is_some() {
            return Ok(Value::TRUE);
        }
        match found.and_then(|file| Ok((self.read_file(&file)?, file))) {
            Ok((contents, file)) => {
                self.request.included_files.insert(&file, &file);
                self.request.is_stat_cache_valid = false;
                let unit = self.unit_of_contents(&file, contents)?;
                self.run_included(unit)
            }
            Err(error) => self.include_failed(kind, name, &error),
        }
    }

    #[inline]
    pub(super) fn run_included(&mut self, unit: &'static Unit) -> Result<Value> {
        if unit.only_declares {
            return self.run_unit(unit, None);
        }
        let symbols = self.local_symbols().expect("a function that includes has dynamic variables");
        self.run_unit(unit, Some(symbols))
    }

    /// The real path of what an `include` names.
    fn find_file(&mut self, name: &Str) -> std::io::Result<Str> {
        self.expire_real_paths();
        if let Some(file) = self.engine.cache.included_paths.get(name) {
            return Ok(file.to_str());
        }
        let path = self.resolve_include_path(name)?;
        let file = self.engine.intern(path.as_os_str().as_bytes());
        if name.starts_with(b"/") {
            let name = self.engine.intern(name);
            self.engine.cache.included_paths.insert(name, file);
        }
        Ok(file.to_str())
    }

    /// The real paths of the files that the request has run, the main script first.
    pub fn included_files(&self) -> impl Iterator<Item = &Str> {
        self.request.included_files.values().filter_map(Value::as_str)
    }

    /// Runs the file that `auto_prepend_file` or `auto_append_file` names, if any.
    pub(crate) fn run_automatic_file(&mut self, setting: &str) -> Result<()> {
        let name = Str::from(self.ini(setting));
        if name.is_empty() {
            return Ok(());
        }
        match self.resolve_include_path(&name).and_then(|path| Ok((std::fs::read(&path)?, path))) {
            Ok((source, path)) => {
                let file = self.note_included(&path);
                self.run_main(&file, &source).map(drop)
            }
            Err(error) => {
                self.warn(format!("Unknown: Failed to open stream: {}", system_reason(&error)))?;
                Err(self.fatal(format!("Failed opening required '{name}' {}", self.describe_include_path())))
            }
        }
    }

    fn describe_include_path(&self) -> String {
        format!("(include_path='{}')", Str::from(self.ini("include_path")))
    }

    /// Looks along `include_path`, then beside the running file.
    pub fn resolve_include_path(&mut self, name: &[u8]) -> std::io::Result<PathBuf> {
        let path = Path::new(OsStr::from_bytes(name.strip_prefix(b"file://").unwrap_or(name)));
        if path.is_relative() && !name.starts_with(b"./") && !name.starts_with(b"../") {
            let running = self.location().0;
            let include_path = Str::from(self.ini("include_path"));
            let folders = include_path.split(|&byte| byte == b':').map(OsStr::from_bytes).map(Path::new);
            let mut folders = folders.chain(Path::new(OsStr::from_bytes(&running)).parent());
            if let Some(found) = folders.find_map(|folder| self.real_path(&folder.join(path)).ok()) {
                return Ok(found);
            }
        }
        self.real_path(path)
    }

    fn include_failed(&mut self, kind: IncludeKind, name: &Str, error: &std::io::Error) -> Result<Value> {
        let keyword = include_keyword(kind);
        let name = match memchr::memchr(0, name) {
            Some(end) => Str::from(&name[..end]),
            None => {
                let reason = system_reason(error);
                self.warn(format!("{keyword}({name}): Failed to open stream: {reason}")).map(|()| name.clone())?
            }
        };
        self.give_up_including(kind, &name)
    }

    pub(super) fn give_up_including(&mut self, kind: IncludeKind, name: &Str) -> Result<Value> {
        let keyword = include_keyword(kind);
        let search = self.describe_include_path();
        if matches!(kind, IncludeKind::Require | IncludeKind::RequireOnce) {
            return Err(self.error(format!("Failed opening required '{name}' {search}")));
        }
        self.warn(format!("{keyword}(): Failed opening '{name}' for inclusion {search}")).map(|()| Value::FALSE)
    }
}

/// The system's own words for an error.
pub fn system_reason(error: &std::io::Error) -> String {
    error.to_string().split(" (os error").next().unwrap_or_default().to_owned()
}
