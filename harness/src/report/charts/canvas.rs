//! The look that all charts share: text, heading, legend, axes and the line that names the machine.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use unicode_width::UnicodeWidthStr;

use super::axis::Axis;
use super::palette::Series;
use crate::render::text::{printable, shortened};
use crate::results::Results;

pub(super) const WIDTH: i32 = 760;
pub(super) const MARGIN: i32 = 20;

/// Room below a plot, for its axis and the closing line.
const FOOTER_HEIGHT: i32 = 78;

pub(super) const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
pub(super) const FAINT_INK: RGBColor = RGBColor(0x60, 0x60, 0x60);
const GRID: RGBColor = RGBColor(0xdd, 0xdd, 0xdd);

/// In order of preference.
pub(in crate::report) const TYPEFACES: [&str; 4] = ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"];

static FONT_FAMILY: LazyLock<String> = LazyLock::new(|| TYPEFACES.join(", ") + ", sans-serif");

const LEGEND_TOP: i32 = 74;
const LEGEND_LINE: i32 = 19;

pub(super) type Point = (i32, i32);

/// Size in pixels, and colour.
#[derive(Clone, Copy)]
pub(super) struct Font(pub(super) f64, pub(super) RGBColor);

pub(super) const BODY: Font = Font(12.0, INK);
pub(super) const SMALL: Font = Font(10.0, FAINT_INK);

impl Font {
    /// An estimate on the wide side, since the viewer chooses the typeface.
    pub(super) fn width(self, text: &str) -> i32 {
        (text.width() as f64 * self.0 * 0.6) as i32
    }

    fn style(self, align: HPos) -> TextStyle<'static> {
        // Plotters divides sizes by this on the way to SVG.
        const SVG_SCALE: f64 = 1.24;
        let font = (FONT_FAMILY.as_str(), self.0 * SVG_SCALE).into_font();
        font.color(&self.1).pos(Pos::new(align, VPos::Center))
    }
}

/// The title, the subtitle and the legend.
pub(super) struct Heading {
    title: String,
    subtitle: String,
    legend: Vec<(Point, RGBColor, String)>,
}

impl Heading {
    pub(super) fn new(title: &str, subtitle: &str, entries: impl Iterator<Item = Series>) -> Self {
        let (mut x, mut y) = (MARGIN, LEGEND_TOP);
        let mut legend = Vec::new();
        for Series { name, colour } in entries {
            let name = shortened(&name, 90);
            let width = 30 + BODY.width(&name);
            if x > MARGIN && x + width > WIDTH - MARGIN {
                (x, y) = (MARGIN, y + LEGEND_LINE);
            }
            legend.push(((x, y), colour, name));
            x += width;
        }
        Self { title: shortened(title, 75), subtitle: subtitle.to_owned(), legend }
    }

    /// Where the plot may begin.
    pub(super) fn height(&self) -> i32 {
        self.legend.last().map_or(LEGEND_TOP, |&((_, y), ..)| y) + 22
    }
}

pub(super) struct Canvas<'a>(DrawingArea<SVGBackend<'a>, Shift>);

/// An SVG document with the heading, what `plot` draws down to `plot_bottom`, and where the figures come from.
pub(super) fn render(
    results: &Results,
    heading: &Heading,
    plot_bottom: i32,
    plot: impl FnOnce(&Canvas) -> Result<()>,
) -> Result<String> {
    let height = plot_bottom + FOOTER_HEIGHT;
    let mut svg = String::new();
    let canvas = Canvas(SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area());
    canvas.0.fill(&WHITE)?;
    let title_style = Font(17.0, INK).style(HPos::Left);
    let title_style = TextStyle { font: title_style.font.style(FontStyle::Bold), ..title_style };
    canvas.0.draw_text(&heading.title, &title_style, (MARGIN, 26))?;
    canvas.text(&heading.subtitle, (MARGIN, 48), Font(12.0, FAINT_INK), HPos::Left)?;
    for &((x, y), colour, ref name) in &heading.legend {
        canvas.rectangle(x..x + 12, y - 6..y + 6, colour)?;
        canvas.text(name, (x + 17, y), BODY, HPos::Left)?;
    }
    plot(&canvas)?;
    canvas.text(&provenance(results), (MARGIN, height - 14), SMALL, HPos::Left)?;
    canvas.0.present()?;
    drop(canvas);
    Ok(svg)
}

