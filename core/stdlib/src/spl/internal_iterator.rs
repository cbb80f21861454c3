//! `InternalIterator`: what `getIterator` gives for a built-in class that has its own [`Iteration`].
//!
//! [`Iteration`]: jitlab_vm::class::handlers::Iteration

use jitlab_vm::builtin::{BuiltinClass, Receiver, methods};
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{Object, ObjectIterator, Result, Value, Vm};

use crate::spl::state::HiddenSlots;

const ITERATOR: usize = 0;
const HAS_STARTED: usize = 1;

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: Internal::METHODS,
    hidden_slots: 2,
    handlers: Some(&Handlers { is_cloneable: false, ..Handlers::NONE }),
    ..BuiltinClass::new("InternalIterator", "final class InternalIterator implements Iterator {}")
};

/// Makes the object through which a program can drive this iterator.
pub(crate) fn expose(vm: &mut Vm, iterator: &ObjectIterator) -> Result<Object> {
    let class = vm.builtin_class("InternalIterator");
    let object = vm.instantiate(class)?;
    object.put(ITERATOR, iterator.to_value());
    Ok(object)
}

struct Internal {
    object: Object,
    iterator: ObjectIterator,
}

impl Receiver for Internal {
    fn of_object(vm: &mut Vm, object: &Object) -> Result<Self> {
        let iterator = ObjectIterator::from_value(&object.slots()[ITERATOR]);
        let iterator =
            iterator.ok_or_else(|| vm.error("The InternalIterator object has not been properly initialized"))?;
        Ok(Self { object: object.clone(), iterator })
    }
}

impl Internal {
    /// The steps may rely on `rewind` coming first, as it does in `foreach`.
    fn started(&self, vm: &mut Vm) -> Result<&ObjectIterator> {
        if self.object.slots()[HAS_STARTED].is_undef() {
            self.rewind(vm)?;
        }
        Ok(&self.iterator)
    }
}

#[methods(METHODS)]
impl Internal {
    #[php("private __construct")]
    fn construct(vm: &mut Vm, _this: &Object) -> Result<()> {
        Err(vm.error("Cannot manually construct InternalIterator"))
    }

    #[firm]
    fn current(&self, vm: &mut Vm) -> Result<Value> {
        self.started(vm)?.current(vm)
    }

    #[firm]
    fn key(&self, vm: &mut Vm) -> Result<Value> {
        self.started(vm)?.key(vm)
    }

    #[firm]
    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.started(vm)?.next(vm)
    }

    #[firm]
    fn valid(&self, vm: &mut Vm) -> Result<bool> {
        self.started(vm)?.valid(vm)
    }

    #[firm]
    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        self.object.put(HAS_STARTED, true);
        self.iterator.rewind(vm)
    }
}
