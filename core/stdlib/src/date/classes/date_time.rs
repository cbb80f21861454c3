//! `DateTime`, `DateTimeImmutable` and their procedural twins.
//!
//! A date is three integers in hidden slots, so that making or copying one allocates nothing but the object.

use std::cmp::Ordering;

use jitlab_runtime::number::{fits_int, format_float};
use jitlab_vm::builtin::{Builtin, BuiltinClass, Library, OrFalse};
use jitlab_vm::class::handlers::{Handlers, Purpose};
use jitlab_vm::{Array, Class, Number, Object, Result, Str, Value, Vm, builtin, builtins};

use super::interval::{self, Interval};
use super::{
    WAKEUP_ADVICE, base_name, declaring_class, invalid_data, is_date, restore_properties, returning, serialized,
    text_field, time_zone, uninitialized, with_state,
};
use crate::date::calendar::{Civil, MICROS, Moment, iso_day_of_january};
use crate::date::format::format as format_moment;
use crate::date::parse::{Complaints, Parsed, free_text};
use crate::date::timestamps::{default_zone, parse_in_format};
use crate::date::zones::Zone;
use crate::record;
use crate::running::{called_class, running_name, warn};

const ZONE: usize = 0;
const SECONDS: usize = 1;
const MICROSECONDS: usize = 2;
const HIDDEN_SLOTS: usize = 3;

const STATE: [&str; 3] = ["date", "timezone_type", "timezone"];

macro_rules! class {
    ($name:literal, $conversion:ident) => {
        BuiltinClass {
            methods: &[
                construct::BUILTIN,
                serialize::BUILTIN,
                unserialize::BUILTIN,
                wake_up::BUILTIN,
                returning(set_state::BUILTIN, $name),
                $conversion::BUILTIN,
                returning(create_from_interface::BUILTIN, $name),
                returning(create_from_format::BUILTIN, concat!($name, "|false")),
                create_from_timestamp::BUILTIN,
                Builtin { name: "static getLastErrors", ..date_get_last_errors::BUILTIN },
                format_method::BUILTIN,
                returning(modify::BUILTIN, $name),
                returning(add::BUILTIN, $name),
                returning(sub::BUILTIN, $name),
                timezone::BUILTIN,
                returning(set_timezone::BUILTIN, $name),
                offset::BUILTIN,
                microsecond::BUILTIN,
                returning(set_time::BUILTIN, $name),
                returning(set_date::BUILTIN, $name),
                returning(set_iso_date::BUILTIN, $name),
                returning(set_timestamp::BUILTIN, $name),
                set_microsecond::BUILTIN,
                timestamp::BUILTIN,
                diff::BUILTIN,
            ],
            hidden_slots: HIDDEN_SLOTS,
            handlers: Some(&HANDLERS),
            ..BuiltinClass::new($name, concat!("class ", $name, " implements DateTimeInterface {}"))
        }
    };
}

pub(in crate::date) static LIBRARY: Library = Library {
    functions: builtins![
        date_create,
        date_create_immutable,
        date_create_from_format,
        date_create_immutable_from_format,
        date_get_last_errors,
        date_format,
        date_modify,
        date_add,
        date_sub,
        date_diff,
        date_timezone_get,
        date_timezone_set,
        date_offset_get,
        date_time_set,
        date_date_set,
        date_isodate_set,
        date_timestamp_get,
        date_timestamp_set,
    ],
    classes: &[class!("DateTime", create_from_immutable), class!("DateTimeImmutable", create_from_mutable)],
    ..Library::EMPTY
};

static HANDLERS: Handlers = Handlers { to_array: Some(to_array), compare: Some(compare), ..Handlers::NONE };

pub(super) fn stored(object: &Object) -> Option<Moment> {
    let slots = &object.slots()[..HIDDEN_SLOTS];
    let zone = Zone::from_bits(slots[ZONE].as_int()?);
    Some(Moment { seconds: slots[SECONDS].as_int()?, micros: slots[MICROSECONDS].as_int()?, zone })
}

