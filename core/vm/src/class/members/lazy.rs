//! Lazy objects: ghosts, which their initializer fills in, and proxies, which pass each access on to a real instance.
//!
//! A lazy property is undefined, so every fast path declines it and nothing else pays for the feature. The object's
//! state is among its dynamic properties, under integer keys, where the collector sees it and PHP cannot.

use jitlab_bytecode::Modifiers;
use jitlab_runtime::{Array, Key, Object, ObjectFlags, Value};

use crate::class::{Class, Property};
use crate::{Callable, Function, Result, Vm, type_name};

/// Why a lazy property is undefined.
const NOT_LOADED: u64 = 2;

/// As it was given, and then the two halves of what it resolved to.
const INITIALIZER: i64 = 0;
const FUNCTION: i64 = 1;
const THIS: i64 = 2;
const SKIPS_SERIALIZATION: i64 = 3;
const INSTANCE: i64 = 4;
const MAGIC_NAME: i64 = 5;

pub struct LazyOptions {
    pub is_proxy: bool,
    /// As it was given.
    pub initializer: Value,
    pub callable: Callable,
    pub skips_initialization_on_serialize: bool,
    /// Whether an object that is reset goes without its destructor.
    pub skips_destructor: bool,
}

/// The objects whose initializers are running.
#[derive(Default)]
struct Initializing(Vec<usize>);

pub(super) fn is_not_loaded(slot: &Value) -> bool {
    slot.is_undef() && slot.payload() == NOT_LOADED
}

/// Whether the object's initializer has yet to run, or that of the instance behind it.
pub fn is_uninitialized(object: &Object) -> bool {
    object.has_flag(ObjectFlags::LAZY) || real_instance(object).is_some_and(is_uninitialized)
}

/// The object that an initialized proxy stands for.
#[inline]
pub fn real_instance(object: &Object) -> Option<&Object> {
    object.has_flag(ObjectFlags::PROXY).then(|| state(object, INSTANCE)?.as_object())?
}

/// The initializer of an object that is still lazy.
pub fn initializer(object: &Object) -> Option<Value> {
    state(object, INITIALIZER).filter(|_| object.has_flag(ObjectFlags::LAZY)).cloned()
}

pub fn skips_initialization_on_serialize(object: &Object) -> bool {
    object.has_flag(ObjectFlags::LAZY) && state(object, SKIPS_SERIALIZATION).is_some()
}

/// Whether reading or writing this property would initialize the object.
pub fn is_lazy_property(object: &Object, property: &Property) -> bool {
    match real_instance(object) {
        Some(instance) => property.slot < instance.slots().len() && is_lazy_property(instance, property),
        None => !property.is_static() && is_not_loaded(&object.slots()[property.slot]),
    }
}

fn state(object: &Object, key: i64) -> Option<&Value> {
    object.dynamic_properties()?.get(key)
}

fn stored_properties(class: &Class) -> impl Iterator<Item = &'static Property> {
    class.slots.iter().flatten().copied().filter(|property| !property.is_virtual())
}

fn take_state(object: &Object) -> Array {
    object.set_flag(ObjectFlags::LAZY | ObjectFlags::PROXY, false);
    object.with_dynamic_properties(std::mem::take)
}

fn load_defaults(vm: &mut Vm, object: &Object) {
    for (slot, default) in vm.defaults_of(Class::of(object)).iter().enumerate() {
        if is_not_loaded(&object.slots()[slot]) {
            object.replace_slot(slot, default.clone());
        }
    }
}

impl Vm {
    /// A new lazy object of `class`.
    pub fn new_lazy(&mut self, class: &'static Class, options: LazyOptions) -> Result<Object> {
        self.require_lazy_class(class)?;
        let object = self.instantiate(class)?;
        stored_properties(class).for_each(|property| property.store(&object, Value::undefined_because(NOT_LOADED)));
        begin_laziness(&object, options);
        Ok(object)
    }

