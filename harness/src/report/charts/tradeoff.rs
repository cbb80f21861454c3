//! The chart of compile latency against code speed: what each JIT costs, and what that buys.

use std::ops::Range;

use anyhow::Result;
use plotters::style::text_anchor::HPos;
use plotters::style::{Color, WHITE};

use super::axis::Axis;
use super::canvas::{self, BODY, Canvas, Heading, INK, MARGIN, Point, WIDTH};
use super::ratio;
use crate::report::number;
use crate::report::summary::{Figure, Summary};

const PLOT_HEIGHT: i32 = 400;
const DOT_RADIUS: i32 = 3;
const MEAN_RADIUS: i32 = 8;
const LABEL_HALF_HEIGHT: i32 = 7;

// Each figure is taken only where the other exists, so that both means cover the same workloads.
const LATENCY_US: Figure = |row| row.speedup.and(row.compile_ns_per_op()).map(|ns| ns / 1e3);
const SPEEDUP: Figure = |row| row.compile_ns_per_op().and(row.speedup);

pub(super) fn draw(summary: &Summary) -> Result<Option<String>> {
    let jits = summary.configurations_with(LATENCY_US);
    if jits.is_empty() {
        return Ok(None);
    }
    let (latencies, speedups) = (summary.means(LATENCY_US), summary.means(SPEEDUP));
    let mean = |jit: usize| latencies.values[jit].zip(speedups.values[jit]);
    // What compiles nothing has no latency, and is drawn as a level to beat.
    let levels: Vec<(usize, f64)> = (summary.means(|row| row.speedup).values.into_iter().enumerate())
        .filter_map(|(index, level)| Some((index, level.filter(|_| !jits.contains(&index))?)))
        .collect();

    let (name, colour) = (|index| summary.configuration_name(index), |index| canvas::colour(summary, index));
    let jit_entries = jits.iter().map(|&jit| match mean(jit) {
        Some((latency, speedup)) => {
            (colour(jit), format!("{}: {}, {} µs", name(jit), ratio(speedup), number(latency, 0)))
        }
        None => (colour(jit), name(jit)),
    });
    let level_entries =
        levels.iter().map(|&(index, level)| (colour(index), format!("{}: {}", name(index), ratio(level))));
    let subtitle = format!(
        "Small dots are workloads; large ones are the geometric mean of {}. Up and to the left is better.",
        latencies.workloads
    );
    let heading = Heading::new("Compile latency against code speed", &subtitle, jit_entries.chain(level_entries));

    let (x, y) = (MARGIN + 56..WIDTH - MARGIN, heading.height()..heading.height() + PLOT_HEIGHT);
    let rows = || summary.rows.iter().flatten();
    let x_axis = Axis::logarithmic(rows().filter_map(LATENCY_US), 1.6, (x.start, x.end));
    let heights = rows().filter_map(SPEEDUP).chain(levels.iter().map(|&(_, level)| level));
    let y_axis = Axis::logarithmic(heights, 1.15, (y.end, y.start));
    let place = |(latency, speedup)| (x_axis.pixel(latency), y_axis.pixel(speedup));

    let svg = canvas::render(summary, &heading, y.end, |canvas| {
        canvas.left_axis(&y_axis, &super::speedup_title(summary), "×", x.clone(), y.clone())?;
        let x_title = "JIT compile time for each bytecode instruction, in µs (log scale)";
        canvas.bottom_axis(&x_axis, x_title, "", x.clone(), y.clone())?;

        let mut room = Room { x: x.clone(), taken: Vec::new() };
        let mut labels = Vec::new();
        for &(index, level) in &levels {
            let height = y_axis.pixel(level);
            canvas.rectangle(x.start..x.end, height - 1..height + 1, colour(index))?;
            room.taken.push((((x.start + x.end) / 2, height), (WIDTH, 1)));
            labels.push((name(index), (x.end - BODY.width(&name(index)) / 2, height), 1));
        }
        for (&jit, across) in jits.iter().flat_map(|jit| summary.rows.iter().map(move |across| (jit, across))) {
            let Some(point) = LATENCY_US(&across[jit]).zip(SPEEDUP(&across[jit])).map(place) else { continue };
            canvas.disc(point, DOT_RADIUS, colour(jit).mix(0.55))?;
            room.taken.push((point, (DOT_RADIUS, DOT_RADIUS)));
        }
        for (jit, point) in jits.iter().filter_map(|&jit| Some((jit, place(mean(jit)?)))) {
            canvas.disc(point, MEAN_RADIUS + 1, WHITE)?;
            canvas.disc(point, MEAN_RADIUS, INK)?;
            canvas.disc(point, MEAN_RADIUS - 1, colour(jit))?;
            room.taken.push((point, (MEAN_RADIUS, MEAN_RADIUS)));
            labels.push((name(jit), point, MEAN_RADIUS));
        }
        labels.iter().try_for_each(|(text, point, radius)| room.label(canvas, text, *point, *radius))
    })?;
    Ok(Some(svg))
}

/// The part of the plot that is still free for labels.
struct Room {
    x: Range<i32>,
    /// Boxes, each as its centre and half its size.
    taken: Vec<(Point, Point)>,
}

impl Room {
    /// Writes `text` on a free side of a mark. With none free, the legend alone names the mark.
    fn label(&mut self, canvas: &Canvas, text: &str, mark: Point, radius: i32) -> Result<()> {
        let half = (BODY.width(text) / 2, LABEL_HALF_HEIGHT);
        let is_free = |&(x, y): &Point| {
            let clears = |&(centre, reach): &(Point, Point)| {
                (centre.0 - x).abs() > half.0 + reach.0 || (centre.1 - y).abs() > half.1 + reach.1
            };
            self.x.start <= x - half.0 && x + half.0 <= self.x.end && self.taken.iter().all(clears)
        };
        let sides = [(1, 0), (-1, 0), (0, -1), (0, 1), (1, -1), (-1, -1), (1, 1), (-1, 1)];
        let beside =
            |(right, down): Point| (mark.0 + right * (half.0 + radius + 2), mark.1 + down * (half.1 + radius + 2));
        let Some(centre) = sides.map(beside).into_iter().find(is_free) else { return Ok(()) };
        self.taken.push((centre, half));
        canvas.text(text, centre, BODY, HPos::Center)
    }
}
