//! The phrases that `strtotime` knows, each with the steps that read it.
//!
//! The build script includes this file, and compiles the patterns into one automaton.

use Step::*;

/// Most steps skip to what they are looking for, since the pattern has already checked what lies between.
#[derive(Clone, Copy)]
pub enum Step {
    /// A text may have only one date, one time and one zone.
    NewDate,
    NewTime,
    NewZone,
    /// With fewer than four digits, one near 2000.
    Year,
    YearAfterSlash,
    SignedYear,
    Month,
    MonthName,
    Day,
    FirstOfMonth,
    DayOfYear,
    IsoWeek,
    /// An hour, and as many of the minute, the second and its fraction as follow it.
    Clock,
    /// Two digits each for the hour, the minute and the second.
    PackedClock,
    /// A time if there is none yet, and otherwise a year.
    FourDigits,
    Meridian,
    /// "Back of 7" is a quarter past, and "front of 7" a quarter to.
    Quarter,
    /// The zone, if the phrase has one.
    Zone,
    Midnight,
    Noon,
    DaysFromToday(i64),
    Timestamp,
    FirstDayOf,
    LastDayOf,
    Ago,
    Weekday,
    WeekdayOfMonth,
    CountInWords,
    CountInDigits,
    /// "Next week", which is a week from Monday to Sunday.
    WholeWeek,
}

