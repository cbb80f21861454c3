<?php
abstract class FilterIterator extends IteratorIterator {
    abstract function accept(): bool;

    function __construct(Iterator $iterator) { parent::__construct($iterator); }
    function rewind(): void { parent::rewind(); $this->skipRejected(); }
    function next(): void { parent::next(); $this->skipRejected(); }

    private function skipRejected() {
        while (parent::valid() && !$this->accept()) parent::next();
    }
}