    /// Makes lazy again the properties that `class` gives the object, which is not itself uninitialized.
    pub fn reset_as_lazy(&mut self, object: &Object, class: &'static Class, options: LazyOptions) -> Result<()> {
        self.require_lazy_class(Class::of(object))?;
        if self.state::<Initializing>().0.contains(&object.address()) {
            return Err(self.error("Can not reset an object while it is being initialized"));
        }
        if object.has_flag(ObjectFlags::PROXY) {
            // A proxy has no destructor of its own, but its instance may go now.
            drop(take_state(object));
            self.settle()?;
        } else if !options.skips_destructor {
            self.destruct(object)?;
        }
        object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, Class::of(object).magic.destruct.is_some());
        drop(take_state(object));
        for property in stored_properties(class) {
            let is_final = (property.modifiers | Class::of(object).modifiers).contains(Modifiers::FINAL);
            if !(is_final && property.is_readonly() && !object.slots()[property.slot].is_undef()) {
                property.store(object, Value::undefined_because(NOT_LOADED));
            }
        }
        begin_laziness(object, options);
        self.settle()
    }

    fn require_lazy_class(&mut self, class: &'static Class) -> Result<()> {
        let mut lineage = std::iter::successors(Some(class), |class| class.parent);
        let Some(builtin) = lineage.find(|class| class.is_builtin && class.name[..] != *b"stdClass") else {
            return Ok(());
        };
        let reason = if builtin == class {
            "is internal".to_owned()
        } else {
            format!("inherits internal class {}", builtin.name)
        };
        Err(self.error(format!("Cannot make instance of internal class lazy: {} {reason}", class.display_name())))
    }

    /// Runs any initializer, and gives the object that has the properties: a proxy's instance, or the object itself.
    pub fn initialize_lazy(&mut self, object: &Object) -> Result<Object> {
        if object.has_flag(ObjectFlags::LAZY) {
            self.run_initializer(object)?;
        }
        match real_instance(object).cloned() {
            Some(instance) => self.initialize_lazy(&instance),
            None => Ok(object.clone()),
        }
    }

    fn run_initializer(&mut self, object: &Object) -> Result<()> {
        let (is_proxy, before) = (object.has_flag(ObjectFlags::PROXY), object.slots().to_vec());
        let state = take_state(object);
        // A factory that has failed may have left dynamic properties on the proxy.
        let named = state.iter().filter(|(key, _)| matches!(key, Key::Str(_)));
        object.with_dynamic_properties(|own| named.for_each(|(name, value)| own.insert(name, value.clone())));
        let part = |key| state.get(key).cloned().unwrap_or(Value::UNDEF);
        let callable = Callable {
            // SAFETY: `begin_laziness` stored a function there.
            function: unsafe { Function::at(part(FUNCTION).payload() as usize) },
            this: part(THIS),
            closure: part(INITIALIZER).into_object().ok().filter(|object| self.is_closure(object)),
            magic_name: part(MAGIC_NAME).into_str().ok(),
        };
        if !is_proxy {
            load_defaults(self, object);
        }
        self.state::<Initializing>().0.push(object.address());
        let outcome = self.call(&callable, [object.into()]).and_then(|result| match result {
            _ if is_proxy => self.adopt_instance(object, &result),
            _ if result.is_null() => Ok(()),
            _ => Err(self.type_error("Lazy object initializer must return NULL or no value")),
        });
        self.state::<Initializing>().0.retain(|&address| address != object.address());
        if outcome.is_err() {
            // What a factory did to its proxy stays, and what an initializer did to its ghost is undone.
            if !is_proxy {
                stored_properties(Class::of(object)).for_each(|it| it.store(object, before[it.slot].clone()));
                drop(take_state(object));
            }
            let own = state.iter().filter(|(key, _)| matches!(key, Key::Int(_)));
            object.with_dynamic_properties(|all| own.for_each(|(key, value)| all.insert(key, value.clone())));
            object.set_flag(ObjectFlags::LAZY, true);
            object.set_flag(ObjectFlags::PROXY, is_proxy);
        }
        outcome
    }

    fn adopt_instance(&mut self, proxy: &Object, result: &Value) -> Result<()> {
        let class = Class::of(proxy);
        let Some(instance) = result.as_object() else {
            return Err(self.type_error(format!(
                "Lazy proxy factory must return an instance of a class compatible with {}, {} returned",
                class.display_name(),
                type_name(result)
            )));
        };
        let real = Class::of(instance);
        let special = |class: &Class| [class.magic.destruct, class.magic.clone].map(|it| it.map(Function::address));
        if !class.is_a(real)
            || stored_properties(class).count() != stored_properties(real).count()
            || special(class) != special(real)
        {
            return Err(self.type_error(format!(
                "The real instance class {} is not compatible with the proxy class {}. The proxy must be a instance \
                 of the same class as the real instance, or a sub-class with no additional properties, and no \
                 overrides of the __destructor or __clone methods.",
                real.display_name(),
                class.display_name()
            )));
        }
        if instance.address() == proxy.address() || instance.has_flag(ObjectFlags::LAZY | ObjectFlags::PROXY) {
            return Err(self.error("Lazy proxy factory must return a non-lazy object"));
        }
        become_proxy(proxy, instance);
        Ok(())
    }

    /// Gives the properties that are still lazy their defaults, without running the initializer.
    pub fn mark_lazy_initialized(&mut self, object: &Object) {
        if object.has_flag(ObjectFlags::LAZY) {
            drop(take_state(object));
            load_defaults(self, object);
        }
    }

    /// Gives a lazy property its default or else `value`, and initializes nothing. It is not static or virtual.
    pub fn skip_lazy_initialization(
        &mut self,
        object: &Object,
        property: &'static Property,
        value: Option<Value>,
    ) -> Result<()> {
        if let Some(instance) = real_instance(object).cloned() {
            return self.skip_lazy_initialization(&instance, property, value);
        }
        let was_lazy = is_not_loaded(&object.slots()[property.slot]);
        match value {
            Some(value) => self.write_declared(object, property, value, Some(property.class)).map(drop)?,
            None if was_lazy => property.store(object, self.defaults_of(Class::of(object))[property.slot].clone()),
            None => {}
        }
        if was_lazy && object.has_flag(ObjectFlags::LAZY) && !object.slots().iter().any(is_not_loaded) {
            drop(take_state(object));
        }
        Ok(())
    }

    /// The clone of a proxy is a proxy for the clone of its instance. Any other object is left to be copied.
    pub(crate) fn clone_lazy(&mut self, object: &Object, changes: Option<&Array>) -> Result<Option<Object>> {
        if object.has_flag(ObjectFlags::LAZY) {
            self.run_initializer(object)?;
        }
        let Some(instance) = real_instance(object).cloned() else { return Ok(None) };
        let proxy = self.new_object(Class::of(object));
        proxy.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, false);
        become_proxy(&proxy, &self.clone_object(&instance, changes)?);
        Ok(Some(proxy))
    }
}

/// An object with no lazy property is not lazy.
fn begin_laziness(object: &Object, options: LazyOptions) {
    if !object.slots().iter().any(is_not_loaded) {
        return;
    }
    object.with_dynamic_properties(|state| {
        state.insert(INITIALIZER, options.initializer);
        state.insert(FUNCTION, Value::opaque(options.callable.function));
        state.insert(MAGIC_NAME, options.callable.magic_name);
        if !options.callable.this.is_undef() {
            state.insert(THIS, options.callable.this);
        }
        if options.skips_initialization_on_serialize {
            state.insert(SKIPS_SERIALIZATION, true);
        }
    });
    object.set_flag(ObjectFlags::LAZY, true);
    object.set_flag(ObjectFlags::PROXY, options.is_proxy);
}

fn become_proxy(proxy: &Object, instance: &Object) {
    drop(take_state(proxy));
    stored_properties(Class::of(proxy)).for_each(|it| it.store(proxy, Value::undefined_because(NOT_LOADED)));
    proxy.with_dynamic_properties(|state| state.insert(INSTANCE, instance));
    proxy.set_flag(ObjectFlags::PROXY, true);
}
