<?php
class LimitIterator extends IteratorIterator {
    private int $position = 0;

    function __construct(Iterator $iterator, private int $offset = 0, private int $limit = -1) {
        $method = 'LimitIterator::__construct()';
        if ($offset < 0) throw new ValueError("$method: Argument #2 (\$offset) must be greater than or equal to 0");
        if ($limit < -1) throw new ValueError("$method: Argument #3 (\$limit) must be greater than or equal to -1");
        parent::__construct($iterator);
    }

    function getPosition(): int { return $this->position; }
    function valid(): bool { return $this->allows($this->position) && parent::valid(); }

    function rewind(): void {
        parent::getInnerIterator()->rewind();
        $this->position = 0;
        self::seek($this->offset);
    }

    function next(): void {
        parent::getInnerIterator()->next();
        if ($this->allows(++$this->position)) $this->fetchFromInner();
    }

    function seek(int $offset): int {
        if ($offset < $this->offset) {
            throw new OutOfBoundsException("Cannot seek to $offset which is below the offset $this->offset");
        }
        if (!$this->allows($offset)) {
            throw new OutOfBoundsException(
                "Cannot seek to $offset which is behind offset $this->offset plus count $this->limit"
            );
        }
        $inner = parent::getInnerIterator();
        if ($offset !== $this->position && $inner instanceof SeekableIterator) {
            $inner->seek($offset);
            $this->position = $offset;
        } elseif ($offset < $this->position) {
            $inner->rewind();
            $this->position = 0;
        }
        for (; $this->position < $offset && $inner->valid(); $this->position++) $inner->next();
        $this->fetchFromInner();
        return $this->position;
    }

    private function allows(int $position) { return $this->limit === -1 || $position - $this->offset < $this->limit; }
}