pub(super) fn moment_of(vm: &mut Vm, object: &Object) -> Result<Moment> {
    stored(object).ok_or_else(|| uninitialized(vm, object))
}

fn store(object: &Object, moment: Moment) {
    object.replace_slot(ZONE, moment.zone.to_bits().into());
    object.replace_slot(SECONDS, moment.seconds.into());
    object.replace_slot(MICROSECONDS, moment.micros.into());
}

fn compare(vm: &mut Vm, a: &Object, b: &Object) -> Result<Option<Ordering>> {
    if !is_date(a) || !is_date(b) {
        return Ok(None);
    }
    let complaint = "Trying to compare an incomplete DateTime or DateTimeImmutable object";
    let (a, b) = stored(a).zip(stored(b)).ok_or_else(|| vm.throw_new("DateObjectError", complaint))?;
    Ok(Some(a.instant().cmp(&b.instant())))
}

fn new_object(vm: &mut Vm, class: &'static Class, moment: Moment) -> Result<Object> {
    vm.instantiate(class).inspect(|object| store(object, moment))
}

/// For a class that already has an object, and so cannot fail to give another.
pub(super) fn of_known_class(vm: &mut Vm, class: &'static Class, moment: Moment) -> Object {
    let object = vm.new_object(class);
    store(&object, moment);
    object
}

/// Changes a `DateTime`, or a copy of a `DateTimeImmutable` that `__clone` does not see.
fn change(vm: &mut Vm, this: &Object, to: impl FnOnce(Moment) -> Moment) -> Result<Object> {
    let moment = to(moment_of(vm, this)?);
    let target = if base_name(this) == b"DateTime" {
        this.clone()
    } else {
        warn_if_discarded(vm)?;
        vm.copy_properties(this)
    };
    store(&target, moment);
    Ok(target)
}

/// The methods that change a `DateTimeImmutable` are `#[NoDiscard]`.
fn warn_if_discarded(vm: &mut Vm) -> Result<()> {
    if !vm.frames().next().is_some_and(|frame| frame.discards_result()) {
        return Ok(());
    }
    let name = running_name(vm);
    vm.warn(format!(
        "The return value of method {name}() should either be used or intentionally ignored by casting it as (void), \
         as {name}() does not modify the object itself"
    ))
}

/// What `getLastErrors` will give.
fn remember_complaints(vm: &mut Vm, parsed: &Parsed) {
    vm.state::<Complaints>().clone_from(&parsed.complaints);
}

fn failure_to_parse(text: &[u8], parsed: &Parsed) -> String {
    let (place, message) = parsed.complaints.first_error(text).unwrap_or_default();
    format!("Failed to parse time string {place}: {message}")
}

/// For a new date, no text means now.
fn parse(text: &[u8]) -> Parsed {
    if matches!(text, b"" | b"now") { Parsed::default() } else { free_text::parse(text) }
}

fn resolve(vm: &mut Vm, parsed: &Parsed, zone: Option<Zone>) -> Option<Moment> {
    remember_complaints(vm, parsed);
    let named = parsed.zone.filter(|zone| matches!(zone, Zone::Named(_)));
    let zone = zone.or(named).unwrap_or_else(|| default_zone(vm));
    parsed.is_valid().then(|| parsed.resolve(zone, Moment::now))
}

fn zone_argument(vm: &mut Vm, timezone: Option<&Object>) -> Result<Option<Zone>> {
    let complaint = "The DateTimeZone object has not been correctly initialized by its constructor";
    timezone.map(|timezone| time_zone::stored(timezone).ok_or_else(|| vm.error(complaint))).transpose()
}

fn create(vm: &mut Vm, class: &'static Class, parsed: &Parsed, timezone: Option<&Object>) -> Result<OrFalse<Object>> {
    let zone = zone_argument(vm, timezone)?;
    resolve(vm, parsed, zone).map(|moment| new_object(vm, class, moment)).transpose().map(OrFalse)
}

