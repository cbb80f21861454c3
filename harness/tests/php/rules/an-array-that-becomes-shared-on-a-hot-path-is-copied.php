<?php
// No new branch is taken when the array becomes shared, so only the guard at the write can notice.
class Bag { public $list = [0, 0]; }

function run(Bag $written, Bag $other) {
    $bags = [$other, $written];
    for ($turn = 0; $turn < 40; $turn++) {
        $copy = $bags[intdiv($turn, 30)]->list;
        $written->list[0] = $turn;
        echo $copy[0], ' ';
    }
    echo "\n";
}

$bag = new Bag;
$bag->list[0] = 1;
run($bag, new Bag);
