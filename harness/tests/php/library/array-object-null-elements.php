<?php
require __DIR__ . '/attempt.inc';

// `isset` is false of a null element, though `offsetExists` is true.
foreach ([new ArrayObject(['n' => null, 'z' => 0]), new ArrayIterator(['n' => null, 'z' => 0])] as $wrapper) {
    attempt(fn() => [isset($wrapper['n']), $wrapper->offsetExists('n'), isset($wrapper['z']), $wrapper['n'] ?? 'none']);
}
$properties = new ArrayObject(['n' => null], ArrayObject::ARRAY_AS_PROPS);
attempt(fn() => [isset($properties->n), property_exists($properties, 'n'), property_exists($properties, 'storage')]);

class Integers extends ArrayObject {
    function offsetGet($key): mixed { return parent::offsetGet($key) ?? -1; }

    function offsetSet($key, $value): void {
        if (!is_int($value)) throw new InvalidArgumentException('not an integer');
        parent::offsetSet($key, $value);
    }

    function __get(string $name): string { return "no $name"; }
}
$integers = new Integers([null]);
attempt(fn() => $integers->append('x'));
attempt(fn() => $integers->append(2));
attempt(fn() => [$integers, isset($integers[0]), $integers[0] ?? 'none', $integers[0], $integers->colour]);
