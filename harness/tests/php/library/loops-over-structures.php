<?php
require __DIR__ . '/attempt.inc';

function filled(SplDoublyLinkedList $list): SplDoublyLinkedList {
    foreach ([1, 2, 3, 4] as $value) $list[] = $value;
    return $list;
}

// Each loop has its own position, and leaves the object's alone.
$queue = filled(new SplQueue);
$queue->rewind();
foreach ($queue as $outer) foreach ($queue as $inner) echo "$outer$inner ";
attempt(fn() => [$queue->key(), $queue->current()]);

$changes = [
    fn($list, $value) => $value === 3 ? $list->offsetUnset(0) : null,
    fn($list, $value) => $value === 2 ? $list->offsetUnset(1) : null,
    fn($list, $value) => $value === 2 ? $list->unshift(0) : null,
    fn($list, $value) => $value === 2 ? $list->add(1, 9) : null,
    fn($list, $value) => $value === 2 ? $list->push(5) : null,
    fn($list) => $list->shift(),
    fn($list) => $list->pop(),
];
foreach ([SplQueue::class, SplStack::class] as $class) {
    foreach ($changes as $change) {
        foreach ($list = filled(new $class) as $key => $value) {
            echo "$key:$value ";
            $change($list, $value);
        }
        echo "\n";
    }
}
attempt(function () use ($queue) { foreach ($queue as &$value); });
attempt(fn() => $queue['x']);

$period = new DatePeriod(new DateTime('2024-01-01'), new DateInterval('P1D'), 1);
foreach ([SplFixedArray::fromArray([1, 2]), $period] as $aggregate) {
    $iterator = $aggregate->getIterator();
    attempt(fn() => [$iterator::class, iterator_count($iterator), iterator_count($iterator)]);
}

$storage = new SplObjectStorage;
foreach (range(0, 3) as $number) $storage[new stdClass] = $number;
foreach ($storage as $object) unset($storage[$object]);
attempt(fn() => count($storage));
