//! The letters of `date()`.

use jitlab_runtime::number::with_int_digits;
use jitlab_vm::Str;
use smallvec::SmallVec;

use super::calendar::{Civil, DAY, MONTHS, Moment, WEEKDAYS, days_in_month};
use super::zones::Zone;

/// Text that is being formatted. Any usual date fits without an allocation.
#[derive(Default)]
pub(super) struct Output(SmallVec<[u8; 64]>);

impl Output {
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        // They are so few that a call of `memcpy` costs more.
        for &byte in bytes {
            self.0.push(byte);
        }
    }

    /// As `%0*d`: a minus sign counts towards the width.
    #[inline]
    pub fn padded(&mut self, number: i64, width: usize) {
        let two_digits = |number: i64| [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
        match (number, width) {
            (0..100, 2) => self.bytes(&two_digits(number)),
            (0..10_000, 4) => self.bytes([two_digits(number / 100), two_digits(number % 100)].as_flattened()),
            _ => self.any_number(number, width),
        }
    }

    fn any_number(&mut self, number: i64, width: usize) {
        with_int_digits(number, |text| {
            let (sign, digits) = text.split_at(usize::from(number < 0));
            self.bytes(sign);
            (text.len()..width).for_each(|_| self.bytes(b"0"));
            self.bytes(digits);
        });
    }

    /// The hours and minutes of `+01:00`.
    pub fn offset(&mut self, offset: i64, separator: &[u8]) {
        self.bytes(if offset < 0 { b"-" } else { b"+" });
        self.padded(offset.abs() / 3600, 2);
        self.bytes(separator);
        self.padded(offset.abs() / 60 % 60, 2);
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// A moment, and what the clocks of its zone show.
pub(super) struct Formatter {
    moment: Moment,
    offset: i64,
    civil: Civil,
    /// `gmdate` calls its zone UTC, but abbreviates that to GMT.
    says_gmt: bool,
}

pub(super) fn format(pattern: &[u8], moment: Moment) -> Str {
    Formatter::new(moment).format(pattern)
}

impl Formatter {
    pub fn new(moment: Moment) -> Self {
        let offset = moment.offset();
        Self { moment, offset, civil: Civil::from_seconds(moment.seconds.wrapping_add(offset)), says_gmt: false }
    }

    pub fn in_greenwich(seconds: i64) -> Self {
        Self { says_gmt: true, ..Self::new(Moment::at(seconds, Zone::UTC)) }
    }

    pub fn format(&self, pattern: &[u8]) -> Str {
        let mut out = Output::default();
        self.write(pattern, &mut out);
        out.as_bytes().into()
    }

    /// The value of a letter that `idate` takes too.
    #[inline]
    pub fn number(&self, letter: u8) -> Option<i64> {
        let Self { moment, civil, .. } = self;
        Some(match letter {
            b'd' | b'j' => civil.day,
            b'w' => civil.weekday(),
            b'N' => civil.iso_weekday(),
            b'z' => civil.day_of_year(),
            b'W' => civil.iso_week().1,
            b'o' => civil.iso_week().0,
            b'm' | b'n' => civil.month,
            b't' => days_in_month(civil.year, civil.month),
            b'L' => days_in_month(civil.year, 2) - 28,
            b'y' => civil.year % 100,
            b'Y' => civil.year,
            b'B' => (moment.seconds % DAY + 3600).rem_euclid(DAY) * 1000 / DAY,
            b'g' | b'h' => (civil.hour + 11) % 12 + 1,
            b'G' | b'H' => civil.hour,
            b'i' => civil.minute,
            b's' => civil.second,
            b'I' => moment.is_summer().into(),
            b'Z' => self.offset,
            b'U' => moment.seconds,
            _ => return None,
        })
    }

    fn write(&self, pattern: &[u8], out: &mut Output) {
        let Self { moment, civil, offset, .. } = *self;
        let mut letters = pattern.iter();
        while let Some(&letter) = letters.next() {
            match letter {
                b'\\' => out.bytes(&[letters.next().copied().unwrap_or(0)]),
                b'D' => out.bytes(&WEEKDAYS[civil.weekday() as usize].as_bytes()[..3]),
                b'l' => out.bytes(WEEKDAYS[civil.weekday() as usize].as_bytes()),
                b'S' => out.bytes(ordinal_suffix(civil.day)),
                b'M' => out.bytes(&MONTHS[civil.month as usize - 1].as_bytes()[..3]),
                b'F' => out.bytes(MONTHS[civil.month as usize - 1].as_bytes()),
                b'Y' | b'x' | b'X' => {
                    if civil.year < 0 {
                        out.bytes(b"-");
                    } else if letter == b'X' || (letter == b'x' && civil.year > 9999) {
                        out.bytes(b"+");
                    }
                    out.padded(civil.year.abs(), 4);
                }
                b'a' => out.bytes(if civil.hour < 12 { b"am" } else { b"pm" }),
                b'A' => out.bytes(if civil.hour < 12 { b"AM" } else { b"PM" }),
                b'u' => out.padded(moment.micros, 6),
                b'v' => out.padded(moment.micros / 1000, 3),
                b'p' if self.is_utc() => out.bytes(b"Z"),
                b'P' | b'p' => out.offset(offset, b":"),
                b'O' => out.offset(offset, b""),
                b'T' if self.says_gmt => out.bytes(b"GMT"),
                b'T' if matches!(moment.zone, Zone::Offset(_)) => self.write(br"\G\M\TO", out),
                b'T' => out.bytes(&moment.zone.abbreviation_at(moment.seconds)),
                b'e' => out.bytes(&moment.zone.name()),
                // In these two, a minus sign takes the place of one of the year's four digits.
                b'c' => {
                    out.padded(civil.year, 4);
                    self.write(br"-m-d\TH:i:sP", out);
                }
                b'r' => {
                    self.write(b"D, d M ", out);
                    out.padded(civil.year, 4);
                    self.write(b" H:i:s O", out);
                }
                _ => match self.number(letter) {
                    Some(number) => out.padded(number, width(letter)),
                    None => out.bytes(&[letter]),
                },
            }
        }
    }

    fn is_utc(&self) -> bool {
        matches!(&self.moment.zone.abbreviation_at(self.moment.seconds)[..], b"UTC" | b"Z" | b"+00:00")
    }
}

fn width(letter: u8) -> usize {
    match letter {
        b'd' | b'W' | b'm' | b'y' | b'h' | b'H' | b'i' | b's' => 2,
        b'B' => 3,
        _ => 1,
    }
}

fn ordinal_suffix(day: i64) -> &'static [u8] {
    match day {
        1 | 21 | 31 => b"st",
        2 | 22 => b"nd",
        3 | 23 => b"rd",
        _ => b"th",
    }
}
