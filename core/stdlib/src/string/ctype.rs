//! The `ctype_` tests, in the C locale.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Kind, Result, Value, Vm, builtin, builtins, type_name};

use super::bytes::is_space;

#[inline]
fn is_all(vm: &mut Vm, function: &str, text: &Value, test: impl Fn(&u8) -> bool) -> Result<bool> {
    if let Some(text) = text.as_str() {
        return Ok(!text.is_empty() && text.iter().all(test));
    }
    let kind = if matches!(text.kind(), Kind::Bool(_)) { "bool".to_owned() } else { type_name(text) };
    vm.deprecated(format!("{function}(): Argument of type {kind} will be interpreted as string in the future"))?;
    Ok(text.as_int().is_some_and(|int| match int {
        -128..=255 => test(&(int as u8)),
        _ => int.to_string().as_bytes().iter().all(test),
    }))
}

macro_rules! classes {
    ($($name:ident: $test:expr,)*) => {
        pub(crate) static LIBRARY: Library = Library { functions: builtins![$($name),*], ..Library::EMPTY };

        $(
            #[builtin]
            fn $name(vm: &mut Vm, text: &Value) -> Result<bool> {
                is_all(vm, stringify!($name), text, $test)
            }
        )*
    };
}

classes! {
    ctype_alnum: u8::is_ascii_alphanumeric,
    ctype_alpha: u8::is_ascii_alphabetic,
    ctype_cntrl: u8::is_ascii_control,
    ctype_digit: u8::is_ascii_digit,
    ctype_graph: u8::is_ascii_graphic,
    ctype_lower: u8::is_ascii_lowercase,
    ctype_print: |byte| matches!(byte, b' '..=b'~'),
    ctype_punct: u8::is_ascii_punctuation,
    ctype_space: |&byte| is_space(byte),
    ctype_upper: u8::is_ascii_uppercase,
    ctype_xdigit: u8::is_ascii_hexdigit,
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn every_byte_must_be_in_the_class() {
        assert_eq!(
            json_of(r#"ctype_digit("12"), ctype_digit(""), ctype_alpha("a1"), ctype_space("\v ")"#),
            r#"[true,false,false,true]"#
        );
    }
}
