<?php
class Holder { function __construct(public $value) {} }

function floatFirst(int $turn, string $text) {
    $holder = new Holder($turn / 8 + 0.1);
    if ($turn & 1) { $holder = new Holder($text); }
    return $turn;
}

function stringFirst(int $turn, string $text) {
    $holder = new Holder($text);
    if ($turn & 1) { $holder->value = $turn / 8 + 0.1; }
    return $turn;
}

for ($turn = 0; $turn < 20; $turn++) {
    echo floatFirst($turn, "a$turn"), stringFirst($turn, "b$turn"), ' ';
}
echo "\n";
