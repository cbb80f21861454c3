<?php
// Deep `yield from`: values, sends, throws, early ends, and generators that others hold too.

function nest(int $depth, Closure $leaf) {
    try {
        $result = yield from ($depth ? nest($depth - 1, $leaf) : $leaf());
        if ($depth % 3 == 0) {
            yield "after $depth" => $result;
        }
        return $result + 1;
    } finally {
        echo "f$depth ";
    }
}
function leaf() {
    $sum = 0;
    for ($i = 0; $i < 4; $i++) {
        try {
            $sum += yield $i => $i * $i;
        } catch (RangeException $e) {
            yield 'caught' => $e->getMessage();
        }
    }
    return $sum;
}

for ($round = 0; $round < 3; $round++) {
    $g = nest(7, leaf(...));
    while ($g->valid()) {
        echo $g->key(), '=', $g->current(), ' ';
        $g->send(10);
    }
    echo $g->getReturn(), "\n";

    $g = nest(5, leaf(...));
    $g->next();
    $g->next();
    echo $g->throw(new RangeException('inner')), ' ';
    try {
        $g->throw(new LogicException('outer'));
    } catch (LogicException $e) {
        echo $e->getMessage(), ' ';
    }
    var_dump($g->valid());

    $g = nest(5, leaf(...));
    $g->next();
    $g->next();
    unset($g);
    echo "dropped\n";
}

function tracing() {
    yield 1;
    yield 2;
    yield implode(',', array_column(debug_backtrace(), 'function'));
    throw new Exception('deep');
}
try {
    foreach (nest(4, tracing(...)) as $value) {
        echo $value, "\n";
    }
} catch (Exception $e) {
    echo count($e->getTrace()), "\n";
}

function via(Generator $inner) {
    return yield from $inner;
}
function counting() {
    yield from range(1, 8);
    return 'done';
}
$middle = via(via(via(counting())));
$left = via(via(via($middle)));
$right = via(via($middle));
while ($left->valid()) {
    echo $left->current(), $right->current(), $middle->current(), ' ';
    $left->next();
    $right->next();
}
echo $left->getReturn(), "\n";

function reentering() {
    yield 1;
    yield 2;
    try {
        $GLOBALS['head']->next();
    } catch (Error $e) {
        yield $e->getMessage();
    }
}
$head = via(via(via(reentering())));
foreach ($head as $value) {
    echo $value, "\n";
}

$g = via(via(via(counting())));
$g->next();
$g->next();
$reflection = new ReflectionGenerator($g);
$innermost = $reflection->getExecutingGenerator();
echo (new ReflectionGenerator($innermost))->getFunction()->name, ' ', $innermost->current(), ' ';
$innermost->next();
$g->next();
echo $g->current(), "\n";

function cyclic(stdClass $holder) {
    yield 1;
    yield 2;
    yield 3;
}
$holder = new stdClass;
$holder->generator = via(via(via(cyclic($holder))));
$holder->generator->next();
$holder->generator->next();
$weak = WeakReference::create($holder);
unset($holder);
gc_collect_cycles();
var_dump($weak->get());

$fiber = new Fiber(function () {
    $leaf = function () {
        for ($i = 0; $i < 3; $i++) {
            yield Fiber::suspend($i);
        }
        return 0;
    };
    foreach (nest(4, $leaf) as $value) {
        echo $value, ' ';
    }
});
for ($value = $fiber->start(); !$fiber->isTerminated(); $value = $fiber->resume($value * 2));
echo "\n";

// Chains that hang from one another, as each generator here is held twice.
function twice(Generator $inner) {
    return yield from via($inner);
}
$all = [counting()];
for ($i = 0; $i < 4; $i++) {
    $all[] = twice($all[$i]);
}
foreach ($all[4] as $value) {
    echo $value, $all[2]->current();
}
echo "\n";
