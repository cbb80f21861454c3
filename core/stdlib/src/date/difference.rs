//! The difference between two moments, in years down to microseconds, as `DateTime::diff` counts it.

use super::calendar::{DAY as SECONDS_IN_DAY, MICROS, Moment, day_number, days_in_month};
use super::relative::{DAY, HOUR, MICRO, MINUTE, MONTH, SECOND, YEAR};
use super::zones::Zone;

pub(super) struct Difference {
    /// Indexed like [`super::relative::UNITS`].
    pub amounts: [i64; 7],
    pub is_inverted: bool,
    /// The whole difference, in whole days.
    pub days: i64,
}

fn fields(moment: Moment) -> [i64; 7] {
    let civil = moment.civil();
    [civil.year, civil.month, civil.day, civil.hour, civil.minute, civil.second, moment.micros]
}

impl Difference {
    pub fn between(from: Moment, to: Moment) -> Self {
        // In one place, PHP goes by the clocks on the wall, and then corrects for their changes.
        let is_local = matches!(from.zone, Zone::Named(_)) && from.zone == to.zone;
        let (from_fields, to_fields) = (fields(from), fields(to));
        let is_inverted = if is_local { to_fields < from_fields } else { to.instant() < from.instant() };
        let (early, late) = if is_inverted { (to, from) } else { (from, to) };
        let (start, end) = if is_inverted { (to_fields, from_fields) } else { (from_fields, to_fields) };
        let shift = late.offset() - early.offset();
        let elapsed = late.seconds.saturating_sub(early.seconds);
        let date = |fields: [i64; 7]| day_number(fields[YEAR], fields[MONTH], fields[DAY]);
        let days = if is_local || (shift == 0 && early.zone.kind() != 3 && late.zone.kind() != 3) {
            date(end) - date(start) - i64::from(end[HOUR..] < start[HOUR..])
        } else {
            elapsed / SECONDS_IN_DAY
        };
        let mut difference = Self { amounts: std::array::from_fn(|unit| end[unit] - start[unit]), is_inverted, days };
        if !is_local {
            difference.amounts[SECOND] -= shift;
        } else if elapsed < 0 {
            // In the hour that repeats, the moment that the clock shows first is the later one.
            difference.amounts[HOUR..MICRO].copy_from_slice(&[0, 0, elapsed.saturating_neg()]);
            difference.is_inverted = !is_inverted;
        }
        difference.carry(if difference.is_inverted { start } else { end });
        if is_local && from.zone != Zone::UTC {
            difference.correct_for_clock_change(early, late);
        }
        difference
    }

    /// Brings each amount into its range. Days are borrowed from the months beside `base`.
    fn carry(&mut self, base: [i64; 7]) {
        let carry = |amounts: &mut [i64; 7], unit: usize, size: i64| {
            amounts[unit - 1] += amounts[unit].div_euclid(size);
            amounts[unit] = amounts[unit].rem_euclid(size);
        };
        for (unit, size) in [(MICRO, MICROS), (SECOND, 60), (MINUTE, 60), (HOUR, 24)] {
            carry(&mut self.amounts, unit, size);
        }
        let mut borrowed = 0;
        while self.amounts[DAY] < 0 {
            let month = if self.is_inverted { base[MONTH] + borrowed } else { base[MONTH] - 1 - borrowed };
            self.amounts[DAY] += days_in_month(base[YEAR], month);
            borrowed += 1;
        }
        self.amounts[MONTH] -= borrowed;
        carry(&mut self.amounts, MONTH, 12);
    }

    /// Whole days stay those of the calendar, and the hours after the last of them become those that really pass.
    fn correct_for_clock_change(&mut self, early: Moment, late: Moment) {
        let shift = late.offset() - early.offset();
        let elapsed = late.seconds.saturating_sub(early.seconds);
        let on_wall = elapsed.saturating_add(shift);
        let is_in_last_day = match (early.is_summer(), late.is_summer()) {
            (true, false) => on_wall < SECONDS_IN_DAY,
            (false, true) => late.zone.last_transition(late.seconds).is_some_and(|change| {
                let day_ends_in_gap =
                    (change + 1..=change + shift).contains(&early.seconds.saturating_add(SECONDS_IN_DAY));
                !day_ends_in_gap && on_wall % SECONDS_IN_DAY > late.seconds - change
            }),
            _ => {
                if elapsed >= SECONDS_IN_DAY && is_about_to_repeat(early, late) {
                    self.amounts[DAY] -= 1;
                    self.amounts[HOUR] = 24;
                }
                false
            }
        };
        if is_in_last_day {
            self.amounts[HOUR] -= shift / 3600;
            self.amounts[MINUTE] -= shift % 3600 / 60;
        }
    }
}

/// Whether `late` is in the first pass of an hour that repeats. PHP notices that only west of Greenwich.
fn is_about_to_repeat(early: Moment, late: Moment) -> bool {
    let probe = late.seconds.saturating_sub(late.offset());
    let repeated = early.offset() - late.zone.offset_at(probe);
    late.zone.last_transition(probe).is_some_and(|change| (change - repeated..change).contains(&late.seconds))
}
