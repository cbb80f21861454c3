//! PHP's three kinds of time zone.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

#[derive(Clone)]
pub(super) enum Zone {
    Offset(i64),
    Abbreviation { name: &'static str, offset: i64, is_summer: bool },
    Named(TimeZone),
}

/// With minutes east of Greenwich, whether it is summer time, and a place that uses it.
pub(super) const ABBREVIATIONS: &[(&str, i64, bool, &str)] = &[
    ("GMT", 0, false, "UTC"),
    ("Z", 0, false, "UTC"),
    ("UCT", 0, false, "Etc/UTC"),
    ("WET", 0, false, "Atlantic/Azores"),
    ("WEST", 60, true, "Europe/Lisbon"),
    ("BST", 60, true, "Europe/London"),
    ("CET", 60, false, "Europe/Berlin"),
    ("CEST", 120, true, "Europe/Berlin"),
    ("EET", 120, false, "Europe/Helsinki"),
    ("EEST", 180, true, "Europe/Helsinki"),
    ("MSK", 180, false, "Europe/Moscow"),
    ("SAST", 120, false, "Africa/Johannesburg"),
    ("PKT", 300, false, "Asia/Karachi"),
    ("HKT", 480, false, "Asia/Hong_Kong"),
    ("JST", 540, false, "Asia/Tokyo"),
    ("KST", 510, false, "Asia/Seoul"),
    ("AWST", 480, false, "Australia/Perth"),
    ("AEST", 600, false, "Australia/Sydney"),
    ("AEDT", 660, true, "Australia/Sydney"),
    ("NZST", 720, false, "Pacific/Auckland"),
    ("NZDT", 780, true, "Pacific/Auckland"),
    ("AST", -240, false, "America/Halifax"),
    ("ADT", -180, true, "America/Halifax"),
    ("EST", -300, false, "America/New_York"),
    ("EDT", -240, true, "America/New_York"),
    ("CST", -360, false, "America/Chicago"),
    ("CDT", -300, true, "America/Chicago"),
    ("MST", -420, false, "America/Denver"),
    ("MDT", -360, true, "America/Denver"),
    ("PST", -480, false, "America/Los_Angeles"),
    ("PDT", -420, true, "America/Los_Angeles"),
    ("AKST", -540, false, "America/Anchorage"),
    ("AKDT", -480, true, "America/Anchorage"),
    ("HST", -600, false, "Pacific/Honolulu"),
];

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
                None => Self::named(text),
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
            Self::Named(zone) => zone.to_offset_info(timestamp(seconds)).dst().is_dst(),
        }
    }

    pub fn abbreviation_at(&self, seconds: i64) -> String {
        match self {
            Self::Named(zone) => zone.to_offset_info(timestamp(seconds)).abbreviation().to_owned(),
            _ => self.name(),
        }
    }

    /// When clocks show this time. A time that they skip is read with the offset from before.
    pub fn instant_of(&self, wall_seconds: i64) -> i64 {
        let Self::Named(zone) = self else { return wall_seconds.saturating_sub(self.offset_at(0)) };
        let offset = match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(timestamp(wall_seconds))).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
                offset.seconds().into()
            }
            AmbiguousOffset::Fold { .. } => self.offset_at(wall_seconds),
        };
        wall_seconds.saturating_sub(offset)
    }
}
