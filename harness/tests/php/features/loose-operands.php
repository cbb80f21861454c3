<?php
// Null, booleans and whole floats as numbers, and constants that depend on the called class.

set_error_handler(function ($level, $message) { echo $message, "\n"; });

class Base
{
    const STEP = 1;
    static function step() { return static::STEP; }
    function own() { return $this::STEP; }
}
class Child extends Base { const STEP = 'ten'; }
class Late extends Base { const STEP = [1.5]; }

function sums($a, $b) { return [$a + $b, $a - $b, $a * $b]; }
function bits($a, $b) { return [$a % $b, $a & $b, $a | $b, $a ^ $b, $a << 1, $a >> 1]; }
function differ($a, $b) { return [$a != $b, $a == $b]; }

for ($i = 0; $i < 300; $i++) {
    $object = $i & 1 ? new Base() : new Child();
    $results = [
        sums($i, null), sums($i > 5, 2.5), sums(true, true), bits(floor($i / 2), 7), bits(-9.0, 4.0),
        differ("a$i", 'a299'), differ("$i", '299.0'), $object::step(), $object->own(),
    ];
}
echo json_encode($results), "\n";
echo json_encode([sums(PHP_INT_MAX, true), sums(null, null), sums(PHP_INT_MIN, true)]), "\n";
echo json_encode([bits(7.5, 2), bits(-0.0, 3), bits(9007199254740992.0, 10)]), "\n";
echo json_encode([differ('1e3', '1000'), differ('', null), differ('abc', 0), Child::step(), new Late()->own()]), "\n";
try {
    bits(4.0, 0.0);
} catch (DivisionByZeroError $e) {
    echo $e->getMessage(), "\n";
}
