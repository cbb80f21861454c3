//! Iterators that decide where a sequence starts and ends: empty, limited, endless, or never rewound.

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::{Class, Object, Result, Value, Vm};

use super::outer::{self, Outer, POSITION, outer_receiver};
use crate::running::value_error;
use crate::spl::state::HiddenSlots;

const OFFSET: usize = outer::SLOT_COUNT;
const LENGTH: usize = OFFSET + 1;

const UNLIMITED: i64 = -1;

pub(super) const EMPTY: BuiltinClass = BuiltinClass {
    methods: Empty::METHODS,
    ..BuiltinClass::new("EmptyIterator", "class EmptyIterator implements Iterator {}")
};

pub(super) const LIMIT: BuiltinClass = BuiltinClass {
    methods: Limit::METHODS,
    hidden_slots: LENGTH + 1,
    ..BuiltinClass::new("LimitIterator", "class LimitIterator extends IteratorIterator {}")
};

pub(super) const INFINITE: BuiltinClass = BuiltinClass {
    methods: Infinite::METHODS,
    ..BuiltinClass::new("InfiniteIterator", "class InfiniteIterator extends IteratorIterator {}")
};

pub(super) const NO_REWIND: BuiltinClass = BuiltinClass {
    methods: NoRewind::METHODS,
    ..BuiltinClass::new("NoRewindIterator", "class NoRewindIterator extends IteratorIterator {}")
};

struct Empty;

#[methods(METHODS)]
impl Empty {
    #[returns("never")]
    fn current(vm: &mut Vm, _this: &Object) -> Result<()> {
        Err(vm.throw_new("BadMethodCallException", "Accessing the value of an EmptyIterator"))
    }

    fn next(_this: &Object) {}

    #[returns("never")]
    fn key(vm: &mut Vm, _this: &Object) -> Result<()> {
        Err(vm.throw_new("BadMethodCallException", "Accessing the key of an EmptyIterator"))
    }

    #[returns("false")]
    fn valid(_this: &Object) -> bool {
        false
    }

    fn rewind(_this: &Object) {}
}

outer_receiver!(Limit);

impl Limit {
    fn bounds(&self) -> (i64, i64) {
        (self.object().int_in(OFFSET), self.object().int_in(LENGTH))
    }

    fn is_before_end(&self, position: i64) -> bool {
        let (offset, length) = self.bounds();
        length == UNLIMITED || position - offset < length
    }

    fn require_in_bounds(&self, vm: &mut Vm, position: i64) -> Result<()> {
        let (offset, length) = self.bounds();
        let complaint = if position < offset {
            format!("below the offset {offset}")
        } else if !self.is_before_end(position) {
            format!("behind offset {offset} plus count {length}")
        } else {
            return Ok(());
        };
        Err(vm.throw_new("OutOfBoundsException", format!("Cannot seek to {position} which is {complaint}")))
    }
}

#[methods(METHODS)]
impl Limit {
    #[php("__construct")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        #[php("Iterator")] iterator: &Object,
        #[default(0_i64)] offset: i64,
        #[default(UNLIMITED)] limit: i64,
    ) -> Result<()> {
        if offset < 0 {
            return Err(value_error(vm, 2, "must be greater than or equal to 0"));
        }
        if limit < UNLIMITED {
            return Err(value_error(vm, 3, "must be greater than or equal to -1"));
        }
        Outer::initialize(vm, this, Some(iterator))?;
        this.put(OFFSET, offset);
        this.put(LENGTH, limit);
        Ok(())
    }

    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        self.rewind_inner(vm)?;
        self.seek(vm, self.bounds().0).map(drop)
    }

    fn valid(&self) -> bool {
        self.is_before_end(self.get_position()) && self.0.valid()
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.advance_inner(vm)?;
        if self.is_before_end(self.get_position()) {
            self.fetch(vm)?;
        }
        Ok(())
    }

    fn seek(&self, vm: &mut Vm, offset: i64) -> Result<i64> {
        self.forget_current();
        self.require_in_bounds(vm, offset)?;
        let is_seekable =
            self.get_inner_iterator().is_some_and(|inner| Class::of(&inner).is_named(b"SeekableIterator"));
        if is_seekable && offset != self.get_position() {
            self.call_inner(vm, "seek", [offset.into()])?;
            self.object().put(POSITION, offset);
            return self.fetch(vm).map(|_| offset);
        }
        if offset < self.get_position() {
            self.rewind_inner(vm)?;
        }
        while self.get_position() < offset && self.inner_is_valid(vm)? {
            self.advance_inner(vm)?;
        }
        // Programs can see that PHP asks twice here.
        if self.inner_is_valid(vm)? {
            self.fetch(vm)?;
        }
        Ok(self.get_position())
    }

    fn get_position(&self) -> i64 {
        self.object().int_in(POSITION)
    }
}

outer_receiver!(Infinite);

#[methods(METHODS)]
impl Infinite {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, #[php("Iterator")] iterator: &Object) -> Result<()> {
        Outer::initialize(vm, this, Some(iterator))
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.advance_inner(vm)?;
        if !self.fetch(vm)? {
            self.rewind_inner(vm)?;
            self.fetch(vm)?;
        }
        Ok(())
    }
}

outer_receiver!(NoRewind);

#[methods(METHODS)]
impl NoRewind {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, #[php("Iterator")] iterator: &Object) -> Result<()> {
        Outer::initialize(vm, this, Some(iterator))
    }

    fn rewind(_this: &Object) {}

    fn valid(&self, vm: &mut Vm) -> Result<bool> {
        self.inner_is_valid(vm)
    }

    fn key(&self, vm: &mut Vm) -> Result<Value> {
        self.iterator().map_or(Ok(Value::NULL), |iterator| iterator.key(vm))
    }

    fn current(&self, vm: &mut Vm) -> Result<Value> {
        self.iterator().map_or(Ok(Value::NULL), |iterator| iterator.current_once(vm))
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.step_inner(vm)
    }
}
