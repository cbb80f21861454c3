//! The class `DateInterval`.

use std::cell::Cell;
use std::cmp::Ordering;

use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse};
use jitlab_vm::class::handlers::{Handlers, PropertyHandlers};
use jitlab_vm::{Array, Kind, Native, Object, Result, Str, Value, Vm, builtin, builtins};

use super::{WAKEUP_ADVICE, base_name, field, restore_properties, serialized, text_field, uninitialized, with_state};
use crate::date::calendar::Moment;
use crate::date::difference::Difference;
use crate::date::format::Output;
use crate::date::parse::free_text;
use crate::date::parse::iso_interval::{self, IsoInterval};
use crate::date::relative::{Counting, MICRO, MonthEnd, Relative, WeekdaySearch};
use crate::date::up_to_nul;
use crate::record;
use crate::running::warn;

pub(in crate::date) static LIBRARY: Library = Library {
    functions: builtins![date_interval_create_from_date_string, date_interval_format],
    classes: &[BuiltinClass {
        methods: builtins![construct, from_date_string, format_method, serialize, unserialize, wake_up, set_state],
        hidden_slots: 1,
        handlers: Some(&Handlers {
            properties: Some(&Fields),
            to_array: Some(|vm, object, purpose| Some(with_state(vm, object, purpose, &state(object)?))),
            compare: Some(compare),
            ..Handlers::NONE
        }),
        ..BuiltinClass::new("DateInterval", "class DateInterval {}")
    }],
    ..Library::EMPTY
};

/// It starts with the amounts.
const STATE: [&str; 11] = ["y", "m", "d", "h", "i", "s", "f", "invert", "days", "from_string", "date_string"];
const INVERT: usize = 7;
const DAYS: usize = 8;
const FROM_STRING: usize = 9;

#[derive(Clone, Copy, Default)]
pub(super) struct Interval {
    pub relative: Relative,
    /// It goes backwards unless this is zero.
    pub invert: i64,
    /// Known only for the difference between two dates.
    pub days: Option<i64>,
    /// The hours of a duration such as `PT3H` really pass. Those of a phrase or a difference are the clock's.
    pub hours_pass: bool,
}

#[derive(Clone)]
struct State {
    interval: Cell<Interval>,
    /// What it was made from, which is then all that it shows.
    phrase: Option<Str>,
}

impl Native for State {
    fn duplicate(&self) -> Option<Box<dyn Native>> {
        Some(Box::new(self.clone()))
    }
}

pub(super) fn stored(object: &Object) -> Option<Interval> {
    object.native::<State>().map(|state| state.interval.get())
}

fn store(object: &Object, interval: Interval, phrase: Option<&Str>) {
    object.set_native(Box::new(State { interval: interval.into(), phrase: phrase.cloned() }));
}

pub(super) fn new_object(vm: &mut Vm, interval: Interval, phrase: Option<&Str>) -> Object {
    let class = vm.builtin_class("DateInterval");
    let object = vm.new_object(class);
    store(&object, interval, phrase);
    object
}

impl Interval {
    pub fn of(vm: &mut Vm, object: &Object) -> Result<Self> {
        stored(object).ok_or_else(|| uninitialized(vm, object))
    }

    pub fn from_relative(relative: Relative) -> Self {
        Self { relative, ..Self::default() }
    }

    pub fn between(from: Moment, to: Moment) -> Self {
        let Difference { amounts, is_inverted, days } = Difference::between(from, to);
        Self { relative: Relative::of(amounts), invert: is_inverted.into(), days: Some(days), hours_pass: false }
    }

    pub fn add_to(&self, moment: Moment, subtracts: bool) -> Moment {
        let mut relative = self.relative;
        // A phrase that names days of the week is taken whole, and has no sign. Of any other, only the amounts count.
        if !relative.names_weekdays() {
            let is_backwards = subtracts != (self.invert != 0);
            relative =
                Relative::of(if is_backwards { relative.amounts.map(i64::wrapping_neg) } else { relative.amounts });
        }
        if self.hours_pass { relative.elapse(moment) } else { relative.apply(moment) }
    }

    fn property(&self, position: usize) -> Value {
        match position {
            MICRO => (self.relative.amounts[MICRO] as f64 / 1e6).into(),
            INVERT => self.invert.into(),
            DAYS => self.days.map_or(Value::FALSE, Value::from),
            _ => self.relative.amounts[position].into(),
        }
    }
}

fn to_microseconds(vm: &mut Vm, seconds: &Value) -> Result<i64> {
    let micros = vm.to_float(seconds)? * 1e6;
    vm.to_int(&micros.into())
}

/// The properties that stand for an interval's state. They come before any that a subclass declares.
struct Fields;

impl Fields {
    fn position(name: &[u8]) -> Option<usize> {
        STATE[..FROM_STRING].iter().position(|known| known.as_bytes() == name)
    }

