<?php
require __DIR__ . '/attempt.inc';

$stack = new SplStack;
$stack[] = 1;
$objects = [$stack, new SplMinHeap, new SplObjectStorage, SplFixedArray::fromArray([1, 2]), new ArrayObject(['a' => 1]),
    new DateTime('2020-01-02'), new DateTimeZone('UTC'), DateInterval::createFromDateString('2 days')];
foreach ($objects as $object) {
    echo var_export($object, true), "\n";
    $converted = $object;
    settype($converted, 'array');
    attempt(fn() => [(array) $object, $converted, $object]);
}
attempt(fn() => get_mangled_object_vars(new ArrayObject([1])));
attempt(fn() => (new ReflectionClass(DateTime::class))->getProperties());
attempt(fn() => (array) new ArrayObject([1], ArrayObject::STD_PROP_LIST));
attempt(fn() => array_merge_recursive(['k' => new ArrayObject([1])], ['k' => 2]));
$list = [0];
array_splice($list, 1, 0, new ArrayObject([1, 2]));
attempt(fn() => $list);

$first = new SplObjectStorage;
$second = new SplObjectStorage;
$first[$stack] = 1;
$second[$stack] = 2;
attempt(fn() => [$first == $second, $first == clone $first, new ArrayObject([1]) == new ArrayObject([2])]);
attempt(fn() => new DateTimeZone('Europe/Rome') == new DateTimeZone('Europe/Rome'));
attempt(fn() => new DateTimeZone('Europe/Rome') == new DateTimeZone('Europe/Oslo'));
attempt(fn() => new DateTimeZone('UTC') == new DateTimeZone('+00:00'));
attempt(fn() => new DateInterval('P1D') == new DateInterval('P1D'));

class Labelled extends ArrayObject { public $label = 'x'; }
print_r(new Labelled([1]));
attempt(fn() => serialize(new SplFileInfo('name')));
