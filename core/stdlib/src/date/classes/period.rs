//! The class `DatePeriod`. As in PHP, the period has the date that a loop has come to, and the loop only counts.

use std::cell::Cell;

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::class::handlers::{Accessor, Handlers, Iteration, Purpose};
use jitlab_vm::{
    Array, Class, Kind, Native, Object, ObjectIterator, Result, Str, Thrown, TypeSet, Value, Vm, builtin, builtins,
};

use super::interval::{self, Interval};
use super::{
    WAKEUP_ADVICE, base_name, date_time, field, invalid_data, is_date, restore_properties, serialized, uninitialized,
    uninitialized_type, with_state,
};
use crate::date::calendar::Moment;
use crate::date::relative::Relative;
use crate::record;
use crate::running::{called_class, running_name};
use crate::spl::internal_iterator;

pub(in crate::date) static LIBRARY: Library = Library {
    classes: &[BuiltinClass {
        methods: builtins![
            from_iso_string,
            construct,
            start_date,
            end_date,
            date_interval,
            recurrences,
            serialize,
            unserialize,
            wake_up,
            set_state,
            iterator
        ],
        hidden_slots: 1,
        handlers: Some(&HANDLERS),
        ..php_class!("DatePeriod")
    }],
    ..Library::EMPTY
};

static HANDLERS: Handlers = Handlers {
    accessors: &PROPERTIES,
    are_accessors_sealed: true,
    to_array: Some(to_array),
    iteration: Some(&ITERATION),
    ..Handlers::NONE
};

macro_rules! property {
    ($name:literal, |$vm:pat_param, $period:ident| $value:expr) => {
        Accessor {
            name: $name,
            get: |$vm, object| {
                let $period = stored(object);
                Ok($value.into())
            },
            set: None,
        }
    };
}

static PROPERTIES: [Accessor; 7] = [
    property!("start", |vm, period| period.date(vm, period.start)),
    property!("current", |vm, period| period.date(vm, period.current)),
    property!("end", |vm, period| period.date(vm, period.end)),
    property!("interval", |vm, period| period.interval(vm)),
    property!("recurrences", |_, period| period.recurrences),
    property!("include_start_date", |_, period| period.includes_start),
    property!("include_end_date", |_, period| period.includes_end),
];

const EXCLUDE_START_DATE: i64 = 1;
const INCLUDE_END_DATE: i64 = 2;
const LEAST_INVALID_RECURRENCES: i64 = i32::MAX as i64 - 7;
const MALFORMED: &str = "DateMalformedPeriodStringException";

#[derive(Clone, Copy, Default)]
struct Period {
    /// That of the start, which all its dates are given in.
    class: Option<&'static Class>,
    start: Option<Moment>,
    current: Option<Moment>,
    end: Option<Moment>,
    interval: Option<Interval>,
    /// It counts the ends that are included, too.
    recurrences: i64,
    includes_start: bool,
    includes_end: bool,
}

#[derive(Clone)]
struct State(Cell<Period>);

impl Native for State {
    fn duplicate(&self) -> Option<Box<dyn Native>> {
        Some(Box::new(self.clone()))
    }
}

/// It is empty until the constructor has run.
fn stored(object: &Object) -> Period {
    object.native::<State>().map(|state| state.0.get()).unwrap_or_default()
}

fn store(object: &Object, period: Period) {
    match object.native::<State>() {
        Some(state) => state.0.set(period),
        None => object.set_native(Box::new(State(period.into()))),
    }
}

impl Period {
    fn date(&self, vm: &mut Vm, moment: Option<Moment>) -> Option<Object> {
        let class = self.class.unwrap_or_else(|| vm.builtin_class("DateTime"));
        Some(date_time::of_known_class(vm, class, moment?))
    }

    fn interval(&self, vm: &mut Vm) -> Option<Object> {
        Some(interval::new_object(vm, Interval { hours_pass: false, ..self.interval? }, None))
    }

