//! The ratio of two sets of times, with its uncertainty.
//!
//! Processes that ran one after the other are paired, which cancels a machine's slow drift. The estimate is the trimmed
//! mean of the pairs' log ratios, which ignores its short bursts. The interval is Yuen's: Student's t, with a standard
//! error from the winsorized pairs.

use std::ops::Range;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

const CONFIDENCE: f64 = 0.95;
/// One in this many pairs is left out at each end.
const TRIM_ONE_IN: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Ratio {
    logarithm: f64,
    /// Absent for a single pair.
    error: Option<Error>,
}

/// Of the logarithm.
#[derive(Clone, Copy, Debug)]
struct Error {
    variance: f64,
    degrees_of_freedom: f64,
}

impl Error {
    /// Of the trimmed mean of two or more values.
    fn of(sorted: &[f64]) -> Self {
        let kept = &sorted[kept_ranks(sorted.len())];
        let winsorized = sorted.iter().map(|value| value.clamp(kept[0], kept[kept.len() - 1]));
        let sum_of_squares = winsorized.population_variance().max(0.0) * sorted.len() as f64;
        let degrees_of_freedom = degrees_of_freedom(sorted.len());
        Self { variance: sum_of_squares / (kept.len() as f64 * degrees_of_freedom), degrees_of_freedom }
    }

    fn distribution(self) -> StudentsT {
        StudentsT::new(0.0, 1.0, self.degrees_of_freedom).expect("there is at least one degree of freedom")
    }

    fn margin(self) -> f64 {
        self.distribution().inverse_cdf((1.0 + CONFIDENCE) / 2.0) * self.variance.sqrt()
    }
}

impl Ratio {
    #[cfg(feature = "charts")]
    pub(crate) const ONE: Self = Self { logarithm: 0.0, error: None };

    /// A time without a partner is left out.
    pub(crate) fn of_pairs(numerators: &[f64], denominators: &[f64]) -> Option<Self> {
        let logarithms = numerators.iter().zip(denominators).map(|(above, below)| (above / below).ln());
        let logarithms = super::sorted(logarithms.filter(|logarithm| logarithm.is_finite()));
        let logarithm = super::mean(logarithms[kept_ranks(logarithms.len())].iter().copied())?;
        Some(Self { logarithm, error: (logarithms.len() > 1).then(|| Error::of(&logarithms)) })
    }

    /// The uncertainty is that of measuring these very workloads, not of having chosen them.
    pub(crate) fn geometric_mean(ratios: &[Self]) -> Option<Self> {
        let logarithm = super::mean(ratios.iter().map(|ratio| ratio.logarithm))?;
        let errors: Option<Vec<Error>> = ratios.iter().map(|ratio| ratio.error).collect();
        let error = errors.map(|errors| {
            let total: f64 = errors.iter().map(|error| error.variance).sum();
            // Welch and Satterthwaite's approximation.
            let shares: f64 = errors.iter().map(|error| error.variance.powi(2) / error.degrees_of_freedom).sum();
            let degrees_of_freedom = (total.powi(2) / shares).max(1.0);
            Error { variance: total / errors.len().pow(2) as f64, degrees_of_freedom }
        });
        Some(Self { logarithm, error })
    }

    pub(crate) fn value(self) -> f64 {
        self.logarithm.exp()
    }

    /// Half the width of the interval, as a share of the value.
    pub(crate) fn margin(self) -> Option<f64> {
        self.error.map(Error::margin)
    }

    /// The margin to expect if this ratio of `measured` pairs had `planned` pairs. More pairs shrink both the standard
    /// error and Student's t, which is large for a small pilot.
    pub(crate) fn expected_margin(self, measured: usize, planned: usize) -> Option<f64> {
        let variance = self.error?.variance * measured as f64 / planned as f64;
        Some(Error { variance, degrees_of_freedom: degrees_of_freedom(planned) }.margin())
    }

    pub(crate) fn interval(self) -> Option<[f64; 2]> {
        let margin = self.margin()?;
        Some([-margin, margin].map(|offset| (self.logarithm + offset).exp()))
    }

    /// The chance of a ratio this far from one, either way, if the two sides are the same.
    pub(crate) fn p_value(self) -> f64 {
        match self.error {
            Some(_) if self.logarithm == 0.0 => 1.0,
            Some(error) => 2.0 * error.distribution().sf(self.logarithm.abs() / error.variance.sqrt()),
            None => 1.0,
        }
    }
}

impl Serialize for Ratio {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({ "value": self.value(), "interval": self.interval() }).serialize(serializer)
    }
}