/// What `<name>` stands for in a pattern. A part may use those after it.
#[allow(dead_code, reason = "only the build script reads it")]
pub const PARTS: &[(&str, &str)] = &[
    ("date without year", r"<month name>[ .\t-]*<day>(?:[,.stndrh\t ]+|\x00)"),
    ("time of 12 hours", r"<hour of 12>[:.](?:<mm>|<minute>[:.]<ss>)<space>?<meridian>"),
    ("time", r"[tT]?<hour>[:.]<minute>(?:[:.]<second>)?"),
    ("zone", r"<offset>|\(?[A-Za-z]{1,6}\)?|[A-Z][a-z]+(?:[_/-][A-Za-z]+)+"),
    ("offset", r"(?:GMT)?[+-](?:<hour>(?::?<minute>)?|<hh><mm><ss>|<hh>:<mm>:<ss>)"),
    ("year", r"\d{1,4}"),
    ("month", r"0?\d|1[0-2]"),
    ("MM", r"0\d|1[0-2]"),
    ("month name", r"<month word>|I{1,3}|IV|VI{0,3}|IX|XI{0,2}"),
    ("month word", r"<short month>|(?i:january|february|march|april|june|july|august|<last months>)"),
    ("last months", r"september|october|november|december"),
    ("short month", r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec"),
    ("day", r"(?:[0-2]?\d|3[01])(?:st|nd|rd|th)?"),
    ("DD", r"[0-2]\d|3[01]"),
    ("hour", r"[01]?\d|2[0-4]"),
    ("hh", r"[01]\d|2[0-4]"),
    ("hour of 12", r"0?[1-9]|1[0-2]"),
    ("minute", r"[0-5]?\d"),
    ("mm", r"[0-5]\d"),
    ("second", r"[0-5]?\d|60"),
    ("ss", r"[0-5]\d|60"),
    // The text ends with a NUL.
    ("meridian", r"[AaPp]\.?[Mm]\.?[\x00\t ]"),
    ("count", r"<direction>|(?i:first|second|third|fourth|fifth|sixth|seventh|eighth?|ninth|tenth|eleventh|twelfth)"),
    ("direction", r"(?i)next|last|previous|this"),
    ("unit", r"(?i)<unit of time>s?|(?:m|\xC2\xB5)s|(?:day|weekday|forth?night|month|year)s?|weeks|<weekday>"),
    ("unit of time", r"(?:milli|micro)?second|(?:m|u|\xC2\xB5)?sec|min|minute|hour"),
    ("weekday", r"(?i)(?:sun|mon|tues|wednes|thurs|fri|satur)days?|sun|mon|tue|wed|thu|fri|sat"),
    // With the two spaces that do not break.
    ("space", r"(?:[ \t]|\xC2\xA0|\xE2\x80\xAF)+"),
];

/// Of two phrases that are as long as each other, the earlier wins.
pub const PHRASES: &[(&str, &[Step])] = &[
    (r"(?i)now", &[]),
    (r"(?i)yesterday", &[Midnight, DaysFromToday(-1)]),
    (r"(?i)tomorrow", &[Midnight, DaysFromToday(1)]),
    (r"(?i)midnight|today", &[Midnight]),
    (r"(?i)noon", &[Midnight, NewTime, Noon]),
    (r"@-?\d+(?:\.\d{0,6})?", &[Timestamp]),
    (r"(?i)first day of", &[FirstDayOf]),
    (r"(?i)last day of", &[LastDayOf]),
    (r"(?i)(?:back|front) of <hour>(?:<space>?<meridian>)?", &[Midnight, NewTime, Quarter, Meridian]),
    (r"(?i)<count><space><weekday><space>of", &[WeekdayOfMonth]),
    // Times.
    (r"<hour of 12><space>?<meridian>|<time of 12 hours>", &[NewTime, Clock, Meridian]),
    (r"<hour of 12>:<mm>:<ss>[:.]\d+<meridian>", &[NewTime, Clock, Meridian]),
    (r"[tT]<hour>|<time>|[tT]?<hour>[:.]<minute>[:.]<second>\.\d+", &[NewTime, Clock]),
    (r"[tT]?<hh><mm>", &[FourDigits]),
    (r"[tT]?<hh><mm><ss>", &[NewTime, PackedClock]),
    // Dates.
    (r"<month>/<day>(?:/<year>)?", &[NewDate, Month, Day, YearAfterSlash]),
    (r"(?:[+-]?\d{4}|[+-]\d{5,19})-<MM>-<DD>", &[NewDate, SignedYear, Month, Day]),
    (r"\d{4}/(?:<MM>/<DD>/?|<month>/<day>)", &[NewDate, Year, Month, Day]),
    (r"\d{4}-<month>", &[NewDate, Year, Month, FirstOfMonth]),
    (r"<year>-<month>-<day>", &[NewDate, Year, Month, Day]),
    (r"<day>[ \t.-]*<month name>[ .-]*<year>", &[NewDate, Day, MonthName, Year]),
    (r"<day>[.\t-]<month>[.-]\d{4}|<day>[.\t]<month>\.\d\d", &[NewDate, Day, Month, Year]),
    (r"<month name>[ .\t-]*\d{4}", &[NewDate, MonthName, Year, FirstOfMonth]),
    (r"\d{4}[ .\t-]*<month name>", &[NewDate, Year, MonthName, FirstOfMonth]),
    (r"<month name>[ .\t-]*<day>[,.stndrh\t ]+<year>", &[NewDate, MonthName, Day, Year]),
    // It takes away a year from earlier in the text.
    (r"<date without year>", &[NewDate, MonthName, Day, Year]),
    (r"<day>[ .\t-]*<month name>", &[NewDate, Day, MonthName]),
    (r"\d{4}<MM><DD>", &[NewDate, Year, Month, Day]),
    // The standard forms of a date with a time.
    (r"\d{4}<MM><DD>(?:T<hour>:<mm>:<ss>|[tT]<hour><mm><ss>)", &[NewTime, NewDate, Year, Month, Day, PackedClock]),
    (r"\d{4}-<MM>-<DD>T<hh>:<mm>:<ss>\.\d+<offset>?", &[NewTime, NewDate, Year, Month, Day, Clock, Zone]),
    (r"\d{4}-<month>-<day>T<hour>:<minute>:<second>", &[NewTime, NewDate, Year, Month, Day, Clock]),
    (r"\d{4}:<MM>:<DD> <hh>:<mm>:<ss>", &[NewTime, NewDate, Year, Month, Day, Clock]),
    (r"\d{4}[.-]?(?:00[1-9]|0[1-9]\d|[12]\d\d|3[0-5]\d|36[0-6])", &[NewDate, Year, DayOfYear]),
    (r"\d{4}-?W(?:0[1-9]|[1-4]\d|5[0-3])(?:-?[0-7])?", &[NewDate, Year, IsoWeek]),
    (r"<short month>-<DD>-<year>", &[NewDate, MonthName, Day, Year]),
    (r"<year>-<short month>-<DD>", &[NewDate, Year, MonthName, Day]),
    (
        r"<day>/<short month>/\d{4}:<hh>:<mm>:<ss><space><offset>",
        &[NewTime, NewDate, Day, MonthName, Year, Clock, Zone],
    ),
    (r"\d{4}", &[Year]),
    // Words.
    (r"(?i)ago", &[Ago]),
    (r"(?i)<weekday>|weekdays?", &[Midnight, Weekday]),
    (r"(?i)<direction><space>week", &[WholeWeek]),
    (r"<count><space><unit>", &[CountInWords]),
    (r"<month word>", &[NewDate, MonthName]),
    (r"<zone>", &[NewZone, Zone]),
    (r"<date without year><time of 12 hours>", &[NewDate, MonthName, Day, NewTime, Clock, Meridian]),
    (
        r"<date without year>(?:<time>|[tT]?<hour>[:.]<minute>[:.]<ss><space>?<zone>)",
        &[NewDate, MonthName, Day, NewTime, Clock, Zone],
    ),
    (r"[+-]*[ \t]*\d{1,13}<space>?(?:<unit>|(?i:week))", &[CountInDigits]),
    (r"[\x00\n.,]|<space>", &[]),
];
