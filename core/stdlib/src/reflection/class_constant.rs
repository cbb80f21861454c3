//! `ReflectionClassConstant`.

use jitlab_vm::builtin::{Library, OrFalse, methods};
use jitlab_vm::class::Constant;
use jitlab_vm::{Array, Modifiers, Native, Object, Result, Str, Value, Visibility, Vm};

use super::attribute::{self, Target};
use super::class::ReflectedClass;
use super::types::reflect_type;
use super::{
    Reflected, class_from, doc_comment, exception, is_marked_deprecated, modifier_bits, receiver, reflector, text,
};

#[derive(Clone, Copy)]
pub(super) struct ReflectedConstant(pub &'static Constant);

receiver!(ReflectedConstant);

impl Native for ReflectedConstant {}

impl Reflected for ReflectedConstant {
    fn class_name(&self) -> &'static str {
        "ReflectionClassConstant"
    }

    fn public_properties(&self) -> [Option<Str>; 2] {
        [Some(self.0.name.to_str()), Some(self.0.class.name.to_str())]
    }
}

impl ReflectedConstant {
    pub fn find(vm: &mut Vm, class: &Value, name: &Str) -> Result<Self> {
        let class = class_from(vm, class, 0)?;
        let found = class.constants.get(name).map(|&constant| Self(constant));
        found.ok_or_else(|| exception(vm, format!("Constant {}::{name} does not exist", class.display_name())))
    }
}

#[methods(METHODS)]
impl ReflectedConstant {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, #[php("object|string")] class: &Value, constant: &Str) -> Result<()> {
        Self::find(vm, class, constant).map(|found| found.attach_to(this))
    }

    #[php("__toString")]
    fn describe(&self, vm: &mut Vm, this: &Object) -> Result<Str> {
        self.get_name(vm, this)?;
        text::render(vm, |writer| writer.class_constant(self))
    }

    /// From the property, which a program may have unset.
    fn get_name(&self, vm: &mut Vm, this: &Object) -> Result<Str> {
        let name = vm.get_property(this, &"name".into())?;
        vm.to_str(&name)
    }

    pub fn get_value(&self, vm: &mut Vm) -> Result<Value> {
        vm.constant_value(self.0).cloned()
    }

    fn is_public(&self) -> bool {
        self.0.visibility == Visibility::Public
    }

    fn is_private(&self) -> bool {
        self.0.visibility == Visibility::Private
    }

    fn is_protected(&self) -> bool {
        self.0.visibility == Visibility::Protected
    }

    #[firm]
    fn is_final(&self) -> bool {
        self.0.modifiers.contains(Modifiers::FINAL)
    }

    pub fn get_modifiers(&self) -> i64 {
        modifier_bits(self.0.visibility, self.0.modifiers & Modifiers::FINAL)
    }

    #[returns("ReflectionClass")]
    pub fn get_declaring_class(&self, vm: &mut Vm) -> Result<Object> {
        ReflectedClass::of(self.0.class).into_object(vm)
    }

    fn get_doc_comment(&self) -> OrFalse<Str> {
        doc_comment(Some(self.0.annotated()))
    }

    #[firm]
    fn get_attributes(&self, vm: &mut Vm, name: Option<&Str>, #[default(0_i64)] flags: i64) -> Result<Array> {
        attribute::list(vm, Some(self.0.annotated()), Target::ClassConstant, name, flags)
    }

    #[firm]
    pub fn is_enum_case(&self) -> bool {
        self.0.modifiers.contains(Modifiers::CASE)
    }

    #[firm]
    fn is_deprecated(&self) -> bool {
        is_marked_deprecated(Some(self.0.annotated()))
    }

    #[firm]
    fn has_type(&self) -> bool {
        self.0.declared_type().is_some()
    }

    #[returns("?ReflectionType")]
    #[firm]
    fn get_type(&self, vm: &mut Vm) -> Result<Option<Object>> {
        reflect_type(vm, self.0.declared_type())
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[reflector(
        "ReflectionClassConstant",
        "class ReflectionClassConstant implements Reflector {
            const int IS_PUBLIC = 1, IS_PROTECTED = 2, IS_PRIVATE = 4, IS_FINAL = 32;
            public string $name;
            public string $class;
            private function __clone(): void {}
        }",
        ReflectedConstant::METHODS,
    )],
    ..Library::EMPTY
};
