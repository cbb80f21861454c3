//! How Rust functions and built-in classes are declared to PHP.
//!
//! ```
//! use jitlab_vm::builtin::Library;
//! use jitlab_vm::{Str, builtin, builtins};
//!
//! #[builtin]
//! fn str_starts_with(haystack: &Str, needle: &Str) -> bool {
//!     haystack.starts_with(needle)
//! }
//!
//! static LIBRARY: Library = Library { functions: builtins![str_starts_with], ..Library::EMPTY };
//! ```
//!
//! The signature gives the coercion of arguments, the messages and the optimizer's types:
//!
//! | Rust | PHP |
//! |---|---|
//! | `bool`, `i64`, `f64`, `Number` | `bool`, `int`, `float`, `int\|float` |
//! | `&Str`, `&Array`, `&Object`, `Callable`, `&Value` | `string`, `array`, `object`, `callable`, `mixed` |
//! | `Option<T>` | `?T = null` |
//! | `#[required] x: Option<T>` | `?T $x` |
//! | `#[default(1_i64)] x: T` | `T $x = 1`, from anything that converts to a `Value` |
//! | `#[default(1_i64)] #[spelled("E_ERROR")] x: T` | `T $x = E_ERROR` |
//! | `#[shown("array")] x: &Value` | `array $x` to Reflection, where the function checks it itself; `""` is no type |
//! | `#[php("array\|string")] x: &Value` | checked and coerced against that type, which may name classes |
//! | `&Ref`, `Option<&Ref>` | `&$x` |
//! | `#[php("&mixed")] x: &Ref` | `mixed &$x` |
//! | `#[php("&?")] x: &Ref` | `&$x` that also takes a plain value, without complaint |
//! | `#[named("isDST")] is_dst: i64` | `int $isDST`, where PHP's name is not in snake case |
//! | `#[sensitive] x: &Str` | `#[SensitiveParameter] string $x`, which a trace does not show |
//! | `&[Value]` | `...$x`; `#[php("array")]` checks each, and `#[php("&")]` takes references |
//! | `vm: &mut Vm`, `this: &Object` | not arguments |
//!
//! `#[builtin("name")]` gives another PHP name. A result is any [`Returned`], and `#[returns("?Closure")]` after
//! `#[builtin]` gives the type that PHP declares where the Rust type says less. `#[returns("")]` declares none.
//! The optimizer trusts that type, so it must cover every result.
//! `#[firm]` says that a method's result type is not tentative, and `#[deprecation("8.5", "use g() instead")]` makes each
//! call raise PHP's deprecation. In a class's PHP source, the doc comment `/** firm */` on a method or on the whole class
//! does the work of `#[firm]`.
//!
//! The signature also gives the built-in's [`Effects`]. One that takes `vm` may warn, throw and run PHP, so it gets a
//! frame. One that only rejects arguments should return [`OrBadArgument`] instead, which is cheaper to call.
//! `#[builtin(pure)]` lets the optimizer fold calls, and `#[builtin(intrinsic = Sqrt)]` names an [`Intrinsic`]. These
//! follow any name, as in `#[builtin("name", pure)]`.
//!
//! `#[methods(TABLE)]` on an `impl` block declares each of its functions as a method, and lists them in `Self::TABLE`.
//! Names of methods and parameters become camel case, unless `#[php("name")]` on the method gives another. `&self` is
//! the object's state, as its [`Receiver`] finds it. A method with neither `&self` nor `this` is static.

pub(crate) mod closure;
mod effects;
pub(crate) mod exit;
pub(crate) mod weak;

use std::cell::RefCell;

use jitlab_bytecode::{Expression, Initializer, Literal, Param, Signature, TypeDecl, TypeSet};
pub use jitlab_macros::methods;
use jitlab_runtime::number::Number;
use jitlab_runtime::{Array, Kind, Object, Ref, Resource, Str, Tag, Value};
use rustc_hash::FxHashMap;

pub use self::effects::{BadArgument, Effects, Intrinsic, OrBadArgument};
use crate::class::handlers::Handlers;
use crate::{Callable, Engine, Result, Vm};

/// The declarations of the functions that are named, each of which has `#[builtin]`.
#[macro_export]
macro_rules! builtins {
    ($($name:path),* $(,)?) => { &[$(<$name>::BUILTIN),*] };
}

