//! Global constants. The slot of a constant's name holds its value.
//!
//! A deprecated constant's slot holds the address of a [`Deprecated`] instead. That is no PHP value, so no fast path
//! takes it, and each read comes here.

use std::cell::Cell;

use jitlab_bytecode::Attribute;
use jitlab_runtime::{Interned, Str, Tag, Value};
use smallvec::SmallVec;

use super::names::NAME_WEIGHT;
use crate::engine::units::Unit;
use crate::{RequestSlot, Result, Vm};

pub(crate) struct Deprecated {
    value: Value,
    name: Interned,
    reason: Reason,
    /// The attribute's message is being worked out, and may name the constant.
    is_explaining: Cell<bool>,
}

#[derive(Clone, Copy)]
enum Reason {
    Attribute(&'static Unit, &'static Attribute),
    Builtin(&'static str),
}

/// A constant that is defined. It stays as it is until the request ends.
#[derive(Clone, Copy)]
pub struct GlobalConstant(&'static Value);

impl GlobalConstant {
    fn deprecated(self) -> Option<&'static Deprecated> {
        // SAFETY: an opaque value in a constant's slot is the address of one that the request or the cache keeps.
        (self.0.tag() == Tag::Opaque).then(|| unsafe { &*(self.0.payload() as *const Deprecated) })
    }

    pub fn value(self) -> &'static Value {
        self.deprecated().map_or(self.0, |deprecated| &deprecated.value)
    }

    pub fn is_deprecated(self) -> bool {
        self.deprecated().is_some()
    }
}

impl Vm {
    /// A built-in is defined when its name is first given a slot.
    pub(crate) fn constant_slot(&mut self, name: &[u8]) -> RequestSlot<Value> {
        let key = constant_key(name);
        let cache = &mut self.engine.cache;
        if let Some(&slot) = cache.constant_names.get(&key[..]) {
            return slot;
        }
        let (name, slot) = (cache.arena.intern(&key), cache.slots.allocate());
        cache.constant_names.insert(name, slot);
        let Some(builtin) = self.engine.builtin_constants.get(&key[..]) else { return slot };
        let mut value = cache.lasting_value(&builtin.value);
        if let Some(reason) = builtin.deprecation.map(Reason::Builtin) {
            value = Value::opaque(cache.keep(Deprecated { value, name, reason, is_explaining: false.into() }));
        }
        self.fill_for_good(slot, value);
        slot
    }

    #[inline(always)]
    pub fn constant_in(&self, slot: RequestSlot<Value>) -> Option<GlobalConstant> {
        // SAFETY: nothing writes the slot of a constant that is defined, once any PHP can have read it.
        self.is_filled(slot).then(|| GlobalConstant(unsafe { &*self.slot_place(slot) }))
    }

    pub fn constant(&mut self, name: &[u8]) -> Option<GlobalConstant> {
        let key = constant_key(name);
        let slot = match self.engine.cache.constant_names.get(&key[..]) {
            Some(&slot) => slot,
            None if self.engine.builtin_constants.contains_key(&key[..]) => self.constant_slot(&key),
            None => return None,
        };
        self.constant_in(slot)
    }

    /// Defines a constant for this request, and tells whether the name was free.
    pub fn define(&mut self, name: impl AsRef<[u8]>, value: impl Into<Value>) -> bool {
        let key = constant_key(name.as_ref());
        if !self.engine.cache.constant_names.contains_key(&key[..]) {
            self.engine.cache.add_waste(NAME_WEIGHT);
        }
        let slot = self.constant_slot(&key);
        // The compiler gives this one a value for each file.
        if *key == *b"__COMPILER_HALT_OFFSET__" || self.is_filled(slot) {
            return false;
        }
        self.set_slot_value(slot, value.into());
        self.request.constants.push(self.engine.intern(&key));
        true
    }

    /// The constant has only just been defined.
    pub(crate) fn deprecate_constant(&mut self, name: &Str, unit: &'static Unit, attribute: &'static Attribute) {
        let slot = self.constant_slot(name);
        let deprecated = Box::new(Deprecated {
            value: self.slot_value(slot),
            name: self.engine.intern(name),
            reason: Reason::Attribute(unit, attribute),
            is_explaining: false.into(),
        });
        self.set_slot_value(slot, Value::opaque(&raw const *deprecated));
        self.request.deprecated_constants.push(deprecated);
    }

    /// Its value, after any complaint that it is deprecated.
    pub fn read_constant(&mut self, constant: GlobalConstant) -> Result<&'static Value> {
        let Some(Deprecated { value, name, reason, is_explaining }) = constant.deprecated() else {
            return Ok(constant.value());
        };
        match *reason {
            Reason::Builtin(reason) => self.deprecated(format!("Constant {name} is deprecated {reason}"))?,
            Reason::Attribute(..) if is_explaining.replace(true) => {}
            Reason::Attribute(unit, attribute) => {
                let outcome = self.report_deprecated(&format!("Constant {name}"), unit, attribute, None);
                is_explaining.set(false);
                outcome?;
            }
        }
        Ok(value)
    }

    /// The built-in ones, and then this request's in the order in which it defined them.
    pub fn defined_constants(&mut self) -> Vec<(Str, &'static Value)> {
        let builtin = self.engine.builtin_constants.keys().map(|name| Str::from(&name[..]));
        let names: Vec<Str> = builtin.chain(self.request.constants.iter().map(|name| name.to_str())).collect();
        names.into_iter().filter_map(|name| Some((name.clone(), self.constant(&name)?.value()))).collect()
    }
}

/// A constant's namespace is case-insensitive, and its own name is not.
fn constant_key(name: &[u8]) -> SmallVec<[u8; 64]> {
    let mut key = SmallVec::<[u8; 64]>::from_slice(name.strip_prefix(b"\\").unwrap_or(name));
    let namespace = memchr::memrchr(b'\\', &key).unwrap_or(0);
    key[..namespace].make_ascii_lowercase();
    key
}
