<?php
class CallbackFilterIterator extends FilterIterator {
    private $callback;

    function __construct(Iterator $iterator, callable $callback) {
        parent::__construct($iterator);
        $this->callback = $callback;
    }

    function accept(): bool {
        return (bool) ($this->callback)(parent::current(), parent::key(), parent::getInnerIterator());
    }
}
