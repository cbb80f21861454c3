//! The ratio of two sets of times, with its uncertainty.
//!
//! Processes that ran one after the other are paired, which cancels a machine's slow drift. The estimate is the trimmed
//! mean of the pairs' log ratios, which ignores its short bursts. The standard error comes from a bootstrap over pairs
//! and is widened by Student's t, since plain percentile intervals are too narrow for a handful of processes.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

const CONFIDENCE: f64 = 0.95;
/// One in this many pairs is left out at each end.
const TRIM_ONE_IN: usize = 5;
const RESAMPLES: usize = 1000;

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
    fn distribution(self) -> StudentsT {
        StudentsT::new(0.0, 1.0, self.degrees_of_freedom).expect("there is at least one degree of freedom")
    }
}

impl Ratio {
    #[cfg(feature = "report")]
    pub(crate) const ONE: Self = Self { logarithm: 0.0, error: None };

    /// A time without a partner is left out.
    pub(crate) fn of_pairs(numerators: &[f64], denominators: &[f64]) -> Option<Self> {
        let logarithms = numerators.iter().zip(denominators).map(|(above, below)| (above / below).ln());
        let logarithms = super::sorted(logarithms.filter(|logarithm| logarithm.is_finite()));
        let count = logarithms.len();
        (count > 0).then(|| Self {
            logarithm: trimmed_mean(&logarithms, &vec![1; count]),
            error: (count > 1).then(|| Error {
                variance: bootstrap_variance(&logarithms) * count as f64 / (count - 1) as f64,
                degrees_of_freedom: (count - 2 * (count / TRIM_ONE_IN) - 1) as f64,
            }),
        })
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
        let error = self.error?;
        Some(error.distribution().inverse_cdf((1.0 + CONFIDENCE) / 2.0) * error.variance.sqrt())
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

/// Of a sample that holds each of `sorted` as often as `copies` says.
fn trimmed_mean(sorted: &[f64], copies: &[usize]) -> f64 {
    let trimmed = sorted.len() / TRIM_ONE_IN;
    let kept = trimmed..sorted.len() - trimmed;
    let (mut rank, mut sum) = (0, 0.0);
    for (value, copies) in sorted.iter().zip(copies) {
        sum += value * (rank + copies).min(kept.end).saturating_sub(rank.max(kept.start)) as f64;
        rank += copies;
    }
    sum / kept.len() as f64
}

/// The seed is fixed, so that a folder always gives the same report.
fn bootstrap_variance(sorted: &[f64]) -> f64 {
    let mut random = fastrand::Rng::with_seed(1);
    let mut copies = vec![0; sorted.len()];
    let resample = |_| {
        copies.fill(0);
        for _ in sorted {
            copies[random.usize(..sorted.len())] += 1;
        }
        trimmed_mean(sorted, &copies)
    };
    (0..RESAMPLES).map(resample).variance().max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::simulated::{bursty, gaussian};

    const A: [f64; 6] = [110.0, 104.0, 131.0, 108.0, 112.0, 107.0];
    const B: [f64; 6] = [100.0, 101.0, 99.0, 103.0, 98.0, 120.0];

    // The expected values are from SciPy, with the bootstrap taken over all 46,656 resamples.
    #[test]
    fn a_ratio_agrees_with_an_exact_bootstrap() {
        let ratio = Ratio::of_pairs(&A, &B).unwrap();
        assert!((ratio.value() - 1.079371).abs() < 1e-6);
        assert!((ratio.margin().unwrap() / 0.18571 - 1.0).abs() < 0.05, "{:?}", ratio.margin());
        assert!((ratio.p_value() - 0.2818).abs() < 0.025, "{}", ratio.p_value());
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

    fn covers(ratio: Ratio, truth: f64) -> bool {
        ratio.interval().is_some_and(|[low, high]| (low..=high).contains(&truth))
    }

    #[test]
    fn intervals_hold_a_known_effect_about_19_times_in_20() {
        let mut random = fastrand::Rng::with_seed(7);
        // Under bursts they err on the wide side.
        for (noise, pairs, most) in [(gaussian as fn(&mut _) -> _, 3, 294), (gaussian, 20, 294), (bursty, 10, 300)] {
            let covered = (0..300).filter(|_| covers(simulate(&mut random, noise, pairs, 1.1), 1.1)).count();
            assert!((276..=most).contains(&covered), "{covered} of 300 with {pairs} pairs");
        }
    }

    #[test]
    fn so_do_the_intervals_of_geometric_means() {
        let mut random = fastrand::Rng::with_seed(8);
        let mut trial = || Ratio::geometric_mean(&[1.0, 2.0, 4.0].map(|truth| simulate(&mut random, bursty, 5, truth)));
        let covered = (0..200).filter(|_| covers(trial().unwrap(), 2.0)).count();
        assert!(covered >= 186, "{covered} of 200");
    }
}
