//! The language of `strtotime`: a text is a run of phrases, and at each place the longest phrase wins.

use super::cursor::{Cursor, NO_DIGITS, OUT_OF_RANGE, Unit, leading_number, microseconds};
use super::grammar::{PHRASES, Step};
use super::{EPOCH, Outcome, Parsed, full_year, trim};
use crate::date::calendar::{is_date, iso_day_of_january};
use crate::date::relative::{Counting, DAY, HOUR, MICRO, MINUTE, MONTH, MonthEnd, SECOND, WeekdaySearch, YEAR};
use crate::date::zones::Zone;

// `NEXT[state][COLUMN[byte]]` is the next state, and `PHRASE[state]` the phrase that ends in a state.
include!(concat!(env!("OUT_DIR"), "/date_automaton.rs"));

const DEAD: usize = 0;
const START: usize = 1;

/// The length of the longest phrase that the text starts with, and its steps.
fn longest_phrase(text: &[u8]) -> Option<(usize, &'static [Step])> {
    let next = |state: usize, byte: u8| usize::from(NEXT[state][usize::from(COLUMN[usize::from(byte)])]);
    let found = |(len, phrase): (usize, u8)| (len, PHRASES[usize::from(phrase)].1);
    let (mut state, mut longest) = (START, None);
    for (index, &byte) in text.iter().enumerate() {
        state = next(state, byte);
        if state == DEAD {
            return longest.map(found);
        }
        if let Some(phrase) = PHRASE[state] {
            longest = Some((index + 1, phrase));
        }
    }
    // Some phrases must be followed by a space or by the end, which they see as a NUL.
    PHRASE[next(state, 0)].map(|phrase| (text.len(), phrase)).or(longest).map(found)
}

struct Reader<'a> {
    parsed: &'a mut Parsed,
    /// In the phrase that is being read.
    cursor: Cursor<'a>,
    /// Where that phrase starts.
    offset: usize,
    has_date: bool,
    times: u32,
    zones: u32,
}

/// Why the rest of a phrase is not read.
enum Refusal {
    Error(&'static str),
    Warning(&'static str),
}

impl From<&'static str> for Refusal {
    fn from(message: &'static str) -> Self {
        Self::Error(message)
    }
}

pub(in crate::date) fn parse(text: &[u8]) -> Parsed {
    let mut parsed = Parsed::default();
    if text.is_empty() {
        parsed.complaints.errors.push((0, "Empty string"));
    }
    let cursor = Cursor { rest: &[] };
    Reader { parsed: &mut parsed, cursor, offset: 0, has_date: false, times: 0, zones: 0 }.read(trim(text));
    parsed
}

impl<'a> Reader<'a> {
    fn read(&mut self, text: &'a [u8]) {
        while self.offset < text.len() {
            let rest = &text[self.offset..];
            let (len, outcome) = match longest_phrase(rest) {
                Some((len, steps)) => {
                    self.cursor.rest = &rest[..len];
                    (len, steps.iter().try_for_each(|&step| self.step(step)))
                }
                None => (1, Err(Refusal::Error("Unexpected character"))),
            };
            match outcome {
                Ok(()) => {}
                Err(Refusal::Error(message)) => self.parsed.complaints.errors.push((self.offset, message)),
                Err(Refusal::Warning(message)) => self.parsed.complaints.warnings.push((self.offset, message)),
            }
            self.offset += len;
        }
        self.finish(text.len() + 1);
    }

    fn finish(&mut self, end: usize) {
        /// Stands for a year that the text does not give.
        const COMMON_YEAR: i64 = 1;
        let parsed = &mut *self.parsed;
        if self.times > 0 {
            parsed.check_time(end);
        }
        let [year, month, day, ..] = parsed.fields;
        if self.has_date && !is_date(year.unwrap_or(COMMON_YEAR), month.unwrap_or(0), day.unwrap_or(0)) {
            parsed.complaints.warnings.push((end, "The parsed date was invalid"));
        }
        parsed.is_only_a_date = self.has_date && self.times == 0;
        parsed.is_absolute = self.has_date || self.times > 0 || self.zones > 0;
    }

