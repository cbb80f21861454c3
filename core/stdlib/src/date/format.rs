//! The letters of `date()`.

use jitlab_vm::Str;

use super::calendar::{Civil, DAY, MONTHS, Moment, WEEKDAYS, days_in_month};
use super::zone::{Zone, format_offset};

pub(super) fn format(pattern: &[u8], moment: &Moment) -> Str {
    let (civil, mut text, mut letters) = (moment.civil(), Str::empty(), pattern.iter());
    while let Some(&letter) = letters.next() {
        match (letter, field(letter, moment, civil)) {
            (b'\\', _) => text.push(letters.next().copied().unwrap_or(0)),
            // In these two, a minus sign takes the place of one of the year's four digits.
            (b'c', _) => text.push_bytes(&format(format!("{:04}-m-d\\TH:i:sP", civil.year).as_bytes(), moment)),
            (b'r', _) => text.push_bytes(&format(format!("D, d M {:04} H:i:s O", civil.year).as_bytes(), moment)),
            (_, Some(field)) => text.push_bytes(field.as_bytes()),
            (_, None) => text.push(letter),
        }
    }
    text
}

fn field(letter: u8, moment: &Moment, civil: Civil) -> Option<String> {
    let Civil { year, month, day, hour, minute, second } = civil;
    let two_digits = |number: i64| format!("{number:02}");
    let signed_year = |plus| format!("{}{:04}", if year < 0 { "-" } else { plus }, year.abs());
    Some(match letter {
        b'd' => two_digits(day),
        b'j' => day.to_string(),
        b'D' => WEEKDAYS[civil.weekday() as usize][..3].into(),
        b'l' => WEEKDAYS[civil.weekday() as usize].into(),
        b'S' => {
            ["th", "st", "nd", "rd"].get(day as usize % 10).filter(|_| day / 10 != 1).copied().unwrap_or("th").into()
        }
        b'w' => civil.weekday().to_string(),
        b'N' => ((civil.weekday() + 6) % 7 + 1).to_string(),
        b'z' => civil.day_of_year().to_string(),
        b'W' => two_digits(civil.iso_week().1),
        b'o' => civil.iso_week().0.to_string(),
        b'F' => MONTHS[month as usize - 1].into(),
        b'M' => MONTHS[month as usize - 1][..3].into(),
        b'm' => two_digits(month),
        b'n' => month.to_string(),
        b't' => days_in_month(year, month).to_string(),
        b'L' => (days_in_month(year, 2) - 28).to_string(),
        b'y' => two_digits(year.rem_euclid(100)),
        b'Y' => signed_year(""),
        b'x' => signed_year(if year > 9999 { "+" } else { "" }),
        b'X' => signed_year("+"),
        b'a' => if hour < 12 { "am" } else { "pm" }.into(),
        b'A' => if hour < 12 { "AM" } else { "PM" }.into(),
        b'B' => format!("{:03}", (moment.seconds % DAY + 3600).rem_euclid(DAY) * 1000 / DAY),
        b'g' => ((hour + 11) % 12 + 1).to_string(),
        b'h' => two_digits((hour + 11) % 12 + 1),
        b'G' => hour.to_string(),
        b'H' => two_digits(hour),
        b'i' => two_digits(minute),
        b's' => two_digits(second),
        b'u' => format!("{:06}", moment.micros),
        b'v' => format!("{:03}", moment.micros / 1000),
        b'I' => u8::from(moment.zone.is_summer_at(moment.seconds)).to_string(),
        b'p' if matches!(&*moment.zone.abbreviation_at(moment.seconds), "UTC" | "Z" | "+00:00") => "Z".into(),
        b'P' | b'p' => format_offset(moment.offset(), ":", false),
        b'O' => format_offset(moment.offset(), "", false),
        b'T' if let Zone::Offset(offset) = moment.zone => format!("GMT{}", format_offset(offset, "", false)),
        b'T' => moment.zone.abbreviation_at(moment.seconds),
        b'e' => moment.zone.name(),
        b'Z' => moment.offset().to_string(),
        b'U' => moment.seconds.to_string(),
        _ => return None,
    })
}
