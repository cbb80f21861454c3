//! A back end has one colour in every chart, from Okabe and Ito's palette for colour-blind readers.

use plotters::style::RGBColor;

use crate::render::text::printable;
use crate::results::{ConfigurationEntry, Results, peer};

/// A configuration, as a chart shows it.
#[derive(Clone)]
pub(super) struct Series {
    pub(super) name: String,
    pub(super) colour: RGBColor,
}

impl Series {
    /// Configurations that share a colour, as those of a sweep do, are lighter and lighter tints of it.
    pub(super) fn of(results: &Results, configuration: usize) -> Self {
        let all = &results.configurations;
        let own @ RGBColor(red, green, blue) = colour(&all[configuration]);
        // A comparison draws only side b, so side a is no sibling.
        let is_drawn = |each: &&ConfigurationEntry| {
            results.manifest().ab.iter().flat_map(|ab| &ab.comparisons).all(|it| it.a != each.name)
        };
        let siblings = |among: &[ConfigurationEntry]| {
            among.iter().filter(is_drawn).filter(|each| colour(each) == own).count() as f64
        };
        let whiteness = 0.8 * siblings(&all[..configuration]) / siblings(all).max(1.0);
        let tint = |channel: u8| channel + (f64::from(255 - channel) * whiteness) as u8;
        Self { name: printable(&all[configuration].name), colour: RGBColor(tint(red), tint(green), tint(blue)) }
    }
}

pub(super) fn colour(configuration: &ConfigurationEntry) -> RGBColor {
    match (configuration.backend.as_deref(), configuration.peer.as_deref()) {
        (Some("interp"), _) => RGBColor(0x99, 0x99, 0x99),
        (Some("template"), _) => RGBColor(0xe6, 0x9f, 0x00),
        (Some("cranelift"), _) => RGBColor(0x00, 0x9e, 0x73),
        (Some("llvm"), _) => RGBColor(0xd5, 0x5e, 0x00),
        (Some("ir"), _) => RGBColor(0x00, 0x72, 0xb2),
        // Two tiers, or a back end that a program has added.
        (Some(_), _) => RGBColor(0x56, 0xb4, 0xe9),
        // PHP's modes differ in lightness, which every reader sees.
        (None, Some(peer::PHP)) => RGBColor(0xe6, 0xbc, 0xd3),
        (None, Some(peer::PHP_FUNCTION)) => RGBColor(0xcc, 0x79, 0xa7),
        (None, Some(peer::PHP_TRACING)) => RGBColor(0x80, 0x35, 0x5f),
        (None, Some(peer::C)) => RGBColor(0x50, 0x50, 0x50),
        (None, _) => RGBColor(0xd8, 0xcc, 0x2e),
    }
}
