//! What a text says about a time, and how that changes a moment.

use jitlab_vm::{Array, Value};

use super::calendar::{Civil, Moment, bounded, days_in_month, weekday};
use super::zone::Zone;
use crate::record;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum WeekdaySearch {
    /// "next monday".
    #[default]
    AfterToday,
    /// "monday".
    FromToday,
    /// "monday next week".
    WithinWeek,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MonthAnchor {
    FirstDay,
    LastDay,
    /// "second friday of" counts from the month's first day, and "last friday of" back from the next month's.
    Weekday {
        months_ahead: i64,
    },
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Relative {
    /// Years, months, days, hours, minutes, seconds and microseconds.
    pub amounts: [i64; 7],
    /// From 0 for Sunday. "Ago" makes it negative, and Sunday -7.
    pub weekday: Option<i64>,
    pub search: WeekdaySearch,
    pub working_days: Option<i64>,
    pub anchor: Option<MonthAnchor>,
}

pub(super) const UNITS: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "fraction"];
pub(super) const YEAR: usize = 0;
pub(super) const MONTH: usize = 1;
pub(super) const DAY: usize = 2;
pub(super) const HOUR: usize = 3;
pub(super) const MINUTE: usize = 4;
pub(super) const SECOND: usize = 5;
pub(super) const MICRO: usize = 6;

/// Indexed like [`UNITS`].
pub(super) const EPOCH: [i64; 7] = [1970, 1, 1, 0, 0, 0, 0];

impl Relative {
    fn days_to_weekday(&self, wanted: i64, today: i64) -> i64 {
        let sunday_last = |day| if day == 0 { 7 } else { day };
        let ahead = (wanted - today).rem_euclid(7);
        match self.search {
            WeekdaySearch::WithinWeek => sunday_last(wanted) - sunday_last(today),
            _ if wanted < 0 => -wanted - today - 7,
            WeekdaySearch::AfterToday if ahead == 0 && self.amounts[DAY] >= 0 => 7,
            _ => ahead,
        }
    }

    /// The calendar's part of the change.
    fn move_date(&self, mut civil: Civil) -> Civil {
        let [years, mut months, days, ..] = self.amounts.map(bounded);
        match self.anchor {
            Some(MonthAnchor::Weekday { months_ahead }) => {
                (civil.day, civil.month) = (1, civil.month + std::mem::take(&mut months) + months_ahead);
            }
            Some(_) => civil.day = 1,
            None => {}
        }
        civil.day += self.weekday.map_or(0, |wanted| self.days_to_weekday(wanted, civil.weekday()));
        civil = civil.normalized();
        (civil.year, civil.month, civil.day) = (civil.year + years, civil.month + months, civil.day + days);
        match self.anchor {
            Some(MonthAnchor::FirstDay) => civil.day = 1,
            Some(MonthAnchor::LastDay) => civil.day = days_in_month(civil.year, civil.month),
            _ => {}
        }
        civil.day += self.working_days.map_or(0, |count| days_for_working_days(civil.day_number(), count));
        civil
    }

    fn seconds(&self) -> i64 {
        let [.., hours, minutes, seconds, _] = self.amounts;
        (bounded(hours) * 3600 + bounded(minutes) * 60).saturating_add(seconds)
    }

    /// The whole change, with hours that are those of the clock on the wall. Gives the microseconds too.
    pub fn move_clock(&self, civil: Civil, micros: i64) -> (Civil, i64) {
        let wall = Moment { seconds: self.move_date(civil).seconds(), micros, zone: Zone::Offset(0) };
        let moved = wall.later_by(self.seconds(), self.amounts[MICRO]);
        (moved.civil(), moved.micros)
    }

    /// The whole change, with hours that really pass.
    pub fn elapse(&self, start: &Moment) -> Moment {
        let moment = if self.amounts[..HOUR] == [0; 3] {
            start.clone()
        } else {
            start.with_civil(self.move_date(start.civil()))
        };
        moment.later_by(self.seconds(), self.amounts[MICRO])
    }
}

fn days_for_working_days(start: i64, count: i64) -> i64 {
    let is_weekend = |days: i64| matches!(weekday(start + days), 0 | 6);
    let step = if count < 0 { -1 } else { 1 };
    let weeks = (count - step) / 5;
    let (mut days, mut left) = (weeks * 7, (count - weeks * 5).abs());
    while left > 0 || is_weekend(days) {
        days += step;
        left -= i64::from(!is_weekend(days));
    }
    days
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
}

#[derive(Clone, Default)]
pub(super) struct Parsed {
    /// Indexed like [`UNITS`].
    pub fields: [Option<i64>; 7],
    pub zone: Option<Zone>,
    pub relative: Relative,
    /// Whether a phrase gave a date, a time or a zone. "Tomorrow" sets fields, and gives none.
    pub is_absolute: bool,
    pub complaints: Complaints,
}

impl Parsed {
    pub fn set_timestamp(&mut self, seconds: i64, micros: i64) {
        self.fields = EPOCH.map(Some);
        self.relative.amounts[SECOND] = seconds;
        self.relative.amounts[MICRO] = micros;
        self.zone = Some(Zone::Offset(0));
    }

    pub fn zero_unset_time(&mut self) {
        self.fields[HOUR..].iter_mut().for_each(|field| *field = field.or(Some(0)));
    }

    pub fn at_midnight_if_only_a_date(mut self) -> Self {
        if self.fields[MONTH].is_some() {
            self.zero_unset_time();
        }
        self
    }

    pub fn warn_if_impossible(&mut self, offset: usize) {
        let [year, month, day, hour, minute, second, _] = self.fields;
        if hour > Some(23) || minute > Some(59) || second > Some(59) {
            self.complaints.warnings.push((offset, "The parsed time was invalid"));
        }
        if let Some((month, day)) = month.zip(day)
            && !((1..=12).contains(&month) && (1..=days_in_month(year.unwrap_or(2000), month)).contains(&day))
        {
            self.complaints.warnings.push((offset, "The parsed date was invalid"));
        }
    }

    /// Takes what the text leaves open from `base`, in whose zone the fields are read.
    pub fn modify(&self, base: &Moment) -> Moment {
        self.place(base, &base.zone, Some(base.is_summer()))
    }

    fn place(&self, base: &Moment, zone: &Zone, was_summer: Option<bool>) -> Moment {
        let (now, [year, month, day, hour, minute, second, micros]) = (base.civil(), self.fields);
        let civil = Civil {
            year: year.unwrap_or(now.year),
            month: month.unwrap_or(now.month),
            day: day.unwrap_or(now.day),
            hour: hour.unwrap_or(now.hour),
            minute: minute.unwrap_or(now.minute),
            second: second.unwrap_or(now.second),
        };
        let (civil, micros) = self.relative.move_clock(civil, micros.unwrap_or(base.micros));
        Moment { seconds: zone.instant_of(civil.seconds(), was_summer), micros, zone: zone.clone() }
    }

    /// A new moment, in the text's own zone if it names one. What the text leaves open is read off the clock of `now`,
    /// even if that is in another zone.
    pub fn resolve(&self, mut now: Moment) -> Moment {
        let has_fields = self.fields.iter().any(Option::is_some);
        if has_fields {
            now.micros = 0;
        }
        let zone = self.zone.as_ref().unwrap_or(&now.zone);
        if !has_fields && self.relative == Relative::default() && zone.offset_at(now.seconds) == now.offset() {
            return Moment { zone: zone.clone(), ..now };
        }
        // A text that names its zone means the first of two times that the clocks repeat.
        self.place(&now, zone, self.zone.as_ref().map(|_| true))
    }

    /// As `date_parse` gives it.
    pub fn to_array(&self) -> Array {
        let or_false = |value: Option<Value>| value.unwrap_or(Value::FALSE);
        let mut entries: Vec<_> =
            UNITS.into_iter().zip(self.fields.map(|field| or_false(field.map(Value::from)))).collect();
        entries[MICRO].1 = or_false(self.fields[MICRO].map(|micros| (micros as f64 / 1e6).into()));
        entries.extend(self.complaints.entries());
        entries.push(("is_localtime", self.zone.is_some().into()));
        if let Some(zone) = &self.zone {
            let (name, is_summer) = (Value::from(&*zone.name()), zone.is_summer_at(0));
            let offset =
                [("zone", (zone.offset_at(0) - 3600 * i64::from(is_summer)).into()), ("is_dst", is_summer.into())];
            entries.push(("zone_type", zone.kind().into()));
            match zone {
                Zone::Offset(_) => entries.extend(offset),
                Zone::Abbreviation { .. } => entries.extend(offset.into_iter().chain([("tz_abbr", name)])),
                Zone::Named(_) => entries.push(("tz_id", name)),
            }
        }
        let Relative { amounts, weekday, working_days, anchor, .. } = self.relative;
        if self.relative != Relative::default() {
            let others = [
                weekday.map(|day| ("weekday", day.into())),
                working_days.map(|count| ("weekdays", count.into())),
                (anchor == Some(MonthAnchor::FirstDay)).then_some(("first_day_of_month", Value::TRUE)),
                (anchor == Some(MonthAnchor::LastDay)).then_some(("last_day_of_month", Value::TRUE)),
            ];
            let amounts = UNITS.into_iter().zip(amounts.map(Value::from)).take(MICRO);
            entries.push(("relative", record(amounts.chain(others.into_iter().flatten())).into()));
        }
        record(entries)
    }
}
