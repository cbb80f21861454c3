<?php
// A write below a missing element makes that an array. Late turns find other things there.
class Holder { public ?int $number = null; public $rows = []; }

function group($rows, $key, $value) {
    $rows[$key][] = $value;
    return $rows;
}

function table(Holder $holder, $i) {
    $holder->rows[$i % 7][$i % 3]['n'] = "v$i";
}

$rows = $kept = [];
$holder = new Holder;
for ($i = 0; $i < 300; $i++) {
    $rows = group($i % 20 ? $rows : [3 => null], $i % 5, $i);
    if ($i % 21 == 0) $holder->rows = [];
    table($holder, $i);
    if ($i % 97 == 0) $kept[] = [$rows, $holder->rows];
}
echo md5(json_encode([$rows, $kept, $holder])), "\n";

set_error_handler(function ($level, $message) { echo $message, "\n"; });
foreach ([[null], [false], [1], ['text'], [&$holder->number], [new ArrayObject]] as $odd) {
    try {
        echo json_encode(group($odd, 0, 'x')), "\n";
    } catch (Error $error) {
        echo $error->getMessage(), "\n";
    }
}
