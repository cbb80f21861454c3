//! Reads the numbers, names and zones that all kinds of date text are made of.

use crate::date::calendar::{MONTHS, WEEKDAYS};
use crate::date::relative::{DAY, HOUR, MICRO, MINUTE, MONTH, SECOND, YEAR};
use crate::date::zones::Zone;

pub(super) const NO_DIGITS: &str = "Found unexpected data";
pub(super) const OUT_OF_RANGE: &str = "Number out of range";

pub(in crate::date) struct Cursor<'a> {
    pub rest: &'a [u8],
}

/// What can be counted, as in "3 weeks".
#[derive(Clone, Copy)]
pub(super) enum Unit {
    /// So many of a field.
    Field(usize, i64),
    Weekday(i64),
    WorkingDay,
}

impl Unit {
    /// PHP takes any unit where it wants a day of the week, and this is the day that it sees.
    pub fn as_weekday(self) -> i64 {
        match self {
            Self::Field(_, number) | Self::Weekday(number) => number,
            Self::WorkingDay => 1,
        }
    }
}

/// The value of the digits that a text starts with.
pub(super) fn leading_number(text: &[u8]) -> i64 {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0_i64, |number, digit| number.saturating_mul(10).saturating_add(i64::from(digit - b'0')))
}

/// The first six digits of a fraction.
pub(super) fn microseconds(digits: &[u8]) -> i64 {
    let digits = &digits[..digits.len().min(6)];
    leading_number(digits) * 10_i64.pow(6 - digits.len() as u32)
}

impl<'a> Cursor<'a> {
    /// A NUL at the end.
    pub fn peek(&self) -> u8 {
        self.rest.first().copied().unwrap_or(0)
    }

