//! What a text says about a time, and how that changes a moment.

mod cursor;
pub(super) mod free_text;
pub(super) mod from_format;
mod grammar;
pub(super) mod iso_interval;

use jitlab_vm::{Array, Str, Value};

pub(super) use self::cursor::Cursor;
use super::calendar::{Civil, Moment};
use super::relative::{Counting, HOUR, MICRO, MonthEnd, Relative, UNITS};
use super::zones::Zone;
use crate::record;

/// The error is a message.
type Outcome<T = ()> = Result<T, &'static str>;

/// Indexed like [`UNITS`].
const EPOCH: [i64; 7] = [1970, 1, 1, 0, 0, 0, 0];

/// The year that two digits stand for.
pub(super) fn full_year(year: i64) -> i64 {
    match year {
        0..70 => year + 2000,
        70..100 => year + 1900,
        _ => year,
    }
}

/// Strips what C calls spaces, but always leaves a byte.
fn trim(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t'..=b'\r', rest @ ..] | [rest @ .., b' ' | b'\t'..=b'\r'] = text
        && !rest.is_empty()
    {
        text = rest;
    }
    text
}

/// Messages, each with the offset in the text that it is about.
#[derive(Clone, Default)]
pub(super) struct Complaints {
    pub warnings: Vec<(usize, &'static str)>,
    pub errors: Vec<(usize, &'static str)>,
}

impl Complaints {
    pub fn entries(&self) -> [(&'static str, Value); 4] {
        let by_offset = |messages: &[(usize, &str)]| {
            let mut array = Array::new();
            messages.iter().for_each(|&(offset, message)| array.insert(offset as i64, message));
            Value::from(array)
        };
        [
            ("warning_count", self.warnings.len().into()),
            ("warnings", by_offset(&self.warnings)),
            ("error_count", self.errors.len().into()),
            ("errors", by_offset(&self.errors)),
        ]
    }

    /// Where the first error in `text` is, and its message.
    pub fn first_error(&self, text: &[u8]) -> Option<(String, &'static str)> {
        let &(offset, message) = self.errors.first()?;
        let character = Str::byte(trim(text).get(offset).copied().unwrap_or(b' '));
        let text = Str::from(super::up_to_nul(text));
        Some((format!("({text}) at position {offset} ({character})"), message))
    }
}

#[derive(Default)]
pub(super) struct Parsed {
    /// Indexed like [`UNITS`].
    fields: [Option<i64>; 7],
    pub zone: Option<Zone>,
    /// Whether it tried to, even if the name is unknown.
    names_zone: bool,
    pub relative: Relative,
    /// Whether any phrase was relative, even one that changes nothing.
    has_relative: bool,
    /// Whether a phrase gave a date, a time or a zone. "Tomorrow" sets fields, and gives none.
    pub is_absolute: bool,
    /// A new moment then starts at midnight.
    is_only_a_date: bool,
    pub complaints: Complaints,
}

impl Parsed {
    fn relative_mut(&mut self) -> &mut Relative {
        self.has_relative = true;
        &mut self.relative
    }

    fn set_zone(&mut self, zone: Zone) {
        (self.zone, self.names_zone) = (Some(zone), true);
    }

    fn read_zone(&mut self, cursor: &mut Cursor) -> Outcome {
        self.names_zone = true;
        self.zone = Some(cursor.zone().ok_or("The timezone could not be found in the database")?);
        Ok(())
    }

    fn check_time(&mut self, offset: usize) {
        let is_below = |(field, limit): (&Option<i64>, i64)| field.is_some_and(|field| (0..limit).contains(&field));
        if !self.fields[HOUR..].iter().zip([24, 60, 60]).all(is_below) {
            self.complaints.warnings.push((offset, "The parsed time was invalid"));
        }
    }

    pub fn is_valid(&self) -> bool {
        self.complaints.errors.is_empty()
    }

    /// Takes what the text leaves open from `base`. The text's zone is ignored, unless it is that of a timestamp.
    pub fn modify(&self, mut base: Moment) -> Moment {
        if self.fields == EPOCH.map(Some) && self.zone == Some(Zone::Offset(0)) {
            base.zone = Zone::Offset(0);
        }
        let civil = Civil::filled(&self.fields, || base.civil());
        let (wall_seconds, micros) = self.relative.move_clock(civil, self.fields[MICRO].unwrap_or(base.micros));
        Moment { micros, ..base.with_clock(wall_seconds) }
    }

    /// A new moment, in the text's own zone if it names one, and otherwise in `zone`. What the text leaves open is read
    /// off the clock of `now`, even if that is in another zone.
    pub fn resolve(&self, zone: Zone, now: impl Fn(Zone) -> Moment) -> Moment {
        let own_zone = self.zone.unwrap_or(zone);
        let mut fields = self.fields;
        if self.is_only_a_date {
            fields[HOUR..].fill(Some(0));
        }
        let (civil, micros) = if fields.iter().any(Option::is_some) {
            (Civil::filled(&fields, || now(zone).civil()), fields[MICRO].unwrap_or(0))
        } else {
            let now = now(zone);
            if !self.has_relative && (own_zone == zone || own_zone.offset_at(now.seconds) == now.offset()) {
                return Moment { zone: own_zone, ..now };
            }
            (now.civil(), now.micros)
        };
        let (wall_seconds, micros) = self.relative.move_clock(civil, micros);
        // A text that names its zone means the first of two times that the clocks repeat.
        let seconds = own_zone.instant_of(wall_seconds, || self.zone.map(|_| true));
        Moment { seconds, micros, zone: own_zone }
    }

    /// As `date_parse` gives it.
    pub fn to_array(&self) -> Array {
        let mut fields = self.fields.map(|field| field.map_or(Value::FALSE, Value::from));
        if let Some(micros) = self.fields[MICRO] {
            fields[MICRO] = (micros as f64 / 1e6).into();
        }
        let mut array = record(UNITS.into_iter().zip(fields).chain(self.complaints.entries()));
        array.insert_named("is_localtime", self.names_zone);
        if self.names_zone {
            array.insert_named("zone_type", self.zone.map_or(0, Zone::kind));
        }
        if let Some(zone) = self.zone {
            describe_zone(zone, &mut array);
        }
        if self.has_relative {
            array.insert_named("relative", describe_relative(&self.relative));
        }
        array
    }
}

fn describe_zone(zone: Zone, array: &mut Array) {
    if !matches!(zone, Zone::Named(_)) {
        let is_summer = zone.is_summer_at(0);
        array.insert_named("zone", zone.offset_at(0) - 3600 * i64::from(is_summer));
        array.insert_named("is_dst", is_summer);
    }
    if matches!(zone, Zone::Abbreviation(_) | Zone::UTC) {
        array.insert_named("tz_abbr", &zone.name()[..]);
    }
    if matches!(zone, Zone::Named(_)) {
        array.insert_named("tz_id", &zone.name()[..]);
    }
}

fn describe_relative(relative: &Relative) -> Array {
    let mut array = record(UNITS.into_iter().zip(relative.amounts.map(Value::from)).take(MICRO));
    if let Some(day) = relative.weekday {
        array.insert_named("weekday", day);
    }
    if let Some(Counting::WorkingDays(count)) = relative.counting {
        array.insert_named("weekdays", count);
    }
    match relative.month_end {
        Some(MonthEnd::FirstDay) => array.insert_named("first_day_of_month", true),
        Some(MonthEnd::LastDay) => array.insert_named("last_day_of_month", true),
        None => {}
    }
    array
}
