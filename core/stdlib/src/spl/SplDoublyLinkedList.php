<?php
class SplDoublyLinkedList implements Iterator, Countable, ArrayAccess {
    const int IT_MODE_LIFO = 2, IT_MODE_FIFO = 0, IT_MODE_DELETE = 1, IT_MODE_KEEP = 0;
    private const int FIXED_DIRECTION = 4;
    private const int OWN_CURSOR = 0;

    // The values are under consecutive keys from $head, so both ends move in constant time.
    private array $values = [];
    private int $head = 0;
    private ?int $mode = null;
    // The key that each unfinished iteration stands on, or false if that element has left an end. The methods of
    // Iterator use the first, and each `foreach` adds its own.
    private array $cursors = [];
    private int $lastCursor = self::OWN_CURSOR;
    private int $position = 0;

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

    function offsetExists($index): bool {
        if (!is_int($index)) $index = self::integer($index, 'offsetExists');
        return $index >= 0 && $index < count($this->values);
    }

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

    function rewind(): void { $this->position = $this->start(self::OWN_CURSOR); }
    function valid(): bool { return isset($this->cursors[self::OWN_CURSOR]); }
    function current(): mixed { return $this->valueAt(self::OWN_CURSOR); }
    function key(): int { return $this->position; }
    function next(): void { $this->position += $this->step(self::OWN_CURSOR, $this->isLifo()); }
    function prev(): void { $this->position += $this->step(self::OWN_CURSOR, !$this->isLifo()); }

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

    // `foreach` calls this, so that loops over one list can nest.
    private function walk() {
        $cursor = ++$this->lastCursor;
        $backwards = $this->isLifo();
        try {
            $position = $this->start($cursor);
            while (isset($this->cursors[$cursor])) {
                yield $position => $this->valueAt($cursor);
                $position += $this->step($cursor, $backwards);
            }
        } finally {
            unset($this->cursors[$cursor]);
        }
    }

    // Gives the first position.
    private function start(int $cursor) {
        $position = $this->isLifo() ? count($this->values) - 1 : 0;
        if ($this->values) $this->cursors[$cursor] = $this->head + $position;
        else unset($this->cursors[$cursor]);
        return $position;
    }

    private function valueAt(int $cursor) {
        $key = $this->cursors[$cursor] ?? false;
        return $key === false ? null : $this->values[$key] ?? null;
    }

    // Gives the change of position.
    private function step(int $cursor, bool $backwards) {
        $key = $this->cursors[$cursor] ?? null;
        if ($key === null) return 0;
        $direction = $backwards ? -1 : 1;
        if ($key !== false && array_key_exists($key + $direction, $this->values)) $this->cursors[$cursor] += $direction;
        else unset($this->cursors[$cursor]);
        if (!($this->mode & self::IT_MODE_DELETE)) return $direction;
        if ($this->values) $backwards ? self::pop() : self::shift();
        return $backwards ? -1 : 0;
    }

    private function peek(int $index) {
        if (!$this->values) throw new RuntimeException("Can't peek at an empty datastructure");
        return $this->values[$this->head + $index];
    }

    private function take(int $key) {
        $value = $this->values[$key];
        unset($this->values[$key]);
        if ($this->cursors) {
            foreach (array_keys($this->cursors, $key, true) as $cursor) $this->cursors[$cursor] = false;
        }
        return $value;
    }

    private function keyOf($index, string $method) {
        if (!is_int($index)) $index = self::integer($index, $method);
        if ($index < 0 || $index >= count($this->values)) {
            throw new OutOfRangeException("SplDoublyLinkedList::$method(): Argument #1 (\$index) is out of range");
        }
        return $this->head + ($this->isLifo() ? count($this->values) - 1 - $index : $index);
    }

    private static function integer($index, string $method): int {
        if (is_numeric($index) || is_bool($index)) return $index;
        $complaint = 'must be of type int, ' . get_debug_type($index) . ' given';
        throw new TypeError("SplDoublyLinkedList::$method(): Argument #1 (\$index) $complaint");
    }

    // The values are numbered anew, and each cursor follows its own.
    private function splice(int $index, int $length, array $replacement) {
        foreach ($this->cursors as $cursor => $key) {
            if ($key === false) continue;
            $old = $key - $this->head;
            if ($old < $index) $this->cursors[$cursor] = $old;
            elseif ($old < $index + $length) unset($this->cursors[$cursor]);
            else $this->cursors[$cursor] = $old - $length + count($replacement);
        }
        $this->values = self::toArray();
        $this->head = 0;
        array_splice($this->values, $index, $length, $replacement);
    }
}
