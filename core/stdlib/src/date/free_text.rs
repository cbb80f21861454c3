//! The language of `strtotime`: a text is a run of phrases, and at each place the longest phrase wins.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::calendar::{MONTHS, WEEKDAYS, bounded, iso_day_of_january};
use super::parsed::{DAY, HOUR, MICRO, MINUTE, MONTH, MonthAnchor, Parsed, SECOND, WeekdaySearch, YEAR};
use super::zone::Zone;

/// What `{name}` stands for in a phrase. Later ones may be used by earlier ones.
const PARTS: &[(&str, &str)] = &[
    ("clock", r"{H}[:.]{i}(?:[:.]{s}(?:\.{f})?)?"),
    ("Y", r"(?<year>\d{4})"),
    ("y", r"(?<year>\d{1,4})"),
    ("m", r"(?<month>1[0-2]|0?\d)"),
    ("mm", r"(?<month>1[0-2]|0\d)"),
    (
        "M",
        concat!(
            r"(?<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|",
            r"aug(?:ust)?|sep(?:tember|t)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
        ),
    ),
    ("d", r"(?<day>3[01]|[0-2]?\d)(?:st|nd|rd|th)?"),
    ("dd", r"(?<day>3[01]|[0-2]\d)"),
    ("h", r"(?<hour>1[0-2]|0?[1-9])"),
    ("H", r"(?<hour>2[0-4]|[01]?\d)"),
    ("HH", r"(?<hour>2[0-4]|[01]\d)"),
    ("i", r"(?<minute>[0-5]?\d)"),
    ("ii", r"(?<minute>[0-5]\d)"),
    ("s", r"(?<second>60|[0-5]?\d)"),
    ("ss", r"(?<second>60|[0-5]\d)"),
    ("f", r"(?<fraction>\d+)"),
    ("meridian", r"[ \t]*(?<meridian>[ap])\.?m\.?(?:[ \t]|$)"),
    ("offset", r"(?-i:GMT)?[+-](?:\d{6}|\d\d?(?::?\d\d?(?::\d\d)?)?)"),
    (
        "ordinal",
        concat!(
            r"(?<ordinal>first|second|third|fourth|fifth|sixth|seventh|eighth?|ninth|",
            r"tenth|eleventh|twelfth|next|last|previous|this)"
        ),
    ),
    (
        "unit",
        concat!(
            r"(?<unit>(?:millisecond|microsecond|msec|usec|µsec|second|sec|minute|min|hour|",
            r"day|weekday|week|fortnight|forthnight|month|year)s?|ms|µs|{weekday})"
        ),
    ),
    ("weekday", r"(?:sun|mon|tues|wednes|thurs|fri|satur)days?|sun|mon|tue|wed|thu|fri|sat"),
];

const ROMAN_MONTHS: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

#[derive(Clone, Copy)]
enum Meaning {
    /// Sets the fields that it has groups for.
    Fields,
    /// A time if there is none yet, and otherwise a year.
    FourDigits,
    /// A quarter past the hour, or a quarter to it.
    Quarter,
    Word,
    Timestamp,
    Amount,
    Weekday,
    WeekdayOfMonth,
}

