//! Regular expressions, on the PCRE2 library and its JIT as in PHP.

mod binding;
mod matching;
mod pattern;
mod replacing;

use jitlab_vm::builtin::Library;
use jitlab_vm::{Engine, Str, Vm, builtin, builtins};

pub(crate) use self::matching::{is_match, match_ranges};
use crate::string::bytes::{ByteSet, escape_bytes};

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY, &matching::LIBRARY, &replacing::LIBRARY];

static LIBRARY: Library =
    Library { functions: builtins![preg_quote, preg_last_error, preg_last_error_msg], start, ..Library::EMPTY };

/// The constant and the message of each [`pattern::Failure`].
const FAILURES: [(&str, &str); 7] = [
    ("PREG_NO_ERROR", "No error"),
    ("PREG_INTERNAL_ERROR", "Internal error"),
    ("PREG_BACKTRACK_LIMIT_ERROR", "Backtrack limit exhausted"),
    ("PREG_RECURSION_LIMIT_ERROR", "Recursion limit exhausted"),
    ("PREG_BAD_UTF8_ERROR", "Malformed UTF-8 characters, possibly incorrectly encoded"),
    ("PREG_BAD_UTF8_OFFSET_ERROR", "The offset did not correspond to the beginning of a valid UTF-8 code point"),
    ("PREG_JIT_STACKLIMIT_ERROR", "JIT stack limit exhausted"),
];

fn start(engine: &mut Engine) {
    for (number, (name, _)) in FAILURES.iter().enumerate() {
        engine.define(name, number);
    }
    engine.define("PCRE_VERSION_MAJOR", i64::from(pcre2_sys::PCRE2_MAJOR));
    engine.define("PCRE_VERSION_MINOR", i64::from(pcre2_sys::PCRE2_MINOR));
    engine.define("PCRE_VERSION", Str::from(binding::version()));
    engine.define("PCRE_JIT_SUPPORT", true);
}

#[builtin(pure)]
fn preg_quote(str: &Str, delimiter: Option<&Str>) -> Str {
    let mut special = const { ByteSet::of(b".\\+*?[^$(){}=!><|:-#]\0") };
    if let Some(&delimiter) = delimiter.and_then(|delimiter| delimiter.first()) {
        special.insert(delimiter);
    }
    escape_bytes(
        str,
        |byte| special.contains(byte),
        |byte, out| if byte == 0 { out.push_bytes(b"\\000") } else { out.push_bytes(&[b'\\', byte]) },
    )
}

#[builtin]
fn preg_last_error(vm: &mut Vm) -> usize {
    pattern::last_failure(vm) as usize
}

#[builtin]
fn preg_last_error_msg(vm: &mut Vm) -> Str {
    FAILURES[preg_last_error(vm)].1.into()
}
