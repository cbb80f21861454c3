<?php
// What older code does in hot loops, with values that change kind after the loop is compiled.

function loosely($a, $b) {
    return ($a == $b ? 'e' : '') . ($a != $b ? 'n' : '') . ($a < $b ? 'l' : '') . ($a <= $b ? 'q' : '')
        . ($a == null ? '0' : '') . ($a <=> $b);
}
$scalars = [null, false, true, 0, 1, -1, 0.0, 1.0, 1.5, '', '0', '1', '1.0', ' 1', '1 ', 'a', 'A', '1e0', []];
$text = '';
for ($round = 0; $round < 6; $round++) {
    foreach ($scalars as $a) {
        foreach ($scalars as $b) {
            $text .= loosely($a, $b);
        }
    }
}
echo md5($text), "\n";

#[AllowDynamicProperties]
class Point {
    public $x = 0;
    public $y = 0;
}
function point($x, $y) {
    $point = new Point;
    $point->x = $x;
    $point->y = $y;
    return $point;
}
$text = '';
for ($i = 0; $i < 600; $i++) {
    $a = point($i % 3, $i % 2);
    $b = point($i % 2, '1');
    if ($i % 7 == 0) {
        $a->extra = 1;
    }
    if ($i % 11 == 0) {
        unset($b->y);
    }
    $text .= loosely($a, $b);
}
echo md5($text), "\n";

function total(array $fields) {
    $sum = 0;
    foreach ($fields as $field) {
        $sum += $field * 2 - $field;
    }
    return $sum;
}
echo total(array_map(strval(...), range(-900, 900, 3))), "\n";
var_dump(total(['1', '1.5', ' 2', '007', '1e2', '-0']), total(['9223372036854775807', '9223372036854775808']));

function bump(object $record, $step) {
    $record->count += $step;
    $record->last = $step;
    return isset($record->flag) ? $record->flag : $record->count;
}
$sum = 0;
for ($i = 0; $i < 3000; $i++) {
    $record = $i % 500 == 499 ? (object) ['flag' => null, 'count' => 2] : (object) ['count' => $i];
    $shared = (array) $record;
    if ($i % 700 == 699) {
        $alias = &$record->count;
        $record->flag = 5;
    }
    $copy = clone $record;
    $sum += bump($record, $i < 2000 ? 1 : 0.5) + $shared['count'] + $copy->count;
}
var_dump($sum, $alias);

function stamp(string $text, int $at, string $byte) {
    $before = $text;
    $text[$at] = $byte;
    return $before . $text;
}
$text = '';
for ($i = 0; $i < 3000; $i++) {
    $text .= stamp('abcdef', $i < 2000 ? $i % 6 : $i % 14 - 6, chr(65 + $i % 26));
}
echo md5($text), "\n";
try {
    stamp('abc', 1, '');
} catch (Error $e) {
    echo $e->getMessage(), "\n";
}
$keyed = str_repeat('a', 4);
$table = [];
for ($i = 0; $i < 3000; $i++) {
    $keyed[$i % 4] = chr(97 + $i % 3);
    isset($table[$keyed]) ? $table["$keyed!"] = 1 : $table[$keyed . ''] = 0;
}
echo count($table), "\n";

class Account {
    public $balance = 0;
    public int $cents = 0;
}
function deposit(Account $account, array &$totals, $amount) {
    $account->balance += $amount;
    $totals[0] += $amount;
}
$account = new Account;
for ($i = 0; $i < 3000; $i++) {
    if ($i % 10 == 0) {
        $account->balance = 0;
        $totals = [0];
    }
    deposit($account, $totals, 0.25);
}
var_dump($account->balance, $totals[0]);
