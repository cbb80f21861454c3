<?php
// `~` and `&` with a negative mask do not give a small or a positive number.
function masks(int $x) {
    $low = $x & 0xff;
    $inverse = ~$low;
    $aligned = $x & ~7;
    $either = $low | $inverse << 56;
    return [$inverse < 0, $inverse >= -256, $aligned + PHP_INT_MAX, $aligned - 8, $either - 1, ~$inverse % 7, $inverse % 7, ($x & -1) * 2];
}
for ($i = -300; $i < 0; $i++) { masks($i); }
foreach ([0, 8, 127, 255, -1, PHP_INT_MAX, PHP_INT_MIN] as $x) { echo json_encode(masks($x)), "\n"; }
