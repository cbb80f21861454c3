//! PHP's three kinds of time zone.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::abbreviations::{self, ABBREVIATIONS};

#[derive(Clone)]
pub(super) enum Zone {
    Offset(i64),
    Abbreviation { name: &'static str, offset: i64, is_summer: bool },
    Named(TimeZone),
}

/// Where the law calls the season with the earlier clocks daylight saving time, and since which Unix time. PHP's zone
/// data follows the law. Ours is the variant for systems that cannot take a negative saving, and flags the other season.
const NEGATIVE_SAVING: [(&str, i64); 5] = [
    ("Africa/Casablanca", 1_540_692_000),
    ("Africa/El_Aaiun", 1_540_692_000),
    ("Africa/Windhoek", 764_200_800),
    ("Eire", 57_722_400),
    ("Europe/Dublin", 57_722_400),
];

fn is_daylight_saving(zone: &TimeZone, seconds: i64) -> bool {
    let is_flagged = zone.to_offset_info(timestamp(seconds)).dst().is_dst();
    let has_begun = |&(name, since): &(&str, i64)| zone.iana_name() == Some(name) && seconds >= since;
    // A zone whose clocks never change again is on standard time.
    let is_inverted = NEGATIVE_SAVING.iter().any(has_begun) && zone.following(timestamp(seconds)).next().is_some();
    is_flagged != is_inverted
}

pub(super) fn timestamp(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or(if seconds < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// `+01:00`, with seconds if it has any and they are wanted.
pub(super) fn format_offset(offset: i64, separator: &str, with_seconds: bool) -> String {
    let (sign, size) = (if offset < 0 { '-' } else { '+' }, offset.abs());
    let seconds = if with_seconds && size % 60 != 0 { format!(":{:02}", size % 60) } else { String::new() };
    format!("{sign}{:02}{separator}{:02}{seconds}", size / 3600, size / 60 % 60)
}

fn parse_offset(text: &str) -> Option<i64> {
    let parts: Vec<&str> = match text.len() {
        _ if !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') => return None,
        _ if text.contains(':') => text.split(':').collect(),
        1 | 2 => vec![text],
        len @ (3 | 4) => vec![&text[..len - 2], &text[len - 2..]],
        6 => vec![&text[..2], &text[2..4], &text[4..]],
        _ => return None,
    };
    parts.iter().zip([3600, 60, 1]).map(|(part, unit)| Some(i64::from(part.parse::<u8>().ok()?) * unit)).sum()
}

impl Zone {
    pub const UTC: Self = Self::Named(TimeZone::UTC);

    pub fn named(name: &str) -> Option<Self> {
        if name.eq_ignore_ascii_case("UTC") {
            return Some(Self::UTC);
        }
        TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).map(Self::Named)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches([' ', '\t', '(']).trim_end_matches(')');
        match text.strip_prefix("GMT").unwrap_or(text).split_at_checked(1) {
            Some(("+", digits)) => parse_offset(digits).map(Self::Offset),
            Some(("-", digits)) => parse_offset(digits).map(|offset| Self::Offset(-offset)),
            _ => match ABBREVIATIONS.iter().find(|known| known.0.eq_ignore_ascii_case(text)) {
                Some(&(name, minutes, is_summer, _)) => {
                    Some(Self::Abbreviation { name, offset: minutes * 60, is_summer })
                }
                None => abbreviations::military(text).or_else(|| Self::named(text)),
            },
        }
    }

    /// PHP's `timezone_type`.
    pub fn kind(&self) -> i64 {
        match self {
            Self::Offset(_) => 1,
            Self::Abbreviation { .. } => 2,
            Self::Named(_) => 3,
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Offset(offset) => format_offset(*offset, ":", true),
            Self::Abbreviation { name, .. } => (*name).to_owned(),
            Self::Named(zone) => zone.iana_name().unwrap_or("UTC").to_owned(),
        }
    }

    pub fn offset_at(&self, seconds: i64) -> i64 {
        match self {
            Self::Offset(offset) | Self::Abbreviation { offset, .. } => *offset,
            Self::Named(zone) => zone.to_offset(timestamp(seconds)).seconds().into(),
        }
    }

    pub fn is_summer_at(&self, seconds: i64) -> bool {
        match self {
            Self::Offset(_) => false,
            Self::Abbreviation { is_summer, .. } => *is_summer,
            Self::Named(zone) => is_daylight_saving(zone, seconds),
        }
    }

    pub fn abbreviation_at(&self, seconds: i64) -> String {
        match self {
            Self::Named(zone) => zone.to_offset_info(timestamp(seconds)).abbreviation().to_owned(),
            _ => self.name(),
        }
    }

    /// When clocks show this time. A time that they skip is read with the offset from before.
    ///
    /// Of the two instants of a time that the clocks repeat, PHP takes the later east of Greenwich and the earlier west
    /// of it, unless `was_summer` says that the time was reached from the other's season.
    pub fn instant_of(&self, wall_seconds: i64, was_summer: Option<bool>) -> i64 {
        let Self::Named(zone) = self else { return wall_seconds.saturating_sub(self.offset_at(0)) };
        let offset = match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(timestamp(wall_seconds))).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
                offset.seconds().into()
            }
            AmbiguousOffset::Fold { before, after } => {
                let usual = self.offset_at(wall_seconds);
                match (was_summer, self.is_summer_at(wall_seconds)) {
                    (Some(true), false) if usual >= 0 => before.seconds().into(),
                    (Some(false), true) if usual < 0 => after.seconds().into(),
                    _ => usual,
                }
            }
        };
        wall_seconds.saturating_sub(offset)
    }

    /// The last change of the clocks at or before an instant.
    pub fn last_transition(&self, seconds: i64) -> Option<i64> {
        let Self::Named(zone) = self else { return None };
        zone.preceding(timestamp(seconds.saturating_add(1))).next().map(|change| change.timestamp().as_second())
    }
}
