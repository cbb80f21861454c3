<?php
for ($round = 0; $round < 8; $round++) {
    date_default_timezone_set(timezoneId: 'UTC');
    echo strtotime('+1 day', baseTimestamp: 0), "\n";
    $day = (new DateTimeImmutable('2020-01-01'))->setISODate(2020, 2, dayOfWeek: 3);
    echo $day->diff(targetObject: new DateTime('2020-01-01'))->days, "\n";
    echo count((new DateTimeZone('Europe/Paris'))->getTransitions(timestampEnd: 1609459200, timestampBegin: 1577836800)), "\n";
    echo implode(DateTimeZone::listIdentifiers(countryCode: null, timezoneGroup: DateTimeZone::UTC)), "\n";
    echo timezone_name_from_abbr('', isDST: 0, utcOffset: -18000), "\n";
    echo (new ArrayObject(iteratorClass: 'RecursiveArrayIterator'))->getIteratorClass(), "\n";
    echo (clone(object: (object) ['a' => 1], withProperties: ['a' => 2]))->a, "\n";
}
