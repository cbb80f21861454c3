//! The short way to declare a class again in a later request: compare a few slots, and look at nothing else.

use jitlab_bytecode::{ClassDecl, Modifiers};
use smallvec::SmallVec;

use super::LinkedClass;
use crate::{Class, RequestSlot, Vm};

/// A declaration gives this class, with nothing to check or to report, while its relatives' names mean what they did.
pub(crate) struct Precedent {
    class: &'static Class,
    name: RequestSlot<Class>,
    relatives: SmallVec<[(RequestSlot<Class>, &'static Class); 3]>,
}

impl Precedent {
    /// For a class that has just been declared, and has no check left to repeat.
    pub(super) fn of(vm: &mut Vm, decl: &ClassDecl, linked: &LinkedClass) -> Option<Self> {
        let is_deprecated =
            |used: &&Class| used.origin.is_some_and(|(_, decl)| decl.annotations.attribute("Deprecated").is_some());
        if decl.modifiers.contains(Modifiers::ANONYMOUS) || linked.relatives.traits.iter().any(is_deprecated) {
            return None;
        }
        let mut relatives = SmallVec::new();
        for name in decl.relatives() {
            let slot = vm.class_slot(name);
            relatives.push((slot, vm.class_in(slot)?));
        }
        Some(Self { class: linked.class, name: linked.class.name_slot, relatives })
    }

    pub(super) fn class_if_it_applies(&self, vm: &Vm) -> Option<&'static Class> {
        let has_same_relatives = self.relatives.iter().all(|&(slot, class)| vm.class_in(slot) == Some(class));
        (has_same_relatives && vm.class_in(self.name).is_none()).then_some(self.class)
    }
}
