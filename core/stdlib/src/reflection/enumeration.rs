//! `ReflectionEnum` and its two kinds of case.

use jitlab_vm::builtin::{Library, methods};
use jitlab_vm::{Array, ClassKind, Object, Result, Str, Value, Vm};

use super::class::ReflectedClass;
use super::class_constant::ReflectedConstant;
use super::types::reflect_type;
use super::{Reflected, class_from, exception, exception_with_code, reflector};

#[methods(ENUM_METHODS)]
impl ReflectedClass {
    #[php("__construct")]
    fn construct_enum(vm: &mut Vm, this: &Object, #[php("object|string")] object_or_class: &Value) -> Result<()> {
        let class = class_from(vm, object_or_class, -1)?;
        if class.kind != ClassKind::Enum {
            return Err(exception_with_code(vm, format!("Class \"{}\" is not an enum", class.display_name()), -1));
        }
        Self::of(class).attach_to(this);
        Ok(())
    }

    #[firm]
    fn has_case(&self, name: &Str) -> bool {
        self.class.constants.get(name).is_some_and(|&constant| ReflectedConstant(constant).is_enum_case())
    }

    #[returns("ReflectionEnumUnitCase")]
    #[firm]
    fn get_case(&self, vm: &mut Vm, name: &Str) -> Result<Object> {
        let kind = if self.is_backed() { "ReflectionEnumBackedCase" } else { "ReflectionEnumUnitCase" };
        match self.class.constants.get(name).map(|&constant| ReflectedConstant(constant)) {
            Some(case) if case.is_enum_case() => case.into_object_of(vm, kind),
            Some(_) => Err(exception(vm, format!("{}::{name} is not a case", self.class.name))),
            None => Err(exception(vm, format!("Case {}::{name} does not exist", self.class.name))),
        }
    }

    #[firm]
    fn get_cases(&self, vm: &mut Vm) -> Result<Array> {
        self.class.constants.keys().filter(|name| self.has_case(name)).map(|name| self.get_case(vm, name)).collect()
    }

    #[firm]
    fn is_backed(&self) -> bool {
        self.class.declaration().backing_type.is_some()
    }

    #[returns("?ReflectionNamedType")]
    #[firm]
    fn get_backing_type(&self, vm: &mut Vm) -> Result<Option<Object>> {
        reflect_type(vm, self.class.declaration().backing_type.as_ref())
    }
}

impl ReflectedConstant {
    fn find_case(vm: &mut Vm, class: &Value, name: &Str) -> Result<Self> {
        let found = Self::find(vm, class, name)?;
        if !found.is_enum_case() {
            return Err(exception(vm, format!("Constant {}::{name} is not a case", found.0.class.display_name())));
        }
        Ok(found)
    }
}

#[methods(UNIT_CASE_METHODS)]
impl ReflectedConstant {
    #[php("__construct")]
    fn construct_case(vm: &mut Vm, this: &Object, #[php("object|string")] class: &Value, constant: &Str) -> Result<()> {
        Self::find_case(vm, class, constant).map(|case| case.attach_to(this))
    }

    #[returns("ReflectionEnum")]
    #[firm]
    fn get_enum(&self, vm: &mut Vm) -> Result<Object> {
        self.get_declaring_class(vm)
    }

    #[php("getValue")]
    #[returns("UnitEnum")]
    #[firm]
    fn case_object(&self, vm: &mut Vm) -> Result<Value> {
        self.get_value(vm)
    }
}

#[methods(BACKED_CASE_METHODS)]
impl ReflectedConstant {
    #[php("__construct")]
    fn construct_backed_case(
        vm: &mut Vm,
        this: &Object,
        #[php("object|string")] class: &Value,
        constant: &Str,
    ) -> Result<()> {
        let case = Self::find_case(vm, class, constant)?;
        if !ReflectedClass::of(case.0.class).is_backed() {
            return Err(exception(vm, format!("Enum case {}::{constant} is not a backed case", case.0.class.name)));
        }
        case.attach_to(this);
        Ok(())
    }

    #[returns("string|int")]
    #[firm]
    pub fn get_backing_value(&self, vm: &mut Vm) -> Result<Value> {
        let case = self.get_value(vm)?;
        Ok(case.as_object().and_then(|case| case.slots().get(1)).map(Value::copied).into())
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[
        reflector("ReflectionEnum", "class ReflectionEnum extends ReflectionClass {}", ReflectedClass::ENUM_METHODS),
        reflector(
            "ReflectionEnumUnitCase",
            "class ReflectionEnumUnitCase extends ReflectionClassConstant {}",
            ReflectedConstant::UNIT_CASE_METHODS,
        ),
        reflector(
            "ReflectionEnumBackedCase",
            "class ReflectionEnumBackedCase extends ReflectionEnumUnitCase {}",
            ReflectedConstant::BACKED_CASE_METHODS,
        ),
    ],
    ..Library::EMPTY
};
