//! The class `DateTimeZone`, and the functions that list zones.

use std::cmp::Ordering;

use jitlab_vm::builtin::{Builtin, BuiltinClass, Library, OrFalse};
use jitlab_vm::class::handlers::{Handlers, Purpose};
use jitlab_vm::{Array, Object, Result, Str, Value, Vm, builtin, builtins};

use super::date_time::moment_of;
use super::{
    WAKEUP_ADVICE, base_name, field, invalid_data, restore_properties, serialized, text_field, uninitialized,
    with_state,
};
use crate::date::calendar::Moment;
use crate::date::format::format;
use crate::date::parse::Cursor;
use crate::date::zones::locations::Location;
use crate::date::zones::{Place, Zone, abbreviations};
use crate::record;
use crate::running::{running_name, value_error, warn};

pub(in crate::date) static LIBRARY: Library = Library {
    functions: builtins![
        timezone_open,
        timezone_name_get,
        timezone_name_from_abbr,
        timezone_offset_get,
        timezone_transitions_get,
        timezone_location_get,
        timezone_identifiers_list,
        timezone_abbreviations_list,
        timezone_version_get,
    ],
    classes: &[BuiltinClass {
        methods: &[
            construct::BUILTIN,
            name::BUILTIN,
            offset::BUILTIN,
            transitions::BUILTIN,
            location::BUILTIN,
            Builtin { name: "static listAbbreviations", ..timezone_abbreviations_list::BUILTIN },
            Builtin { name: "static listIdentifiers", ..timezone_identifiers_list::BUILTIN },
            serialize::BUILTIN,
            unserialize::BUILTIN,
            wake_up::BUILTIN,
            set_state::BUILTIN,
        ],
        hidden_slots: ZONE + 1,
        handlers: Some(&Handlers { to_array: Some(to_array), compare: Some(compare), ..Handlers::NONE }),
        ..php_class!("DateTimeZone")
    }],
    ..Library::EMPTY
};

const ZONE: usize = 0;
const STATE: [&str; 2] = ["timezone_type", "timezone"];

/// In the order of their bits.
const GROUPS: [&str; 11] = [
    "Africa/",
    "America/",
    "Antarctica/",
    "Arctic/",
    "Asia/",
    "Atlantic/",
    "Australia/",
    "Europe/",
    "Indian/",
    "Pacific/",
    "UTC",
];
const ALL: i64 = 2047;
const WITH_OLD_NAMES: i64 = 4095;
const PER_COUNTRY: i64 = 4096;

pub(super) fn stored(object: &Object) -> Option<Zone> {
    object.slots()[ZONE].as_int().map(Zone::from_bits)
}

fn store(object: &Object, zone: Zone) {
    object.replace_slot(ZONE, zone.to_bits().into());
}

/// Zones are the same or not, and have no order.
fn compare(vm: &mut Vm, a: &Object, b: &Object) -> Result<Option<Ordering>> {
    if base_name(a) != base_name(b) {
        return Ok(None);
    }
    let (Some(a), Some(b)) = (stored(a), stored(b)) else {
        return Err(vm.throw_new("DateObjectError", "Trying to compare uninitialized DateTimeZone objects"));
    };
    if a.kind() != b.kind() {
        return Err(vm.throw_new("DateException", "Cannot compare two different kinds of DateTimeZone objects"));
    }
    Ok(Some(if a == b { Ordering::Equal } else { Ordering::Greater }))
}

fn zone_of(vm: &mut Vm, object: &Object) -> Result<Zone> {
    stored(object).ok_or_else(|| uninitialized(vm, object))
}

pub(super) fn new_object(vm: &mut Vm, zone: Zone) -> Result<Object> {
    let class = vm.builtin_class("DateTimeZone");
    vm.instantiate(class).inspect(|object| store(object, zone))
}

pub(super) fn entries(zone: Zone) -> impl Iterator<Item = (&'static str, Value)> {
    STATE.into_iter().zip([zone.kind().into(), zone.name()[..].into()])
}

