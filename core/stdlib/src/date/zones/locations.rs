//! Where the time zones are. `zone.tab` is that of the IANA release that `tzdb_data` bundles, unchanged.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::rows;

#[derive(Clone, Copy)]
pub(in crate::date) struct Location {
    pub country: &'static str,
    /// As in ISO 6709: `+5005+01426`, or with seconds.
    coordinates: &'static str,
    pub comments: &'static str,
}

static LOCATIONS: LazyLock<FxHashMap<&str, Location>> = LazyLock::new(|| {
    let entry = |[country, coordinates, name, comments]: [_; 4]| (name, Location { country, coordinates, comments });
    rows(include_str!("zone.tab")).map(entry).collect()
});

impl Location {
    /// What PHP gives for UTC, and for names that are kept only for old programs.
    pub const NOWHERE: Self = Self { country: "??", coordinates: "-9000-18000", comments: "" };

    pub fn of(name: &str) -> Option<Self> {
        LOCATIONS.get(name).copied()
    }

    pub fn latitude_and_longitude(self) -> (f64, f64) {
        // The longitude has one digit more.
        let (latitude, longitude) = self.coordinates.split_at(self.coordinates.len() / 2);
        (degrees(latitude, 2, 90.0), degrees(longitude, 3, 180.0))
    }
}

/// PHP keeps an angle as a count of these from the least that it can be.
const STEPS_IN_DEGREE: f64 = 100_000.0;

fn degrees(angle: &str, digits_of_degrees: usize, greatest: f64) -> f64 {
    let (degrees, rest) = angle[1..].split_at(digits_of_degrees);
    let (minutes, seconds) = rest.split_at(2);
    let number = |digits: &str| digits.parse().unwrap_or(0.0);
    let size = number(degrees) + number(minutes) / 60.0 + number(seconds) / 3600.0;
    let signed = if angle.starts_with('-') { -size } else { size };
    ((signed + greatest) * STEPS_IN_DEGREE).floor() / STEPS_IN_DEGREE - greatest
}
