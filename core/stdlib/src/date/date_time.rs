//! `DateTime`, `DateTimeImmutable` and their procedural twins.
//!
//! The instant is in two private properties, and the zone is native state.

use jitlab_vm::builtin::{Builtin, BuiltinClass, Library, OrFalse};
use jitlab_vm::{Array, Class, Native, Number, Object, Result, Str, Value, Vm, builtin, builtins};

use super::calendar::{Civil, MICROS, Moment, iso_day_of_january};
use super::interval::Interval;
use super::parsed::{Complaints, Parsed};
use super::timestamps::default_zone;
use super::zone::Zone;
use super::{free_text, from_format, restore_own_properties, text_of, time_zone, uninitialized, with_own_properties};
use crate::record;
use crate::running::{called_class, running_name, warn};

const SECONDS: usize = 1;
const MICROSECONDS: usize = 2;

const fn returning(method: Builtin, declared: &'static str) -> Builtin {
    Builtin { declared_result: Some(declared), ..method }
}

macro_rules! class {
    ($name:literal, $conversion:literal) => {
        BuiltinClass {
            methods: &[
                construct::BUILTIN,
                returning(create_from_format::BUILTIN, concat!($name, "|false")),
                returning(create_from_interface::BUILTIN, $name),
                returning(Builtin { name: $conversion, ..create_from_interface::BUILTIN }, "static"),
                returning(create_from_timestamp::BUILTIN, "static"),
                Builtin { name: "static getLastErrors", ..date_get_last_errors::BUILTIN },
                returning(diff::BUILTIN, "DateInterval"),
                returning(timezone::BUILTIN, "DateTimeZone|false"),
                returning(set_microsecond::BUILTIN, "static"),
                returning(modify::BUILTIN, $name),
                returning(add::BUILTIN, $name),
                returning(sub::BUILTIN, $name),
                returning(set_timezone::BUILTIN, $name),
                returning(set_time::BUILTIN, $name),
                returning(set_date::BUILTIN, $name),
                returning(set_iso_date::BUILTIN, $name),
                returning(set_timestamp::BUILTIN, $name),
                returning(set_state::BUILTIN, $name),
                format_method::BUILTIN,
                offset::BUILTIN,
                microsecond::BUILTIN,
                timestamp::BUILTIN,
                debug_info::BUILTIN,
                serialize::BUILTIN,
                unserialize::BUILTIN,
                wake_up::BUILTIN,
            ],
            hidden_slots: 1,
            ..BuiltinClass::new(
                $name,
                concat!("class ", $name, " implements DateTimeInterface { private $seconds, $microseconds; }"),
            )
        }
    };
}

pub(super) static LIBRARY: Library = Library {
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
    classes: &[
        class!("DateTime", "static createFromImmutable"),
        class!("DateTimeImmutable", "static createFromMutable"),
    ],
    ..Library::EMPTY
};

struct ZoneOfDate(Zone);

impl Native for ZoneOfDate {
    fn duplicate(&self) -> Option<Box<dyn Native>> {
        Some(Box::new(Self(self.0.clone())))
    }
}

fn stored(object: &Object) -> Option<Moment> {
    let zone = object.native::<ZoneOfDate>()?.0.clone();
    Some(Moment { seconds: object.slots()[SECONDS].as_int()?, micros: object.slots()[MICROSECONDS].as_int()?, zone })
}

pub(super) fn order(a: &Object, b: &Object) -> Option<std::cmp::Ordering> {
    let instant = |object| stored(object).map(|moment| (moment.seconds, moment.micros));
    Some(instant(a)?.cmp(&instant(b)?))
}

pub(super) fn moment_of(vm: &mut Vm, object: &Object) -> Result<Moment> {
    stored(object).ok_or_else(|| uninitialized(vm, object))
}

fn store(object: &Object, moment: Moment) {
    object.set_native(Box::new(ZoneOfDate(moment.zone)));
    object.replace_slot(SECONDS, moment.seconds.into());
    object.replace_slot(MICROSECONDS, moment.micros.into());
}

fn new_object(vm: &mut Vm, class: &'static Class, moment: Moment) -> Result<Object> {
    vm.instantiate(class).inspect(|object| store(object, moment))
}

