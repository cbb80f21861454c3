<?php
// Variadic functions keep no second copy of their arguments, yet backtraces and func_get_args() show what was passed.

function arguments_of_caller() { return debug_backtrace()[1]['args']; }
function untouched($first, ...$rest) { return [func_num_args(), func_get_args(), arguments_of_caller()]; }
function changed($first, ...$rest)
{
    array_shift($rest);
    $rest[] = 'added';
    return [$rest, func_get_args(), arguments_of_caller()];
}
function replaced(...$rest) { $rest = null; return func_get_args(); }
function through_a_name(...$rest) { $name = 'rest'; $$name = []; return func_get_args(); }
function coerced(float ...$rest) { return [$rest, func_get_args()]; }
function by_reference(&...$rest) { foreach ($rest as &$value) { $value++; } return func_get_args(); }
function named($first, ...$rest) { return [$rest, func_get_args(), arguments_of_caller()]; }
function undeclared() { return [func_num_args(), func_get_args()]; }
function thrower(...$rest) { throw new Exception(); }
function suspended(...$rest) { yield 1; yield func_get_args(); }

for ($i = 0; $i < 300; $i++) {
    [$a, $b] = [$i, 2];
    try {
        thrower($i, 'x');
    } catch (Exception $e) {
        $thrown = $e->getTrace()[0]['args'];
    }
    $results = [
        untouched($i), untouched($i, 2, 3), untouched(...[$i, 2]), changed($i, 2, 3), replaced($i, 2),
        through_a_name($i, 2), coerced($i, '2'), by_reference($a, $b), [$a, $b], named($i, 2, key: 3),
        undeclared($i, [2]), $thrown, iterator_to_array(suspended($i, 2)),
    ];
    if ($i % 299 == 0) {
        echo implode("\n", array_map(json_encode(...), $results)), "\n";
    }
}