/// Of two phrases that are as long as each other, the earlier wins.
const PHRASES: &[(&str, Meaning)] = &[
    (r"(?<year>[+-]\d{4,11}|\d{4})-{mm}-{dd}", Meaning::Fields),
    (r"(?<word>now|noon|midnight|today|yesterday|tomorrow|ago|(?:first|last) day of)", Meaning::Word),
    (r"@(?<amount>-?\d+)(?:\.(?<fraction>\d{0,6}))?", Meaning::Timestamp),
    (r"{h}(?:[:.]{i}(?:[:.]{ss}(?:[:.]{f})?)?)?{meridian}", Meaning::Fields),
    (r"(?<word>back|front) of {H}(?:{meridian})?", Meaning::Quarter),
    (r"t?{clock}", Meaning::Fields),
    (r"t{H}", Meaning::Fields),
    (r"t?{HH}{ii}", Meaning::FourDigits),
    (r"t?{HH}{ii}{ss}", Meaning::Fields),
    (r"{m}/{d}(?:/{y})?", Meaning::Fields),
    (r"{Y}/{m}/{d}/?", Meaning::Fields),
    (r"{Y}-{m}", Meaning::Fields),
    (r"{y}-{m}-{d}", Meaning::Fields),
    (r"{d}[ \t.-]*{M}[ .-]*{y}", Meaning::Fields),
    (r"{d}[ \t.-]*(?<roman>(?-i:XI{0,2}|IX|IV|VI{0,3}|I{1,3}))[ .-]*{y}", Meaning::Fields),
    (r"{d}[.\t-]{m}[.-]{Y}", Meaning::Fields),
    (r"{d}[.\t]{m}\.(?<year>\d\d)", Meaning::Fields),
    (r"{M}[ .\t-]*{Y}", Meaning::Fields),
    (r"{Y}[ .\t-]*{M}", Meaning::Fields),
    (r"{M}[ .\t-]*{d}[,.stndrh\t ]+{y}", Meaning::Fields),
    (r"{M}[ .\t-]*{d}(?:[,.stndrh\t ]+|$)", Meaning::Fields),
    (r"{M}[ .\t-]*{d}[,.stndrh\t ]+{h}(?:[:.]{i}(?:[:.]{ss})?)?{meridian}", Meaning::Fields),
    (r"{M}[ .\t-]*{d}[,.stndrh\t ]+{clock}", Meaning::Fields),
    (r"{d}[ .\t-]*{M}", Meaning::Fields),
    (r"{Y}{mm}{dd}(?:t?{HH}:?{ii}:?{ss})?", Meaning::Fields),
    (r"{Y}:{mm}:{dd} {HH}:{ii}:{ss}", Meaning::Fields),
    (r"{Y}[.-]?(?<ordinal_day>36[0-6]|3[0-5]\d|[0-2]\d\d)", Meaning::Fields),
    (r"{Y}-?W(?<week>5[0-3]|[0-4]\d)(?:-?(?<week_day>[0-7]))?", Meaning::Fields),
    (r"{M}-{dd}-{y}", Meaning::Fields),
    (r"{y}-{M}-{dd}", Meaning::Fields),
    (r"{d}/{M}/{Y}:{HH}:{ii}:{ss}", Meaning::Fields),
    (r"{Y}", Meaning::Fields),
    (r"(?<unit>weekdays?|{weekday})", Meaning::Weekday),
    (r"{ordinal}[ \t]+(?<unit>{weekday})[ \t]+of", Meaning::WeekdayOfMonth),
    (r"{ordinal}[ \t]+{unit}", Meaning::Amount),
    (r"{M}", Meaning::Fields),
    (r"(?<zone>{offset}|(?-i:[A-Z][a-z]+)(?:/[a-z_]+(?:-[a-z_]+)*)+(?:[+-]\d+)?|\(?[a-z]{1,6}\)?)", Meaning::Fields),
    (r"(?<signs>[+-]*)[ \t]*(?<amount>\d{1,13})[ \t]*{unit}", Meaning::Amount),
];

/// Compiled one at a time, since most programs only ever need the first few.
fn pattern(index: usize) -> &'static Regex {
    static PATTERNS: LazyLock<Vec<std::sync::OnceLock<Regex>>> =
        LazyLock::new(|| vec![Default::default(); PHRASES.len()]);
    PATTERNS[index].get_or_init(|| {
        let expand = |pattern: String, (name, part): &(&str, &str)| pattern.replace(&format!("{{{name}}}"), part);
        Regex::new(&PARTS.iter().fold(format!("(?i)^{}", PHRASES[index].0), expand)).expect("the phrases are valid")
    })
}

fn longest_phrase(text: &str) -> Option<(Captures<'_>, Meaning)> {
    let (mut longest, mut best) = (0, 0);
    for index in 0..PHRASES.len() {
        if let Some(found) = pattern(index).find(text).filter(|found| found.end() > longest) {
            (longest, best) = (found.end(), index);
        }
        if longest == text.len() {
            break;
        }
    }
    pattern(best).captures(text).map(|groups| (groups, PHRASES[best].1))
}

/// The position of the name that starts with the same three letters.
pub(super) fn position_of_name(names: &[&str], word: &str) -> Option<i64> {
    let start = word.get(..3)?;
    names.iter().position(|name| name[..3].eq_ignore_ascii_case(start)).map(|position| position as i64)
}

pub(super) fn microseconds(fraction: &str) -> i64 {
    format!("{fraction:0<6.6}").parse().unwrap_or(0)
}

pub(super) fn full_year(year: i64) -> i64 {
    match year {
        0..70 => year + 2000,
        70..100 => year + 1900,
        _ => year,
    }
}

fn number(groups: &Captures, name: &str) -> Option<i64> {
    groups.name(name)?.as_str().parse().ok()
}