    fn claimed<'a>(object: &'a Object, name: &Str) -> (&'a Cell<Interval>, usize) {
        let interval = object.native::<State>().map(|state| &state.interval);
        interval.zip(Self::position(name)).expect("the access has been claimed")
    }
}

impl PropertyHandlers for Fields {
    fn claims(&self, _: &Vm, object: &Object, name: &Str) -> bool {
        self.may_hide_declared(name) && object.native::<State>().is_some()
    }

    fn claims_write(&self, name: &Str) -> bool {
        Self::position(name) != Some(DAYS)
    }

    fn may_hide_declared(&self, name: &Str) -> bool {
        Self::position(name).is_some()
    }

    fn shows(&self, name: &Str) -> bool {
        Self::position(name).is_some()
    }

    fn get(&self, _: &mut Vm, object: &Object, name: &Str) -> Result<Value> {
        let (interval, position) = Self::claimed(object, name);
        Ok(interval.get().property(position))
    }

    fn set(&self, vm: &mut Vm, object: &Object, name: &Str, value: Value) -> Result<()> {
        // A conversion may run an error handler, which may replace the state.
        let is_fraction = Self::position(name) == Some(MICRO);
        let number = if is_fraction { to_microseconds(vm, &value)? } else { vm.to_int(&value)? };
        let (state, position) = Self::claimed(object, name);
        let mut interval = state.get();
        match position {
            INVERT => interval.invert = (number as i32).into(),
            _ => interval.relative.amounts[position] = number,
        }
        state.set(interval);
        Ok(())
    }

    /// As in PHP, the state outlives this.
    fn unset(&self, _: &mut Vm, _: &Object, _: &Str) -> Result<()> {
        Ok(())
    }
}

fn compare(vm: &mut Vm, a: &Object, b: &Object) -> Result<Option<Ordering>> {
    if base_name(a) != base_name(b) {
        return Ok(None);
    }
    vm.warn("Cannot compare DateInterval objects")?;
    Ok(Some(Ordering::Greater))
}

fn state(object: &Object) -> Option<Array> {
    let State { interval, phrase } = object.native()?;
    if let Some(phrase) = phrase {
        return Some(record([("from_string", Value::TRUE), ("date_string", phrase.into())]));
    }
    let properties = (0..FROM_STRING).map(|position| interval.get().property(position));
    Some(record(STATE.into_iter().zip(properties.chain([Value::FALSE]))))
}

const MALFORMED: &str = "DateMalformedIntervalStringException";

pub(super) fn parse_iso(vm: &mut Vm, text: &Str, exception: &str) -> Result<IsoInterval> {
    iso_interval::parse(text)
        .ok_or_else(|| vm.throw_new(exception, format!("Unknown or bad format ({})", Str::from(up_to_nul(text)))))
}

#[builtin("__construct")]
#[returns("")]
fn construct(vm: &mut Vm, this: &Object, duration: &Str) -> Result<()> {
    let interval = match parse_iso(vm, duration, MALFORMED)? {
        IsoInterval { duration: Some(amounts), .. } => Interval::from_relative(Relative::of(amounts)),
        IsoInterval { start: Some(start), end: Some(end), .. } => Interval::between(start, end),
        _ => return Err(vm.throw_new(MALFORMED, format!("Failed to parse interval ({duration})"))),
    };
    store(this, Interval { hours_pass: true, ..interval }, None);
    Ok(())
}

/// The error is a message.
fn from_phrase(vm: &mut Vm, phrase: &Str) -> std::result::Result<Object, String> {
    let parsed = free_text::parse(phrase);
    match parsed.complaints.first_error(phrase) {
        Some((place, message)) => Err(format!("Unknown or bad format {place}: {message}")),
        None if parsed.is_absolute => Err(format!("String '{phrase}' contains non-relative elements")),
        None => Ok(new_object(vm, Interval::from_relative(parsed.relative), Some(phrase))),
    }
}

#[builtin("static createFromDateString")]
#[returns("DateInterval")]
fn from_date_string(vm: &mut Vm, datetime: &Str) -> Result<Object> {
    from_phrase(vm, datetime).map_err(|message| vm.throw_new(MALFORMED, message))
}

#[builtin]
#[returns("DateInterval|false")]
fn date_interval_create_from_date_string(vm: &mut Vm, datetime: &Str) -> Result<OrFalse<Object>> {
    match from_phrase(vm, datetime) {
        Ok(interval) => Ok(OrFalse(Some(interval))),
        Err(message) => warn(vm, message).map(|()| OrFalse(None)),
    }
}

twins! {
    #[method("format"), function(date_interval_format, "DateInterval")]
    fn format_method(vm, this, format: &Str) -> Result<Str> {
        let (interval, mut out, mut rest) = (Interval::of(vm, this)?, Output::default(), format.iter());
        while let Some(&byte) = rest.next() {
            if byte != b'%' {
                out.bytes(&[byte]);
            } else if let Some(&letter) = rest.next() {
                write_field(&interval, letter, &mut out);
            }
        }
        Ok(out.as_bytes().into())
    }
}

