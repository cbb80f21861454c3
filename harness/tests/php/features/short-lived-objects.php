<?php
final class Point {
    public function __construct(public $x = 0, public $y = 0) {}
    public function plus(Point $other) { return new Point($this->x + $other->x, $this->y + $other->y); }
}
class Loud { public function __construct(public $name) {} public function __destruct() { $GLOBALS['log'] .= $this->name; } }
function pair($a, $b) { return [$a, $b]; }

// A failed guard finds objects that have no memory, one inside another and one held twice.
function nested($step) {
    $inner = new Point($step, 1);
    $outer = new Point($inner, pair($inner, "s$step"));
    $inner->y += $step;
    return $outer->x->y + $outer->y[0]->x . $outer->y[1];
}
function carried(int $turns, $step) {
    $sum = new Point;
    for ($i = 0; $i < $turns; $i++) {
        $sum = $sum->plus(new Point($i, $i === 30 ? $step : 1));
        if ($i % 2) { $sum->x -= 1; }
    }
    return "$sum->x $sum->y";
}
function either(bool $left, $n) {
    $point = $left ? new Point($n, 1) : new Point(2.5, $n);
    [$a, $b] = [$point->y, $point->x];
    [$a, $b] = pair($b, $a);
    return "$a $b";
}
// The order in which ids are given back decides those of later objects.
function ids(int $n) {
    $a = new Point; $b = new Point; $c = new Point($a, $b);
    $kept = new stdClass;
    if ($n % 2) { $a = null; $c->x = null; } else { $b = null; $c->y = null; }
    $later = new stdClass;
    return spl_object_id($kept) . '/' . spl_object_id($later);
}
function owner(int $n) {
    $holder = new Point(new Loud('a'), new Loud('b'));
    $holder->x = $n;
    $GLOBALS['log'] .= '.';
}
function cycle(int $n) { $point = new Point($n); $point->y = $point; return $point->y->x; }
function thrown(int $n) {
    $point = new Point($n, [$n, 2]);
    try { $point->x = intdiv(10, $n); } catch (Error) { return json_encode($point); }
    return $point->x;
}

$log = '';
for ($n = 1, $all = ''; $n < 120; $n++) {
    $all = md5($all . nested($n) . carried(40, 1) . either($n % 3 === 0, $n) . ids($n) . cycle($n) . thrown($n));
}
echo $all, "\n";
echo nested(0.5), ' ', nested(PHP_INT_MAX), ' ', carried(40, 0.25), ' ', carried(40, '7'), ' ', either(true, 'x'), ' ', thrown(0), "\n";
echo ids(1), ' ', ids(2), ' ', spl_object_id(new stdClass), " ", gc_collect_cycles(), "\n";
for ($n = 0; $n < 120; $n++) { owner($n); }
echo strlen($log), substr($log, -6), "\n";
