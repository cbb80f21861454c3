<?php
// Evaluates nested arrays as a small Lisp.
$n = 3;
function evaluate($form, array $env)
{
    if (is_string($form)) return $env[$form];
    if (!is_array($form)) return $form;
    switch ($form[0]) {
        case 'if':
            list(, $test, $then, $else) = $form;
            return evaluate(evaluate($test, $env) ? $then : $else, $env);
        case 'lambda':
            return fn(...$arguments) => evaluate($form[2], array_combine($form[1], $arguments) + $env);
    }
    $values = array_map(fn($part) => evaluate($part, $env), $form);
    return call_user_func_array(array_shift($values), $values);
}
return function () use ($n) {
    $env = ['+' => fn($a, $b) => $a + $b, '-' => fn($a, $b) => $a - $b, '<' => fn($a, $b) => $a < $b];
    $fib = ['lambda', ['f', 'k'], ['if', ['<', 'k', 2], 'k', ['+', ['f', 'f', ['-', 'k', 1]], ['f', 'f', ['-', 'k', 2]]]]];
    for ($i = 0; $i < $n; $i++) {
        $result = evaluate([$fib, $fib, 16], $env);
    }
    return $result;
};
