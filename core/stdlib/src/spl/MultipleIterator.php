<?php
class MultipleIterator implements Iterator {
    const int MIT_NEED_ANY = 0, MIT_NEED_ALL = 1, MIT_KEYS_NUMERIC = 0, MIT_KEYS_ASSOC = 2;

    // Pairs of an iterator and its name, by the iterator's id.
    private array $attached = [];

    function __construct(private int $flags = self::MIT_NEED_ALL | self::MIT_KEYS_NUMERIC) {}
    function getFlags(): int { return $this->flags; }
    function setFlags(int $flags): void { $this->flags = $flags; }

    function attachIterator(Iterator $iterator, string|int|null $info = null): void {
        if ($info !== null && in_array($info, array_column($this->attached, 1), true)) {
            throw new InvalidArgumentException('Key duplication error');
        }
        $this->attached[spl_object_id($iterator)] = [$iterator, $info];
    }

    function detachIterator(Iterator $iterator): void { unset($this->attached[spl_object_id($iterator)]); }
    function containsIterator(Iterator $iterator): bool { return isset($this->attached[spl_object_id($iterator)]); }
    function countIterators(): int { return count($this->attached); }
    function rewind(): void { foreach ($this->attached as [$iterator]) $iterator->rewind(); }
    function next(): void { foreach ($this->attached as [$iterator]) $iterator->next(); }
    function key(): array { return $this->gather('key'); }
    function current(): array { return $this->gather('current'); }

    function valid(): bool {
        $needsAll = (bool) ($this->flags & self::MIT_NEED_ALL);
        foreach ($this->attached as [$iterator]) if ($iterator->valid() != $needsAll) return !$needsAll;
        return $needsAll && $this->attached;
    }

    private function gather(string $method): array {
        if (!$this->attached) throw new RuntimeException("Called $method() on invalid iterator");
        $results = [];
        foreach ($this->attached as [$iterator, $name]) {
            $result = match (true) {
                (bool) $iterator->valid() => $iterator->$method(),
                !($this->flags & self::MIT_NEED_ALL) => null,
                default => throw new RuntimeException("Called $method() with non valid sub iterator"),
            };
            if (!($this->flags & self::MIT_KEYS_ASSOC)) $results[] = $result;
            elseif ($name !== null) $results[$name] = $result;
            else throw new InvalidArgumentException('Sub-Iterator is associated with NULL');
        }
        return $results;
    }
}
