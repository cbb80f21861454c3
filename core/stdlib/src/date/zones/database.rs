//! The places of the IANA database, and the rules of their clocks. Rules are read when they are first needed.

use std::sync::{LazyLock, OnceLock};

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::date::calendar::{CYCLE_DAYS, DAY};

/// A name in the database, as a program spelled it. PHP takes any case, and shows the name as it was given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::date) struct Place {
    pub(super) index: u16,
    /// A bit for each letter whose case is not the database's.
    pub(super) changed_case: u32,
}

type Entry = (&'static str, OnceLock<Box<Rules>>);

/// In the order of their names in lower case.
static PLACES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut places: Vec<_> = tzdb_data::TZ_NAMES.iter().map(|&name| (name, OnceLock::new())).collect();
    places.sort_by(|(a, _), (b, _)| lower_case(a.as_bytes()).cmp(lower_case(b.as_bytes())));
    places
});

fn lower_case(name: &[u8]) -> impl Iterator<Item = u8> {
    name.iter().map(u8::to_ascii_lowercase)
}

impl Place {
    /// It has an index of its own, so that most programs never open the database.
    pub const UTC: Self = Self { index: u16::MAX, changed_case: 0 };

    pub fn all_names() -> impl Iterator<Item = &'static str> {
        PLACES.iter().map(|(name, _)| *name)
    }

    pub fn named(name: &[u8]) -> Option<Self> {
        let mut place = Self::UTC;
        if !name.eq_ignore_ascii_case(b"UTC") {
            let found = PLACES.binary_search_by(|(known, _)| lower_case(known.as_bytes()).cmp(lower_case(name)));
            place.index = found.ok()? as u16;
        }
        for ((bit, known), &given) in (0..u32::BITS).zip(place.official_name().bytes()).zip(name) {
            place.changed_case |= u32::from(known != given) << bit;
        }
        Some(place)
    }

    pub fn official_name(self) -> &'static str {
        if self.index == Self::UTC.index { "UTC" } else { PLACES[usize::from(self.index)].0 }
    }

    pub fn spelling(self) -> impl Iterator<Item = u8> {
        const CASE_BIT: u8 = b'a' ^ b'A';
        let is_changed = move |position| self.changed_case.unbounded_shr(position) & 1 == 1;
        let letters = (0..).zip(self.official_name().bytes());
        letters.map(move |(position, letter)| if is_changed(position) { letter ^ CASE_BIT } else { letter })
    }

    /// UTC has none.
    pub(super) fn rules(self) -> Option<&'static Rules> {
        if self.index == Self::UTC.index {
            return None;
        }
        let (name, rules) = &PLACES[usize::from(self.index)];
        Some(rules.get_or_init(|| Box::new(Rules::load(name))))
    }
}

pub(super) struct Rules {
    zone: TimeZone,
}

/// How far to move an instant to bring it into the years that jiff knows. Rules repeat with the calendar.
fn excess(seconds: i64) -> i64 {
    const CYCLE: i64 = CYCLE_DAYS * DAY;
    const YEAR_9170: i64 = 18 * CYCLE;
    if seconds > YEAR_9170 { (seconds - YEAR_9170) / CYCLE * CYCLE } else { 0 }
}

fn timestamp(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds - excess(seconds)).unwrap_or(Timestamp::MIN)
}

impl Rules {
    fn load(name: &str) -> Self {
        let data = tzdb_data::find_raw(name.as_bytes()).expect("the name is from the database");
        Self { zone: TimeZone::tzif(name, data).expect("the database is valid") }
    }

    pub fn offset_at(&self, seconds: i64) -> i64 {
        self.zone.to_offset(timestamp(seconds)).seconds().into()
    }

    pub fn is_summer_at(&self, seconds: i64) -> bool {
        self.zone.to_offset_info(timestamp(seconds)).dst().is_dst()
    }

    pub fn abbreviation_at(&self, seconds: i64) -> super::Name {
        self.zone.to_offset_info(timestamp(seconds)).abbreviation().as_bytes().into()
    }

    /// The offset of clocks that show this time. A time that they skip is read with the offset from before.
    ///
    /// Of the two instants of a time that the clocks repeat, PHP takes the later east of Greenwich and the earlier west
    /// of it, unless `was_summer` says that the time was reached from the other's season.
    pub fn offset_of_clock(&self, wall_seconds: i64, was_summer: impl FnOnce() -> Option<bool>) -> i64 {
        match self.zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(timestamp(wall_seconds))).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
                offset.seconds().into()
            }
            AmbiguousOffset::Fold { before, after } => {
                let usual = self.offset_at(wall_seconds);
                match (was_summer(), self.is_summer_at(wall_seconds)) {
                    (Some(true), false) if usual >= 0 => before.seconds().into(),
                    (Some(false), true) if usual < 0 => after.seconds().into(),
                    _ => usual,
                }
            }
        }
    }

    pub fn transitions_after(&self, seconds: i64) -> impl Iterator<Item = i64> {
        let changes = self.zone.following(timestamp(seconds));
        changes.map_while(move |change| change.timestamp().as_second().checked_add(excess(seconds)))
    }

    /// The last change of the clocks at or before an instant.
    pub fn last_transition(&self, seconds: i64) -> Option<i64> {
        let after = seconds.saturating_add(1);
        self.zone.preceding(timestamp(after)).next().map(|change| change.timestamp().as_second() + excess(after))
    }
}
