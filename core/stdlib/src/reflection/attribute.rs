//! `ReflectionAttribute`: finds attributes, checks where they stand, and makes their objects.

use jitlab_bytecode::Attribute;
use jitlab_vm::builtin::{Library, methods};
use jitlab_vm::class::introspection::Annotated;
use jitlab_vm::{
    Array, Callable, Class, ClassKind, Key, Modifiers, Native, Object, Result, Str, Visibility, Vm, type_name,
};

use super::class::constructed;
use super::{Reflected, exception, list_of, receiver, reflector, text};

/// In the order of their bits in `Attribute`'s flags.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Class,
    Function,
    Method,
    Property,
    ClassConstant,
    Parameter,
    Constant,
}

const TARGET_NAMES: [&str; 7] = ["class", "function", "method", "property", "class constant", "parameter", "constant"];
const TARGET_ALL: i64 = 127;
const IS_REPEATABLE: i64 = 128;
/// The one flag of `getAttributes`.
const IS_INSTANCEOF: i64 = 2;

#[derive(Clone, Copy)]
pub(super) struct ReflectedAttribute {
    pub attribute: &'static Attribute,
    /// What it stands on.
    pub holder: Annotated,
    target: Target,
}

receiver!(ReflectedAttribute);

impl Native for ReflectedAttribute {}

impl Reflected for ReflectedAttribute {
    fn class_name(&self) -> &'static str {
        "ReflectionAttribute"
    }

    fn public_properties(&self) -> [Option<Str>; 2] {
        [Some(self.get_name()), None]
    }
}

/// The work of every `getAttributes`.
pub(super) fn list(
    vm: &mut Vm,
    holder: Option<Annotated>,
    target: Target,
    name: Option<&Str>,
    flags: i64,
) -> Result<Array> {
    if flags & !IS_INSTANCEOF != 0 {
        return Err(vm.argument_error("ValueError", 2, "must be a valid attribute filter flag"));
    }
    let base = name.filter(|_| flags == IS_INSTANCEOF).map(|name| vm.class(name)).transpose()?;
    let Some(holder) = holder else { return Ok(Array::new()) };
    let mut found = Vec::new();
    for attribute in &holder.annotations.attributes {
        let is_wanted = match (base, name) {
            (Some(base), _) => vm.find_class(&attribute.name[..].into(), true)?.is_some_and(|class| class.is_a(base)),
            (_, Some(name)) => attribute.name.eq_ignore_ascii_case(name),
            _ => true,
        };
        found.extend(is_wanted.then_some(ReflectedAttribute { attribute, holder, target }));
    }
    list_of(vm, found)
}

/// What the class's own `#[Attribute]` allows.
fn flags_of(vm: &mut Vm, class: &'static Class) -> Result<i64> {
    let Annotated { annotations, context } = class.annotated();
    let Some(marker) = annotations.attribute("Attribute") else {
        return Err(vm.error(format!("Attempting to use non-attribute class \"{}\" as attribute", class.name)));
    };
    let Some((_, argument)) = marker.arguments.first() else { return Ok(TARGET_ALL) };
    let flags = vm.evaluate_in(Some(context), &argument.value)?;
    match flags.as_int() {
        Some(flags) if flags & !(TARGET_ALL | IS_REPEATABLE) == 0 => Ok(flags),
        Some(_) => Err(vm.error("Invalid attribute flags specified")),
        None => Err(vm.error(format!(
            "Attribute::__construct(): Argument #1 ($flags) must be of type int, {} given",
            type_name(&flags)
        ))),
    }
}

impl ReflectedAttribute {
    fn validate(&self, vm: &mut Vm, class: &'static Class) -> Result<()> {
        let (flags, name) = (flags_of(vm, class)?, self.get_name());
        let is_delayed = self.holder.annotations.attribute("DelayedTargetValidation").is_some();
        if class.is_builtin && !is_delayed {
            // The compiler has checked it.
            return Ok(());
        }
        if flags & self.get_target() == 0 {
            let allowed = TARGET_NAMES.iter().enumerate().filter(|(bit, _)| flags >> bit & 1 != 0);
            let allowed = allowed.map(|(_, name)| *name).collect::<Vec<_>>().join(", ");
            let target = TARGET_NAMES[self.target as usize];
            return Err(vm.error(format!("Attribute \"{name}\" cannot target {target} (allowed targets: {allowed})")));
        }
        if flags & IS_REPEATABLE == 0 && self.is_repeated() {
            return Err(vm.error(format!("Attribute \"{name}\" must not be repeated")));
        }
        self.misuse_of_builtin(class).map_or(Ok(()), |complaint| Err(vm.error(complaint)))
    }

