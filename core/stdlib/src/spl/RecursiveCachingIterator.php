<?php
class RecursiveCachingIterator extends CachingIterator implements RecursiveIterator {
    private ?RecursiveCachingIterator $children = null;

    function hasChildren(): bool { return $this->children !== null; }
    function getChildren(): ?RecursiveCachingIterator { return $this->children; }

    protected function fetchFromInner() {
        parent::fetchFromInner();
        [$this->children, $inner, $flags] = [null, parent::getInnerIterator(), parent::getFlags()];
        try {
            if (parent::valid() && $inner->hasChildren()) $this->children = new self($inner->getChildren(), $flags);
        } catch (Throwable $failure) {
            if (!($flags & self::CATCH_GET_CHILD)) throw $failure;
        }
    }
}
