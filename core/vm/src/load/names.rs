//! The request's tables of functions, classes and constants, and autoloading.

use jitlab_bytecode::{FunctionId, stand_ins};
use jitlab_compiler::SourceKind;
use jitlab_runtime::{Str, Value};
use smallvec::SmallVec;

use super::Unit;
use crate::{Callable, Class, Function, Result, Vm, leak};

pub(crate) fn lowercase(name: &[u8]) -> SmallVec<[u8; 64]> {
    let mut key = SmallVec::<[u8; 64]>::from_slice(name.strip_prefix(b"\\").unwrap_or(name));
    key.make_ascii_lowercase();
    key
}

impl Vm {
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
        let Some(&builtin) = self.builtin_functions.get(&key[..]) else {
            let disabled = *self.disabled_functions.get(&key[..])?;
            // The built-in classes that are written in PHP go on using it.
            let caller = self.frames().next()?.function;
            return (caller.bytecode().is_some() && caller.file().is_none()).then_some(disabled);
        };
        let function = Function::of_builtin(builtin);
        self.functions.insert(key[..].into(), function);
        Some(function)
    }

    /// Makes a built-in undefined, before any PHP has been compiled.
    pub fn disable_function(&mut self, name: &[u8]) {
        if let Some((name, builtin)) = self.builtin_functions.remove_entry(name) {
            self.disabled_functions.insert(name, Function::of_builtin(builtin));
        }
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
            return self.declare_builtin_class(unit, builtin).map(Some);
        }
        let name = name.strip_prefix(b"\\").unwrap_or(name);
        let is_under_way = |vm: &mut Self| vm.autoloading.iter().any(|it| **it == *key) || vm.is_being_declared(name);
        if !autoload || !is_class_name(name) || is_under_way(self) {
            return Ok(None);
        }
        self.autoloading.push(key.to_vec());
        let outcome = self.run_autoloaders(name, &key);
        // Fibers may have begun to load other classes since.
        self.autoloading.retain(|loading| **loading != *key);
        outcome
    }

    /// An autoloader may register or remove others, so the next is chosen only when it is needed.
    fn run_autoloaders(&mut self, name: &[u8], key: &[u8]) -> Result<Option<&'static Class>> {
        let mut position = 0;
        while let Some(autoloader) = self.autoloaders.get(position).cloned() {
            self.call(&autoloader, [name.into()])?;
            if let Some(&class) = self.classes.get(key) {
                return Ok(Some(class));
            }
            let is_current = |other: &Callable| other.is_same(&autoloader);
            position = self.autoloaders.iter().position(is_current).map_or(position, |current| current + 1);
        }
        Ok(None)
    }

    /// Finds a class, autoloading it, or throws.
    pub fn class(&mut self, name: &[u8]) -> Result<&'static Class> {
        let shown = name.strip_prefix(b"\\").unwrap_or(name);
        self.find_class(name, true)?
            .ok_or_else(|| self.error(format!("Class \"{}\" not found", stand_ins::encode(shown))))
    }

    pub fn builtin_class(&mut self, name: &str) -> &'static Class {
        self.find_class(name.as_bytes(), false)
            .ok()
            .flatten()
            .unwrap_or_else(|| panic!("there is no built-in class {name}"))
    }

    /// `stdClass`.
    pub fn standard_class(&mut self) -> &'static Class {
        let class = self.standard_class.unwrap_or_else(|| self.builtin_class("stdClass"));
        self.standard_class.insert(class)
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
        // The compiler gives this one a value for each file.
        let is_taken = *key == *b"__COMPILER_HALT_OFFSET__" || self.constants.contains_key(&key);
        !is_taken && self.constants.insert(key, leak(value.into())).is_none()
    }
}

/// Autoloaders make paths from names, so they are never asked about anything else.
fn is_class_name(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'\\' | 0x80..))
}

/// A constant's namespace is case-insensitive, and its own name is not.
fn constant_key(name: &[u8]) -> SmallVec<[u8; 64]> {
    let mut key = SmallVec::<[u8; 64]>::from_slice(name.strip_prefix(b"\\").unwrap_or(name));
    let namespace = memchr::memrchr(b'\\', &key).unwrap_or(0);
    key[..namespace].make_ascii_lowercase();
    key
}
