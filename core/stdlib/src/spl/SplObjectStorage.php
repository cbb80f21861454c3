<?php
class SplObjectStorage implements Countable, SeekableIterator, ArrayAccess {
    // Each entry is ['obj' => …, 'inf' => …], under the object's hash. The array's own pointer is the position.
    private array $storage = [];
    private int $index = 0;

    function getHash(object $object): string { return spl_object_hash($object); }

    function offsetExists($object): bool { return isset($this->storage[$this->keyOf($object, __FUNCTION__)]); }

    function offsetGet($object): mixed {
        $key = $this->keyOf($object, __FUNCTION__);
        return ($this->storage[$key] ?? throw new UnexpectedValueException('Object not found'))['inf'];
    }

    function offsetSet(mixed $object = null, mixed $info = null): void {
        $this->storage[$this->keyOf($object, __FUNCTION__)] = ['obj' => $object, 'inf' => $info];
    }

    function offsetUnset($object): void { unset($this->storage[$this->keyOf($object, __FUNCTION__)]); }

    #[Deprecated('use method SplObjectStorage::offsetSet() instead', '8.5')]
    function attach(object $object, mixed $info = null): void { self::offsetSet($object, $info); }

    #[Deprecated('use method SplObjectStorage::offsetUnset() instead', '8.5')]
    function detach(object $object): void {
        self::offsetUnset($object);
        self::rewind();
    }

    #[Deprecated('use method SplObjectStorage::offsetExists() instead', '8.5')]
    function contains(object $object): bool { return self::offsetExists($object); }

    function addAll(SplObjectStorage $storage): int {
        foreach ($storage->storage as $entry) self::offsetSet($entry['obj'], $entry['inf']);
        return count($this->storage);
    }

    function removeAll(SplObjectStorage $storage): int {
        foreach ($storage->storage as $entry) self::offsetUnset($entry['obj']);
        self::rewind();
        return count($this->storage);
    }

    function removeAllExcept(SplObjectStorage $storage): int {
        $isShared = fn($entry) => isset($storage->storage[$storage->keyOf($entry['obj'], 'removeAllExcept')]);
        $this->storage = array_filter($this->storage, $isShared);
        self::rewind();
        return count($this->storage);
    }

    function count(int $mode = COUNT_NORMAL): int { return count($this->storage); }
    function getInfo(): mixed { return self::valid() ? current($this->storage)['inf'] : null; }
    function setInfo(mixed $info): void { if (self::valid()) $this->storage[key($this->storage)]['inf'] = $info; }

    function rewind(): void { reset($this->storage); $this->index = 0; }
    function valid(): bool { return key($this->storage) !== null; }
    function key(): int { return $this->index; }
    function next(): void { next($this->storage); $this->index++; }

    function current(): object {
        return (current($this->storage) ?: throw new RuntimeException('Called current() on invalid iterator'))['obj'];
    }

    function seek(int $offset): void {
        if ($offset < 0 || $offset >= count($this->storage)) {
            throw new OutOfBoundsException("Seek position $offset is out of range");
        }
        if ($offset < $this->index) self::rewind();
        while ($this->index < $offset) self::next();
    }

    function __debugInfo(): array {
        return self::addedProperties() + ["\0SplObjectStorage\0storage" => array_values($this->storage)];
    }

    function __serialize(): array {
        return [array_merge(...array_map(array_values(...), array_values($this->storage))), self::addedProperties()];
    }

    function __unserialize(array $data): void {
        foreach (array_chunk($data[0], 2) as [$object, $info]) self::offsetSet($object, $info);
        self::restoreProperties($data[1]);
    }

    private function keyOf($object, string $method) {
        if (!is_object($object)) {
            $complaint = 'must be of type object, ' . get_debug_type($object) . ' given';
            throw new TypeError("SplObjectStorage::$method(): Argument #1 (\$object) $complaint");
        }
        return static::class === self::class ? spl_object_id($object) : $this->getHash($object);
    }
}
