//! Checks a parameter's or a result's class against its declared type, with a choice of what is cached.

use jitlab_runtime::Interned;

use crate::call::frame::Frame;
use crate::code::cache::TypeCheck;
use crate::engine::units::Unit;
use crate::load::lowercase;
use crate::{Class, Function, RequestSlot, Type, Vm};

/// Where a check keeps the classes that its type names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TypeCheckCache {
    /// Nowhere: each check looks them up.
    None,
    /// In the instruction, a slot for each name.
    Slot,
    /// In the name's slot, which all instructions share.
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

#[derive(Clone, Copy)]
struct Name {
    /// In lower case.
    key: Interned,
    shared_slot: RequestSlot<Class>,
    /// The instruction's own slot for the name, if it has slots.
    own_slot: RequestSlot<Class>,
}

#[derive(Clone, Copy)]
enum Member {
    Named(Name),
    /// `self` or `parent`, which are known once the function is.
    Fixed(Option<&'static Class>),
    Static,
}

/// What one `CheckParam` or `CheckReturn` checks classes against.
pub struct ClassCheck {
    cache: TypeCheckCache,
    /// A union of intersections, flattened: each member, and whether it ends its intersection.
    members: Box<[(Member, bool)]>,
    remembers_last: bool,
}

impl TypeCheck {
    /// Whether an object of `class` passes the check. Only a type that says `static` needs the frame.
    #[inline(always)]
    pub fn admits(&self, vm: &mut Vm, class: &'static Class, frame: Option<&Frame>) -> bool {
        self.last_class.get() == Some(class) || self.test(vm, class, frame)
    }

    #[inline(never)]
    fn test(&self, vm: &mut Vm, class: &'static Class, frame: Option<&Frame>) -> bool {
        let Some(check) = &self.classes else { return false };
        let (mut has_all, mut has_met_alias) = (true, false);
        for &(member, is_last) in &check.members {
            let mut wanted = || match member {
                Member::Named(name) => {
                    let found = check.resolve(vm, name)?;
                    has_met_alias |= found.name_slot != name.shared_slot;
                    Some(found)
                }
                Member::Fixed(class) => class,
                Member::Static => frame?.called_class(),
            };
            has_all = has_all && wanted().is_some_and(|wanted| class.is_a(wanted));
            if is_last && std::mem::replace(&mut has_all, true) {
                // An alias may mean another class in the next request.
                if check.remembers_last && !has_met_alias {
                    self.last_class.set(Some(class));
                }
                return true;
            }
        }
        false
    }
}

impl ClassCheck {
    /// A class that is not loaded has no objects, so nothing is autoloaded.
    #[inline(always)]
    fn resolve(&self, vm: &mut Vm, name: Name) -> Option<&'static Class> {
        let look_up = |vm: &Vm| vm.declared_class(&name.key);
        let by_name = |vm: &Vm| vm.declared(name.shared_slot);
        match self.cache {
            TypeCheckCache::None => look_up(vm),
            TypeCheckCache::Slot => cached(vm, name.own_slot, look_up),
            TypeCheckCache::Name | TypeCheckCache::LastClass => by_name(vm),
            TypeCheckCache::SlotAndName => cached(vm, name.own_slot, by_name),
        }
    }
}

#[inline(always)]
fn cached(
    vm: &mut Vm,
    slot: RequestSlot<Class>,
    find: impl FnOnce(&Vm) -> Option<&'static Class>,
) -> Option<&'static Class> {
    vm.declared(slot).or_else(|| {
        vm.fill(slot, find(vm));
        vm.declared(slot)
    })
}

/// The names whose slots the checks use.
#[derive(Default)]
struct CheckedNames(rustc_hash::FxHashSet<Interned>);

impl Vm {
    /// The memory of the words that instructions and names have for their checks.
    pub fn type_check_cache_bytes(&self) -> usize {
        self.engine.cache.type_check_words * size_of::<usize>()
    }

    /// Nothing if the type names no class.
    pub(crate) fn prepare_class_check(
        &mut self,
        unit: &Unit,
        function: &Function,
        ty: &Type,
    ) -> Option<Box<ClassCheck>> {
        if ty.decl.classes.is_empty() {
            return None;
        }
        let cache = self.engine.type_check_cache;
        let mut members = Vec::new();
        for intersection in &ty.decl.classes {
            for (index, name) in intersection.iter().enumerate() {
                let member = match &name[..] {
                    b"self" => Member::Fixed(function.scope),
                    b"parent" => Member::Fixed(function.scope.and_then(|class| class.parent)),
                    b"static" => Member::Static,
                    name => Member::Named(self.checked_name(unit, name)),
                };
                members.push((member, index + 1 == intersection.len()));
            }
        }
        let remembers_last = cache == TypeCheckCache::LastClass && !ty.mentions_static();
        self.engine.cache.type_check_words += usize::from(remembers_last);
        Some(Box::new(ClassCheck { cache, members: members.into(), remembers_last }))
    }

    fn checked_name(&mut self, unit: &Unit, name: &[u8]) -> Name {
        let cache = self.engine.type_check_cache;
        let key = self.engine.intern(&lowercase(name));
        let has_own_slot = matches!(cache, TypeCheckCache::Slot | TypeCheckCache::SlotAndName);
        let own_slot = if has_own_slot { self.allocate_slot_for(unit) } else { RequestSlot::default() };
        let uses_name = !matches!(cache, TypeCheckCache::None | TypeCheckCache::Slot);
        let is_new_name = uses_name && self.engine.cached::<CheckedNames>().0.insert(key);
        self.engine.cache.type_check_words += usize::from(has_own_slot) + usize::from(is_new_name);
        Name { key, shared_slot: self.class_slot(&key), own_slot }
    }
}
