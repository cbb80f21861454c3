<?php
class Counter {
    public $total = 0;
    function adder($step) { return function () use ($step) { return $this->total += $step; }; }
    static function namer() { return static fn () => static::class; }
}
class Tally extends Counter {}
class Noisy {
    function __construct(public $name) {}
    function __destruct() { echo "gone $this->name\n"; }
}
function holder($name) { $noisy = new Noisy($name); return fn () => $noisy->name; }
function nested($outer) { return fn ($inner) => fn () => "$outer$inner"; }
function counted() { static $calls = 0; return ++$calls; }
function sometimes($n) {
    if ($n != 290) $maybe = $n;
    return function () use ($maybe) { return $maybe; };
}
function cycle() { $self = function () use (&$self) {}; }

function main() {
    set_error_handler(function ($level, $message) {
        echo $message, ' in ', debug_backtrace()[1]['function'], "\n";
    });
    $tally = new Tally;
    $length = $sum = 0;
    for ($n = 0; $n < 300; $n++) {
        $tally->adder($n)();
        $length += strlen(Tally::namer()()) + strlen(nested("a$n")($n)());
        $sum += sometimes($n)() + @counted();
        if ($n % 100 == 99) echo holder("n$n")(), "\n";
    }
    // Enough garbage for the collector to come due while a closure is being made.
    for ($n = 0; $n < 12000; $n++) cycle();
    var_dump($tally->total, $length, $sum, error_reporting());
}
main();
