//! `ReflectionConstant`, for the constants that belong to no class.

use jitlab_vm::builtin::{Library, OrFalse, methods};
use jitlab_vm::class::introspection::Annotated;
use jitlab_vm::{Array, Native, Object, Result, Str, Value, Vm};

use super::attribute::{self, Target};
use super::extension::{extension_name, reflect_extension};
use super::{Reflected, exception, is_marked_deprecated, receiver, reflector, split_name, text};
use crate::extensions::{Extension, Member};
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

impl ReflectedGlobalConstant {
    pub fn find(vm: &mut Vm, name: &Str) -> Result<Self> {
        let name = Str::from(name.strip_prefix(b"\\").unwrap_or(name));
        let Some(value) = global_constant(vm, &name) else {
            return Err(exception(vm, format!("Constant \"{name}\" does not exist")));
        };
        let Some(defined) = vm.constant(&name) else {
            // `true`, `false` and `null` may be written in any case.
            return Ok(Self { name: name.to_ascii_uppercase().into(), value, file: None, annotated: None });
        };
        if Extension::owning(vm, Member::Constant, &name).is_none()
            && let Some(own) = user_constants(vm).remove(&std::ptr::from_ref(defined.value()))
        {
            return Ok(Self { name: own.name, value, file: Some(own.file), annotated: own.annotated });
        }
        let annotated = vm.engine.constant_deprecation(&name).map(|deprecation| vm.annotate_deprecated(deprecation));
        Ok(Self { name, value, file: None, annotated })
    }

    fn extension(&self, vm: &mut Vm) -> Option<&'static Extension> {
        let owner = Extension::owning(vm, Member::Constant, &self.name).unwrap_or(Extension::core());
        self.file.is_none().then_some(owner)
    }
}

#[methods(METHODS)]
impl ReflectedGlobalConstant {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, name: &Str) -> Result<()> {
        Self::find(vm, name)?.attach_to(this);
        // The property keeps the name as it was given.
        this.replace_slot(1, name.into());
        Ok(())
    }

    #[firm]
    fn get_name(&self) -> Str {
        self.name.clone()
    }

    #[firm]
    fn get_namespace_name(&self) -> Str {
        split_name(&self.name).0.into()
    }

    #[firm]
    fn get_short_name(&self) -> Str {
        split_name(&self.name).1.into()
    }

    #[firm]
    fn get_value(&self) -> Value {
        self.value.clone()
    }

    #[firm]
    pub fn is_deprecated(&self) -> bool {
        is_marked_deprecated(self.annotated)
    }

    #[firm]
    fn get_file_name(&self) -> OrFalse<Str> {
        OrFalse(self.file.clone())
    }

    #[returns("?ReflectionExtension")]
    #[firm]
    fn get_extension(&self, vm: &mut Vm) -> Result<Option<Object>> {
        let extension = self.extension(vm);
        reflect_extension(vm, extension)
    }

    #[firm]
    fn get_extension_name(&self, vm: &mut Vm) -> OrFalse<Str> {
        extension_name(self.extension(vm))
    }

    #[php("__toString")]
    fn describe(&self, vm: &mut Vm) -> Result<Str> {
        text::render(vm, |writer| writer.global_constant(self))
    }

    #[firm]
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
