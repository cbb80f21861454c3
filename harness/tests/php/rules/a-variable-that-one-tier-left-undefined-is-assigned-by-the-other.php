<?php
// The second tier leaves $n undefined at the first yield, where it is dead. The first tier then assigns it.
function steps(int $a) {
    $n = $a & 3;
    $sum = $n + $a;
    foreach ([1, 2, 3] as $v) { $sum += $v; }
    yield $sum;
    $n = $a & 7;
    yield $n;
}
// The same in a plain function: a rare path exits from the second tier, and goes on into a loop of the first.
function rarely(int $a) {
    $n = $a & 3;
    $sum = $n + 1;
    if ($a & 1) { $sum++; }
    for ($i = 0; $i < ($a % 9 == 8 ? 2 : 0); $i++) { $sum += $i; }
    $n = $a & 7;
    $copy = [$n];
    return $sum + $copy[0];
}
for ($i = $total = 0; $i < 60; $i++) {
    foreach (steps($i) as $step) { $total += $step; }
    $total += rarely($i);
}
echo $total, "\n";
