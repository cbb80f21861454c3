//! Inline caches: what an instruction remembers from one run to the next. Its opcode says which kind it has.
//!
//! A cache outlives requests, so it holds only what the engine owns. What a name means is read from the name's
//! [`RequestSlot`] each time, so a hit never skips autoloading.

mod by_class;

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::{ManuallyDrop, offset_of};

use jitlab_bytecode::Opcode;
use jitlab_runtime::{Array, Value};

pub use self::by_class::{CacheData, ClassCache, MAX_ENTRIES};
use crate::class::{Constant, Property};
use crate::code::op::Op;
use crate::generic::Site;
use crate::tier::Entry;
use crate::{Class, ClassCheck, Function, RequestSlot, Vm};

macro_rules! caches {
    ($($(#[$doc:meta])* $name:ident, $for_linking:ident: $type:ty => $opcodes:pat,)*) => {
        #[repr(C)]
        pub(crate) union Cache {
            $($name: ManuallyDrop<$type>,)*
        }

        #[derive(PartialEq)]
        #[expect(non_camel_case_types, reason = "each is named for its field")]
        enum Kind { $($name),* }

        #[inline(always)]
        fn kind_of(opcode: Opcode) -> Kind {
            use Opcode::*;
            match opcode {
                $($opcodes => Kind::$name,)*
            }
        }

        impl Cache {
            pub fn empty_for(opcode: Opcode) -> Self {
                match kind_of(opcode) {
                    $(Kind::$name => Self { $name: Default::default() },)*
                }
            }
        }

        impl Op {$(
            $(#[$doc])*
            #[inline(always)]
            pub fn $name(&self) -> Option<&$type> {
                // SAFETY: the cache was made for the opcode, which never changes.
                (kind_of(self.opcode) == Kind::$name).then(|| unsafe { &*self.cache.$name })
            }

            #[allow(dead_code, reason = "linking fills only some kinds")]
            pub(crate) fn $for_linking(&mut self) -> Option<&mut $type> {
                // SAFETY: as above.
                (kind_of(self.opcode) == Kind::$name).then(|| unsafe { &mut *self.cache.$name })
            }
        )*}

        impl Site {$(
            /// Only the implementations of these opcodes ask, so a release build does not check.
            #[allow(dead_code, reason = "some kinds are read only through their instruction")]
            #[inline(always)]
            pub fn $name(self) -> &'static $type {
                debug_assert!(kind_of(self.op.opcode) == Kind::$name, "{:?} has another cache", self.op.opcode);
                // SAFETY: whoever made the site has chosen this code by its opcode.
                unsafe { &self.op.cache.$name }
            }
        )*}

        impl Drop for Op {
            fn drop(&mut self) {
                match kind_of(self.opcode) {
                    // SAFETY: the cache was made for the opcode, and is not used again.
                    $(Kind::$name => unsafe { ManuallyDrop::drop(&mut self.cache.$name) },)*
                }
            }
        }
    };
}

caches! {
    /// By the object's class, if the name is a literal.
    properties, properties_mut: ClassCache<PropertyCache> =>
        GetProp | GetPropQuiet | IssetProp | PropPlace | SetProp | UpdateProp | UnsetProp,
    /// By the object's class or the named one, if the method's name is a literal.
    methods, methods_mut: ClassCache<&'static Function> => InitMethod | InitConstructor | InitStaticMethod,
    /// The answer by the object's class, if the other is fixed.
    instance_tests, instance_tests_mut: ClassCache<bool> => InstanceOf,
    /// The classes whose objects need nothing but their defaults.
    new_classes, new_classes_mut: ClassCache<()> => New,
    /// By the named class, if both names are literals.
    class_constants, class_constants_mut: ClassCache<&'static Constant> => GetClassConstant,
    /// By the named class, if both names are literals.
    static_properties, static_properties_mut: ClassCache<&'static Property> =>
        GetStaticProp | GetStaticPropQuiet | StaticPropPlace,
    named_function, named_function_mut: NamedFunction => InitFunction,
    named_constant, named_constant_mut: GlobalName<Value> => GetConstant,
    /// The functions of the closures that have been called.
    closures, closures_mut: Callees => InitCallable,
    closure_function, closure_function_mut: OnceCell<&'static Function> => MakeClosure,
    type_check, type_check_mut: TypeCheck => CheckParam | CheckReturn,
    /// For a key, or a global's name, that is a literal string.
    key_position, key_position_mut: KeyPosition =>
        GetDim | GetDimQuiet | GetListItem | IssetDim | DimPlace | SetDim | UpdateDim | UnsetDim | VariablePlace,
    /// The string keys that the array starts with, each holding null.
    array_plan, array_plan_mut: Option<Array> => NewArray,
    /// Backward jumps, suspensions, and calls whose returns are counted use it.
    hot_counter, hot_counter_mut: HotCounter => _,
}

impl Op {
    /// For a `NewArray`, the keys that it starts with.
    #[inline(always)]
    pub fn planned_keys(&self) -> Option<&Array> {
        self.array_plan()?.as_ref()
    }

    /// Where generated code finds the first entry of a [`ClassCache`].
    pub const CACHED_CLASS: i32 = (offset_of!(Self, cache) + by_class::FIRST_CLASS) as i32;
    pub const CACHED_DATA: i32 = (offset_of!(Self, cache) + by_class::FIRST_DATA) as i32;
}

/// A declared property that an instruction may reach. The masks are sets of tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PropertyCache {
    /// In bytes from the start of the object.
    pub offset: u32,
    /// What may be stored without a further check.
    pub accepts: u16,
    /// What the slot may hold for a plain store to do. A readonly property has only the undefined bit, which counts
    /// only if the slot [was never set](Value::was_never_set): one that was unset or is lazy may have to run PHP.
    pub overwritable: u16,
}

/// The low half of the word is the offset.
impl CacheData for PropertyCache {
    fn to_word(self) -> usize {
        self.offset as usize | usize::from(self.accepts) << 32 | usize::from(self.overwritable) << 48
    }

    #[inline(always)]
    unsafe fn from_word(word: usize) -> Self {
        Self { offset: word as u32, accepts: (word >> 32) as u16, overwritable: (word >> 48) as u16 }
    }
}

impl PropertyCache {
    #[inline(always)]
    pub(crate) fn can_overwrite(self, slot: &Value) -> bool {
        self.overwritable & slot.tag().bit() != 0 && (!slot.is_undef() || slot.was_never_set())
    }

    #[inline(always)]
    pub fn slot_index(self) -> usize {
        (self.offset as usize - jitlab_runtime::layout::OBJECT_SLOTS as usize) / size_of::<Value>()
    }
}

/// The name of a function or a constant, as one instruction has it.
pub struct GlobalName<T> {
    pub slot: RequestSlot<T>,
    /// An unqualified name in a namespace has one.
    pub fallback: Option<Fallback<T>>,
}

/// The global name that stands in while the one in the namespace is not declared.
pub struct Fallback<T> {
    pub slot: RequestSlot<T>,
    /// Filled once the instruction has fallen back. As in PHP, it then does so for the rest of the request.
    pub is_taken: RequestSlot<Value>,
}

impl<T> Default for GlobalName<T> {
    fn default() -> Self {
        Self { slot: RequestSlot::default(), fallback: None }
    }
}

impl<T> GlobalName<T> {
    /// The fallback, if that is what the name means now.
    #[inline(always)]
    pub fn active_fallback(&self, vm: &Vm) -> Option<&Fallback<T>> {
        let fallback = self.fallback.as_ref()?;
        let is_wanted = !vm.is_filled(self.slot) || vm.is_filled(fallback.is_taken);
        (is_wanted && vm.is_filled(fallback.slot)).then_some(fallback)
    }

    /// The slot that has what the name means now, which is empty if it means nothing.
    pub fn current_slot(&self, vm: &Vm) -> RequestSlot<T> {
        self.active_fallback(vm).map_or(self.slot, |fallback| fallback.slot)
    }

    /// As [`Self::current_slot`], for the instruction as it runs.
    #[inline(always)]
    pub(crate) fn resolve(&self, vm: &Vm) -> RequestSlot<T> {
        let Some(fallback) = self.active_fallback(vm) else { return self.slot };
        // SAFETY: the slot is empty or true, and so holds no count.
        unsafe { vm.slot_place(fallback.is_taken).write(Value::TRUE) };
        fallback.slot
    }
}

#[derive(Default)]
pub struct NamedFunction {
    pub name: GlobalName<Function>,
    /// What the name meant last.
    pub(crate) latest: Cell<Option<&'static Function>>,
}

impl NamedFunction {
    pub fn latest(&self) -> Option<&'static Function> {
        self.latest.get()
    }
}

