//! Asks a value's type, and converts it to another.

use jitlab_bytecode::TypeSet;
use jitlab_runtime::number;
use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Class, Kind, Ref, Resource, Result, Str, Value, Vm, builtin, builtins};

use crate::running::value_error;

macro_rules! type_tests {
    ($($name:ident: $types:ident,)*) => {$(
        #[builtin(pure, intrinsic = TypeIs(TypeSet::$types))]
        fn $name(value: &Value) -> bool {
            TypeSet::$types.bits() & value.dereferenced().tag().bit() != 0
        }
    )*};
}

type_tests! {
    is_null: NULL,
    is_bool: BOOL,
    is_int: INT,
    is_integer: INT,
    is_long: INT,
    is_float: FLOAT,
    is_double: FLOAT,
    is_string: STRING,
    is_array: ARRAY,
    is_object: OBJECT,
    is_scalar: SCALAR,
}

#[builtin(pure)]
fn is_resource(value: &Value) -> bool {
    value.as_resource().is_some_and(|resource| resource.kind() != "Unknown")
}

#[builtin(pure)]
fn is_numeric(value: &Value) -> bool {
    match value.kind() {
        Kind::Int(_) | Kind::Float(_) => true,
        Kind::Str(text) => number::parse(text).is_some(),
        _ => false,
    }
}

#[builtin(pure)]
fn is_iterable(value: &Value) -> bool {
    is_array(value) || value.as_object().is_some_and(|object| Class::of(object).is_traversable)
}

#[builtin(pure)]
fn is_countable(value: &Value) -> bool {
    is_array(value) || value.as_object().is_some_and(|object| Class::of(object).is_named(b"Countable"))
}

#[builtin]
fn gettype(vm: &mut Vm, value: &Value) -> Str {
    let name: &[u8] = match value.kind() {
        Kind::Null => b"NULL",
        Kind::Bool(_) => b"boolean",
        Kind::Int(_) => b"integer",
        Kind::Float(_) => b"double",
        Kind::Str(_) => b"string",
        Kind::Array(_) => b"array",
        Kind::Object(_) => b"object",
        Kind::Resource(_) if is_resource(value) => b"resource",
        Kind::Resource(_) => b"resource (closed)",
    };
    vm.engine.intern(name).to_str()
}

#[builtin(pure)]
fn get_debug_type(value: &Value) -> Str {
    match value.kind() {
        Kind::Bool(_) => "bool".into(),
        Kind::Resource(resource) if is_resource(value) => format!("resource ({})", resource.kind()).into(),
        Kind::Resource(_) => "resource (closed)".into(),
        _ => Str::from_formatted(&jitlab_vm::type_name(value)),
    }
}

#[builtin]
fn get_resource_type(resource: &Resource) -> Str {
    resource.kind().into()
}

#[builtin]
fn get_resource_id(resource: &Resource) -> i64 {
    resource.id().into()
}

#[builtin]
fn get_resources(r#type: Option<&Str>) -> Array {
    let mut found = Array::new();
    for resource in Resource::all() {
        if r#type.is_none_or(|kind| **kind == *resource.kind().as_bytes()) {
            found.insert(i64::from(resource.id()), resource);
        }
    }
    found
}

#[builtin]
fn intval(vm: &mut Vm, value: &Value, #[default(10_i64)] base: i64) -> Result<i64> {
    match value.as_str() {
        Some(text) if base != 10 => Ok(parse_in_base(text, base)),
        _ => vm.to_int(value),
    }
}

/// Reads as many digits as there are, and saturates. Base 0 is chosen by the prefix.
pub(crate) fn parse_in_base(text: &[u8], base: i64) -> i64 {
    let spaces = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t'..=b'\r')).count();
    let (sign, digits) = match &text[spaces..] {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] | rest => (1, rest),
    };
    let (base, digits) = match (base, digits) {
        (0 | 16, [b'0', b'x' | b'X', rest @ ..]) => (16, rest),
        (0 | 8, [b'0', b'o' | b'O', rest @ ..]) => (8, rest),
        (0 | 2, [b'0', b'b' | b'B', rest @ ..]) => (2, rest),
        (0, [b'0', ..]) => (8, digits),
        (0, _) => (10, digits),
        (2..=36, _) => (base, digits),
        _ => return 0,
    };
    let digits = digits.iter().map_while(|&byte| char::from(byte).to_digit(base as u32));
    digits.fold(0_i64, |total, digit| total.saturating_mul(base).saturating_add(sign * i64::from(digit)))
}

