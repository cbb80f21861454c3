//! How many rounds of timed processes each heat needs after the pilot.
//!
//! It depends on how much the pilot varied and not on what it found, so stopping favours no verdict.

use crate::cli::measuring::MAX_PROCESSES;
use crate::results::Precision;
use crate::statistics::Ratio;

/// What the pilot showed of one heat.
pub(super) struct Pilot {
    /// Of each configuration against the heat's first.
    pub(super) speedups: Vec<Ratio>,
    /// Of all its rounds.
    pub(super) seconds: f64,
}

impl Pilot {
    /// The fewest rounds with which every interval is expected to be within `percent`.
    fn rounds_needed(&self, pilot_rounds: u32, percent: f64) -> u32 {
        let is_enough = |&rounds: &u32| {
            let margin = |speedup: &Ratio| speedup.expected_margin(pilot_rounds as usize, rounds as usize);
            self.speedups.iter().filter_map(margin).all(|margin| 100.0 * margin <= percent)
        };
        (pilot_rounds..MAX_PROCESSES).find(is_enough).unwrap_or(MAX_PROCESSES)
    }
}

/// The rounds of each heat, the pilot's among them. If the budget is short, every heat gets the same share of its wish.
pub(super) fn rounds(pilots: &[Pilot], pilot_rounds: u32, precision: Precision) -> Vec<u32> {
    let extra_rounds = |pilot: &Pilot| f64::from(pilot.rounds_needed(pilot_rounds, precision.percent) - pilot_rounds);
    let wishes = Vec::from_iter(pilots.iter().map(extra_rounds));
    let seconds_left = f64::from(precision.budget_seconds) - pilots.iter().map(|pilot| pilot.seconds).sum::<f64>();
    let seconds_wished: f64 =
        pilots.iter().zip(&wishes).map(|(pilot, wish)| wish * pilot.seconds / f64::from(pilot_rounds)).sum();
    let share = if seconds_wished > seconds_left { seconds_left.max(0.0) / seconds_wished } else { 1.0 };
    wishes.iter().map(|wish| pilot_rounds + (wish * share) as u32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::median;
    use crate::statistics::simulated::gaussian;

    #[test]
    fn rounds_grow_with_the_noise_until_the_budget_is_spent() {
        // Four pairs that lie `step` to either side have a variance of step² / 3.
        let pilots = [0.001_f64, 0.05, 0.1].map(|step| {
            let times = [step, step, -step, -step].map(f64::exp);
            Pilot { speedups: Vec::from_iter(Ratio::of_pairs(&times, &[1.0; 4])), seconds: 4.0 }
        });
        let within = |budget_seconds| rounds(&pilots, 4, Precision { percent: 2.0, budget_seconds });
        assert_eq!(within(1000), [4, 37, 133]);
        assert_eq!(within(93), [4, 20, 68]);
        assert_eq!(within(3), [4, 4, 4]);
    }

    #[test]
    fn the_typical_run_ends_near_the_precision_asked_for_whatever_the_pilots_size() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut speedup = |pairs: u32| {
            let times = Vec::from_iter((0..pairs).map(|_| gaussian(&mut random)));
            Ratio::of_pairs(&times, &vec![1.0; times.len()]).unwrap()
        };
        for pilot_rounds in [3, 5, 10] {
            let margins = (0..200).map(|_| {
                let pilot = Pilot { speedups: vec![speedup(pilot_rounds)], seconds: 0.0 };
                100.0 * speedup(pilot.rounds_needed(pilot_rounds, 0.5)).margin().unwrap()
            });
            let typical = median(margins).unwrap();
            assert!((0.45..0.7).contains(&typical), "±{typical}% from a pilot of {pilot_rounds}");
        }
    }
}
