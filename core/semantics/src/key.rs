//! The rule that makes `"7"` the array key `7`.

/// The integer that a string stands for as a key. It must be written just as PHP would print that integer.
#[inline(always)]
pub fn integer_key(text: &[u8]) -> Option<i64> {
    match text.first() {
        Some(b'-' | b'0'..=b'9') => canonical_int(text),
        _ => None,
    }
}

fn canonical_int(text: &[u8]) -> Option<i64> {
    match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0'] if text.len() == 1 => Some(0),
        digits @ [b'1'..=b'9', ..] if digits.len() < 19 => {
            crate::number::plain_integer(digits).map(|int| if text[0] == b'-' { -int } else { int })
        }
        [b'1'..=b'9', rest @ ..] if rest.len() < 19 && rest.iter().all(u8::is_ascii_digit) => {
            str::from_utf8(text).ok()?.parse().ok()
        }
        _ => None,
    }
}
