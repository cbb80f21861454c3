<?php
// Multiplies numbers that are kept as strings of digits.
$n = 4;
function timesSmall($digits, $factor)
{
    $result = '';
    $carry = 0;
    for ($i = strlen($digits) - 1; $i >= 0; $i--) {
        $product = $digits[$i] * $factor + $carry;
        $result = $product % 10 . $result;
        $carry = floor($product / 10);
    }
    return $carry ? $carry . $result : $result;
}
return function () use ($n) {
    for ($round = 0; $round < $n; $round++) {
        $factorial = '1';
        for ($i = 2; $i <= 200; $i++) {
            $factorial = timesSmall($factorial, $i);
        }
    }
    return array_sum(str_split($factorial));
};
