//! The `WeakReference` class.

use jitlab_runtime::WeakObject;
use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Native, Object, Result, Vm, builtin, builtins};
use rustc_hash::FxHashMap;

/// An object has one `WeakReference` at a time. By the object's id, which a later object may take over.
#[derive(Default)]
struct References(FxHashMap<u32, WeakObject>);

struct Target(WeakObject);

impl Native for Target {}

#[builtin("static create")]
fn create(vm: &mut Vm, object: &Object) -> Result<Object> {
    let known = vm.state::<References>().0.get(&object.id()).and_then(WeakObject::upgrade);
    if let Some(reference) = known.filter(|reference| get(reference).is_some()) {
        return Ok(reference);
    }
    let class = vm.builtin_class("WeakReference");
    let reference = vm.instantiate(class)?;
    reference.set_native(Box::new(Target(object.downgrade())));
    vm.state::<References>().0.insert(object.id(), reference.downgrade());
    Ok(reference)
}

#[builtin]
fn get(this: &Object) -> Option<Object> {
    this.native::<Target>()?.0.upgrade()
}

pub(super) static LIBRARY: Library = Library {
    classes: &[BuiltinClass {
        name: "WeakReference",
        source: "final class WeakReference {
            function __construct() {
                throw new Error(
                    'Direct instantiation of WeakReference is not allowed, use WeakReference::create instead');
            }
            function __debugInfo() { return ['object' => $this->get()]; }
        }",
        methods: builtins![create, get],
        hidden_slots: 1,
    }],
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn a_weak_reference_is_shared_and_lets_go() {
        let code = "
            $object = new stdClass;
            $weak = WeakReference::create($object);
            echo json_encode([$weak === WeakReference::create($object), $weak->get() === $object]);
            $object = null;
            $successor = new stdClass;
            echo json_encode([$weak->get(), $weak === WeakReference::create($successor)]);
        ";
        assert_eq!(php(code), "[true,true][null,false]");
    }
}
