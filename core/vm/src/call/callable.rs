//! Resolves a call in the program, such as `$object->f()` or `A::f()`, to its function.

use std::mem::ManuallyDrop;

use jitlab_bytecode::{Modifiers, Visibility};
use jitlab_runtime::{Interned, Kind, Object, Str, Value};

use crate::builtin::closure;
use crate::call::frame::{Frame, FrameFlags};
use crate::code::function::Body;
use crate::engine::caseless::Caseless;
use crate::{Class, Function, Result, Vm};

/// A function, with what it is bound to.
#[derive(Clone)]
pub struct Callable {
    pub function: &'static Function,
    /// As in a frame: the object, or the called class, or undefined.
    pub(crate) this: Value,
    pub closure: Option<Object>,
    /// The name to give to `__call` or `__callStatic`, if `function` is a trampoline that has none of its own.
    pub(crate) magic_name: Option<Str>,
}

/// Why a value cannot be called.
pub enum Uncallable {
    NoFunction(Str),
    NoClass(Str),
    NoMethod(&'static Class, Str),
    Hidden(&'static Function),
    NotStatic(&'static Function),
    Abstract(&'static Function),
    /// `self`, `parent` or `static`, and why it means nothing here.
    NoScope(Str, &'static str),
    NotSubclass(&'static Class, &'static Class),
    BadArray,
    BadIndices,
    BadHolder,
    BadMethodName,
    BadType,
}

pub(crate) type Resolved = std::result::Result<Callable, Uncallable>;

impl std::fmt::Display for Uncallable {
    /// As it follows "must be a valid callback, ".
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NoFunction(name) => write!(f, "function \"{name}\" not found or invalid function name"),
            Self::NoClass(name) => write!(f, "class \"{name}\" not found"),
            Self::NoMethod(class, name) => {
                write!(f, "class {} does not have a method \"{name}\"", class.display_name())
            }
            Self::Hidden(method) => {
                write!(f, "cannot access {} method {}()", keyword(method.visibility), method.full_name())
            }
            Self::NotStatic(method) => {
                write!(f, "non-static method {}() cannot be called statically", method.full_name())
            }
            Self::Abstract(method) => write!(f, "cannot call abstract method {}()", method.full_name()),
            Self::BadArray => f.write_str("array callback must have exactly two members"),
            Self::NoScope(name, why) => write!(f, "cannot access \"{name}\" when {why}"),
            Self::NotSubclass(class, other) => {
                write!(f, "class {} is not a subclass of {}", class.display_name(), other.display_name())
            }
            Self::BadIndices => f.write_str("array callback has to contain indices 0 and 1"),
            Self::BadHolder => f.write_str("first array member is not a valid class name or object"),
            Self::BadMethodName => f.write_str("second array member is not a valid method"),
            Self::BadType => f.write_str("no array or string given"),
        }
    }
}

pub(crate) fn keyword(visibility: Visibility) -> &'static str {
    ["public", "protected", "private"][visibility as usize]
}

impl Callable {
    #[inline]
    pub(crate) fn new(function: &'static Function, this: Value) -> Self {
        Self { function, this, closure: None, magic_name: None }
    }

    /// The name that it was asked for by, if that is a missing method's, and otherwise its function's.
    pub fn name(&self) -> &Str {
        self.magic_name.as_ref().unwrap_or(&self.function.name)
    }

    pub fn object(&self) -> Option<&Object> {
        self.this.as_object()
    }

    /// Shows the collector what this holds.
    pub fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.this);
        self.closure.iter().for_each(|closure| visit(&closure.as_value()));
    }

    /// Makes `static` mean `called` in a static method, if that class inherits it.
    pub fn forward_called_class(&mut self, called: &'static Class) {
        if self.object().is_none() && Class::of_this(&self.this).is_some_and(|class| called.is_a(class)) {
            self.this = called.as_this();
        }
    }

    /// Whether both call the same thing on the same object or class.
    pub fn is_same(&self, other: &Self) -> bool {
        let identity = |callable: &Self| {
            (
                callable.function.declaring().address(),
                callable.this.payload(),
                callable.closure.as_ref().map(Object::address),
            )
        };
        identity(self) == identity(other) && self.name() == other.name()
    }

