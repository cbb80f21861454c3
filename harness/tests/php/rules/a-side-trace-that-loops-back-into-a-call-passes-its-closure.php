<?php
// Once a trace has stopped growing, the next new arm starts a side trace, between the closure and its call.
function run($phase) {
    $sum = 0;
    for ($turn = 0; $turn < 3; $turn++) {
        $kept[] = $scale = fn($factor) => $turn * $factor;
        $sum += $scale(match ($phase) { 0 => 0, 1 => 3, 2 => 6, 3 => 9, 4 => 12, 5 => 15, 6 => 18, 7 => 21 });
    }
    return $sum;
}

for ($phase = 0; $phase < 8; $phase++) {
    for ($round = $total = 0; $round < 150; $round++) {
        $total += run($phase);
    }
    echo $total, "\n";
}
