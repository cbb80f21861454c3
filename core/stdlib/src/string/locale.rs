//! `setlocale`, as on a system whose only locale is C.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![setlocale, localeconv, nl_langinfo],
    start: |engine| {
        engine.define("CHAR_MAX", UNSPECIFIED);
        for (number, name) in CATEGORIES.iter().enumerate() {
            engine.define(name, number);
        }
        for (name, item, _) in items() {
            engine.define(name, item);
        }
    },
    ..Library::EMPTY
};

const CATEGORIES: [&str; 7] =
    ["LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES", "LC_ALL"];

#[builtin]
fn setlocale(
    vm: &mut Vm,
    category: i64,
    #[shown("")] locales: &Value,
    #[shown("")] rest: &[Value],
) -> Result<OrFalse<Str>> {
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

const DAYS: &str = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday";
const MONTHS: &str = "January February March April May June July August September October November December";

type Item = (&'static str, &'static [u8]);

/// The first of glibc's numbers for each run of items, and then each item's constants and its text in the C locale.
/// A count that the locale leaves open is the byte 255.
const ITEMS: [(i64, &[Item]); 5] = [
    (0xe, &[("CODESET", b"UTF-8")]),
    (0x1_0000, &[("DECIMAL_POINT RADIXCHAR", b"."), ("THOUSANDS_SEP THOUSEP", b""), ("GROUPING", b"")]),
    (
        0x2_0026,
        &[
            ("AM_STR", b"AM"),
            ("PM_STR", b"PM"),
            ("D_T_FMT", b"%a %b %e %H:%M:%S %Y"),
            ("D_FMT", b"%m/%d/%y"),
            ("T_FMT", b"%H:%M:%S"),
            ("T_FMT_AMPM", b"%I:%M:%S %p"),
            ("ERA", b""),
            ("ERA_YEAR", b""),
            ("ERA_D_FMT", b""),
            ("ALT_DIGITS", b""),
            ("ERA_D_T_FMT", b""),
            ("ERA_T_FMT", b""),
        ],
    ),
    (
        0x4_0000,
        &[
            ("INT_CURR_SYMBOL", b""),
            ("CURRENCY_SYMBOL", b""),
            ("MON_DECIMAL_POINT", b""),
            ("MON_THOUSANDS_SEP", b""),
            ("MON_GROUPING", b""),
            ("POSITIVE_SIGN", b""),
            ("NEGATIVE_SIGN", b""),
            ("INT_FRAC_DIGITS", b"\xff"),
            ("FRAC_DIGITS", b"\xff"),
            ("P_CS_PRECEDES", b"\xff"),
            ("P_SEP_BY_SPACE", b"\xff"),
            ("N_CS_PRECEDES", b"\xff"),
            ("N_SEP_BY_SPACE", b"\xff"),
            ("P_SIGN_POSN", b"\xff"),
            ("N_SIGN_POSN", b"\xff"),
            ("CRNCYSTR", b"-"),
        ],
    ),
    (0x5_0000, &[("YESEXPR", b"^[yY]"), ("NOEXPR", b"^[nN]"), ("YESSTR", b""), ("NOSTR", b"")]),
];

/// The constant, the number and the text of each item.
fn items() -> Vec<(String, i64, &'static [u8])> {
    const FIRST_DAY: i64 = 0x2_0000;
    let mut items = Vec::new();
    for (prefix, names, len) in [("ABDAY", DAYS, 3), ("DAY", DAYS, 9), ("ABMON", MONTHS, 3), ("MON", MONTHS, 9)] {
        for (place, name) in (1..).zip(names.split(' ')) {
            let item = FIRST_DAY + items.len() as i64;
            items.push((format!("{prefix}_{place}"), item, &name.as_bytes()[..name.len().min(len)]));
        }
    }
    for (first, run) in ITEMS {
        for (item, &(names, text)) in (first..).zip(run) {
            items.extend(names.split(' ').map(|name| (name.to_owned(), item, text)));
        }
    }
    items
}

#[builtin]
fn nl_langinfo(vm: &mut Vm, item: i64) -> Result<OrFalse<Str>> {
    let text = items().into_iter().find(|&(_, number, _)| number == item).map(|(.., text)| text.into());
    if text.is_none() {
        crate::running::warn(vm, format_args!("Item '{item}' is not valid"))?;
    }
    Ok(OrFalse(text))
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
