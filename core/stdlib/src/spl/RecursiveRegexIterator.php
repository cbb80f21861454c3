<?php
class RecursiveRegexIterator extends RegexIterator implements RecursiveIterator {
    function hasChildren(): bool { return parent::getInnerIterator()->hasChildren(); }
    function accept(): bool { return is_array(parent::current()) ? (bool) parent::current() : parent::accept(); }

    function getChildren(): RecursiveRegexIterator {
        $children = parent::getInnerIterator()->getChildren();
        return new static($children, parent::getRegex(), parent::getMode(), parent::getFlags(), parent::getPregFlags());
    }
}
