//! A change to a date, as "+1 month", "last friday of" or an interval describes it.

use super::calendar::{Civil, DAY as SECONDS_IN_DAY, Moment, to_seconds, weekday};
use super::zones::Zone;

pub(super) const UNITS: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "fraction"];
pub(super) const YEAR: usize = 0;
pub(super) const MONTH: usize = 1;
pub(super) const DAY: usize = 2;
pub(super) const HOUR: usize = 3;
pub(super) const MINUTE: usize = 4;
pub(super) const SECOND: usize = 5;
pub(super) const MICRO: usize = 6;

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
pub(super) enum MonthEnd {
    FirstDay,
    LastDay,
}

/// A text has at most one of these: a later one takes the place of an earlier.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counting {
    /// "3 weekdays".
    WorkingDays(i64),
    /// "second friday of" counts from the month's first day, and "last friday of" back from the next month's.
    FromMonth { months_ahead: i64 },
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Relative {
    /// Indexed like [`UNITS`].
    pub amounts: [i64; 7],
    /// From 0 for Sunday. "Ago" makes it negative, and Sunday -7.
    pub weekday: Option<i64>,
    pub search: WeekdaySearch,
    pub counting: Option<Counting>,
    pub month_end: Option<MonthEnd>,
}

impl Relative {
    pub fn of(amounts: [i64; 7]) -> Self {
        Self { amounts, ..Self::default() }
    }

    /// Whether it names days of the week, as "next monday" and "3 weekdays" do. Such a step cannot be taken backwards.
    pub fn names_weekdays(&self) -> bool {
        self.weekday.is_some() || self.counting.is_some()
    }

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

    fn go_to_month_end(&self, civil: &mut Civil) {
        match self.month_end {
            Some(MonthEnd::FirstDay) => civil.day = 1,
            Some(MonthEnd::LastDay) => (civil.month, civil.day) = (civil.month.wrapping_add(1), 0),
            None => {}
        }
    }

    /// The years, months and days of the change, and its search for a day of the week.
    fn move_date(&self, mut civil: Civil) -> Civil {
        let [years, mut months, days, ..] = self.amounts;
        if let Some(Counting::FromMonth { months_ahead }) = self.counting {
            civil.month = civil.month.wrapping_add(months).wrapping_add(months_ahead);
            (civil.day, months) = (1, 0);
        }
        self.go_to_month_end(&mut civil);
        if let Some(wanted) = self.weekday {
            civil = civil.normalized();
            civil.day += self.days_to_weekday(wanted, civil.weekday());
        }
        if years != 0 || months != 0 || self.month_end.is_some() {
            civil = civil.normalized();
        }
        civil.year = civil.year.wrapping_add(years);
        civil.month = civil.month.wrapping_add(months);
        civil.day = civil.day.wrapping_add(days);
        self.go_to_month_end(&mut civil);
        civil
    }

    fn seconds(&self) -> i64 {
        to_seconds(self.amounts[HOUR], self.amounts[MINUTE], self.amounts[SECOND])
    }

    /// The whole change, with hours that are those of the clock on the wall. Gives that clock's seconds since 1970, and
    /// its microseconds.
    pub fn move_clock(&self, civil: Civil, micros: i64) -> (i64, i64) {
        let wall = Moment { seconds: self.move_date(civil).seconds(), micros, zone: Zone::Offset(0) };
        let mut wall = wall.later_by(self.seconds(), self.amounts[MICRO]);
        if let Some(Counting::WorkingDays(count)) = self.counting {
            let days = days_for_working_days(wall.seconds.div_euclid(SECONDS_IN_DAY), count);
            wall = wall.later_by(days.wrapping_mul(SECONDS_IN_DAY), 0);
        }
        wall.instant()
    }

    /// As [`Self::move_clock`], from one moment to another.
    pub fn apply(&self, start: Moment) -> Moment {
        let (wall_seconds, micros) = self.move_clock(start.civil(), start.micros);
        Moment { micros, ..start.with_clock(wall_seconds) }
    }

    /// The whole change, with hours that really pass.
    pub fn elapse(&self, start: Moment) -> Moment {
        let keeps_date = self.amounts[..HOUR] == [0; 3];
        let moment = if keeps_date { start } else { start.with_civil(self.move_date(start.civil())) };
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
