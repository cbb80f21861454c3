//! `sscanf`, which reads what `sprintf` writes.

use jitlab_runtime::number;
use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};

use super::bytes::{ByteSet, is_space};
use super::escapes::leading_digits;

pub(super) static LIBRARY: Library = Library { functions: builtins![sscanf], ..Library::EMPTY };

/// The most results that a format may number, when no variables are given.
const MOST_RESULTS: usize = 255;

enum Directive {
    Space,
    Literal(u8),
    Convert { letter: u8, width: usize, set: ByteSet, target: Option<usize> },
}

/// Reads what follows the `[` of `%[^a-z]`.
fn read_set(format: &mut &[u8]) -> Option<ByteSet> {
    let is_negated = format.starts_with(b"^");
    let start = usize::from(is_negated);
    let end = start + 1 + memchr::memchr(b']', format.get(start + 1..)?)?;
    let (mut members, mut listed) = (&format[start..end], ByteSet::default());
    *format = &format[end + 1..];
    while let Some(&first) = members.first() {
        let (last, len) = if let [_, b'-', last, ..] = *members { (last, 3) } else { (first, 1) };
        (first.min(last)..=first.max(last)).for_each(|byte| listed.insert(byte));
        members = &members[len..];
    }
    Some(ByteSet::of(&Vec::from_iter((0..=u8::MAX).filter(|&byte| listed.contains(byte) != is_negated))))
}

/// The directives, and the number of results.
fn parse(mut format: &[u8], variables: usize) -> std::result::Result<(Vec<Directive>, usize), String> {
    let (mut directives, mut targets, mut are_numbered) = (Vec::new(), Vec::new(), None);
    while let Some(&byte) = format.split_off_first().filter(|&&byte| byte != 0) {
        if byte != b'%' || format.starts_with(b"%") {
            format = &format[usize::from(byte == b'%')..];
            directives.push(if is_space(byte) { Directive::Space } else { Directive::Literal(byte) });
            continue;
        }
        let (number, digits) = leading_digits(format, 10, usize::MAX);
        let is_numbered = digits > 0 && format.get(digits) == Some(&b'$');
        let target = if let Some(rest) = format.strip_prefix(b"*") {
            format = rest;
            None
        } else if *are_numbered.get_or_insert(is_numbered) != is_numbered {
            return Err("cannot mix \"%\" and \"%n$\" conversion specifiers".into());
        } else if is_numbered {
            format = &format[digits + 1..];
            if !(1..=if variables > 0 { variables } else { MOST_RESULTS }).contains(&(number as usize)) {
                return Err("\"%n$\" argument index out of range".into());
            }
            Some(number as usize - 1)
        } else if variables > 0 && targets.len() == variables {
            return Err("Different numbers of variable names and field specifiers".into());
        } else {
            Some(targets.len())
        };
        targets.extend(target);
        let (width, digits) = leading_digits(format, 10, usize::MAX);
        format = &format[digits + usize::from(matches!(format.get(digits), Some(b'l' | b'L' | b'h')))..];
        let letter = format.split_off_first().copied().unwrap_or(0);
        let set = match letter {
            b'[' => read_set(&mut format).ok_or("Unmatched [ in format string")?,
            _ if b"ndDioxXufeEgsc".contains(&letter) => ByteSet::default(),
            0 => return Err("Bad scan conversion character \"\\0\"".into()),
            _ => return Err(format!("Bad scan conversion character \"{}\"", char::from(letter))),
        };
        directives.push(Directive::Convert { letter, width: width as usize, set, target });
    }
    targets.sort_unstable();
    if targets.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err("Variable is assigned by multiple \"%n$\" conversion specifiers".into());
    }
    if targets.len() < variables {
        return Err("Variable is not assigned by any conversion specifiers".into());
    }
    Ok((directives, targets.last().map_or(0, |last| last + 1)))
}