/// Where the figures come from, on one line.
pub(in crate::report) fn provenance(results: &Results) -> String {
    let manifest = results.manifest();
    let version = |tool: &str, name: &str| manifest.tools.get(tool).map(|version| format!("{name} {version}"));
    let machines = results.machines().len();
    let parts = [
        (results.is_disturbed() == Some(true)).then(|| "Disturbed run".to_owned()),
        version("jitlab", "jitlab"),
        manifest.revision.clone(),
        version("php", "PHP"),
        if machines > 1 { Some(format!("{machines} machines")) } else { manifest.machine.cpu.clone() },
        manifest.started.split('T').next().map(str::to_owned),
    ];
    shortened(&printable(&Vec::from_iter(parts.into_iter().flatten()).join(" · ")), 140)
}

impl Canvas<'_> {
    pub(super) fn text(&self, text: &str, at: Point, font: Font, align: HPos) -> Result<()> {
        Ok(self.0.draw_text(text, &font.style(align), at)?)
    }

    pub(super) fn rectangle(&self, x: Range<i32>, y: Range<i32>, colour: RGBColor) -> Result<()> {
        Ok(self.0.draw(&Rectangle::new([(x.start, y.start), (x.end, y.end)], colour.filled()))?)
    }

    pub(super) fn line(&self, from: Point, to: Point, colour: RGBColor) -> Result<()> {
        self.path(vec![from, to], colour, 1)
    }

    pub(super) fn path(&self, points: Vec<Point>, colour: RGBColor, width: u32) -> Result<()> {
        Ok(self.0.draw(&PathElement::new(points, colour.stroke_width(width)))?)
    }

    pub(super) fn disc(&self, centre: Point, radius: i32, colour: impl Color) -> Result<()> {
        Ok(self.0.draw(&Circle::new(centre, radius, colour.filled()))?)
    }

    /// Grid lines across the plot at `x` by `y`, with the axis, its ticks and its title below.
    pub(super) fn bottom_axis(&self, axis: &Axis, title: &str, unit: &str, x: Range<i32>, y: Range<i32>) -> Result<()> {
        for (at, label) in axis.ticks(44) {
            self.line((at, y.start), (at, y.end), GRID)?;
            self.line((at, y.end), (at, y.end + 4), INK)?;
            self.text(&(label + unit), (at, y.end + 14), Font(11.0, INK), HPos::Center)?;
        }
        self.line((x.start, y.end), (x.end, y.end), INK)?;
        self.text(&shortened(title, 80), ((x.start + x.end) / 2, y.end + 36), BODY, HPos::Center)
    }

    /// The same, to the left of the plot.
    pub(super) fn left_axis(&self, axis: &Axis, title: &str, unit: &str, x: Range<i32>, y: Range<i32>) -> Result<()> {
        for (at, label) in axis.ticks(20) {
            self.line((x.start, at), (x.end, at), GRID)?;
            self.line((x.start - 4, at), (x.start, at), INK)?;
            self.text(&(label + unit), (x.start - 8, at), Font(11.0, INK), HPos::Right)?;
        }
        self.line((x.start, y.start), (x.start, y.end), INK)?;
        let upright = BODY.style(HPos::Center).transform(FontTransform::Rotate270);
        Ok(self.0.draw_text(&shortened(title, 60), &upright, (MARGIN + 6, (y.start + y.end) / 2))?)
    }
}
