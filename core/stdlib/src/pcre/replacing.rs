//! The `preg_` functions that replace.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Callable, Key, Ref, Result, Str, Value, Vm, builtin, builtins};

use super::binding::Captures;
use super::matching::match_array;
use super::pattern::Pattern;
use crate::string::replace::{each_or_always, map_subjects, report_count, str_or_empty};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![preg_replace, preg_filter, preg_replace_callback, preg_replace_callback_array],
    ..Library::EMPTY
};

#[derive(Clone, Copy)]
enum Replacement<'a> {
    /// Text in which `$1`, `${1}` and `\1` stand for groups.
    Template(&'a [u8]),
    Callback {
        callback: &'a Callable,
        flags: i64,
    },
}

/// Reads the reference to a group that `text` starts with, and gives what follows it.
fn group_reference(text: &[u8]) -> Option<(usize, &[u8])> {
    let (rest, closer) = text.strip_prefix(b"${").map_or((&text[1..], &b""[..]), |inner| (inner, b"}"));
    let (group, rest) = match rest {
        [tens @ b'0'..=b'9', units @ b'0'..=b'9', rest @ ..] => ((tens - b'0') * 10 + (units - b'0'), rest),
        [units @ b'0'..=b'9', rest @ ..] => (units - b'0', rest),
        _ => return None,
    };
    Some((group.into(), rest.strip_prefix(closer)?))
}

fn expand(mut template: &[u8], captures: &Captures, out: &mut Str) {
    while let Some(at) = template.iter().position(|byte| matches!(byte, b'\\' | b'$')) {
        out.push_bytes(&template[..at]);
        template = &template[at..];
        if let Some((group, rest)) = group_reference(template) {
            out.push_bytes(&captures.subject[captures.group(group).unwrap_or_default()]);
            template = rest;
        } else {
            let escape = usize::from(matches!(template, [b'\\', b'\\' | b'$', ..]));
            out.push(template[escape]);
            template = &template[escape + 1..];
        }
    }
    out.push_bytes(template);
}

/// One call's limit for each pattern and subject, and its count over all of them.
struct Replacer {
    limit: usize,
    count: usize,
}

impl Replacer {
    fn new(limit: i64) -> Self {
        Self { limit: limit as usize, count: 0 }
    }

    /// Gives `None` if the pattern is wrong or the match fails.
    fn apply(&mut self, vm: &mut Vm, pattern: &Str, subject: Str, replacement: Replacement) -> Result<Option<Str>> {
        let Some(pattern) = Pattern::get(vm, pattern)? else { return Ok(None) };
        let (mut found, mut out, mut copied) = (pattern.matches(&subject, 0), None, 0);
        for captures in found.by_ref().take(self.limit) {
            let out = out.get_or_insert_with(|| Str::with_capacity(subject.len()));
            out.push_bytes(&subject[copied..captures.whole().start]);
            copied = captures.whole().end;
            self.count += 1;
            match replacement {
                Replacement::Template(template) => expand(template, &captures, out),
                Replacement::Callback { callback, flags } => {
                    let groups = match_array(&pattern, &captures, flags);
                    // The callback may use this same pattern.
                    drop(captures);
                    let result = vm.call(callback, [groups.into()])?;
                    out.push_bytes(&vm.to_str(&result)?);
                }
            }
        }
        if found.has_failed {
            return Ok(None);
        }
        let Some(mut out) = out else { return Ok(Some(subject)) };
        out.push_bytes(&subject[copied..]);
        Ok(Some(out.shrunk()))
    }
}

/// Passes a subject through `step` for a pattern, or for each of an array of them, until one fails.
#[inline]
fn through_patterns(
    vm: &mut Vm,
    patterns: &Value,
    mut subject: Str,
    mut step: impl FnMut(&mut Vm, &Str, Str) -> Result<Option<Str>>,
) -> Result<Option<Str>> {
    if let Some(pattern) = patterns.as_str() {
        return step(vm, pattern, subject);
    }
    for pattern in patterns.as_array().into_iter().flat_map(Array::values) {
        let pattern = vm.to_str(&pattern.copied())?;
        let Some(changed) = step(vm, &pattern, subject)? else { return Ok(None) };
        subject = changed;
    }
    Ok(Some(subject))
}

