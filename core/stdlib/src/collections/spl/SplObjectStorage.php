<?php
class SplObjectStorage implements Countable, SeekableIterator, ArrayAccess {
    // Each entry is ['obj' => …, 'inf' => …], under the object's hash. The array's own pointer is the position.
    private array $storage = [];
    private int $index = 0;

    function getHash(object $object) { return spl_object_hash($object); }

    function offsetExists($object) { return isset($this->storage[$this->keyOf($object)]); }

    function offsetGet($object) {
        return ($this->storage[$this->keyOf($object)] ?? throw new UnexpectedValueException('Object not found'))['inf'];
    }

    function offsetSet(mixed $object = null, mixed $info = null) {
        $this->storage[$this->keyOf($object)] = ['obj' => $object, 'inf' => $info];
    }

    function offsetUnset($object) {
        unset($this->storage[$this->keyOf($object)]);
        self::rewind();
    }

    #[Deprecated('use method SplObjectStorage::offsetSet() instead', '8.5')]
    function attach(object $object, mixed $info = null) { self::offsetSet($object, $info); }

    #[Deprecated('use method SplObjectStorage::offsetUnset() instead', '8.5')]
    function detach(object $object) { self::offsetUnset($object); }

    #[Deprecated('use method SplObjectStorage::offsetExists() instead', '8.5')]
    function contains(object $object) { return self::offsetExists($object); }

    function addAll(SplObjectStorage $storage) {
        foreach ($storage->storage as $entry) self::offsetSet($entry['obj'], $entry['inf']);
        return count($this->storage);
    }

    function removeAll(SplObjectStorage $storage) {
        foreach ($storage->storage as $entry) self::offsetUnset($entry['obj']);
        return count($this->storage);
    }

    function removeAllExcept(SplObjectStorage $storage) {
        $isShared = fn($entry) => isset($storage->storage[$storage->keyOf($entry['obj'])]);
        $this->storage = array_filter($this->storage, $isShared);
        self::rewind();
        return count($this->storage);
    }

    function count(int $mode = COUNT_NORMAL) { return count($this->storage); }
    function getInfo() { return self::valid() ? current($this->storage)['inf'] : null; }
    function setInfo(mixed $info) { if (self::valid()) $this->storage[key($this->storage)]['inf'] = $info; }

    function rewind() { reset($this->storage); $this->index = 0; }
    function valid() { return key($this->storage) !== null; }
    function key() { return $this->index; }
    function next() { next($this->storage); $this->index++; }

    function current() {
        return (current($this->storage) ?: throw new RuntimeException('Called current() on invalid iterator'))['obj'];
    }

    function seek(int $offset): void {
        if ($offset < 0 || $offset >= count($this->storage)) {
            throw new OutOfBoundsException("Seek position $offset is out of range");
        }
        if ($offset < $this->index) self::rewind();
        while ($this->index < $offset) self::next();
    }

    function __debugInfo() { return ["\0SplObjectStorage\0storage" => array_values($this->storage)]; }

    private function keyOf(object $object) {
        return static::class === self::class ? spl_object_id($object) : $this->getHash($object);
    }
}
