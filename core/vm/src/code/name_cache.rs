//! Caches of members, classes and functions by name, for instructions whose own caches cannot help: those that see many
//! classes, or compute the name.

use std::convert::Infallible;

use jitlab_runtime::Str;

use crate::call::callable::{Uncallable, visible_method};
use crate::class::Lookup;
use crate::engine::cache::CodeCache;
use crate::engine::caseless::Caseless;
use crate::{Class, Function, RequestSlot, Vm};

const ENTRIES: usize = 1024;

struct Entry<T> {
    /// What else the meaning of the name depends on.
    context: [usize; 2],
    name: Str,
    found: T,
}

#[derive(Default)]
pub(crate) struct NameCaches {
    methods: Lookups<&'static Function>,
    properties: Lookups<Lookup>,
    classes: Lookups<Option<RequestSlot<Class>>>,
    functions: Lookups<RequestSlot<Function>>,
}

impl NameCaches {
    /// Lets go of the names that are on the request's heap.
    pub fn end_request(&mut self) {
        self.methods.end_request();
        self.properties.end_request();
        self.classes.end_request();
        self.functions.end_request();
    }
}

/// Direct-mapped. What a name means in a context never changes, so an entry is only ever displaced.
struct Lookups<T> {
    entries: Box<[Option<Entry<T>>; ENTRIES]>,
    /// A bit for each entry that has been given a name that is not interned.
    computed: [u64; ENTRIES / 64],
}

impl<T> Default for Lookups<T> {
    fn default() -> Self {
        Self { entries: Box::new([const { None }; ENTRIES]), computed: [0; _] }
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
        let position = hash as usize % ENTRIES;
        match &self.entries[position] {
            Some(entry) if entry.context == context && entry.name == *name => Ok(entry.found),
            _ => find().inspect(|&found| self.put(position, Entry { context, name: name.clone(), found })),
        }
    }

    fn put(&mut self, position: usize, entry: Entry<T>) {
        self.computed[position / 64] |= u64::from(entry.name.as_interned().is_none()) << (position % 64);
        self.entries[position] = Some(entry);
    }

    fn end_request(&mut self) {
        for (word, bits) in self.computed.iter_mut().enumerate() {
            while *bits != 0 {
                self.entries[word * 64 + bits.trailing_zeros() as usize] = None;
                *bits &= *bits - 1;
            }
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

/// The built-in classes that Rust code has asked for, by their exact names.
pub(crate) struct RecentClasses([Option<&'static Class>; 128]);

impl Default for RecentClasses {
    fn default() -> Self {
        Self([None; _])
    }
}

impl RecentClasses {
    fn position(&self, name: &[u8]) -> usize {
        let byte = |at: usize| usize::from(name.get(at).copied().unwrap_or(0));
        (31 * name.len() + 7 * byte(name.len() / 2) + byte(name.len().wrapping_sub(2))) % self.0.len()
    }

    pub fn get(&self, name: &str) -> Option<&'static Class> {
        self.0[self.position(name.as_bytes())].filter(|class| class.name[..] == *name.as_bytes())
    }

    pub fn put(&mut self, class: &'static Class) {
        self.0[self.position(&class.name)] = Some(class);
    }
}

impl Vm {
    /// `name` is in lower case.
    #[inline]
    pub fn method_named(&mut self, class: &'static Class, name: &'static str) -> Option<&'static Function> {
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
        if let Some(slot) = self.noted_class_slot(name) {
            return self.declared(slot);
        }
        let CodeCache { class_names, lookups, .. } = &mut self.engine.cache;
        let find = || Ok(class_names.get(&Caseless::global(name)).copied());
        // That a name has no slot holds only until another name gets one.
        let Ok(slot) = lookups.classes.get::<Infallible>(name.hash_code(), [class_names.len(), 0], name, find);
        self.declared(slot?)
    }

    /// A function that has been declared, or asked for before.
    #[inline]
    pub(crate) fn loaded_function(&mut self, name: &Str) -> Option<&'static Function> {
        let CodeCache { function_names, lookups, .. } = &mut self.engine.cache;
        let find = || function_names.get(&Caseless::global(name)).copied().ok_or(());
        let slot = lookups.functions.get(name.hash_code(), [0; 2], name, find).ok()?;
        self.declared(slot)
    }

    /// What `$object->name` means to code in `scope`.
    #[inline]
    pub(crate) fn lookup_property(&mut self, class: &Class, name: &Str, scope: Option<&'static Class>) -> Lookup {
        let Ok(found) = self
            .engine
            .cache
            .lookups
            .properties
            .member::<Infallible>(class, scope, name, || Ok(class.lookup_unless_hidden(name, scope)));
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
        self.engine.cache.lookups.methods.member(class, scope, name, || visible_method(class, name, scope))
    }
}
