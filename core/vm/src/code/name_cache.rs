//! Caches of members, classes and functions by name, for instructions whose own caches cannot help: those that see many
//! classes, or compute the name.

use std::convert::Infallible;

use jitlab_runtime::Str;

use crate::call::callable::{Uncallable, visible_method};
use crate::class::Lookup;
use crate::{Class, Function, Vm};

const ENTRIES: usize = 1024;

struct Entry<T> {
    /// What else the meaning of the name depends on.
    context: [usize; 2],
    name: Str,
    found: T,
}

/// Direct-mapped. What a name means in a context never changes, so an entry is only ever displaced.
pub(crate) struct Lookups<T>(Box<[Option<Entry<T>>; ENTRIES]>);

impl<T> Default for Lookups<T> {
    fn default() -> Self {
        Self(Box::new([const { None }; ENTRIES]))
    }
}

impl<T: Copy> Lookups<T> {
    #[inline(always)]
    fn get<E>(
        &mut self,
        hash: u32,
        context: [usize; 2],
        name: &Str,
        find: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        match &mut self.0[hash as usize % ENTRIES] {
            Some(entry) if entry.context == context && entry.name == *name => Ok(entry.found),
            entry => find().inspect(|&found| *entry = Some(Entry { context, name: name.clone(), found })),
        }
    }

    #[inline(always)]
    fn member<E>(
        &mut self,
        class: &Class,
        scope: Option<&Class>,
        name: &Str,
        find: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        // Names' hashes rather than classes' addresses choose the entry, so that instruction counts repeat.
        let hash = name.hash_code() ^ class.name_hash.rotate_left(7) ^ scope.map_or(0, |it| it.name_hash >> 3);
        self.get(hash, [class.address(), scope.map_or(0, Class::address)], name, find)
    }
}

/// As [`Lookups`], for the names that the engine itself calls, such as `current`. Their addresses stand for them.
pub(crate) struct EngineMethods(Box<[Option<EngineMethod>; ENTRIES]>);

type EngineMethod = (&'static Class, &'static str, &'static Function);

impl Default for EngineMethods {
    fn default() -> Self {
        Self(Box::new([None; _]))
    }
}

impl Vm {
    /// `name` is in lower case.
    #[inline]
    pub(crate) fn method_named(&mut self, class: &'static Class, name: &'static str) -> Option<&'static Function> {
        let last = name.bytes().next_back().unwrap_or(0);
        let hash = class.name_hash as usize + 31 * name.len() + usize::from(last);
        match &mut self.engine.cache.engine_methods.0[hash % ENTRIES] {
            Some((known, text, method)) if *known == class && std::ptr::eq(*text, name) => Some(method),
            entry => Some(entry.insert((class, name, class.methods.get(name.as_bytes())?)).2),
        }
    }

    /// As [`Self::declared_class`], remembering the name's slot.
    #[inline]
    pub fn loaded_class(&mut self, name: &Str) -> Option<&'static Class> {
        let slots = &self.engine.cache.class_names;
        let find = || Ok(slots.get(&crate::load::lowercase(name)[..]).copied());
        // That a name has no slot holds only until another name gets one.
        let Ok(slot) = self.request.class_names.get::<Infallible>(name.hash_code(), [slots.len(), 0], name, find);
        self.declared(slot?)
    }

    /// A function that has been declared, or asked for before.
    #[inline]
    pub(crate) fn loaded_function(&mut self, name: &Str) -> Option<&'static Function> {
        let slots = &self.engine.cache.function_names;
        let find = || slots.get(&crate::load::lowercase(name)[..]).copied().ok_or(());
        let slot = self.request.function_names.get(name.hash_code(), [0; 2], name, find).ok()?;
        self.declared(slot)
    }

    /// What `$object->name` means to code in `scope`.
    #[inline]
    pub(crate) fn lookup_property(&mut self, class: &Class, name: &Str, scope: Option<&'static Class>) -> Lookup {
        let Ok(found) =
            self.request.properties.member::<Infallible>(class, scope, name, || Ok(class.lookup(name, scope)));
        found
    }

    /// The slot of a declared property that code in `scope` reads without a hook.
    #[inline]
    pub fn plain_property_slot(&mut self, class: &Class, name: &Str, scope: Option<&'static Class>) -> Option<usize> {
        match self.lookup_property(class, name, scope) {
            Lookup::Declared(property) if !property.has_hooks() => Some(property.slot),
            _ => None,
        }
    }

    /// What `$object->name()` calls from code in `scope`, short of `__call`.
    #[inline]
    pub fn lookup_method(
        &mut self,
        class: &'static Class,
        name: &Str,
        scope: Option<&'static Class>,
    ) -> Result<&'static Function, Uncallable> {
        self.request.methods.member(class, scope, name, || visible_method(class, name, scope))
    }
}
