//! libxml2's errors: raised as warnings, or kept for `libxml_get_errors`.

use jitlab_vm::builtin::OrFalse;
use jitlab_vm::{Array, Level, Object, Result, Str, Value, Vm, builtin};

use super::binding::Node;
use super::binding::session::{self, Error, Origin};
use super::{NOERROR, NOWARNING};
use crate::running::running_name;

pub(super) const WARNING: i64 = 1;
pub(super) const ERROR: i64 = 2;

#[derive(Default)]
struct Errors {
    /// There is a list while the program handles errors itself.
    kept: Option<Vec<Error>>,
    last: Option<Error>,
}

/// How errors are worded when they are raised. A parser's options may silence them.
#[derive(Clone, Copy)]
pub(super) enum Wording {
    /// One line, which ends with the place.
    Brief {
        options: i64,
    },
    /// As libxml2 prints them, with the line of input.
    Full {
        options: i64,
    },
    Silent,
}

/// Runs `work`, which calls libxml2, and then reports its errors.
pub(super) fn reporting<T>(vm: &mut Vm, work: impl FnOnce() -> T) -> Result<T> {
    reporting_as(vm, Wording::Full { options: 0 }, work)
}

pub(super) fn reporting_as<T>(vm: &mut Vm, wording: Wording, work: impl FnOnce() -> T) -> Result<T> {
    let (result, errors) = session::run(vm, work)?;
    for error in errors {
        let state = vm.state::<Errors>();
        state.last = Some(error.clone());
        match &mut state.kept {
            Some(kept) => kept.push(error),
            None => raise(vm, wording, &error)?,
        }
    }
    Ok(result)
}

/// Sets text in which `&` starts a reference, and reports one that is malformed.
pub(super) fn set_text_with_references(vm: &mut Vm, node: &Node, text: &[u8]) -> Result<()> {
    reporting(vm, || node.set_text_with_references(text))
}

fn raise(vm: &mut Vm, wording: Wording, error: &Error) -> Result<()> {
    let (Wording::Brief { options } | Wording::Full { options }) = wording else { return Ok(()) };
    let is_warning = error.level == WARNING;
    if options & if is_warning { NOWARNING } else { NOERROR } != 0 {
        return Ok(());
    }
    let severity = if is_warning { "warning" } else { "error" };
    let message = error.message.strip_suffix(b"\n").unwrap_or(&error.message);
    match (error.origin, wording, &error.excerpt) {
        (Origin::Input, ..) => say(vm, Level::Warning, &[b"I/O ", severity.as_bytes(), b" : ", message]),
        (origin, Wording::Brief { .. }, _) if origin != Origin::Other => {
            let file = error.file.as_deref().unwrap_or(b"Entity");
            let line = format!(", line: {}", error.line);
            say(vm, if is_warning { Level::Notice } else { Level::Warning }, &[message, b" in ", file, line.as_bytes()])
        }
        (origin, _, Some((excerpt, column))) => {
            let place = match &error.file {
                Some(file) => [file, format!(":{}: ", error.line).as_bytes()].concat(),
                None if origin == Origin::Parser => format!("Entity: line {}: ", error.line).into(),
                None => Vec::new(),
            };
            let domain = if origin == Origin::Namespaces { "namespace" } else { "parser" };
            let heading = format!("{domain} {severity} : ");
            let indent: Vec<u8> =
                excerpt[..*column].iter().map(|&byte| if byte == b'\t' { byte } else { b' ' }).collect();
            say(vm, Level::Warning, &[&place, heading.as_bytes(), message])?;
            say(vm, Level::Warning, &[excerpt])?;
            say(vm, Level::Warning, &[&indent, b"^"])
        }
        _ => say(vm, Level::Warning, &[message]),
    }
}

/// For a warning that no built-in raises.
pub(super) fn warn_here(vm: &mut Vm, message: &str) -> Result<()> {
    say(vm, Level::Warning, &[message.as_bytes()])
}

/// Raises a diagnostic in the name of the innermost function, which for a property is not a built-in.
fn say(vm: &mut Vm, level: Level, parts: &[&[u8]]) -> Result<()> {
    let name = Some(running_name(vm)).filter(|name| !name.is_empty() && name != "{main}");
    let name = name.unwrap_or_else(|| "main".to_owned());
    vm.raise(level, Str::concat(&[name.as_bytes(), b"(): ", &parts.concat()]))
}

fn to_object(vm: &mut Vm, error: &Error) -> Result<Object> {
    let class = vm.builtin_class("LibXMLError");
    let object = vm.instantiate(class)?;
    let file = error.file.as_deref().unwrap_or_default();
    let fields: [Value; 6] = [
        error.level.into(),
        error.code.into(),
        error.column.into(),
        error.message[..].into(),
        file.into(),
        error.line.into(),
    ];
    for (slot, value) in fields.into_iter().enumerate() {
        object.replace_slot(slot, value);
    }
    Ok(object)
}

#[builtin]
pub(super) fn libxml_use_internal_errors(vm: &mut Vm, use_errors: Option<bool>) -> bool {
    let kept = &mut vm.state::<Errors>().kept;
    let was_on = kept.is_some();
    if use_errors == Some(!was_on) {
        *kept = if was_on { None } else { Some(Vec::new()) };
    }
    was_on
}

#[builtin]
#[returns("LibXMLError|false")]
pub(super) fn libxml_get_last_error(vm: &mut Vm) -> Result<OrFalse<Object>> {
    let last = vm.state::<Errors>().last.clone();
    last.map(|error| to_object(vm, &error)).transpose().map(OrFalse)
}

#[builtin]
pub(super) fn libxml_get_errors(vm: &mut Vm) -> Result<Array> {
    let kept = vm.state::<Errors>().kept.clone().unwrap_or_default();
    kept.iter().map(|error| to_object(vm, error)).collect()
}

#[builtin]
pub(super) fn libxml_clear_errors(vm: &mut Vm) {
    let state = vm.state::<Errors>();
    state.last = None;
    if let Some(kept) = &mut state.kept {
        kept.clear();
    }
}