fn to_array(vm: &mut Vm, object: &Object, purpose: Purpose) -> Option<Array> {
    let zone = stored(object).filter(|_| purpose != Purpose::Enumeration)?;
    Some(with_state(vm, object, purpose, &record(entries(zone))))
}

/// The error is the start of a message.
fn parse(name: &[u8]) -> std::result::Result<Zone, &'static str> {
    const LEAST_INVALID_OFFSET: i32 = 100 * 3600;
    let mut cursor = Cursor { rest: name };
    match cursor.zone() {
        Some(Zone::Offset(offset)) if offset.abs() >= LEAST_INVALID_OFFSET => Err("Timezone offset is out of range"),
        Some(zone) if cursor.rest.is_empty() => Ok(zone),
        _ => Err("Unknown or bad timezone"),
    }
}

/// The error is a message.
fn parse_argument(vm: &mut Vm, name: &Str) -> Result<std::result::Result<Zone, String>> {
    if name.contains(&0) {
        return Err(value_error(vm, 1, "must not contain any null bytes"));
    }
    Ok(parse(name).map_err(|complaint| format!("{complaint} ({name})")))
}

#[builtin("__construct")]
#[returns("")]
fn construct(vm: &mut Vm, this: &Object, timezone: &Str) -> Result<()> {
    let zone = parse_argument(vm, timezone)?.map_err(|message| {
        vm.throw_new("DateInvalidTimeZoneException", format!("{}(): {message}", running_name(vm)))
    })?;
    store(this, zone);
    Ok(())
}

#[builtin]
#[returns("DateTimeZone|false")]
fn timezone_open(vm: &mut Vm, timezone: &Str) -> Result<OrFalse<Object>> {
    match parse_argument(vm, timezone)? {
        Ok(zone) => Ok(OrFalse(Some(new_object(vm, zone)?))),
        Err(message) => warn(vm, message).map(|()| OrFalse(None)),
    }
}

twins! {
    #[method("getName"), function(timezone_name_get, "DateTimeZone")]
    fn name(vm, this) -> Result<Str> {
        Ok(zone_of(vm, this)?.name()[..].into())
    }

    #[method("getOffset"), function(timezone_offset_get, "DateTimeZone")]
    fn offset(vm, this, #[php("DateTimeInterface")] datetime: &Object) -> Result<i64> {
        Ok(zone_of(vm, this)?.offset_at(moment_of(vm, datetime)?.seconds))
    }

    #[method("getTransitions"), function(timezone_transitions_get, "DateTimeZone")]
    fn transitions(
        vm, this,
        #[default(i64::MIN)] #[spelled("PHP_INT_MIN")] #[named("timestampBegin")] begin: i64,
        #[default(i64::from(i32::MAX))] #[named("timestampEnd")] end: i64
    ) -> Result<OrFalse<Array>> {
        let zone @ Zone::Named(_) = zone_of(vm, this)? else { return Ok(OrFalse(None)) };
        let changes = zone.transitions_after(begin).take_while(|&seconds| seconds < end);
        Ok(OrFalse(Some([begin].into_iter().chain(changes).map(|seconds| describe_clocks(zone, seconds)).collect())))
    }

    #[method("getLocation"), function(timezone_location_get, "DateTimeZone")]
    fn location(vm, this) -> Result<OrFalse<Array>> {
        let Zone::Named(place) = zone_of(vm, this)? else { return Ok(OrFalse(None)) };
        let location = Location::of(place.official_name()).unwrap_or(Location::NOWHERE);
        let (latitude, longitude) = location.latitude_and_longitude();
        Ok(OrFalse(Some(record([
            ("country_code", location.country.into()),
            ("latitude", latitude.into()),
            ("longitude", longitude.into()),
            ("comments", location.comments.into()),
        ]))))
    }
}

fn describe_clocks(zone: Zone, seconds: i64) -> Array {
    record([
        ("ts", seconds.into()),
        ("time", format(br"x-m-d\TH:i:sP", Moment::at(seconds, Zone::UTC)).into()),
        ("offset", zone.offset_at(seconds).into()),
        ("isdst", zone.is_summer_at(seconds).into()),
        ("abbr", zone.abbreviation_at(seconds)[..].into()),
    ])
}

