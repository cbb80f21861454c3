//! The class `DateInterval`, whose state is its public properties.

use std::cmp::Ordering;
use std::sync::LazyLock;

use jitlab_vm::builtin::{BuiltinClass, Library, OrFalse};
use jitlab_vm::{Array, Class, Key, Object, Result, Str, Value, Vm, builtin, builtins};
use regex_lite::Regex;

use super::calendar::{Moment, bounded};
use super::date_time::describe_failure;
use super::difference::Difference;
use super::parsed::{MICRO, Relative};
use super::{free_text, text_of, uninitialized};
use crate::running::warn;
use crate::serialize::restore;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![date_interval_create_from_date_string, date_interval_format],
    classes: &[BuiltinClass {
        methods: builtins![construct, from_date_string, format_method, set_state, debug_info, serialize, unserialize],
        hidden_slots: 1,
        ..BuiltinClass::new("DateInterval", "#[AllowDynamicProperties] class DateInterval {}")
    }],
    ..Library::EMPTY
};

const NAMES: [&str; 6] = ["y", "m", "d", "h", "i", "s"];

#[derive(Default)]
pub(super) struct Interval {
    relative: Relative,
    pub is_inverted: bool,
    /// Known only for the difference between two dates.
    days: Option<i64>,
    phrase: Option<Str>,
}

impl Interval {
    fn from_properties(vm: &mut Vm, properties: &Array) -> Result<Self> {
        let property = |name: &str| properties.get_named(name.as_bytes()).map_or(Value::NULL, Value::copied);
        let phrase = text_of(properties, "date_string").map(Str::from);
        let mut relative = phrase.as_ref().map(|phrase| free_text::parse(phrase).relative).unwrap_or_default();
        for (amount, name) in relative.amounts.iter_mut().zip(NAMES).filter(|(_, name)| !property(name).is_null()) {
            *amount = vm.to_int(&property(name))?;
        }
        if !property("f").is_null() {
            relative.amounts[MICRO] = (vm.to_float(&property("f"))? * 1e6).round() as i64;
        }
        Ok(Self { relative, is_inverted: property("invert").is_truthy(), days: property("days").as_int(), phrase })
    }

    pub fn of(vm: &mut Vm, object: &Object) -> Result<Self> {
        let properties = vm.to_array(&object.into());
        properties.get_named(b"from_string").ok_or_else(|| uninitialized(vm, object))?;
        Self::from_properties(vm, &properties)
    }

    fn store(self, object: &Object) {
        object.with_dynamic_properties(|properties| {
            NAMES.iter().zip(self.relative.amounts).for_each(|(name, amount)| properties.insert_named(name, amount));
            properties.insert_named("f", self.relative.amounts[MICRO] as f64 / 1e6);
            properties.insert_named("invert", i64::from(self.is_inverted));
            properties.insert_named("days", self.days.map_or(Value::FALSE, Value::from));
            properties.insert_named("from_string", self.phrase.is_some());
            if let Some(phrase) = self.phrase {
                properties.insert_named("date_string", phrase);
            }
        });
    }

    pub fn into_object(self, vm: &mut Vm) -> Result<Object> {
        let class = vm.builtin_class("DateInterval");
        vm.instantiate(class).inspect(|object| self.store(object))
    }

    /// Whether it names days of the week, as "next monday" and "3 weekdays" do. Such a step cannot be taken backwards.
    pub fn names_weekdays(&self) -> bool {
        self.relative.weekday.is_some() || self.relative.working_days.is_some()
    }

    /// The hours of a duration such as `PT3H` really pass. Those of a phrase or a difference are the clock's.
    pub fn add_to(&self, moment: &Moment, subtracts: bool) -> Moment {
        let mut relative = self.relative;
        if subtracts != self.is_inverted {
            relative.amounts = relative.amounts.map(i64::saturating_neg);
        }
        if self.phrase.is_none() && self.days.is_none() {
            return relative.elapse(moment);
        }
        // "First day of" and "last day of" count only for the steps of a period, which have `days`.
        if self.days.is_none() && !self.names_weekdays() {
            relative.anchor = None;
        }
        let (civil, micros) = relative.move_clock(moment.civil(), moment.micros);
        Moment { micros, ..moment.with_civil(civil) }
    }

    pub fn between(from: &Moment, to: &Moment) -> Self {
        let Difference { amounts, is_inverted, days } = Difference::between(from, to);
        Self { relative: Relative { amounts, ..Relative::default() }, is_inverted, days: Some(days), phrase: None }
    }
}

/// Reads ISO 8601's `P1Y2M3W4DT5H6M7S` or `P0001-02-03T04:05:06`.
fn parse_duration(text: &str) -> Option<[i64; 7]> {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"^P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?)?$",
            r"^P(\d{4})-(\d\d)-()(\d\d)T(\d\d):(\d\d):(\d\d)$",
        ]
        .map(|form| Regex::new(form).expect("the forms are valid"))
    });
    let groups = FORMS.iter().find_map(|form| form.captures(text)).filter(|_| !text.ends_with(['P', 'T']))?;
    let number = |group| groups.get(group).and_then(|digits| digits.as_str().parse().ok()).map_or(0, bounded);
    Some([number(1), number(2), number(3) * 7 + number(4), number(5), number(6), number(7), 0])
}

