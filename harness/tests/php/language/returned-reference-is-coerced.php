<?php
function &asText(&$value): string { return $value; }
function &asFloat(&$value): float { return $value; }

for ($round = 0; $round < 3; $round++) {
    $first = $second = $third = $round;
    var_dump(asText($first), $first);
    $alias = &asFloat($second);
    var_dump($alias, $second, $third);
    unset($alias);
}
