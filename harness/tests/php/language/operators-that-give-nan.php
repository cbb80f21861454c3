<?php
// A constant expression gives what the same operator gives when it runs.
function subtract($a, $b) { return $a - $b; }
function power($a, $b) { return $a ** $b; }
const DIFFERENCE = INF - INF;
class Defaults { const NEGATED = -NAN; public $product = 0 * INF; }

var_dump(pack('E', INF - INF) === pack('E', subtract(INF, INF)));
var_dump(DIFFERENCE, Defaults::NEGATED, new Defaults()->product, [(-8) ** 0.5]);

// NaN is not a negative exponent, so nothing is deprecated.
var_dump(0 ** NAN, power(0, NAN), power(0.0, NAN));
