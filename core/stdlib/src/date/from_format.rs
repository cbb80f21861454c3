//! Reads a time in a given format, for `createFromFormat`.

use super::calendar::{Civil, DAY as SECONDS_IN_DAY, MONTHS, WEEKDAYS, day_number};
use super::free_text::{full_year, microseconds, position_of_name};
use super::parsed::{DAY, EPOCH, HOUR, MICRO, MINUTE, MONTH, Parsed, SECOND, WeekdaySearch, YEAR};
use super::zone::Zone;

type Outcome<T> = Result<T, &'static str>;

struct Reader<'a> {
    rest: &'a str,
    parsed: Parsed,
}

pub(super) fn parse(format: &[u8], text: &[u8]) -> Parsed {
    let (format, text) = (String::from_utf8_lossy(format), String::from_utf8_lossy(text));
    let (mut reader, mut letters) = (Reader { rest: &text, parsed: Parsed::default() }, format.chars());
    while let Some(letter) = letters.next() {
        let offset = text.len() - reader.rest.len();
        let outcome = match letter {
            _ if reader.rest.is_empty() && !"!|+* ".contains(letter) => {
                Err("Not enough data available to satisfy format")
            }
            '\\' => reader.one_of(&String::from_iter(letters.next()), "The escaped character could not be found"),
            _ => reader.field(letter),
        };
        if let Err(message) = outcome {
            reader.parsed.complaints.errors.push((offset, message));
            return reader.parsed;
        }
    }
    let Reader { rest, mut parsed } = reader;
    if !rest.is_empty() {
        let list = if format.contains('+') { &mut parsed.complaints.warnings } else { &mut parsed.complaints.errors };
        list.push((text.len() - rest.len(), "Trailing data"));
    }
    if parsed.fields[HOUR..].iter().any(Option::is_some) {
        parsed.zero_unset_time();
    }
    parsed.warn_if_impossible(text.len() - rest.len());
    parsed
}

impl<'a> Reader<'a> {
    fn take(&mut self, most: usize, belongs: impl Fn(char) -> bool) -> &'a str {
        let len = self.rest.chars().take(most).take_while(|&character| belongs(character)).map(char::len_utf8).sum();
        let taken;
        (taken, self.rest) = self.rest.split_at(len);
        taken
    }

    fn one_of(&mut self, characters: &str, complaint: &'static str) -> Outcome<()> {
        if self.take(1, |character| characters.contains(character)).is_empty() { Err(complaint) } else { Ok(()) }
    }

    fn number(&mut self, fewest: usize, most: usize, complaint: &'static str) -> Outcome<i64> {
        let digits = self.take(most, |character| character.is_ascii_digit());
        digits.parse().ok().filter(|_| digits.len() >= fewest).ok_or(complaint)
    }

    fn signed(&mut self, complaint: &'static str) -> Outcome<i64> {
        let sign = if self.take(1, |character| "+-".contains(character)) == "-" { -1 } else { 1 };
        Ok(sign * self.number(1, 19, complaint)?)
    }

    fn name(&mut self, names: &[&str], complaint: &'static str) -> Outcome<i64> {
        position_of_name(names, self.take(usize::MAX, |character| character.is_ascii_alphabetic())).ok_or(complaint)
    }

    fn field(&mut self, letter: char) -> Outcome<()> {
        let (field, value) = match letter {
            'd' | 'j' => (DAY, self.number(1, 2, "A two digit day could not be found")?),
            'm' | 'n' => (MONTH, self.number(1, 2, "A two digit month could not be found")?),
            'M' | 'F' => (MONTH, self.name(&MONTHS, "A textual month could not be found")? + 1),
            'y' => (YEAR, full_year(self.number(2, 2, "A two digit year could not be found")?)),
            'Y' => (YEAR, self.number(1, 4, "A four digit year could not be found")?),
            'x' | 'X' => (YEAR, super::calendar::bounded(self.signed("An expanded digit year could not be found")?)),
            'G' | 'H' => (HOUR, self.number(1, 2, "A two digit hour could not be found")?),
            'g' | 'h' => match self.number(1, 2, "A two digit hour could not be found")? {
                13.. => return Err("Hour cannot be higher than 12"),
                hour => (HOUR, hour),
            },
            'i' => (MINUTE, self.number(2, 2, "A two digit minute could not be found")?),
            's' => (SECOND, self.number(2, 2, "A two digit second could not be found")?),
            'u' | 'v' => match self.take(if letter == 'u' { 6 } else { 3 }, |character| character.is_ascii_digit()) {
                "" if letter == 'u' => return Err("A six digit microsecond could not be found"),
                "" => return Err("A three digit millisecond could not be found"),
                fraction => (MICRO, microseconds(fraction)),
            },
            'a' | 'A' => {
                let hour = self.parsed.fields[HOUR].ok_or("Meridian can only come after an hour has been found")?;
                match &*self.take(4, |character| "apmAPM.".contains(character)).to_ascii_lowercase() {
                    "am" | "a.m." => (HOUR, hour % 12),
                    "pm" | "p.m." => (HOUR, hour % 12 + 12),
                    _ => return Err("A meridian could not be found"),
                }
            }
            'z' => {
                let year =
                    self.parsed.fields[YEAR].ok_or("A 'day of year' can only come after a year has been found")?;
                let day = self.number(1, 3, "A three digit day-of-year could not be found")?;
                let civil = Civil::from_seconds(day_number(year, 1, day + 1).saturating_mul(SECONDS_IN_DAY));
                (self.parsed.fields[YEAR], self.parsed.fields[MONTH]) = (Some(civil.year), Some(civil.month));
                (DAY, civil.day)
            }
            _ => return self.other(letter),
        };
        self.parsed.fields[field] = Some(value);
        Ok(())
    }

    /// The letters that stand for no one field.
    fn other(&mut self, letter: char) -> Outcome<()> {
        match letter {
            'D' | 'l' => {
                self.parsed.relative.weekday = Some(self.name(&WEEKDAYS, "A textual day could not be found")?);
                self.parsed.relative.search = WeekdaySearch::FromToday;
            }
            'S' => _ = self.take(2, |character| "stndrh".contains(character)),
            'U' => {
                let seconds = self.signed("A unix timestamp could not be found")?;
                self.parsed.set_timestamp(seconds, 0);
            }
            'e' | 'O' | 'P' | 'p' | 'T' => {
                let name =
                    self.take(usize::MAX, |character| character.is_ascii_alphanumeric() || "+-:/_".contains(character));
                self.parsed.zone = Some(Zone::parse(name).ok_or("The timezone could not be found in the database")?);
            }
            '#' => self.one_of(";:/.,-()", "The separation symbol ([;:/.,-]) could not be found")?,
            ';' | ':' | '/' | '.' | ',' | '-' | '(' | ')' => {
                self.one_of(&letter.to_string(), "The separation symbol could not be found")?
            }
            ' ' => _ = self.take(usize::MAX, |character| " \t\u{a0}\u{202f}".contains(character)),
            '?' => _ = self.take(1, |_| true),
            '*' => {
                self.take(1, |_| true);
                self.take(usize::MAX, |character| !" \t.,:;/-0123456789".contains(character));
            }
            '!' => (self.parsed.fields, self.parsed.zone) = (EPOCH.map(Some), None),
            '|' => self.parsed.fields = std::array::from_fn(|field| self.parsed.fields[field].or(Some(EPOCH[field]))),
            '+' => {}
            _ => self.one_of(&letter.to_string(), "The format separator does not match")?,
        }
        Ok(())
    }
}
