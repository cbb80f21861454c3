<?php
// PHP calls some built-ins without a frame, and then reads a variable among the arguments only when it makes the call.
function cut($text, $at) { return substr($text, $at, $at += 2); }
function greatest($i) { return [max($i, $i++), max($i, 0, $i++)]; }
for ($round = 0; $round < 3000; $round++) {
    $results = [cut('abcdefgh', 1), greatest(1)];
}
echo json_encode($results), "\n";
