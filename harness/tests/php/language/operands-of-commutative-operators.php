<?php
// PHP reorders the operands of `*`, `&`, `|` and `^` by their kinds, and its messages show it.
set_error_handler(function ($level, $message) { echo $message, "\n"; });
function same($value) { return $value; }
function attempt($closure) {
    try {
        var_dump($closure(1.5, [], [2.5]));
    } catch (TypeError $error) {
        echo $error->getMessage(), "\n";
    }
}
attempt(fn($float) => -$float ^ $float);
attempt(fn($float) => $float & -$float);
attempt(fn($float) => -$float | same($float));
attempt(fn($float, $array, $list) => $list[0] * $array);
attempt(fn($float, $array, $list) => $list[0] * same($array));
attempt(fn($float, $array) => same($float) * $array);
attempt(fn($float, $array) => 2 * $array);
attempt(fn($float, $array, $list) => $list[0] + $array);