#[builtin("__construct")]
#[returns("")]
fn construct(
    vm: &mut Vm,
    this: &Object,
    #[default("now")] datetime: &Str,
    #[php("DateTimeZone")] timezone: Option<&Object>,
) -> Result<()> {
    let (parsed, zone) = (parse(datetime), zone_argument(vm, timezone)?);
    let moment = resolve(vm, &parsed, zone)
        .ok_or_else(|| vm.throw_new("DateMalformedStringException", failure_to_parse(datetime, &parsed)))?;
    store(this, moment);
    Ok(())
}

#[builtin("static createFromFormat")]
fn create_from_format(
    vm: &mut Vm,
    format: &Str,
    datetime: &Str,
    #[php("DateTimeZone")] timezone: Option<&Object>,
) -> Result<OrFalse<Object>> {
    let parsed = parse_in_format(vm, format, datetime)?;
    create(vm, called_class(vm), &parsed, timezone)
}

macro_rules! creators {
    ($($class:literal: $from_text:ident, $from_format:ident;)*) => {$(
        #[builtin]
        #[returns(concat!($class, "|false"))]
        fn $from_text(
            vm: &mut Vm,
            #[default("now")] datetime: &Str,
            #[php("DateTimeZone")] timezone: Option<&Object>,
        ) -> Result<OrFalse<Object>> {
            let class = vm.builtin_class($class);
            create(vm, class, &parse(datetime), timezone)
        }

        #[builtin]
        #[returns(concat!($class, "|false"))]
        fn $from_format(
            vm: &mut Vm,
            format: &Str,
            datetime: &Str,
            #[php("DateTimeZone")] timezone: Option<&Object>,
        ) -> Result<OrFalse<Object>> {
            let (class, parsed) = (vm.builtin_class($class), parse_in_format(vm, format, datetime)?);
            create(vm, class, &parsed, timezone)
        }
    )*};
}

creators! {
    "DateTime": date_create, date_create_from_format;
    "DateTimeImmutable": date_create_immutable, date_create_immutable_from_format;
}

#[builtin("static createFromInterface")]
#[firm]
fn create_from_interface(vm: &mut Vm, #[php("DateTimeInterface")] object: &Object) -> Result<Object> {
    let moment = moment_of(vm, object)?;
    new_object(vm, called_class(vm), moment)
}

#[builtin("static createFromImmutable")]
#[returns("static")]
fn create_from_immutable(vm: &mut Vm, #[php("DateTimeImmutable")] object: &Object) -> Result<Object> {
    create_from_interface(vm, object)
}

#[builtin("static createFromMutable")]
#[returns("static")]
fn create_from_mutable(vm: &mut Vm, #[php("DateTime")] object: &Object) -> Result<Object> {
    create_from_interface(vm, object)
}

#[builtin("static createFromTimestamp")]
#[returns("static")]
fn create_from_timestamp(vm: &mut Vm, timestamp: Number) -> Result<Object> {
    let (seconds, micros) = match timestamp {
        Number::Int(seconds) => (seconds, 0),
        Number::Float(time) if fits_int(time) => (time as i64, (time.fract() * 1e6).round() as i64),
        Number::Float(time) => {
            // As `%g` writes it.
            let time = format_float(time, 6).replace("E+", "e+");
            let complaint =
                format!("must be a finite number between {} and {}.999999, {time} given", i64::MIN, i64::MAX);
            return Err(vm.argument_error("DateRangeError", 1, complaint));
        }
    };
    new_object(vm, called_class(vm), Moment::at(seconds, Zone::Offset(0)).later_by(0, micros))
}

#[builtin]
fn date_get_last_errors(vm: &mut Vm) -> OrFalse<Array> {
    let complaints = vm.state::<Complaints>();
    OrFalse((complaints.errors.len() + complaints.warnings.len() > 0).then(|| record(complaints.entries())))
}