    /// A value that resolves to this again.
    pub fn to_value(&self) -> Value {
        let name = Value::from(self.name());
        match (&self.closure, self.object(), Class::of_this(&self.this)) {
            (Some(closure), ..) => closure.into(),
            (_, Some(object), _) => crate::Array::from_iter([object.into(), name]).into(),
            (_, _, Some(class)) => crate::Array::from_iter([(&class.name).into(), name]).into(),
            _ => name,
        }
    }

    /// # Safety
    /// As for [`Frame::open`].
    #[inline(always)]
    pub(crate) unsafe fn open_copy(&self, window: *mut Frame, mut flags: FrameFlags) {
        // SAFETY: as the caller promises.
        unsafe {
            if let Some(closure) = &self.closure {
                flags |= FrameFlags::HAS_CLOSURE;
                (&raw mut (*window).closure).write(ManuallyDrop::new(closure.clone()));
            }
            Frame::open(window, self.function, self.this.clone(), flags);
            if let Some(name) = &self.magic_name {
                (*window).extras().magic_name = Some(name.clone());
            }
        }
    }

    /// # Safety
    /// As for [`Frame::open`].
    #[inline(always)]
    pub(crate) unsafe fn open(self, window: *mut Frame) {
        // SAFETY: as the caller promises.
        unsafe {
            Frame::open(window, self.function, self.this, FrameFlags::empty());
            if let Some(closure) = self.closure {
                Frame::attach_closure(window, closure);
            }
            if let Some(name) = self.magic_name {
                (*window).extras().magic_name = Some(name);
            }
        }
    }
}

impl Vm {
    /// What `$value(…)` calls. The outer error is an autoloader's exception.
    pub(crate) fn resolve_dynamic_call(&mut self, value: &Value) -> Result<Resolved> {
        let (class_name, name) = match (value.kind(), method_pair(value)) {
            (Kind::Str(name), _) => match split_method_name(name) {
                Some(parts) => parts,
                None => return Ok(self.resolve_function(name)),
            },
            (Kind::Object(object), _) => return Ok(self.resolve_invocation(object)),
            (_, Ok((holder, name))) => match holder.as_object() {
                Some(object) => return Ok(self.resolve_method(object, &name)),
                None => (holder.into_str().unwrap_or_default(), name),
            },
            (_, Err(reason)) => return Ok(Err(reason)),
        };
        let Some(class) = self.find_class(&class_name, true)? else { return Ok(Err(Uncallable::NoClass(class_name))) };
        let callable = self.resolve_static_method(class, &name, false);
        Ok(match callable {
            Ok(callable) if !callable.function.is_static() => {
                Err(Uncallable::NotStatic(self.named_function(&callable)))
            }
            resolved => resolved,
        })
    }

    pub(crate) fn resolve_function(&mut self, name: &Str) -> Resolved {
        let function = self.loaded_function(name).or_else(|| self.find_function(name));
        Ok(Callable::new(function.ok_or_else(|| Uncallable::NoFunction(name.clone()))?, Value::UNDEF))
    }

    pub(crate) fn resolve_invocation(&self, object: &Object) -> Resolved {
        if self.is_closure(object) {
            return Ok(closure::callable(object));
        }
        let invoke = Class::of(object).magic.invoke.ok_or(Uncallable::BadType)?;
        Ok(Callable::new(invoke, object.into()))
    }

    /// `$object->name(…)`.
    pub(crate) fn resolve_method(&mut self, object: &Object, name: &Str) -> Resolved {
        let class = Class::of(object);
        if self.is_closure(object) && name.eq_ignore_ascii_case(b"__invoke") {
            return Ok(closure::callable(object));
        }
        let Callable { function, magic_name, .. } = match self.lookup_method(class, name, self.scope()) {
            Ok(method) => Callable::new(method, Value::UNDEF),
            Err(reason @ Uncallable::NoMethod(..)) if class.magic.call.is_none() => {
                let delegate = class.handlers().delegate.and_then(|delegate| delegate(object));
                let delegate = delegate.filter(|_| self.can_recurse(0));
                return delegate.and_then(|delegate| self.resolve_method(&delegate, name).ok()).ok_or(reason);
            }
            Err(reason) => self.trampoline(class.magic.call.ok_or(reason)?, name),
        };
        let this = if function.is_static() { class.as_this() } else { object.into() };
        Ok(Callable { function, this, closure: None, magic_name })
    }