/// A family of built-ins.
pub struct Library {
    pub functions: &'static [Builtin],
    pub classes: &'static [BuiltinClass],
    /// Defines the family's constants and hooks, once for an engine.
    pub start: fn(&mut Engine),
    /// Gives a request what it must have before any PHP runs.
    pub begin_request: fn(&mut Vm),
}

impl Library {
    pub const EMPTY: Self = Self { functions: &[], classes: &[], start: |_| {}, begin_request: |_| {} };
}

/// A class that is declared when it is first asked for.
pub struct BuiltinClass {
    pub name: &'static str,
    /// Its declaration in PHP, without an opening tag.
    pub source: &'static str,
    /// Methods in Rust. They are public, unless the name starts with `static `, `final `, `protected ` or `private `.
    pub methods: &'static [Builtin],
    /// Slots before the properties, which PHP cannot see. [`crate::Native`] state needs one.
    pub hidden_slots: usize,
    /// Without any, it has its parent's.
    pub handlers: Option<&'static Handlers>,
}

impl BuiltinClass {
    pub const fn new(name: &'static str, source: &'static str) -> Self {
        Self { name, source, methods: &[], hidden_slots: 0, handlers: None }
    }
}

#[derive(Clone, Copy)]
pub struct Builtin {
    pub name: &'static str,
    pub params: &'static [BuiltinParam],
    pub returns: TypeSet,
    pub declared_result: Option<&'static str>,
    /// A method's override must keep to the result's type, which is otherwise only tentative.
    pub has_firm_result: bool,
    pub deprecation: Option<Deprecation>,
    /// What the macro can tell. [`Self::effects`] adds what follows from the parameters' types.
    pub declared_effects: Effects,
    pub intrinsic: Option<Intrinsic>,
    pub call: fn(&mut Vm, &mut [Value]) -> Result<Value>,
    /// For one that returns [`OrBadArgument`]: an entry that gives nothing where `call` would throw, and so needs no
    /// frame. The arguments must need no coercion.
    pub try_call: Option<TryCall>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Deprecation {
    pub since: &'static str,
    /// May be empty.
    pub advice: &'static str,
}

impl Deprecation {
    /// In the name of the running built-in.
    #[doc(hidden)]
    #[cold]
    pub fn raise(self, vm: &mut Vm) -> Result<()> {
        let function = vm.frames().next().expect("a built-in is running").function;
        let kind = if function.scope.is_some() { "Method" } else { "Function" };
        let (name, comma) = (function.full_name(), if self.advice.is_empty() { "" } else { ", " });
        vm.deprecated(format!("{kind} {name}() is deprecated since {}{comma}{}", self.since, self.advice))
    }
}

pub type TryCall = fn(&mut Vm, &mut [Value]) -> Option<Value>;

pub struct BuiltinParam {
    name: &'static str,
    declared: &'static str,
    nullable: bool,
    /// Gives an undefined value for a parameter that is optional and has no default.
    default: Option<fn() -> Value>,
    variadic: bool,
    /// Even though it is nullable.
    is_required: bool,
    /// The type that PHP declares, where the function checks the argument itself.
    pub shown_type: Option<&'static str>,
    /// The default as PHP's declaration writes it, or empty.
    spelling: &'static str,
    pub(crate) is_sensitive: bool,
}

impl BuiltinParam {
    pub const fn of<T: Argument<'static>>(
        name: &'static str,
        declared: Option<&'static str>,
        default: Option<fn() -> Value>,
    ) -> Self {
        let declared = match declared {
            Some(declared) => declared,
            None => T::DECLARED,
        };
        Self {
            name,
            declared,
            nullable: T::NULLABLE,
            default,
            variadic: false,
            is_required: false,
            is_sensitive: false,
            shown_type: None,
            spelling: "",
        }
    }

    pub const fn variadic(name: &'static str, declared: Option<&'static str>) -> Self {
        Self { variadic: true, ..Self::of::<&Value>(name, declared, None) }
    }

    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub const fn sensitive(self) -> Self {
        Self { is_sensitive: true, ..self }
    }

    pub const fn shown(self, text: &'static str) -> Self {
        Self { shown_type: Some(text), ..self }
    }

