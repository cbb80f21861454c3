//! PHP's three kinds of time zone.

pub(super) mod abbreviations;
mod database;
pub(super) mod locations;

use smallvec::SmallVec;

use self::abbreviations::Abbreviation;
pub(super) use self::database::Place;
use self::database::Rules;
use super::format::Output;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Zone {
    /// Seconds east of Greenwich.
    Offset(i32),
    /// A position in [`abbreviations::all`].
    Abbreviation(u16),
    Named(Place),
}

pub(super) type Name = SmallVec<[u8; 32]>;

/// The rows of a table whose columns are separated by tabs. Missing columns are empty.
fn rows(table: &'static str) -> impl Iterator<Item = [&'static str; 4]> {
    table.lines().filter(|line| !line.starts_with('#')).map(|line| {
        let mut columns = line.splitn(4, '\t');
        std::array::from_fn(|_| columns.next().unwrap_or_default())
    })
}

fn abbreviation(position: u16) -> &'static Abbreviation {
    &abbreviations::all()[usize::from(position)]
}

impl Zone {
    pub const UTC: Self = Self::Named(Place::UTC);

    pub fn named(name: &[u8]) -> Option<Self> {
        Place::named(name).map(Self::Named)
    }

    /// An abbreviation comes before a place of the same name, but for UTC in capitals.
    pub fn from_word(word: &[u8]) -> Option<Self> {
        if word == b"UTC" {
            return Some(Self::UTC);
        }
        abbreviations::position(word).map(Self::Abbreviation).or_else(|| Self::named(word))
    }

    /// The zone as an integer, which an object keeps in a slot.
    ///
    /// ```text
    /// 63                            32 31             16 15              0
    /// │ offset, or the name's case    │ position        │ kind            │
    /// ```
    pub fn to_bits(self) -> i64 {
        let (high, position) = match self {
            Self::Offset(offset) => (offset, 0),
            Self::Abbreviation(position) => (0, position),
            Self::Named(place) => (place.changed_case as i32, place.index),
        };
        i64::from(high) << 32 | i64::from(position) << 16 | self.kind()
    }

    pub fn from_bits(bits: i64) -> Self {
        let (high, position) = ((bits >> 32) as i32, (bits >> 16) as u16);
        match bits as u16 {
            1 => Self::Offset(high),
            2 => Self::Abbreviation(position),
            _ => Self::Named(Place { index: position, changed_case: high as u32 }),
        }
    }

    /// PHP's `timezone_type`.
    pub fn kind(self) -> i64 {
        match self {
            Self::Offset(_) => 1,
            Self::Abbreviation(_) => 2,
            Self::Named(_) => 3,
        }
    }

    pub fn name(self) -> Name {
        match self {
            Self::Offset(offset) => {
                let mut name = Output::default();
                name.offset(offset.into(), b":");
                if offset % 60 != 0 {
                    name.bytes(b":");
                    name.padded(i64::from(offset % 60).abs(), 2);
                }
                name.as_bytes().into()
            }
            Self::Abbreviation(position) => abbreviation(position).name.as_bytes().into(),
            Self::Named(place) => place.spelling().collect(),
        }
    }

    fn rules(self) -> Option<&'static Rules> {
        if let Self::Named(place) = self { place.rules() } else { None }
    }

    pub fn offset_at(self, seconds: i64) -> i64 {
        match self {
            Self::Offset(offset) => offset.into(),
            Self::Abbreviation(position) => abbreviation(position).offset,
            Self::Named(place) => place.rules().map_or(0, |rules| rules.offset_at(seconds)),
        }
    }

    pub fn is_summer_at(self, seconds: i64) -> bool {
        match self {
            Self::Abbreviation(position) => abbreviation(position).is_summer,
            _ => self.rules().is_some_and(|rules| rules.is_summer_at(seconds)),
        }
    }

    pub fn abbreviation_at(self, seconds: i64) -> Name {
        match self {
            Self::Named(place) => place.rules().map_or_else(|| b"UTC"[..].into(), |it| it.abbreviation_at(seconds)),
            _ => self.name(),
        }
    }

    /// When clocks show this time. See [`Rules::offset_of_clock`].
    pub fn instant_of(self, wall_seconds: i64, was_summer: impl FnOnce() -> Option<bool>) -> i64 {
        let offset = match self.rules() {
            Some(rules) => rules.offset_of_clock(wall_seconds, was_summer),
            None => self.offset_at(0),
        };
        wall_seconds.wrapping_sub(offset)
    }

    pub fn transitions_after(self, seconds: i64) -> impl Iterator<Item = i64> {
        self.rules().into_iter().flat_map(move |rules| rules.transitions_after(seconds))
    }

    /// The last change of the clocks at or before an instant.
    pub fn last_transition(self, seconds: i64) -> Option<i64> {
        self.rules()?.last_transition(seconds)
    }
}