#[builtin]
fn timezone_identifiers_list(
    vm: &mut Vm,
    #[default(ALL)]
    #[spelled("DateTimeZone::ALL")]
    #[named("timezoneGroup")]
    group: i64,
    #[named("countryCode")] country: Option<&Str>,
) -> Result<Array> {
    let country = country.map_or(&[][..], |code| code);
    if group == PER_COUNTRY && country.len() != 2 {
        let complaint = "must be a two-letter ISO 3166-1 compatible country code when argument #1 ($timezoneGroup) is \
                         DateTimeZone::PER_COUNTRY";
        return Err(value_error(vm, 2, complaint));
    }
    let is_wanted = |name: &&str| match group {
        WITH_OLD_NAMES => true,
        PER_COUNTRY => Location::of(name).unwrap_or(Location::NOWHERE).country.as_bytes() == country,
        _ => {
            let is_current = *name == "UTC" || Location::of(name).is_some();
            is_current && GROUPS.iter().position(|it| name.starts_with(it)).is_some_and(|bit| group >> bit & 1 == 1)
        }
    };
    Ok(Place::all_names().filter(is_wanted).collect())
}

#[builtin]
fn timezone_abbreviations_list() -> Array {
    let mut list = Array::new();
    for meanings in abbreviations::all().chunk_by(|a, b| a.name == b.name) {
        let uses = meanings.iter().flat_map(|meaning| {
            meaning.places().map(|place| {
                let place = ("timezone_id", place.map_or(Value::NULL, Value::from));
                record([("dst", meaning.is_summer.into()), ("offset", meaning.offset.into()), place])
            })
        });
        list.insert_named(&meanings[0].name.to_ascii_lowercase(), uses.collect::<Array>());
    }
    list
}

#[builtin]
fn timezone_name_from_abbr(
    abbr: &Str,
    #[default(-1_i64)]
    #[named("utcOffset")]
    utc_offset: i64,
    #[default(-1_i64)]
    #[named("isDST")]
    is_dst: i64,
) -> OrFalse<Str> {
    OrFalse(abbreviations::place_for(abbr, utc_offset, is_dst).map(Str::from))
}

/// IANA's 2025b is PHP's 2025.2.
#[builtin]
fn timezone_version_get() -> Str {
    let (year, letter) = tzdb_data::VERSION.split_at(4);
    format!("{year}.{}", letter.as_bytes()[0] - b'a' + 1).into()
}

#[builtin("__serialize")]
#[firm]
fn serialize(vm: &mut Vm, this: &Object) -> Result<Array> {
    let zone = zone_of(vm, this)?;
    Ok(serialized(vm, this, record(entries(zone))))
}

/// The kind and the name of the zone in serialized data.
pub(super) fn kind_and_name(data: &Array) -> Option<(i64, &Str)> {
    let kind = field(data, "timezone_type")?.as_int().filter(|kind| (1..=3).contains(kind))?;
    Some((kind, text_field(data, "timezone")?))
}

fn restored(vm: &mut Vm, data: &Array) -> Result<Zone> {
    kind_and_name(data).and_then(|(_, name)| parse(name).ok()).ok_or_else(|| invalid_data(vm))
}

#[builtin("__unserialize")]
#[firm]
fn unserialize(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    store(this, restored(vm, data)?);
    restore_properties(vm, this, data, &STATE)
}

#[builtin("__wakeup")]
#[deprecation("8.5", WAKEUP_ADVICE)]
fn wake_up(vm: &mut Vm, this: &Object) -> Result<()> {
    let properties = vm.to_array(&this.into());
    restored(vm, &properties).map(|zone| store(this, zone))
}

#[builtin("static __set_state")]
#[returns("DateTimeZone")]
fn set_state(vm: &mut Vm, array: &Array) -> Result<Object> {
    let zone = restored(vm, array)?;
    new_object(vm, zone)
}
