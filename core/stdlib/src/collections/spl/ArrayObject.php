<?php
class ArrayObject implements IteratorAggregate, ArrayAccess, Countable {
    const int STD_PROP_LIST = 1;

    private $storage = [];

    function __construct(array|object $array = [], int $flags = 0, string $iteratorClass = ArrayIterator::class) {
        self::exchangeArray($array);
        self::setFlags($flags);
        self::setIteratorClass($iteratorClass);
    }

    function getIterator() { return new (self::getIteratorClass())($this); }
}
