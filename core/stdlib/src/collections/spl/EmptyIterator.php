<?php
class EmptyIterator implements Iterator {
    function rewind() {}
    function next() {}
    function valid() { return false; }
    function key() { throw new BadMethodCallException('Accessing the key of an EmptyIterator'); }
    function current() { throw new BadMethodCallException('Accessing the value of an EmptyIterator'); }
}
