<?php
// In these zones it is the season with the earlier clocks that counts as daylight saving time.
$dates = ['1970-01-15', '1970-07-15', '1990-01-15', '2000-01-15', '2000-07-15', '2018-07-15', '2021-01-15', '2021-05-01'];
foreach (['Europe/Dublin', 'Africa/Windhoek', 'Africa/Casablanca', 'Europe/London'] as $name) {
    $zone = new DateTimeZone($name);
    foreach ($dates as $date) {
        echo new DateTimeImmutable($date, $zone)->format('I');
    }
    $night = new DateTimeImmutable('2021-10-30 01:30', $zone);
    echo ' ', $night->modify('+1 day')->format('c'), ' ', $night->diff($night->modify('+25 hours'))->format('%d %h'), "\n";
}
