//! Checks values against declared types, and coerces scalars as PHP's weak mode does.

pub(crate) mod class_check;

use jitlab_bytecode::{FunctionFlags, TypeDecl, TypeSet, stand_ins};
use jitlab_runtime::number::{self, Number};
use jitlab_runtime::{Kind, Tag, Value};

use crate::call::frame::Frame;
use crate::code::cache::ClassCache;
use crate::{Class, Level, Result, Thrown, Vm, type_name};

pub struct Type {
    pub tags: TypeSet,
    pub decl: &'static TypeDecl,
    scope: Option<&'static Class>,
    /// The classes that have passed by their own names or their ancestors', which holds in every request.
    accepted: ClassCache<()>,
}

impl Type {
    pub(crate) fn new(decl: &'static TypeDecl, scope: Option<&'static Class>) -> Self {
        Self { tags: decl.types, decl, scope, accepted: ClassCache::default() }
    }

    /// Whether the value is known to pass as it is, without looking anything up.
    #[inline(always)]
    pub(crate) fn accepts_at_once(&self, value: &Value) -> bool {
        self.tags.bits() & value.tag().bit() != 0
            || value.as_object().is_some_and(|object| self.accepted.get(Class::of(object)).is_some())
    }

    /// Whether objects of `class` are among those that the type names. `called` is what `static` means.
    pub fn admits(&self, class: &Class, called: Option<&Class>) -> bool {
        let is_a = |name: &[u8]| {
            self.relative_class(name, called).map_or_else(|| class.is_named(name), |other| class.is_a(other))
        };
        self.decl.classes.iter().any(|intersection| intersection.iter().all(|name| is_a(name)))
    }

    /// Records a class that has just passed.
    pub(crate) fn remember_if_admitted(&self, class: &'static Class) {
        if self.accepted.get(class).is_none() && !self.mentions_static() && self.admits(class, None) {
            self.accepted.insert(class, ());
        }
    }

    /// The first few classes that have passed. They always will.
    pub fn accepted_classes(&self) -> impl Iterator<Item = &'static Class> {
        self.accepted.entries().map(|(class, _)| class)
    }

    /// Whether what passes depends on the called class.
    pub fn mentions_static(&self) -> bool {
        self.decl.classes.iter().flatten().any(|name| &**name == b"static")
    }

    /// For messages, with `self`, `parent` and `static` spelled out.
    pub(crate) fn describe(&self, called: Option<&Class>) -> String {
        let parts = self.decl.text.split('|').map(|part| {
            let bare = part.trim_start_matches('?');
            match self.relative_class(bare.as_bytes(), called) {
                Some(class) => part.replace(bare, &class.display_name()),
                None => part.to_owned(),
            }
        });
        parts.collect::<Vec<_>>().join("|")
    }

    pub(crate) fn relative_class<'c>(&self, name: &[u8], called: Option<&'c Class>) -> Option<&'c Class> {
        match name {
            b"self" => self.scope,
            b"parent" => self.scope?.parent,
            b"static" => called,
            _ => None,
        }
    }
}

impl Vm {
    /// Tells whether `value` passes, having coerced it if that is allowed and needed.
    #[inline]
    pub(crate) fn conform(&mut self, ty: &Type, value: &mut Value, strict: bool) -> Result<bool> {
        if ty.accepts_at_once(value) { Ok(true) } else { self.conform_slowly(ty, value, strict) }
    }

    fn conform_slowly(&mut self, ty: &Type, value: &mut Value, strict: bool) -> Result<bool> {
        if let Some(object) = value.as_object() {
            let class = Class::of(object);
            let called = self.frames().next().and_then(Frame::called_class);
            let mut is_alias = |name: &[u8]| self.existing_class(name).is_some_and(|other| class.is_a(other));
            if ty.admits(class, called) || ty.decl.classes.iter().any(|names| names.iter().all(|name| is_alias(name))) {
                ty.remember_if_admitted(class);
                return Ok(true);
            }
        }
        if ty.decl.callable && self.resolve_callable(value)?.is_ok() {
            return Ok(true);
        }
        let coerced = match value.kind() {
            Kind::Int(int) if ty.tags.contains(TypeSet::FLOAT) => Some((int as f64).into()),
            _ if strict => None,
            _ => self.coerce_weakly(ty.tags, value)?,
        };
        Ok(coerced.map(|coerced| *value = coerced).is_some())
    }

