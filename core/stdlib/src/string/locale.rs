//! `setlocale`, as on a system whose only locale is C.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![setlocale, localeconv],
    start: |engine| {
        engine.define("CHAR_MAX", UNSPECIFIED);
        for (number, name) in CATEGORIES.iter().enumerate() {
            engine.define(name, number);
        }
    },
    ..Library::EMPTY
};

const CATEGORIES: [&str; 7] =
    ["LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES", "LC_ALL"];

#[builtin]
fn setlocale(vm: &mut Vm, category: i64, locales: &Value, rest: &[Value]) -> Result<OrFalse<Str>> {
    for argument in [locales].into_iter().chain(rest) {
        let listed = argument.as_array().map(|names| names.values().map(Value::copied).collect());
        for name in listed.unwrap_or_else(|| vec![argument.clone()]) {
            // "0" asks what the locale is, and "" for the system's choice.
            if matches!(&vm.to_str(&name)?[..], b"C" | b"POSIX" | b"0" | b"") {
                return Ok(OrFalse((0..CATEGORIES.len() as i64).contains(&category).then(|| "C".into())));
            }
        }
    }
    Ok(OrFalse(None))
}

const UNSPECIFIED: i64 = 127;

#[builtin]
fn localeconv() -> Array {
    let texts = [
        "thousands_sep",
        "int_curr_symbol",
        "currency_symbol",
        "mon_decimal_point",
        "mon_thousands_sep",
        "positive_sign",
        "negative_sign",
    ];
    let numbers = [
        "int_frac_digits",
        "frac_digits",
        "p_cs_precedes",
        "p_sep_by_space",
        "n_cs_precedes",
        "n_sep_by_space",
        "p_sign_posn",
        "n_sign_posn",
    ];
    let mut conventions = crate::record([("decimal_point", ".".into())]);
    texts.iter().for_each(|name| conventions.insert_named(name, ""));
    numbers.iter().for_each(|name| conventions.insert_named(name, UNSPECIFIED));
    ["grouping", "mon_grouping"].iter().for_each(|name| conventions.insert_named(name, Array::new()));
    conventions
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn a_missing_locale_is_passed_over() {
        assert_eq!(
            json_of(r#"setlocale(LC_NUMERIC, 0), setlocale(LC_ALL, "xx"), setlocale(LC_TIME, ["xx", "C"])"#),
            r#"["C",false,"C"]"#
        );
    }
}