fn write_field(interval: &Interval, letter: u8, out: &mut Output) {
    let amounts = &interval.relative.amounts;
    let field = b"ymdhis".iter().position(|known| known.eq_ignore_ascii_case(&letter));
    match (letter, field) {
        (b's' | b'S', Some(field)) => out.padded(amounts[field], if letter == b'S' { 2 } else { 1 }),
        // PHP keeps 32 bits of these.
        (_, Some(field)) => out.padded((amounts[field] as i32).into(), if letter.is_ascii_uppercase() { 2 } else { 1 }),
        (b'f', _) => out.padded(amounts[MICRO], 1),
        (b'F', _) => out.padded(amounts[MICRO], 6),
        (b'a', _) if let Some(days) = interval.days => out.padded((days as i32).into(), 1),
        (b'a', _) => out.bytes(b"(unknown)"),
        (b'r' | b'R', _) if interval.invert != 0 => out.bytes(b"-"),
        (b'r', _) => {}
        (b'R', _) => out.bytes(b"+"),
        (b'%', _) => out.bytes(b"%"),
        _ => out.bytes(&[b'%', letter]),
    }
}

#[builtin("__serialize")]
#[firm]
fn serialize(vm: &mut Vm, this: &Object) -> Result<Array> {
    let state = state(this).ok_or_else(|| uninitialized(vm, this))?;
    Ok(serialized(vm, this, state))
}

/// What is missing from the data is -1, but for the fraction and the sign.
fn restore(vm: &mut Vm, object: &Object, data: &Array) -> Result<()> {
    if let Some(phrase) = text_field(data, "date_string") {
        let parsed = free_text::parse(phrase);
        if let Some((place, message)) = parsed.complaints.first_error(phrase) {
            return Err(vm.error(format!("Unknown or bad format {place} while unserializing: {message}")));
        }
        store(object, Interval::from_relative(parsed.relative), Some(phrase));
        return Ok(());
    }
    let mut interval = Interval::from_relative(old_relative(vm, data)?);
    for (name, amount) in STATE.iter().zip(&mut interval.relative.amounts[..MICRO]) {
        *amount = integer_field(vm, data, name)?.unwrap_or(-1);
    }
    interval.relative.amounts[MICRO] = field(data, "f").map_or(Ok(0), |value| to_microseconds(vm, value))?;
    interval.invert = (integer_field(vm, data, "invert")?.unwrap_or(0) as i32).into();
    if !matches!(field(data, "days").map(Value::kind), Some(Kind::Bool(false))) {
        interval.days = Some(integer_field(vm, data, "days")?.unwrap_or(-1));
    }
    store(object, interval, None);
    Ok(())
}

/// Any scalar will do.
fn integer_field(vm: &mut Vm, data: &Array, name: &str) -> Result<Option<i64>> {
    let is_scalar = |value: &&Value| !matches!(value.kind(), Kind::Array(_) | Kind::Object(_) | Kind::Resource(_));
    field(data, name).filter(is_scalar).map(|value| vm.to_int(value)).transpose()
}

/// What PHP before 8.2 serialized of a phrase, besides the amounts.
fn old_relative(vm: &mut Vm, data: &Array) -> Result<Relative> {
    let mut read = |name| integer_field(vm, data, name).map(|number| i64::from(number.unwrap_or(0) as i32));
    let mut relative = Relative::default();
    if read("have_weekday_relative")? != 0 {
        relative.weekday = Some(read("weekday")?);
        relative.search = match read("weekday_behavior")? {
            0 => WeekdaySearch::AfterToday,
            2 => WeekdaySearch::WithinWeek,
            _ => WeekdaySearch::FromToday,
        };
    }
    if read("have_special_relative")? != 0 {
        relative.counting = match read("special_type")? {
            1 => Some(Counting::WorkingDays(read("special_amount")?)),
            2 => Some(Counting::FromMonth { months_ahead: 0 }),
            3 => Some(Counting::FromMonth { months_ahead: 1 }),
            _ => None,
        };
    }
    relative.month_end = match read("first_last_day_of")? {
        1 => Some(MonthEnd::FirstDay),
        2 => Some(MonthEnd::LastDay),
        _ => None,
    };
    Ok(relative)
}

#[builtin("__unserialize")]
#[firm]
fn unserialize(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    restore(vm, this, data)?;
    restore_properties(vm, this, data, &STATE)
}

#[builtin("__wakeup")]
#[deprecation("8.5", WAKEUP_ADVICE)]
fn wake_up(vm: &mut Vm, this: &Object) -> Result<()> {
    let properties = vm.cast_to_array(&this.into());
    restore(vm, this, &properties)
}

#[builtin("static __set_state")]
#[returns("DateInterval")]
fn set_state(vm: &mut Vm, array: &Array) -> Result<Object> {
    let object = new_object(vm, Interval::default(), None);
    restore(vm, &object, array).map(|()| object)
}
