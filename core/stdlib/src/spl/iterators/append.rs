//! `AppendIterator`: several iterators, one after another.

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::{Class, Object, ObjectIterator, Result, Value, Vm, type_name};

use super::outer::{self, Outer, outer_receiver};
use crate::spl::state::HiddenSlots;

/// An [`ObjectIterator`] over an `ArrayIterator` of the iterators.
const QUEUE: usize = outer::SLOT_COUNT;

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: Append::METHODS,
    hidden_slots: QUEUE + 1,
    ..BuiltinClass::new("AppendIterator", "class AppendIterator extends IteratorIterator {}")
};

outer_receiver!(Append);

impl Append {
    fn queue(&self, vm: &mut Vm) -> Result<ObjectIterator> {
        ObjectIterator::from_value(&self.object().slots()[QUEUE]).ok_or_else(|| outer::not_constructed(vm))
    }

    /// Starts on the iterator that the queue is at, and tells whether there is one.
    fn enter(&self, vm: &mut Vm) -> Result<bool> {
        let queue = self.queue(vm)?;
        self.forget_current();
        self.set_inner(vm, None)?;
        if !queue.valid(vm)? {
            return Ok(false);
        }
        // `getArrayIterator` lets a program put anything there.
        let entry = queue.current(vm)?;
        let Some(inner) = entry.as_object().filter(|inner| Class::of(inner).is_traversable) else {
            return Err(vm.type_error(format!("AppendIterator cannot iterate over {}", type_name(&entry))));
        };
        self.set_inner(vm, Some(inner))?;
        self.rewind_inner(vm).map(|()| true)
    }

    /// Passes over iterators that are finished.
    fn settle(&self, vm: &mut Vm) -> Result<()> {
        while !self.inner_is_valid(vm)? {
            self.queue(vm)?.next(vm)?;
            if !self.enter(vm)? {
                return Ok(());
            }
        }
        self.copy_current(vm)
    }

    fn enter_and_settle(&self, vm: &mut Vm) -> Result<()> {
        if self.enter(vm)? { self.settle(vm) } else { Ok(()) }
    }
}

#[methods(METHODS)]
impl Append {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object) -> Result<()> {
        Outer::initialize(vm, this, None)?;
        let class = vm.builtin_class("ArrayIterator");
        let iterators = vm.instantiate(class)?;
        this.put(QUEUE, ObjectIterator::new(vm, &iterators)?.to_value());
        Ok(())
    }

    fn append(&self, vm: &mut Vm, #[php("Iterator")] iterator: &Object) -> Result<()> {
        let queue = self.queue(vm)?;
        let is_at_finished_one = queue.valid(vm)? && !self.inner_is_valid(vm)?;
        vm.set_offset(queue.object(), &Value::UNDEF, iterator.into())?;
        if is_at_finished_one {
            queue.next(vm)?;
        }
        if self.inner_is_valid(vm)? { Ok(()) } else { self.enter_and_settle(vm) }
    }

    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        self.queue(vm)?.rewind(vm)?;
        self.enter_and_settle(vm)
    }

    fn valid(&self) -> bool {
        self.0.valid()
    }

    fn current(&self, vm: &mut Vm) -> Result<Value> {
        self.fetch(vm).map(|_| self.0.current())
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        if self.inner_is_valid(vm)? {
            self.advance_inner(vm)?;
        }
        self.settle(vm)
    }

    #[returns("?int")]
    fn get_iterator_index(&self, vm: &mut Vm) -> Result<Value> {
        self.queue(vm)?.key(vm)
    }

    #[returns("ArrayIterator")]
    fn get_array_iterator(&self, vm: &mut Vm) -> Result<Object> {
        Ok(self.queue(vm)?.object().clone())
    }
}