    /// `Class::name(…)`. Through `self` and `parent`, `forwards` keeps the called class.
    pub(crate) fn resolve_static_method(&mut self, class: &'static Class, name: &Str, forwards: bool) -> Resolved {
        let this = self.user_frame().map_or(Value::UNDEF, |frame| (*frame.this).clone());
        let own_class = this.as_object().map(Class::of).filter(|own| own.is_a(class));
        let Callable { function, magic_name, .. } = match named_method(class, name, self.scope()) {
            Ok(method) => Callable::new(method, Value::UNDEF),
            Err(reason) => {
                let on_object = class.magic.call.and(own_class).and_then(|own| own.magic.call);
                self.trampoline(on_object.or(class.magic.call_static).ok_or(reason)?, name)
            }
        };
        if function.modifiers.contains(Modifiers::ABSTRACT) {
            return Err(Uncallable::Abstract(function));
        }
        let this = static_call_this(class, function, &this, forwards).ok_or(Uncallable::NotStatic(function))?;
        Ok(Callable { function, this, closure: None, magic_name })
    }

    /// What stands for the missing method `name`, and hands the call to `magic`. It is not bound yet.
    ///
    /// A name that the code has as a literal gets a function, which inline caches can hold. The others may be without
    /// number, so they share one.
    pub(crate) fn trampoline(&mut self, magic: &'static Function, name: &Str) -> Callable {
        // What announces a call names it by its function.
        match name.as_interned().or_else(|| magic.announces_calls.then(|| self.engine.intern(name))) {
            Some(name) => Callable::new(self.trampoline_function(magic, name), Value::UNDEF),
            None => Callable {
                magic_name: Some(name.clone()),
                ..Callable::new(self.trampoline_function(magic, Interned::default()), Value::UNDEF)
            },
        }
    }

    /// The callable's function, or in place of a trampoline that has no name, one that has.
    pub(crate) fn named_function(&mut self, callable: &Callable) -> &'static Function {
        let Some(name) = &callable.magic_name else { return callable.function };
        let name = self.engine.intern(name);
        self.trampoline_function(callable.function.declaring(), name)
    }

    fn trampoline_function(&mut self, magic: &'static Function, name: Interned) -> &'static Function {
        let class = magic.scope.expect("a magic method has a class");
        class.trampolines.borrow_mut().entry((name, magic.is_static())).or_insert_with(|| {
            // The name may be one that no later request uses.
            self.engine.cache.add_waste(size_of::<Function>());
            let function = self.engine.cache.keep(Function::new(name, Body::Magic(magic), Some(class)));
            function.modifiers = magic.modifiers;
            function
        })
    }

    /// The error for a call, in the program, of something that cannot be called.
    #[cold]
    pub(crate) fn cannot_call(&mut self, reason: Uncallable, callee: &Value) -> crate::Thrown {
        let message = match reason {
            Uncallable::NoFunction(name) => format!("Call to undefined function {name}()"),
            Uncallable::NoClass(name) => format!("Class \"{name}\" not found"),
            Uncallable::NoMethod(class, name) => format!("Call to undefined method {}::{name}()", class.display_name()),
            Uncallable::Hidden(method) => {
                let kind = if method.name.eq_ignore_ascii_case(b"__construct") { "" } else { " method" };
                format!(
                    "Call to {}{kind} {}() from {}",
                    keyword(method.visibility),
                    method.full_name(),
                    self.describe_scope()
                )
            }
            Uncallable::NotStatic(method) => {
                format!("Non-static method {}() cannot be called statically", method.full_name())
            }
            Uncallable::Abstract(method) => format!("Cannot call abstract method {}()", method.full_name()),
            Uncallable::BadArray => "Array callback must have exactly two elements".to_owned(),
            Uncallable::BadIndices => "Array callback has to contain indices 0 and 1".to_owned(),
            Uncallable::BadHolder => "First array member is not a valid class name or object".to_owned(),
            Uncallable::BadMethodName => "Second array member is not a valid method".to_owned(),
            Uncallable::NoScope(..) | Uncallable::NotSubclass(..) => reason.to_string(),
            Uncallable::BadType if callee.as_object().is_some() => {
                format!("Object of type {} is not callable", crate::type_name(callee))
            }
            Uncallable::BadType => {
                format!("Value of type {} is not callable", crate::operators::convert::type_keyword(callee))
            }
        };
        self.error(message)
    }

    pub(crate) fn describe_scope(&self) -> String {
        self.scope().map_or_else(|| "global scope".to_owned(), |scope| format!("scope {}", scope.display_name()))
    }
}

