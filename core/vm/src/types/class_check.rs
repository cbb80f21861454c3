//! Checks a parameter's or a result's class against its declared type, with a choice of what is cached.

use std::cell::Cell;

use jitlab_runtime::Str;
use rustc_hash::FxHashMap;

use crate::call::frame::Frame;
use crate::code::op::Op;
use crate::load::lowercase;
use crate::{Class, Function, Type, Vm, leak};

/// Where a check keeps the classes that its type names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TypeCheckCache {
    /// Nowhere: each check looks them up.
    None,
    /// In the instruction, a slot for each name.
    Slot,
    /// On the interned name, which all instructions share.
    Name,
    /// In the instruction, filled from the name.
    SlotAndName,
    /// On the name, and the instruction also remembers the last class that passed.
    #[default]
    LastClass,
}

impl TypeCheckCache {
    pub const ALL: [(&str, Self); 5] = [
        ("none", Self::None),
        ("slot", Self::Slot),
        ("name", Self::Name),
        ("slot+name", Self::SlotAndName),
        ("last-class", Self::LastClass),
    ];
}

type Slot = Cell<Option<&'static Class>>;

/// A class name in lower case. There is one for each name.
struct ClassName {
    key: Str,
    class: Slot,
}

#[derive(Clone, Copy)]
enum Member {
    Named(&'static ClassName),
    /// `self` or `parent`, which are known once the function is.
    Fixed(Option<&'static Class>),
    Static,
}

/// What one `CheckParam` or `CheckReturn` checks classes against. The instruction's cache points at it.
pub struct ClassCheck {
    cache: TypeCheckCache,
    /// A union of intersections, flattened: each member, and whether it ends its intersection.
    members: Box<[(Member, bool)]>,
    /// One for each member, or none.
    slots: Box<[Slot]>,
    remembers_last: bool,
}

#[derive(Default)]
pub(crate) struct ClassChecks {
    pub cache: TypeCheckCache,
    names: FxHashMap<Str, &'static ClassName>,
    slot_count: usize,
}

impl ClassCheck {
    #[inline(always)]
    pub fn of(op: &Op) -> Option<&'static Self> {
        // SAFETY: the data of these instructions' caches is null, or what `prepare_class_check` made.
        unsafe { (op.cache.data.get() as *const Self).as_ref() }
    }

    /// Whether an object of `class` passes the instruction's check in this frame.
    #[inline(always)]
    pub fn admits(vm: &Vm, op: &Op, class: &'static Class, frame: *const Frame) -> bool {
        op.cache.key.get() == class.address() || Self::of(op).is_some_and(|check| check.test(vm, op, class, frame))
    }

    #[inline(never)]
    fn test(&self, vm: &Vm, op: &Op, class: &'static Class, frame: *const Frame) -> bool {
        let mut has_all = true;
        for (index, &(member, is_last)) in self.members.iter().enumerate() {
            has_all = has_all
                && match member {
                    Member::Named(name) => self.resolve(vm, index, name),
                    Member::Fixed(class) => class,
                    // SAFETY: the frame of a type that says `static` is running, and has its header.
                    Member::Static => unsafe { (*frame).called_class() },
                }
                .is_some_and(|wanted| class.is_a(wanted));
            if is_last && std::mem::replace(&mut has_all, true) {
                if self.remembers_last {
                    op.cache.key.set(class.address());
                }
                return true;
            }
        }
        false
    }

    /// A class that is not loaded has no objects, so nothing is autoloaded.
    #[inline(always)]
    fn resolve(&self, vm: &Vm, index: usize, name: &ClassName) -> Option<&'static Class> {
        let look_up = || vm.classes.get(&name.key).copied();
        let by_name = || cached(&name.class, look_up);
        match self.cache {
            TypeCheckCache::None => look_up(),
            TypeCheckCache::Slot => cached(&self.slots[index], look_up),
            TypeCheckCache::Name | TypeCheckCache::LastClass => by_name(),
            TypeCheckCache::SlotAndName => cached(&self.slots[index], by_name),
        }
    }
}

#[inline(always)]
fn cached(slot: &Slot, find: impl FnOnce() -> Option<&'static Class>) -> Option<&'static Class> {
    slot.get().or_else(|| {
        slot.set(find());
        slot.get()
    })
}

impl Vm {
    /// It applies to functions that have not yet run.
    pub fn set_type_check_cache(&mut self, cache: TypeCheckCache) {
        self.state::<ClassChecks>().cache = cache;
    }

    /// The memory of the slots that instructions and names have for their checks.
    pub fn type_check_cache_bytes(&mut self) -> usize {
        self.state::<ClassChecks>().slot_count * size_of::<Slot>()
    }

    /// Gives the data for the cache of an instruction that checks this type.
    pub(crate) fn prepare_class_check(&mut self, function: &Function, ty: &Type) -> usize {
        if ty.decl.classes.is_empty() {
            return 0;
        }
        let checks = self.state::<ClassChecks>();
        let (cache, mut members) = (checks.cache, Vec::new());
        for intersection in &ty.decl.classes {
            for (index, name) in intersection.iter().enumerate() {
                let member = match &name[..] {
                    b"self" => Member::Fixed(function.scope),
                    b"parent" => Member::Fixed(function.scope.and_then(|class| class.parent)),
                    b"static" => Member::Static,
                    name => Member::Named(checks.intern(name)),
                };
                members.push((member, index + 1 == intersection.len()));
            }
        }
        let has_slots = matches!(cache, TypeCheckCache::Slot | TypeCheckCache::SlotAndName);
        let slots: Box<[Slot]> = members.iter().filter(|_| has_slots).map(|_| Cell::new(None)).collect();
        let remembers_last = cache == TypeCheckCache::LastClass && !ty.mentions_static();
        checks.slot_count += slots.len() + usize::from(remembers_last);
        std::ptr::from_ref(leak(ClassCheck { cache, members: members.into(), slots, remembers_last })) as usize
    }
}

impl ClassChecks {
    fn intern(&mut self, name: &[u8]) -> &'static ClassName {
        let key = Str::from(&lowercase(name)[..]);
        self.names.entry(key.clone()).or_insert_with(|| {
            self.slot_count += usize::from(!matches!(self.cache, TypeCheckCache::None | TypeCheckCache::Slot));
            leak(ClassName { key, class: Cell::new(None) })
        })
    }
}