    /// For a built-in with several signatures: an argument as one of these scalar types, if it can be passed as one.
    pub fn argument_as(&mut self, value: &Value, wanted: TypeSet) -> Result<Option<Value>> {
        if wanted.bits() & value.tag().bit() != 0 {
            return Ok(Some(value.clone()));
        }
        if self.caller_is_strict() { Ok(None) } else { self.coerce_weakly(wanted, value) }
    }

    /// Tries `int`, `float`, `string` and `bool`, in that order.
    fn coerce_weakly(&mut self, wanted: TypeSet, value: &Value) -> Result<Option<Value>> {
        let number = match value.kind() {
            Kind::Bool(truth) => Some(Number::Int(truth.into())),
            Kind::Int(int) => Some(Number::Int(int)),
            Kind::Float(float) => Some(Number::Float(float)),
            Kind::Str(text) => number::parse(text),
            Kind::Object(object) if wanted.contains(TypeSet::STRING) && Class::of(object).magic.to_string.is_some() => {
                return Ok(Some(self.to_str(value)?.into()));
            }
            _ => return Ok(None),
        };
        match number {
            Some(Number::Int(int)) if wanted.contains(TypeSet::INT) => return Ok(Some(int.into())),
            Some(number) if wanted.contains(TypeSet::FLOAT) => return Ok(Some(number.to_float().into())),
            Some(Number::Float(float)) if wanted.contains(TypeSet::INT) && number::fits_int(float) => {
                return self.warn_if_precision_is_lost(float, value).map(|()| Some((float as i64).into()));
            }
            _ => {}
        }
        if wanted.contains(TypeSet::STRING) {
            return Ok(Some(self.to_str(value)?.into()));
        }
        wanted.contains(TypeSet::BOOL).then(|| self.to_bool(value).map(Value::from)).transpose()
    }

    /// Whether the running function's own file says `strict_types=1`.
    #[inline]
    pub(crate) fn is_strict(&self) -> bool {
        self.frames().next().is_some_and(|frame| frame.function.flags.contains(FunctionFlags::STRICT_TYPES))
    }

    #[inline]
    pub(crate) fn caller_is_strict(&self) -> bool {
        self.frames().nth(1).is_some_and(|frame| frame.function.flags.contains(FunctionFlags::STRICT_TYPES))
    }

    /// Checks argument `index` of the running function.
    pub(crate) fn check_argument(&mut self, value: &mut Value, index: usize) -> Result<()> {
        let frame = self.frames().next().expect("a function is running");
        let (function, called) = (frame.function, frame.called_class());
        let Some(ty) = &function.param_types[index.min(function.param_count as usize)] else { return Ok(()) };
        if self.conform(ty, value, self.caller_is_strict())? {
            return Ok(());
        }
        let mut message = format!("must be of type {}, {} given", ty.describe(called), type_name(value));
        if let Some((file, line)) = self.frames().nth(1).and_then(Frame::location).filter(|_| function.file().is_some())
        {
            message += &format!(", called in {file} on line {line}");
        }
        Err(self.argument_error("TypeError", index + 1, message))
    }

    /// A built-in still takes null for a scalar, with a deprecation.
    #[inline(never)]
    pub(crate) fn check_builtin_argument(&mut self, value: &mut Value, index: usize) -> Result<()> {
        let function = self.frames().next().expect("a built-in is running").function;
        let param = index.min(function.param_count as usize);
        if let Some(ty) = &function.param_types[param]
            && value.tag() == Tag::Null
            && !ty.tags.contains(TypeSet::NULL)
            && ty.tags.intersects(TypeSet::SCALAR)
            && !self.caller_is_strict()
        {
            let (name, param) = (function.full_name(), stand_ins::encode(&function.signature.params[param].name));
            let message = format!(
                "{name}(): Passing null to parameter #{} (${param}) of type {} is deprecated",
                index + 1,
                ty.decl.text
            );
            self.raise(Level::Deprecated, message)?;
            *value = Value::FALSE;
        }
        self.check_argument(value, index)
    }

    /// Throws `f(): Argument #1 ($name) {complaint}` about the running function. `number` counts from 1.
    pub fn argument_error(&mut self, class: &str, number: usize, complaint: impl std::fmt::Display) -> Thrown {
        let function = self.frames().next().expect("a function is running").function;
        self.throw_new(class, format!("{} {complaint}", function.describe_argument(number)))
    }
}
