<?php
// What the parsers make of a text, and where they complain.
function show(array $parsed): void
{
    echo json_encode(array_filter($parsed, fn ($value) => $value !== false && $value !== []), JSON_UNESCAPED_SLASHES), "\n";
}

foreach ([
    '2024-02-30T10:15:20.25+05:30', 'Sat, 13 Mar 2021 7pm EDT', '2021W101', '1999.365 Asia/Tokyo', '4-IV-87', 'back of 9pm',
    'last friday of next month', '3 weekdays 250 ms ago', '@-86400.5', '10/Oct/2000:13:55:36 -0700', '12:00 13:00',
    'noon UTC CET', '2020-01-01 Mars/Olympus', '#1', '',
] as $text) {
    show(date_parse($text));
}
foreach ([
    ['Y z', '2024 59'], ['z Y', '59 2024'], ['g:i A', '12:05 a.m.'], ['A g', 'pm 3'], ['D, jS M y|', 'Mon, 3rd Feb 69'],
    ['U.v', '86400.250'], ['U', 'never'], ['Y-m-d+', '2020-01-01 and more'], ['Y#m?*', '2020/07-xyz'], ['H:i', '25:61'],
    ['Y-m-d H', '2020-01-01'], ['X e', '+12345 Europe/Rome'],
] as [$format, $text]) {
    show(date_parse_from_format($format, $text));
}

var_dump(date_create('2021-04-31')->format('m-d'), DateTime::getLastErrors()['warnings']);
var_dump(date_create('2021-04-30')->format('m-d'), date_get_last_errors());
foreach ([
    fn () => new DateTime('next blue moon'),
    fn () => date_create_immutable('2020-01-01')->modify('+1 #'),
    fn () => new DateTimeZone('+100:00'),
    fn () => new DateInterval('P1H'),
    fn () => DateInterval::createFromDateString('monday noon'),
    fn () => DatePeriod::createFromISO8601String('R2/P1D'),
] as $attempt) {
    try {
        $attempt();
    } catch (DateException $exception) {
        echo get_class($exception), ': ', $exception->getMessage(), "\n";
    }
}

set_error_handler(fn ($level, $message) => print "$message\n");
date_default_timezone_set('America/Chicago');
echo strftime('%a %e %b %Y %H:%M %Z %z %j', 1_000_000_000), "\n", gmstrftime('%D %T %Z', 0), "\n";
echo json_encode(strptime('03/10/2004 15:54 left', '%d/%m/%Y %H:%M')), "\n";
echo json_encode(array_map(fn ($letter) => idate($letter, 1_000_000_000), str_split('BdhHiILmNostUwWyYzZq'))), "\n";
