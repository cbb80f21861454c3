//! What a built-in class does its own way: elements, properties, loops, comparison and conversions.
//!
//! A subclass inherits each handler unless it overrides a method that the handler stands for. No site caches a
//! handler, so only the complete implementations of the opcodes know of them. No handler has a frame.

use std::cmp::Ordering;

use jitlab_bytecode::Access;
use jitlab_runtime::{Array, Object, Str, Value};

use super::Property;
use crate::{Class, ObjectIterator, Result, Vm};

type OnElement<T> = fn(&mut Vm, &Object, &Value) -> Result<T>;
type ProbeElement = fn(&mut Vm, &Object, &Value, Probe) -> Result<Value>;
type SetElement = fn(&mut Vm, &Object, &Value, Value) -> Result<()>;
type FindPlace = fn(&mut Vm, &Object, &Value, Access) -> Result<Place>;
type OnPair<T> = fn(&mut Vm, &Object, &Object) -> Result<T>;
type OnObject<T> = fn(&mut Vm, &Object) -> Result<T>;
type ToArray = fn(&mut Vm, &Object, Purpose) -> Option<Array>;
type Step<T> = fn(&mut Vm, &ObjectIterator) -> Result<T>;
type OnProperty = fn(&mut Vm, &Object, &Property) -> Result<()>;
pub type Setter = fn(&mut Vm, &Object, &Value) -> Result<()>;

/// The key of `$object[]` is undefined.
#[derive(Clone, Copy)]
pub struct Handlers {
    /// Stands for `offsetGet`.
    pub get: Option<OnElement<Value>>,
    /// Stands for `offsetGet` where the program writes through the element.
    pub place: Option<FindPlace>,
    /// Stands for `offsetSet`.
    pub set: Option<SetElement>,
    /// Stands for `offsetExists`, and gives the answer of `isset`.
    pub isset: Option<OnElement<bool>>,
    /// Answers `isset`, `empty` and `??`, where that is more than a test and then a read.
    pub probe: Option<ProbeElement>,
    /// Stands for `offsetUnset`.
    pub unset: Option<OnElement<()>>,
    /// Stands for `count`.
    pub count: Option<fn(&Object) -> usize>,
    /// Stands for `getIterator`, or for all the methods of `Iterator`.
    pub iteration: Option<&'static Iteration>,

    /// For properties that the class declares. These become virtual.
    pub accessors: &'static [Accessor],
    /// Runs before an assignment to a stored property that the class declares, and may throw. Reads stay cached.
    pub before_assign: Option<OnProperty>,
    /// Whether nothing can be written through a read-only accessor either, not even to an object that it gives.
    pub are_accessors_sealed: bool,
    /// For properties that it does not declare.
    pub properties: Option<&'static dyn PropertyHandlers>,
    /// What stands in for the stored properties, with the keys of `(array)`. Nothing means the stored ones.
    pub to_array: Option<ToArray>,

    /// Asked for the left operand, and then for the right. Nothing leaves it to the contents and the properties.
    pub compare: Option<OnPair<Option<Ordering>>>,
    /// What a container holds, which is compared before its properties.
    pub contents: Option<fn(&Object) -> Array>,
    /// The text that stands for an object where a number is wanted. Such an object also has a truth of its own, which
    /// is [`crate::Native::is_truthy`].
    pub scalar: Option<fn(&Object) -> Str>,

    /// Runs before a method is looked up, and may throw.
    pub before_call: Option<OnObject<()>>,
    /// The object that is asked for the methods that this one lacks.
    pub delegate: Option<fn(&Object) -> Option<Object>>,
    /// Gets the original and its copy, before `__clone` runs.
    pub finish_clone: Option<OnPair<()>>,
    pub is_cloneable: bool,
    /// If not, no method of a subclass can make it so.
    pub is_serializable: bool,
}

/// The steps of a loop over [`ObjectIterator::object`]. A position of the loop's own goes in [`ObjectIterator::state`].
pub struct Iteration {
    pub rewind: Step<()>,
    pub valid: Step<bool>,
    pub current: Step<Value>,
    pub key: Step<Value>,
    pub next: Step<()>,
    /// `current` for `foreach` by reference, where that is allowed.
    pub reference: Option<Step<Value>>,
}

pub struct Accessor {
    pub name: &'static str,
    pub get: OnObject<Value>,
    /// It is given a value of the property's type. Without it, the property is read-only.
    pub set: Option<Setter>,
}

pub trait PropertyHandlers: Sync {
    /// Whether this access is for these handlers, and not for a stored property or a magic method.
    fn claims(&self, _vm: &Vm, _object: &Object, _name: &Str) -> bool {
        true
    }

    /// Whether [`Self::claims`] goes for an assignment too.
    fn claims_write(&self, _name: &Str) -> bool {
        true
    }

    /// Whether [`Self::claims`] can hold for a property of this name that a subclass declares and has set.
    fn may_hide_declared(&self, _name: &Str) -> bool {
        true
    }

    /// Whether Reflection finds this as a dynamic property of every object.
    fn shows(&self, _name: &Str) -> bool {
        false
    }

    fn get(&self, vm: &mut Vm, object: &Object, name: &Str) -> Result<Value>;

    fn probe(&self, vm: &mut Vm, object: &Object, name: &Str, _probe: Probe) -> Result<Value> {
        self.get(vm, object, name)
    }

