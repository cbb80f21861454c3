<?php
class Row {
    function __construct(private int $number) {}
    function __destruct() { echo "freed $this->number\n"; }
}

class Rows implements Iterator {
    private int $number = 0;
    function rewind(): void { $this->number = 0; }
    function valid(): bool { return $this->number < 3; }
    function key(): int { return $this->number; }
    function current(): Row { return new Row($this->number); }
    function next(): void { echo "next\n"; $this->number++; }
}

foreach (new Rows as $number => $row) {
    unset($row);
    echo "body\n";
    if ($number === 1) break;
}
echo "after\n";
