//! Finds the function that a method name or a callable value stands for.

use jitlab_bytecode::{Modifiers, Visibility};
use jitlab_runtime::{Kind, Object, Str, Value};

use crate::frame::Frame;
use crate::function::Body;
use crate::{Class, Function, Result, Vm, closure, leak};

/// A function, with what it is bound to.
#[derive(Clone)]
pub struct Callable {
    pub function: &'static Function,
    /// As in a frame: the object, or the called class, or undefined.
    pub(crate) this: Value,
    pub closure: Option<Object>,
}

/// Why a value cannot be called.
pub enum Uncallable {
    NoFunction(Str),
    NoClass(Str),
    NoMethod(&'static Class, Str),
    Hidden(&'static Function),
    NotStatic(&'static Function),
    Abstract(&'static Function),
    BadArray,
    BadType,
}

type Resolved = std::result::Result<Callable, Uncallable>;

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
        Self { function, this, closure: None }
    }

    pub fn object(&self) -> Option<&Object> {
        self.this.as_object()
    }

    /// Whether both call the same thing on the same object or class.
    pub fn is_same(&self, other: &Self) -> bool {
        let identity = |callable: &Self| {
            (callable.function.address(), callable.this.payload(), callable.closure.as_ref().map(Object::address))
        };
        identity(self) == identity(other)
    }

    /// A value that resolves to this again.
    pub fn to_value(&self) -> Value {
        let name = Value::from(&self.function.name);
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
    pub(crate) unsafe fn open(self, window: *mut Frame) {
        // SAFETY: as the caller promises.
        unsafe {
            Frame::open(window, self.function, self.this, 0);
            if let Some(closure) = self.closure {
                Frame::attach_closure(window, closure);
            }
        }
    }
}

impl Vm {
    /// Resolves as the innermost PHP code would. The outer error is an autoloader's exception.
    pub fn resolve_callable(&mut self, value: &Value) -> Result<Resolved> {
        Ok(match value.kind() {
            Kind::Object(object) if self.is_closure(object) => Ok(closure::callable(object)),
            Kind::Object(object) => Class::of(object)
                .magic
                .invoke
                .map(|invoke| Callable::new(invoke, object.into()))
                .ok_or(Uncallable::BadType),
            Kind::Str(name) => match memchr::memmem::find(name, b"::") {
                Some(at) => return self.resolve_named_method(&name[..at].into(), &name[at + 2..].into()),
                None => self
                    .find_function(name)
                    .map(|function| Callable::new(function, Value::UNDEF))
                    .ok_or_else(|| Uncallable::NoFunction(name.clone())),
            },
            Kind::Array(pair) => match (pair.len(), pair.get(0).map(Value::kind), pair.get(1).map(Value::kind)) {
                (2, Some(Kind::Object(object)), Some(Kind::Str(name))) => self.resolve_method(object, name),
                (2, Some(Kind::Str(class)), Some(Kind::Str(name))) => {
                    return self.resolve_named_method(&class.clone(), &name.clone());
                }
                _ => Err(Uncallable::BadArray),
            },
            _ => Err(Uncallable::BadType),
        })
    }

    fn resolve_named_method(&mut self, class_name: &Str, method: &Str) -> Result<Resolved> {
        let relative = self.relative_class(class_name);
        Ok(match if relative.is_some() { relative } else { self.find_class(class_name, true)? } {
            Some(class) => self.resolve_static_method(class, method, relative.is_some()),
            None => Err(Uncallable::NoClass(class_name.clone())),
        })
    }

    /// `$object->name(…)`.
    pub(crate) fn resolve_method(&mut self, object: &Object, name: &Str) -> Resolved {
        let class = Class::of(object);
        if self.is_closure(object) && name.eq_ignore_ascii_case(b"__invoke") {
            return Ok(closure::callable(object));
        }
        let method = visible_method(class, name, self.scope())
            .or_else(|reason| Ok(trampoline(class, class.magic.call.ok_or(reason)?, name)))?;
        Ok(Callable::new(method, if method.is_static() { class.as_this() } else { object.into() }))
    }

    /// `Class::name(…)`. Through `self` and `parent`, `forwards` keeps the called class.
    pub(crate) fn resolve_static_method(&mut self, class: &'static Class, name: &Str, forwards: bool) -> Resolved {
        let this = self.user_frame().map_or(Value::UNDEF, |frame| (*frame.this).clone());
        let has_object = this.as_object().is_some_and(|object| Class::of(object).is_a(class));
        let method = visible_method(class, name, self.scope()).or_else(|reason| {
            let magic = class.magic.call.filter(|_| has_object).or(class.magic.call_static);
            Ok(trampoline(class, magic.ok_or(reason)?, name))
        })?;
        if method.modifiers.contains(Modifiers::ABSTRACT) {
            return Err(Uncallable::Abstract(method));
        }
        static_call_this(class, method, &this, forwards)
            .map(|this| Callable::new(method, this))
            .ok_or(Uncallable::NotStatic(method))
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

fn visible_method(
    class: &'static Class,
    name: &Str,
    scope: Option<&'static Class>,
) -> std::result::Result<&'static Function, Uncallable> {
    let key = crate::loader::lowercase(name);
    // A class's own private method is never overridden, as far as that class can see.
    if let Some(scope) = scope
        && let Some(&own) = scope.methods.get(&key[..])
        && own.visibility == Visibility::Private
        && own.scope == Some(scope)
        && class.is_a(scope)
    {
        return Ok(own);
    }
    let method = *class.methods.get(&key[..]).ok_or_else(|| Uncallable::NoMethod(class, name.clone()))?;
    if method.is_visible_from(scope) { Ok(method) } else { Err(Uncallable::Hidden(method)) }
}

impl Function {
    pub fn is_visible_from(&self, scope: Option<&Class>) -> bool {
        let owner = if self.visibility == Visibility::Private { self.scope } else { self.root.get() };
        owner.is_none_or(|owner| owner.shows(self.visibility, scope))
    }
}

fn trampoline(class: &'static Class, magic: &'static Function, name: &Str) -> &'static Function {
    class.trampolines.borrow_mut().entry((name.clone(), magic.is_static())).or_insert_with(|| {
        let function = leak(Function::new(name.clone(), Body::Magic(magic), Some(class)));
        function.modifiers = magic.modifiers;
        function
    })
}
