<?php
class NoRewindIterator extends IteratorIterator {
    function __construct(Iterator $iterator) { parent::__construct($iterator); }
    function rewind() {}
    function valid() { return parent::getInnerIterator()->valid(); }
    function key() { return parent::getInnerIterator()->key(); }
    function current() { return parent::getInnerIterator()->current(); }
    function next() { parent::getInnerIterator()->next(); }
}
