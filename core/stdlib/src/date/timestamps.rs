//! The date functions that work on Unix timestamps, and the default time zone.

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Level, Result, Str, Value, Vm, builtin, builtins};

use super::calendar::{Civil, MONTHS, Moment, WEEKDAYS, days_in_month};
use super::format::format as format_moment;
use super::zone::Zone;
use super::{free_text, from_format};
use crate::record;
use crate::running::value_error;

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
struct ChosenZone(Option<Zone>);

pub(super) fn default_zone(vm: &mut Vm) -> Zone {
    let chosen = vm.state::<ChosenZone>().0.clone();
    chosen.or_else(|| Zone::named(&String::from_utf8_lossy(vm.ini("date.timezone")))).unwrap_or(Zone::UTC)
}

pub(crate) fn is_zone_name(name: &[u8]) -> bool {
    Zone::named(&String::from_utf8_lossy(name)).is_some()
}

fn at(timestamp: Option<i64>, zone: Zone) -> Moment {
    Moment { seconds: timestamp.unwrap_or_else(|| jiff::Timestamp::now().as_second()), micros: 0, zone }
}

#[builtin]
fn date_default_timezone_get(vm: &mut Vm) -> Str {
    default_zone(vm).name().into()
}

#[builtin]
fn date_default_timezone_set(vm: &mut Vm, #[named("timezoneId")] timezone_id: &Str) -> Result<bool> {
    let Some(zone) = Zone::named(&timezone_id.lossy()) else {
        let message = format!("date_default_timezone_set(): Timezone ID '{timezone_id}' is invalid");
        return vm.raise(Level::Notice, message).map(|()| false);
    };
    vm.state::<ChosenZone>().0 = Some(zone);
    Ok(true)
}

#[builtin]
pub(crate) fn date(vm: &mut Vm, format: &Str, timestamp: Option<i64>) -> Str {
    format_moment(format, &at(timestamp, default_zone(vm)))
}

#[builtin]
pub(crate) fn gmdate(format: &Str, timestamp: Option<i64>) -> Str {
    // It calls its zone UTC, but abbreviates that to GMT.
    let format = crate::string::escapes::unescape(format, b'T', |rest, out| {
        (!format[..format.len() - rest.len()].ends_with(b"\\T")).then(|| out.push_bytes(br"\G\M\T")).map(|()| 0)
    });
    format_moment(&format, &at(timestamp, Zone::UTC))
}

#[builtin]
fn idate(vm: &mut Vm, format: &Str, timestamp: Option<i64>) -> Result<OrFalse<i64>> {
    match format[..] {
        [letter] if b"BdjhgHGiILmnNstUwWyYozZ".contains(&letter) => {
            Ok(OrFalse(date(vm, format, timestamp).lossy().parse().ok()))
        }
        [_] => Err(value_error(vm, 1, "must be a valid date format token")),
        _ => Err(value_error(vm, 1, "must be one character")),
    }
}

fn make_time(zone: Zone, hour: i64, [minute, second, month, day, year]: [Option<i64>; 5]) -> i64 {
    let present = at(None, zone);
    let now = present.civil();
    let civil = Civil {
        year: year.map_or(now.year, |year| if year == 100 { 2000 } else { free_text::full_year(year) }),
        month: month.unwrap_or(now.month),
        day: day.unwrap_or(now.day),
        hour,
        minute: minute.unwrap_or(now.minute),
        second: second.unwrap_or(now.second),
    };
    present.with_civil(civil).seconds
}

#[builtin]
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

#[builtin]
fn checkdate(month: i64, day: i64, year: i64) -> bool {
    (1..=32767).contains(&year) && (1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day)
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

#[builtin]
fn localtime(vm: &mut Vm, timestamp: Option<i64>, #[default(false)] associative: bool) -> Array {
    let moment = at(timestamp, default_zone(vm));
    let (civil, is_summer) = (moment.civil(), moment.zone.is_summer_at(moment.seconds));
    let fields = [
        ("tm_sec", civil.second),
        ("tm_min", civil.minute),
        ("tm_hour", civil.hour),
        ("tm_mday", civil.day),
        ("tm_mon", civil.month - 1),
        ("tm_year", civil.year - 1900),
        ("tm_wday", civil.weekday()),
        ("tm_yday", civil.day_of_year()),
        ("tm_isdst", is_summer.into()),
    ];
    if associative {
        record(fields.map(|(name, number)| (name, number.into())))
    } else {
        fields.iter().map(|field| field.1).collect()
    }
}

#[builtin]
fn strtotime(vm: &mut Vm, datetime: &Str, #[named("baseTimestamp")] base_timestamp: Option<i64>) -> OrFalse<i64> {
    let parsed = free_text::parse(datetime).at_midnight_if_only_a_date();
    let is_valid = !datetime.is_empty() && parsed.complaints.errors.is_empty();
    OrFalse(is_valid.then(|| parsed.resolve(at(base_timestamp, default_zone(vm))).seconds))
}

#[builtin]
fn date_parse(datetime: &Str) -> Array {
    free_text::parse(datetime).to_array()
}

#[builtin]
fn date_parse_from_format(format: &Str, datetime: &Str) -> Array {
    from_format::parse(format, datetime).to_array()
}
