<?php
// Steps a board whose edges are read with the null coalescing operator.
$n = 12;
return function () use ($n) {
    $board = [];
    for ($y = 0; $y < 50; $y++) for ($x = 0; $x < 50; $x++) $board[$y][$x] = ($x * $y + $x) % 3 == 0;
    for ($step = 0; $step < $n; $step++) {
        $next = $board;
        foreach ($board as $y => $row) {
            foreach ($row as $x => $alive) {
                $count = -$alive;
                foreach (range(-1, 1) as $dy) foreach (range(-1, 1) as $dx) $count += $board[$y + $dy][$x + $dx] ?? 0;
                $next[$y][$x] = $count == 3 || ($alive && $count == 2);
            }
        }
        $board = $next;
    }
    return array_sum(array_map('array_sum', $board));
};