#[derive(Default)]
struct Reader {
    parsed: Parsed,
    has_time: bool,
    has_date: bool,
}

pub(super) fn parse(text: &[u8]) -> Parsed {
    let text = String::from_utf8_lossy(text.trim_ascii());
    let (mut reader, mut rest) = (Reader::default(), &*text);
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\n', '\0', ',', '.', '\u{a0}', '\u{202f}']);
        let Some(first) = rest.chars().next() else { break };
        let (outcome, len) = match longest_phrase(rest) {
            Some((groups, meaning)) => (reader.phrase(&groups, meaning), groups[0].len()),
            None => (Err("Unexpected character"), first.len_utf8()),
        };
        reader.parsed.complaints.errors.extend(outcome.err().map(|message| (text.len() - rest.len(), message)));
        rest = &rest[len..];
    }
    reader.parsed.is_absolute = reader.has_date || reader.has_time || reader.parsed.zone.is_some();
    reader.parsed.warn_if_impossible(text.len() + 1);
    reader.parsed
}

type Outcome = Result<(), &'static str>;

impl Reader {
    fn phrase(&mut self, groups: &Captures, meaning: Meaning) -> Outcome {
        match meaning {
            Meaning::FourDigits if self.has_time => self.parsed.fields[YEAR] = groups[0].parse().ok(),
            Meaning::FourDigits => {
                // Unlike other times, it keeps the microseconds.
                let micros = self.parsed.fields[MICRO];
                self.time(groups)?;
                self.parsed.fields[MICRO] = micros;
            }
            Meaning::Fields => {
                self.date(groups)?;
                self.time(groups)?;
                if let Some(name) = groups.name("zone") {
                    let zone = Zone::parse(name.as_str()).ok_or("The timezone could not be found in the database")?;
                    self.parsed.zone.get_or_insert(zone);
                }
            }
            Meaning::Quarter => {
                self.start_of_day();
                self.time(groups)?;
                let is_past = groups["word"].eq_ignore_ascii_case("back");
                self.parsed.fields[MINUTE] = Some(if is_past { 15 } else { 45 });
                self.parsed.fields[HOUR] = self.parsed.fields[HOUR].map(|hour| hour - i64::from(!is_past));
            }
            Meaning::Word => self.word(&groups["word"].to_ascii_lowercase()),
            Meaning::Timestamp => {
                let micros = groups.name("fraction").map_or(0, |fraction| microseconds(fraction.as_str()));
                let sign = if groups["amount"].starts_with('-') { -1 } else { 1 };
                self.parsed.set_timestamp(number(groups, "amount").ok_or("Number out of range")?, sign * micros);
            }
            Meaning::Amount => self.amount(groups),
            Meaning::Weekday => {
                self.start_of_day();
                let relative = &mut self.parsed.relative;
                // "Weekday" by itself is Monday.
                relative.weekday = position_of_name(&WEEKDAYS, &groups["unit"]).or(Some(1));
                if relative.search != WeekdaySearch::WithinWeek {
                    relative.search = WeekdaySearch::FromToday;
                }
            }
            Meaning::WeekdayOfMonth => {
                self.amount(groups);
                let relative = &mut self.parsed.relative;
                relative.anchor = Some(MonthAnchor::Weekday { months_ahead: (count(groups) < 0).into() });
                relative.search = WeekdaySearch::FromToday;
            }
        }
        Ok(())
    }

    fn date(&mut self, groups: &Captures) -> Outcome {
        let year = groups.name("year").map(|digits| (digits.len(), digits.as_str().parse().unwrap_or(0)));
        let year = year.map(|(len, year)| if len < 4 { full_year(year) } else { year });
        self.parsed.fields[YEAR] = year.or(self.parsed.fields[YEAR]);
        let named_month = || Some(position_of_name(&MONTHS, groups.name("month")?.as_str())? + 1);
        let roman_month =
            || (1..).zip(ROMAN_MONTHS).find(|&(_, name)| groups.name("roman").is_some_and(|it| it.as_str() == name));
        let month = number(groups, "month").or_else(named_month).or_else(|| roman_month().map(|(month, _)| month));
        let (month, day) = match (month, number(groups, "week")) {
            (Some(month), _) => (month, number(groups, "day").or(year.map(|_| 1))),
            (None, Some(week)) => {
                let day = number(groups, "week_day").unwrap_or(1);
                self.parsed.relative.amounts[DAY] += iso_day_of_january(year.unwrap_or(0), week, day) - 1;
                (1, Some(1))
            }
            (None, None) if groups.name("ordinal_day").is_some() => (1, number(groups, "ordinal_day")),
            (None, None) => return Ok(()),
        };
        self.parsed.fields[MONTH] = Some(month);
        self.parsed.fields[DAY] = day.or(self.parsed.fields[DAY]);
        if std::mem::replace(&mut self.has_date, true) { Err("Double date specification") } else { Ok(()) }
    }

