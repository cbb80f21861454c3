//! Property hooks: when they run, and the stored value behind them.

use jitlab_bytecode::{FunctionFlags, Hook};
use jitlab_runtime::{Object, Str, Value};

use super::lazy;
use crate::builtin::Builtin;
use crate::class::{Class, Property};
use crate::code::function::Body;
use crate::{Function, Result, Vm, builtin};

impl Property {
    /// Whether `function` is a hook of this property, as its own class or a relative declares it.
    pub(crate) fn is_hooked_by(&self, function: &Function) -> bool {
        if !function.flags.contains(FunctionFlags::HOOK) || *hooked_name(function) != self.name[..] {
            return false;
        }
        let has_same_root = |scope: &Class| scope.properties.get(&self.name[..]).is_some_and(|it| it.root == self.root);
        function.scope.is_some_and(|scope| scope == self.class || has_same_root(scope))
    }
}

/// The `name` of `$name::get`.
fn hooked_name(hook: &Function) -> &[u8] {
    &hook.name[1..hook.name.len() - "::get".len()]
}

impl Vm {
    /// The hook that an access must call. Without one, the access goes to the stored value.
    pub(crate) fn hook_for(
        &mut self,
        object: &Object,
        property: &Property,
        hook: Hook,
    ) -> Result<Option<&'static Function>> {
        if !property.has_hooks() {
            return Ok(None);
        }
        let is_object = |this: &Object| {
            let mut instances = std::iter::successors(Some(this), |proxy| lazy::real_instance(proxy));
            instances.any(|instance| instance.address() == object.address())
        };
        let is_inside = self.frames().next().is_some_and(|frame| {
            property.is_hooked_by(frame.function) && frame.this.as_object().is_some_and(is_object)
        });
        let function = property.hooks[hook as usize];
        if (function.is_some() && !is_inside) || !property.is_virtual() {
            return Ok(function.filter(|_| !is_inside));
        }
        let name = format!("{}::${}", Class::of(object).display_name(), property.name);
        Err(self.error(match (function, hook) {
            (None, Hook::Get) => format!("Property {name} is write-only"),
            (None, Hook::Set) => format!("Property {name} is read-only"),
            (Some(_), Hook::Get) => format!("Must not read from virtual property {name}"),
            (Some(_), Hook::Set) => format!("Must not write to virtual property {name}"),
        }))
    }

    /// What `parent::$name::get()` or `parent::$name::set()` calls.
    pub(crate) fn parent_hook(&mut self, name: &Str, hook: Hook) -> Result<&'static Function> {
        static ACCESSORS: [Builtin; 2] = [stored_value::BUILTIN, store_value::BUILTIN];
        let Some(parent) = self.scope().and_then(|class| class.parent) else {
            return Err(self.error("Cannot use \"parent\" when current class scope has no parent"));
        };
        let full_name = format!("{}::${name}", parent.display_name());
        let property = match parent.properties.get(name) {
            Some(property) if property.is_visible_from(self.scope()) => property,
            Some(_) => return Err(self.error(format!("Cannot access private property {full_name}"))),
            None => return Err(self.error(format!("Undefined property {full_name}"))),
        };
        Ok(property.hooks[hook as usize].unwrap_or_else(|| {
            let name = self.engine.intern(&[b"$", &name[..], [b"::get", b"::set"][hook as usize]].concat());
            parent.trampolines.borrow_mut().entry((name, false)).or_insert_with(|| {
                let accessor = Function::new(name, Body::Builtin(&ACCESSORS[hook as usize]), Some(parent));
                let accessor = self.engine.cache.keep(accessor);
                accessor.flags |= FunctionFlags::HOOK;
                accessor
            })
        }))
    }

    fn running_hook_property(&self) -> Str {
        hooked_name(self.frames().next().expect("a hook is running").function).into()
    }
}

/// Stands for the `get` that a parent's property lacks. Being a hook, it reaches the stored value.
#[builtin]
fn stored_value(vm: &mut Vm, this: &Object) -> Result<Value> {
    vm.get_property(this, &vm.running_hook_property())
}

#[builtin]
fn store_value(vm: &mut Vm, this: &Object, value: &Value) -> Result<Value> {
    vm.set_property(this, &vm.running_hook_property(), value.clone())
}
