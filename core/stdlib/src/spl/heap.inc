// The members that SplHeap and SplPriorityQueue share. Each adds `order`, which compares two entries, and `present`.

private bool $isCorrupted = false;
private array $heap = [];

function extract(): mixed {
    $this->requireIntact();
    if (!$this->heap) throw new RuntimeException("Can't extract from an empty heap");
    return $this->present($this->removeTop());
}

function top(): mixed {
    $this->requireIntact();
    if (!$this->heap) throw new RuntimeException("Can't peek at an empty heap");
    return $this->present($this->heap[0]);
}

function count(): int { return count($this->heap); }
function isEmpty(): bool { return !$this->heap; }
function isCorrupted(): bool { return $this->isCorrupted; }
function recoverFromCorruption(): true { $this->isCorrupted = false; return true; }

function rewind(): void {}
function valid(): bool { return (bool) $this->heap; }
function current(): mixed { return $this->heap ? $this->present($this->heap[0]) : null; }
function key(): int { return count($this->heap) - 1; }
function next(): void { if ($this->heap) $this->removeTop(); }

function __debugInfo(): array {
    $private = "\0" . self::class . "\0";
    $state = ["{$private}flags" => $this->flags, "{$private}isCorrupted" => $this->isCorrupted];
    return self::addedProperties() + $state + ["{$private}heap" => $this->shownEntries()];
}

function __serialize(): array {
    $this->requireIntact();
    return [self::addedProperties(), ['flags' => $this->flags, 'heap_elements' => $this->shownEntries()]];
}

function __unserialize(array $data): void {
    self::restoreProperties($data[0]);
    $this->flags = $data[1]['flags'];
    foreach ($data[1]['heap_elements'] as $entry) {
        $this->add($this instanceof SplHeap ? $entry : [$entry['data'], $entry['priority']]);
    }
}

private function shownEntries() {
    if ($this instanceof SplHeap) return $this->heap;
    return array_map(fn($entry) => ['data' => $entry[0], 'priority' => $entry[1]], $this->heap);
}

private function requireIntact() {
    if ($this->isCorrupted) throw new RuntimeException('Heap is corrupted, heap properties are no longer ensured.');
}

private function add($entry) {
    $this->requireIntact();
    $hole = count($this->heap);
    try {
        for (; $hole > 0 && $this->order($this->heap[$parent = ($hole - 1) >> 1], $entry) < 0; $hole = $parent) {
            $this->heap[$hole] = $this->heap[$parent];
        }
    } catch (Throwable $failure) {
        $this->isCorrupted = true;
        throw $failure;
    } finally {
        $this->heap[$hole] = $entry;
    }
    return true;
}

private function removeTop() {
    $top = $this->heap[0];
    $last = count($this->heap) - 1;
    $entry = $this->heap[$last];
    try {
        for ($hole = 0; $hole < $last >> 1; $hole = $child) {
            $child = 2 * $hole + 1;
            if ($this->order($this->heap[$child + 1], $this->heap[$child]) > 0) $child++;
            if ($this->order($entry, $this->heap[$child]) >= 0) break;
            $this->heap[$hole] = $this->heap[$child];
        }
    } catch (Throwable $failure) {
        $this->isCorrupted = true;
        throw $failure;
    } finally {
        $this->heap[$hole] = $entry;
        array_pop($this->heap);
    }
    return $top;
}
