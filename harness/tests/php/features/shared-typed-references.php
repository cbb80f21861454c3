<?php
// A reference obeys every typed property that holds it, for as long as each does.

class Pair { public ?int $nullable = 1; public int $strict = 1; public int|string $mixed = 1; }
function assign(&$place, $value): string
{
    try { $place = $value; return var_export($place, true); } catch (TypeError $error) { return $error->getMessage(); }
}

$pair = new Pair;
$shared = &$pair->nullable;
for ($n = 0; $n < 50; $n++) assign($shared, $n % 2 ? null : $n);
$shared = 5;
$pair->strict = &$shared;
$other = new Pair;
$other->mixed = &$shared;
echo assign($shared, null), "\n", assign($shared, '6'), "\n";
unset($other);
echo assign($shared, '6'), "\n";
unset($pair->nullable);
echo assign($shared, null), "\n";
unset($pair);
echo assign($shared, null), "\n";
