<?php
class RecursiveCallbackFilterIterator extends CallbackFilterIterator implements RecursiveIterator {
    private $callback;

    function __construct(RecursiveIterator $iterator, callable $callback) {
        parent::__construct($iterator, $this->callback = $callback);
    }

    function hasChildren(): bool { return parent::getInnerIterator()->hasChildren(); }

    function getChildren(): RecursiveCallbackFilterIterator {
        return new static(parent::getInnerIterator()->getChildren(), $this->callback);
    }
}