    /// What the compiler would have said, but for `#[DelayedTargetValidation]`.
    fn misuse_of_builtin(&self, attribute_class: &Class) -> Option<String> {
        let holder = self.holder.context.scope?;
        if self.target == Target::Method && attribute_class.name[..] == *b"NoDiscard" {
            let hooks = holder.properties.values().flat_map(|property| property.hooks).flatten();
            let mut hooks = hooks.filter_map(|hook| hook.annotated());
            let is_on_hook = hooks.any(|hook| std::ptr::eq(hook.annotations, self.holder.annotations));
            return is_on_hook.then(|| "#[\\NoDiscard] is not supported for property hooks".to_owned());
        }
        let kind = match (&attribute_class.name[..], holder.kind) {
            _ if self.target != Target::Class => return None,
            (b"Deprecated", ClassKind::Trait) => return None,
            (b"Deprecated", ClassKind::Class) => "class",
            (b"Attribute", ClassKind::Class) if holder.modifiers.contains(Modifiers::ABSTRACT) => "abstract class",
            (b"AllowDynamicProperties", ClassKind::Class) if holder.modifiers.contains(Modifiers::READONLY) => {
                "readonly class"
            }
            (b"Deprecated" | b"Attribute" | b"AllowDynamicProperties", kind) if kind != ClassKind::Class => {
                holder.keyword()
            }
            _ => return None,
        };
        Some(format!("Cannot apply #[\\{}] to {kind} {}", attribute_class.name, holder.display_name()))
    }

    fn construct(&self, vm: &mut Vm, object: &Object, arguments: &Array) -> Result<()> {
        let class = Class::of(object);
        match class.magic.construct {
            Some(constructor) if constructor.visibility == Visibility::Public => {
                let constructor = Callable::of_method(constructor, object);
                vm.at_line(self.holder.context, self.attribute.line, |vm| vm.call_with_array(&constructor, arguments))
                    .map(drop)
            }
            Some(hidden) => {
                let visibility = if hidden.visibility == Visibility::Private { "private" } else { "protected" };
                Err(vm.error(format!("Call to {visibility} {}() from global scope", hidden.full_name())))
            }
            None => match arguments.iter().find(|(key, _)| matches!(key, Key::Str(_))) {
                Some((name, _)) => Err(vm.error(format!("Unknown named parameter ${}", name.to_str()))),
                None => Ok(()),
            },
        }
    }
}

#[methods(METHODS)]
impl ReflectedAttribute {
    #[firm]
    pub fn get_name(&self) -> Str {
        self.attribute.name[..].into()
    }

    #[firm]
    fn get_target(&self) -> i64 {
        1 << self.target as u32
    }

    #[firm]
    fn is_repeated(&self) -> bool {
        let siblings = self.holder.annotations.attributes.iter();
        siblings.filter(|other| other.name.eq_ignore_ascii_case(&self.attribute.name)).count() > 1
    }

    #[firm]
    fn get_arguments(&self, vm: &mut Vm) -> Result<Array> {
        let mut arguments = Array::new();
        for (name, argument) in &self.attribute.arguments {
            let value = vm.evaluate_in(Some(self.holder.context), &argument.value)?;
            match name {
                Some(name) => arguments.insert(&Str::from(&name[..]), value),
                None => drop(arguments.push(value)),
            }
        }
        Ok(arguments)
    }

    #[firm]
    fn new_instance(&self, vm: &mut Vm) -> Result<Object> {
        let Some(class) = vm.find_class(&self.attribute.name[..].into(), true)? else {
            return Err(vm.error(format!("Attribute class \"{}\" not found", self.get_name())));
        };
        self.validate(vm, class)?;
        let arguments = self.get_arguments(vm)?;
        let object = vm.instantiate(class)?;
        let outcome = self.construct(vm, &object, &arguments);
        constructed(object, outcome)
    }

    #[php("__toString")]
    fn describe(&self, vm: &mut Vm) -> Result<Str> {
        text::render(vm, |writer| writer.attribute(self))
    }

    #[php("private __clone")]
    fn refuse_clone(vm: &mut Vm, _this: &Object) -> Result<()> {
        Err(exception(vm, "Cannot clone object using __clone()"))
    }

    #[php("private __construct")]
    fn refuse_construction(vm: &mut Vm, _this: &Object) -> Result<()> {
        Err(exception(vm, "Cannot directly instantiate ReflectionAttribute"))
    }
}

pub(super) static LIBRARY: Library = Library {
    classes: &[reflector(
        "ReflectionAttribute",
        "class ReflectionAttribute implements Reflector {
            const int IS_INSTANCEOF = 2;
            public string $name;
        }",
        ReflectedAttribute::METHODS,
    )],
    ..Library::EMPTY
};
