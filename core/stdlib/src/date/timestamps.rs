//! The date functions that work on Unix timestamps, and the default time zone.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Level, Result, Str, Value, Vm, builtin, builtins};

use super::calendar::{Civil, MONTHS, Moment, WEEKDAYS, is_date};
use super::format::{Formatter, format as format_moment};
use super::parse::{Parsed, free_text, from_format, full_year};
use super::zones::Zone;
use crate::record;
use crate::running::{value_error, warn};

pub(super) static LIBRARY: Library = Library {
    functions: builtins![
        date,
        gmdate,
        idate,
        mktime,
        gmmktime,
        checkdate,
        getdate,
        localtime,
        strtotime,
        date_parse,
        date_parse_from_format,
        date_default_timezone_get,
        date_default_timezone_set
    ],
    ..Library::EMPTY
};

#[derive(Default)]
struct DefaultZone {
    /// By `date_default_timezone_set`, which comes before the setting.
    chosen: Option<Zone>,
    /// That of `date.timezone`, once it has been looked up.
    configured: Option<Zone>,
}

pub(super) fn default_zone(vm: &mut Vm) -> Zone {
    let known = vm.state::<DefaultZone>();
    if let Some(zone) = known.chosen.or(known.configured) {
        return zone;
    }
    let zone = Zone::named(vm.ini("date.timezone")).unwrap_or(Zone::UTC);
    *vm.state::<DefaultZone>().configured.insert(zone)
}

pub(crate) fn follow_setting(vm: &mut Vm) {
    vm.state::<DefaultZone>().configured = None;
}

pub(crate) fn is_zone_name(name: &[u8]) -> bool {
    Zone::named(name).is_some()
}

fn or_now(timestamp: Option<i64>) -> i64 {
    timestamp.unwrap_or_else(|| Moment::now(Zone::UTC).seconds)
}

pub(super) fn at(timestamp: Option<i64>, zone: Zone) -> Moment {
    Moment::at(or_now(timestamp), zone)
}

#[builtin]
fn date_default_timezone_get(vm: &mut Vm) -> Str {
    default_zone(vm).name()[..].into()
}

#[builtin]
fn date_default_timezone_set(vm: &mut Vm, #[named("timezoneId")] timezone_id: &Str) -> Result<bool> {
    let Some(zone) = Zone::named(timezone_id) else {
        let message = format!("date_default_timezone_set(): Timezone ID '{timezone_id}' is invalid");
        return vm.raise(Level::Notice, message).map(|()| false);
    };
    vm.state::<DefaultZone>().chosen = Some(zone);
    Ok(true)
}

#[builtin]
pub(crate) fn date(vm: &mut Vm, format: &Str, timestamp: Option<i64>) -> Str {
    format_moment(format, at(timestamp, default_zone(vm)))
}

#[builtin]
pub(crate) fn gmdate(format: &Str, timestamp: Option<i64>) -> Str {
    Formatter::in_greenwich(or_now(timestamp)).format(format)
}

#[builtin]
fn idate(vm: &mut Vm, format: &Str, timestamp: Option<i64>) -> Result<OrFalse<i64>> {
    let [letter] = format[..] else { return warn(vm, "idate format is one char").map(|()| OrFalse(None)) };
    // PHP keeps 32 bits, and cannot tell -1 from a failure.
    match Formatter::new(at(timestamp, default_zone(vm))).number(letter).map(|number| number as i32) {
        None | Some(-1) => warn(vm, "Unrecognized date format token").map(|()| OrFalse(None)),
        Some(number) => Ok(OrFalse(Some(number.into()))),
    }
}

fn make_time(zone: Zone, hour: i64, [minute, second, month, day, year]: [Option<i64>; 5]) -> i64 {
    let year = year.map(|year| if year == 100 { 2000 } else { full_year(year) });
    let now = || Moment::now(zone);
    let civil = Civil::filled(&[year, month, day, Some(hour), minute, second], || now().civil());
    zone.instant_of(civil.seconds(), || Some(now().is_summer()))
}

#[builtin]
#[returns("int|false")]
fn mktime(
    vm: &mut Vm,
    hour: i64,
    minute: Option<i64>,
    second: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    year: Option<i64>,
) -> i64 {
    make_time(default_zone(vm), hour, [minute, second, month, day, year])
}

#[builtin]
#[returns("int|false")]
fn gmmktime(
    hour: i64,
    minute: Option<i64>,
    second: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    year: Option<i64>,
) -> i64 {
    make_time(Zone::UTC, hour, [minute, second, month, day, year])
}

#[builtin(pure)]
fn checkdate(month: i64, day: i64, year: i64) -> bool {
    (1..=32767).contains(&year) && is_date(year, month, day)
}

#[builtin]
fn getdate(vm: &mut Vm, timestamp: Option<i64>) -> Array {
    let moment = at(timestamp, default_zone(vm));
    let civil @ Civil { year, month, day, hour, minute, second } = moment.civil();
    let names = ["seconds", "minutes", "hours", "mday", "wday", "mon", "year", "yday"];
    let numbers = [second, minute, hour, day, civil.weekday(), month, year, civil.day_of_year()];
    let mut fields = record(names.into_iter().zip(numbers.map(Value::from)));
    fields.insert_named("weekday", WEEKDAYS[civil.weekday() as usize]);
    fields.insert_named("month", MONTHS[month as usize - 1]);
    fields.push(moment.seconds);
    fields
}

/// Those of C's `struct tm`.
pub(super) const TM_FIELDS: [&str; 9] =
    ["tm_sec", "tm_min", "tm_hour", "tm_mday", "tm_mon", "tm_year", "tm_wday", "tm_yday", "tm_isdst"];

pub(super) fn tm_fields(moment: Moment) -> [i64; 9] {
    let civil @ Civil { year, month, day, hour, minute, second } = moment.civil();
    [second, minute, hour, day, month - 1, year - 1900, civil.weekday(), civil.day_of_year(), moment.is_summer().into()]
}

#[builtin]
fn localtime(vm: &mut Vm, timestamp: Option<i64>, #[default(false)] associative: bool) -> Array {
    let fields = tm_fields(at(timestamp, default_zone(vm))).map(Value::from);
    if associative { record(TM_FIELDS.into_iter().zip(fields)) } else { fields.into_iter().collect() }
}

#[builtin]
fn strtotime(vm: &mut Vm, datetime: &Str, #[named("baseTimestamp")] base_timestamp: Option<i64>) -> OrFalse<i64> {
    let parsed = free_text::parse(datetime);
    OrFalse(parsed.is_valid().then(|| parsed.resolve(default_zone(vm), |zone| at(base_timestamp, zone)).seconds))
}

#[builtin]
fn date_parse(datetime: &Str) -> Array {
    free_text::parse(datetime).to_array()
}

/// For a built-in whose first two arguments these are.
pub(super) fn parse_in_format(vm: &mut Vm, format: &Str, datetime: &Str) -> Result<Parsed> {
    if datetime.contains(&0) {
        return Err(value_error(vm, 2, "must not contain any null bytes"));
    }
    Ok(from_format::parse(format, datetime))
}

#[builtin]
fn date_parse_from_format(vm: &mut Vm, format: &Str, datetime: &Str) -> Result<Array> {
    Ok(parse_in_format(vm, format, datetime)?.to_array())
}