/// Changes a `DateTime`, or a copy of a `DateTimeImmutable` that `__clone` does not see.
fn change(vm: &mut Vm, this: &Object, to: impl FnOnce(Moment) -> Moment) -> Result<Object> {
    let (moment, class) = (to(moment_of(vm, this)?), Class::of(this));
    let mut target = this.clone();
    if class.is_named(b"DateTimeImmutable") {
        target = vm.instantiate(class)?;
        for (slot, value) in this.slots().iter().enumerate().skip(MICROSECONDS + 1) {
            target.replace_slot(slot, value.dereferenced().clone());
        }
        if let Some(dynamic) = this.dynamic_properties() {
            target.with_dynamic_properties(|properties| *properties = dynamic.clone());
        }
    }
    store(&target, moment);
    Ok(target)
}

/// What follows "Failed to parse", if the text was wrong.
pub(super) fn describe_failure(text: &Str, parsed: &Parsed) -> Option<String> {
    let &(offset, message) = parsed.complaints.errors.first()?;
    let character = Str::byte(text.trim_ascii().get(offset).copied().unwrap_or(b' '));
    Some(format!("({text}) at position {offset} ({character}): {message}"))
}

fn resolve(vm: &mut Vm, parsed: &Parsed, timezone: Option<&Object>) -> Result<Option<Moment>> {
    *vm.state() = parsed.complaints.clone();
    let zone = match (timezone, &parsed.zone) {
        (Some(timezone), _) => time_zone::zone_of(vm, timezone)?,
        (None, Some(named @ Zone::Named(_))) => named.clone(),
        (None, _) => default_zone(vm),
    };
    Ok(parsed.complaints.errors.is_empty().then(|| parsed.resolve(Moment::now(zone))))
}

fn create(vm: &mut Vm, class: &'static Class, parsed: &Parsed, timezone: Option<&Object>) -> Result<OrFalse<Object>> {
    resolve(vm, parsed, timezone)?.map(|moment| new_object(vm, class, moment)).transpose().map(OrFalse)
}

#[builtin("__construct")]
fn construct(
    vm: &mut Vm,
    this: &Object,
    #[default("now")] datetime: &Str,
    #[php("DateTimeZone")] timezone: Option<&Object>,
) -> Result<()> {
    let parsed = free_text::parse(datetime).at_midnight_if_only_a_date();
    resolve(vm, &parsed, timezone)?.map(|moment| store(this, moment)).ok_or_else(|| {
        let failure = describe_failure(datetime, &parsed).unwrap_or_default();
        vm.throw_new("DateMalformedStringException", format!("Failed to parse time string {failure}"))
    })
}

#[builtin("static createFromFormat")]
fn create_from_format(
    vm: &mut Vm,
    format: &Str,
    datetime: &Str,
    #[php("DateTimeZone")] timezone: Option<&Object>,
) -> Result<OrFalse<Object>> {
    create(vm, called_class(vm), &from_format::parse(format, datetime), timezone)
}

macro_rules! creators {
    ($($class:literal: $from_text:ident, $from_format:ident;)*) => {$(
        #[builtin]
        fn $from_text(
            vm: &mut Vm,
            #[default("now")] datetime: &Str,
            #[php("DateTimeZone")] timezone: Option<&Object>,
        ) -> Result<OrFalse<Object>> {
            let class = vm.builtin_class($class);
            create(vm, class, &free_text::parse(datetime).at_midnight_if_only_a_date(), timezone)
        }

        #[builtin]
        fn $from_format(
            vm: &mut Vm,
            format: &Str,
            datetime: &Str,
            #[php("DateTimeZone")] timezone: Option<&Object>,
        ) -> Result<OrFalse<Object>> {
            let class = vm.builtin_class($class);
            create(vm, class, &from_format::parse(format, datetime), timezone)
        }
    )*};
}

creators! {
    "DateTime": date_create, date_create_from_format;
    "DateTimeImmutable": date_create_immutable, date_create_immutable_from_format;
}

#[builtin("static createFromInterface")]
fn create_from_interface(vm: &mut Vm, #[php("DateTimeInterface")] object: &Object) -> Result<Object> {
    let moment = moment_of(vm, object)?;
    new_object(vm, called_class(vm), moment)
}

