<?php
// What is only weakly held goes at its last release, or with its cycle.

function remember(WeakMap $map, object $key, mixed $value): WeakReference { $map[$key] = $value; return WeakReference::create($key); }

$map = new WeakMap;
for ($n = 0; $n < 50; $n++) $gone = remember($map, new stdClass, $n);
$kept = new stdClass;
$alive = remember($map, $kept, []);
$map[$kept][] = 'nested';
var_dump(count($map), $gone->get(), $alive->get() === $kept, $alive === WeakReference::create($kept), $map[$kept]);

$cyclic = new stdClass;
$watch = remember($map, $cyclic, [$cyclic]);
unset($cyclic);
gc_collect_cycles();
var_dump(count($map), $watch->get());
