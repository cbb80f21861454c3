//! `strftime` and its kin, which are the C library's, as in PHP.

use std::ffi::CString;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Str, Value, Vm, builtin, builtins};

use super::calendar::Moment;
use super::timestamps::{TM_FIELDS, at, default_zone, tm_fields};
use super::zones::Zone;
use crate::record;

pub(super) static LIBRARY: Library = Library { functions: builtins![strftime, gmstrftime, strptime], ..Library::EMPTY };

/// PHP gives up on a longer result.
const LONGEST_RESULT: usize = 4096;

fn up_to_nul(text: &[u8]) -> CString {
    CString::new(super::up_to_nul(text)).expect("it has no NUL")
}

fn empty_tm() -> libc::tm {
    // SAFETY: its fields are integers and a pointer, for which zero is valid.
    unsafe { std::mem::zeroed() }
}

fn format_time(format: &Str, moment: Moment, abbreviation: &[u8]) -> OrFalse<Str> {
    let (format, abbreviation) = (up_to_nul(format), up_to_nul(abbreviation));
    let mut tm = empty_tm();
    [tm.tm_sec, tm.tm_min, tm.tm_hour, tm.tm_mday, tm.tm_mon, tm.tm_year, tm.tm_wday, tm.tm_yday, tm.tm_isdst] =
        tm_fields(moment).map(|field| field as libc::c_int);
    tm.tm_gmtoff = moment.offset();
    tm.tm_zone = abbreviation.as_ptr() as _;
    let mut buffer = [0_u8; LONGEST_RESULT];
    // SAFETY: the buffer has that length, and the format and the zone's name are C strings that outlive the call.
    let len = unsafe { libc::strftime(buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr(), &tm) };
    OrFalse((len > 0).then(|| buffer[..len].into()))
}

#[builtin]
#[deprecation("8.1", "use IntlDateFormatter::format() instead")]
fn strftime(vm: &mut Vm, format: &Str, timestamp: Option<i64>) -> OrFalse<Str> {
    let moment = at(timestamp, default_zone(vm));
    format_time(format, moment, &moment.zone.abbreviation_at(moment.seconds))
}

#[builtin]
#[deprecation("8.1", "use IntlDateFormatter::format() instead")]
fn gmstrftime(format: &Str, timestamp: Option<i64>) -> OrFalse<Str> {
    format_time(format, at(timestamp, Zone::UTC), b"GMT")
}

#[builtin]
#[deprecation(
    "8.2",
    "use date_parse_from_format() (for locale-independent parsing), or IntlDateFormatter::parse() (for \
     locale-dependent parsing) instead"
)]
fn strptime(timestamp: &Str, format: &Str) -> OrFalse<Array> {
    let (text, format, mut tm) = (up_to_nul(timestamp), up_to_nul(format), empty_tm());
    // SAFETY: both are C strings, and `tm` may be written.
    let end = unsafe { libc::strptime(text.as_ptr(), format.as_ptr(), &mut tm) };
    if end.is_null() {
        return OrFalse(None);
    }
    let numbers = [tm.tm_sec, tm.tm_min, tm.tm_hour, tm.tm_mday, tm.tm_mon, tm.tm_year, tm.tm_wday, tm.tm_yday];
    let mut fields = record(TM_FIELDS.into_iter().zip(numbers.map(|number| Value::from(i64::from(number)))));
    fields.insert_named("unparsed", &text.as_bytes()[end.addr() - text.as_ptr().addr()..]);
    OrFalse(Some(fields))
}
