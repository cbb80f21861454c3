//! Taking strings apart and putting them together.

use jitlab_runtime::number::with_int_digits;
use jitlab_vm::builtin::{BadArgument, Builtin, Library, OrBadArgument, OrFalse};
use jitlab_vm::{Array, Kind, Result, Str, Value, Vm, builtin, builtins};

use super::bytes::{ByteSet, clamped_range, occurrences, slice};
use crate::running::{running_name, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![strlen, ord, chr, substr, explode, implode, str_split, chunk_split, strtok],
    ..Library::EMPTY
};

pub(super) const JOIN: Builtin = Builtin { name: "join", ..implode::BUILTIN };

#[builtin(pure, intrinsic = Strlen)]
fn strlen(string: &Str) -> usize {
    string.len()
}

#[builtin(pure, intrinsic = Ord)]
fn ord(vm: &mut Vm, character: &Str) -> Result<i64> {
    match character.len() {
        1 => {}
        0 => vm.deprecated("ord(): Providing an empty string is deprecated")?,
        _ => vm.deprecated(
            "ord(): Providing a string that is not one byte long is deprecated. Use ord($str[0]) instead",
        )?,
    }
    Ok(character.first().map_or(0, |&byte| byte.into()))
}

#[builtin(pure, intrinsic = Chr)]
fn chr(vm: &mut Vm, codepoint: i64) -> Result<Str> {
    if u8::try_from(codepoint).is_err() {
        vm.deprecated(
            "chr(): Providing a value not in-between 0 and 255 is deprecated, this is because a byte value must be in \
             the [0, 255] interval. The value used will be constrained using % 256",
        )?;
    }
    Ok(Str::byte(codepoint as u8))
}

#[builtin(pure)]
fn substr(string: &Str, offset: i64, length: Option<i64>) -> Str {
    slice(string, clamped_range(string.len(), offset, length))
}

#[builtin(pure)]
fn explode(
    separator: &Str,
    string: &Str,
    #[default(i64::MAX)]
    #[spelled("PHP_INT_MAX")]
    limit: i64,
) -> OrBadArgument<Array> {
    if separator.is_empty() {
        return Err(BadArgument::new(1, "must not be empty"));
    }
    let cuts = match limit {
        0.. => limit.max(1) as usize - 1,
        _ => (occurrences(string, separator).count() + 1).saturating_sub(limit.unsigned_abs() as usize),
    };
    let (mut pieces, mut start) = (Array::new(), 0);
    for at in occurrences(string, separator).take(cuts) {
        pieces.push(&string[start..at]);
        start = at + separator.len();
    }
    if limit >= 0 {
        pieces.push(slice(string, start..string.len()));
    }
    Ok(pieces)
}

#[builtin(pure)]
fn implode(vm: &mut Vm, #[php("array|string")] separator: &Value, array: Option<&Array>) -> Result<Str> {
    match (separator.kind(), array) {
        (Kind::Str(separator), Some(array)) => join(vm, separator, array),
        (Kind::Array(array), None) => join(vm, b"", array),
        (_, Some(_)) => Err(vm.argument_error("TypeError", 1, "must be of type string, array given")),
        (_, None) => {
            let complaint = "If argument #1 ($separator) is of type string, argument #2 ($array) must be of type array";
            let message = format!("{}(): {complaint}, null given", running_name(vm));
            Err(vm.type_error(message))
        }
    }
}

fn join(vm: &mut Vm, separator: &[u8], pieces: &Array) -> Result<Str> {
    /// What is set aside for a piece that is not yet a string.
    const GUESS: usize = 4;
    match pieces.values().next() {
        None => return Ok(Str::empty()),
        Some(only) if pieces.len() == 1 => return vm.to_str(&only.copied()),
        Some(_) => {}
    }
    let size: usize = pieces.values().map(|piece| piece.as_str().map_or(GUESS, |text| text.len())).sum();
    let mut joined = Str::with_capacity(size + separator.len() * (pieces.len() - 1));
    for (index, piece) in pieces.values().enumerate() {
        if index > 0 && !separator.is_empty() {
            joined.push_bytes(separator);
        }
        match piece.kind() {
            Kind::Str(text) => joined.push_bytes(text),
            Kind::Int(int) => with_int_digits(int, |digits| joined.push_bytes(digits)),
            _ => joined.push_bytes(&vm.to_str(&piece.copied())?),
        }
    }
    Ok(joined)
}

pub(crate) fn chunk_length(length: i64) -> OrBadArgument<usize> {
    if length > 0 { Ok(length as usize) } else { Err(BadArgument::new(2, "must be greater than 0")) }
}

#[builtin(pure)]
fn str_split(string: &Str, #[default(1_i64)] length: i64) -> OrBadArgument<Array> {
    Ok(string.chunks(chunk_length(length)?).collect())
}

#[builtin]
fn chunk_split(string: &Str, #[default(76_i64)] length: i64, #[default("\r\n")] separator: &Str) -> OrBadArgument<Str> {
    let chunks = string.chunks(chunk_length(length)?);
    if string.is_empty() {
        return Ok(separator.clone());
    }
    let mut out = Str::with_capacity(string.len() + chunks.len() * separator.len());
    for chunk in chunks {
        out.push_bytes(chunk);
        out.push_bytes(separator);
    }
    Ok(out)
}

/// The string that `strtok` is working through.
#[derive(Default)]
struct Tokenizing {
    text: Option<Str>,
    at: usize,
}

#[builtin]
fn strtok(vm: &mut Vm, string: &Str, token: Option<&Str>) -> Result<OrFalse<Str>> {
    let state = vm.state::<Tokenizing>();
    if token.is_some() {
        *state = Tokenizing { text: Some(string.clone()), at: 0 };
    }
    let Some(text) = state.text.clone() else {
        return warn(vm, "Both arguments must be provided when starting tokenization").map(|()| OrFalse(None));
    };
    let separators = ByteSet::of(token.unwrap_or(string));
    let rest = text.get(state.at..).unwrap_or_default();
    let skipped = rest.iter().take_while(|&&byte| separators.contains(byte)).count();
    let len = rest[skipped..].iter().take_while(|&&byte| !separators.contains(byte)).count();
    state.at += skipped + len + 1;
    if len == 0 && skipped > 0 {
        state.text = None;
    }
    Ok(OrFalse((len > 0).then(|| rest[skipped..][..len].into())))
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn explode_obeys_its_limit() {
        assert_eq!(
            json_of(r#"explode(",", "a,b,,c", 2), explode(",", "a,b,,c", -1), explode(",", "")"#),
            r#"[["a","b,,c"],["a","b",""],[""]]"#
        );
    }

    #[test]
    fn substr_clamps_and_implode_converts() {
        assert_eq!(
            json_of(r#"substr("abcde", -9, -2), substr("abc", 5), implode("-", [1, 2.5, true, null, "x"])"#),
            r#"["abc","","1-2.5-1--x"]"#
        );
    }
}