    /// Checks the count of recurrences, and adds the ends to it.
    fn with_options(mut self, vm: &mut Vm, options: i64) -> Result<Self> {
        let refuse = |vm: &mut Vm, exception: &str, remark: &str| {
            let complaint = "Recurrence count must be greater or equal to 1 and lower than";
            Err(vm.throw_new(
                exception,
                format!("{}(): {complaint} {LEAST_INVALID_RECURRENCES}{remark}", running_name(vm)),
            ))
        };
        if self.end.is_none() && !(1..LEAST_INVALID_RECURRENCES).contains(&self.recurrences) {
            return refuse(vm, MALFORMED, "");
        }
        self.includes_start = options & EXCLUDE_START_DATE == 0;
        self.includes_end = options & INCLUDE_END_DATE != 0;
        self.recurrences += self.included_ends();
        if self.recurrences >= LEAST_INVALID_RECURRENCES {
            return refuse(vm, "DateMalformedStringException", " (including options)");
        }
        Ok(self)
    }

    fn included_ends(&self) -> i64 {
        i64::from(self.includes_start) + i64::from(self.includes_end)
    }

    fn from_iso(vm: &mut Vm, text: &Str, class: &str) -> Result<Self> {
        let iso = interval::parse_iso(vm, text, MALFORMED)?;
        let missing = match (iso.start, iso.duration) {
            (None, _) => "a start date",
            (_, None) => "an interval",
            _ if iso.end.is_none() && iso.recurrences < 1 => "an end date or a recurrence count",
            (start, Some(amounts)) => {
                let (class, interval) = (vm.builtin_class(class), Interval::from_relative(Relative::of(amounts)));
                let (class, interval, end, recurrences) = (Some(class), Some(interval), iso.end, iso.recurrences);
                return Ok(Self { class, start, end, interval, recurrences, ..Self::default() });
            }
        };
        let message = format!("{}(): ISO interval must contain {missing}, \"{text}\" given", running_name(vm));
        Err(vm.throw_new(MALFORMED, message))
    }

    /// A period ignores the sign of its interval, and steps by the clock on the wall.
    fn advance(&mut self) {
        self.current = self.current.zip(self.interval).map(|(current, interval)| interval.relative.apply(current));
    }

    /// Takes the fields in PHP's order, up to the first that is invalid.
    fn restore(&mut self, data: &Array) -> Option<()> {
        let date = |name| match field(data, name)?.kind() {
            Kind::Null => Some(None),
            Kind::Object(date) if is_date(date) => Some(Some((Class::of(date), date_time::stored(date)?))),
            _ => None,
        };
        let switch = |name| if let Kind::Bool(is_on) = field(data, name)?.kind() { Some(is_on) } else { None };
        if let Some((class, start)) = date("start")? {
            (self.class, self.start) = (Some(class), Some(start));
        }
        self.end = date("end")?.map(|(_, end)| end).or(self.end);
        self.current = date("current")?.map(|(_, current)| current).or(self.current);
        let interval = field(data, "interval")?.as_object().filter(|it| Class::of(it).name[..] == *b"DateInterval")?;
        self.interval = Some(interval::stored(interval)?);
        let is_count = |count: &i64| (0..=i32::MAX.into()).contains(count);
        self.recurrences = field(data, "recurrences")?.as_int().filter(is_count)?;
        self.includes_start = switch("include_start_date")?;
        self.includes_end = switch("include_end_date")?;
        Some(())
    }
}

fn state(vm: &mut Vm, object: &Object) -> Option<Array> {
    stored(object).interval?;
    let entries = PROPERTIES.iter().map(|property| Some((property.name, (property.get)(vm, object).ok()?)));
    entries.collect::<Option<Vec<_>>>().map(record)
}

fn to_array(vm: &mut Vm, object: &Object, purpose: Purpose) -> Option<Array> {
    let state = state(vm, object)?;
    Some(with_state(vm, object, purpose, &state))
}

#[builtin("static createFromISO8601String")]
#[firm]
#[returns("static")]
fn from_iso_string(vm: &mut Vm, specification: &Str, #[default(0_i64)] options: i64) -> Result<Object> {
    let object = vm.instantiate(called_class(vm))?;
    store(&object, Period::from_iso(vm, specification, "DateTimeImmutable")?.with_options(vm, options)?);
    Ok(object)
}

