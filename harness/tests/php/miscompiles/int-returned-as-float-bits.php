<?php
// A result that is sometimes an int and sometimes a float keeps the right one of the two.
function widened(int $n): float { return $n; }
function either(int $n) { return $n % 2 ? $n : $n / 4; }
function accumulated(int $n): int|float { $sum = 0; for ($i = 0; $i < $n; $i++) { $sum += 0.5; } return $sum; }
function all(int $n) { return [widened($n), either($n), accumulated($n % 3), widened($n) + either($n)]; }
for ($i = 0; $i < 300; $i++) { all($i); }
foreach ([0, 1, 2, 4, 9, PHP_INT_MAX] as $n) { echo json_encode(all($n), JSON_PRESERVE_ZERO_FRACTION), "\n"; }
