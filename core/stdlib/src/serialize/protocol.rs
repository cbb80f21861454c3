//! Which of PHP's ways of serializing a class takes part in, worked out once for each class.

use jitlab_vm::{Class, Function, Modifiers, Thrown, Vm};
use rustc_hash::FxHashMap;

use super::incomplete;

#[derive(Clone, Copy)]
pub(super) struct Protocol {
    pub serialize: Option<&'static Function>,
    pub unserialize: Option<&'static Function>,
    pub sleep: Option<&'static Function>,
    pub wakeup: Option<&'static Function>,
    /// It implements `Serializable`.
    pub is_custom: bool,
    pub is_incomplete: bool,
    pub can_be_written: bool,
    pub can_be_read: bool,
}

impl Protocol {
    pub fn of(vm: &mut Vm, class: &'static Class) -> Self {
        *vm.engine.cached::<FxHashMap<usize, Self>>().entry(class.address()).or_insert_with(|| Self::new(class))
    }

    fn new(class: &Class) -> Self {
        let [serialize, unserialize, sleep, wakeup] =
            ["__serialize", "__unserialize", "__sleep", "__wakeup"].map(|name| class.method_named(name.as_bytes()));
        let is_custom = class.is_named(b"Serializable");
        let is_refused = !class.handlers().is_serializable || class.modifiers.contains(Modifiers::ANONYMOUS);
        // State in hidden slots would be lost, unless a method deals with it.
        let needs_no_method = is_custom || class.slots.iter().all(Option::is_some);
        Self {
            serialize,
            unserialize,
            sleep,
            wakeup,
            is_custom,
            is_incomplete: class.name[..] == *incomplete::CLASS_NAME.as_bytes(),
            can_be_written: !is_refused && (needs_no_method || serialize.or(sleep).is_some()),
            can_be_read: !is_refused && (needs_no_method || unserialize.or(wakeup).is_some()),
        }
    }
}

/// `action` is `Serialization` or `Unserialization`.
pub(super) fn not_allowed(vm: &mut Vm, action: &str, class: &Class) -> Thrown {
    vm.throw_new("Exception", format!("{action} of '{}' is not allowed", class.display_name()))
}
