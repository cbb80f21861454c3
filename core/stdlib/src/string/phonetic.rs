//! Keys that are the same for English words that sound alike.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Result, Str, Vm, builtin, builtins};

use crate::running::value_error;

pub(super) static LIBRARY: Library = Library { functions: builtins![soundex, metaphone], ..Library::EMPTY };

#[builtin]
fn soundex(string: &Str) -> Str {
    /// From A to Z. A letter with no sound parts two equal sounds, even H and W, unlike in the original scheme.
    const SOUNDS: &[u8; 26] = b" 123 12  22455 12623 1 2 2";
    let (mut key, mut last) = (Vec::new(), b' ');
    for letter in string.iter().filter(|byte| byte.is_ascii_alphabetic()).map(u8::to_ascii_uppercase) {
        let sound = SOUNDS[usize::from(letter - b'A')];
        if key.is_empty() {
            key.push(letter);
        } else if sound != last && sound.is_ascii_digit() {
            key.push(sound);
        }
        last = sound;
    }
    key.resize(4, b'0');
    key.into()
}

fn is_vowel(letter: u8) -> bool {
    b"AEIOU".contains(&letter)
}

/// The sound of the first letter of `rest`, and how many letters it takes.
fn sound<'a>(before: &[u8], rest: &'a [u8]) -> (&'a [u8], usize) {
    let back = |distance: usize| before.len().checked_sub(distance).map_or(0, |at| before[at]);
    let ends_at = |at: usize| !rest.get(at).is_some_and(u8::is_ascii_alphabetic);
    match (back(1), rest) {
        (b'M', [b'B', ..]) => (b"", 1),
        (_, [b'C', b'I', b'A', ..]) => (b"X", 2),
        (b'S', [b'C', b'E' | b'I' | b'Y', ..]) => (b"", 2),
        (_, [b'C', b'E' | b'I' | b'Y', ..]) => (b"S", 2),
        (_, [b'C' | b'S', b'H', ..]) => (b"X", 2),
        (_, [b'D', b'G', b'E' | b'I' | b'Y', ..]) => (b"J", 2),
        (_, [b'D', ..]) => (b"T", 1),
        (_, [b'G', b'H', ..]) if b"BDH".contains(&back(3)) || back(4) == b'H' => (b"", 1),
        (_, [b'G', b'H', ..]) => (b"F", 2),
        (_, [b'G', b'N', after @ ..]) if ends_at(2) || after.starts_with(b"ED") => (b"", 1),
        (_, [b'G', b'E' | b'I' | b'Y', ..]) => (b"J", 1),
        (b'C', [b'K', ..]) | (b'C' | b'G' | b'P' | b'S' | b'T', [b'H', ..]) => (b"", 1),
        (_, [b'C' | b'G' | b'Q', ..]) => (b"K", 1),
        (_, [b'H' | b'W' | b'Y', next, ..]) if is_vowel(*next) => (&rest[..1], 1),
        (_, [b'P', b'H', ..] | [b'V', ..]) => (b"F", 1),
        (_, [b'S' | b'T', b'I', b'O' | b'A', ..]) => (b"X", 1),
        (_, [b'T', b'H', ..]) => (b"0", 2),
        (_, [b'T', b'C', b'H', ..]) => (b"", 1),
        (_, [b'X', ..]) => (b"KS", 1),
        (_, [b'Z', ..]) => (b"S", 1),
        _ => (&rest[..usize::from(b"BFJKLMNPRST".contains(&rest[0]))], 1),
    }
}

#[builtin]
fn metaphone(vm: &mut Vm, string: &Str, #[default(0_i64)] max_phonemes: i64) -> Result<Str> {
    let most = usize::try_from(max_phonemes).map_err(|_| value_error(vm, 2, "must be greater than or equal to 0"))?;
    let word = string[..memchr::memchr(0, string).unwrap_or(string.len())].to_ascii_uppercase();
    let start = word.iter().take_while(|byte| !byte.is_ascii_alphabetic()).count();
    let (first, len): (&[u8], _) = match &word[start..] {
        [b'A', b'E', ..] => (b"E", 2),
        [b'G' | b'K' | b'P', b'N', ..] => (b"N", 2),
        [b'W', b'R', ..] => (b"R", 2),
        [b'W', next, ..] if *next == b'H' || is_vowel(*next) => (b"W", 2),
        [b'X', ..] => (b"S", 1),
        [letter, ..] if is_vowel(*letter) => (std::slice::from_ref(letter), 1),
        _ => (b"", 0),
    };
    let (mut key, mut at) = (Str::from(first), start + len);
    while at < word.len() && (most == 0 || key.len() < most) {
        let (before, rest) = word.split_at(at);
        let (sound, len) =
            if before.last() == rest.first() && rest[0] != b'C' { (&b""[..], 1) } else { sound(before, rest) };
        key.push_bytes(sound);
        at += len;
    }
    Ok(key)
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn words_that_sound_alike_share_a_key() {
        let calls =
            "soundex('Robert'), soundex('Rupert'), metaphone('Thumb'), metaphone('nation'), metaphone('badger', 2)";
        assert_eq!(json_of(calls), r#"["R163","R163","0M","NXN","BJ"]"#);
    }
}
