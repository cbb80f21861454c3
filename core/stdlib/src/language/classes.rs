//! Asks about classes and objects.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::class::PropertyReader;
use jitlab_vm::class::handlers::Purpose;
use jitlab_vm::{
    Array, Class, ClassKind, Kind, Object, Result, Str, Value, Visibility, Vm, builtin, builtins, type_name,
};

use crate::running::{has_arguments, warn};

/// The class of an object, or the class that a string names.
fn class_of(vm: &mut Vm, value: &Value, autoload: bool) -> Result<Option<&'static Class>> {
    match value.kind() {
        Kind::Object(object) => Ok(Some(Class::of(object))),
        Kind::Str(name) => vm.find_class(name, autoload),
        _ => {
            Err(vm.argument_error("TypeError", 1, format!("must be of type object|string, {} given", type_name(value))))
        }
    }
}

fn required_class_of(vm: &mut Vm, value: &Value) -> Result<&'static Class> {
    let class = if matches!(value.kind(), Kind::Object(_) | Kind::Str(_)) { class_of(vm, value, true)? } else { None };
    class.ok_or_else(|| {
        vm.argument_error(
            "TypeError",
            1,
            format!("must be an object or a valid class name, {} given", type_name(value)),
        )
    })
}

#[builtin]
fn get_class(
    vm: &mut Vm,
    #[default(Value::NULL)]
    #[shown("object")]
    object: &Value,
) -> Result<Str> {
    if let Some(object) = object.as_object() {
        return Ok(Class::of(object).name.to_str());
    }
    if has_arguments(vm) {
        return Err(vm.argument_error("TypeError", 1, format!("must be of type object, {} given", type_name(object))));
    }
    let scope =
        vm.scope().ok_or_else(|| vm.error("get_class() without arguments must be called from within a class"))?;
    vm.deprecated("Calling get_class() without arguments is deprecated")?;
    Ok(scope.name.to_str())
}

#[builtin]
fn get_called_class(vm: &mut Vm) -> Result<Str> {
    let class = vm.relative_class(b"static");
    Ok(class.ok_or_else(|| vm.error("get_called_class() must be called from within a class"))?.name.to_str())
}

#[builtin]
fn get_parent_class(
    vm: &mut Vm,
    #[default(Value::NULL)]
    #[shown("object|string")]
    object_or_class: &Value,
) -> Result<OrFalse<Str>> {
    let class = if has_arguments(vm) {
        Some(required_class_of(vm, object_or_class)?)
    } else {
        vm.deprecated("Calling get_parent_class() without arguments is deprecated").map(|()| vm.scope())?
    };
    Ok(OrFalse(class.and_then(|class| class.parent).map(|parent| parent.name.to_str())))
}

macro_rules! existence_tests {
    ($($name:ident($parameter:ident): $kind:pat,)*) => {$(
        #[builtin]
        fn $name(vm: &mut Vm, $parameter: &Str, #[default(true)] autoload: bool) -> Result<bool> {
            Ok(vm.find_class($parameter, autoload)?.is_some_and(|class| matches!(class.kind, $kind)))
        }
    )*};
}

