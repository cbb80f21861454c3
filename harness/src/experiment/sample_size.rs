//! How many rounds of timed processes each heat needs after the pilot.
//!
//! It depends on how much the pilot varied and not on what it found, so stopping favours no verdict.

use crate::cli::measuring::MAX_PROCESSES;
use crate::results::Precision;

/// What the pilot showed of one heat.
pub(super) struct Pilot {
    /// Half the width of its widest interval, as a share.
    pub(super) margin: f64,
    /// Of all its rounds.
    pub(super) seconds: f64,
}

/// The rounds of each heat, the pilot's among them. If the budget is short, every heat gets the same share of its wish.
pub(super) fn rounds(pilots: &[Pilot], pilot_rounds: u32, precision: Precision) -> Vec<u32> {
    let done = f64::from(pilot_rounds);
    let wish = |pilot: &Pilot| {
        let needed = done * (100.0 * pilot.margin / precision.percent).powi(2);
        (needed.ceil().min(MAX_PROCESSES.into()) - done).max(0.0)
    };
    let seconds_left = f64::from(precision.budget_seconds) - pilots.iter().map(|pilot| pilot.seconds).sum::<f64>();
    let seconds_wished: f64 = pilots.iter().map(|pilot| wish(pilot) * pilot.seconds / done).sum();
    let share = if seconds_wished > seconds_left { seconds_left.max(0.0) / seconds_wished } else { 1.0 };
    pilots.iter().map(|pilot| pilot_rounds + (wish(pilot) * share) as u32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_grow_with_the_square_of_the_margin_until_the_budget_is_spent() {
        let pilots = [0.125, 0.25, 0.5].map(|margin| Pilot { margin, seconds: 5.0 });
        let within = |budget_seconds| rounds(&pilots, 10, Precision { percent: 12.5, budget_seconds });
        assert_eq!(within(1000), [10, 40, 160]);
        assert_eq!(within(60), [10, 25, 85]);
        assert_eq!(within(3), [10, 10, 10]);
    }
}
