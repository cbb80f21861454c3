<?php
// A counter that lives in a register must reach the frame when a path is taken for the first time.
function scan(array $items, int $rare) {
    $last = -1;
    for ($i = 0, $sum = 0; $i < count($items); $i++) {
        $sum += $items[$i];
        if ($i === $rare) {
            echo "at $i after $last with $sum\n";
            if ($rare % 2) { break; }
        }
        $last = $i;
    }
    return "$i $last $sum";
}
$items = range(1, 600);
for ($round = 0; $round < 60; $round++) { scan($items, -1); }
echo scan($items, 450), "\n", scan($items, 333), "\n";
$items[500] = 0.5;
echo scan($items, -1), "\n";