    pub const fn spelled(self, spelling: &'static str) -> Self {
        Self { spelling, ..self }
    }

    fn defaults_to_null(&self) -> bool {
        self.nullable && !self.is_required
    }

    fn type_decl(&self) -> Option<TypeDecl> {
        if matches!(self.declared, "mixed" | "&" | "&?") {
            return None;
        }
        Some(parse_type(match self.declared {
            "&mixed" => "mixed".to_owned(),
            declared if !self.nullable => declared.to_owned(),
            union if union.contains('|') => format!("{union}|null"),
            single => format!("?{single}"),
        }))
    }

    fn default_expression(&self) -> Option<Expression> {
        let value = self.default.map(|default| default()).or(self.defaults_to_null().then_some(Value::NULL))?;
        let literal = match value.kind() {
            _ if value.is_undef() => return None,
            Kind::Null => Literal::Null,
            Kind::Bool(truth) => Literal::Bool(truth),
            Kind::Int(int) => Literal::Int(int),
            Kind::Float(float) => Literal::Float(float),
            Kind::Str(text) => Literal::Str(text[..].into()),
            Kind::Array(array) if array.is_empty() => Literal::Array([].into()),
            _ => return None,
        };
        let is_constant_name = self.spelling.starts_with(char::is_uppercase) && !self.spelling.contains(' ');
        Some(Expression {
            value: Initializer::Literal(literal),
            text: self.spelling.as_bytes().into(),
            is_constant_name,
        })
    }
}

/// In the order that PHP prints them. `bool` comes before its halves.
const TYPE_KEYWORDS: [(&str, TypeSet); 11] = [
    ("mixed", TypeSet::MIXED),
    ("object", TypeSet::OBJECT),
    ("resource", TypeSet::RESOURCE),
    ("array", TypeSet::ARRAY),
    ("string", TypeSet::STRING),
    ("int", TypeSet::INT),
    ("float", TypeSet::FLOAT),
    ("bool", TypeSet::BOOL),
    ("false", TypeSet::FALSE),
    ("true", TypeSet::TRUE),
    ("null", TypeSet::NULL),
];

fn parse_type(text: String) -> TypeDecl {
    let mut decl = TypeDecl::default();
    for part in text.replace('?', "null|").split('|') {
        match TYPE_KEYWORDS.iter().find(|(keyword, _)| *keyword == part) {
            Some(&(_, types)) => decl.types |= types,
            None if part == "callable" => decl.callable = true,
            None if part == "void" => decl.types |= TypeSet::NULL,
            None if part == "never" => {}
            None => decl.classes.push(vec![part.as_bytes().into()]),
        }
    }
    TypeDecl { text, ..decl }
}

/// The declaration of a result that has these types.
fn type_of_result(types: TypeSet) -> TypeDecl {
    let (mut unnamed, mut parts) = (types, Vec::new());
    for (keyword, named) in TYPE_KEYWORDS {
        if unnamed.contains(named) {
            unnamed -= named;
            parts.push(keyword);
        }
    }
    let text = match parts[..] {
        ["null"] => "void".to_owned(),
        [only, "null"] => format!("?{only}"),
        _ => parts.join("|"),
    };
    TypeDecl { types, text, ..TypeDecl::default() }
}

impl Builtin {
    pub fn signature(&'static self) -> &'static Signature {
        thread_local! {
            static SIGNATURES: RefCell<FxHashMap<*const Builtin, &'static Signature>> = RefCell::default();
        }
        SIGNATURES.with_borrow_mut(|known| *known.entry(self).or_insert_with(|| Box::leak(Box::new(self.describe()))))
    }

    /// Whether this argument is a reference only where it can be one.
    pub fn merely_prefers_reference(&self, index: u32) -> bool {
        self.params.get(index as usize).or(self.params.last()).is_some_and(|param| param.declared == "&?")
    }

    fn describe(&self) -> Signature {
        let params = self.params.iter().map(|param| Param {
            name: param.name.as_bytes().into(),
            ty: param.type_decl(),
            by_ref: param.declared.starts_with('&'),
            variadic: param.variadic,
            optional: param.variadic || param.defaults_to_null() || param.default.is_some(),
            default: param.default_expression(),
            ..Param::default()
        });
        let returns = self.declared_result.map_or_else(|| type_of_result(self.returns), |text| parse_type(text.into()));
        Signature { params: params.collect(), returns: Some(returns).filter(|decl| !decl.text.is_empty()) }
    }
}

/// The `self` of [`methods`]. It is a copy of the object's state, because a method may run PHP that replaces it.
pub trait Receiver: Sized {
    fn of_object(vm: &mut Vm, object: &Object) -> Result<Self>;
}

/// A Rust type that a built-in's parameter may have.
pub trait Argument<'a>: Sized {
    const DECLARED: &'static str;
    const NULLABLE: bool = false;
    /// The tags that need no coercion.
    const TAGS: TypeSet;

