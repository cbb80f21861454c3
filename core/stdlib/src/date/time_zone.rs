//! The class `DateTimeZone`.

use std::cmp::Ordering;

use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse};
use jitlab_vm::{Array, Native, Object, Result, Str, Value, Vm, builtin, builtins};

use super::abbreviations::{ABBREVIATIONS, PLACES};
use super::calendar::Moment;
use super::date_time::moment_of;
use super::zone::{Zone, timestamp};
use super::{format, restore_own_properties, text_of, uninitialized, with_own_properties};
use crate::record;
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        timezone_open,
        timezone_transitions_get,
        timezone_name_get,
        timezone_offset_get,
        timezone_identifiers_list,
        timezone_name_from_abbr
    ],
    classes: &[BuiltinClass {
        methods: builtins![construct, name, offset, debug_info, serialize, unserialize, set_state],
        hidden_slots: 1,
        ..php_class!("DateTimeZone")
    }],
    ..Library::EMPTY
};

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

struct State(Zone);

impl Native for State {
    fn duplicate(&self) -> Option<Box<dyn Native>> {
        Some(Box::new(Self(self.0.clone())))
    }
}

fn store(object: &Object, zone: Zone) {
    object.set_native(Box::new(State(zone)));
}

/// Zones are the same or not, and have no order.
pub(super) fn order(vm: &mut Vm, a: &Object, b: &Object) -> Result<Option<Ordering>> {
    let (Some(State(a)), Some(State(b))) = (a.native::<State>(), b.native::<State>()) else { return Ok(None) };
    if a.kind() != b.kind() {
        return Err(vm.throw_new("DateException", "Cannot compare two different kinds of DateTimeZone objects"));
    }
    Ok(Some(if a.name() == b.name() { Ordering::Equal } else { Ordering::Greater }))
}

pub(super) fn zone_of(vm: &mut Vm, object: &Object) -> Result<Zone> {
    object.native::<State>().map(|state| state.0.clone()).ok_or_else(|| uninitialized(vm, object))
}

pub(super) fn new_object(vm: &mut Vm, zone: Zone) -> Result<Object> {
    let class = vm.builtin_class("DateTimeZone");
    vm.instantiate(class).inspect(|object| store(object, zone))
}

