//! ISO 8601's intervals, such as `P1Y2M`, or `R4/2012-07-01T00:00:00Z/P7D`.

use super::cursor::{Cursor, leading_number};
use super::trim;
use crate::date::calendar::{Civil, Moment};
use crate::date::relative::{DAY, HOUR, MICRO, MINUTE, MONTH, SECOND, YEAR};
use crate::date::zones::Zone;

#[derive(Default)]
pub(in crate::date) struct IsoInterval {
    pub recurrences: i64,
    pub start: Option<Moment>,
    pub end: Option<Moment>,
    /// Indexed like [`crate::date::relative::UNITS`].
    pub duration: Option<[i64; 7]>,
}

/// A letter, and the field that it adds to, so many times.
type Designator = (u8, usize, i64);

const DATE_DESIGNATORS: &[Designator] = &[(b'Y', YEAR, 1), (b'M', MONTH, 1), (b'W', DAY, 7), (b'D', DAY, 1)];
const TIME_DESIGNATORS: &[Designator] = &[(b'H', HOUR, 1), (b'M', MINUTE, 1), (b'S', SECOND, 1)];

const MOST_DIGITS_OF_AMOUNT: usize = 12;
const MOST_DIGITS_OF_RECURRENCES: usize = 9;

pub(in crate::date) fn parse(text: &[u8]) -> Option<IsoInterval> {
    if text.is_empty() {
        return None;
    }
    let mut interval = IsoInterval::default();
    for part in trim(text).split(|byte| b" \t\n\0.,/".contains(byte)) {
        match part {
            [] => {}
            [b'R', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => {
                interval.recurrences = leading_number(&digits[..digits.len().min(MOST_DIGITS_OF_RECURRENCES)]);
            }
            [b'P', duration @ ..] => read_duration(duration, interval.duration.get_or_insert_default())?,
            _ if interval.start.is_some() || interval.duration.is_some() => interval.end = Some(read_moment(part)?),
            _ => interval.start = Some(read_moment(part)?),
        }
    }
    Some(interval)
}

/// The six fields of a text that has this layout, in which `0` is any digit.
fn read_fields(text: &[u8], layout: &[u8]) -> Option<[i64; 6]> {
    const GREATEST: [i64; 6] = [9999, 12, 31, 24, 59, 59];
    let fits = |(byte, wanted): (&u8, &u8)| if *wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
    if text.len() != layout.len() || !text.iter().zip(layout).all(fits) {
        return None;
    }
    let mut cursor = Cursor { rest: text };
    let fields = [4, 2, 2, 2, 2, 2].map(|digits| cursor.number(digits).unwrap_or(0));
    fields.iter().zip(GREATEST).all(|(&field, greatest)| field <= greatest).then_some(fields)
}

fn read_moment(text: &[u8]) -> Option<Moment> {
    let fields = read_fields(text, b"0000-00-00T00:00:00Z").or_else(|| read_fields(text, b"00000000T000000Z"))?;
    let is_valid = fields[MONTH] > 0 && fields[DAY] > 0;
    is_valid.then(|| Moment::at(Civil::from_fields(fields).seconds(), Zone::Offset(0)))
}

fn read_duration(text: &[u8], amounts: &mut [i64; 7]) -> Option<()> {
    if let Some(fields) = read_fields(text, b"0000-00-00T00:00:00") {
        amounts[..MICRO].copy_from_slice(&fields);
        return Some(());
    }
    let mut cursor = Cursor { rest: text };
    read_amounts(&mut cursor, DATE_DESIGNATORS, amounts);
    if cursor.eat(b"T") {
        read_amounts(&mut cursor, TIME_DESIGNATORS, amounts);
    }
    let is_complete = cursor.rest.is_empty() && !matches!(text, [] | [.., b'T']);
    is_complete.then_some(())
}

/// Weeks and days add up.
fn read_amounts(cursor: &mut Cursor, designators: &[Designator], amounts: &mut [i64; 7]) {
    for &(letter, field, size) in designators {
        let mut ahead = Cursor { rest: cursor.rest };
        let digits = ahead.take(MOST_DIGITS_OF_AMOUNT, |byte| byte.is_ascii_digit());
        if !digits.is_empty() && ahead.eat(&[letter]) {
            let earlier = if field == DAY { amounts[DAY] } else { 0 };
            amounts[field] = earlier.wrapping_add(leading_number(digits) * size);
            *cursor = ahead;
        }
    }
}
