//! All that the engine has made from source: units, classes, functions, their literals, and a slot for each name.
//!
//! These refer to each other freely, as `&'static`. So, as in PHP's opcache, what goes out of date is not freed piece by
//! piece. It is counted, and between two requests the whole cache is freed once too much of it is waste. Only code that
//! nothing else refers to, as that of most `eval`s, goes sooner: see [`super::units`].

use std::any::Any;
use std::ptr::NonNull;

use jitlab_runtime::{Arena, Interned, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::caseless::CaselessMap;
use super::name_map::NameMap;
use super::slots::{RequestSlot, SlotTable};
use super::units::Units;
use crate::builtin::Builtin;
use crate::code::function::Body;
use crate::code::name_cache::{EngineMethods, NameCaches, RecentClasses};
use crate::states::States;
use crate::{Class, Function};

/// Less waste than this is never worth compiling everything again.
const LEAST_WASTE: usize = 1 << 20;
/// Nor is waste that is less than this part of the whole.
const WASTE_DIVISOR: usize = 5;
/// Files that are never used again cannot be told from those that are seldom used, so there is a limit on the whole.
const LARGEST_CACHE: usize = 1 << 30;

#[derive(Default)]
pub(crate) struct CodeCache {
    pub closure_class: Option<&'static Class>,
    pub standard_class: Option<&'static Class>,
    pub generator_class: Option<&'static Class>,
    pub trace_keys: Option<crate::errors::backtrace::Keys>,
    pub engine_methods: EngineMethods,
    pub builtin_classes: RecentClasses,
    pub lookups: NameCaches,
    /// The real paths of the absolute names that files have been included by.
    pub included_paths: NameMap<Interned>,
    pub arena: Arena,
    pub slots: SlotTable,
    pub units: Units,
    /// By lower-case name: each that code names, or that a request has declared.
    pub function_names: CaselessMap<RequestSlot<Function>>,
    pub class_names: CaselessMap<RequestSlot<Class>>,
    /// The namespace of a constant's name is in lower case.
    pub constant_names: FxHashMap<Interned, RequestSlot<Value>>,
    /// The offsets of the class names that a request has made aliases of.
    pub aliases: FxHashSet<i32>,
    /// The offsets of the class names for which an `instanceof` has cached a no.
    pub denied_names: FxHashSet<i32>,
    /// Every PHP function that has been made ready to run.
    pub linked: Vec<&'static Function>,
    /// How many words the type checks have for their caches.
    pub type_check_words: usize,
    pub states: States,
    builtin_functions: FxHashMap<*const Builtin, &'static Function>,
    kept: Vec<NonNull<dyn Any>>,
    /// An estimate of the bytes, other than those of units, that no later request is likely to need.
    waste: usize,
}

impl CodeCache {
    /// The value lasts as long as the cache.
    pub fn keep<T: Any>(&mut self, value: T) -> &'static mut T {
        let mut kept = NonNull::from(Box::leak(Box::new(value)));
        self.kept.push(kept);
        // SAFETY: the box is new, and only `free` touches it again.
        unsafe { kept.as_mut() }
    }

    /// The one function for a built-in that belongs to no class.
    pub fn function_of(&mut self, builtin: &'static Builtin) -> &'static Function {
        if let Some(function) = self.builtin_functions.get(&std::ptr::from_ref(builtin)) {
            return function;
        }
        let name = self.arena.intern(builtin.name.as_bytes());
        let function = self.keep(Function::new(name, Body::Builtin(builtin), None));
        self.builtin_functions.insert(builtin, function);
        function
    }

    pub fn add_waste(&mut self, bytes: usize) {
        self.waste += bytes;
    }

    pub fn end_request(&mut self) {
        self.lookups.end_request();
        self.arena.end_request();
        self.units.end_request();
    }

    pub fn is_wasteful(&self) -> bool {
        let whole = self.units.weight() + self.arena.bytes();
        let waste = self.waste + self.units.stale_weight();
        waste > LEAST_WASTE.max(whole / WASTE_DIVISOR) || whole > LARGEST_CACHE || self.slots.is_half_full()
    }

    /// Dropping the cache frees none of its code, which may be referred to from anywhere.
    ///
    /// # Safety
    /// Nothing that the cache owns is used afterwards.
    pub unsafe fn free(self) {
        // All of these hold counts of what is in the arena.
        drop(self.states);
        drop(self.lookups);
        drop(self.slots);
        // SAFETY: as the caller promises, and each pointer is a leaked box.
        unsafe {
            self.kept.into_iter().for_each(|kept| drop(Box::from_raw(kept.as_ptr())));
            self.units.free();
            self.arena.free();
        }
    }
}
