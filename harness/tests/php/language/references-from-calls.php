<?php
// A reference that a call returns reaches whatever wants one, and foreach by reference follows its variable.
set_error_handler(function ($n, $m) { echo "[$m] "; });
class C { public $a = [3, 1]; static $s = [3, 1]; function &r($x = 0) { return $this->a; } function v() { return $this->a; } static function &sr() { return self::$s; } function m(&$x) { $x[] = 9; } function n($x) { $x[] = 9; } function __invoke(&$x) { $x[] = 8; } function &__call($n, $a) { return $this->a; } }
function &g($x = 0) { return $GLOBALS['c']->a; }
function byref(&$x) { $x[] = 7; }
function vari(&...$x) { $x[0][] = 6; }
foreach (explode("\n", <<<'S'
sort($c->r())
sort(($c->r()))
sort($c->v())
sort(g())
sort(C::sr())
sort($c?->r())
sort(array: $c->r())
sort(array: $c->v())
sort($c->r(x: 1))
sort($c->r(...[1]))
sort($c->magic())
$c->m($c->r())
$c->m($c->v())
$c->m(x: $c->r())
$c->n($c->r())
$c($c->r())
byref($c->r())
byref($c->r(x: 1))
byref(x: $c->r())
byref($c?->r())
vari($c->r())
$f = 'byref'; $f(g())
$f = g(...); sort($f())
new class($c->r()) { function __construct(&$x) { $x[] = 5; } }
$r = &$c->r(x: 1); $r[] = 4
$r = &g(...[1]); $r[] = 4
$c->r(x: 1)[] = 4
foreach ($c->r(x: 1) as &$v) $v++
array_push($r = &$c->a, 4)
$c->n($r = &$c->a)
$c->m($r = &$c->a)
$c->m($r = $c->a)
$c->m(new C)
$c->m(array_values($c->r()))
$c->m(count($c->a))
$c->m(1 |> g(...))
end(explode(',', 'a,b'))
end(array_reverse(g()))
sort(array: [1])
$c->m(x: [1])
$c->m($c->a ?? 1)
call_user_func('byref', $c->r())
array_pop(array_pop(g()) ? g() : g())
$l = [1, 2]; foreach ($l as $k => &$v) { echo $k; if (!$k) $l = new C; }
$l = new C; foreach ($l as $k => &$v) { echo $k; if ($k === 'a') $l = [5, 6]; }
$l = [1, 2]; foreach ($l as $k => &$v) { echo $k; $l = 3; }
$l = [1, 2]; foreach ($l as $k => &$v) { echo $k; if (!$k) $l = new ArrayObject([7]); }
$l = (object) ['p' => 1, 'q' => 2]; foreach ($l as $k => &$v) { echo $k; if ($k === 'p') $l = (object) ['x' => 1]; }
S) as $s) { $c = new C; C::$s = [3, 1]; unset($r, $v, $l); echo "$s: "; try { eval("$s;"); } catch (Error $e) { echo $e->getMessage(); } echo ' ', json_encode([$c->a, C::$s]), "\n"; }