/// The first few functions that a site has called, oldest first.
#[derive(Default)]
pub struct Callees {
    first: Cell<Option<&'static Function>>,
    later: OnceCell<Box<RefCell<Vec<&'static Function>>>>,
}

impl Callees {
    pub fn iter(&self) -> impl Iterator<Item = &'static Function> {
        let later = (0..).map_while(|index| self.later.get()?.borrow().get(index).copied());
        self.first.get().into_iter().chain(later)
    }

    /// Whether the site may have called others too.
    pub fn is_full(&self) -> bool {
        self.later.get().is_some_and(|later| later.borrow().len() + 1 == MAX_ENTRIES)
    }

    #[inline]
    pub(crate) fn would_take(&self, callee: &Function) -> bool {
        self.first.get() != Some(callee) && !self.is_full() && self.iter().all(|known| known != callee)
    }

    pub(crate) fn push(&self, callee: &'static Function) {
        match self.first.get() {
            None => self.first.set(Some(callee)),
            Some(_) => self.later.get_or_init(Box::default).borrow_mut().push(callee),
        }
    }
}

#[derive(Default)]
pub struct TypeCheck {
    /// The last class that passed, under [`crate::TypeCheckCache::LastClass`].
    pub(crate) last_class: Cell<Option<&'static Class>>,
    /// Nothing if the type names no class.
    pub(crate) classes: Option<Box<ClassCheck>>,
}

