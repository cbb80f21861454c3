//! Replacing parts of strings.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Key, Kind, Ref, Result, Str, Value, Vm, builtin, builtins};

use super::bytes::{ByteSet, clamped_range, find, lowercase, map_bytes, occurrences};
use crate::running::warn;

pub(super) static LIBRARY: Library =
    Library { functions: builtins![str_replace, str_ireplace, substr_replace, strtr], ..Library::EMPTY };

/// Applies `change` to a subject that is a string, or to each element of one that is an array. `None` leaves an
/// element out.
#[inline]
pub(crate) fn map_subjects(
    vm: &mut Vm,
    subject: &Value,
    mut change: impl FnMut(&mut Vm, Str) -> Result<Option<Str>>,
) -> Result<Value> {
    let Some(subjects) = subject.as_array() else {
        let text = vm.to_str(subject)?;
        return Ok(change(vm, text)?.into());
    };
    let mut results = Array::with_capacity(subjects.len());
    for (key, element) in subjects.iter() {
        let text = vm.to_str(&element.copied())?;
        if let Some(changed) = change(vm, text)? {
            results.insert(key, changed);
        }
    }
    Ok(results.into())
}

/// The elements of an array and then `None` for ever, or anything else for ever.
#[inline]
pub(crate) fn each_or_always(value: &Value) -> impl FnMut() -> Option<Value> {
    let mut elements = value.as_array().map(Array::values);
    move || elements.as_mut().map_or(Some(value), Iterator::next).map(Value::copied)
}

#[inline]
pub(crate) fn str_or_empty(vm: &mut Vm, value: Option<Value>) -> Result<Str> {
    value.map_or_else(|| Ok(Str::empty()), |value| vm.to_str(&value))
}

#[inline]
pub(crate) fn report_count(vm: &mut Vm, target: Option<&Ref>, count: usize) -> Result<()> {
    target.map_or(Ok(()), |target| vm.assign_reference(target, count.into()).map(drop))
}

/// Replaces the parts of `text` at which `searched`, which is as long, holds `needle`.
#[inline]
fn replace_all(text: &Str, searched: &[u8], needle: &[u8], replacement: &[u8], count: &mut usize) -> Option<Str> {
    if needle.is_empty() {
        return None;
    }
    let first = find(searched, needle)?;
    let after_first = first + needle.len();
    let mut out = Str::with_capacity(text.len() - needle.len() + replacement.len());
    let mut copied = 0;
    for at in [first].into_iter().chain(occurrences(&searched[after_first..], needle).map(|at| after_first + at)) {
        out.push_bytes(&text[copied..at]);
        out.push_bytes(replacement);
        copied = at + needle.len();
        *count += 1;
    }
    out.push_bytes(&text[copied..]);
    Some(out.shrunk())
}

fn search_and_replace<const IGNORE_CASE: bool>(
    vm: &mut Vm,
    [search, replace, subject]: [&Value; 3],
    count_target: Option<&Ref>,
) -> Result<Value> {
    if search.as_str().is_some() && replace.as_array().is_some() {
        return Err(vm.argument_error("TypeError", 2, "must be of type string when argument #1 ($search) is a string"));
    }
    let mut count = 0;
    let mut replace_one = |text: Str, needle: &Str, replacement: &Str| {
        let replaced = if IGNORE_CASE {
            replace_all(&text, &lowercase(&text), &lowercase(needle), replacement, &mut count)
        } else {
            replace_all(&text, &text, needle, replacement, &mut count)
        };
        replaced.unwrap_or(text)
    };
    let result = map_subjects(vm, subject, |vm, mut text| {
        if let (Some(needle), Some(replacement)) = (search.as_str(), replace.as_str()) {
            return Ok(Some(replace_one(text, needle, replacement)));
        }
        let mut next_replacement = each_or_always(replace);
        for needle in search.as_array().into_iter().flat_map(Array::values) {
            if text.is_empty() {
                break;
            }
            let needle = vm.to_str(&needle.copied())?;
            text = replace_one(text, &needle, &str_or_empty(vm, next_replacement())?);
        }
        Ok(Some(text))
    })?;
    report_count(vm, count_target, count)?;
    Ok(result)
}

#[builtin(pure)]
#[returns("array|string")]
fn str_replace(
    vm: &mut Vm,
    #[php("array|string")] search: &Value,
    #[php("array|string")] replace: &Value,
    #[php("array|string")] subject: &Value,
    count: Option<&Ref>,
) -> Result<Value> {
    search_and_replace::<false>(vm, [search, replace, subject], count)
}

#[builtin]
#[returns("array|string")]
fn str_ireplace(
    vm: &mut Vm,
    #[php("array|string")] search: &Value,
    #[php("array|string")] replace: &Value,
    #[php("array|string")] subject: &Value,
    count: Option<&Ref>,
) -> Result<Value> {
    search_and_replace::<true>(vm, [search, replace, subject], count)
}

