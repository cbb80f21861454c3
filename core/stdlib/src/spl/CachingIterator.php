<?php
class CachingIterator extends IteratorIterator implements ArrayAccess, Countable, Stringable {
    const int CALL_TOSTRING = 1, CATCH_GET_CHILD = 16, TOSTRING_USE_KEY = 2, TOSTRING_USE_CURRENT = 4;
    const int TOSTRING_USE_INNER = 8, FULL_CACHE = 256;
    private const int TEXT_FLAGS = 15;

    private int $flags = 0;
    private array $cache = [];
    private string $text = '';

    function __construct(Iterator $iterator, int $flags = CachingIterator::CALL_TOSTRING) {
        $this->flags = self::checked($flags, '__construct(): Argument #2');
        parent::__construct($iterator);
    }

    function hasNext(): bool { return parent::getInnerIterator()->valid(); }
    function getFlags(): int { return $this->flags; }
    function getCache(): array { return $this->fullCache(); }
    function count(): int { return count($this->fullCache()); }
    function offsetGet($key): mixed { return $this->fullCache()[$key]; }
    function offsetExists($key): bool { return isset($this->fullCache()[$key]); }
    function offsetSet($key, mixed $value): void { $this->fullCache(); $this->cache[$key] = $value; }
    function offsetUnset($key): void { $this->fullCache(); unset($this->cache[$key]); }

    function setFlags(int $flags): void {
        $dropped = $this->flags & ~self::checked($flags, 'setFlags(): Argument #1');
        if ($dropped & (self::CALL_TOSTRING | self::TOSTRING_USE_INNER)) {
            $name = $dropped & self::CALL_TOSTRING ? 'CALL_TO_STRING' : 'USE_INNER';
            throw new InvalidArgumentException("Unsetting flag $name is not possible");
        }
        if ($flags & ~$this->flags & self::FULL_CACHE) $this->cache = [];
        $this->flags = $flags;
    }

    function rewind(): void {
        parent::getInnerIterator()->rewind();
        $this->cache = [];
        self::next();
    }

    // The inner iterator stays one step ahead.
    function next(): void {
        $this->fetchFromInner();
        if (!parent::valid()) return;
        if ($this->flags & self::FULL_CACHE) $this->cache[parent::key()] = parent::current();
        if ($this->flags & self::CALL_TOSTRING) $this->text = (string) parent::current();
        if ($this->flags & self::TOSTRING_USE_INNER) $this->text = (string) parent::getInnerIterator();
        parent::getInnerIterator()->next();
    }

    function __toString(): string {
        return (string) match ($this->flags & self::TEXT_FLAGS) {
            0 => throw new BadMethodCallException(
                static::class . ' does not fetch string value (see CachingIterator::__construct)'
            ),
            self::TOSTRING_USE_KEY => parent::key(),
            self::TOSTRING_USE_CURRENT => parent::current(),
            default => parent::valid() ? $this->text : '',
        };
    }

    private function fullCache(): array {
        if ($this->flags & self::FULL_CACHE) return $this->cache;
        $complaint = 'does not use a full cache (see CachingIterator::__construct)';
        throw new BadMethodCallException(static::class . " $complaint");
    }

    private static function checked(int $flags, string $place): int {
        if (!($flags & ($flags - 1) & self::TEXT_FLAGS)) return $flags;
        throw new ValueError(
            "CachingIterator::$place (\$flags) must contain only one of CachingIterator::CALL_TOSTRING, "
            . 'CachingIterator::TOSTRING_USE_KEY, CachingIterator::TOSTRING_USE_CURRENT, '
            . 'or CachingIterator::TOSTRING_USE_INNER'
        );
    }
}
