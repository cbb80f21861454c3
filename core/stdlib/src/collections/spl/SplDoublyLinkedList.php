<?php
class SplDoublyLinkedList implements Iterator, Countable, ArrayAccess {
    const int IT_MODE_LIFO = 2, IT_MODE_FIFO = 0, IT_MODE_DELETE = 1, IT_MODE_KEEP = 0;
    private const int FIXED_DIRECTION = 4;

    // The values are under consecutive keys from $head, so both ends move in constant time.
    private array $values = [];
    private int $head = 0;
    private ?int $mode = null;
    private int $position = -1;

    function push(mixed $value): void { $this->values[$this->head + count($this->values)] = $value; }
    function unshift(mixed $value): void { $this->values[--$this->head] = $value; }

    function pop(): mixed {
        if (!$this->values) throw new RuntimeException("Can't pop from an empty datastructure");
        return $this->take($this->head + count($this->values) - 1);
    }

    function shift(): mixed {
        if (!$this->values) throw new RuntimeException("Can't shift from an empty datastructure");
        return $this->take($this->head++);
    }

    function top(): mixed { return $this->peek(count($this->values) - 1); }
    function bottom(): mixed { return $this->peek(0); }
    function count(): int { return count($this->values); }
    function isEmpty(): bool { return !$this->values; }

    function toArray() {
        $list = [];
        for ($index = 0; $index < count($this->values); $index++) $list[] = $this->values[$this->head + $index];
        return $list;
    }

    function add(int $index, mixed $value): void {
        if ($index !== count($this->values)) $index = $this->keyOf($index, 'add') - $this->head;
        $this->splice($index, 0, [$value]);
    }

    function offsetExists($index): bool { return $index >= 0 && $index < count($this->values); }
    function offsetGet($index): mixed { return $this->values[$this->keyOf($index, 'offsetGet')]; }
    function offsetUnset($index): void { $this->splice($this->keyOf($index, 'offsetUnset') - $this->head, 1, []); }

    function offsetSet($index, mixed $value): void {
        if ($index === null) self::push($value);
        else $this->values[$this->keyOf($index, 'offsetSet')] = $value;
    }

    function getIteratorMode(): int {
        return $this->mode ??= match (true) {
            $this instanceof SplStack => self::FIXED_DIRECTION | self::IT_MODE_LIFO,
            $this instanceof SplQueue => self::FIXED_DIRECTION,
            default => 0,
        };
    }

    function setIteratorMode(int $mode): int {
        $fixed = self::getIteratorMode() & self::FIXED_DIRECTION;
        if ($fixed && ($mode ^ $this->mode) & self::IT_MODE_LIFO) {
            throw new RuntimeException("Iterators' LIFO/FIFO modes for SplStack/SplQueue objects are frozen");
        }
        return $this->mode = $mode & (self::IT_MODE_LIFO | self::IT_MODE_DELETE) | $fixed;
    }

    function rewind(): void { $this->position = $this->isLifo() ? count($this->values) - 1 : 0; }
    function valid(): bool { return $this->position >= 0 && $this->position < count($this->values); }
    function current(): mixed { return $this->values[$this->head + $this->position] ?? null; }
    function key(): int { return $this->position; }
    function next(): void { $this->step($this->isLifo()); }
    function prev(): void { $this->step(!$this->isLifo()); }

    function __debugInfo(): array {
        $private = "\0SplDoublyLinkedList\0";
        $state = ["{$private}flags" => self::getIteratorMode(), "{$private}dllist" => self::toArray()];
        return self::addedProperties() + $state;
    }

    function __serialize(): array { return [self::getIteratorMode(), self::toArray(), self::addedProperties()]; }

    function __unserialize(array $data): void {
        [$this->mode, $values, $properties] = $data;
        [$this->values, $this->head] = [array_values($values), 0];
        self::restoreProperties($properties);
    }

    private function isLifo() { return (bool) (self::getIteratorMode() & self::IT_MODE_LIFO); }

    private function step(bool $backwards) {
        if (!self::valid()) return;
        $deletes = $this->mode & self::IT_MODE_DELETE;
        if ($deletes) $backwards ? self::pop() : self::shift();
        if ($backwards) $this->position--;
        elseif (!$deletes) $this->position++;
    }

    private function peek(int $index) {
        if (!$this->values) throw new RuntimeException("Can't peek at an empty datastructure");
        return $this->values[$this->head + $index];
    }

    private function take(int $key) {
        $value = $this->values[$key];
        unset($this->values[$key]);
        return $value;
    }

    private function keyOf(int $index, string $method) {
        if ($index < 0 || $index >= count($this->values)) {
            throw new OutOfRangeException("SplDoublyLinkedList::$method(): Argument #1 (\$index) is out of range");
        }
        return $this->head + ($this->isLifo() ? count($this->values) - 1 - $index : $index);
    }

    private function splice(int $index, int $length, array $replacement) {
        $this->values = self::toArray();
        $this->head = 0;
        array_splice($this->values, $index, $length, $replacement);
    }
}