    pub fn advance(&mut self, len: usize) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(len.min(self.rest.len()));
        taken
    }

    #[inline]
    pub fn take(&mut self, most: usize, belongs: impl Fn(u8) -> bool) -> &'a [u8] {
        self.advance(self.rest.iter().take(most).take_while(|&&byte| belongs(byte)).count())
    }

    #[inline]
    pub fn take_while(&mut self, belongs: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(usize::MAX, belongs)
    }

    /// Takes the next byte if it is one of these.
    #[inline]
    pub fn eat(&mut self, choices: &[u8]) -> bool {
        !self.take(1, |byte| choices.contains(&byte)).is_empty()
    }

    pub fn skip_spaces(&mut self) {
        const SPACES: [&str; 4] = [" ", "\t", "\u{a0}", "\u{202f}"];
        while let Some(rest) = SPACES.iter().find_map(|space| self.rest.strip_prefix(space.as_bytes())) {
            self.rest = rest;
        }
    }

    pub fn skip_ordinal_suffix(&mut self) {
        if let [first, second, ..] = self.rest
            && matches!(&[first.to_ascii_lowercase(), second.to_ascii_lowercase()], b"st" | b"nd" | b"rd" | b"th")
        {
            self.advance(2);
        }
    }

    /// The next digits, wherever they are.
    #[inline]
    pub fn digits(&mut self, most: usize) -> Option<&'a [u8]> {
        self.take_while(|byte| !byte.is_ascii_digit());
        Some(self.take(most, |byte| byte.is_ascii_digit())).filter(|digits| !digits.is_empty())
    }

    #[inline]
    pub fn number(&mut self, most_digits: usize) -> Option<i64> {
        self.digits(most_digits).map(leading_number)
    }

    /// The next number, with any count of signs before it.
    pub fn signed_number(&mut self, most_digits: usize) -> Result<i64, &'static str> {
        self.take_while(|byte| !matches!(byte, b'0'..=b'9' | b'+' | b'-'));
        let signs = self.take_while(|byte| matches!(byte, b'+' | b'-'));
        let sign = signs.iter().fold(1, |sign, &byte| if byte == b'-' { -sign } else { sign });
        let digits = self.digits(most_digits).ok_or(NO_DIGITS)?;
        let append = |number: i64, digit: &u8| number.checked_mul(10)?.checked_add(sign * i64::from(digit - b'0'));
        digits.iter().try_fold(0, append).ok_or(OUT_OF_RANGE)
    }

    pub fn word(&mut self) -> &'a [u8] {
        self.take_while(|byte| byte.is_ascii_alphabetic())
    }

    /// From 1, by its English name or its Roman number.
    pub fn month(&mut self) -> Option<i64> {
        const ROMAN: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];
        let word = self.word();
        let is = |name: &&str| word.eq_ignore_ascii_case(name.as_bytes());
        let position = MONTHS.iter().position(|name| is(name) || is(&&name[..3]));
        let position = position.or_else(|| is(&"sept").then_some(8)).or_else(|| ROMAN.iter().position(is))?;
        Some(position as i64 + 1)
    }

    pub(super) fn unit(&mut self) -> Option<Unit> {
        let word = self
            .take_while(|byte| !matches!(byte, b' ' | b'\t' | b',' | b';' | b':' | b'/' | b'.' | b'-' | b'(' | b')'));
        let mut buffer = [0; "milliseconds".len()];
        let lower_case = buffer.get_mut(..word.len())?;
        lower_case.copy_from_slice(word);
        lower_case.make_ascii_lowercase();
        Some(match lower_case.strip_suffix(b"s").unwrap_or(lower_case) {
            b"year" => Unit::Field(YEAR, 1),
            b"month" => Unit::Field(MONTH, 1),
            b"fortnight" | b"forthnight" => Unit::Field(DAY, 14),
            b"week" => Unit::Field(DAY, 7),
            b"day" => Unit::Field(DAY, 1),
            b"hour" => Unit::Field(HOUR, 1),
            b"minute" | b"min" => Unit::Field(MINUTE, 1),
            b"second" | b"sec" => Unit::Field(SECOND, 1),
            b"millisecond" | b"msec" => Unit::Field(MICRO, 1000),
            b"microsecond" | b"usec" | b"\xC2\xB5sec" => Unit::Field(MICRO, 1),
            b"weekday" => Unit::WorkingDay,
            _ if lower_case == b"ms" => Unit::Field(MICRO, 1000),
            _ if lower_case == "µs".as_bytes() => Unit::Field(MICRO, 1),
            singular => {
                let is_named = |name: &&str| {
                    let name = name.as_bytes();
                    singular.eq_ignore_ascii_case(name) || word.eq_ignore_ascii_case(&name[..3])
                };
                Unit::Weekday(WEEKDAYS.iter().position(is_named)? as i64)
            }
        })
    }

    /// Reads the next "am" or "p.m.", and gives the hour of 24 that it makes of `hour`.
    pub fn meridian(&mut self, hour: i64) -> Option<i64> {
        self.take_while(|byte| !matches!(byte, b'a' | b'A' | b'p' | b'P'));
        let is_afternoon = self.advance(1).first()?.eq_ignore_ascii_case(&b'p');
        let has_dots = self.eat(b".");
        if !self.eat(b"mM") || (has_dots && !self.eat(b".")) {
            return None;
        }
        Some(if hour == 12 { 0 } else { hour } + if is_afternoon { 12 } else { 0 })
    }

    pub fn zone(&mut self) -> Option<Zone> {
        self.skip_spaces();
        self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'('));
        if let [b'G', b'M', b'T', b'+' | b'-', ..] = self.rest {
            self.advance("GMT".len());
        }
        let sign = self.peek();
        let zone = if self.eat(b"+-") {
            self.offset().map(|size| Zone::Offset(if sign == b'-' { -size } else { size }))
        } else {
            Zone::from_word(self.take_while(|byte| byte.is_ascii_alphanumeric() || b"/_-+".contains(&byte)))
        };
        self.take_while(|byte| byte == b')');
        zone
    }

    /// The length of the text tells which digits are the hours.
    fn offset(&mut self) -> Option<i32> {
        let text = self.take_while(|byte| byte.is_ascii_digit() || byte == b':');
        let at = |start: usize| leading_number(&text[start..]) as i32;
        let (hours, minutes, seconds) = match text {
            [_] | [_, _] | [_, _, b':'] => (at(0), 0, 0),
            [_, b':', _] | [_, b':', _, _] => (at(0), at(2), 0),
            [_, _, b':', _] | [_, _, b':', _, _] => (at(0), at(3), 0),
            [_, _, _] | [_, _, _, _] => (at(0) / 100, at(0) % 100, 0),
            [_, _, _, _, _, _] => (at(0) / 10_000, at(0) / 100 % 100, at(0) % 100),
            [_, _, b':', _, _, b':', _, _] => (at(0), at(3), at(6)),
            _ => return None,
        };
        Some(hours * 3600 + minutes * 60 + seconds)
    }
}
