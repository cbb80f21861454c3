//! The Gregorian calendar, for any year, and instants in a time zone.
//!
//! Fields may be any integers. As in PHP, a result that is too large wraps around.

use std::time::{SystemTime, UNIX_EPOCH};

use super::zones::Zone;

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

/// The calendar repeats every 400 years.
pub(super) const CYCLE_DAYS: i64 = 146_097;
/// From the first of March of the year 0. Counting years from March puts the leap day at their end.
const DAYS_BEFORE_1970: i64 = 719_468;

/// The days from the first of March to the start of a later month. Every five months have 153 days.
fn days_before_month(months_since_march: i64) -> i64 {
    (153 * months_since_march + 2) / 5
}

fn days_before_year(year_of_cycle: i64) -> i64 {
    year_of_cycle * 365 + year_of_cycle / 4 - year_of_cycle / 100
}

/// Days since 1970. A month or day out of range carries over.
pub(super) fn day_number(year: i64, month: i64, day: i64) -> i64 {
    let months = month.wrapping_sub(3);
    let year = year.wrapping_add(months.div_euclid(12));
    let day_of_cycle = days_before_year(year.rem_euclid(400)) + days_before_month(months.rem_euclid(12));
    year.div_euclid(400).wrapping_mul(CYCLE_DAYS).wrapping_add(day_of_cycle - DAYS_BEFORE_1970 - 1).wrapping_add(day)
}

pub(super) fn days_in_month(year: i64, month: i64) -> i64 {
    day_number(year, month.wrapping_add(1), 1).wrapping_sub(day_number(year, month, 1))
}

pub(super) fn is_date(year: i64, month: i64, day: i64) -> bool {
    (1..=12).contains(&month) && day >= 1 && (day <= 28 || day <= days_in_month(year, month))
}

/// Sunday is 0.
pub(super) fn weekday(day_number: i64) -> i64 {
    day_number.wrapping_add(4).rem_euclid(7)
}

pub(super) fn to_seconds(hours: i64, minutes: i64, seconds: i64) -> i64 {
    hours.wrapping_mul(3600).wrapping_add(minutes.wrapping_mul(60)).wrapping_add(seconds)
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
        let (days, time) = (seconds.div_euclid(DAY) + DAYS_BEFORE_1970, seconds.rem_euclid(DAY));
        let day_of_cycle = days.rem_euclid(CYCLE_DAYS);
        let leap_days = day_of_cycle / 1460 - day_of_cycle / 36_524 + day_of_cycle / (CYCLE_DAYS - 1);
        let year_of_cycle = (day_of_cycle - leap_days) / 365;
        let days_since_march = day_of_cycle - days_before_year(year_of_cycle);
        let months_since_march = (5 * days_since_march + 2) / 153;
        let is_next_year = months_since_march >= 10;
        Self {
            year: days.div_euclid(CYCLE_DAYS) * 400 + year_of_cycle + i64::from(is_next_year),
            month: months_since_march + if is_next_year { -9 } else { 3 },
            day: days_since_march - days_before_month(months_since_march) + 1,
            hour: time / 3600,
            minute: time / 60 % 60,
            second: time % 60,
        }
    }

    pub fn from_fields([year, month, day, hour, minute, second]: [i64; 6]) -> Self {
        Self { year, month, day, hour, minute, second }
    }

    /// From the year to the second. Those that are missing are taken from `base`, which is not asked for otherwise.
    #[inline]
    pub fn filled(fields: &[Option<i64>], base: impl FnOnce() -> Self) -> Self {
        let is_complete = fields[..6].iter().all(Option::is_some);
        let base = if is_complete { [0; 6] } else { base().fields() };
        Self::from_fields(std::array::from_fn(|field| fields[field].unwrap_or(base[field])))
    }

    pub fn fields(self) -> [i64; 6] {
        [self.year, self.month, self.day, self.hour, self.minute, self.second]
    }

    pub fn day_number(self) -> i64 {
        day_number(self.year, self.month, self.day)
    }

    pub fn seconds(self) -> i64 {
        self.day_number().wrapping_mul(DAY).wrapping_add(to_seconds(self.hour, self.minute, self.second))
    }

    pub fn normalized(self) -> Self {
        Self::from_seconds(self.seconds())
    }

    pub fn weekday(self) -> i64 {
        weekday(self.day_number())
    }

    /// Monday is 1, and Sunday 7.
    pub fn iso_weekday(self) -> i64 {
        (self.weekday() + 6) % 7 + 1
    }

    /// From 0.
    pub fn day_of_year(self) -> i64 {
        self.day_number() - day_number(self.year, 1, 1)
    }

    /// The year and number of the ISO week, which are those of its Thursday.
    pub fn iso_week(self) -> (i64, i64) {
        let thursday = self.day_number() + 4 - self.iso_weekday();
        let has_begun = |year| day_number(year, 1, 1) <= thursday;
        let year = [self.year + 1, self.year].into_iter().find(|&year| has_begun(year)).unwrap_or(self.year - 1);
        (year, (thursday - day_number(year, 1, 1)) / 7 + 1)
    }
}

/// The day of January, perhaps far out of range, that an ISO week and day stand for.
pub(super) fn iso_day_of_january(year: i64, week: i64, day: i64) -> i64 {
    let first_monday = 4 - (weekday(day_number(year, 1, 4)) + 6) % 7;
    week.wrapping_mul(7).wrapping_add(day).wrapping_add(first_monday - 8)
}

#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub seconds: i64,
    pub micros: i64,
    pub zone: Zone,
}

impl Moment {
    pub fn now(zone: Zone) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { seconds: now.as_secs() as i64, micros: now.subsec_micros().into(), zone }
    }

    pub fn at(seconds: i64, zone: Zone) -> Self {
        Self { seconds, micros: 0, zone }
    }

    /// What moments are ordered by.
    pub fn instant(self) -> (i64, i64) {
        (self.seconds, self.micros)
    }

    pub fn offset(self) -> i64 {
        self.zone.offset_at(self.seconds)
    }

    pub fn civil(self) -> Civil {
        Civil::from_seconds(self.seconds.wrapping_add(self.offset()))
    }

    pub fn is_summer(self) -> bool {
        self.zone.is_summer_at(self.seconds)
    }

    /// Sets the clock on the wall. A time that it shows twice stays in this moment's season.
    pub fn with_clock(self, wall_seconds: i64) -> Self {
        Self { seconds: self.zone.instant_of(wall_seconds, || Some(self.is_summer())), ..self }
    }

    pub fn with_civil(self, civil: Civil) -> Self {
        self.with_clock(civil.seconds())
    }

    pub fn later_by(self, seconds: i64, micros: i64) -> Self {
        let micros = self.micros.wrapping_add(micros);
        let seconds = self.seconds.wrapping_add(seconds).wrapping_add(micros.div_euclid(MICROS));
        Self { seconds, micros: micros.rem_euclid(MICROS), ..self }
    }
}