    #[inline]
    fn step(&mut self, step: Step) -> Result<(), Refusal> {
        let (cursor, fields) = (&mut self.cursor, &mut self.parsed.fields);
        match step {
            Step::NewDate if self.has_date => return Err("Double date specification".into()),
            Step::NewDate => self.has_date = true,
            Step::NewTime if self.times > 0 => return Err(DOUBLE_TIME.into()),
            Step::NewTime => {
                self.midnight();
                self.times = 1;
            }
            Step::NewZone => self.new_zone()?,
            Step::YearAfterSlash if cursor.peek() != b'/' => {}
            Step::Year | Step::YearAfterSlash => fields[YEAR] = cursor.digits(4).map(year),
            Step::SignedYear => fields[YEAR] = Some(cursor.signed_number(19)?),
            Step::Month => fields[MONTH] = cursor.number(2),
            Step::MonthName => {
                cursor.skip_ordinal_suffix();
                cursor.take_while(|byte| !byte.is_ascii_alphabetic());
                fields[MONTH] = cursor.month();
            }
            Step::Day => fields[DAY] = cursor.number(2),
            Step::FirstOfMonth => fields[DAY] = Some(1),
            Step::DayOfYear => (fields[MONTH], fields[DAY]) = (Some(1), cursor.number(3)),
            Step::IsoWeek => {
                let (week, day) = (cursor.number(2).unwrap_or(1), cursor.number(1).unwrap_or(1));
                (fields[MONTH], fields[DAY]) = (Some(1), Some(1));
                let day = iso_day_of_january(fields[YEAR].unwrap_or(0), week, day);
                self.parsed.relative_mut().amounts[DAY] = day - 1;
            }
            Step::Clock => self.clock(),
            Step::PackedClock => fields[HOUR..MICRO].fill_with(|| cursor.number(2)),
            Step::FourDigits => self.four_digits()?,
            Step::Meridian => {
                if let Some(letter) = cursor.rest.iter().find(|byte| byte.is_ascii_alphabetic()) {
                    let noon = if letter.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
                    fields[HOUR] = fields[HOUR].map(|hour| if hour == 12 { noon } else { hour + noon });
                }
            }
            Step::Quarter => {
                let is_past = cursor.peek() == b'b';
                fields[HOUR] = cursor.number(2).map(|hour| if is_past { hour } else { hour - 1 });
                fields[MINUTE] = Some(if is_past { 15 } else { 45 });
            }
            Step::Zone if cursor.rest.is_empty() => {}
            Step::Zone => self.parsed.read_zone(cursor)?,
            Step::Midnight => self.midnight(),
            Step::Noon => fields[HOUR] = Some(12),
            Step::DaysFromToday(days) => self.parsed.relative_mut().amounts[DAY] = days,
            Step::Timestamp => self.timestamp()?,
            Step::FirstDayOf => self.parsed.relative_mut().month_end = Some(MonthEnd::FirstDay),
            Step::LastDayOf => self.parsed.relative_mut().month_end = Some(MonthEnd::LastDay),
            Step::Ago => self.ago(),
            Step::Weekday => {
                let relative = self.parsed.relative_mut();
                relative.weekday = cursor.unit().map(Unit::as_weekday);
                if relative.search != WeekdaySearch::WithinWeek {
                    relative.search = WeekdaySearch::FromToday;
                }
            }
            Step::WeekdayOfMonth => {
                let count = self.count_in_words();
                let relative = self.parsed.relative_mut();
                relative.counting = Some(Counting::FromMonth { months_ahead: (count <= 0).into() });
                if count > 0 {
                    relative.search = WeekdaySearch::FromToday;
                }
            }
            Step::CountInWords => _ = self.count_in_words(),
            Step::CountInDigits => {
                let count = cursor.signed_number(24)?;
                self.add(count, WeekdaySearch::FromToday);
            }
            Step::WholeWeek => {
                self.count_in_words();
                let relative = self.parsed.relative_mut();
                relative.search = WeekdaySearch::WithinWeek;
                relative.weekday.get_or_insert(1);
            }
        }
        Ok(())
    }

    fn midnight(&mut self) {
        self.times = 0;
        self.parsed.fields[HOUR..].fill(Some(0));
    }

    /// A second zone is ignored, and a third is an error.
    fn new_zone(&mut self) -> Result<(), Refusal> {
        const DOUBLE_ZONE: &str = "Double timezone specification";
        self.zones = self.zones.saturating_add(1);
        match self.zones {
            1 => Ok(()),
            2 => Err(Refusal::Warning(DOUBLE_ZONE)),
            _ => Err(Refusal::Error(DOUBLE_ZONE)),
        }
    }

