//! The chart of compile latency against code speed: what each JIT costs, and what that buys.

use anyhow::Result;
use plotters::style::text_anchor::HPos;
use plotters::style::{Color, WHITE};

use super::axis::Axis;
use super::canvas::{self, BODY, Canvas, Font, Heading, INK, MARGIN, Point, WIDTH};
use crate::report::number;
use crate::report::summary::{Figure, Row, Summary};
use crate::text::shortened;

const PLOT_HEIGHT: i32 = 400;
const LABEL_HEIGHT: i32 = 15;

// Each figure is taken only where the other exists, so that both means cover the same workloads.
const LATENCY_US: Figure = |row| row.speedup.and(row.compile_ns_per_op()).map(|ns| ns / 1e3);
const SPEEDUP: Figure = |row| row.compile_ns_per_op().and(row.speedup);

pub(super) fn draw(summary: &Summary) -> Result<Option<String>> {
    let jits = summary.configurations_with(LATENCY_US);
    if jits.is_empty() {
        return Ok(None);
    }
    let (latencies, speedups) = (summary.means(LATENCY_US), summary.means(SPEEDUP));
    let subtitle = format!(
        "Small dots are workloads; large ones are the geometric mean of {}. Up and to the left is better.",
        latencies.workloads
    );
    let heading = Heading::new("Compile latency against code speed", &subtitle, summary, &jits);
    let (x, y) = (MARGIN + 56..WIDTH - MARGIN, heading.height()..heading.height() + PLOT_HEIGHT);

    // What compiles nothing has no latency, and is drawn as a level to beat.
    let levels = summary.means(|row| row.speedup).values.into_iter().enumerate();
    let levels: Vec<_> = levels.filter(|(index, _)| !jits.contains(index)).filter_map(|(i, v)| Some((i, v?))).collect();
    let rows = || summary.rows.iter().flatten();
    let x_axis = Axis::logarithmic(rows().filter_map(LATENCY_US), 1.6, (x.start, x.end));
    let heights = rows().filter_map(SPEEDUP).chain(levels.iter().map(|&(_, level)| level));
    let y_axis = Axis::logarithmic(heights, 1.15, (y.end, y.start));
    let place = |latency: Option<f64>, speedup: Option<f64>| Some((x_axis.pixel(latency?), y_axis.pixel(speedup?)));

    let svg = canvas::render(summary, &heading, y.end, |canvas| {
        canvas.left_axis(&y_axis, &super::speedup_title(summary), "×", x.clone(), y.clone())?;
        let x_title = "JIT compile time for each bytecode instruction, in µs (log scale)";
        canvas.bottom_axis(&x_axis, x_title, "", x.clone(), y.clone())?;

        let mut labels = Labels::default();
        for &(configuration, level) in &levels {
            let (height, colour) = (y_axis.pixel(level), canvas::colour(summary, configuration));
            canvas.rectangle(x.start..x.end, height - 1..height + 1, colour)?;
            labels.add(summary.configuration_name(configuration), (x.end, height));
        }
        for across in &summary.rows {
            for &jit in &jits {
                let row: &Row = &across[jit];
                if let Some(point) = place(LATENCY_US(row), SPEEDUP(row)) {
                    canvas.disc(point, 3, canvas::colour(summary, jit).mix(0.45))?;
                }
            }
        }
        for &jit in &jits {
            let Some((latency, speedup)) = latencies.values[jit].zip(speedups.values[jit]) else { continue };
            let point = (x_axis.pixel(latency), y_axis.pixel(speedup));
            canvas.disc(point, 9, WHITE)?;
            canvas.disc(point, 8, INK)?;
            canvas.disc(point, 7, canvas::colour(summary, jit))?;
            let name = shortened(&summary.configuration_name(jit), 30);
            labels.add(format!("{name}: {}×, {} µs", number(speedup, 0), number(latency, 0)), point);
        }
        labels.draw(canvas, x.start + 4..x.end, y.start)
    })?;
    Ok(Some(svg))
}

/// Texts to put above their points, clear of each other and of the points.
#[derive(Default)]
struct Labels(Vec<(String, Point)>);

impl Labels {
    fn add(&mut self, text: String, point: Point) {
        self.0.push((text, point));
    }

    fn draw(&self, canvas: &Canvas, x: std::ops::Range<i32>, top: i32) -> Result<()> {
        // Centres and half widths.
        let mut taken: Vec<(Point, i32)> = self.0.iter().map(|&(_, point)| (point, 9)).collect();
        for (text, point) in &self.0 {
            let half = BODY.width(text) / 2;
            let centre = point.0.min(x.end - half).max(x.start + half);
            let is_free = |y: &i32| {
                let clear = |&((at, level), reach): &(Point, i32)| {
                    (at - centre).abs() >= half + reach || (level - y).abs() >= LABEL_HEIGHT
                };
                *y > top && taken.iter().all(clear)
            };
            let offsets = (0..).flat_map(|step| [-1, 1].map(|side| side * (18 + step * LABEL_HEIGHT)));
            let y = offsets.map(|offset| point.1 + offset).find(is_free).expect("the offsets go on for ever");
            if (y - point.1).abs() > 18 {
                let side = (y - point.1).signum();
                canvas.line((point.0, point.1 + side * 9), (point.0, y - side * 7), canvas::FAINT_INK)?;
            }
            canvas.text(text, (centre, y), Font(12.0, INK), HPos::Center)?;
            taken.push(((centre, y), half));
        }
        Ok(())
    }
}