    fn time(&mut self, groups: &Captures) -> Outcome {
        let Some(mut hour) = number(groups, "hour") else { return Ok(()) };
        if std::mem::replace(&mut self.has_time, true) {
            return Err("Double time specification");
        }
        if let Some(meridian) = groups.name("meridian") {
            hour = hour % 12 + if meridian.as_str().eq_ignore_ascii_case("p") { 12 } else { 0 };
        }
        let micros = groups.name("fraction").map(|fraction| microseconds(fraction.as_str()));
        let time = [Some(hour), number(groups, "minute"), number(groups, "second"), micros];
        self.parsed.fields[HOUR..].copy_from_slice(&time);
        self.parsed.zero_unset_time();
        Ok(())
    }

    fn start_of_day(&mut self) {
        self.has_time = false;
        self.parsed.fields[HOUR..].fill(Some(0));
    }

    fn word(&mut self, word: &str) {
        let relative = &mut self.parsed.relative;
        match word {
            "now" => {}
            "ago" => {
                relative.amounts = relative.amounts.map(i64::saturating_neg);
                relative.working_days = relative.working_days.map(|count| -count);
                relative.weekday = relative.weekday.map(|day| if day == 0 { -7 } else { -day });
            }
            "first day of" => relative.anchor = Some(MonthAnchor::FirstDay),
            "last day of" => relative.anchor = Some(MonthAnchor::LastDay),
            "yesterday" | "tomorrow" => {
                relative.amounts[DAY] = if word == "tomorrow" { 1 } else { -1 };
                self.start_of_day();
            }
            "noon" => {
                self.start_of_day();
                (self.has_time, self.parsed.fields[HOUR]) = (true, Some(12));
            }
            _ => self.start_of_day(),
        }
    }

    fn amount(&mut self, groups: &Captures) {
        let (count, unit, is_in_words) =
            (count(groups), groups["unit"].to_lowercase(), groups.name("ordinal").is_some());
        let relative = &mut self.parsed.relative;
        let (field, size) = match unit.strip_suffix('s').unwrap_or(&unit) {
            "year" => (YEAR, 1),
            "month" => (MONTH, 1),
            "fortnight" | "forthnight" => (DAY, 14),
            "week" => {
                if is_in_words && count <= 1 {
                    relative.search = WeekdaySearch::WithinWeek;
                    relative.weekday.get_or_insert(1);
                }
                (DAY, 7)
            }
            "day" => (DAY, 1),
            "hour" => (HOUR, 1),
            "minute" | "min" => (MINUTE, 1),
            "second" | "sec" => (SECOND, 1),
            "millisecond" | "msec" | "m" => (MICRO, 1000),
            "microsecond" | "usec" | "µsec" | "µ" => (MICRO, 1),
            "weekday" => {
                relative.working_days = Some(count);
                if is_in_words {
                    self.start_of_day();
                }
                return;
            }
            weekday => {
                relative.weekday = position_of_name(&WEEKDAYS, weekday);
                relative.search =
                    if is_in_words && count != 0 { WeekdaySearch::AfterToday } else { WeekdaySearch::FromToday };
                relative.amounts[DAY] += bounded(count - i64::from(count > 0)) * 7;
                return if is_in_words {
                    self.start_of_day()
                };
            }
        };
        relative.amounts[field] = relative.amounts[field].saturating_add(count * size);
    }
}

/// The number in "-2 days", "third monday" or "last year".
fn count(groups: &Captures) -> i64 {
    const ORDINALS: [&str; 13] = [
        "this", "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eight", "ninth", "tenth",
        "eleventh", "twelfth",
    ];
    match groups.name("ordinal").map(|word| word.as_str().to_ascii_lowercase()).as_deref() {
        Some("next") => 1,
        Some(word) => ORDINALS.iter().position(|ordinal| word.starts_with(ordinal)).map_or(-1, |count| count as i64),
        None => {
            number(groups, "amount").unwrap_or(0) * if groups["signs"].matches('-').count() % 2 == 1 { -1 } else { 1 }
        }
    }
}