/// The error is a message.
fn modified(vm: &mut Vm, object: &Object, modifier: &Str) -> Result<std::result::Result<Object, String>> {
    moment_of(vm, object)?;
    let parsed = free_text::parse(modifier);
    remember_complaints(vm, &parsed);
    if !parsed.is_valid() {
        return Ok(Err(failure_to_parse(modifier, &parsed)));
    }
    change(vm, object, |moment| parsed.modify(moment)).map(Ok)
}

#[builtin]
fn modify(vm: &mut Vm, this: &Object, modifier: &Str) -> Result<Object> {
    modified(vm, this, modifier)?
        .map_err(|message| vm.throw_new("DateMalformedStringException", format!("{}(): {message}", running_name(vm))))
}

#[builtin]
#[returns("DateTime|false")]
fn date_modify(vm: &mut Vm, #[php("DateTime")] object: &Object, modifier: &Str) -> Result<OrFalse<Object>> {
    match modified(vm, object, modifier)? {
        Ok(object) => Ok(OrFalse(Some(object))),
        Err(message) => warn(vm, message).map(|()| OrFalse(None)),
    }
}

/// The method throws. The function warns, and leaves the date as it is.
fn refuse_subtraction(vm: &mut Vm, date: &Object) -> Result<Object> {
    let name = running_name(vm);
    let message = format!("{name}(): Only non-special relative time specifications are supported for subtraction");
    if name.contains("::") {
        return Err(vm.throw_new("DateInvalidOperationException", message));
    }
    vm.warn(message)?;
    Ok(date.clone())
}

twins! {
    #[method("format"), function(date_format, "DateTimeInterface")]
    fn format_method(vm, this, format: &Str) -> Result<Str> {
        Ok(format_moment(format, moment_of(vm, this)?))
    }

    #[method("add"), function(date_add, "DateTime"), returns("DateTime")]
    fn add(vm, this, #[php("DateInterval")] interval: &Object) -> Result<Object> {
        moment_of(vm, this)?;
        let interval = Interval::of(vm, interval)?;
        change(vm, this, |moment| interval.add_to(moment, false))
    }

    #[method("sub"), function(date_sub, "DateTime"), returns("DateTime")]
    fn sub(vm, this, #[php("DateInterval")] interval: &Object) -> Result<Object> {
        moment_of(vm, this)?;
        let interval = Interval::of(vm, interval)?;
        if interval.relative.names_weekdays() {
            return refuse_subtraction(vm, this);
        }
        change(vm, this, |moment| interval.add_to(moment, true))
    }

    #[method("getTimezone"), function(date_timezone_get, "DateTimeInterface"), returns("DateTimeZone|false")]
    fn timezone(vm, this) -> Result<Object> {
        let zone = moment_of(vm, this)?.zone;
        time_zone::new_object(vm, zone)
    }

    #[method("setTimezone"), function(date_timezone_set, "DateTime"), returns("DateTime")]
    fn set_timezone(vm, this, #[php("DateTimeZone")] timezone: &Object) -> Result<Object> {
        // PHP ignores a zone whose constructor has not run.
        change(vm, this, |moment| Moment { zone: time_zone::stored(timezone).unwrap_or(moment.zone), ..moment })
    }

    #[method("getOffset"), function(date_offset_get, "DateTimeInterface")]
    fn offset(vm, this) -> Result<i64> {
        Ok(moment_of(vm, this)?.offset())
    }

    #[method("setTime"), function(date_time_set, "DateTime"), returns("DateTime")]
    fn set_time(
        vm, this, hour: i64, minute: i64, #[default(0_i64)] second: i64, #[default(0_i64)] microsecond: i64
    ) -> Result<Object> {
        change(vm, this, |moment| {
            let moment = moment.with_civil(Civil { hour, minute, second, ..moment.civil() });
            Moment { micros: 0, ..moment }.later_by(0, microsecond)
        })
    }

    #[method("setDate"), function(date_date_set, "DateTime"), returns("DateTime")]
    fn set_date(vm, this, year: i64, month: i64, day: i64) -> Result<Object> {
        change(vm, this, |moment| moment.with_civil(Civil { year, month, day, ..moment.civil() }))
    }

    #[method("setISODate"), function(date_isodate_set, "DateTime"), returns("DateTime")]
    fn set_iso_date(
        vm, this, year: i64, week: i64, #[default(1_i64)] #[named("dayOfWeek")] day_of_week: i64
    ) -> Result<Object> {
        set_date(vm, this, year, 1, iso_day_of_january(year, week, day_of_week))
    }

    #[method("getTimestamp"), function(date_timestamp_get, "DateTimeInterface")]
    fn timestamp(vm, this) -> Result<i64> {
        Ok(moment_of(vm, this)?.seconds)
    }

    #[method("setTimestamp"), function(date_timestamp_set, "DateTime"), returns("DateTime")]
    fn set_timestamp(vm, this, timestamp: i64) -> Result<Object> {
        change(vm, this, |moment| Moment { seconds: timestamp, micros: 0, ..moment })
    }
}