    /// Takes a value that has passed the declared type.
    fn from_checked(vm: &mut Vm, value: &'a Value, index: usize) -> Result<Self>;
}

macro_rules! argument {
    ($($type:ty, $declared:literal, $tags:expr, $convert:expr;)*) => {$(
        impl<'a> Argument<'a> for $type {
            const DECLARED: &'static str = $declared;
            const TAGS: TypeSet = $tags;

            #[inline(always)]
            fn from_checked(_: &mut Vm, value: &'a Value, _: usize) -> Result<Self> {
                let convert: fn(&'a Value) -> Option<Self> = $convert;
                Ok(convert(value).expect("the argument has been checked"))
            }
        }
    )*};
}

argument! {
    bool, "bool", TypeSet::BOOL, |value| Some(value.tag() == jitlab_runtime::Tag::True);
    i64, "int", TypeSet::INT, Value::as_int;
    f64, "float", TypeSet::NUMBER, |value| value.as_float().or(value.as_int().map(|int| int as f64));
    Number, "int|float", TypeSet::NUMBER, |value|
        value.as_int().map(Number::Int).or(value.as_float().map(Number::Float));
    &'a Str, "string", TypeSet::STRING, Value::as_str;
    &'a Array, "array", TypeSet::ARRAY, Value::as_array;
    &'a Object, "object", TypeSet::OBJECT, Value::as_object;
    &'a Resource, "resource", TypeSet::RESOURCE, Value::as_resource;
    &'a Ref, "&", TypeSet::REF, Value::as_reference;
    &'a Value, "mixed", TypeSet::MIXED, Some;
}

impl<'a> Argument<'a> for Callable {
    const DECLARED: &'static str = "callable";
    const TAGS: TypeSet = TypeSet::MIXED;

    fn from_checked(vm: &mut Vm, value: &'a Value, index: usize) -> Result<Self> {
        vm.resolve_callable(value)?.map_err(|reason| {
            let nullable = vm.frames().next().is_some_and(|frame| frame.function.signature.params[index].optional);
            let or_null = if nullable { " or null" } else { "" };
            vm.argument_error("TypeError", index + 1, format!("must be a valid callback{or_null}, {reason}"))
        })
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for Option<T> {
    const DECLARED: &'static str = T::DECLARED;
    const NULLABLE: bool = true;
    const TAGS: TypeSet = T::TAGS.union(TypeSet::NULL);

    #[inline(always)]
    fn from_checked(vm: &mut Vm, value: &'a Value, index: usize) -> Result<Self> {
        if value.is_null() { Ok(None) } else { T::from_checked(vm, value, index).map(Some) }
    }
}

/// The tags that a `#[php("…")]` type takes as they are.
#[doc(hidden)]
pub const fn declared_tags(declared: Option<&str>) -> TypeSet {
    let Some(declared) = declared else { return TypeSet::all() };
    let (text, mut tags, mut keyword) = (declared.as_bytes(), TypeSet::REF, 0);
    while keyword < TYPE_KEYWORDS.len() {
        let (word, mut start) = (TYPE_KEYWORDS[keyword].0.as_bytes(), 0);
        while start + word.len() <= text.len() {
            let (before, rest) = text.split_at(start);
            let (candidate, after) = rest.split_at(word.len());
            if matches!(before, [] | [.., b'|' | b'?'])
                && matches!(after, [] | [b'|', ..])
                && candidate.eq_ignore_ascii_case(word)
            {
                tags = tags.union(TYPE_KEYWORDS[keyword].1);
            }
            start += 1;
        }
        keyword += 1;
    }
    if matches!(text, [b'?', ..]) { tags.union(TypeSet::NULL) } else { tags }
}

#[doc(hidden)]
#[inline(always)]
pub fn extract<'a, T: Argument<'a>>(vm: &mut Vm, slot: &'a mut Value, index: usize, declared: TypeSet) -> Result<T> {
    let is_optional_null = T::NULLABLE && slot.tag() == Tag::Null;
    if (T::TAGS & declared).bits() & slot.tag().bit() == 0 && !is_optional_null {
        vm.check_builtin_argument(slot, index)?;
    }
    T::from_checked(vm, slot, index)
}

/// `is_skipped` says that a later argument was passed by name.
#[doc(hidden)]
#[inline(always)]
pub fn extract_default<'a, T: Argument<'a>>(
    vm: &mut Vm,
    default: &'a mut Value,
    index: usize,
    is_skipped: bool,
) -> Result<T> {
    if is_skipped && default.is_undef() {
        let complaint = "must be passed explicitly, because the default value is not known";
        return Err(vm.argument_error("ArgumentCountError", index + 1, complaint));
    }
    if default.is_undef() { T::from_checked(vm, default, index) } else { extract(vm, default, index, TypeSet::all()) }
}

#[doc(hidden)]
#[inline]
pub fn variadic<'a>(vm: &mut Vm, slots: &'a mut [Value], first: usize) -> Result<&'a [Value]> {
    if vm.frames().next().is_some_and(|frame| frame.function.param_types[first].is_some()) {
        for (offset, slot) in slots.iter_mut().enumerate() {
            vm.check_builtin_argument(slot, first + offset)?;
        }
    }
    Ok(slots)
}

/// A Rust type that a built-in may return. `Option<T>` is `?T`.
pub trait Returned {
    const TYPES: TypeSet;

    fn into_result(self) -> Result<Value>;
}

/// `T|false`.
pub struct OrFalse<T>(pub Option<T>);

macro_rules! returned {
    ($($type:ty: $types:ident),*) => {$(
        impl Returned for $type {
            const TYPES: TypeSet = TypeSet::$types;

            #[inline(always)]
            fn into_result(self) -> Result<Value> {
                Ok(self.into())
            }
        }
    )*};
}

returned!(bool: BOOL, i64: INT, usize: INT, f64: FLOAT, Number: NUMBER);
returned!(Str: STRING, Array: ARRAY, Object: OBJECT, Resource: RESOURCE);

impl Returned for Value {
    const TYPES: TypeSet = TypeSet::MIXED;

    #[inline(always)]
    fn into_result(self) -> Result<Value> {
        Ok(if matches!(self.kind(), Kind::Null) { Value::NULL } else { self.into_dereferenced() })
    }
}

impl Returned for () {
    const TYPES: TypeSet = TypeSet::NULL;

    #[inline(always)]
    fn into_result(self) -> Result<Value> {
        Ok(Value::NULL)
    }
}

impl<T: Returned> Returned for Option<T> {
    const TYPES: TypeSet = T::TYPES.union(TypeSet::NULL);

    #[inline(always)]
    fn into_result(self) -> Result<Value> {
        self.map_or(Ok(Value::NULL), T::into_result)
    }
}

impl<T: Returned> Returned for OrFalse<T> {
    const TYPES: TypeSet = T::TYPES.union(TypeSet::FALSE);

    #[inline(always)]
    fn into_result(self) -> Result<Value> {
        self.0.map_or(Ok(Value::FALSE), T::into_result)
    }
}

impl<T: Returned> Returned for Result<T> {
    const TYPES: TypeSet = T::TYPES;

    #[inline(always)]
    fn into_result(self) -> Result<Value> {
        self?.into_result()
    }
}

impl Vm {
    #[doc(hidden)]
    #[inline(always)]
    pub fn this_of_builtin<'a>(&self) -> &'a Object {
        // SAFETY: the running built-in's frame holds the object until the built-in returns.
        unsafe { (*self.frame).this.as_object() }.expect("a method that is not static has an object")
    }

    /// The named arguments that the running variadic built-in does not declare.
    #[inline]
    pub fn extra_named_arguments(&self) -> Option<Array> {
        self.frames().next()?.existing_extras()?.named.clone()
    }
}
