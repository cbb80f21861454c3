// The members of SplPriorityQueue that SplHeap lacks.

const int EXTR_DATA = 1, EXTR_PRIORITY = 2, EXTR_BOTH = 3;

private int $flags = self::EXTR_DATA;

function compare(mixed $priority1, mixed $priority2): int { return $priority1 <=> $priority2; }
function insert(mixed $value, mixed $priority): true { return $this->add([$value, $priority]); }
function getExtractFlags(): int { return $this->flags; }

function setExtractFlags(int $flags): int {
    if (!($flags & self::EXTR_BOTH)) throw new RuntimeException('Must specify at least one extract flag');
    return $this->flags = $flags & self::EXTR_BOTH;
}

private function order($a, $b) { return $this->compare($a[1], $b[1]); }

private function present($entry) {
    return match ($this->flags) {
        self::EXTR_DATA => $entry[0],
        self::EXTR_PRIORITY => $entry[1],
        self::EXTR_BOTH => ['data' => $entry[0], 'priority' => $entry[1]],
    };
}
