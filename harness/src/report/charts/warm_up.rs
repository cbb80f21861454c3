//! The warm-up curves: a small plot for each workload, with a line for each configuration.

use std::ops::Range;

use anyhow::Result;
use plotters::style::WHITE;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::canvas::{self, BODY, Canvas, Heading, MARGIN, WIDTH};
use super::palette::Series;
use crate::render::text::shortened;
use crate::report::summary::{Row, Summary};

const MOST_COLUMNS: usize = 3;
const PLOT_HEIGHT: i32 = 150;
/// Around each plot, for its name and its ticks.
const ROOM_ABOVE: i32 = 22;
const ROOM_BELOW: i32 = 32;
const ROOM_LEFT: i32 = 44;
const MOST_POINTS: usize = 300;

pub(super) fn draw(summary: &Summary) -> Result<Option<String>> {
    let workloads = Vec::from_iter(summary.rows.iter().filter(|across| across.iter().any(|row| row.curve.len() > 1)));
    if workloads.is_empty() {
        return Ok(None);
    }
    let series = Vec::from_iter(summary.configurations().map(|each| Series::of(summary.results, each)));
    let subtitle =
        "Milliseconds for each iteration, with its compiling (log scale). A dot marks where a steady state starts.";
    let heading = Heading::new("Warm-up", subtitle, series.iter().cloned());
    let columns = workloads.len().min(MOST_COLUMNS);
    let (width, height) = ((WIDTH - 2 * MARGIN) / columns as i32, ROOM_ABOVE + PLOT_HEIGHT + ROOM_BELOW);
    let bottom = heading.height() + height * workloads.len().div_ceil(columns) as i32 - ROOM_BELOW;

    let svg = canvas::render(summary.results, &heading, bottom, |canvas| {
        for (index, across) in workloads.iter().enumerate() {
            let left = MARGIN + width * (index % columns) as i32;
            let top = heading.height() + height * (index / columns) as i32 + ROOM_ABOVE;
            plot(canvas, across, &series, left + ROOM_LEFT..left + width - 12, top..top + PLOT_HEIGHT)?;
        }
        canvas.text("Iteration", (WIDTH / 2, bottom + 38), BODY, HPos::Center)
    })?;
    Ok(Some(svg))
}

fn plot(canvas: &Canvas, across: &[Row], series: &[Series], x: Range<i32>, y: Range<i32>) -> Result<()> {
    let milliseconds = |nanoseconds: f64| nanoseconds.max(1.0) / 1e6;
    let iterations = across.iter().map(|row| row.curve.len()).max().unwrap_or_default();
    let x_axis = Axis::counting(iterations, (x.start + 6, x.end - 6));
    let y_axis =
        Axis::logarithmic(across.iter().flat_map(|row| &row.curve).map(|&it| milliseconds(it)), 1.3, (y.end, y.start));
    canvas.text(&shortened(&across[0].workload, 26), (x.start, y.start - 11), BODY, HPos::Left)?;
    canvas.left_axis(&y_axis, "", "", x.clone(), y.clone())?;
    canvas.bottom_axis(&x_axis, "", "", x, y)?;

    for (row, series) in across.iter().zip(series).filter(|(row, _)| !row.curve.is_empty()) {
        let point = |index: usize| (x_axis.pixel((index + 1) as f64), y_axis.pixel(milliseconds(row.curve[index])));
        let drawn = (0..row.curve.len()).step_by(row.curve.len().div_ceil(MOST_POINTS));
        canvas.path(drawn.map(point).collect(), series.colour, 2)?;
        if let Some(start) = row.steady_state.and_then(|steady| steady.start) {
            canvas.disc(point(start), 5, WHITE)?;
            canvas.disc(point(start), 4, series.colour)?;
        }
    }
    Ok(())
}
