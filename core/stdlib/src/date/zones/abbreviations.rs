//! The short names of time zones, such as CET, and the military letters.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::rows;

/// One meaning of an abbreviation.
pub(in crate::date) struct Abbreviation {
    pub name: &'static str,
    pub offset: i64,
    pub is_summer: bool,
    places: &'static str,
}

const LONGEST_NAME: usize = 6;

struct Table {
    all: Vec<Abbreviation>,
    /// The position of each name's first meaning.
    positions: FxHashMap<[u8; LONGEST_NAME], u16>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let all: Vec<_> = rows(include_str!("abbreviations.tab"))
        .map(|[name, offset, is_summer, places]| {
            let offset = offset.parse().expect("the table's offsets are numbers");
            Abbreviation { name, offset, is_summer: is_summer == "1", places }
        })
        .collect();
    let mut positions = FxHashMap::default();
    for (position, abbreviation) in (0..).zip(&all) {
        positions.entry(key(abbreviation.name.as_bytes()).expect("the table's names are short")).or_insert(position);
    }
    Table { all, positions }
});

fn key(name: &[u8]) -> Option<[u8; LONGEST_NAME]> {
    let mut key = [b' '; LONGEST_NAME];
    key.get_mut(..name.len())?.copy_from_slice(name);
    key.make_ascii_uppercase();
    (!name.ends_with(b" ")).then_some(key)
}

pub(in crate::date) fn all() -> &'static [Abbreviation] {
    &TABLE.all
}

/// Where [`all`] has the usual meaning of a name.
pub(super) fn position(name: &[u8]) -> Option<u16> {
    TABLE.positions.get(&key(name)?).copied()
}

impl Abbreviation {
    /// A military letter has one entry, and no place.
    pub fn places(&self) -> impl Iterator<Item = Option<&'static str>> {
        self.places.split(' ').map(|place| (place != "-").then_some(place))
    }
}

/// A place that has used the name, at this offset if any has. For an unknown name, one that has the offset.
pub(in crate::date) fn place_for(name: &[u8], offset: i64, is_summer: i64) -> Option<&'static str> {
    if name.eq_ignore_ascii_case(b"UTC") || name.eq_ignore_ascii_case(b"GMT") {
        return Some("UTC");
    }
    let Some(position) = position(name) else {
        let has_offset = |known: &&(i64, bool, &str)| known.0 * 60 == offset && i64::from(known.1) == is_summer;
        return PLACES.iter().find(has_offset).map(|known| known.2);
    };
    let usual = &all()[usize::from(position)];
    let exact = all().iter().find(|meaning| meaning.name == usual.name && meaning.offset == offset);
    exact.unwrap_or(usual).places().next()?
}

/// The place that stands for so many minutes east of Greenwich, in summer time or not.
const PLACES: &[(i64, bool, &str)] = &[
    (-660, false, "Pacific/Apia"),
    (-600, false, "Pacific/Honolulu"),
    (-540, false, "America/Anchorage"),
    (-480, false, "America/Los_Angeles"),
    (-420, false, "America/Denver"),
    (-360, false, "America/Chicago"),
    (-300, false, "America/New_York"),
    (-270, false, "America/Caracas"),
    (-240, false, "America/Halifax"),
    (-180, false, "America/Sao_Paulo"),
    (-60, false, "Atlantic/Azores"),
    (0, false, "Europe/London"),
    (60, false, "Europe/Paris"),
    (120, false, "Europe/Helsinki"),
    (180, false, "Europe/Moscow"),
    (240, false, "Asia/Dubai"),
    (300, false, "Asia/Karachi"),
    (330, false, "Asia/Kolkata"),
    (345, false, "Asia/Katmandu"),
    (420, false, "Asia/Krasnoyarsk"),
    (480, false, "Asia/Shanghai"),
    (540, false, "Asia/Tokyo"),
    (600, false, "Australia/Melbourne"),
    (720, false, "Pacific/Auckland"),
    (-480, true, "America/Anchorage"),
    (-420, true, "America/Los_Angeles"),
    (-360, true, "America/Denver"),
    (-300, true, "America/Chicago"),
    (-240, true, "America/New_York"),
    (-180, true, "America/Halifax"),
    (-120, true, "America/Sao_Paulo"),
    (0, true, "Atlantic/Azores"),
    (60, true, "Europe/London"),
    (120, true, "Europe/Paris"),
    (180, true, "Europe/Helsinki"),
    (240, true, "Europe/Moscow"),
    (360, true, "Asia/Yekaterinburg"),
    (420, true, "Asia/Novosibirsk"),
    (480, true, "Asia/Krasnoyarsk"),
    (630, true, "Australia/Adelaide"),
    (660, true, "Australia/Melbourne"),
    (780, true, "Pacific/Auckland"),
];