#[builtin]
#[returns("DateInterval")]
fn date_diff(
    vm: &mut Vm,
    #[php("DateTimeInterface")]
    #[named("baseObject")]
    base_object: &Object,
    #[php("DateTimeInterface")]
    #[named("targetObject")]
    target_object: &Object,
    #[default(false)] absolute: bool,
) -> Result<Object> {
    let mut difference = Interval::between(moment_of(vm, base_object)?, moment_of(vm, target_object)?);
    if absolute {
        difference.invert = 0;
    }
    Ok(interval::new_object(vm, difference, None))
}

#[builtin]
#[returns("DateInterval")]
fn diff(
    vm: &mut Vm,
    this: &Object,
    #[php("DateTimeInterface")]
    #[named("targetObject")]
    target_object: &Object,
    #[default(false)] absolute: bool,
) -> Result<Object> {
    date_diff(vm, this, target_object, absolute)
}

#[builtin("getMicrosecond")]
#[firm]
fn microsecond(vm: &mut Vm, this: &Object) -> Result<i64> {
    Ok(moment_of(vm, this)?.micros)
}

#[builtin("setMicrosecond")]
#[firm]
#[returns("static")]
fn set_microsecond(vm: &mut Vm, this: &Object, microsecond: i64) -> Result<Object> {
    if !(0..MICROS).contains(&microsecond) {
        let complaint = format!("must be between 0 and 999999, {microsecond} given");
        return Err(vm.argument_error("DateRangeError", 1, complaint));
    }
    change(vm, this, |moment| Moment { micros: microsecond, ..moment })
}

fn to_array(vm: &mut Vm, object: &Object, purpose: Purpose) -> Option<Array> {
    let moment = stored(object).filter(|_| purpose != Purpose::Enumeration)?;
    Some(with_state(vm, object, purpose, &state(moment)))
}

fn state(moment: Moment) -> Array {
    let date = ("date", Value::from(format_moment(b"x-m-d H:i:s.u", moment)));
    record([date].into_iter().chain(time_zone::entries(moment.zone)))
}

#[builtin("__serialize")]
#[firm]
fn serialize(vm: &mut Vm, this: &Object) -> Result<Array> {
    let moment = moment_of(vm, this)?;
    Ok(serialized(vm, this, state(moment)))
}

fn restored(vm: &mut Vm, data: &Array) -> Result<Moment> {
    let mut read = || {
        let (date, (kind, zone)) = (text_field(data, "date")?, time_zone::kind_and_name(data)?);
        if kind == Zone::UTC.kind() {
            resolve(vm, &parse(date), Some(Zone::named(zone)?))
        } else {
            resolve(vm, &parse(&[date, &b" "[..], zone].concat()), None)
        }
    };
    read().ok_or_else(|| invalid_data(vm))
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
    restored(vm, &properties).map(|moment| store(this, moment))
}

#[builtin("static __set_state")]
fn set_state(vm: &mut Vm, array: &Array) -> Result<Object> {
    let moment = restored(vm, array)?;
    new_object(vm, declaring_class(vm), moment)
}
