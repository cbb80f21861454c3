<?php
class AppendIterator extends IteratorIterator {
    private array $iterators = [];
    private int $index = 0;

    function __construct() {}

    function append(Iterator $iterator): void {
        $this->iterators[] = $iterator;
        if (!parent::valid()) $this->startFrom(count($this->iterators) - 1);
    }

    function getIteratorIndex(): ?int { return parent::valid() ? $this->index : null; }
    function getArrayIterator(): ArrayIterator { return new ArrayIterator($this->iterators); }
    function rewind(): void { $this->startFrom(0); }

    function next(): void {
        if (!parent::valid()) return;
        parent::next();
        if (!parent::valid()) $this->startFrom($this->index + 1);
    }

    private function startFrom(int $index) {
        for ($this->index = $index; $this->index < count($this->iterators); $this->index++) {
            parent::__construct($this->iterators[$this->index]);
            parent::rewind();
            if (parent::valid()) return;
        }
    }
}
