//! Scatter plots, on logarithmic axes.

use std::ops::Range;

use anyhow::Result;
use plotters::style::text_anchor::HPos;
use plotters::style::{Color, WHITE};

use super::axis::Axis;
use super::canvas::{self, BODY, Canvas, FAINT_INK, Heading, INK, MARGIN, Point, WIDTH};
use super::palette::Series;
use super::ratio;
use crate::results::Results;

const PLOT_HEIGHT: i32 = 400;
const DOT_RADIUS: i32 = 3;
const MEAN_RADIUS: i32 = 8;
const LABEL_HALF_HEIGHT: i32 = 7;
/// Of one cloud.
const MOST_DOTS: usize = 500;

pub(super) struct Scale {
    pub(super) title: String,
    pub(super) unit: &'static str,
}

pub(super) struct Cloud {
    pub(super) series: Series,
    pub(super) points: Vec<(f64, f64)>,
    /// Drawn large, and named.
    pub(super) mean: Option<(f64, f64)>,
    /// For the legend.
    pub(super) remark: Option<String>,
}

pub(super) struct Scatter {
    pub(super) title: String,
    pub(super) subtitle: String,
    pub(super) x: Scale,
    pub(super) y: Scale,
    pub(super) clouds: Vec<Cloud>,
    /// Ratios that are drawn as lines across the plot.
    pub(super) levels: Vec<(Series, f64)>,
    /// Points to join.
    pub(super) line: Vec<(f64, f64)>,
}

impl Scatter {
    pub(super) fn draw(&self, results: &Results) -> Result<Option<String>> {
        if self.clouds.is_empty() {
            return Ok(None);
        }
        let heading = Heading::new(&self.title, &self.subtitle, self.legend());
        let (x, y) = (MARGIN + 64..WIDTH - MARGIN, heading.height()..heading.height() + PLOT_HEIGHT);
        let points = || self.clouds.iter().flat_map(|cloud| &cloud.points).chain(&self.line);
        let x_axis = Axis::logarithmic(points().map(|point| point.0), 1.4, (x.start, x.end));
        let heights = points().map(|point| point.1).chain(self.levels.iter().map(|(_, level)| *level));
        let y_axis = Axis::logarithmic(heights, 1.2, (y.end, y.start));
        let place = |&(across, up): &(f64, f64)| (x_axis.pixel(across), y_axis.pixel(up));

        let svg = canvas::render(results, &heading, y.end, |canvas| {
            canvas.left_axis(&y_axis, &self.y.title, self.y.unit, x.clone(), y.clone())?;
            canvas.bottom_axis(&x_axis, &self.x.title, self.x.unit, x.clone(), y.clone())?;

            let mut room = Room { x: x.clone(), taken: Vec::new() };
            let mut labels = Vec::new();
            for (series, level) in &self.levels {
                let height = y_axis.pixel(*level);
                canvas.path(vec![(x.start, height), (x.end, height)], series.colour, 2)?;
                room.taken.push((((x.start + x.end) / 2, height), (WIDTH, 1)));
                labels.push((&series.name, (x.end - BODY.width(&series.name) / 2, height), 1));
            }
            canvas.path(self.line.iter().map(place).collect(), FAINT_INK, 1)?;
            for cloud in &self.clouds {
                for point in cloud.points.iter().step_by(cloud.points.len().div_ceil(MOST_DOTS)).map(place) {
                    canvas.disc(
                        point,
                        DOT_RADIUS,
                        cloud.series.colour.mix(if cloud.points.len() > 50 { 0.5 } else { 0.8 }),
                    )?;
                    room.taken.push((point, (DOT_RADIUS, DOT_RADIUS)));
                }
            }
            for (series, point) in self.clouds.iter().filter_map(|cloud| Some((&cloud.series, place(&cloud.mean?)))) {
                canvas.disc(point, MEAN_RADIUS + 1, WHITE)?;
                canvas.disc(point, MEAN_RADIUS, INK)?;
                canvas.disc(point, MEAN_RADIUS - 1, series.colour)?;
                room.taken.push((point, (MEAN_RADIUS, MEAN_RADIUS)));
                labels.push((&series.name, point, MEAN_RADIUS));
            }
            labels.iter().try_for_each(|(text, point, radius)| room.label(canvas, text, *point, *radius))
        })?;
        Ok(Some(svg))
    }

    fn legend(&self) -> impl Iterator<Item = Series> {
        let clouds = self.clouds.iter().map(|cloud| (&cloud.series, cloud.remark.clone()));
        let levels = self.levels.iter().map(|(series, level)| (series, Some(ratio(*level))));
        clouds.chain(levels).map(|(series, remark)| match remark {
            Some(remark) => Series { name: format!("{}: {remark}", series.name), colour: series.colour },
            None => series.clone(),
        })
    }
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
