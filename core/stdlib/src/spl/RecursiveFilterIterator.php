<?php
abstract class RecursiveFilterIterator extends FilterIterator implements RecursiveIterator {
    function __construct(RecursiveIterator $iterator) { parent::__construct($iterator); }
    function hasChildren(): bool { return parent::getInnerIterator()->hasChildren(); }
    function getChildren(): ?RecursiveFilterIterator { return new static(parent::getInnerIterator()->getChildren()); }
}
