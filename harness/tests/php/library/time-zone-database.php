<?php
// What is known of the zones: their places, countries, history and short names.
function show(mixed $value): void
{
    echo json_encode($value, JSON_UNESCAPED_SLASHES), "\n";
}

foreach (['Europe/Prague', 'america/sao_paulo', 'UTC', 'US/Eastern', 'CEST', '+01:00'] as $name) {
    $zone = new DateTimeZone($name);
    show([$zone, $zone->getLocation()]);
}
show(DateTimeZone::listIdentifiers(DateTimeZone::PER_COUNTRY, 'NZ'));
show(timezone_identifiers_list(DateTimeZone::ARCTIC | DateTimeZone::UTC));
show([in_array('Japan', timezone_identifiers_list()), in_array('Japan', timezone_identifiers_list(DateTimeZone::ALL_WITH_BC))]);

show(timezone_open('Australia/Lord_Howe')->getTransitions(1_600_000_000, 1_620_000_000));
show(timezone_open('Europe/Lisbon')->getTransitions()[0]);
// Their clocks have agreed with a neighbour's since 1970, but not before.
foreach (['Europe/Amsterdam', 'Europe/Oslo', 'Atlantic/Reykjavik'] as $name) {
    echo date_create("1930-07-01 $name")->format('c T I'), date_create("1960-07-01 $name")->format(' c T I'), "\n";
}

show(timezone_abbreviations_list()['nzdt']);
show([timezone_name_from_abbr('JST'), timezone_name_from_abbr('', -18000, 0), timezone_name_from_abbr('', 7200, 1)]);
show([timezone_name_from_abbr('IST', 19800), timezone_name_from_abbr('none')]);
