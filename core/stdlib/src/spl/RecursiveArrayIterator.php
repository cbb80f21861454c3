<?php
class RecursiveArrayIterator extends ArrayIterator implements RecursiveIterator {
    const int CHILD_ARRAYS_ONLY = 4;

    function hasChildren(): bool {
        $value = parent::current();
        return is_array($value) || (is_object($value) && !(parent::getFlags() & self::CHILD_ARRAYS_ONLY));
    }

    function getChildren(): ?RecursiveArrayIterator {
        $value = parent::current();
        if (!parent::valid() || (is_object($value) && parent::getFlags() & self::CHILD_ARRAYS_ONLY)) return null;
        return $value instanceof static ? $value : new static($value, parent::getFlags());
    }
}