#[builtin]
fn floatval(vm: &mut Vm, value: &Value) -> Result<f64> {
    vm.to_float(value)
}

#[builtin]
fn doubleval(vm: &mut Vm, value: &Value) -> Result<f64> {
    vm.to_float(value)
}

#[builtin]
fn boolval(vm: &mut Vm, value: &Value) -> Result<bool> {
    vm.to_bool(value)
}

#[builtin]
fn strval(vm: &mut Vm, value: &Value) -> Result<Str> {
    vm.to_str(value)
}

#[builtin]
fn settype(vm: &mut Vm, #[shown("mixed")] var: &Ref, r#type: &Str) -> Result<bool> {
    let name = r#type.to_ascii_lowercase();
    if matches!(&name[..], b"null" | b"array" | b"object") && var.get().as_float().is_some_and(f64::is_nan) {
        vm.warn(format!("unexpected NAN value was coerced to {}", name.escape_ascii()))?;
        // The handler may have changed the variable, which is wrapped whatever it now holds.
        let wrapped = match &name[..] {
            b"array" => Array::from_iter([var.get()]).into(),
            b"object" => vm.to_object(&crate::record([("scalar", var.get())]).into()).into(),
            _ => Value::NULL,
        };
        return vm.assign_reference(var, wrapped).map(|_| true);
    }
    let value = var.get();
    let converted = match &name[..] {
        b"int" | b"integer" => vm.to_int(&value)?.into(),
        b"float" | b"double" => vm.to_float(&value)?.into(),
        b"bool" | b"boolean" => vm.to_bool(&value)?.into(),
        b"string" => match vm.to_str(&value) {
            Ok(text) => text.into(),
            // PHP has overwritten the variable by the time that it throws.
            Err(thrown) => {
                let exception = vm.catch(thrown)?;
                vm.assign_reference(var, Str::empty().into())?;
                return Err(vm.throw(exception));
            }
        },
        b"array" => vm.cast_to_array(&value).into(),
        b"object" => vm.to_object(&value).into(),
        b"null" => Value::NULL,
        b"resource" => return Err(vm.throw_new("ValueError", "Cannot convert to resource type")),
        _ => return Err(value_error(vm, 2, "must be a valid type")),
    };
    vm.assign_reference(var, converted).map(|_| true)
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        is_null,
        is_bool,
        is_int,
        is_integer,
        is_long,
        is_float,
        is_double,
        is_string,
        is_array,
        is_object,
        is_scalar,
        is_resource,
        is_numeric,
        is_iterable,
        is_countable,
        gettype,
        get_debug_type,
        get_resource_type,
        get_resource_id,
        get_resources,
        intval,
        floatval,
        doubleval,
        boolval,
        strval,
        settype,
    ],
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn intval_reads_prefixes_and_saturates() {
        let code = r#"
            echo intval("0x1A", 0), " ", intval("012", 0), " ", intval("-0b11", 2), " ", intval("z!", 36), " ";
            echo intval("-ffffffffffffffffff", 16), " ", intval(42.9, 8), " ", intval("1e3");
        "#;
        assert_eq!(php(code), "26 10 -3 35 -9223372036854775808 42 1000");
    }

    #[test]
    fn types_have_two_sets_of_names() {
        let code = r#"
            $closed = fopen("php://memory", "r");
            fclose($closed);
            foreach ([null, true, 1.5, new class extends stdClass {}, STDIN, $closed] as $value) {
                echo gettype($value), "/", get_debug_type($value), ",";
            }
        "#;
        assert_eq!(
            php(code),
            "NULL/null,boolean/bool,double/float,object/stdClass@anonymous,resource/resource (stream),resource (closed)/resource (closed),"
        );
    }

    #[test]
    fn settype_changes_the_variable() {
        let code = r#"
            $value = "12abc";
            settype($value, "Integer");
            settype($value, "array");
            echo json_encode([$value, is_numeric("1e3 "), is_numeric("1e"), is_countable($value)]);
        "#;
        assert_eq!(php(code), "[[12],true,false,true]");
    }
}