macro_rules! template_replacer {
    ($name:ident, keeps_unmatched: $keeps_unmatched:literal) => {
        #[builtin]
        fn $name(
            vm: &mut Vm,
            #[php("array|string")] pattern: &Value,
            #[php("array|string")] replacement: &Value,
            #[php("array|string")] subject: &Value,
            #[default(-1_i64)] limit: i64,
            count: Option<&Ref>,
        ) -> Result<Value> {
            replace_by_templates(vm, [pattern, replacement, subject], limit, count, $keeps_unmatched)
        }
    };
}

template_replacer!(preg_replace, keeps_unmatched: true);
template_replacer!(preg_filter, keeps_unmatched: false);

fn replace_by_templates(
    vm: &mut Vm,
    [patterns, templates, subjects]: [&Value; 3],
    limit: i64,
    count: Option<&Ref>,
    keeps_unmatched: bool,
) -> Result<Value> {
    if patterns.as_str().is_some() && templates.as_array().is_some() {
        let complaint = "must be of type array when argument #2 ($replacement) is an array, string given";
        return Err(vm.argument_error("TypeError", 1, complaint));
    }
    let mut replacer = Replacer::new(limit);
    if let ([Some(pattern), Some(template), Some(subject)], None, true) =
        ([patterns, templates, subjects].map(Value::as_str), count, keeps_unmatched)
    {
        return Ok(replacer.apply(vm, pattern, subject.clone(), Replacement::Template(template))?.into());
    }
    let result = map_subjects(vm, subjects, |vm, subject| {
        let (mut next_template, count_before) = (each_or_always(templates), replacer.count);
        let changed = through_patterns(vm, patterns, subject, |vm, pattern, subject| {
            let template = str_or_empty(vm, next_template())?;
            replacer.apply(vm, pattern, subject, Replacement::Template(&template))
        })?;
        Ok(changed.filter(|_| keeps_unmatched || replacer.count > count_before))
    })?;
    report_count(vm, count, replacer.count)?;
    Ok(result)
}

#[builtin]
#[returns("array|string|null")]
fn preg_replace_callback(
    vm: &mut Vm,
    #[php("array|string")] pattern: &Value,
    callback: Callable,
    #[php("array|string")] subject: &Value,
    #[default(-1_i64)] limit: i64,
    count: Option<&Ref>,
    #[default(0_i64)] flags: i64,
) -> Result<Value> {
    let (mut replacer, replacement) = (Replacer::new(limit), Replacement::Callback { callback: &callback, flags });
    let result = map_subjects(vm, subject, |vm, subject| {
        through_patterns(vm, pattern, subject, |vm, pattern, subject| replacer.apply(vm, pattern, subject, replacement))
    })?;
    report_count(vm, count, replacer.count)?;
    Ok(result)
}

#[builtin]
#[returns("array|string|null")]
fn preg_replace_callback_array(
    vm: &mut Vm,
    pattern: &Array,
    #[php("array|string")] subject: &Value,
    #[default(-1_i64)] limit: i64,
    count: Option<&Ref>,
    #[default(0_i64)] flags: i64,
) -> Result<Value> {
    let (mut replacer, mut result) = (Replacer::new(limit), subject.clone());
    for (key, callback) in pattern.iter() {
        let Key::Str(pattern) = key else {
            return Err(vm.argument_error("TypeError", 1, "must contain only string patterns as keys"));
        };
        let Ok(callback) = vm.resolve_callable(&callback.copied())? else {
            return Err(vm.argument_error("TypeError", 1, "must contain only valid callbacks"));
        };
        let replacement = Replacement::Callback { callback: &callback, flags };
        result = map_subjects(vm, &result, |vm, subject| replacer.apply(vm, pattern, subject, replacement))?;
        if result.is_null() {
            return Ok(result);
        }
    }
    report_count(vm, count, replacer.count)?;
    Ok(result)
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn templates_name_groups() {
        assert_eq!(
            json_of(r#"preg_replace("/(a)(b)?/", '[${1}1\2\$]', "aab", -1, $n), $n, preg_replace("/x*/", "-", "axb")"#),
            r#"["[a1$][a1b$]",2,"-a--b-"]"#
        );
    }

    #[test]
    fn a_callback_may_use_its_own_pattern() {
        assert_eq!(
            json_of(r#"preg_replace_callback('/\d/', fn($m) => preg_replace('/\d/', '$0$0', "x$m[0]"), "1a2")"#),
            r#"["x11ax22"]"#
        );
    }
}
