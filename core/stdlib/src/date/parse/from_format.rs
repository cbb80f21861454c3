//! Reads a time in a given format, for `createFromFormat`. As in PHP, reading goes on after an error.

use super::cursor::{Cursor, leading_number, microseconds};
use super::{EPOCH, Outcome, Parsed, full_year};
use crate::date::calendar::{Civil, is_date};
use crate::date::relative::{DAY, HOUR, MICRO, MINUTE, MONTH, SECOND, WeekdaySearch, YEAR};
use crate::date::up_to_nul;
use crate::date::zones::Zone;

struct Reader<'a> {
    parsed: Parsed,
    text: Cursor<'a>,
    format: Cursor<'a>,
    /// Where in the text the present letter of the format started.
    offset: usize,
    allows_trailing_data: bool,
}

pub(in crate::date) fn parse(format: &[u8], text: &[u8]) -> Parsed {
    let mut reader = Reader {
        parsed: Parsed::default(),
        text: Cursor { rest: text },
        format: Cursor { rest: up_to_nul(format) },
        offset: 0,
        allows_trailing_data: false,
    };
    while let &[letter] = reader.format.advance(1) {
        if reader.text.rest.is_empty() && !matches!(letter, b'!' | b'|' | b'+') {
            reader.complain("Not enough data available to satisfy format");
            break;
        }
        if let Err(message) = reader.field(letter) {
            reader.complain(message);
        }
        reader.offset = text.len() - reader.text.rest.len();
    }
    reader.finish()
}

impl<'a> Reader<'a> {
    fn complain(&mut self, message: &'static str) {
        self.parsed.complaints.errors.push((self.offset, message));
    }

    fn finish(self) -> Parsed {
        let Self { mut parsed, offset, .. } = self;
        if !self.text.rest.is_empty() {
            let complaints = &mut parsed.complaints;
            let list = if self.allows_trailing_data { &mut complaints.warnings } else { &mut complaints.errors };
            list.push((offset, "Trailing data"));
        }
        if parsed.fields[HOUR..].iter().any(Option::is_some) {
            parsed.fields[HOUR..].iter_mut().for_each(|field| *field = field.or(Some(0)));
            parsed.check_time(offset);
        }
        if let [Some(year), Some(month), Some(day), ..] = parsed.fields
            && !is_date(year, month, day)
        {
            parsed.complaints.warnings.push((offset, "The parsed date was invalid"));
        }
        parsed
    }

