//! Horizontal bar charts: a group of bars for each workload, so that names stay level and any number of them fit.

use std::ops::Range;

use anyhow::Result;
use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::canvas::{self, BODY, Canvas, Font, Heading, INK, MARGIN, SMALL, WIDTH};
use super::palette::Series;
use crate::render::text::shortened;
use crate::results::Results;
use crate::statistics::Ratio;

const GROUP_PADDING: i32 = 5;
/// Room past the longest bar, for its label.
const LABEL_ROOM: i32 = 62;
const STRIPE: RGBColor = RGBColor(0xf5, 0xf5, 0xf5);

/// Where bars start.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// For amounts and differences, on a linear axis.
    Zero,
    /// For ratios, on a logarithmic axis.
    One,
}

#[derive(Clone, Copy)]
pub(super) enum Bar {
    /// With the ends of its whisker.
    Value(f64, Option<[f64; 2]>),
    Failed,
}

impl Bar {
    pub(super) fn of_ratio(ratio: Ratio) -> Self {
        Self::Value(ratio.value(), ratio.interval())
    }
}

pub(super) struct Panel {
    pub(super) title: String,
    pub(super) origin: Origin,
    pub(super) label: fn(f64) -> String,
    /// By group, then series.
    pub(super) bars: Vec<Vec<Option<Bar>>>,
}

impl Panel {
    /// All that the axis must hold.
    fn values(&self) -> impl Iterator<Item = f64> {
        self.bars.iter().flatten().flatten().flat_map(|&bar| match bar {
            Bar::Value(value, whisker) => whisker.unwrap_or([value; 2]).to_vec(),
            Bar::Failed => Vec::new(),
        })
    }
}

/// What each group holds.
pub(super) enum Bars {
    /// A bar for each series, which the legend names.
    Each(Vec<Series>),
    /// One bar, in the group's own of these colours.
    One(Vec<RGBColor>),
}

impl Bars {
    fn legend(&self) -> &[Series] {
        match self {
            Self::Each(series) => series,
            Self::One(_) => &[],
        }
    }

    fn colour(&self, group: usize, slot: usize) -> RGBColor {
        match self {
            Self::Each(series) => series[slot].colour,
            Self::One(colours) => colours[group],
        }
    }
}

pub(super) struct BarChart {
    pub(super) title: String,
    pub(super) subtitle: String,
    pub(super) bars: Bars,
    pub(super) groups: Vec<String>,
    /// How many groups at the end sum up the others.
    pub(super) means: usize,
    /// Side by side. Those without a figure are left out.
    pub(super) panels: Vec<Panel>,
}

impl BarChart {
    pub(super) fn draw(mut self, results: &Results) -> Result<Option<String>> {
        self.panels.retain(|panel| panel.values().next().is_some());
        if self.panels.is_empty() {
            return Ok(None);
        }
        let names = Vec::from_iter(self.groups.iter().map(|name| shortened(name, 36)));
        let heading = Heading::new(&self.title, &self.subtitle, self.bars.legend().iter().cloned());
        let y = heading.height()..heading.height() + self.group_height() * names.len() as i32;
        let left = MARGIN + names.iter().map(|name| BODY.width(name)).max().unwrap_or(0).min(WIDTH / 2) + 10;
        let panel_width = (WIDTH - MARGIN - left) / self.panels.len() as i32;

        let svg = canvas::render(results, &heading, y.end, |canvas| {
            for (index, name) in names.iter().enumerate() {
                let top = y.start + self.group_height() * index as i32;
                if index % 2 == 0 {
                    canvas.rectangle(MARGIN..WIDTH - MARGIN, top..top + self.group_height(), STRIPE)?;
                }
                if index + self.means == names.len() {
                    canvas.line((MARGIN, top), (WIDTH - MARGIN, top), INK)?;
                }
                canvas.text(name, (left - 8, top + self.group_height() / 2), BODY, HPos::Right)?;
            }
            for (index, panel) in (0..).zip(&self.panels) {
                let start = left + panel_width * index;
                self.draw_panel(canvas, panel, start..start + panel_width, y.clone())?;
            }
            Ok(())
        })?;
        Ok(Some(svg))
    }

    /// A small chart has room for thicker bars.
    fn bar_height(&self) -> i32 {
        if self.groups.len() * self.bars.legend().len() <= 30 { 15 } else { 11 }
    }

    fn group_height(&self) -> i32 {
        self.bar_height() * self.bars.legend().len().max(1) as i32 + 2 * GROUP_PADDING
    }

    fn draw_panel(&self, canvas: &Canvas, panel: &Panel, x: Range<i32>, y: Range<i32>) -> Result<()> {
        let pixels = (x.start, x.end - LABEL_ROOM);
        let (axis, origin, unit) = match panel.origin {
            Origin::Zero => (Axis::linear(panel.values(), pixels), 0.0, ""),
            // At least a tenth either way, so that noise does not fill the chart.
            Origin::One => (Axis::logarithmic(panel.values().chain([0.92, 1.08]), 1.03, pixels), 1.0, "×"),
        };
        canvas.bottom_axis(&axis, &panel.title, unit, x.start..x.end - LABEL_ROOM / 3, y.clone())?;

        let (origin, height) = (axis.pixel(origin), self.bar_height());
        for (group, bars) in panel.bars.iter().enumerate() {
            for (slot, bar) in bars.iter().enumerate() {
                let top = y.start + self.group_height() * group as i32 + GROUP_PADDING + height * slot as i32;
                let middle = top + height / 2;
                match *bar {
                    Some(Bar::Value(value, whisker)) => {
                        let (end, colour) = (axis.pixel(value), self.bars.colour(group, slot));
                        canvas.rectangle(end.min(origin)..end.max(origin), top..top + height - 1, colour)?;
                        let [low, high] = whisker.map_or([end; 2], |ends| ends.map(|end| axis.pixel(end)));
                        if low < high {
                            let cap = |x| [(x, middle), (x, middle - 3), (x, middle + 3), (x, middle)];
                            canvas.path([cap(low), cap(high)].concat(), INK, 1)?;
                        }
                        canvas.text(
                            &(panel.label)(value),
                            (high.max(origin) + 4, middle),
                            Font(9.5, INK),
                            HPos::Left,
                        )?;
                    }
                    Some(Bar::Failed) => {
                        let name = self.bars.legend().get(slot).map_or("", |series| &series.name);
                        canvas.text(&format!("{name} failed"), (origin + 4, middle), SMALL, HPos::Left)?
                    }
                    None => {}
                }
            }
        }
        canvas.line((origin, y.start), (origin, y.end), INK)
    }
}
