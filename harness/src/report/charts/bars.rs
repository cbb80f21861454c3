//! Horizontal bar charts: a group of bars for each workload, so that names stay level and any number of them fit.

use std::ops::Range;

use anyhow::Result;
use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::canvas::{self, BODY, Canvas, Font, Heading, INK, MARGIN, SMALL, WIDTH};
use crate::report::summary::{Figure, Summary};
use crate::text::shortened;

const BAR_HEIGHT: i32 = 11;
const GROUP_PADDING: i32 = 5;
/// Room past the longest bar, for its label.
const LABEL_ROOM: i32 = 48;
const STRIPE: RGBColor = RGBColor(0xf5, 0xf5, 0xf5);

/// Where bars start.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// For amounts, on a linear axis.
    Zero,
    /// For ratios, on a logarithmic axis, with their geometric mean as a last group.
    One,
}

pub(super) struct Panel {
    pub(super) axis_title: String,
    pub(super) figure: Figure,
    pub(super) origin: Origin,
    pub(super) label: fn(f64) -> String,
}

pub(super) struct BarChart {
    pub(super) title: String,
    pub(super) subtitle: String,
    /// A bar for each in every group.
    pub(super) configurations: Vec<usize>,
    /// Side by side. Those without a figure are left out.
    pub(super) panels: Vec<Panel>,
}

#[derive(Clone, Copy)]
enum Bar {
    Value(f64),
    Failed,
    Absent,
}

impl BarChart {
    pub(super) fn draw(mut self, summary: &Summary) -> Result<Option<String>> {
        let drawn = |configuration: &usize| self.configurations.contains(configuration);
        self.panels.retain(|panel| summary.configurations_with(panel.figure).iter().any(drawn));
        let Some(first) = self.panels.first() else { return Ok(None) };

        let mut names = Vec::from_iter(summary.rows.iter().enumerate().map(|(workload, across)| {
            shortened(&across[0].workload, 30) + if summary.is_script(workload) { " (whole script)" } else { "" }
        }));
        let averaged = summary.means(first.figure).workloads;
        if first.origin == Origin::One && averaged > 1 {
            names.push(format!("geometric mean of {averaged}"));
        }

        let legend =
            self.configurations.iter().map(|&each| (canvas::colour(summary, each), summary.configuration_name(each)));
        let heading = Heading::new(&self.title, &self.subtitle, legend);
        let y = heading.height()..heading.height() + self.group_height() * names.len() as i32;
        let left = MARGIN + names.iter().map(|name| BODY.width(name)).max().unwrap_or(0).min(WIDTH / 2) + 10;
        let panel_width = (WIDTH - MARGIN - left) / self.panels.len() as i32;

        let svg = canvas::render(summary, &heading, y.end, |canvas| {
            for (index, name) in names.iter().enumerate() {
                let top = y.start + self.group_height() * index as i32;
                if index % 2 == 0 {
                    canvas.rectangle(MARGIN..WIDTH - MARGIN, top..top + self.group_height(), STRIPE)?;
                }
                if index == summary.rows.len() {
                    canvas.line((MARGIN, top), (WIDTH - MARGIN, top), INK)?;
                }
                canvas.text(name, (left - 8, top + self.group_height() / 2), BODY, HPos::Right)?;
            }
            for (index, panel) in (0..).zip(&self.panels) {
                let x = left + panel_width * index..left + panel_width * (index + 1);
                let mut groups = self.groups(summary, panel.figure);
                groups.truncate(names.len());
                self.draw_panel(canvas, summary, panel, &groups, x, y.clone())?;
            }
            Ok(())
        })?;
        Ok(Some(svg))
    }

    fn group_height(&self) -> i32 {
        BAR_HEIGHT * self.configurations.len() as i32 + 2 * GROUP_PADDING
    }

    /// The bars of each workload, then those of the means.
    fn groups(&self, summary: &Summary, figure: Figure) -> Vec<Vec<Bar>> {
        let bar = |value: Option<f64>| value.map_or(Bar::Absent, Bar::Value);
        let mut groups = Vec::new();
        for across in &summary.rows {
            let rows = self.configurations.iter().map(|&configuration| &across[configuration]);
            groups.push(rows.map(|row| if row.failure.is_some() { Bar::Failed } else { bar(figure(row)) }).collect());
        }
        let means = summary.means(figure).values;
        groups.push(self.configurations.iter().map(|&configuration| bar(means[configuration])).collect());
        groups
    }

    fn draw_panel(
        &self,
        canvas: &Canvas,
        summary: &Summary,
        panel: &Panel,
        groups: &[Vec<Bar>],
        x: Range<i32>,
        y: Range<i32>,
    ) -> Result<()> {
        let values = groups.iter().flatten().filter_map(|&bar| if let Bar::Value(it) = bar { Some(it) } else { None });
        let pixels = (x.start, x.end - LABEL_ROOM);
        let (axis, origin, unit) = match panel.origin {
            Origin::Zero => (Axis::linear(values, pixels), 0.0, ""),
            // At least a tenth either way, so that noise does not fill the chart.
            Origin::One => (Axis::logarithmic(values.chain([0.92, 1.08]), 1.03, pixels), 1.0, "×"),
        };
        canvas.bottom_axis(&axis, &panel.axis_title, unit, x, y.clone())?;

        let origin = axis.pixel(origin);
        for (group, bars) in (0..).zip(groups) {
            for ((slot, &bar), &configuration) in (0..).zip(bars).zip(&self.configurations) {
                let top = y.start + self.group_height() * group + GROUP_PADDING + BAR_HEIGHT * slot;
                let (end, label, font) = match bar {
                    Bar::Value(value) => (axis.pixel(value), (panel.label)(value), Font(9.5, INK)),
                    Bar::Failed => (origin, format!("{} failed", summary.configuration_name(configuration)), SMALL),
                    Bar::Absent => continue,
                };
                let colour = canvas::colour(summary, configuration);
                canvas.rectangle(end.min(origin)..end.max(origin), top..top + BAR_HEIGHT - 1, colour)?;
                canvas.text(&label, (end.max(origin) + 4, top + BAR_HEIGHT / 2), font, HPos::Left)?;
            }
        }
        canvas.line((origin, y.start), (origin, y.end), INK)
    }
}