#[cold]
fn wrong_arguments(vm: &mut Vm) -> Thrown {
    vm.type_error(
        "DatePeriod::__construct() accepts (DateTimeInterface, DateInterval, int [, int]), or \
         (DateTimeInterface, DateInterval, DateTime [, int]), or (string [, int]) as arguments",
    )
}

/// An argument as the type that one of the constructor's signatures gives it.
fn scalar_argument(vm: &mut Vm, value: &Value, parameter: &str, (name, ty): (&str, TypeSet)) -> Result<Value> {
    if value.is_null() {
        let function = running_name(vm);
        vm.deprecated(format!("{function}(): Passing null to parameter {parameter} of type {name} is deprecated"))?;
        return Ok(Value::NULL);
    }
    vm.argument_as(value, ty)?.ok_or_else(|| wrong_arguments(vm))
}

/// An argument that is left out is zero.
fn integer_argument(vm: &mut Vm, value: &Value, parameter: &str) -> Result<i64> {
    if value.is_undef() {
        return Ok(0);
    }
    Ok(scalar_argument(vm, value, parameter, ("int", TypeSet::INT))?.as_int().unwrap_or(0))
}

fn moment_argument(vm: &mut Vm, date: &Object) -> Result<Moment> {
    date_time::stored(date).ok_or_else(|| uninitialized_type(vm, "DateTimeInterface"))
}

#[builtin("__construct")]
#[returns("")]
fn construct(
    vm: &mut Vm,
    this: &Object,
    #[default(Value::UNDEF)]
    #[shown("")]
    start: &Value,
    #[default(Value::UNDEF)]
    #[shown("")]
    interval: &Value,
    #[default(Value::UNDEF)]
    #[shown("")]
    end: &Value,
    #[default(Value::UNDEF)]
    #[shown("")]
    options: &Value,
) -> Result<()> {
    if start.is_undef() {
        return Err(wrong_arguments(vm));
    }
    let period =
        if end.is_undef() { from_text(vm, start, interval)? } else { from_parts(vm, start, interval, end, options)? };
    store(this, period);
    Ok(())
}

fn from_text(vm: &mut Vm, text: &Value, options: &Value) -> Result<Period> {
    let text = scalar_argument(vm, text, "#1 ($start)", ("string", TypeSet::STRING))?;
    let text = vm.to_str(&text)?;
    let options = integer_argument(vm, options, "#2 ($interval)")?;
    vm.deprecated(
        "Calling DatePeriod::__construct(string $isostr, int $options = 0) is deprecated, use \
         DatePeriod::createFromISO8601String() instead",
    )?;
    Period::from_iso(vm, &text, "DateTime")?.with_options(vm, options)
}

fn from_parts(vm: &mut Vm, start: &Value, interval: &Value, end: &Value, options: &Value) -> Result<Period> {
    let start = start.as_object().filter(|start| is_date(start));
    let interval = interval.as_object().filter(|interval| base_name(interval) == b"DateInterval");
    let (start, interval) = start.zip(interval).ok_or_else(|| wrong_arguments(vm))?;
    let end_date = end.as_object().filter(|end| is_date(end));
    let recurrences = if end_date.is_some() { 0 } else { integer_argument(vm, end, "#3 ($end)")? };
    let options = integer_argument(vm, options, "#4 ($options)")?;
    let period = Period {
        class: Some(Class::of(start)),
        start: Some(moment_argument(vm, start)?),
        end: end_date.map(|end| moment_argument(vm, end)).transpose()?,
        interval: Some(Interval::of(vm, interval)?),
        recurrences,
        ..Period::default()
    };
    period.with_options(vm, options)
}

#[builtin("getStartDate")]
#[returns("DateTimeInterface")]
fn start_date(vm: &mut Vm, this: &Object) -> Result<Object> {
    let period = stored(this);
    period.date(vm, period.start).ok_or_else(|| uninitialized(vm, this))
}

