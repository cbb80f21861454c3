<?php
function dense($n) {
    switch ($n) {
        case -2: return 'a';
        case 0: case 1: return 'b';
        case 3: $prefix = 'fell';
        case 4: return ($prefix ?? '') . 'c';
        case 1: return 'never';
        case 9: break;
        default: return '?';
    }
    return 'after';
}
function extreme($n) {
    return match ($n) { PHP_INT_MAX => 1, PHP_INT_MAX - 1 => 2, PHP_INT_MAX - 2 => 3, PHP_INT_MAX - 3 => 4, PHP_INT_MAX - 4 => 5, PHP_INT_MAX - 5 => 6, default => 0 };
}
function token($text) {
    switch ($text) {
        case '(': case ')': return 'bracket';
        case '+': case '-': case '*': return 'operator';
        case "\xff": return 'high';
        case '1': return 'one';
        default: return 'other';
    }
}
$texts = ['(', '-', "\xff", '', '()', '1', '01', '1.0', 'a', ')', '+', '*'];
for ($i = 0, $all = ''; $i < 400; $i++) {
    $all = md5($all . dense($i % 14 - 3) . extreme($i % 2 ? PHP_INT_MAX - $i % 7 : PHP_INT_MIN + $i % 7) . token($texts[$i % 12]));
}
echo $all, ' ', implode(',', array_map('dense', [3, '3', 4.0, null, PHP_INT_MIN, 9])), ' ', token(1), "\n";
