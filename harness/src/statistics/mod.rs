//! The statistics behind every figure and verdict. See docs/statistics.md.

mod ratio;
mod steady_state;

use serde::Serialize;
use statrs::statistics::Statistics;

pub(crate) use ratio::Ratio;
pub(crate) use steady_state::{Shape, SteadyState};

pub(crate) const MEDIAN: f64 = 0.5;
pub(crate) const LOWER_QUARTILE: f64 = 0.25;

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}

/// Interpolates between the two nearest ranks.
pub(crate) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let values = sorted(values);
    let rank = values.len().checked_sub(1)? as f64 * share;
    let (below, above) = (values[rank.floor() as usize], values[rank.ceil() as usize]);
    // Two infinite values have no difference to take a share of.
    Some(if below == above { below } else { below + (above - below) * rank.fract() })
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, MEDIAN)
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Some(values.mean()).filter(|mean| mean.is_finite())
}

pub(crate) fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    mean(values.into_iter().map(f64::ln)).map(f64::exp)
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Spread {
    pub(crate) processes: usize,
    pub(crate) mean: f64,
    /// Absent for a single process.
    pub(crate) standard_deviation: Option<f64>,
    pub(crate) min: f64,
    pub(crate) max: f64,
}

impl Spread {
    pub(crate) fn of(values: &[f64]) -> Option<Self> {
        Some(Self {
            processes: values.len(),
            mean: mean(values.iter().copied())?,
            standard_deviation: (values.len() > 1).then(|| values.std_dev()),
            min: values.min(),
            max: values.max(),
        })
    }
}

/// Holm's correction. Rejecting where these are below some level risks any false alarm at all with at most that chance.
pub(crate) fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..p_values.len());
    order.sort_by(|&left, &right| p_values[left].total_cmp(&p_values[right]));
    let mut corrected = vec![0.0; p_values.len()];
    let mut highest = 0.0_f64;
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(p_values[index] * (p_values.len() - rank) as f64);
        corrected[index] = highest.min(1.0);
    }
    corrected
}

/// Made-up timings with a known truth.
#[cfg(test)]
pub(crate) mod simulated {
    /// A factor of about one: Gaussian noise of 1.5%, and one time in four a burst of 10 to 30%.
    pub(crate) fn bursty(random: &mut fastrand::Rng) -> f64 {
        gaussian(random) * if random.f64() < 0.25 { 1.1 + 0.2 * random.f64() } else { 1.0 }
    }

    pub(crate) fn gaussian(random: &mut fastrand::Rng) -> f64 {
        let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
        (0.015 * radius * (std::f64::consts::TAU * random.f64()).cos()).exp()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // The expected values are from Python's `statistics` module, and for Holm worked out from the definition.
    #[test]
    fn summaries_agree_with_another_implementation() {
        let values = [12.5, 9.0, 30.25, 10.0, 11.0, 9.5];
        let spread = Spread::of(&values).unwrap();
        let found = [
            spread.mean,
            spread.standard_deviation.unwrap(),
            spread.min,
            spread.max,
            median(values).unwrap(),
            quantile(values, LOWER_QUARTILE).unwrap(),
            geometric_mean(values).unwrap(),
        ];
        let expected = [13.708333, 8.198196, 9.0, 30.25, 10.5, 9.625, 12.354705];
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-6), "{found:?}");
    }

    #[test]
    fn nothing_has_no_summary_and_one_value_no_deviation() {
        assert!(Spread::of(&[]).is_none() && median([]).is_none() && geometric_mean([]).is_none());
        assert_eq!(Spread::of(&[3.0]).unwrap().standard_deviation, None);
    }

    #[test]
    fn holm_scales_by_rank_and_keeps_the_order() {
        assert_eq!(holm(&[0.25, 0.03125, 0.75, 0.0390625]), [0.5, 0.125, 0.75, 0.125]);
        assert_eq!(holm(&[0.75, 0.625]), [1.0, 1.0]);
    }
}
