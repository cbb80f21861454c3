//! Classes, linked to their parents, interfaces and traits.

mod enumeration;
pub mod handlers;
pub mod introspection;
mod link;
pub mod members;

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};

use indexmap::IndexMap;
use jitlab_bytecode::{
    ClassDecl, ClassKind, ConstantDecl, Initializer, Modifiers, PropertyDecl, Visibility, stand_ins,
};
use jitlab_runtime::{Interned, Object, Shape, Tag, Value};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(crate) use self::link::interfaces::LIBRARY;
pub(crate) use self::link::{LinkedClass, Precedent};
use self::members::Members;
pub(crate) use self::members::lookup::Lookup;
pub use self::members::lookup::{PropertyReader, PropertyValue};
pub(crate) use self::members::properties::{MagicGuard, Write};

use crate::engine::caseless::CaselessMap;
use crate::engine::units::Unit;
use crate::{Function, RequestSlot, Type};

type Table<V> = IndexMap<Interned, V, FxBuildHasher>;

#[derive(Default)]
#[repr(C)]
pub struct Class {
    /// First, so that an object's shape is its class.
    pub(crate) shape: Shape,
    /// Unlike the class's address, it is the same in every run, and so is the cost of a lookup.
    pub(crate) name_hash: u32,
    pub name: Interned,
    pub(crate) name_slot: RequestSlot<Class>,
    pub kind: ClassKind,
    pub modifiers: Modifiers,
    pub is_builtin: bool,
    pub(crate) origin: Option<(&'static Unit, &'static ClassDecl)>,
    pub parent: Option<&'static Class>,
    /// The root first, and last this class, so that a subclass test is one lookup.
    lineage: Vec<&'static Class>,
    /// Inherited ones too.
    pub interfaces: Vec<&'static Class>,
    pub traits: Vec<&'static Class>,
    /// By lower-case name. These three tables have the class's own members first, and then what it inherits.
    pub methods: CaselessMap<&'static Function>,
    pub properties: Table<&'static Property>,
    pub constants: Table<&'static Constant>,
    /// The property in each slot of an object, or nothing for a hidden slot.
    pub slots: Vec<Option<&'static Property>>,
    pub magic: Magic,
    handlers: Option<&'static handlers::Handlers>,
    pub is_throwable: bool,
    pub is_traversable: bool,
    pub is_array_access: bool,
    /// Whether any property has a hook.
    pub has_hooks: bool,
    /// The abstract constructor of an ancestor, whose signature binds every constructor below it.
    constructor_contract: Option<&'static Function>,
    /// Filled once the request has initialized the class.
    members: RequestSlot<Members>,
    /// Whether initializing it runs code, for a constant, a case or a default. That may fail, or load other classes.
    has_computed_members: bool,
    /// Whether any of that is for a property of its objects.
    has_computed_defaults: bool,
    /// Whether it declares a static property itself.
    has_statics: bool,
    /// What the slots of a new object hold, as far as literals say.
    literal_defaults: OnceCell<Box<[Value]>>,
    /// By name, and whether it is static. The empty name stands for all that are not interned.
    pub(crate) trampolines: RefCell<FxHashMap<(Interned, bool), &'static Function>>,
}

#[derive(Clone, Copy, Default)]
pub struct Magic {
    pub construct: Option<&'static Function>,
    pub destruct: Option<&'static Function>,
    pub get: Option<&'static Function>,
    pub set: Option<&'static Function>,
    pub isset: Option<&'static Function>,
    pub unset: Option<&'static Function>,
    pub call: Option<&'static Function>,
    pub call_static: Option<&'static Function>,
    pub to_string: Option<&'static Function>,
    pub invoke: Option<&'static Function>,
    pub clone: Option<&'static Function>,
    pub debug_info: Option<&'static Function>,
}

pub struct Property {
    pub name: Interned,
    /// The class that declares it.
    pub class: &'static Class,
    /// The first class to declare it, which decides who may see it if it is protected.
    root: &'static Class,
    pub visibility: Visibility,
    pub set_visibility: Visibility,
    pub modifiers: Modifiers,
    pub ty: Option<Type>,
    /// Meaningless if it is static.
    pub slot: usize,
    /// Indexed by [`jitlab_bytecode::Hook`], inherited ones too. A virtual property's slot stays undefined.
    pub hooks: [Option<&'static Function>; 2],
    /// What a built-in class has in place of hooks.
    pub accessor: Option<&'static handlers::Accessor>,
    /// In the trait, if it came from one. An enum's `name` and `value` have none.
    pub(crate) origin: Option<(&'static Unit, &'static PropertyDecl)>,
    /// Its key when an object is cast to an array, which shows who may see it.
    pub key_in_array: Interned,
    /// Its default, unless that is computed.
    literal_default: OnceCell<Value>,
    /// Where the request keeps it, if it is static. One with a type always holds a reference, which carries the type.
    pub static_slot: Option<RequestSlot<Value>>,
}

pub struct Constant {
    pub name: Interned,
    pub class: &'static Class,
    pub visibility: Visibility,
    pub modifiers: Modifiers,
    pub(crate) origin: (&'static Unit, &'static ConstantDecl),
    value: ConstantValue,
}

enum ConstantValue {
    Literal(OnceCell<Value>),
    /// Each request computes it anew.
    Computed(RequestSlot<Value>),
}

impl Property {
    pub fn is_static(&self) -> bool {
        self.modifiers.contains(Modifiers::STATIC)
    }

