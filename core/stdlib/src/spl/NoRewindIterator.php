<?php
class NoRewindIterator extends IteratorIterator {
    function __construct(Iterator $iterator) { parent::__construct($iterator); }
    function rewind(): void {}
    function valid(): bool { return parent::getInnerIterator()->valid(); }
    function key(): mixed { return parent::getInnerIterator()->key(); }
    function current(): mixed { return parent::getInnerIterator()->current(); }
    function next(): void { parent::getInnerIterator()->next(); }
}
