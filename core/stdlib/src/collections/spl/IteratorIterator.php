<?php
class IteratorIterator implements OuterIterator {
    private Iterator $inner;
    // The inner iterator's key and value, read once at each position. Null past the end.
    private ?array $pair = null;

    function __construct(Traversable $iterator) {
        while ($iterator instanceof IteratorAggregate) $iterator = $iterator->getIterator();
        $this->inner = $iterator;
    }

    function getInnerIterator() { return $this->inner ?? null; }
    function rewind() { $this->inner->rewind(); $this->fetchFromInner(); }
    function next() { $this->inner->next(); $this->fetchFromInner(); }
    function valid() { return $this->pair !== null; }
    function key() { return $this->pair['key'] ?? null; }
    function current() { return $this->pair['value'] ?? null; }

    protected function fetchFromInner() {
        $this->pair = $this->inner->valid() ? ['value' => $this->inner->current(), 'key' => $this->inner->key()] : null;
    }
}
