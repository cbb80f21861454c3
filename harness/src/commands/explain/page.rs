//! The profile as one HTML page, which needs nothing else.

use std::collections::HashMap;
use std::fmt::Write;

use html_escape::encode_quoted_attribute as escaped;

use super::profile::{Flame, Location, Profile};
use super::regions::{Region, Row};
use super::screen::{self, Sources};
use crate::render::text::printable;

const MOST_LINES: usize = 50;
const MOST_REGIONS: usize = 12;
/// A function with a smaller share of all samples would be too narrow to see.
const LEAST_PERCENT: f64 = 0.2;

struct Page<'a> {
    html: String,
    profile: &'a Profile,
    sources: &'a mut Sources,
    /// The rows of one line have one number, by which the script finds them.
    numbers: HashMap<Location, usize>,
}

pub(super) fn html(name: &str, profile: &Profile, regions: &[Region], sources: &mut Sources) -> String {
    let mut page = Page { html: String::new(), profile, sources, numbers: HashMap::new() };
    page.html +=
        "<h2>Functions</h2>\n<p>Each is as wide as its time, with its callees below it. Click one to widen it.</p>\n";
    page.html += "<div class=flames>";
    page.flame("all", &profile.flames, profile.flames.samples);
    page.html += "</div>\n";
    page.lines();
    page.regions(regions);
    format!(
        "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport content=\"width=device-width\">\n\
         <title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n<p>{summary}</p>\n{body}\
         <script>\n{script}</script>\n</html>\n",
        title = escaped(&format!("Where {} spends its time", printable(name))),
        style = include_str!("page.css"),
        summary = escaped(&screen::summary(name, profile)),
        body = page.html,
        script = include_str!("page.js"),
    )
}

impl Page<'_> {
    fn flame(&mut self, name: &str, flame: &Flame, callers_samples: u64) {
        let width = 100.0 * flame.samples as f64 / callers_samples.max(1) as f64;
        let name = escaped(name);
        let hue = name.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())) % 50;
        let percent = self.profile.percent(flame.samples);
        let _ = write!(
            self.html,
            "<div class=flame style=\"--width:{width:.2}%;--hue:{hue}\">\
             <button title=\"{name}: {percent:.1}%\">{name}</button><div>"
        );
        for (callee, inner) in &flame.callees {
            if self.profile.percent(inner.samples) >= LEAST_PERCENT {
                self.flame(callee, inner, flame.samples);
            }
        }
        self.html += "</div></div>";
    }

    fn lines(&mut self) {
        self.html += "<h2>Lines</h2>\n<table>\n<tr><th>Time<th>Line<th>Why\n";
        for (location, line) in self.profile.ranked().into_iter().take(MOST_LINES) {
            let why = line.explanations().into_iter().map(|why| format!("<li>{}", escaped(&printable(&why))));
            let number = self.number_of(location);
            let _ = writeln!(
                self.html,
                "<tr data-line={number}><td>{:.1}%<td><code>{}</code><br><small>{} in {}</small><td><ul>{}</ul>",
                self.profile.percent(line.samples),
                escaped(self.sources.line(location).trim()),
                escaped(&screen::place(location)),
                escaped(&line.function),
                String::from_iter(why),
            );
        }
        self.html += "</table>\n";
    }

    fn regions(&mut self, regions: &[Region]) {
        self.html += "<h2>Hot regions</h2>\n<p>Click a row to see its line at every stage. The stores of numbers from \
                      0x7e000000 up are there only for this page.</p>\n";
        let samples = |region: &Region| self.profile.samples_by_place.range(region.places.clone()).map(|it| it.1).sum();
        let mut hot: Vec<(u64, _)> = regions.iter().map(|region| (samples(region), region)).collect();
        hot.retain(|&(samples, _)| samples > 0);
        hot.sort_by_key(|&(samples, _)| std::cmp::Reverse(samples));
        for (rank, (samples, region)) in hot.into_iter().take(MOST_REGIONS).enumerate() {
            let open = if rank == 0 { " open" } else { "" };
            let (percent, title) = (self.profile.percent(samples), escaped(&region.title));
            let _ = writeln!(self.html, "<details{open}><summary>{percent:.1}% {title}</summary><div class=stages>");
            let source = Vec::from_iter(region.source.iter().map(|location| self.source_row(location)));
            self.stage("Source", &source);
            for (heading, rows) in &region.stages {
                self.stage(heading, rows);
            }
            self.html += "</div></details>\n";
        }
    }

    fn source_row(&mut self, location: &Location) -> Row {
        let samples = self.profile.lines.get(location).map(|line| line.samples).filter(|&samples| samples > 0);
        let share = samples.map(|samples| format!("{:.1}%", self.profile.percent(samples))).unwrap_or_default();
        let text = format!("{share:>6} {:4}  {}", location.line, self.sources.line(location));
        Row { text, location: Some(location.clone()) }
    }

    fn stage(&mut self, heading: &str, rows: &[Row]) {
        let _ = write!(self.html, "<section><h3>{heading}</h3><pre>");
        for row in rows {
            let link = row.location.as_ref().map(|location| format!(" data-line={}", self.number_of(location)));
            let _ = write!(self.html, "<span{}>{}</span>", link.unwrap_or_default(), escaped(&printable(&row.text)));
        }
        self.html += "</pre></section>\n";
    }

    fn number_of(&mut self, location: &Location) -> usize {
        let next = self.numbers.len();
        *self.numbers.entry(location.clone()).or_insert(next)
    }
}
