<?php // version_compare orders any two strings as PHP does.
$versions = ['', '.', '1', '1.', '1..0', '.1', '-1', '1-', '1~', '1 ', 'v1', '1.0-dev', '1.0RC1', '1.0#', '1pl', '1.x', '#'];
foreach ($versions as $a) {
    echo str_pad("'$a'", 10), implode(array_map(fn ($b) => '<=>'[version_compare($a, $b) + 1], $versions)), "\n";
}
