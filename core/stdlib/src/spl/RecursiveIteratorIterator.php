<?php
class RecursiveIteratorIterator implements OuterIterator {
    const int LEAVES_ONLY = 0, SELF_FIRST = 1, CHILD_FIRST = 2, CATCH_GET_CHILD = 16;

    // What a level does when it is next resumed.
    private const int ADVANCE = 0, EXAMINE = 1, DESCEND = 2, SHOW_PARENT = 3;

    private array $iterators;
    private array $steps = [self::EXAMINE];
    private int $depth = 0;
    private int $maxDepth = -1;
    private bool $isIterating = false;

    function __construct(Traversable $iterator, private int $mode = self::LEAVES_ONLY, private int $flags = 0) {
        if ($iterator instanceof IteratorAggregate) $iterator = $iterator->getIterator();
        if (!$iterator instanceof RecursiveIterator) {
            throw new InvalidArgumentException(
                'An instance of RecursiveIterator or IteratorAggregate creating it is required'
            );
        }
        $this->iterators = [$iterator];
    }

    function getDepth(): int { return $this->depth; }
    function getInnerIterator(): RecursiveIterator { return $this->iterators[$this->depth]; }

    function getSubIterator(?int $level = null): ?RecursiveIterator {
        return $this->iterators[$level ?? $this->depth] ?? null;
    }

    function getMaxDepth(): int|false { return $this->maxDepth === -1 ? false : $this->maxDepth; }

    function setMaxDepth(int $maxDepth = -1): void {
        if ($maxDepth < -1) {
            throw new ValueError(
                'RecursiveIteratorIterator::setMaxDepth(): Argument #1 ($maxDepth) must be greater than or equal to -1'
            );
        }
        $this->maxDepth = $maxDepth;
    }

    function callHasChildren(): bool { return $this->iterators[$this->depth]->hasChildren(); }
    function callGetChildren(): ?RecursiveIterator { return $this->iterators[$this->depth]->getChildren(); }
    function beginIteration(): void {}
    function endIteration(): void {}
    function beginChildren(): void {}
    function endChildren(): void {}
    function nextElement(): void {}

    function key(): mixed { return $this->iterators[$this->depth]->key(); }
    function current(): mixed { return $this->iterators[$this->depth]->current(); }

    function rewind(): void {
        while ($this->depth > 0) $this->ascend();
        $this->steps[0] = self::EXAMINE;
        $this->iterators[0]->rewind();
        if (!$this->isIterating) $this->beginIteration();
        $this->isIterating = true;
        self::next();
    }

    function valid(): bool {
        for ($level = $this->depth; $level >= 0; $level--) {
            if ($this->iterators[$level]->valid()) return true;
        }
        if ($this->isIterating) $this->endIteration();
        return $this->isIterating = false;
    }

    function next(): void {
        while (true) {
            $iterator = $this->iterators[$this->depth];
            $step = $this->steps[$this->depth];
            $this->steps[$this->depth] = self::ADVANCE;
            if ($step === self::SHOW_PARENT) break;
            if ($step === self::DESCEND) {
                $this->descend();
                continue;
            }
            if ($step === self::ADVANCE) $iterator->next();
            if (!$iterator->valid()) {
                if ($this->depth === 0) return;
                $this->ascend();
            } elseif (!$this->callHasChildren()) {
                break;
            } elseif ($this->maxDepth === -1 || $this->depth < $this->maxDepth) {
                $this->steps[$this->depth] = self::DESCEND;
                if ($this->mode === self::SELF_FIRST) break;
            } elseif ($this->mode !== self::LEAVES_ONLY) {
                break;
            }
        }
        $this->nextElement();
    }

    function __debugInfo() { return self::addedProperties(); }

    // Other methods are the inner iterator's.
    function __call($name, $arguments) {
        $inner = self::getInnerIterator();
        if ($inner && is_callable([$inner, $name])) return $inner->$name(...$arguments);
        throw new Error('Call to undefined method ' . static::class . "::$name()");
    }

    private function descend() {
        try {
            $children = $this->callGetChildren();
        } catch (Throwable $failure) {
            if ($this->flags & self::CATCH_GET_CHILD) return;
            throw $failure;
        }
        if (!$children instanceof RecursiveIterator) {
            throw new UnexpectedValueException(
                'Objects returned by RecursiveIterator::getChildren() must implement RecursiveIterator'
            );
        }
        if ($this->mode === self::CHILD_FIRST) $this->steps[$this->depth] = self::SHOW_PARENT;
        $this->iterators[++$this->depth] = $children;
        $this->steps[$this->depth] = self::EXAMINE;
        $children->rewind();
        $this->beginChildren();
    }

    private function ascend() {
        $this->endChildren();
        array_pop($this->iterators);
        $this->depth--;
    }
}
