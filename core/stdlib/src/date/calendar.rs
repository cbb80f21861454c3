//! The Gregorian calendar, for any year, and instants in a time zone.

use jiff::civil::{Date, date};

use super::zone::Zone;

pub(super) const DAY: i64 = 86_400;
pub(super) const MICROS: i64 = 1_000_000;
pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The calendar repeats every 400 years, which lets jiff's 20,000 years stand for all of PHP's.
const CYCLE_DAYS: i64 = 146_097;
const EPOCH: Date = date(1970, 1, 1);
/// Fields are cut to this size, so that no sum or product of them overflows.
const GREATEST_FIELD: i64 = 1 << 38;

pub(super) fn bounded(field: i64) -> i64 {
    field.clamp(-GREATEST_FIELD, GREATEST_FIELD)
}

/// Days since 1970. A month or day out of range carries over.
pub(super) fn day_number(year: i64, month: i64, day: i64) -> i64 {
    let months = bounded(year) * 12 + bounded(month) - 1;
    let year = months.div_euclid(12);
    let first = date(year.rem_euclid(400) as i16, months.rem_euclid(12) as i8 + 1, 1);
    first.duration_since(EPOCH).as_hours() / 24 + year.div_euclid(400) * CYCLE_DAYS + bounded(day) - 1
}

pub(super) fn days_in_month(year: i64, month: i64) -> i64 {
    day_number(year, month + 1, 1) - day_number(year, month, 1)
}

/// Sunday is 0.
pub(super) fn weekday(day_number: i64) -> i64 {
    (day_number + 4).rem_euclid(7)
}

/// What a clock and a calendar on the wall show.
#[derive(Clone, Copy)]
pub(super) struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
}

impl Civil {
    pub fn from_seconds(seconds: i64) -> Self {
        let (days, time) = (seconds.div_euclid(DAY), seconds.rem_euclid(DAY));
        let date = EPOCH.saturating_add(jiff::SignedDuration::from_hours(days.rem_euclid(CYCLE_DAYS) * 24));
        Self {
            year: i64::from(date.year()) + days.div_euclid(CYCLE_DAYS) * 400,
            month: date.month().into(),
            day: date.day().into(),
            hour: time / 3600,
            minute: time / 60 % 60,
            second: time % 60,
        }
    }

    pub fn day_number(self) -> i64 {
        day_number(self.year, self.month, self.day)
    }

    pub fn seconds(self) -> i64 {
        let time = bounded(self.hour) * 3600 + bounded(self.minute) * 60 + bounded(self.second);
        self.day_number().saturating_mul(DAY).saturating_add(time)
    }

    pub fn normalized(self) -> Self {
        Self::from_seconds(self.seconds())
    }

    pub fn weekday(self) -> i64 {
        weekday(self.day_number())
    }

    /// From 0.
    pub fn day_of_year(self) -> i64 {
        self.day_number() - day_number(self.year, 1, 1)
    }

    /// The year and number of the ISO week, which are those of its Thursday.
    pub fn iso_week(self) -> (i64, i64) {
        let thursday = Self { day: self.day + 3 - (self.weekday() + 6) % 7, ..self }.normalized();
        (thursday.year, thursday.day_of_year() / 7 + 1)
    }
}

/// The day of January, perhaps far out of range, that an ISO week and day stand for.
pub(super) fn iso_day_of_january(year: i64, week: i64, day: i64) -> i64 {
    let first_monday = 4 - (weekday(day_number(year, 1, 4)) + 6) % 7;
    first_monday + (bounded(week) - 1) * 7 + bounded(day) - 1
}

#[derive(Clone)]
pub(super) struct Moment {
    pub seconds: i64,
    pub micros: i64,
    pub zone: Zone,
}

impl Moment {
    pub fn now(zone: Zone) -> Self {
        let now = jiff::Timestamp::now();
        Self { seconds: now.as_second(), micros: now.subsec_microsecond().into(), zone }
    }

    pub fn offset(&self) -> i64 {
        self.zone.offset_at(self.seconds)
    }

    pub fn civil(&self) -> Civil {
        Civil::from_seconds(self.seconds.saturating_add(self.offset()))
    }

    pub fn is_summer(&self) -> bool {
        self.zone.is_summer_at(self.seconds)
    }

    /// Sets the clock on the wall. A time that it shows twice stays in this moment's season.
    pub fn with_civil(&self, civil: Civil) -> Self {
        Self { seconds: self.zone.instant_of(civil.seconds(), Some(self.is_summer())), ..self.clone() }
    }

    pub fn later_by(mut self, seconds: i64, micros: i64) -> Self {
        let micros = self.micros.saturating_add(micros);
        self.seconds = self.seconds.saturating_add(seconds).saturating_add(micros.div_euclid(MICROS));
        self.micros = micros.rem_euclid(MICROS);
        self
    }
}