#[builtin]
#[returns("array|string")]
fn substr_replace(
    vm: &mut Vm,
    #[php("array|string")] string: &Value,
    #[php("array|string")] replace: &Value,
    #[php("array|int")] offset: &Value,
    #[php("array|int")] length: Option<&Value>,
) -> Result<Value> {
    let to_the_end = Value::from(i64::MAX);
    let length = length.unwrap_or(&to_the_end);
    for (argument, value) in [(3, offset), (4, length)] {
        if string.as_str().is_some() && value.as_array().is_some() {
            return Err(vm.argument_error("TypeError", argument, "cannot be an array when working on a single string"));
        }
    }
    let [mut next_replacement, mut next_offset, mut next_length] = [replace, offset, length].map(each_or_always);
    map_subjects(vm, string, |vm, text| {
        let offset = next_offset().map_or(Ok(0), |offset| vm.to_int(&offset))?;
        let length = next_length().map(|length| vm.to_int(&length)).transpose()?;
        let range = clamped_range(text.len(), offset, length);
        let replacement = str_or_empty(vm, next_replacement())?;
        Ok(Some(Str::concat(&[&text[..range.start], &replacement, &text[range.end..]])))
    })
}

#[builtin(pure)]
fn strtr(vm: &mut Vm, string: &Str, #[shown("array|string")] from: &Value, to: Option<&Str>) -> Result<Str> {
    if from.as_str().is_none() && from.as_array().is_none() {
        return strtr_coercing(vm, string, from, to);
    }
    match (from.kind(), to) {
        (Kind::Str(from), Some(to)) => Ok(translate_bytes(string, from, to)),
        (Kind::Array(pairs), None) => translate_pairs(vm, string, pairs),
        (_, None) => Err(vm.argument_error("TypeError", 2, "must be of type array, string given")),
        (_, Some(_)) => Err(vm.argument_error("TypeError", 2, "must be of type string, array given")),
    }
}

/// The type that `$from` must have depends on whether there is a `$to`.
#[cold]
fn strtr_coercing(vm: &mut Vm, string: &Str, from: &Value, to: Option<&Str>) -> Result<Str> {
    let is_stringable = from
        .as_object()
        .map_or(from.as_resource().is_none(), |object| jitlab_vm::Class::of(object).magic.to_string.is_some());
    if to.is_none() || !is_stringable {
        let wanted = if to.is_some() { "string" } else { "array" };
        return Err(vm.argument_error(
            "TypeError",
            2,
            format!("must be of type {wanted}, {} given", jitlab_vm::type_name(from)),
        ));
    }
    if from.is_null() {
        vm.deprecated("strtr(): Passing null to parameter #2 ($from) of type array|string is deprecated")?;
    }
    let from = vm.to_str(from)?;
    strtr(vm, string, &from.into(), to)
}

fn translate_bytes(text: &Str, from: &[u8], to: &[u8]) -> Str {
    if let ([from], [to, ..]) = (from, to) {
        return map_bytes(text, |byte| if byte == *from { *to } else { byte });
    }
    let mut table: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    from.iter().zip(to).for_each(|(&from, &to)| table[usize::from(from)] = to);
    map_bytes(text, |byte| table[usize::from(byte)])
}

/// Replaces the longest key that matches at each position.
fn translate_pairs(vm: &mut Vm, text: &Str, pairs: &Array) -> Result<Str> {
    if text.is_empty() {
        return Ok(Str::empty());
    }
    // The lengths of the keys are kept modulo 256, which is enough to skip most look-ups.
    let (mut first_bytes, mut lengths, mut longest) = (ByteSet::default(), ByteSet::default(), 0);
    let mut has_int_keys = false;
    for (key, _) in pairs.iter() {
        has_int_keys |= matches!(key, Key::Int(_));
        let digits;
        let key = match key {
            Key::Str(name) => name,
            Key::Int(_) => {
                digits = key.to_str();
                &digits
            }
        };
        match key.first() {
            Some(&first) => first_bytes.insert(first),
            None => warn(vm, "Ignoring replacement of empty string")?,
        }
        lengths.insert(key.len() as u8);
        longest = longest.max(key.len());
    }
    let look_up = |key: &[u8]| if has_int_keys { pairs.get(&Str::from(key)) } else { pairs.get_named(key) };
    let (mut out, mut copied, mut at) = (None, 0, 0);
    while let Some(skipped) = text[at..].iter().position(|&byte| first_bytes.contains(byte)) {
        at += skipped;
        let mut candidates = (1..=longest.min(text.len() - at)).rev().filter(|&len| lengths.contains(len as u8));
        let Some((len, replacement)) = candidates.find_map(|len| Some((len, look_up(&text[at..at + len])?))) else {
            at += 1;
            continue;
        };
        let out = out.get_or_insert_with(|| Str::with_capacity(text.len()));
        out.push_bytes(&text[copied..at]);
        out.push_bytes(&vm.to_str(&replacement.copied())?);
        at += len;
        copied = at;
    }
    let Some(mut out) = out else { return Ok(text.clone()) };
    out.push_bytes(&text[copied..]);
    Ok(out.shrunk())
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn replacements_run_in_turn_and_are_counted() {
        assert_eq!(
            json_of(r#"str_replace(["a", "b"], ["b"], ["k" => "abc"], $n), $n, substr_replace("abcd", "X", 1, -1)"#),
            r#"[{"k":"c"},3,"aXd"]"#
        );
    }

    #[test]
    fn strtr_takes_the_longest_key_once() {
        assert_eq!(
            json_of(r#"strtr("abc1", ["a" => "b", "ab" => "a", 1 => "x"]), strtr("abc", "ab", "ba")"#),
            r#"["acx","bac"]"#
        );
    }
}
