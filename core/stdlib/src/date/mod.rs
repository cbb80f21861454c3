//! Dates and times. The calendar and the time zones are jiff's; the formats and the arithmetic are PHP's.

mod abbreviations;
mod calendar;
mod date_time;
mod difference;
mod format;
mod free_text;
mod from_format;
mod interval;
mod parsed;
mod time_zone;
mod timestamps;
mod zone;

pub(crate) use timestamps::{date, gmdate, is_zone_name};

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Array, Class, Object, Result, Thrown, Value, Vm};

pub(crate) static LIBRARIES: &[&Library] =
    &[&LIBRARY, &date_time::LIBRARY, &interval::LIBRARY, &time_zone::LIBRARY, &timestamps::LIBRARY];

macro_rules! subclass {
    ($name:literal, $parent:literal) => {
        BuiltinClass::new($name, concat!("class ", $name, " extends ", $parent, " {}"))
    };
}

static LIBRARY: Library = Library {
    classes: &[
        php_class!("DateTimeInterface"),
        php_class!("DatePeriod"),
        subclass!("DateError", "Error"),
        subclass!("DateObjectError", "DateError"),
        subclass!("DateRangeError", "DateError"),
        subclass!("DateException", "Exception"),
        subclass!("DateInvalidTimeZoneException", "DateException"),
        subclass!("DateInvalidOperationException", "DateException"),
        subclass!("DateMalformedStringException", "DateException"),
        subclass!("DateMalformedIntervalStringException", "DateException"),
        subclass!("DateMalformedPeriodStringException", "DateException"),
    ],
    start: |engine| {
        let hooks = &mut engine.object_hooks;
        hooks.orders.push(|_, a, b| Ok(date_time::order(a, b)));
        hooks.orders.push(time_zone::order);
        hooks.orders.push(interval::order);
        hooks.arrays.push(interval::shown);
        hooks.arrays.push(|vm, object| Some(with_own_properties(vm, object, shown_properties(object)?, false)));
        for (names, format) in FORMATS {
            names.iter().for_each(|name| engine.define(format!("DATE_{name}"), format));
        }
    },
    ..Library::EMPTY
};

const FORMATS: [(&[&str], &str); 9] = [
    (&["ATOM", "RFC3339", "W3C"], r"Y-m-d\TH:i:sP"),
    (&["COOKIE"], "l, d-M-Y H:i:s T"),
    (&["ISO8601"], r"Y-m-d\TH:i:sO"),
    (&["ISO8601_EXPANDED"], r"X-m-d\TH:i:sP"),
    (&["RFC822", "RFC1036"], "D, d M y H:i:s O"),
    (&["RFC850"], "l, d-M-y H:i:s T"),
    (&["RFC1123", "RFC2822", "RSS"], "D, d M Y H:i:s O"),
    (&["RFC7231"], r"D, d M Y H:i:s \G\M\T"),
    (&["RFC3339_EXTENDED"], r"Y-m-d\TH:i:s.vP"),
];

/// The properties that a date or a zone shows when it is dumped, encoded or serialized.
fn shown_properties(object: &Object) -> Option<Array> {
    date_time::shown(object).or_else(|| time_zone::shown(object))
}

/// The default zone's offset now, and whether that is summer time.
pub(crate) fn present_offset(vm: &mut Vm) -> (i64, bool) {
    let now = calendar::Moment::now(timestamps::default_zone(vm));
    (now.offset(), now.zone.is_summer_at(now.seconds))
}

fn uninitialized(vm: &mut Vm, object: &Object) -> Thrown {
    let class = Class::of(object);
    let base = class.root();
    let inheritance = if class.is_builtin { String::new() } else { format!(" (inheriting {})", base.name) };
    let message = format!(
        "Object of type {}{inheritance} has not been correctly initialized by calling \
         parent::__construct() in its constructor",
        class.display_name()
    );
    vm.throw_new("DateObjectError", message)
}

/// Joins the properties that a subclass has added with those that stand for the object's state.
fn with_own_properties(vm: &mut Vm, object: &Object, state: Array, state_first: bool) -> Array {
    let own = crate::spl::added_properties::added_properties(vm, object);
    let (mut first, second) = if state_first { (state, own) } else { (own, state) };
    second.iter().for_each(|(key, value)| first.insert(key, value.clone()));
    first
}

fn restore_own_properties(vm: &mut Vm, object: &Object, data: &Array) -> Result<()> {
    let mut own = data.iter().filter(|(key, _)| !matches!(&key.to_str()[..], b"date" | b"timezone_type" | b"timezone"));
    own.try_for_each(|(key, value)| crate::serialize::restore(vm, object, &key.to_str(), value.clone()))
}

fn text_of(data: &Array, name: &str) -> Option<String> {
    data.get_named(name.as_bytes()).map(Value::dereferenced)?.as_str().map(|text| text.lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn phrases_move_a_date_as_in_php() {
        for (phrase, expected) in [
            ("+1 month", "2024-03-02 10:30"),
            ("last day of next month", "2024-02-29 10:30"),
            ("second friday of june", "2024-06-14 00:00"),
            ("monday next week 5pm", "2024-02-05 17:00"),
            ("3 weekdays ago", "2024-01-26 10:30"),
            ("4 July 1976 noon", "1976-07-04 12:00"),
        ] {
            let code = format!("echo date('Y-m-d H:i', strtotime('{phrase}', mktime(10, 30, 0, 1, 31, 2024)));");
            assert_eq!(php(&code), expected, "{phrase}");
        }
    }

    #[test]
    fn a_day_is_on_the_calendar_and_an_hour_is_on_the_stopwatch() {
        let code = "$eve = new DateTimeImmutable('2021-03-27 12:00 Europe/Paris');
            echo $eve->add(new DateInterval('P1D'))->format('H T,'),
            $eve->add(new DateInterval('PT24H'))->format('H T');";
        assert_eq!(php(code), "12 CEST,13 CEST");
    }

    #[test]
    fn dates_compare_by_instant_and_survive_serialization() {
        let code = "$a = new DateTimeImmutable('2020-01-01 12:00+02:00');
            $b = unserialize(serialize(new DateTime('2020-01-01 11:00Z')));
            echo json_encode([$a < $b, $a->diff($b)->format('%R%h'), (array) $b]);";
        assert_eq!(php(code), r#"[true,"+1",{"date":"2020-01-01 11:00:00.000000","timezone_type":2,"timezone":"Z"}]"#);
    }

    #[test]
    fn a_format_that_does_not_fit_is_reported() {
        let code = "var_dump(DateTime::createFromFormat('Y-m-d', '2020-01-01x'));
            echo json_encode(DateTime::getLastErrors()['errors']);";
        assert_eq!(php(code), "bool(false)\n{\"10\":\"Trailing data\"}");
    }

    #[test]
    fn a_period_steps_from_each_date_to_the_next() {
        let code = "$period = new DatePeriod(new DateTime('2020-01-31'), new DateInterval('P1M'), 2);
            foreach ($period as $date) echo $date->format('m-d ');";
        assert_eq!(php(code), "01-31 03-02 04-02 ");
    }
}