    fn clock(&mut self) {
        let (cursor, fields) = (&mut self.cursor, &mut self.parsed.fields);
        for field in &mut fields[HOUR..MICRO] {
            *field = cursor.number(2);
            if !cursor.eat(b":.") {
                return;
            }
        }
        fields[MICRO] = cursor.digits(usize::MAX).map(microseconds);
    }

    fn four_digits(&mut self) -> Outcome {
        let (cursor, fields) = (&mut self.cursor, &mut self.parsed.fields);
        match self.times {
            // Unlike other times, it keeps the microseconds.
            0 => fields[HOUR..MICRO].copy_from_slice(&[cursor.number(2), cursor.number(2), Some(0)]),
            1 => fields[YEAR] = cursor.number(4),
            _ => return Err(DOUBLE_TIME),
        }
        self.times += 1;
        Ok(())
    }

    /// So many seconds after the start of 1970.
    fn timestamp(&mut self) -> Result<(), Refusal> {
        (self.has_date, self.times) = (false, 0);
        self.parsed.fields.fill(Some(0));
        self.parsed.has_relative = true;
        self.new_zone()?;
        self.parsed.fields = EPOCH.map(Some);
        self.parsed.set_zone(Zone::Offset(0));
        let sign = if self.cursor.rest.starts_with(b"@-") { -1 } else { 1 };
        let seconds = self.cursor.signed_number(24)?;
        self.add_to_field(SECOND, seconds);
        if self.cursor.eat(b".") {
            let fraction = self.cursor.digits(6).ok_or(NO_DIGITS)?;
            self.parsed.relative.amounts[MICRO] = sign * microseconds(fraction);
        }
        Ok(())
    }

    fn ago(&mut self) {
        let relative = &mut self.parsed.relative;
        // PHP leaves out the microseconds.
        for amount in &mut relative.amounts[..MICRO] {
            *amount = amount.wrapping_neg();
        }
        relative.weekday = relative.weekday.map(|day| if day == 0 { -7 } else { -day });
        if let Some(Counting::WorkingDays(count)) = &mut relative.counting {
            *count = -*count;
        }
    }

    /// Reads "third monday" or "last year", and gives the count. A day that is named in this way starts at midnight.
    fn count_in_words(&mut self) -> i64 {
        const ORDINALS: [&str; 14] = [
            "this", "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eight", "ninth", "tenth",
            "eleventh", "twelfth", "next",
        ];
        let word = self.cursor.word();
        let starts_word =
            |name: &&str| word.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes()));
        let count = match ORDINALS.iter().position(starts_word) {
            Some(position) if ORDINALS[position] == "next" => 1,
            Some(position) => position as i64,
            None => -1,
        };
        let search = if count == 0 { WeekdaySearch::FromToday } else { WeekdaySearch::AfterToday };
        if let Some(Unit::Weekday(_) | Unit::WorkingDay) = self.add(count, search) {
            self.midnight();
        }
        count
    }

    /// Reads a unit, and adds so many of it.
    fn add(&mut self, count: i64, search: WeekdaySearch) -> Option<Unit> {
        self.cursor.skip_spaces();
        let unit = self.cursor.unit()?;
        let relative = self.parsed.relative_mut();
        match unit {
            Unit::Field(field, size) => self.add_to_field(field, count * size),
            Unit::WorkingDay => relative.counting = Some(Counting::WorkingDays(count)),
            Unit::Weekday(day) => {
                (relative.weekday, relative.search) = (Some(day), search);
                self.add_to_field(DAY, if count > 0 { count - 1 } else { count } * 7);
            }
        }
        Some(unit)
    }

    fn add_to_field(&mut self, field: usize, amount: i64) {
        let total = &mut self.parsed.relative.amounts[field];
        match total.checked_add(amount) {
            Some(sum) => *total = sum,
            None => self.parsed.complaints.errors.push((self.offset, OUT_OF_RANGE)),
        }
    }
}

const DOUBLE_TIME: &str = "Double time specification";

fn year(digits: &[u8]) -> i64 {
    if digits.len() < 4 { full_year(leading_number(digits)) } else { leading_number(digits) }
}
