//! Finds where a series of iteration times settles, by changepoint analysis.
//!
//! The logarithms of the times are cut into the segments that best trade squared error against a penalty for each cut.
//! The steady state is the last segment, with those before it whose level is much the same.

use std::ops::Range;

use serde::Serialize;

use super::median;

/// Levels closer than this are the same.
const TOLERANCE: f64 = 0.05;
/// So that a very quiet series is not cut at every step.
const LEAST_NOISE: f64 = 0.01;
const SHORTEST_SERIES: usize = 4;
/// A steady state has at least this many iterations, and a quarter of the series.
const SHORTEST_STEADY_STATE: usize = 3;
/// The search is quadratic, so a longer series is first cut into bins.
const MOST_POINTS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Shape {
    Flat,
    Warmup,
    /// It settles, but had been faster.
    Slowdown,
    NoSteadyState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct SteadyState {
    pub(crate) shape: Shape,
    /// The first steady iteration, counting from 0.
    pub(crate) start: Option<usize>,
}

impl SteadyState {
    /// Gives nothing for a series too short to tell.
    pub(crate) fn find(times: &[f64]) -> Option<Self> {
        if times.len() < SHORTEST_SERIES {
            return None;
        }
        let bin = times.len().div_ceil(MOST_POINTS);
        let points = Vec::from_iter(times.chunks(bin).filter_map(|bin| median(bin.iter().map(|time| time.ln_1p()))));
        let penalty = 3.0 * (points.len() as f64).ln() * noise(&points).powi(2);
        let points = without_spikes(&points);
        let segments = segments(&points, penalty);

        let level = |segment: &Range<usize>| points[segment.clone()].iter().sum::<f64>() / segment.len() as f64;
        let last_level = level(segments.last()?);
        let steady = segments.iter().rev().take_while(|segment| (level(segment) - last_level).abs() <= TOLERANCE);
        let start = steady.last()?.start;
        if points.len() - start < SHORTEST_STEADY_STATE.max(points.len() / 4) {
            return Some(Self { shape: Shape::NoSteadyState, start: None });
        }
        let shape = if start == 0 {
            Shape::Flat
        } else if segments.iter().any(|segment| level(segment) < last_level - TOLERANCE) {
            Shape::Slowdown
        } else {
            Shape::Warmup
        };
        Some(Self { shape, start: Some(start * bin) })
    }
}

/// The standard deviation, from the steps between neighbours, which a few changes of level hardly affect.
fn noise(points: &[f64]) -> f64 {
    const MEDIAN_STEP_IN_DEVIATIONS: f64 = 0.954;
    let step = median(points.windows(2).map(|pair| (pair[1] - pair[0]).abs())).unwrap_or_default();
    (step / MEDIAN_STEP_IN_DEVIATIONS).max(LEAST_NOISE)
}

/// A running median of three. The first point stays, since a slow first iteration is no accident.
fn without_spikes(points: &[f64]) -> Vec<f64> {
    let medians = Vec::from_iter(points.windows(3).filter_map(|window| median(window.iter().copied())));
    points[..1].iter().chain(&medians).chain(medians.last()).copied().collect()
}

/// Optimal partitioning: for each prefix, the cheapest place for its last segment to start.
fn segments(points: &[f64], penalty: f64) -> Vec<Range<usize>> {
    let mut best = vec![(0.0, 0)];
    for end in 1..=points.len() {
        let (mut sum, mut squares) = (0.0, 0.0);
        let candidates = (0..end).rev().map(|start| {
            sum += points[start];
            squares += points[start].powi(2);
            (best[start].0 + squares - sum * sum / (end - start) as f64 + penalty, start)
        });
        let cheapest = candidates.min_by(|left, right| left.0.total_cmp(&right.0));
        best.extend(cheapest);
    }
    let mut segments = Vec::new();
    let mut end = points.len();
    while end > 0 {
        segments.insert(0, best[end].1..end);
        end = best[end].1;
    }
    segments
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::simulated::gaussian;

    /// What is found in noisy series made of `levels`, each some number of iterations long. It must not depend on luck.
    fn found(levels: &[(f64, usize)]) -> (Shape, Option<usize>) {
        let findings = Vec::from_iter((0..5).map(|seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            let times = levels.iter().flat_map(|&(level, count)| std::iter::repeat_n(level * 1e6, count));
            SteadyState::find(&Vec::from_iter(times.map(|time| time * gaussian(&mut random)))).unwrap()
        }));
        assert!(findings.iter().all(|finding| *finding == findings[0]), "{findings:?}");
        (findings[0].shape, findings[0].start)
    }

    #[test]
    fn each_shape_is_told_apart() {
        assert_eq!(found(&[(1.0, 20)]), (Shape::Flat, Some(0)));
        assert_eq!(found(&[(9.0, 1), (1.0, 5)]), (Shape::Warmup, Some(1)));
        assert_eq!(found(&[(9.0, 1), (2.0, 6), (1.0, 13)]), (Shape::Warmup, Some(7)));
        assert_eq!(found(&[(3.0, 1), (1.0, 9), (1.3, 10)]), (Shape::Slowdown, Some(10)));
        assert_eq!(found(&[(2.0, 17), (1.0, 3)]), (Shape::NoSteadyState, None));
    }

    #[test]
    fn a_lone_spike_is_no_change() {
        assert_eq!(found(&[(1.0, 15), (2.0, 1), (1.0, 3), (2.0, 1)]), (Shape::Flat, Some(0)));
    }

    #[test]
    fn a_series_that_keeps_growing_never_settles() {
        let levels = Vec::from_iter((0..60).map(|step| (1.03_f64.powi(step), 1)));
        assert_eq!(found(&levels), (Shape::NoSteadyState, None));
    }

    #[test]
    fn a_long_series_is_binned_and_a_short_one_not_judged() {
        assert_eq!(found(&[(2.0, 1000), (1.0, 4000)]), (Shape::Warmup, Some(1000)));
        assert_eq!(SteadyState::find(&[3.0, 1.0, 1.0]), None);
    }
}
