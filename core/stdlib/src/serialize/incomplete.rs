//! `__PHP_Incomplete_Class`, which stands in for an object whose class is missing or not allowed.
//!
//! It keeps the properties and the class's name, so that it can be serialized again, and refuses every other use.

use jitlab_vm::builtin::BuiltinClass;
use jitlab_vm::class::handlers::{Handlers, Place, PropertyHandlers};
use jitlab_vm::{Access, Object, Result, Str, Thrown, Value, Vm};

pub(super) const CLASS_NAME: &str = "__PHP_Incomplete_Class";
/// The property that holds the name of the missing class.
pub(super) const NAME_PROPERTY: &str = "__PHP_Incomplete_Class_Name";

pub(super) const CLASS: BuiltinClass = BuiltinClass {
    handlers: Some(&Handlers {
        properties: Some(&Refusals),
        before_call: Some(|vm, object| Err(refusal(vm, object, "call a method"))),
        ..Handlers::NONE
    }),
    ..BuiltinClass::new(CLASS_NAME, "#[AllowDynamicProperties] final class __PHP_Incomplete_Class {}")
};

pub(super) fn instantiate(vm: &mut Vm, missing_class: &Str) -> Result<Object> {
    let class = vm.builtin_class(CLASS_NAME);
    let object = vm.instantiate(class)?;
    object.with_dynamic_properties(|properties| properties.insert_named(NAME_PROPERTY, missing_class));
    Ok(object)
}

pub(super) fn missing_class(object: &Object) -> Option<Str> {
    object.dynamic_properties()?.get_named(NAME_PROPERTY.as_bytes())?.as_str().cloned()
}

fn complaint(object: &Object, action: &str) -> String {
    let class = missing_class(object).unwrap_or_else(|| "unknown".into());
    format!(
        "The script tried to {action} on an incomplete object. Please ensure that the class definition \"{class}\" of \
         the object you are trying to operate on was loaded _before_ unserialize() gets called or provide an \
         autoloader to load the class definition"
    )
}

fn refusal(vm: &mut Vm, object: &Object, action: &str) -> Thrown {
    vm.error(complaint(object, action))
}

struct Refusals;

impl PropertyHandlers for Refusals {
    fn get(&self, vm: &mut Vm, object: &Object, _name: &Str) -> Result<Value> {
        let function = vm.frames().next().map(|frame| frame.function);
        let function = function.filter(|function| !function.flags.contains(jitlab_bytecode::FunctionFlags::TOP_LEVEL));
        let place = function.map_or_else(|| "main".to_owned(), |function| function.full_name());
        vm.warn(format!("{place}(): {}", complaint(object, "access a property")))?;
        Ok(Value::NULL)
    }

    fn place(&self, vm: &mut Vm, object: &Object, _name: &Str, _access: Access) -> Result<Place> {
        Err(refusal(vm, object, "modify a property"))
    }

    fn set(&self, vm: &mut Vm, object: &Object, _name: &Str, _value: Value) -> Result<()> {
        Err(refusal(vm, object, "modify a property"))
    }

    fn unset(&self, vm: &mut Vm, object: &Object, _name: &Str) -> Result<()> {
        Err(refusal(vm, object, "modify a property"))
    }
}
