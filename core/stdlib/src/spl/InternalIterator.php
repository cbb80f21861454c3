<?php
// What `getIterator` gives for a built-in container. Unlike the container's generator, it can be rewound.
final class InternalIterator implements Iterator {
    private Generator $generator;

    function __construct(private Closure $start) { $this->generator = $start(); }

    function current(): mixed { return $this->generator->current(); }
    function key(): mixed { return $this->generator->key(); }
    function next(): void { $this->generator->next(); }
    function valid(): bool { return $this->generator->valid(); }
    function rewind(): void { $this->generator = ($this->start)(); }
    function __debugInfo() { return []; }
}
