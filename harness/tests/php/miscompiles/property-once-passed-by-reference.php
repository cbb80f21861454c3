<?php
// The slot holds a reference from then on, whether or not anything else still does.
class Counter { public $plain = 0; public int $typed = 0; public array $list = [0]; }
function touch_it(&$value) { return $value; }
function step(Counter $c) { $c->plain += 1; $c->typed++; $c->list[0] += 2; $c->plain = $c->plain + $c->typed; return $c->plain + $c->list[0]; }
$c = new Counter;
for ($i = 0; $i < 900; $i++) {
    if ($i === 300) { touch_it($c->plain); touch_it($c->typed); touch_it($c->list); }
    if ($i === 600) { $alias = &$c->typed; $copy = clone $c; }
    $last = step($c);
}
echo $last, ' ', $alias, ' ', json_encode([$c, $copy]), "\n";
