<?php
// These hold for every int, and not for what an int overflows into.
function bounds($x) {
    $next = $x + 1;
    return [$x <= PHP_INT_MAX, $x > PHP_INT_MAX, $x >= PHP_INT_MIN, $x < PHP_INT_MAX, $next <= PHP_INT_MAX, $next * 2 <= PHP_INT_MAX, is_int($next)];
}
function climb(int $from) {
    for ($i = $from, $turns = 0; $i <= PHP_INT_MAX && $turns < 400; $i++) { $turns++; }
    return [$i, $turns];
}
for ($i = 0; $i < 300; $i++) { bounds($i); climb($i); }
echo json_encode([bounds(PHP_INT_MAX), bounds(PHP_INT_MIN), bounds(1e19), climb(PHP_INT_MAX - 300)]), "\n";
