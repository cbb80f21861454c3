//! Cuts serialized data into tokens.
//!
//! PHP's message about bad data has an offset, which programs compare. It is the scanner's position, so each failure
//! here leaves the position where PHP's does.

pub(super) enum Token {
    Null,
    Bool(bool),
    /// It may not fit in PHP's integer.
    Int(i128),
    Float(f64),
    /// `a:COUNT:{`
    Array(usize),
    /// `r:NUMBER;`
    RepeatedObject(usize),
    /// `R:NUMBER;`
    RepeatedReference(usize),
    /// `s:LENGTH:"`, or the same with `S`, `O`, `C` or `E`. The position stays at the letter until the text is read.
    Text(Text),
    /// A `}` where a value should be.
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Text {
    pub letter: u8,
    pub length: usize,
    /// The position after the opening quote.
    start: usize,
}

pub(crate) struct Scanner<'a> {
    data: &'a [u8],
    pub position: usize,
}

/// Any number of digits, and what follows them.
fn digits(text: &[u8]) -> (u64, &[u8]) {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (digits, rest) = text.split_at(count);
    let add = |number: u64, digit: &u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
    (digits.iter().fold(0, add), rest)
}

/// At least one digit, and what follows them.
pub(super) fn unsigned(text: &[u8]) -> Option<(usize, &[u8])> {
    let (number, rest) = digits(text);
    (rest.len() < text.len()).then_some((number as usize, rest))
}

/// The factor for an optional sign, and what follows it.
fn sign(text: &[u8]) -> (i128, &[u8]) {
    match text {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] => (1, rest),
        _ => (1, text),
    }
}

fn float(text: &[u8]) -> Option<f64> {
    let is_numeral = text.iter().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte));
    if is_numeral || matches!(text, b"NAN" | b"INF" | b"-INF") { str::from_utf8(text).ok()?.parse().ok() } else { None }
}

impl<'a> Scanner<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, position: 0 }
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.data[self.position..]
    }

    fn move_to(&mut self, rest: &[u8]) {
        self.position = self.data.len() - rest.len();
    }

    /// Moves past as much of `marks` as is there.
    pub fn expect(&mut self, marks: &[u8]) -> Option<()> {
        for mark in marks {
            self.data.get(self.position).filter(|&byte| byte == mark)?;
            self.position += 1;
        }
        Some(())
    }

    pub(super) fn token(&mut self) -> Option<Token> {
        let (token, rest) = match self.rest() {
            [b'}', ..] => return Some(Token::End),
            [b'N', b';', rest @ ..] => (Token::Null, rest),
            [b'b', b':', bit @ (b'0' | b'1'), b';', rest @ ..] => (Token::Bool(*bit == b'1'), rest),
            [b'i', b':', rest @ ..] => {
                let (factor, rest) = sign(rest);
                let (magnitude, rest) = unsigned(rest)?;
                (Token::Int(factor * magnitude as i128), rest.strip_prefix(b";")?)
            }
            [b'd', b':', rest @ ..] => {
                let end = memchr::memchr(b';', rest)?;
                (Token::Float(float(&rest[..end])?), &rest[end + 1..])
            }
            &[letter, b':', ref rest @ ..] => match (letter, unsigned(rest)?) {
                (b'a', (count, [b':', b'{', rest @ ..])) => (Token::Array(count), rest),
                (b'r', (number, [b';', rest @ ..])) => (Token::RepeatedObject(number), rest),
                (b'R', (number, [b';', rest @ ..])) => (Token::RepeatedReference(number), rest),
                (b's' | b'S' | b'O' | b'C' | b'E', (length, [b':', b'"', rest @ ..])) => {
                    return Some(Token::Text(Text { letter, length, start: self.data.len() - rest.len() }));
                }
                _ => return None,
            },
            _ => return None,
        };
        self.move_to(rest);
        Some(token)
    }

    /// What is left for the text. A wrong length is the fault of its digits.
    fn room_for(&mut self, text: Text) -> Option<&'a [u8]> {
        let room = &self.data[text.start..];
        let is_missing_name = text.length == 0 && !matches!(text.letter, b's' | b'S');
        if room.len() < text.length || is_missing_name {
            self.position += 2;
            return None;
        }
        Some(room)
    }

    /// Reads the text, its closing quote and then `closer`.
    pub(super) fn text(&mut self, text: Text, closer: u8) -> Option<&'a [u8]> {
        let (bytes, rest) = self.room_for(text)?.split_at(text.length);
        self.move_to(rest);
        self.expect(&[b'"', closer])?;
        Some(bytes)
    }

    /// As [`Self::text`], where a backslash and two hexadecimal digits stand for a byte.
    pub(super) fn escaped_text(&mut self, text: Text) -> Option<Vec<u8>> {
        let mut rest = self.room_for(text)?;
        let mut bytes = Vec::with_capacity(text.length);
        for _ in 0..text.length {
            let byte = *rest.split_off_first()?;
            let mut digit = || char::from(*rest.split_off_first()?).to_digit(16);
            bytes.push(if byte == b'\\' { (digit()? * 16 + digit()?) as u8 } else { byte });
        }
        self.move_to(rest);
        self.expect(b"\";")?;
        Some(bytes)
    }

    /// The number after a class's name. It may have a sign, and need not have digits.
    pub(super) fn count(&mut self) -> i128 {
        let (factor, rest) = sign(self.rest());
        let (magnitude, rest) = digits(rest);
        self.move_to(rest);
        factor * i128::from(magnitude)
    }
}