/// The places, among so many sorted values, that trimming keeps.
fn kept_ranks(count: usize) -> Range<usize> {
    let trimmed = count / TRIM_ONE_IN;
    trimmed..count - trimmed
}

fn degrees_of_freedom(pairs: usize) -> f64 {
    (kept_ranks(pairs).len() - 1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::simulated::{bursty, gaussian};

    const A: [f64; 6] = [110.0, 104.0, 131.0, 108.0, 112.0, 107.0];
    const B: [f64; 6] = [100.0, 101.0, 99.0, 103.0, 98.0, 120.0];

    // The expected values are from Yuen's formula, worked with NumPy and SciPy.
    #[test]
    fn a_ratio_agrees_with_another_implementation() {
        let ratio = Ratio::of_pairs(&A, &B).unwrap();
        assert!((ratio.value() - 1.079371).abs() < 1e-6);
        assert!((ratio.margin().unwrap() - 0.101275).abs() < 1e-5, "{:?}", ratio.margin());
        assert!((ratio.p_value() - 0.095866).abs() < 1e-5, "{}", ratio.p_value());
    }

    // From SciPy too.
    #[test]
    fn a_geometric_mean_pools_the_errors() {
        let ratio = |value: f64, variance, degrees_of_freedom| Ratio {
            logarithm: value.ln(),
            error: Some(Error { variance, degrees_of_freedom }),
        };
        let mean = Ratio::geometric_mean(&[ratio(2.0, 0.01, 4.0), ratio(8.0, 0.03, 9.0)]).unwrap();
        let [low, high] = mean.interval().unwrap();
        assert!((mean.value() - 4.0).abs() < 1e-9 && (low - 3.22172).abs() < 1e-4 && (high - 4.96630).abs() < 1e-4);
    }

    #[test]
    fn one_pair_has_no_interval_and_equal_pairs_no_doubt() {
        let single = Ratio::of_pairs(&A, &B[..1]).unwrap();
        assert_eq!((single.interval(), single.p_value()), (None, 1.0));
        assert_eq!(Ratio::of_pairs(&A, &A).unwrap().p_value(), 1.0);
        let exact = Ratio::of_pairs(&[2.0; 4], &[1.0; 4]).unwrap();
        assert!(Ratio::geometric_mean(&[exact, exact]).unwrap().p_value() < 1e-6);
        assert!(Ratio::of_pairs(&[0.0], &[0.0]).is_none());
    }

    fn simulate(random: &mut fastrand::Rng, noise: fn(&mut fastrand::Rng) -> f64, pairs: usize, truth: f64) -> Ratio {
        let mut times = |scale: f64| Vec::from_iter((0..pairs).map(|_| scale * noise(random)));
        Ratio::of_pairs(&times(truth), &times(1.0)).unwrap()
    }

    /// How often, in percent, the interval of a simulated ratio holds the truth.
    fn coverage(trials: usize, truth: f64, mut trial: impl FnMut() -> Ratio) -> f64 {
        let covers = |ratio: Ratio| ratio.interval().is_some_and(|[low, high]| (low..=high).contains(&truth));
        100.0 * (0..trials).filter(|_| covers(trial())).count() as f64 / trials as f64
    }

    #[test]
    fn intervals_hold_a_known_effect_19_times_in_20_at_every_size() {
        let mut random = fastrand::Rng::with_seed(7);
        for pairs in 3..=20 {
            let percent = coverage(5000, 1.1, || simulate(&mut random, gaussian, pairs, 1.1));
            assert!((93.0..=97.0).contains(&percent), "{percent}% with {pairs} pairs");
        }
    }

    #[test]
    fn under_bursts_they_err_on_the_wide_side() {
        let mut random = fastrand::Rng::with_seed(9);
        for pairs in [3, 5, 10, 20] {
            let percent = coverage(2000, 1.1, || simulate(&mut random, bursty, pairs, 1.1));
            assert!((95.0..=99.5).contains(&percent), "{percent}% with {pairs} pairs");
        }
    }

    #[test]
    fn the_intervals_of_geometric_means_hold_it_as_often() {
        let mut random = fastrand::Rng::with_seed(8);
        for pairs in [3, 5, 10, 20] {
            let percent = coverage(4000, 2.0, || {
                let ratios = [1.0, 2.0, 4.0].map(|truth| simulate(&mut random, gaussian, pairs, truth));
                Ratio::geometric_mean(&ratios).unwrap()
            });
            assert!((93.0..=97.5).contains(&percent), "{percent}% with {pairs} pairs");
        }
    }
}
