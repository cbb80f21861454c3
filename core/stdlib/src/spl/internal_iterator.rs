//! `InternalIterator`, which `getIterator` gives for a built-in class: a loop that a program steps through itself.

use jitlab_vm::builtin::BuiltinClass;
use jitlab_vm::{Class, Object, ObjectIterator, Result, Value, Vm, builtin, builtins};

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: builtins![construct, current, key, next, valid, rewind],
    hidden_slots: HIDDEN_SLOTS,
    ..BuiltinClass::new("InternalIterator", "final class InternalIterator implements Iterator {}")
};

const LOOP: usize = 0;
/// For a class that is written in PHP: a closure that gives a new generator for each pass.
const START: usize = 1;
/// Undefined until the first use, which rewinds.
const HAS_BEGUN: usize = 2;
const HIDDEN_SLOTS: usize = 3;

pub(crate) fn expose(vm: &mut Vm, iterator: &ObjectIterator) -> Result<Object> {
    let class = vm.builtin_class(CLASS.name);
    let object = vm.instantiate(class)?;
    object.replace_slot(LOOP, iterator.to_value());
    Ok(object)
}

#[builtin("__construct")]
#[returns("")]
fn construct(this: &Object, #[php("Closure")] start: &Object) {
    this.replace_slot(START, start.into());
}

fn begun_loop(vm: &mut Vm, this: &Object) -> Result<ObjectIterator> {
    if this.slots()[HAS_BEGUN].is_undef() {
        rewind(vm, this)?;
    }
    ObjectIterator::from_value(&this.slots()[LOOP])
        .ok_or_else(|| vm.error("The InternalIterator has nothing to iterate"))
}

#[builtin]
fn rewind(vm: &mut Vm, this: &Object) -> Result<()> {
    this.replace_slot(HAS_BEGUN, Value::TRUE);
    let Some(start) = this.slots()[START].as_object().cloned() else { return begun_loop(vm, this)?.rewind(vm) };
    let start = vm.resolve_callable(&start.into())?.unwrap_or_else(|_| unreachable!("it is a closure"));
    let generator = vm.call(&start, [])?.into_object().ok().filter(|it| Class::of(it).is_traversable);
    let generator =
        generator.ok_or_else(|| vm.type_error("The closure of an InternalIterator must give a generator"))?;
    this.replace_slot(LOOP, ObjectIterator::new(vm, &generator)?.to_value());
    Ok(())
}

#[builtin]
#[returns("mixed")]
fn current(vm: &mut Vm, this: &Object) -> Result<Value> {
    begun_loop(vm, this)?.current(vm)
}

#[builtin]
#[returns("mixed")]
fn key(vm: &mut Vm, this: &Object) -> Result<Value> {
    begun_loop(vm, this)?.key(vm)
}

#[builtin]
fn next(vm: &mut Vm, this: &Object) -> Result<()> {
    begun_loop(vm, this)?.next(vm)
}

#[builtin]
fn valid(vm: &mut Vm, this: &Object) -> Result<bool> {
    begun_loop(vm, this)?.valid(vm)
}