    /// The answer of `property_exists`.
    fn exists(&self, vm: &mut Vm, object: &Object, name: &Str) -> Result<bool> {
        Ok(!self.probe(vm, object, name, Probe::Isset)?.is_null())
    }

    fn place(&self, vm: &mut Vm, object: &Object, name: &Str, _access: Access) -> Result<Place> {
        self.get(vm, object, name).map(Place::Detached)
    }

    fn set(&self, vm: &mut Vm, object: &Object, name: &Str, value: Value) -> Result<()>;

    fn unset(&self, vm: &mut Vm, object: &Object, name: &Str) -> Result<()>;
}

/// Why an element or a property that may be missing is read. The answer is null if it is missing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Probe {
    /// Any other answer means that it is set.
    Isset,
    /// Only the answer's truth counts.
    Empty,
    /// For `??`, or on the way to the last link of `isset` or `empty`.
    Fetch,
}

/// Why an object's properties are listed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// `(array)`, `var_export` and `json_encode`.
    Cast,
    /// `var_dump` and `print_r`, unless the class has `__debugInfo`.
    Dump,
    /// `get_object_vars`, and `foreach` over what is not `Traversable`. The keys are plain names.
    Enumeration,
}

/// An element or a property that the program writes through.
pub enum Place {
    /// In storage that the object keeps alive. No PHP has run, and no diagnostic has been put off, since it was found.
    Stored(*mut Value),
    /// Only a reference or an object can be changed through this.
    Detached(Value),
}

impl Handlers {
    pub const NONE: Self = Self {
        get: None,
        place: None,
        set: None,
        isset: None,
        probe: None,
        unset: None,
        count: None,
        iteration: None,
        accessors: &[],
        before_assign: None,
        are_accessors_sealed: false,
        properties: None,
        to_array: None,
        compare: None,
        contents: None,
        scalar: None,
        before_call: None,
        delegate: None,
        finish_clone: None,
        is_cloneable: true,
        is_serializable: true,
    };

    /// Those that still apply to a class with these methods.
    pub(super) fn inherited_by(self, class: &Class) -> Self {
        // Without the interface, a method of that name is an ordinary one.
        let implements = |name: &str| class.interfaces.iter().any(|interface| interface.name[..] == *name.as_bytes());
        let is_builtin = |name: &str| class.methods.get(name.as_bytes()).is_none_or(|method| method.is_builtin());
        let has_offsets = class.root_implements(b"ArrayAccess");
        let keeps = |name: &str| !has_offsets || is_builtin(name);
        let iterating: &[&str] = if implements("IteratorAggregate") {
            &["getiterator"]
        } else {
            &["rewind", "valid", "current", "key", "next"]
        };
        Self {
            get: self.get.filter(|_| keeps("offsetget")),
            place: self.place.filter(|_| keeps("offsetget")),
            set: self.set.filter(|_| keeps("offsetset")),
            isset: self.isset.filter(|_| keeps("offsetexists")),
            probe: self.probe.filter(|_| keeps("offsetexists") && keeps("offsetget")),
            unset: self.unset.filter(|_| keeps("offsetunset")),
            count: self.count.filter(|_| is_builtin("count")),
            iteration: self.iteration.filter(|_| iterating.iter().copied().all(is_builtin)),
            ..self
        }
    }
}

impl Class {
    #[inline(always)]
    pub fn handlers(&self) -> &'static Handlers {
        self.handlers.unwrap_or(&Handlers::NONE)
    }

    /// Whether a site must not reach a declared property of this name by its slot.
    pub(crate) fn may_hide_property(&self, name: &Str) -> bool {
        self.handlers().properties.is_some_and(|handlers| handlers.may_hide_declared(name))
    }

    fn root_implements(&self, name: &[u8]) -> bool {
        let root = self.lineage.first().map_or(self, |root| root);
        root.interfaces.iter().any(|interface| interface.name[..] == *name)
    }
}

impl Property {
    pub(crate) fn before_assign(&self) -> Option<OnProperty> {
        self.class.handlers?.before_assign.filter(|_| self.root.is_builtin)
    }
}

/// See [`Handlers::scalar`].
pub(crate) fn scalar_of(object: &Object) -> Option<Value> {
    Some(Class::of(object).handlers().scalar?(object).into())
}

impl Vm {
    /// See [`Handlers::to_array`].
    #[inline]
    pub fn own_array(&mut self, object: &Object, purpose: Purpose) -> Option<Array> {
        Class::of(object).handlers().to_array?(self, object, purpose)
    }

    /// The handlers that would take an access to this property by the innermost PHP code.
    #[inline]
    pub fn property_handlers(&self, object: &Object, name: &Str) -> Option<&'static dyn PropertyHandlers> {
        Class::of(object).handlers?.properties.filter(|handlers| handlers.claims(self, object, name))
    }

    #[inline]
    pub(crate) fn own_order(&mut self, a: &Object, b: &Object) -> Result<Option<Ordering>> {
        match Class::of(a).handlers().compare.or(Class::of(b).handlers().compare) {
            Some(compare) => compare(self, a, b),
            None => Ok(None),
        }
    }

    /// The pointer is good until the instruction ends.
    pub(crate) fn stored_place(&mut self, object: &Object, place: *mut Value) -> *mut Value {
        // An error handler may have let go of the object meanwhile.
        if object.ref_count() == 1 {
            self.park(object.into());
        }
        place
    }
}