existence_tests! {
    class_exists(class): ClassKind::Class | ClassKind::Enum,
    interface_exists(interface): ClassKind::Interface,
    trait_exists(r#trait): ClassKind::Trait,
    enum_exists(r#enum): ClassKind::Enum,
}

#[builtin]
fn method_exists(vm: &mut Vm, #[shown("")] object_or_class: &Value, method: &Str) -> Result<bool> {
    let Some(class) = class_of(vm, object_or_class, true)? else { return Ok(false) };
    let key: smallvec::SmallVec<[u8; 64]> = method.iter().map(u8::to_ascii_lowercase).collect();
    Ok(match class.methods.get(&key[..]) {
        // The helpers of the built-in classes that are written in PHP.
        Some(found) if found.visibility == Visibility::Private && found.scope.is_some_and(|it| it.is_builtin) => {
            key.starts_with(b"__")
        }
        Some(found) => {
            object_or_class.as_object().is_some()
                || found.visibility != Visibility::Private
                || found.scope == Some(class)
        }
        None => *key == *b"__invoke" && class == vm.closure_class(),
    })
}

#[builtin]
fn property_exists(vm: &mut Vm, #[shown("")] object_or_class: &Value, property: &Str) -> Result<bool> {
    let Some(class) = class_of(vm, object_or_class, true)? else { return Ok(false) };
    if class.property_named(property).is_some() {
        return Ok(true);
    }
    let Some(object) = object_or_class.as_object() else { return Ok(false) };
    if let Some(handlers) = vm.property_handlers(object, property) {
        return handlers.exists(vm, object, property);
    }
    Ok(Class::has_visible_property(object, property, vm.scope()))
}

/// The subject's class and the named one, if both exist.
fn class_pair(vm: &mut Vm, subject: &Value, name: &Str, allow_string: bool) -> Result<Option<[&'static Class; 2]>> {
    if subject.as_object().is_none() && !(allow_string && subject.as_str().is_some()) {
        return Ok(None);
    }
    Ok(class_of(vm, subject, true)?.zip(vm.find_class(name, false)?).map(Into::into))
}

#[builtin]
fn is_a(vm: &mut Vm, object_or_class: &Value, class: &Str, #[default(false)] allow_string: bool) -> Result<bool> {
    Ok(class_pair(vm, object_or_class, class, allow_string)?.is_some_and(|[own, other]| own.is_a(other)))
}

#[builtin]
fn is_subclass_of(
    vm: &mut Vm,
    object_or_class: &Value,
    class: &Str,
    #[default(true)] allow_string: bool,
) -> Result<bool> {
    let pair = class_pair(vm, object_or_class, class, allow_string)?;
    Ok(pair.is_some_and(|[own, other]| own != other && own.is_a(other)))
}

#[builtin]
fn get_object_vars(vm: &mut Vm, object: &Object) -> Result<Array> {
    if let Some(properties) = vm.own_array(object, Purpose::Enumeration) {
        return Ok(properties);
    }
    let mut properties = PropertyReader::visible(vm, object, vm.scope())?;
    let mut variables = Array::new();
    while let Some(property) = properties.next(vm)? {
        variables.insert(&property.name, property.value);
    }
    Ok(variables)
}

#[builtin]
fn get_mangled_object_vars(vm: &mut Vm, object: &Object) -> Array {
    if vm.is_closure(object) { Array::new() } else { vm.to_array(&object.into()) }
}

#[builtin]
fn get_class_methods(vm: &mut Vm, #[shown("object|string")] object_or_class: &Value) -> Result<Array> {
    let methods = required_class_of(vm, object_or_class)?.methods.values();
    Ok(methods.filter(|method| method.is_visible_from(vm.scope())).map(|method| &method.name).collect())
}

#[builtin]
fn get_class_vars(vm: &mut Vm, #[shown("string")] class: &Value) -> Result<Array> {
    let class = vm.to_str(class)?;
    let Some(found) = vm.find_class(&class, true)? else {
        return Err(vm.argument_error("TypeError", 1, format!("must be a valid class name, {class} given")));
    };
    vm.initialize_class(found)?;
    let mut properties: Vec<_> = found.properties.values().copied().collect();
    properties.retain(|property| property.is_visible_from(vm.scope()) && !property.is_virtual());
    properties.sort_by_key(|property| property.is_static());
    let mut defaults = Array::new();
    for property in properties {
        defaults.insert(&property.name, vm.declared_default(property)?);
    }
    Ok(defaults)
}

macro_rules! declared_lists {
    ($($name:ident: $kind:pat,)*) => {$(
        #[builtin]
        fn $name(vm: &mut Vm) -> Array {
            vm.all_classes().into_iter().filter(|(_, class)| matches!(class.kind, $kind)).map(|(name, _)| name).collect()
        }
    )*};
}

declared_lists! {
    get_declared_classes: ClassKind::Class | ClassKind::Enum,
    get_declared_interfaces: ClassKind::Interface,
    get_declared_traits: ClassKind::Trait,
}

macro_rules! relatives {
    ($($name:ident: $list:expr;)*) => {$(
        #[builtin]
        fn $name(vm: &mut Vm, object_or_class: &Value, #[default(true)] autoload: bool) -> Result<OrFalse<Array>> {
            names_of_relatives(vm, object_or_class, autoload, $list)
        }
    )*};
}

relatives! {
    class_implements: |class| class.interfaces.clone();
    class_uses: |class| class.traits.clone();
    class_parents: |class| std::iter::successors(class.parent, |class| class.parent).collect();
}

fn names_of_relatives(
    vm: &mut Vm,
    subject: &Value,
    autoload: bool,
    relatives: fn(&Class) -> Vec<&'static Class>,
) -> Result<OrFalse<Array>> {
    let Some(class) = class_of(vm, subject, autoload)? else {
        let (name, tried) = (vm.to_str(subject)?, if autoload { " and could not be loaded" } else { "" });
        warn(vm, format_args!("Class {name} does not exist{tried}"))?;
        return Ok(OrFalse(None));
    };
    let mut names = Array::new();
    relatives(class).iter().for_each(|relative| names.insert(&relative.name, relative.name));
    Ok(OrFalse(Some(names)))
}

const RESERVED_NAMES: [&str; 17] = [
    "array", "bool", "callable", "false", "float", "int", "iterable", "mixed", "never", "null", "object", "parent",
    "self", "static", "string", "true", "void",
];

#[builtin]
fn class_alias(vm: &mut Vm, class: &Str, alias: &Str, #[default(true)] autoload: bool) -> Result<bool> {
    let Some(original) = vm.find_class(class, autoload)? else {
        return vm.warn(format!("Class \"{class}\" not found")).map(|()| false);
    };
    let alias = Str::from(alias.strip_prefix(b"\\").unwrap_or(alias));
    let short_name = alias.rsplit(|&byte| byte == b'\\').next().unwrap_or_default();
    if RESERVED_NAMES.iter().any(|name| short_name.eq_ignore_ascii_case(name.as_bytes())) {
        return Err(vm.fatal(format!("Cannot use \"{alias}\" as a class alias as it is reserved")));
    }
    if *alias == *b"_" {
        vm.deprecated("Using \"_\" as a class alias is deprecated since 8.4")?;
    }
    if let Some(existing) = vm.find_class(&alias, false)? {
        let keyword = original.keyword();
        let place = existing.annotated().context.file().map_or_else(String::new, |file| {
            format!(" (previously declared in {file}:{})", existing.declaration().line)
        });
        return vm.warn(format!("Cannot redeclare {keyword} {alias}{place}")).map(|()| false);
    }
    vm.alias_class(&alias, original);
    Ok(true)
}

#[builtin(pure)]
fn spl_object_id(object: &Object) -> i64 {
    object.id().into()
}

#[builtin(pure)]
pub(crate) fn spl_object_hash(object: &Object) -> Str {
    format!("{:016x}{:016x}", object.id(), 0).into()
}

#[builtin("clone")]
fn clone_object(
    vm: &mut Vm,
    object: &Object,
    #[named("withProperties")] with_properties: Option<&Array>,
) -> Result<Object> {
    vm.clone_object(object, with_properties)
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        get_class,
        get_called_class,
        get_parent_class,
        class_exists,
        interface_exists,
        trait_exists,
        enum_exists,
        method_exists,
        property_exists,
        is_a,
        is_subclass_of,
        get_object_vars,
        get_mangled_object_vars,
        get_class_methods,
        get_class_vars,
        get_declared_classes,
        get_declared_interfaces,
        get_declared_traits,
        class_implements,
        class_uses,
        class_parents,
        class_alias,
        spl_object_id,
        spl_object_hash,
        clone_object,
    ],
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn members_are_seen_from_the_calling_scope() {
        let code = r#"
            class A { public $a = 1; protected $b = 2; private $c = 3; private function m() {} function own() { return get_object_vars($this); } }
            class B extends A {}
            echo json_encode([get_object_vars(new B), (new B)->own(), get_class_methods("B")]);
            echo json_encode([method_exists("B", "m"), method_exists(new B, "M"), property_exists("B", "c"), property_exists("B", "b")]);
            echo json_encode([is_a("B", "A"), is_a("B", "A", true), is_subclass_of("B", "B"), class_parents("B")]);
        "#;
        assert_eq!(
            php(code),
            r#"[{"a":1},{"a":1,"b":2,"c":3},["own"]][false,true,false,true][false,true,false,{"A":"A"}]"#
        );
    }
}
