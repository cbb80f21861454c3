//! `FilterIterator`, and the subclasses that ask a callback or look for children.

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::{Callable, Native, Object, Result, Value, Vm};

use super::outer::{Outer, outer_receiver};

pub(super) const FILTER: BuiltinClass = BuiltinClass {
    methods: Filter::METHODS,
    ..BuiltinClass::new(
        "FilterIterator",
        "abstract class FilterIterator extends IteratorIterator { abstract function accept(): bool; }",
    )
};

pub(super) const CALLBACK_FILTER: BuiltinClass = BuiltinClass {
    methods: CallbackFilter::METHODS,
    ..BuiltinClass::new("CallbackFilterIterator", "class CallbackFilterIterator extends FilterIterator {}")
};

pub(super) const RECURSIVE_CALLBACK_FILTER: BuiltinClass = BuiltinClass {
    methods: CallbackFilter::RECURSIVE_METHODS,
    ..BuiltinClass::new(
        "RecursiveCallbackFilterIterator",
        "class RecursiveCallbackFilterIterator extends CallbackFilterIterator implements RecursiveIterator {}",
    )
};

pub(super) const RECURSIVE_FILTER: BuiltinClass = BuiltinClass {
    methods: Filter::RECURSIVE_METHODS,
    ..BuiltinClass::new(
        "RecursiveFilterIterator",
        "abstract class RecursiveFilterIterator extends FilterIterator implements RecursiveIterator {}",
    )
};

pub(super) const PARENT: BuiltinClass = BuiltinClass {
    methods: Filter::PARENT_METHODS,
    ..BuiltinClass::new("ParentIterator", "class ParentIterator extends RecursiveFilterIterator {}")
};

outer_receiver!(Filter);

impl Filter {
    fn skip_rejected(&self, vm: &mut Vm) -> Result<()> {
        while self.fetch(vm)? && !vm.call_method(self.object(), "accept", [])?.is_truthy() {
            self.step_inner(vm)?;
        }
        Ok(())
    }
}

#[methods(METHODS)]
impl Filter {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, #[php("Iterator")] iterator: &Object) -> Result<()> {
        Outer::initialize(vm, this, Some(iterator))
    }

    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        self.rewind_inner(vm)?;
        self.skip_rejected(vm)
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.advance_inner(vm)?;
        self.skip_rejected(vm)
    }
}

#[methods(RECURSIVE_METHODS)]
impl Filter {
    #[php("__construct")]
    fn construct_recursive(vm: &mut Vm, this: &Object, #[php("RecursiveIterator")] iterator: &Object) -> Result<()> {
        Self::construct(vm, this, iterator)
    }

    #[returns("bool")]
    fn has_children(&self, vm: &mut Vm) -> Result<Value> {
        self.call_inner(vm, "haschildren", [])
    }

    #[returns("?RecursiveFilterIterator")]
    fn get_children(&self, vm: &mut Vm) -> Result<Object> {
        self.wrap_children(vm, [])
    }
}

#[methods(PARENT_METHODS)]
impl Filter {
    #[php("__construct")]
    fn construct_parent(vm: &mut Vm, this: &Object, #[php("RecursiveIterator")] iterator: &Object) -> Result<()> {
        Self::construct(vm, this, iterator)
    }

    #[returns("bool")]
    fn accept(&self, vm: &mut Vm) -> Result<Value> {
        self.has_children(vm)
    }
}

struct Predicate(Callable);

impl Native for Predicate {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        self.0.trace(visit);
    }
}

outer_receiver!(CallbackFilter);

impl CallbackFilter {
    /// It is set once, and lives as long as the object.
    fn callback(&self) -> Option<&Callable> {
        self.object().native().map(|Predicate(callback)| callback)
    }
}

#[methods(METHODS)]
impl CallbackFilter {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, #[php("Iterator")] iterator: &Object, callback: Callable) -> Result<()> {
        Outer::initialize(vm, this, Some(iterator))?;
        this.set_native(Box::new(Predicate(callback)));
        Ok(())
    }

    #[returns("bool")]
    fn accept(&self, vm: &mut Vm) -> Result<Value> {
        match self.callback().filter(|_| self.valid()) {
            Some(callback) => vm.call(callback, [self.current(), self.key(), self.get_inner_iterator().into()]),
            None => Ok(Value::FALSE),
        }
    }
}

#[methods(RECURSIVE_METHODS)]
impl CallbackFilter {
    #[php("__construct")]
    fn construct_recursive(
        vm: &mut Vm,
        this: &Object,
        #[php("RecursiveIterator")] iterator: &Object,
        callback: Callable,
    ) -> Result<()> {
        Self::construct(vm, this, iterator, callback)
    }

    #[returns("bool")]
    fn has_children(&self, vm: &mut Vm) -> Result<Value> {
        self.call_inner(vm, "haschildren", [])
    }

    #[returns("RecursiveCallbackFilterIterator")]
    fn get_children(&self, vm: &mut Vm) -> Result<Object> {
        self.wrap_children(vm, [self.callback().map(Callable::to_value).into()])
    }
}
