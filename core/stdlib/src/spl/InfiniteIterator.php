<?php
class InfiniteIterator extends IteratorIterator {
    function __construct(Iterator $iterator) { parent::__construct($iterator); }

    function next(): void {
        parent::next();
        if (!parent::valid()) parent::rewind();
    }
}