/// What `Class::method(…)` is bound to, when the caller is bound to `current`.
#[inline(always)]
pub(crate) fn static_call_this(
    class: &'static Class,
    method: &Function,
    current: &Value,
    forwards: bool,
) -> Option<Value> {
    if method.is_static() {
        return Some(Class::of_this(current).filter(|_| forwards).unwrap_or(class).as_this());
    }
    current.as_object().filter(|object| Class::of(object).is_a(class)).map(Value::from)
}

/// The two halves of `Class::method`.
#[inline]
pub(crate) fn split_method_name(name: &Str) -> Option<(Str, Str)> {
    // Most names have no colon, and this test of them has no branch.
    if !name.iter().fold(false, |any, &byte| any | (byte == b':')) {
        return None;
    }
    let at = name.windows(2).rposition(|pair| pair == b"::")?;
    Some((name[..at].into(), name[at + 2..].into()))
}

/// The object or class name, and the method name, of `[$holder, $name]`.
#[inline]
pub(crate) fn method_pair(value: &Value) -> std::result::Result<(Value, Str), Uncallable> {
    let Kind::Array(pair) = value.kind() else { return Err(Uncallable::BadType) };
    match (pair.get(0).map(Value::copied), pair.get(1).map(Value::kind)) {
        _ if pair.len() != 2 => Err(Uncallable::BadArray),
        (None, _) | (_, None) => Err(Uncallable::BadIndices),
        (Some(holder), _) if holder.as_object().is_none() && holder.as_str().is_none() => Err(Uncallable::BadHolder),
        (Some(holder), Some(Kind::Str(name))) => Ok((holder, name.clone())),
        _ => Err(Uncallable::BadMethodName),
    }
}

pub(crate) fn visible_method(
    class: &'static Class,
    name: &Str,
    scope: Option<&'static Class>,
) -> std::result::Result<&'static Function, Uncallable> {
    // A class's own private method is never overridden, as far as that class can see.
    if let Some(scope) = scope
        && let Some(&own) = scope.methods.get(&Caseless(name))
        && own.visibility == Visibility::Private
        && own.scope == Some(scope)
        && class.is_a(scope)
    {
        return Ok(own);
    }
    named_method(class, name, scope)
}

/// The class's own idea of the method, which a static call takes even from inside a parent that has a private one.
pub(crate) fn named_method(
    class: &'static Class,
    name: &Str,
    scope: Option<&'static Class>,
) -> std::result::Result<&'static Function, Uncallable> {
    let method = *class.methods.get(&Caseless(name)).ok_or_else(|| Uncallable::NoMethod(class, name.clone()))?;
    if method.is_visible_from(scope) { Ok(method) } else { Err(Uncallable::Hidden(method)) }
}

impl Function {
    pub fn is_visible_from(&self, scope: Option<&Class>) -> bool {
        let owner = if self.visibility == Visibility::Private { self.scope } else { self.root.get() };
        owner.is_none_or(|owner| owner.shows(self.visibility, scope))
    }
}
