<?php
class SplFixedArray implements IteratorAggregate, ArrayAccess, Countable, JsonSerializable {
    private array $values = [];

    function __construct(int $size = 0) { $this->resize($size, '__construct'); }

    static function fromArray(array $array, bool $preserveKeys = true): SplFixedArray {
        $fixed = new SplFixedArray();
        if (!$preserveKeys || array_is_list($array)) {
            foreach ($array as $value) $fixed->values[] = $value;
            return $fixed;
        }
        $keys = array_keys($array);
        if (!array_all($keys, fn($key) => is_int($key) && $key >= 0)) {
            throw new InvalidArgumentException('array must contain only positive integer keys');
        }
        $fixed->values = array_fill(0, max($keys) + 1, null);
        foreach ($array as $index => $value) $fixed->values[$index] = $value;
        return $fixed;
    }

    function count(): int { return count($this->values); }
    function getSize(): int { return count($this->values); }
    function setSize(int $size): true { $this->resize($size, 'setSize'); return true; }
    function toArray(): array { return $this->values; }
    function jsonSerialize(): array { return $this->values; }
    function __debugInfo() { return $this->values + self::addedProperties(); }

    function offsetExists($index): bool { return isset($this->values[self::integer($index)]); }
    function offsetGet($index): mixed { return $this->values[$this->checked($index)]; }
    function offsetUnset($index): void { $this->values[$this->checked($index)] = null; }

    function offsetSet($index, mixed $value): void {
        if ($index === null) throw new Error('[] operator not supported for SplFixedArray');
        $this->values[$this->checked($index)] = $value;
    }

    function getIterator(): Iterator { return new InternalIterator($this->walk(...)); }

    // `foreach` calls this.
    private function walk() {
        for ($index = 0; $index < count($this->values); $index++) yield $this->values[$index];
    }

    function __serialize(): array { return $this->values + self::addedProperties(); }

    function __unserialize(array $data): void {
        $this->values = array_values(array_filter($data, is_int(...), ARRAY_FILTER_USE_KEY));
        self::restoreProperties(array_filter($data, is_string(...), ARRAY_FILTER_USE_KEY));
    }

    private function resize(int $size, string $method) {
        if ($size < 0) {
            throw new ValueError("SplFixedArray::$method(): Argument #1 (\$size) must be greater than or equal to 0");
        }
        $this->values = array_pad(array_slice($this->values, 0, $size), $size, null);
    }

    private function checked($index) {
        if (!is_int($index)) $index = self::integer($index);
        if ($index < 0 || $index >= count($this->values)) {
            throw new OutOfBoundsException('Index invalid or out of range');
        }
        return $index;
    }

    private static function integer($index) {
        // As a key, a float with a fraction gets its deprecation.
        if (is_float($index)) return array_key_first([$index => null]);
        if (is_string($index) ? $index === (string) (int) $index : is_scalar($index)) return (int) $index;
        throw new TypeError('Cannot access offset of type ' . get_debug_type($index) . ' on SplFixedArray');
    }
}
