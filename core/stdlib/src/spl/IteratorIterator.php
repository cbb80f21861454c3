<?php
class IteratorIterator implements OuterIterator {
    private Iterator $inner;
    // The inner iterator's key and value, read once at each position. Null past the end.
    private ?array $pair = null;

    function __construct(Traversable $iterator) {
        while ($iterator instanceof IteratorAggregate) $iterator = $iterator->getIterator();
        $this->inner = $iterator;
    }

    function getInnerIterator(): ?Iterator { return $this->inner ?? null; }
    function rewind(): void { $this->inner->rewind(); $this->fetchFromInner(); }
    function next(): void { $this->inner->next(); $this->fetchFromInner(); }
    function valid(): bool { return $this->pair !== null; }
    function key(): mixed { return $this->pair['key'] ?? null; }
    function current(): mixed { return $this->pair['value'] ?? null; }

    protected function fetchFromInner() {
        $this->pair = $this->inner->valid() ? ['value' => $this->inner->current(), 'key' => $this->inner->key()] : null;
    }

    protected function replaceFetched($key, $value) { $this->pair = ['value' => $value, 'key' => $key]; }

    function __debugInfo() { return self::addedProperties(); }

    // Other methods are the inner iterator's.
    function __call($name, $arguments) {
        $inner = self::getInnerIterator();
        if ($inner && is_callable([$inner, $name])) return $inner->$name(...$arguments);
        throw new Error('Call to undefined method ' . static::class . "::$name()");
    }
}
