//! Resolves a value of the type `callable`, such as `'A::f'` or `[$object, 'f']`, to its function.
//!
//! It takes more than `$value()` does: `self`, `parent` and `static`, and a method of the running object by class name.

use jitlab_bytecode::Modifiers;
use jitlab_runtime::{Kind, Object, Str, Value};

use crate::call::callable::{Resolved, Uncallable, method_pair, named_method, split_method_name, visible_method};
use crate::{Callable, Class, Result, Vm};

/// Where a callback's method is looked for, and what it will be bound to.
struct Target {
    class: &'static Class,
    called: &'static Class,
    object: Option<Object>,
}

type Found = std::result::Result<Target, Uncallable>;

impl Vm {
    /// Resolves as the innermost PHP code would. The outer error comes from an autoloader or an error handler.
    #[inline]
    pub fn resolve_callable(&mut self, value: &Value) -> Result<Resolved> {
        match value.kind() {
            Kind::Object(object) => Ok(self.resolve_invocation(object)),
            _ => self.resolve_by_name(value),
        }
    }

    fn resolve_by_name(&mut self, value: &Value) -> Result<Resolved> {
        let (holder, name) = match (value.kind(), method_pair(value)) {
            (Kind::Str(name), _) => match split_method_name(name) {
                Some((class, method)) => (class.into(), method),
                None => return Ok(self.resolve_function(name)),
            },
            (_, Ok(pair)) => pair,
            (_, Err(reason)) => return Ok(Err(reason)),
        };
        let target = match holder.into_object() {
            Ok(object) if split_method_name(&name).is_none() => return Ok(self.resolve_method(&object, &name)),
            Ok(object) => Ok(Target { class: Class::of(&object), called: Class::of(&object), object: Some(object) }),
            Err(class) => self.target_named(&class.into_str().unwrap_or_default(), self.scope(), None, true)?,
        };
        let (outer, (class_name, method)) = match (target, split_method_name(&name)) {
            (Ok(outer), Some(parts)) => (outer, parts),
            (target, _) => return Ok(target.and_then(|target| self.method_of(target, &name))),
        };
        let target = match self.target_named(&class_name, Some(outer.class), outer.object, false)? {
            Ok(inner) if !outer.class.is_a(inner.class) => Err(Uncallable::NotSubclass(outer.class, inner.class)),
            inner => inner,
        };
        if target.is_ok() {
            self.deprecated(format!("Callables of the form [\"{}\", \"{name}\"] are deprecated", outer.class.name))?;
        }
        Ok(target.and_then(|target| self.method_of(target, &method)))
    }

    /// `scope` is what `self` means, and `object` is the one that the callback has named already.
    fn target_named(
        &mut self,
        name: &Str,
        scope: Option<&'static Class>,
        object: Option<Object>,
        warns: bool,
    ) -> Result<Found> {
        let this = self.user_frame().map_or(Value::UNDEF, |frame| (*frame.this).clone());
        let mut keywords = ["self", "parent", "static"].into_iter();
        let keyword = keywords.find(|keyword| name.eq_ignore_ascii_case(keyword.as_bytes())).unwrap_or_default();
        let class = match keyword {
            "self" => scope,
            "parent" => scope.and_then(|scope| scope.parent),
            "static" => Class::of_this(&this),
            _ => {
                let Some(class) = self.find_class(name, true)? else {
                    return Ok(Err(Uncallable::NoClass(name.clone())));
                };
                let is_own = |_: &Object| self.scope().is_some_and(|scope| scope.is_a(class));
                let object = object.or_else(|| this.into_object().ok().filter(is_own));
                return Ok(Ok(Target { class, called: object.as_ref().map_or(class, Class::of), object }));
            }
        };
        let Some(class) = class else {
            let why = if scope.is_some() { "current class scope has no parent" } else { "no class scope is active" };
            return Ok(Err(Uncallable::NoScope(keyword.into(), why)));
        };
        if warns {
            self.deprecated(format!("Use of \"{keyword}\" in callables is deprecated"))?;
        }
        let called = Class::of_this(&this).filter(|called| called.is_a(class)).unwrap_or(class);
        Ok(Ok(Target { class, called, object: object.or_else(|| this.into_object().ok()) }))
    }

    fn method_of(&mut self, Target { class, called, object }: Target, name: &Str) -> Resolved {
        let object = object.filter(|object| Class::of(object).is_a(class));
        let find = if object.as_ref().is_some_and(|it| Class::of(it) == class) { visible_method } else { named_method };
        let Callable { function, magic_name, .. } = match find(class, name, self.scope()) {
            Ok(method) => Callable::new(method, Value::UNDEF),
            Err(reason) => {
                let on_object = class.magic.call.filter(|_| object.is_some());
                self.trampoline(on_object.or(class.magic.call_static).ok_or(reason)?, name)
            }
        };
        let this = match object {
            _ if function.modifiers.contains(Modifiers::ABSTRACT) => return Err(Uncallable::Abstract(function)),
            _ if function.is_static() => object.as_ref().map_or(called, Class::of).as_this(),
            Some(object) => object.into(),
            None => return Err(Uncallable::NotStatic(function)),
        };
        Ok(Callable { function, this, closure: None, magic_name })
    }
}
