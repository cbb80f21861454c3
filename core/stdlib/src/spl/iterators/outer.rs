//! `IteratorIterator`, and the steps from which its subclasses are built.

use jitlab_vm::builtin::{BuiltinClass, methods};
use jitlab_vm::class::handlers::Handlers;
use jitlab_vm::{Class, Object, ObjectIterator, Result, Str, Thrown, Value, Vm};

use crate::running::running_name;
use crate::spl::state::{HiddenSlots, receiver};

// Slot 0 is for a subclass's native state. The rest are in the order that PHP releases them, which object ids show.
/// These two are undefined while the iterator is not valid.
pub(super) const CURRENT: usize = 1;
pub(super) const KEY: usize = 2;
/// The [`ObjectIterator`] over the inner object.
const ITERATOR: usize = 3;
/// The inner object. It is undefined until the constructor has run, and null where there is none at present.
const INNER: usize = 4;
pub(super) const POSITION: usize = 5;
/// A subclass's own slots start here.
pub(super) const SLOT_COUNT: usize = 6;

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    methods: Outer::METHODS,
    hidden_slots: SLOT_COUNT,
    handlers: Some(&Handlers {
        delegate: Some(|this| this.slots()[INNER].as_object().cloned()),
        is_cloneable: false,
        ..Handlers::NONE
    }),
    ..BuiltinClass::new("IteratorIterator", "class IteratorIterator implements OuterIterator {}")
};

#[inline(always)]
fn require_constructed(vm: &mut Vm, this: &Object) -> Result<()> {
    if this.slots()[INNER].is_undef() { Err(not_constructed(vm)) } else { Ok(()) }
}

#[cold]
pub(super) fn not_constructed(vm: &mut Vm) -> Thrown {
    vm.error("The object is in an invalid state as the parent constructor was not called")
}

