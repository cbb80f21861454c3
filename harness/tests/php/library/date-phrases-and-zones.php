<?php
require __DIR__ . '/attempt.inc';

$sunday = gmmktime(19, 18, 0, 5, 9, 2010);
$phrases = ['next weekday', '2 mondays ago', '3 sundays ago', 'next week 3 days ago', 'back of 7pm', 'front of 10',
    '5 XI 2024', '10:00 IST', '10:00 WAT', '10:00 ACDT', '10:00 B', 'today Pacific/Auckland', 'now EST', 'tues'];
foreach ($phrases as $phrase) {
    $time = strtotime($phrase, $sunday);
    echo "$phrase: ", $time === false ? 'refused' : date('c', $time), "\n";
}
attempt(fn() => date_create('2024-01-01 10:00 +05:30')->format('T e'));
attempt(fn() => date_create('0000-00-00')->format('c r Y'));
attempt(fn() => [timezone_name_from_abbr('', 3600, 0), timezone_name_from_abbr('', 19800, 0)]);
attempt(fn() => date_create('2024-01-01')->modify(''));

$date = new DateTimeImmutable('2024-01-17');
foreach (['3 weekdays', 'next monday', 'last day of next month', '1 week ago', 'noon'] as $phrase) {
    attempt(fn() => $date->add(DateInterval::createFromDateString($phrase))->format('m-d'));
    attempt(fn() => $date->sub(DateInterval::createFromDateString($phrase))->format('m-d'));
}
$monthEnds = new DatePeriod($date, DateInterval::createFromDateString('last day of next month'), 2);
attempt(fn() => array_map(fn($day) => $day->format('m-d'), iterator_to_array($monthEnds)));
echo $stored = serialize(DateInterval::createFromDateString('1 day 500 ms')), "\n";
attempt(fn() => $date->add(unserialize($stored))->format('d v'));
attempt(fn() => date_diff(baseObject: $date, targetObject: $date->modify('+3 days'))->days);
