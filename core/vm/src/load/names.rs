//! What the names of functions and classes mean in this request, and autoloading.
//!
//! The engine gives each name a [`RequestSlot`], and declaring something fills that slot.

use jitlab_bytecode::{FunctionId, Opcode, stand_ins};
use jitlab_compiler::SourceKind;
use jitlab_runtime::Value;
use smallvec::SmallVec;

use crate::engine::units::{Unit, UnitOrigin};
use crate::{Callable, Class, Function, RequestSlot, Result, Vm};

/// What a name costs the cache: its text, its entry and its slot. One that a program computes is likely to be waste.
pub(super) const NAME_WEIGHT: usize = 128;

pub(crate) fn lowercase(name: &[u8]) -> SmallVec<[u8; 64]> {
    let mut key = SmallVec::<[u8; 64]>::from_slice(name.strip_prefix(b"\\").unwrap_or(name));
    key.make_ascii_lowercase();
    key
}

impl Vm {
    /// A built-in is declared when its name is first given a slot.
    pub(crate) fn function_slot(&mut self, name: &[u8]) -> RequestSlot<Function> {
        let key = lowercase(name);
        let cache = &mut self.engine.cache;
        if let Some(&slot) = cache.function_names.get(&key[..]) {
            return slot;
        }
        let slot = cache.slots.allocate();
        cache.function_names.insert(cache.arena.intern(&key), slot);
        if let Some(builtin) = self.engine.builtin_functions.get(&key[..]) {
            let function = cache.function_of(builtin);
            self.fill_for_good(slot, Value::opaque(function));
        }
        slot
    }

    pub(crate) fn class_slot(&mut self, name: &[u8]) -> RequestSlot<Class> {
        let key = lowercase(name);
        let cache = &mut self.engine.cache;
        if let Some(&slot) = cache.class_names.get(&key[..]) {
            return slot;
        }
        let slot = cache.slots.allocate();
        cache.class_names.insert(cache.arena.intern(&key), slot);
        slot
    }

    pub(crate) fn declare_function(&mut self, unit: &'static Unit, id: FunctionId) -> Result<()> {
        let function = self.function_in_scope(unit, id, None);
        let slot = *function.name_slot.get_or_init(|| self.function_slot(&function.name));
        if let Some(existing) = self.declared(slot) {
            let place = existing
                .file()
                .zip(existing.bytecode())
                .map(|(file, code)| format!(" (previously declared in {file}:{})", code.line));
            let message = format!("Cannot redeclare function {}(){}", function.name, place.unwrap_or_default());
            return Err(self.fatal_at(message, &unit.file, unit.program.function(id).line));
        }
        unit.pin();
        self.fill(slot, Some(function));
        self.request.functions.push(function);
        Ok(())
    }

    pub fn find_function(&mut self, name: &[u8]) -> Option<&'static Function> {
        let key = lowercase(name);
        if let Some(function) = self.engine.cache.function_names.get(&key[..]).and_then(|&slot| self.declared(slot)) {
            return Some(function);
        }
        if self.engine.builtin_functions.contains_key(&key[..]) {
            let slot = self.function_slot(&key);
            return self.declared(slot);
        }
        let disabled = *self.engine.disabled_functions.get(&key[..])?;
        // The built-in classes that are written in PHP go on using it.
        let caller = self.frames().next()?.function;
        (caller.bytecode().is_some() && caller.file().is_none()).then(|| self.engine.cache.function_of(disabled))
    }

    /// A class that is already loaded.
    pub fn declared_class(&self, name: &[u8]) -> Option<&'static Class> {
        self.class_with_key(&lowercase(name))
    }

    /// `key` is in lower case.
    pub(crate) fn class_with_key(&self, key: &[u8]) -> Option<&'static Class> {
        self.declared(*self.engine.cache.class_names.get(key)?)
    }

    /// The class that a name's slot holds in this request.
    #[inline(always)]
    pub fn class_in(&self, slot: RequestSlot<Class>) -> Option<&'static Class> {
        self.declared(slot)
    }

    /// Makes its own name mean the class. Callers check first that the name is free.
    pub(crate) fn publish_class(&mut self, class: &'static Class) {
        self.fill(class.name_slot, Some(class));
        self.request.classes.push((class.name, class));
    }

    /// Makes another name mean the class. Callers check first that the name is free.
    pub fn alias_class(&mut self, name: &[u8], class: &'static Class) {
        let slot = self.class_slot(name);
        self.fill(slot, Some(class));
        self.request.classes.push((self.engine.intern(&lowercase(name)), class));
        let cache = &mut self.engine.cache;
        if !cache.aliases.insert(slot.offset()) {
            return;
        }
        cache.add_waste(NAME_WEIGHT);
        if cache.denied_names.contains(&slot.offset()) {
            self.forget_instance_tests(slot);
        }
    }

    /// `instanceof` caches its answers by the names of a class's ancestors, which an alias makes too few.
    #[cold]
    fn forget_instance_tests(&mut self, name: RequestSlot<Class>) {
        let ops = self.engine.cache.linked.iter().flat_map(|function| function.linked().ops);
        for op in ops.filter(|op| op.opcode == Opcode::InstanceOf && op.class_operand().slot() == Some(name)) {
            op.instance_tests().expect("the opcode has this cache").clear();
        }
        self.with_tier(|tier, _| tier.discard_all());
    }

    /// The error is an autoloader's exception.
    pub fn find_class(&mut self, name: &[u8], autoload: bool) -> Result<Option<&'static Class>> {
        let key = lowercase(name);
        if let Some(class) = self.class_with_key(&key) {
            return Ok(Some(class));
        }
        if let Some(&builtin) = self.engine.builtin_classes.get(&key[..]) {
            let (source, file) = (builtin.source.as_bytes(), builtin.name.as_bytes());
            let unit = self.compile(source, file, SourceKind::Eval, UnitOrigin::Builtin);
            let unit =
                unit.unwrap_or_else(|error| panic!("the built-in class {} does not compile: {error}", builtin.name));
            return self.declare_builtin_class(unit, builtin).map(Some);
        }
        let name = name.strip_prefix(b"\\").unwrap_or(name);
        let is_under_way =
            |vm: &mut Self| vm.request.autoloading.iter().any(|it| **it == *key) || vm.is_being_declared(name);
        if !autoload || !is_class_name(name) || is_under_way(self) {
            return Ok(None);
        }
        self.request.autoloading.push(key.to_vec());
        let outcome = self.run_autoloaders(name, &key);
        // Fibers may have begun to load other classes since.
        self.request.autoloading.retain(|loading| **loading != *key);
        outcome
    }

    /// An autoloader may register or remove others, so the next is chosen only when it is needed.
    fn run_autoloaders(&mut self, name: &[u8], key: &[u8]) -> Result<Option<&'static Class>> {
        let mut position = 0;
        while let Some(autoloader) = self.request.autoloaders.get(position).cloned() {
            self.call(&autoloader, [name.into()])?;
            if let Some(class) = self.class_with_key(key) {
                return Ok(Some(class));
            }
            let is_current = |other: &Callable| other.is_same(&autoloader);
            position = self.request.autoloaders.iter().position(is_current).map_or(position, |current| current + 1);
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
        let class = self.engine.cache.standard_class.unwrap_or_else(|| self.builtin_class("stdClass"));
        self.engine.cache.standard_class.insert(class)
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
}

/// Autoloaders make paths from names, so they are never asked about anything else.
fn is_class_name(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'\\' | 0x80..))
}