#[builtin("static createFromTimestamp")]
fn create_from_timestamp(vm: &mut Vm, timestamp: Number) -> Result<Object> {
    let (seconds, micros) = match timestamp {
        Number::Int(seconds) => (seconds, 0),
        Number::Float(time) if jitlab_runtime::number::fits_int(time) => {
            (time as i64, (time.fract() * 1e6).round() as i64)
        }
        Number::Float(time) => {
            let complaint =
                format!("must be a finite number between {} and {}.999999, {time} given", i64::MIN, i64::MAX);
            return Err(vm.argument_error("DateRangeError", 1, complaint));
        }
    };
    new_object(vm, called_class(vm), Moment { seconds, micros: 0, zone: Zone::Offset(0) }.later_by(0, micros))
}

#[builtin]
fn date_get_last_errors(vm: &mut Vm) -> OrFalse<Array> {
    let complaints = vm.state::<Complaints>();
    OrFalse((complaints.errors.len() + complaints.warnings.len() > 0).then(|| record(complaints.entries())))
}

/// The error is a message.
fn modified(vm: &mut Vm, object: &Object, modifier: &Str) -> Result<std::result::Result<Object, String>> {
    let mut parsed = free_text::parse(modifier);
    if modifier.is_empty() {
        parsed.complaints.errors.push((0, "Empty string"));
    }
    *vm.state() = parsed.complaints.clone();
    if let Some(failure) = describe_failure(modifier, &parsed) {
        return Ok(Err(format!("Failed to parse time string {failure}")));
    }
    let is_timestamp = modifier.starts_with(b"@");
    change(vm, object, |moment| if is_timestamp { parsed.resolve(moment) } else { parsed.modify(&moment) }).map(Ok)
}

#[builtin]
fn modify(vm: &mut Vm, this: &Object, modifier: &Str) -> Result<Object> {
    modified(vm, this, modifier)?
        .map_err(|message| vm.throw_new("DateMalformedStringException", format!("{}(): {message}", running_name(vm))))
}

#[builtin]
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