#[builtin("__construct")]
fn construct(vm: &mut Vm, this: &Object, duration: &Str) -> Result<()> {
    let amounts = parse_duration(&duration.lossy()).ok_or_else(|| {
        vm.throw_new("DateMalformedIntervalStringException", format!("Unknown or bad format ({duration})"))
    })?;
    Interval { relative: Relative { amounts, ..Relative::default() }, ..Interval::default() }.store(this);
    Ok(())
}

fn from_phrase(phrase: &Str) -> std::result::Result<Interval, String> {
    let parsed = free_text::parse(phrase);
    match describe_failure(phrase, &parsed) {
        Some(failure) => Err(format!("Unknown or bad format {failure}")),
        None if parsed.is_absolute => Err(format!("String '{phrase}' contains non-relative elements")),
        None => Ok(Interval { relative: parsed.relative, phrase: Some(phrase.clone()), ..Interval::default() }),
    }
}

#[builtin("static createFromDateString")]
#[returns("DateInterval")]
fn from_date_string(vm: &mut Vm, datetime: &Str) -> Result<Object> {
    from_phrase(datetime)
        .map_err(|message| vm.throw_new("DateMalformedIntervalStringException", message))?
        .into_object(vm)
}

#[builtin]
fn date_interval_create_from_date_string(vm: &mut Vm, datetime: &Str) -> Result<OrFalse<Object>> {
    match from_phrase(datetime) {
        Ok(interval) => Ok(OrFalse(Some(interval.into_object(vm)?))),
        Err(message) => warn(vm, message).map(|()| OrFalse(None)),
    }
}

#[builtin("static __set_state")]
#[returns("DateInterval")]
fn set_state(vm: &mut Vm, array: &Array) -> Result<Object> {
    Interval::from_properties(vm, array)?.into_object(vm)
}

fn is_interval(object: &Object) -> bool {
    Class::of(object).is_named(b"DateInterval")
}

pub(super) fn order(vm: &mut Vm, a: &Object, b: &Object) -> Result<Option<Ordering>> {
    if !is_interval(a) || !is_interval(b) {
        return Ok(None);
    }
    vm.warn("Cannot compare DateInterval objects")?;
    Ok(Some(Ordering::Greater))
}

pub(super) fn shown(vm: &mut Vm, object: &Object) -> Option<Array> {
    is_interval(object).then(|| debug_info(vm, object))
}

/// An interval made from a phrase shows only the phrase.
#[builtin("__debugInfo")]
fn debug_info(vm: &mut Vm, this: &Object) -> Array {
    let mut properties = vm.to_array(&this.into());
    if properties.get_named(b"date_string").is_some() {
        NAMES.iter().chain(&["f", "invert", "days"]).for_each(|&name| drop(properties.remove(&Str::from(name))));
    }
    properties
}

fn is_state(name: Key) -> bool {
    let name = name.to_str();
    NAMES.iter().chain(&["f", "invert", "days", "from_string", "date_string"]).any(|own| own.as_bytes() == &name[..])
}

/// The state comes before the properties of a subclass.
#[builtin("__serialize")]
fn serialize(vm: &mut Vm, this: &Object) -> Result<Array> {
    Interval::of(vm, this)?;
    let properties = debug_info(vm, this);
    let (state, added): (Vec<_>, Vec<_>) = properties.iter().partition(|&(name, _)| is_state(name));
    let mut data = Array::new();
    for (name, value) in state.into_iter().chain(added) {
        data.insert(name, value.clone());
    }
    Ok(data)
}

#[builtin("__unserialize")]
fn unserialize(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    Interval::from_properties(vm, data)?.store(this);
    for (name, value) in data.iter().filter(|&(name, _)| !is_state(name)) {
        restore(vm, this, &name.to_str(), value.clone())?;
    }
    Ok(())
}

#[builtin("format")]
fn format_method(vm: &mut Vm, this: &Object, format: &Str) -> Result<Str> {
    date_interval_format(vm, this, format)
}

#[builtin]
fn date_interval_format(vm: &mut Vm, #[php("DateInterval")] object: &Object, format: &Str) -> Result<Str> {
    let Interval { relative, is_inverted, days, .. } = Interval::of(vm, object)?;
    Ok(crate::string::escapes::unescape(format, b'%', |rest, out| {
        let letter = *rest.first()?;
        let text = match (letter, memchr::memchr(letter.to_ascii_lowercase(), b"ymdhisf")) {
            (b'a', _) => days.map_or("(unknown)".into(), |days| days.to_string()),
            (b'r' | b'R', _) if is_inverted => "-".into(),
            (b'r', _) => String::new(),
            (b'R', _) => "+".into(),
            (b'%', _) => "%".into(),
            (b'F', _) => format!("{:06}", relative.amounts[MICRO]),
            (b'A'..=b'Z', field) => format!("{:02}", relative.amounts[field?]),
            (_, field) => relative.amounts[field?].to_string(),
        };
        out.push_bytes(text.as_bytes());
        Some(1)
    }))
}
