<?php
// PHP puts a call's result before an operator's, unless it compiles that call to an instruction. Errors show the order.

function same($value) { return $value; }

$calls = [
    'same(2)', 'abs($int)', 'max($int, 1)', 'min($int, 1)', 'max($int, 1, 2)', 'max(...[$int, 1])', 'strlen($text)',
    'strlen(string: $text)', 'count($list)', 'sizeof($list)', 'count($list, 1)', 'gettype($int)', 'intval($text)',
    'intval($text, 8)', 'floatval($int)', 'boolval($int)', 'strval($int)', 'is_int($int)', 'is_scalar($int)',
    'is_numeric($int)', 'is_callable($int)', 'dechex($int)', 'trim($text)', 'rtrim($text)', 'implode($list)',
    'dirname($text)', 'substr($text, 0)', 'strpos($text, $text)', 'in_array($int, $list)', 'ord($text)',
    'array_key_exists($int, $list)', 'str_replace($text, $text, $text)', 'call_user_func("same", 2)',
];
[$int, $text, $list] = [7, '7', [7]];
foreach ($calls as $call) {
    echo $call, ':';
    $product = "return ((array) \$list) * $call;";
    foreach ([$product, "namespace N; $product", "return $call * same(\$list);"] as $code) {
        try {
            eval($code);
        } catch (TypeError $e) {
            echo ' ', substr($e->getMessage(), strlen('Unsupported operand types: ')), ';';
        }
    }
    echo "\n";
}
