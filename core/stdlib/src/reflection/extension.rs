//! `ReflectionExtension` and `ReflectionZendExtension`.

use jitlab_vm::builtin::{Library, OrFalse, methods};
use jitlab_vm::request::settings::{SETTINGS, Setting};
use jitlab_vm::{Array, Native, Object, Result, Str, Vm};

use super::class::ReflectedClass;
use super::function::ReflectedFunction;
use super::{Reflected, exception, optional_object, receiver, reflector, text};
use crate::extensions::{Extension, Member};
use crate::language::symbols::global_constant;
use crate::process::VERSION;
use crate::process::settings::{extension_of, starting_value};

#[derive(Clone, Copy)]
pub(super) struct ReflectedExtension(pub &'static Extension);

receiver!(ReflectedExtension);

impl Native for ReflectedExtension {}

impl Reflected for ReflectedExtension {
    fn class_name(&self) -> &'static str {
        "ReflectionExtension"
    }

    fn public_properties(&self) -> [Option<Str>; 2] {
        [Some(self.get_name()), None]
    }
}

/// The work of every `getExtension`.
pub(super) fn reflect_extension(vm: &mut Vm, extension: Option<&'static Extension>) -> Result<Option<Object>> {
    optional_object(vm, extension.map(ReflectedExtension))
}

/// The work of every `getExtensionName`.
pub(super) fn extension_name(extension: Option<&Extension>) -> OrFalse<Str> {
    OrFalse(extension.map(|extension| extension.name.into()))
}

impl ReflectedExtension {
    pub fn functions(self, vm: &mut Vm) -> Result<Vec<ReflectedFunction>> {
        self.0.members(vm, Member::Function).iter().map(|name| ReflectedFunction::named(vm, name)).collect()
    }

    pub fn classes(self, vm: &mut Vm) -> Result<Vec<ReflectedClass>> {
        self.0.members(vm, Member::Class).iter().map(|name| vm.class(name).map(ReflectedClass::of)).collect()
    }

    pub fn settings(self) -> impl Iterator<Item = &'static Setting> {
        let owner = |setting| Extension::named(extension_of(setting).as_bytes()).unwrap_or(Extension::core());
        SETTINGS.iter().filter(move |&setting| owner(setting) == self.0)
    }
}

#[methods(METHODS)]
impl ReflectedExtension {
    #[php("__construct")]
    fn construct(vm: &mut Vm, this: &Object, name: &Str) -> Result<()> {
        let Some(extension) = Extension::named(name) else {
            return Err(exception(vm, format!("Extension \"{name}\" does not exist")));
        };
        Self(extension).attach_to(this);
        Ok(())
    }

    #[php("__toString")]
    fn describe(&self, vm: &mut Vm) -> Result<Str> {
        text::render(vm, |writer| writer.extension(*self))
    }

    fn get_name(&self) -> Str {
        self.0.name.into()
    }

    #[returns("?string")]
    fn get_version(&self) -> Str {
        VERSION.into()
    }

    fn get_functions(&self, vm: &mut Vm) -> Result<Array> {
        let mut functions = Array::new();
        for function in self.functions(vm)? {
            functions.insert(&function.get_name(), function.into_object(vm)?);
        }
        Ok(functions)
    }

    fn get_constants(&self, vm: &mut Vm) -> Array {
        let mut constants = Array::new();
        for name in self.0.members(vm, Member::Constant) {
            constants.insert(&name, global_constant(vm, &name));
        }
        constants
    }

    #[php("getINIEntries")]
    fn get_ini_entries(&self, vm: &mut Vm) -> Array {
        crate::record(self.settings().map(|setting| (setting.name, vm.ini_or_null(setting.name).into())))
    }

    fn get_classes(&self, vm: &mut Vm) -> Result<Array> {
        let mut classes = Array::new();
        for reflected in self.classes(vm)? {
            classes.insert(&reflected.class.name.to_str(), reflected.into_object(vm)?);
        }
        Ok(classes)
    }

    fn get_class_names(&self, vm: &mut Vm) -> Array {
        Array::from_iter(self.0.members(vm, Member::Class))
    }

    fn get_dependencies(&self) -> Array {
        crate::record(self.0.requires.iter().map(|&name| (name, "Required".into())))
    }

    /// Prints its section of `phpinfo()`.
    fn info(&self, vm: &mut Vm) {
        let name = self.0.name;
        let support = if name == "Reflection" { "" } else { " support" };
        let mut text = format!("\n{name}\n\n{name}{support} => enabled\n");
        if self.settings().next().is_some() {
            text += "\nDirective => Local Value => Master Value\n";
        }
        let shown = |value: Option<&[u8]>| Str::from(value.filter(|it| !it.is_empty()).unwrap_or(b"no value"));
        for setting in self.settings() {
            let master = shown(starting_value(vm, setting).as_deref());
            let local = shown(vm.ini_or_null(setting.name));
            text += &format!("{} => {local} => {master}\n", setting.name);
        }
        vm.request.output.write(&Str::from_formatted(&text));
    }

    /// Every extension is compiled in.
    fn is_persistent(&self) -> bool {
        true
    }

    fn is_temporary(&self) -> bool {
        false
    }
}

/// There are none, so the constructor always fails, and the other methods find no state.
#[derive(Clone)]
enum ZendExtension {}

receiver!(ZendExtension);

impl Native for ZendExtension {}

#[methods(METHODS)]
impl ZendExtension {
    #[php("__construct")]
    fn construct(vm: &mut Vm, _this: &Object, name: &Str) -> Result<()> {
        Err(exception(vm, format!("Zend Extension \"{name}\" does not exist")))
    }

    #[php("__toString")]
    fn describe(&self) -> Str {
        match *self {}
    }

    fn get_name(&self) -> Str {
        match *self {}
    }

    fn get_version(&self) -> Str {
        match *self {}
    }

    fn get_author(&self) -> Str {
        match *self {}
    }

    #[php("getURL")]
    fn get_url(&self) -> Str {
        match *self {}
    }

    fn get_copyright(&self) -> Str {
        match *self {}
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[
        reflector(
            "ReflectionExtension",
            "class ReflectionExtension implements Reflector {
                public string $name;
                private function __clone(): void {}
            }",
            ReflectedExtension::METHODS,
        ),
        reflector(
            "ReflectionZendExtension",
            "class ReflectionZendExtension implements Reflector {
                public string $name;
                private function __clone(): void {}
            }",
            ZendExtension::METHODS,
        ),
    ],
    ..Library::EMPTY
};