/// Declares a method, and a function that takes the object first.
macro_rules! twins {
    ($(
        #[method($php_name:literal), function($function:ident, $class:literal)]
        fn $name:ident($vm:ident, $this:ident $(, $(#[$attribute:meta])* $argument:ident: $type:ty)*) -> $result:ty
        $body:block
    )*) => {$(
        #[builtin($php_name)]
        fn $name($vm: &mut Vm, $this: &Object $(, $(#[$attribute])* $argument: $type)*) -> $result $body

        #[builtin]
        fn $function(vm: &mut Vm, #[php($class)] object: &Object $(, $(#[$attribute])* $argument: $type)*) -> $result {
            $name(vm, object $(, $argument)*)
        }
    )*};
}

twins! {
    #[method("format"), function(date_format, "DateTimeInterface")]
    fn format_method(vm, this, format: &Str) -> Result<Str> {
        Ok(super::format::format(format, &moment_of(vm, this)?))
    }

    #[method("add"), function(date_add, "DateTime")]
    fn add(vm, this, #[php("DateInterval")] interval: &Object) -> Result<Object> {
        let interval = Interval::of(vm, interval)?;
        change(vm, this, |moment| interval.add_to(&moment, false))
    }

    #[method("sub"), function(date_sub, "DateTime")]
    fn sub(vm, this, #[php("DateInterval")] interval: &Object) -> Result<Object> {
        let interval = Interval::of(vm, interval)?;
        if interval.names_weekdays() {
            return refuse_subtraction(vm, this);
        }
        change(vm, this, |moment| interval.add_to(&moment, true))
    }

    #[method("getTimezone"), function(date_timezone_get, "DateTimeInterface")]
    fn timezone(vm, this) -> Result<Object> {
        let zone = moment_of(vm, this)?.zone;
        time_zone::new_object(vm, zone)
    }

    #[method("setTimezone"), function(date_timezone_set, "DateTime")]
    fn set_timezone(vm, this, #[php("DateTimeZone")] timezone: &Object) -> Result<Object> {
        let zone = time_zone::zone_of(vm, timezone)?;
        change(vm, this, |moment| Moment { zone, ..moment })
    }

    #[method("getOffset"), function(date_offset_get, "DateTimeInterface")]
    fn offset(vm, this) -> Result<i64> {
        Ok(moment_of(vm, this)?.offset())
    }

    #[method("setTime"), function(date_time_set, "DateTime")]
    fn set_time(
        vm, this, hour: i64, minute: i64, #[default(0_i64)] second: i64, #[default(0_i64)] microsecond: i64
    ) -> Result<Object> {
        change(vm, this, |moment| {
            let moment = moment.with_civil(Civil { hour, minute, second, ..moment.civil() });
            Moment { micros: 0, ..moment }.later_by(0, microsecond)
        })
    }

    #[method("setDate"), function(date_date_set, "DateTime")]
    fn set_date(vm, this, year: i64, month: i64, day: i64) -> Result<Object> {
        change(vm, this, |moment| moment.with_civil(Civil { year, month, day, ..moment.civil() }))
    }

    #[method("setISODate"), function(date_isodate_set, "DateTime")]
    fn set_iso_date(
        vm, this, year: i64, week: i64, #[default(1_i64)] #[named("dayOfWeek")] day_of_week: i64
    ) -> Result<Object> {
        set_date(vm, this, year, 1, iso_day_of_january(year, week, day_of_week))
    }

    #[method("getTimestamp"), function(date_timestamp_get, "DateTimeInterface")]
    fn timestamp(vm, this) -> Result<i64> {
        Ok(moment_of(vm, this)?.seconds)
    }

    #[method("setTimestamp"), function(date_timestamp_set, "DateTime")]
    fn set_timestamp(vm, this, timestamp: i64) -> Result<Object> {
        change(vm, this, |moment| Moment { seconds: timestamp, micros: 0, ..moment })
    }
}

#[builtin]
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
    let mut interval = Interval::between(&moment_of(vm, base_object)?, &moment_of(vm, target_object)?);
    interval.is_inverted &= !absolute;
    interval.into_object(vm)
}

#[builtin]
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
fn microsecond(vm: &mut Vm, this: &Object) -> Result<i64> {
    Ok(moment_of(vm, this)?.micros)
}

#[builtin("setMicrosecond")]
fn set_microsecond(vm: &mut Vm, this: &Object, microsecond: i64) -> Result<Object> {
    if !(0..MICROS).contains(&microsecond) {
        let complaint = format!("must be between 0 and 999999, {microsecond} given");
        return Err(vm.argument_error("DateRangeError", 1, complaint));
    }
    change(vm, this, |moment| Moment { micros: microsecond, ..moment })
}

pub(super) fn shown(object: &Object) -> Option<Array> {
    let moment = stored(object)?;
    let date = ("date", Value::from(super::format::format(b"x-m-d H:i:s.u", &moment)));
    Some(record([date].into_iter().chain(time_zone::entries(&moment.zone))))
}

#[builtin("__debugInfo")]
fn debug_info(vm: &mut Vm, this: &Object) -> Array {
    with_own_properties(vm, this, shown(this).unwrap_or_default(), false)
}

#[builtin("__serialize")]
fn serialize(vm: &mut Vm, this: &Object) -> Result<Array> {
    let state = shown(this).ok_or_else(|| uninitialized(vm, this))?;
    Ok(with_own_properties(vm, this, state, true))
}

fn restored(vm: &mut Vm, data: &Array) -> Result<Moment> {
    let parsed = text_of(data, "date").map(|date| free_text::parse(date.as_bytes()));
    match parsed.filter(|parsed| parsed.complaints.errors.is_empty()).zip(time_zone::from_entries(data)) {
        Some((parsed, zone)) => Ok(parsed.resolve(Moment::now(zone))),
        None => {
            let name = running_name(vm);
            Err(vm
                .error(format!("Invalid serialization data for {} object", name.split(':').next().unwrap_or_default())))
        }
    }
}

#[builtin("__unserialize")]
fn unserialize(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    store(this, restored(vm, data)?);
    restore_own_properties(vm, this, data)
}

#[builtin("__wakeup")]
fn wake_up(vm: &mut Vm, this: &Object) -> Result<()> {
    let properties = vm.to_array(&this.into());
    restored(vm, &properties).map(|moment| store(this, moment))
}

#[builtin("static __set_state")]
fn set_state(vm: &mut Vm, array: &Array) -> Result<Object> {
    let moment = restored(vm, array)?;
    new_object(vm, called_class(vm), moment)
}