/// Records that one piece of code builds have their keys in the same order, so a key is usually where it was.
#[derive(Default)]
pub struct KeyPosition {
    position: Cell<usize>,
    moves: Cell<usize>,
}

impl KeyPosition {
    #[inline(always)]
    pub fn get(&self) -> usize {
        self.position.get()
    }

    /// How often the key has been somewhere else.
    pub fn moves(&self) -> usize {
        self.moves.get()
    }

    #[inline(always)]
    pub(crate) fn note_move_to(&self, position: usize) {
        self.position.set(position);
        self.moves.update(|moves| moves + 1);
    }
}

#[derive(Default)]
pub struct HotCounter {
    pub(crate) count: Cell<usize>,
    /// The latest code to go on in.
    pub(crate) entry: Cell<Option<Entry>>,
    /// How often the profiling interpreter has run the instruction, and how often a branch has then not jumped.
    pub(crate) runs: Cell<u32>,
    pub(crate) falls: Cell<u32>,
}

impl Op {
    /// How many classes or closures its cache shows to the JIT.
    pub fn cached_entries(&self) -> usize {
        fn count<T: CacheData>(cache: Option<&ClassCache<T>>) -> usize {
            cache.map_or(0, |cache| cache.entries().count())
        }
        let members = count(self.properties()) + count(self.methods()) + count(self.static_properties());
        let classes = count(self.instance_tests()) + count(self.new_classes()) + count(self.class_constants());
        members + classes + self.closures().map_or(0, |callees| callees.iter().count())
    }

    /// Counts so many turns of a loop towards its being hot.
    pub fn count_turns(&self, turns: u32) {
        self.hot_counter().inspect(|counter| counter.count.update(|count| count + turns as usize));
    }

    /// How often a call or a branch has been interpreted.
    pub fn runs(&self) -> u32 {
        self.hot_counter().map_or(0, |counter| counter.runs.get())
    }

    /// How often an interpreted branch has jumped, and how often it has not.
    pub fn outcomes(&self) -> [u32; 2] {
        let falls = self.hot_counter().map_or(0, |counter| counter.falls.get());
        [self.runs().saturating_sub(falls), falls]
    }
}
