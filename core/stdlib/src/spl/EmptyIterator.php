<?php
class EmptyIterator implements Iterator {
    function rewind(): void {}
    function next(): void {}
    function valid(): false { return false; }
    function key(): never { throw new BadMethodCallException('Accessing the key of an EmptyIterator'); }
    function current(): never { throw new BadMethodCallException('Accessing the value of an EmptyIterator'); }
}
