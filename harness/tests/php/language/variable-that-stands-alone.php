<?php
set_error_handler(function ($level, $message) { echo $message, "\n"; });
function alone() {
    $statement;
    ($parenthesized);
    (void) $cast;
    for ($start; $condition, false; $step);
    $test ? $yes : $no;
    $array[0];
}
$global;
alone();