    fn digits(&mut self, most: usize, complaint: &'static str) -> Outcome<&'a [u8]> {
        if !self.text.peek().is_ascii_digit() {
            self.complain(UNEXPECTED_DATA);
        }
        self.text.digits(most).ok_or(complaint)
    }

    fn number(&mut self, most_digits: usize, complaint: &'static str) -> Outcome<i64> {
        self.digits(most_digits, complaint).map(leading_number)
    }

    fn two_digits(&mut self, complaint: &'static str) -> Outcome<i64> {
        let digits = self.digits(2, complaint)?;
        if digits.len() == 2 { Ok(leading_number(digits)) } else { Err(complaint) }
    }

    fn signed_number(&mut self, most_digits: usize) -> i64 {
        if !matches!(self.text.peek(), b'0'..=b'9' | b'+' | b'-') {
            self.complain(UNEXPECTED_DATA);
        }
        self.text.signed_number(most_digits).unwrap_or_else(|message| {
            // PHP does not know where these are.
            self.parsed.complaints.errors.push((0, message));
            0
        })
    }

    fn field(&mut self, letter: u8) -> Outcome {
        let (field, value) = match letter {
            b'd' | b'j' => (DAY, self.number(2, "A two digit day could not be found")?),
            b'm' | b'n' => (MONTH, self.number(2, "A two digit month could not be found")?),
            b'M' | b'F' => (MONTH, self.text.month().ok_or("A textual month could not be found")?),
            b'y' => (YEAR, full_year(self.number(2, "A two digit year could not be found")?)),
            b'Y' => (YEAR, self.number(4, "A four digit year could not be found")?),
            b'x' | b'X' => (YEAR, self.signed_number(19)),
            b'G' | b'H' | b'g' | b'h' => {
                let hour = self.number(2, "A two digit hour could not be found")?;
                if letter.is_ascii_lowercase() && hour > 12 {
                    self.complain("Hour cannot be higher than 12");
                }
                (HOUR, hour)
            }
            b'i' => (MINUTE, self.two_digits("A two digit minute could not be found")?),
            b's' => (SECOND, self.two_digits("A two digit second could not be found")?),
            b'u' => (MICRO, microseconds(self.digits(6, "A six digit microsecond could not be found")?)),
            b'v' => (MICRO, microseconds(self.digits(3, "A three digit millisecond could not be found")?)),
            b'a' | b'A' => {
                let hour = self.parsed.fields[HOUR];
                if hour.is_none() {
                    self.complain("Meridian can only come after an hour has been found");
                }
                let of_24 = self.text.meridian(hour.unwrap_or(0)).ok_or("A meridian could not be found")?;
                self.parsed.fields[HOUR] = hour.and(Some(of_24));
                return Ok(());
            }
            _ => return self.other(letter),
        };
        self.parsed.fields[field] = Some(value);
        Ok(())
    }

    fn expect(&mut self, choices: &[u8], complaint: &'static str) -> Outcome {
        if self.text.eat(choices) { Ok(()) } else { Err(complaint) }
    }

    /// The letters that stand for no one field.
    fn other(&mut self, letter: u8) -> Outcome {
        match letter {
            b'D' | b'l' => {
                let unit = self.text.unit().ok_or("A textual day could not be found")?;
                let relative = self.parsed.relative_mut();
                (relative.weekday, relative.search) = (Some(unit.as_weekday()), WeekdaySearch::FromToday);
            }
            b'S' => self.text.skip_ordinal_suffix(),
            b'z' => {
                let year = self.parsed.fields[YEAR];
                if year.is_none() {
                    self.complain("A 'day of year' can only come after a year has been found");
                }
                let day = self.number(3, "A three digit day-of-year could not be found")?;
                let Some(year) = year else { return Ok(()) };
                let date = Civil::from_fields([year, 1, day + 1, 0, 0, 0]).normalized();
                self.parsed.fields[..HOUR].copy_from_slice(&[date.year, date.month, date.day].map(Some));
            }
            b'U' => {
                let civil = Civil::from_seconds(self.signed_number(24));
                self.parsed.fields[..MICRO].copy_from_slice(&civil.fields().map(Some));
                self.parsed.set_zone(Zone::Offset(0));
            }
            b'e' | b'O' | b'P' | b'p' | b'T' => self.parsed.read_zone(&mut self.text)?,
            b'#' => self.expect(b";:/.,-()", "The separation symbol ([;:/.,-]) could not be found")?,
            b';' | b':' | b'/' | b'.' | b',' | b'-' | b'(' | b')' => {
                self.expect(&[letter], "The separation symbol could not be found")?;
            }
            b'\\' => match self.format.advance(1) {
                [] => return Err("Escaped character expected"),
                escaped => self.expect(escaped, "The escaped character could not be found")?,
            },
            b' ' => self.text.skip_spaces(),
            b'?' => _ = self.text.advance(1),
            b'*' => {
                self.text.advance(1);
                self.text.take_while(|byte| !b" \t.,:;/-0123456789".contains(&byte));
            }
            b'!' => {
                self.parsed.fields = EPOCH.map(Some);
                self.parsed.zone.take_if(|zone| matches!(zone, Zone::Named(_)));
            }
            b'|' => self.parsed.fields = std::array::from_fn(|field| self.parsed.fields[field].or(Some(EPOCH[field]))),
            b'+' => self.allows_trailing_data = true,
            _ if self.text.advance(1) == [letter] => {}
            _ => return Err("The format separator does not match"),
        }
        Ok(())
    }
}

const UNEXPECTED_DATA: &str = "Unexpected data found.";