#[builtin("getEndDate")]
#[returns("?DateTimeInterface")]
fn end_date(vm: &mut Vm, this: &Object) -> Option<Object> {
    let period = stored(this);
    period.date(vm, period.end)
}

#[builtin("getDateInterval")]
#[returns("DateInterval")]
fn date_interval(vm: &mut Vm, this: &Object) -> Result<Object> {
    stored(this).interval(vm).ok_or_else(|| uninitialized(vm, this))
}

#[builtin("getRecurrences")]
fn recurrences(this: &Object) -> Option<i64> {
    let period = stored(this);
    Some(period.recurrences - period.included_ends()).filter(|&count| count != 0)
}

#[builtin("__serialize")]
#[firm]
fn serialize(vm: &mut Vm, this: &Object) -> Result<Array> {
    let state = state(vm, this).ok_or_else(|| uninitialized(vm, this))?;
    Ok(serialized(vm, this, state))
}

fn restore(vm: &mut Vm, object: &Object, data: &Array) -> Result<()> {
    let mut period = stored(object);
    let outcome = period.restore(data);
    store(object, period);
    outcome.ok_or_else(|| invalid_data(vm))
}

#[builtin("__unserialize")]
#[firm]
fn unserialize(vm: &mut Vm, this: &Object, data: &Array) -> Result<()> {
    restore(vm, this, data)?;
    restore_properties(vm, this, data, &PROPERTIES.each_ref().map(|property| property.name))
}

#[builtin("__wakeup")]
#[deprecation("8.5", WAKEUP_ADVICE)]
fn wake_up(vm: &mut Vm, this: &Object) -> Result<()> {
    let properties = vm.to_array(&this.into());
    restore(vm, this, &properties)
}

#[builtin("static __set_state")]
#[returns("DatePeriod")]
fn set_state(vm: &mut Vm, array: &Array) -> Result<Object> {
    let class = vm.builtin_class("DatePeriod");
    let object = vm.instantiate(class)?;
    restore(vm, &object, array).map(|()| object)
}

#[builtin("getIterator")]
#[returns("Iterator")]
#[firm]
fn iterator(vm: &mut Vm, this: &Object) -> Result<Object> {
    let dates = ObjectIterator::with_steps(vm, this, &ITERATION);
    internal_iterator::expose(vm, &dates)
}

/// How many dates a loop has passed.
#[derive(Default)]
struct Index(Cell<i64>);

impl Native for Index {}

fn index(iterator: &ObjectIterator) -> &Cell<i64> {
    &iterator.state::<Index>().0
}

static ITERATION: Iteration =
    Iteration { rewind, valid, current, key: |_, iterator| Ok(index(iterator).get().into()), next, reference: None };

fn rewind(vm: &mut Vm, iterator: &ObjectIterator) -> Result<()> {
    let mut period = stored(iterator.object());
    period.current = Some(period.start.ok_or_else(|| uninitialized_type(vm, "DatePeriod"))?);
    if !period.includes_start {
        period.advance();
    }
    store(iterator.object(), period);
    index(iterator).set(0);
    Ok(())
}

fn valid(_: &mut Vm, iterator: &ObjectIterator) -> Result<bool> {
    let period = stored(iterator.object());
    Ok(match period.current.zip(period.end) {
        Some((current, end)) if period.includes_end => current.instant() <= end.instant(),
        Some((current, end)) => current.instant() < end.instant(),
        None => index(iterator).get() < period.recurrences,
    })
}

/// A date of the built-in class that the start's is or extends.
fn current(vm: &mut Vm, iterator: &ObjectIterator) -> Result<Value> {
    let period = stored(iterator.object());
    Ok(Period { class: period.class.map(Class::root), ..period }.date(vm, period.current).into())
}

fn next(_: &mut Vm, iterator: &ObjectIterator) -> Result<()> {
    let mut period = stored(iterator.object());
    period.advance();
    store(iterator.object(), period);
    index(iterator).update(|index| index + 1);
    Ok(())
}
