//! `ReflectionConstant`, for the constants that belong to no class.

use jitlab_vm::builtin::{Library, OrFalse, methods};
use jitlab_vm::class::introspection::Annotated;
use jitlab_vm::{Array, Native, Object, Result, Str, Value, Vm};

use super::attribute::{self, Target};
use super::{Reflected, exception, extension_name, is_marked_deprecated, receiver, reflector, split_name, text};
use crate::language::symbols::{global_constant, user_constants};

#[derive(Clone)]
pub(super) struct ReflectedGlobalConstant {
    pub name: Str,
    pub value: Value,
    /// Nothing for a built-in.
    pub file: Option<Str>,
    annotated: Option<Annotated>,
}

receiver!(ReflectedGlobalConstant);

impl Native for ReflectedGlobalConstant {}

impl Reflected for ReflectedGlobalConstant {
    fn class_name(&self) -> &'static str {
        "ReflectionConstant"
    }

    fn public_properties(&self) -> [Option<Str>; 2] {
        [Some(self.name.clone()), None]
    }
}

#[methods(METHODS)]
impl ReflectedGlobalConstant {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, name: &Str) -> Result<()> {
        let Some(value) = global_constant(vm, name) else {
            return Err(exception(vm, format!("Constant \"{name}\" does not exist")));
        };
        let reflected = match vm
            .constant(name)
            .and_then(|found| user_constants(vm).remove(&std::ptr::from_ref(found.value())))
        {
            Some(own) => Self { name: own.name, value, file: Some(own.file), annotated: own.annotated },
            None => Self { name: name.strip_prefix(b"\\").unwrap_or(name).into(), value, file: None, annotated: None },
        };
        reflected.attach_to(this);
        Ok(())
    }

    #[php("__toString")]
    fn describe(&self, vm: &mut Vm) -> Result<Str> {
        text::render(vm, |writer| writer.global_constant(self))
    }

    fn get_name(&self) -> Str {
        self.name.clone()
    }

    fn get_namespace_name(&self) -> Str {
        split_name(&self.name).0.into()
    }

    fn get_short_name(&self) -> Str {
        split_name(&self.name).1.into()
    }

    fn get_value(&self) -> Value {
        self.value.clone()
    }

    pub fn is_deprecated(&self) -> bool {
        is_marked_deprecated(self.annotated)
    }

    fn get_file_name(&self) -> OrFalse<Str> {
        OrFalse(self.file.clone())
    }

    fn get_extension_name(&self) -> OrFalse<Str> {
        extension_name(self.file.is_none())
    }

    fn get_attributes(&self, vm: &mut Vm, name: Option<&Str>, #[default(0_i64)] flags: i64) -> Result<Array> {
        attribute::list(vm, self.annotated, Target::Constant, name, flags)
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[reflector(
        "ReflectionConstant",
        "class ReflectionConstant implements Reflector { public string $name; }",
        ReflectedGlobalConstant::METHODS,
    )],
    ..Library::EMPTY
};
