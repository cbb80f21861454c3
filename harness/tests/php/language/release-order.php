<?php
// Values are released in PHP's order, which shows in their destructors and in the ids of the next objects.
class N { public $a; public $b; function __construct(public $n = '', $a = null) { $this->a = $a; } function __destruct() { echo "~$this->n "; } function take(...$x) { return $this; } function me(): static { return $this; } function __toString() { return "s"; } }
class Q { public $a; function __construct($a = null) { $this->a = $a; } }
function ids() { $a = [new Q, new Q, new Q, new Q, new Q, new Q]; echo '| ', implode(',', array_map('spl_object_id', $a)), "\n"; }
function fail() { throw new Exception; }
function t($name, $f) { echo "$name: "; try { $f(); } catch (Throwable $e) { echo get_class($e), ' '; unset($e); } ids(); }
t('while', function () { $i = 0; while (($c = new N("c$i")) && $i++ < 1) { $b = new N('b'); } });
t('for', function () { for ($i = 0; ($c = new N("c$i")) && $i < 1; $i++, $s = new N('s')) { $b = new N('b'); } });
t('held', function () { $h = new N('h'); $y = new N('y'); $x = new N('x'); $h->a = $x; });
t('heldarr', function () { $h = new N('h'); $y = new N('y'); $x = [new N('x')]; $h->a = $x; });
t('ret var', function () { (function () { $a = new N('a'); $b = new N('b'); return $a; })(); });
t('ret typed', function () { (function (): N { $a = new N('a'); $b = new N('b'); return $a; })(); });
t('ret typed tmp', function () { (function (): N { $a = new N('a'); return new N('r'); })(); });
t('ret finally', function () { (function () { $a = new N('a'); try { return new N('r'); } finally { echo 'fin '; } })(); });
t('ret arr', function () { (function () { $a = new N('a'); return [new N('r')]; })(); });
t('ret silenced', function () { @(function () { $a = new N('a'); return new N('r'); })(); });
t('ret nullsafe', function () { $o = new class { function f() { $a = new N('a'); return new N('r'); } }; $o?->f(); });
t('ret named', function () { (function ($x) { $a = new N('a'); return new N('r'); })(x: 1); });
t('ret cuf', function () { call_user_func(function () { $a = new N('a'); return new N('r'); }); });
t('ret magic', function () { $o = new class { function __call($n, $x) { $a = new N('a'); return new N('r'); } }; $o->f(); });
t('ret void', function () { (void) (function () { $a = new N('a'); return new N('r'); })(); });
t('ret ref', function () { (function &() { $a = new N('a'); $b = new N('b'); return $a; })(); });
t('ret ternary', function () { (function ($c) { $a = new N('a'); return $c ? new N('r') : $a; })(1); });
t('ret ternary2', function () { (function ($c) { $a = new N('a'); $b = new N('b'); return $c ? $b : $a; })(0); });
t('gen unused', function () { (function ($a) { yield 1; })(new N('a')); });
t('gen dropped', function () { $g = (function ($a) { $l = new N('l'); new N('r')->take(new N('x'), yield 1); })(new N('a')); $g->current(); });
t('gen foreach', function () { $g = (function ($a) { foreach ([new N('e1'), new N('e2')] as $v) yield new N('k') => new N('v'); })(new N('a')); $g->current(); });
t('gen finally', function () { $g = (function ($a) { try { foreach ([new N('e1'), new N('e2')] as $v) yield new N('v'); } finally { echo 'fin '; } })(new N('a')); $g->current(); });
t('gen done', function () { $g = (function ($a) { yield new N('v'); return new N('r'); })(new N('a')); foreach ($g as $_); unset($_); echo 'done '; });
t('gen this', function () { $g = new class('o') extends N { function g($a) { yield new N('v'); } }->g(new N('a')); $g->current(); });
t('nested calls', function () { new N('r1')->take(new N('a1'), new N('r2')->take(new N('a2'), new N('p') . fail())); });
t('arr lit', function () { [new N('a'), new N('r')->take(new N('b'), fail())]; });
t('foreach throw', function () { foreach ([new N('e'), new N('f')] as $v) new N('r')->take(new N('b'), fail()); });
t('new throw', function () { new Q(new N('a'), new Q(new N('b'), fail())); });
t('closure', function () { $a = new N('a'); $b = new N('b'); $c = function () use ($b, $a) {}; unset($a, $b); });
t('closure this', function () { $c = new class('o') extends N { function c() { $a = new N('a'); return function () use ($a) {}; } }->c(); });
t('extra', function () { (function ($a) { $l = new N('l'); })(new N('a'), new N('x'), new N('y')); });
t('variadic', function () { (function ($a, ...$r) { $l = new N('l'); })(new N('a'), new N('x'), new N('y')); });
t('builtin', function () { array_merge([new N('a')], [new N('b')]); });
t('builtin2', function () { is_a(new N('a'), new N('b')); });
t('dyn', function () { $o = new stdClass; $o->x = new N('x'); $o->y = new Q(new N('y')); });
t('iter', function () { foreach (new ArrayIterator([1]) as $v) ids(); foreach (new ArrayObject([1]) as $v) ids(); });
t('yield from', function () { $g = (function () { yield from new ArrayIterator([1]); })(); $g->current(); ids(); });
t('weak', function () { $x = new Q; $w = WeakReference::create($x); $a = [new class($w) { function __construct(public $w) {} function __destruct() { var_dump($this->w->get() !== null); } }, $x]; unset($x); unset($a); });
t('overwrite', function () { $a = [new N('a'), new Q]; $a = new Q; });
t('list', function () { [$a, $b] = [new N('a'), new N('b'), new N('c')]; echo 'x '; });
t('static', function () { $f = function () { static $s; $s = new N('s'); $l = new N('l'); }; $f(); });
t('exception', function () { try { (function ($a) { $l = new N('l'); fail(); })(new N('a')); } catch (Exception) { echo 'c '; } echo 'e '; });
t('switch', function () { switch (new N('s')) { default: $l = new N('l'); return new N('r'); } });
t('assign order', function () { $a = new N('a', $b = new N('b')); $a->a = null; });
t('compact', function () { $a = new N('a'); extract(['z' => new N('z')]); $b = new N('b'); });
