//! What the names of functions and classes mean in this request, and autoloading.
//!
//! The engine gives each name a [`RequestSlot`], and declaring something fills that slot.

use jitlab_bytecode::{FunctionId, Opcode, stand_ins};
use jitlab_compiler::SourceKind;
use jitlab_runtime::{Interned, Str, Value};
use smallvec::SmallVec;

use crate::engine::caseless::Caseless;
use crate::engine::units::{Unit, UnitOrigin};
use crate::{Callable, Class, Function, RequestSlot, Result, Thrown, Vm};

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
        let cache = &mut self.engine.cache;
        if let Some(&slot) = cache.function_names.get(&Caseless::global(name)) {
            return slot;
        }
        let key = lowercase(name);
        let slot = cache.slots.allocate();
        cache.function_names.insert(cache.arena.intern(&key), slot);
        if let Some(builtin) = self.engine.builtin_functions.get(&key[..]) {
            let function = cache.function_of(builtin);
            self.fill_for_good(slot, Value::opaque(function));
        }
        slot
    }

    pub(crate) fn class_slot(&mut self, name: &[u8]) -> RequestSlot<Class> {
        let cache = &mut self.engine.cache;
        if let Some(&slot) = cache.class_names.get(&Caseless::global(name)) {
            return slot;
        }
        let slot = cache.slots.allocate();
        cache.class_names.insert(cache.arena.intern(&lowercase(name)), slot);
        slot
    }

    pub(crate) fn declare_function(&mut self, unit: &'static Unit, id: FunctionId) -> Result<()> {
        let (function, slot) = self.function_to_declare(unit, id);
        self.publish_function(function, slot)
    }

    pub(super) fn hoist_functions(&mut self, unit: &'static Unit) -> Result<()> {
        let ids = &unit.program.hoisted_functions;
        let hoisted = unit.hoisted.get_or_init(|| ids.iter().map(|&id| self.function_to_declare(unit, id)).collect());
        hoisted.iter().try_for_each(|&(function, slot)| self.publish_function(function, slot))
    }

    fn function_to_declare(
        &mut self,
        unit: &'static Unit,
        id: FunctionId,
    ) -> (&'static Function, RequestSlot<Function>) {
        unit.pin();
        let function = self.function_in_scope(unit, id, None);
        (function, *function.name_slot.get_or_init(|| self.function_slot(&function.name)))
    }

    fn publish_function(&mut self, function: &'static Function, slot: RequestSlot<Function>) -> Result<()> {
        if let Some(existing) = self.declared(slot) {
            return Err(self.refuse_function(function, existing));
        }
        self.fill(slot, Some(function));
        self.request.functions.push(function);
        Ok(())
    }

    #[cold]
    fn refuse_function(&mut self, function: &Function, existing: &Function) -> Thrown {
        let place = existing
            .file()
            .zip(existing.bytecode())
            .map(|(file, code)| format!(" (previously declared in {file}:{})", code.line));
        let message = format!("Cannot redeclare function {}(){}", function.name, place.unwrap_or_default());
        let (unit, code) = function.unit().zip(function.bytecode()).expect("only PHP code declares functions");
        self.fatal_at(message, &unit.file, code.line)
    }

    pub fn find_function(&mut self, name: &[u8]) -> Option<&'static Function> {
        let slot = self.engine.cache.function_names.get(&Caseless::global(name));
        if let Some(function) = slot.and_then(|&slot| self.declared(slot)) {
            return Some(function);
        }
        let key = lowercase(name);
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
        self.declared(*self.engine.cache.class_names.get(&Caseless::global(name))?)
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

    /// The slot that an interned class name carries as its note. If it is empty, only an autoloader can fill it.
    #[inline(always)]
    pub(crate) fn noted_class_slot(&mut self, name: &Str) -> Option<RequestSlot<Class>> {
        match name.note() {
            // SAFETY: `note_class_slot` sets every note.
            Some(offset) => Some(unsafe { RequestSlot::at(offset.get() as i32) }),
            None => self.note_class_slot(name.as_interned()?),
        }
    }

    #[inline(never)]
    fn note_class_slot(&mut self, name: Interned) -> Option<RequestSlot<Class>> {
        if !is_class_name(&name) || name.starts_with(b"\\") {
            return None;
        }
        let slot = self.class_slot(&name);
        if !self.is_filled(slot) && self.engine.builtin_classes.contains_key(&lowercase(&name)[..]) {
            return None;
        }
        name.set_note(slot.offset() as u32);
        Some(slot)
    }

    /// A class that is declared or built in.
    pub fn existing_class(&mut self, name: &[u8]) -> Option<&'static Class> {
        if let Some(class) = self.declared_class(name) {
            return Some(class);
        }
        let builtin = *self.engine.builtin_classes.get(&lowercase(name)[..])?;
        let (source, file) = (builtin.source.as_bytes(), builtin.name.as_bytes());
        let unit = self.compile(source, file, SourceKind::Eval, UnitOrigin::Builtin);
        let unit = unit.unwrap_or_else(|error| panic!("the built-in class {} does not compile: {error}", builtin.name));
        Some(self.declare_builtin_class(unit, builtin))
    }

    /// The error is an autoloader's exception.
    pub fn find_class(&mut self, name: &Str, autoload: bool) -> Result<Option<&'static Class>> {
        if let Some(slot) = self.noted_class_slot(name) {
            let class = self.declared(slot);
            return if class.is_none() && autoload { self.autoload(name) } else { Ok(class) };
        }
        let class = self.loaded_class(name).or_else(|| self.existing_class(name));
        if class.is_some() || !autoload {
            return Ok(class);
        }
        let name = name.strip_prefix(b"\\").map_or_else(|| name.clone(), Str::from);
        if is_class_name(&name) { self.autoload(&name) } else { Ok(None) }
    }

    fn autoload(&mut self, name: &Str) -> Result<Option<&'static Class>> {
        let is_loading = self.request.autoloading.iter().any(|loading| loading.eq_ignore_ascii_case(name));
        if is_loading || self.is_being_declared(name) {
            return Ok(None);
        }
        self.request.autoloading.push(name.clone());
        let outcome = self.run_autoloaders(name);
        // Fibers may have begun to load other classes since.
        self.request.autoloading.retain(|loading| loading.address() != name.address());
        outcome
    }

    /// An autoloader may register or remove others, so the next is chosen only when it is needed.
    fn run_autoloaders(&mut self, name: &Str) -> Result<Option<&'static Class>> {
        let mut position = 0;
        while let Some(autoloader) = self.request.autoloaders.get(position).cloned() {
            self.call(&autoloader, [name.into()])?;
            if let Some(class) = self.loaded_class(name) {
                return Ok(Some(class));
            }
            let is_current = |other: &Callable| other.is_same(&autoloader);
            position = self.request.autoloaders.iter().position(is_current).map_or(position, |current| current + 1);
        }
        Ok(None)
    }

    /// Finds a class, autoloading it, or throws.
    pub fn class(&mut self, name: &Str) -> Result<&'static Class> {
        if let Some(class) = self.find_class(name, true)? {
            return Ok(class);
        }
        let shown = name.strip_prefix(b"\\").unwrap_or(name);
        Err(self.error(format!("Class \"{}\" not found", stand_ins::encode(shown))))
    }

    pub fn builtin_class(&mut self, name: &str) -> &'static Class {
        let recent = &self.engine.cache.builtin_classes;
        if let Some(class) = recent.get(name).filter(|class| self.is_filled(class.name_slot)) {
            return class;
        }
        let class = self.existing_class(name.as_bytes()).unwrap_or_else(|| panic!("there is no built-in class {name}"));
        self.engine.cache.builtin_classes.put(class);
        class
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