pub(super) fn entries(zone: &Zone) -> [(&'static str, Value); 2] {
    [("timezone_type", zone.kind().into()), ("timezone", Str::from(zone.name()).into())]
}

pub(super) fn shown(object: &Object) -> Option<Array> {
    object.native::<State>().map(|state| record(entries(&state.0)))
}

pub(super) fn from_entries(data: &Array) -> Option<Zone> {
    let name = text_of(data, "timezone")?;
    if data.get_named(b"timezone_type")?.as_int()? == 3 { Zone::named(&name) } else { Zone::parse(&name) }
}

#[builtin("__construct")]
fn construct(vm: &mut Vm, this: &Object, timezone: &Str) -> Result<()> {
    let zone = Zone::parse(&timezone.lossy()).ok_or_else(|| {
        let message = format!("DateTimeZone::__construct(): Unknown or bad timezone ({timezone})");
        vm.throw_new("DateInvalidTimeZoneException", message)
    })?;
    store(this, zone);
    Ok(())
}

#[builtin]
fn timezone_open(vm: &mut Vm, timezone: &Str) -> Result<OrFalse<Object>> {
    match Zone::parse(&timezone.lossy()) {
        Some(zone) => Ok(OrFalse(Some(new_object(vm, zone)?))),
        None => warn(vm, format_args!("Unknown or bad timezone ({timezone})")).map(|()| OrFalse(None)),
    }
}

#[builtin("getName")]
fn name(vm: &mut Vm, this: &Object) -> Result<Str> {
    Ok(zone_of(vm, this)?.name().into())
}

#[builtin]
fn timezone_name_get(vm: &mut Vm, #[php("DateTimeZone")] object: &Object) -> Result<Str> {
    name(vm, object)
}

#[builtin("getOffset")]
fn offset(vm: &mut Vm, this: &Object, #[php("DateTimeInterface")] datetime: &Object) -> Result<i64> {
    Ok(zone_of(vm, this)?.offset_at(moment_of(vm, datetime)?.seconds))
}

#[builtin]
fn timezone_offset_get(
    vm: &mut Vm,
    #[php("DateTimeZone")] object: &Object,
    #[php("DateTimeInterface")] datetime: &Object,
) -> Result<i64> {
    offset(vm, object, datetime)
}

#[builtin]
fn timezone_transitions_get(
    vm: &mut Vm,
    #[php("DateTimeZone")] object: &Object,
    #[default(i64::MIN)]
    #[named("timestampBegin")]
    timestamp_begin: i64,
    #[default(i64::from(i32::MAX))]
    #[named("timestampEnd")]
    timestamp_end: i64,
) -> Result<OrFalse<Array>> {
    let zone = zone_of(vm, object)?;
    let Zone::Named(rules) = &zone else { return Ok(OrFalse(None)) };
    let changes = rules.following(timestamp(timestamp_begin)).map(|change| change.timestamp().as_second());
    let describe = |seconds: i64| {
        record([
            ("ts", seconds.into()),
            ("time", format::format(br"x-m-d\TH:i:sP", &Moment { seconds, micros: 0, zone: Zone::UTC }).into()),
            ("offset", zone.offset_at(seconds).into()),
            ("isdst", zone.is_summer_at(seconds).into()),
            ("abbr", Str::from(zone.abbreviation_at(seconds)).into()),
        ])
    };
    let instants = [timestamp_begin].into_iter().chain(changes.take_while(|&seconds| seconds < timestamp_end));
    Ok(OrFalse(Some(instants.map(describe).collect())))
}

#[builtin]
fn timezone_identifiers_list(
    vm: &mut Vm,
    #[default(ALL)]
    #[named("timezoneGroup")]
    timezone_group: i64,
    #[named("countryCode")] _country_code: Option<&Str>,
) -> Result<Array> {
    if !(1..=WITH_OLD_NAMES).contains(&timezone_group) {
        return Err(value_error(vm, 1, "must be a continent, since jitlab knows no countries"));
    }
    let is_wanted = |name: &String| {
        let group = GROUPS.iter().position(|group| name.starts_with(group));
        timezone_group == WITH_OLD_NAMES || group.is_some_and(|bit| timezone_group >> bit & 1 == 1)
    };
    let mut names: Vec<_> = jiff::tz::db().available().map(|name| name.to_string()).filter(is_wanted).collect();
    names.sort_unstable();
    Ok(names.into_iter().map(Str::from).collect())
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
    let by_name = ABBREVIATIONS.iter().find(|known| known.0.as_bytes().eq_ignore_ascii_case(abbr));
    let by_offset = || PLACES.iter().find(|known| known.0 * 60 == utc_offset && i64::from(known.1) == is_dst);
    let place = by_name.map(|known| known.3).or_else(|| by_offset().map(|known| known.2));
    OrFalse(if abbr.eq_ignore_ascii_case(b"UTC") { Some("UTC") } else { place }.map(Str::from))
}

#[builtin("__debugInfo")]
fn debug_info(vm: &mut Vm, this: &Object) -> Array {
    with_own_properties(vm, this, shown(this).unwrap_or_default(), false)
}

#[builtin("__serialize")]
fn serialize(vm: &mut Vm, this: &Object) -> Result<Array> {
    let state = record(entries(&zone_of(vm, this)?));
    Ok(with_own_properties(vm, this, state, true))
}

fn restored(vm: &mut Vm, data: &Array) -> Result<Zone> {
    from_entries(data).ok_or_else(|| vm.error("Invalid serialization data for DateTimeZone object"))
}

#[builtin("__unserialize")]
fn unserialize(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    store(this, restored(vm, data)?);
    restore_own_properties(vm, this, data)
}

#[builtin("static __set_state")]
#[returns("DateTimeZone")]
fn set_state(vm: &mut Vm, array: &Array) -> Result<Object> {
    let zone = restored(vm, array)?;
    new_object(vm, zone)
}
