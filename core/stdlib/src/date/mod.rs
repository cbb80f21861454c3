//! Dates and times. The time zones are IANA's, read by jiff; the formats and the arithmetic are PHP's.

mod c_library;
mod calendar;
mod classes;
mod difference;
mod format;
mod parse;
mod relative;
mod timestamps;
mod zones;

pub(crate) use timestamps::{date, follow_setting, gmdate, is_zone_name};

use jitlab_vm::Vm;
use jitlab_vm::builtin::Library;

pub(crate) static LIBRARIES: &[&Library] = &[
    &LIBRARY,
    &classes::LIBRARY,
    &classes::date_time::LIBRARY,
    &classes::time_zone::LIBRARY,
    &classes::interval::LIBRARY,
    &classes::period::LIBRARY,
    &timestamps::LIBRARY,
    &c_library::LIBRARY,
];

static LIBRARY: Library = Library {
    start: |engine| {
        for (name, format) in FORMATS {
            engine.define(name, format);
        }
        let reason = "since 8.5, as this format ignores the associated timezone and always uses GMT";
        engine.deprecate_constant("DATE_RFC7231", reason);
    },
    ..Library::EMPTY
};

const FORMATS: [(&str, &str); 14] = [
    ("DATE_ATOM", r"Y-m-d\TH:i:sP"),
    ("DATE_COOKIE", "l, d-M-Y H:i:s T"),
    ("DATE_ISO8601", r"Y-m-d\TH:i:sO"),
    ("DATE_ISO8601_EXPANDED", r"X-m-d\TH:i:sP"),
    ("DATE_RFC822", "D, d M y H:i:s O"),
    ("DATE_RFC850", "l, d-M-y H:i:s T"),
    ("DATE_RFC1036", "D, d M y H:i:s O"),
    ("DATE_RFC1123", "D, d M Y H:i:s O"),
    ("DATE_RFC7231", r"D, d M Y H:i:s \G\M\T"),
    ("DATE_RFC2822", "D, d M Y H:i:s O"),
    ("DATE_RFC3339", r"Y-m-d\TH:i:sP"),
    ("DATE_RFC3339_EXTENDED", r"Y-m-d\TH:i:s.vP"),
    ("DATE_RSS", "D, d M Y H:i:s O"),
    ("DATE_W3C", r"Y-m-d\TH:i:sP"),
];

/// The default zone's offset now, and whether that is summer time.
pub(crate) fn present_offset(vm: &mut Vm) -> (i64, bool) {
    let now = calendar::Moment::now(timestamps::default_zone(vm));
    (now.offset(), now.is_summer())
}

/// What PHP sees of a text that it treats as a C string.
fn up_to_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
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