/// Declares the `self` of a subclass's methods, which can do all that [`Outer`] can.
macro_rules! outer_receiver {
    ($name:ident) => {
        struct $name($crate::spl::iterators::outer::Outer);

        impl jitlab_vm::builtin::Receiver for $name {
            #[inline(always)]
            fn of_object(vm: &mut jitlab_vm::Vm, object: &jitlab_vm::Object) -> jitlab_vm::Result<Self> {
                jitlab_vm::builtin::Receiver::of_object(vm, object).map(Self)
            }
        }

        impl std::ops::Deref for $name {
            type Target = $crate::spl::iterators::outer::Outer;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    };
}
pub(super) use outer_receiver;

receiver!(Outer, require_constructed);

impl Outer {
    /// What every constructor does once it has checked its arguments.
    pub(super) fn initialize(vm: &mut Vm, this: &Object, inner: Option<&Object>) -> Result<()> {
        if !this.slots()[INNER].is_undef() {
            let class = running_name(vm).replace("::__construct", "");
            let message = format!("{class}::getIterator() must be called exactly once per instance");
            return Err(vm.throw_new("BadMethodCallException", message));
        }
        Self(this.clone()).set_inner(vm, inner)
    }

    pub(super) fn set_inner(&self, vm: &mut Vm, inner: Option<&Object>) -> Result<()> {
        let iterator = inner.map(|inner| ObjectIterator::new(vm, inner)).transpose()?;
        self.0.put(INNER, inner);
        self.0.put(ITERATOR, iterator.map(|iterator| iterator.to_value()));
        Ok(())
    }

    #[inline(always)]
    pub(super) fn object(&self) -> &Object {
        &self.0
    }

    #[inline(always)]
    pub(super) fn iterator(&self) -> Option<ObjectIterator> {
        ObjectIterator::from_value(&self.0.slots()[ITERATOR])
    }

    /// `method` is in lower case.
    pub(super) fn call_inner<const N: usize>(
        &self,
        vm: &mut Vm,
        method: &'static str,
        arguments: [Value; N],
    ) -> Result<Value> {
        self.get_inner_iterator().map_or(Ok(Value::NULL), |inner| vm.call_method(&inner, method, arguments))
    }

    /// Wraps the inner iterator's children in a new object of this class, whose constructor also gets `more`.
    pub(super) fn wrap_children<const N: usize>(&self, vm: &mut Vm, more: [Value; N]) -> Result<Object> {
        let children = self.call_inner(vm, "getchildren", [])?;
        vm.construct(Class::of(&self.0), std::iter::once(children).chain(more))
    }

    #[inline(always)]
    pub(super) fn forget_current(&self) {
        self.0.put(CURRENT, Value::UNDEF);
        self.0.put(KEY, Value::UNDEF);
    }

    pub(super) fn rewind_inner(&self, vm: &mut Vm) -> Result<()> {
        self.forget_current();
        self.0.put(POSITION, 0_i64);
        self.iterator().map_or(Ok(()), |iterator| iterator.rewind(vm))
    }

    #[inline]
    pub(super) fn inner_is_valid(&self, vm: &mut Vm) -> Result<bool> {
        self.iterator().map_or(Ok(false), |iterator| iterator.valid(vm))
    }

    /// Moves the inner iterator on. The copies of its key and value stay.
    #[inline]
    pub(super) fn step_inner(&self, vm: &mut Vm) -> Result<()> {
        self.0.put(POSITION, self.0.int_in(POSITION).wrapping_add(1));
        self.iterator().map_or(Ok(()), |iterator| iterator.next(vm))
    }

    #[inline]
    pub(super) fn advance_inner(&self, vm: &mut Vm) -> Result<()> {
        self.forget_current();
        self.step_inner(vm)
    }

    /// Copies the inner iterator's value and key, without asking whether it is valid.
    #[inline]
    pub(super) fn copy_current(&self, vm: &mut Vm) -> Result<()> {
        let Some(iterator) = self.iterator() else { return Ok(()) };
        self.0.put(CURRENT, iterator.current(vm)?.into_dereferenced());
        self.0.put(KEY, iterator.key(vm)?.into_dereferenced());
        Ok(())
    }

    /// Tells whether there was anything to copy.
    #[inline]
    pub(super) fn fetch(&self, vm: &mut Vm) -> Result<bool> {
        self.forget_current();
        let is_valid = self.inner_is_valid(vm)?;
        if is_valid {
            self.copy_current(vm)?;
        }
        Ok(is_valid)
    }
}

/// What an `IteratorAggregate` gives. `class` is its own class or an ancestor, whose method is the one that runs.
pub(super) fn iterator_of_aggregate(vm: &mut Vm, aggregate: &Object, class: &'static Class) -> Result<Object> {
    let inner = match vm.method_named(class, "getiterator").filter(|method| !method.is_abstract()) {
        Some(method) => vm.call_on(aggregate, method, [])?,
        None => vm.call_method(aggregate, "getiterator", [])?,
    };
    inner.into_object().ok().filter(|inner| Class::of(inner).is_traversable).ok_or_else(|| {
        let message =
            format!("{}::getIterator() must return an object that implements Traversable", class.display_name());
        vm.throw_new("LogicException", message)
    })
}

#[methods(METHODS)]
impl Outer {
    #[php("__construct")]
    fn construct(
        vm: &mut Vm,
        this: &Object,
        #[php("Traversable")] iterator: &Object,
        class: Option<&Str>,
    ) -> Result<()> {
        let own = Class::of(iterator);
        if own.is_named(b"Iterator") {
            return Self::initialize(vm, this, Some(iterator));
        }
        let class = class.map_or(Ok(Some(own)), |name| vm.find_class(name, true))?;
        let Some(class) = class.filter(|class| own.is_a(class) && class.is_traversable) else {
            let message = "Class to downcast to not found or not base class or does not implement Traversable";
            return Err(vm.throw_new("LogicException", message));
        };
        let inner = iterator_of_aggregate(vm, iterator, class)?;
        Self::initialize(vm, this, Some(&inner))
    }

    #[returns("?Iterator")]
    pub(super) fn get_inner_iterator(&self) -> Option<Object> {
        self.0.slots()[INNER].as_object().cloned()
    }

    fn rewind(&self, vm: &mut Vm) -> Result<()> {
        self.rewind_inner(vm)?;
        self.fetch(vm).map(drop)
    }

    pub(super) fn valid(&self) -> bool {
        !self.0.slots()[CURRENT].is_undef()
    }

    pub(super) fn key(&self) -> Value {
        self.0.value_in(KEY)
    }

    pub(super) fn current(&self) -> Value {
        self.0.value_in(CURRENT)
    }

    fn next(&self, vm: &mut Vm) -> Result<()> {
        self.advance_inner(vm)?;
        self.fetch(vm).map(drop)
    }
}
