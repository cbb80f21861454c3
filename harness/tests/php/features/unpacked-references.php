<?php
// Unpacking a variable into a call makes references of the elements that the callee wants so.

function increment(&$first, $second, &...$rest): void { $first++; $second++; foreach ($rest as &$each) $each++; }
function through(callable $callee, int $n): string
{
    $list = [$n, $n, $n];
    $copy = $list;
    $callee(...$list);
    return implode(',', [...$list, ...$copy]);
}

for ($n = 0; $n < 50; $n++) through('max', $n);
echo through('increment', 1), "\n";
try { max(...null); } catch (TypeError $error) { echo $error->getMessage(), "\n"; }
