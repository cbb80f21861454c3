<?php
abstract class FilterIterator extends IteratorIterator {
    abstract function accept();

    function __construct(Iterator $iterator) { parent::__construct($iterator); }
    function rewind() { parent::rewind(); $this->skipRejected(); }
    function next() { parent::next(); $this->skipRejected(); }

    private function skipRejected() {
        while (parent::valid() && !$this->accept()) parent::next();
    }
}
