//! Maps values to pixels along one axis, and chooses its ticks.

use std::ops::Range;

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

pub(super) struct Axis {
    values: Range<f64>,
    pixels: (i32, i32),
    logarithmic: bool,
}

impl Axis {
    /// Holds zero and all the values.
    pub(super) fn linear(values: impl Iterator<Item = f64>, pixels: (i32, i32)) -> Self {
        let (low, high) = values.fold((0.0_f64, 0.0_f64), |(low, high), value| (low.min(value), high.max(value)));
        Self { values: low..if low < high { high } else { 1.0 }, pixels, logarithmic: false }
    }

    /// From 1 to `last`, which is larger.
    pub(super) fn counting(last: usize, pixels: (i32, i32)) -> Self {
        Self { values: 1.0..last as f64, pixels, logarithmic: false }
    }

    /// From the smallest value to the largest, which must be positive, and a factor of `margin` beyond both.
    pub(super) fn logarithmic(values: impl Iterator<Item = f64>, margin: f64, pixels: (i32, i32)) -> Self {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        Self { values: low / margin..high * margin, pixels, logarithmic: true }
    }

    pub(super) fn pixel(&self, value: f64) -> i32 {
        let scaled = |value: f64| if self.logarithmic { value.ln() } else { value };
        RangedCoordf64::from(scaled(self.values.start)..scaled(self.values.end)).map(&scaled(value), self.pixels)
    }

    /// Round values, with their labels, at least `spacing` pixels apart where that can be had.
    pub(super) fn ticks(&self, spacing: i32) -> Vec<(i32, String)> {
        let most = (self.pixels.0.abs_diff(self.pixels.1) as i32 / spacing).max(2) as usize + 1;
        let values = if self.logarithmic {
            self.logarithmic_ticks(spacing)
        } else {
            // Only an axis that counts starts above zero, and it has no fractions.
            let round = RangedCoordf64::from(self.values.clone()).key_points(most);
            round.into_iter().filter(|value| self.values.start <= 0.0 || value.fract() == 0.0).collect()
        };
        // Through f32, so that 0.30000000000000004 prints as 0.3. Adding zero takes the sign off -0.
        values.into_iter().map(|value| (self.pixel(value), (value as f32 + 0.0).to_string())).collect()
    }

    /// The finest division of a decade whose ticks do not crowd.
    fn logarithmic_ticks(&self, spacing: i32) -> Vec<f64> {
        const DIVISIONS: [&[f64]; 5] = [
            &[1.0, 1.1, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0],
            &[1.0, 1.5, 2.0, 3.0, 5.0, 7.0],
            &[1.0, 2.0, 5.0],
            &[1.0, 3.0],
            &[1.0],
        ];
        let decades = self.values.start.log10().floor() as i32..=self.values.end.log10().ceil() as i32;
        let mut ticks = Vec::new();
        for division in DIVISIONS {
            let all = decades.clone().flat_map(|decade| division.iter().map(move |step| step * 10f64.powi(decade)));
            ticks = all.filter(|tick| (self.values.start..=self.values.end).contains(tick)).collect();
            if ticks.windows(2).all(|pair| (self.pixel(pair[0]) - self.pixel(pair[1])).abs() >= spacing) {
                break;
            }
        }
        ticks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis) -> Vec<String> {
        axis.ticks(40).into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn equal_ratios_take_equal_room_on_a_logarithmic_axis() {
        let axis = Axis::logarithmic([0.5, 8.0].into_iter(), 1.0, (400, 0));
        assert_eq!([0.5, 1.0, 2.0, 8.0].map(|value| axis.pixel(value)), [400, 300, 200, 0]);
    }

    #[test]
    fn ticks_thin_out_as_the_range_grows() {
        let axis = |low, high| Axis::logarithmic([low, high].into_iter(), 1.0, (0, 400));
        assert_eq!(labels(&axis(0.85, 1.3)), ["0.9", "1", "1.1", "1.2"]);
        assert_eq!(labels(&axis(0.3, 30.0)), ["0.5", "1", "2", "5", "10", "20"]);
        assert_eq!(labels(&axis(0.1, 20000.0)), ["0.1", "1", "10", "100", "1000", "10000"]);
    }
}