fn integer(text: &[u8], letter: u8) -> Option<(Value, usize)> {
    let sign = usize::from(matches!(text, [b'+' | b'-', ..]));
    let (radix, prefix) = match (letter, &text[sign..]) {
        (b'i' | b'x' | b'X', [b'0', b'x' | b'X', digit, ..]) if digit.is_ascii_hexdigit() => (16, 2),
        (b'x' | b'X', _) => (16, 0),
        (b'i', [b'0', ..]) | (b'o', _) => (8, 0),
        _ => (10, 0),
    };
    let digits @ 1.. = leading_digits(&text[sign + prefix..], radix, 63).1 else { return None };
    let len = sign + prefix + digits;
    let size = u64::from_str_radix(str::from_utf8(&text[sign + prefix..len]).ok()?, radix).map_or(1 << 64, i128::from);
    let value = if text[0] == b'-' { -size } else { size };
    let value = match (letter, if size >> 64 == 0 { value as u64 } else { u64::MAX }) {
        (b'u', unsigned) => {
            i64::try_from(unsigned).map_or_else(|_| Str::from(unsigned.to_string()).into(), Value::from)
        }
        _ => (value.clamp(i64::MIN.into(), i64::MAX.into()) as i64).into(),
    };
    Some((value, len))
}

fn float(text: &[u8]) -> Option<(Value, usize)> {
    let longest = text.iter().take(63).take_while(|byte| b"+-.eE0123456789".contains(byte)).count();
    (1..=longest).rev().find_map(|len| Some((number::parse(&text[..len])?.to_float().into(), len)))
}

fn convert(text: &[u8], letter: u8, width: usize, set: ByteSet) -> Option<(Value, usize)> {
    let text = &text[..if width > 0 {
        width.min(text.len())
    } else if letter == b'c' {
        1
    } else {
        text.len()
    }];
    let len = match letter {
        b's' | b'c' => text.iter().take_while(|&&byte| !is_space(byte)).count(),
        b'[' => Some(text.iter().take_while(|&&byte| set.contains(byte)).count()).filter(|&len| len > 0)?,
        b'f' | b'e' | b'E' | b'g' => return float(text),
        _ => return integer(text, letter),
    };
    Some((text[..len].into(), len))
}

#[builtin]
pub(crate) fn sscanf(vm: &mut Vm, string: &Str, format: &Str, #[php("&")] vars: &[Value]) -> Result<Value> {
    let (directives, count) = parse(format, vars.len()).map_err(|message| vm.throw_new("ValueError", message))?;
    let text = &string[..memchr::memchr(0, string).unwrap_or(string.len())];
    let (mut results, mut at, mut conversions, mut ran_out) = (vec![Value::NULL; count], 0, 0_i64, false);
    for directive in directives {
        if !matches!(directive, Directive::Literal(_) | Directive::Convert { letter: b'c' | b'[' | b'n', .. }) {
            at += text[at..].iter().take_while(|&&byte| is_space(byte)).count();
        }
        let (target, value, len) = match directive {
            Directive::Space => continue,
            Directive::Convert { letter: b'n', target, .. } => (target, at.into(), 0),
            _ if at == text.len() => {
                ran_out = true;
                break;
            }
            Directive::Literal(byte) if text[at] == byte => {
                at += 1;
                continue;
            }
            Directive::Literal(_) => break,
            Directive::Convert { letter, width, set, target } => {
                let Some((value, len)) = convert(&text[at..], letter, width, set) else {
                    ran_out = letter != b'[' && matches!(text[at..], [b'+' | b'-']);
                    break;
                };
                (target, value, len)
            }
        };
        (at, conversions) = (at + len, conversions + 1);
        match target.map(|target| (target, vars.get(target).and_then(Value::as_reference))) {
            Some((_, Some(variable))) => drop(vm.assign_reference(variable, value)?),
            Some((target, None)) => results[target] = value,
            None => {}
        }
    }
    Ok(match (vars, ran_out && conversions == 0) {
        ([], true) => Value::NULL,
        ([], false) => Array::from_iter(results).into(),
        (_, true) => (-1_i64).into(),
        (_, false) => conversions.into(),
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn scanning_stops_at_the_first_mismatch() {
        let calls = r#"sscanf("ab12 0x1f 2.5e1x", "%[a-z]%1d%*d %i %f %d"), sscanf("a b", '%2$s %1$s', $x, $y),
            $x, sscanf("", "%d")"#;
        assert_eq!(json_of(calls), r#"[["ab",1,31,25,null],2,"b",null]"#);
    }
}