    pub fn is_readonly(&self) -> bool {
        self.modifiers.contains(Modifiers::READONLY)
    }

    /// Whether it has hooks and stores nothing.
    pub fn is_virtual(&self) -> bool {
        self.modifiers.contains(Modifiers::VIRTUAL)
    }

    /// An accessor counts as one.
    #[inline]
    pub fn has_hooks(&self) -> bool {
        self.hooks.iter().any(Option::is_some) || self.accessor.is_some()
    }

    pub fn is_visible_from(&self, scope: Option<&Class>) -> bool {
        self.allows(self.visibility, scope)
    }

    pub(crate) fn allows(&self, visibility: Visibility, scope: Option<&Class>) -> bool {
        (if visibility == Visibility::Private { self.class } else { self.root }).shows(visibility, scope)
    }

    /// The default that its declaration gives, and the file in which to evaluate it.
    fn default_initializer(&self) -> Option<(&'static Unit, &'static Initializer)> {
        self.origin.and_then(|(unit, decl)| Some((unit, decl.default.as_ref()?)))
    }

    /// `Class::$name`.
    pub fn full_name(&self) -> String {
        format!("{}::${}", self.class.display_name(), self.name)
    }
}

impl PartialEq for Class {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Class {}

impl std::fmt::Debug for Class {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.display_name())
    }
}

impl Class {
    #[inline(always)]
    pub fn of(object: &Object) -> &'static Class {
        // SAFETY: the VM makes objects only from the shapes of classes.
        unsafe { Self::at(object.shape_ptr() as usize) }
    }

    /// The called class of a frame with this `this`.
    #[inline(always)]
    pub(crate) fn of_this(this: &Value) -> Option<&'static Class> {
        match this.tag() {
            // SAFETY: an opaque `this` was made by `as_this`.
            Tag::Opaque => Some(unsafe { Self::at(this.payload() as usize) }),
            _ => this.as_object().map(Self::of),
        }
    }

    #[inline(always)]
    pub(crate) fn as_this(&'static self) -> Value {
        Value::opaque(self)
    }

    #[inline(always)]
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// # Safety
    /// `address` came from [`Self::address`].
    #[inline(always)]
    pub unsafe fn at(address: usize) -> &'static Self {
        // SAFETY: a class outlives all that has its address.
        unsafe { &*(address as *const Self) }
    }

    pub fn shape(&'static self) -> &'static Shape {
        &self.shape
    }

    /// Whether this is `other`, extends it or implements it.
    #[inline]
    pub fn is_a(&self, other: &Class) -> bool {
        if other.kind == ClassKind::Interface {
            return self == other || self.interfaces.contains(&other);
        }
        self.lineage.get(other.lineage.len() - 1) == Some(&other)
    }

    /// As [`Self::is_a`], for a class that may not be loaded.
    pub fn is_named(&self, name: &[u8]) -> bool {
        self.lineage.iter().chain(&self.interfaces).any(|class| class.name.eq_ignore_ascii_case(name))
    }

    /// Whether code in `scope` can see this class's members of that visibility.
    pub fn shows(&self, visibility: Visibility, scope: Option<&Class>) -> bool {
        match visibility {
            Visibility::Public => true,
            Visibility::Protected => scope.is_some_and(|scope| scope.is_a(self) || self.is_a(scope)),
            Visibility::Private => scope == Some(self),
        }
    }

    /// The word that declares it, such as `interface`.
    pub fn keyword(&self) -> &'static str {
        kind_keyword(self.kind)
    }

    /// As [`Self::keyword`], to start a sentence.
    fn kind_title(&self) -> &'static str {
        ["Class", "Interface", "Trait", "Enum"][self.kind as usize]
    }

    /// For messages: an anonymous class's name stops at its NUL.
    pub fn shown_name(&self) -> &[u8] {
        before_nul(&self.name)
    }

    /// [`Self::shown_name`], for `format!`.
    pub fn display_name(&self) -> Cow<'_, str> {
        shown_name(&self.name)
    }
}

fn kind_keyword(kind: ClassKind) -> &'static str {
    ["class", "interface", "trait", "enum"][kind as usize]
}

fn shown_name(name: &[u8]) -> Cow<'_, str> {
    stand_ins::encode(before_nul(name))
}

fn before_nul(name: &[u8]) -> &[u8] {
    name.split(|&byte| byte == 0).next().unwrap_or_default()
}
