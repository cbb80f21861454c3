<?php
final class Leaf {
    public function __construct(public readonly int $id) {}
    public function __destruct() { echo "~$this->id "; Box::$count++; }
    public function __toString(): string { return "leaf$this->id"; }
}
class Box {
    const LIMIT = 3;
    public static $count = 0;
    public static int $total = 0;
    public static $list = [1, 2];
    public static $any = null;
    public int $i = 1;
    public float $f = 0.5;
    public string $s = 'box';
    public array $a = [1, 2, 3];
    public $n = [[1, 2], [3]];
    public $m = null;
    public $u = 0;
    public ?Leaf $leaf = null;
    public function __construct(public readonly int $id = 0) {}
    public function id() { return $this->id; }
    public function items() { return $this->a; }
    public function put($value) { $old = $this->m; $this->m = $value; return $old; }
    public function bump(int $by = 1): static { $this->u += $by; return $this; }
    public static function make($id) { return new static($id); }
    public function getter() { return fn() => [$this->m, static::LIMIT]; }
// Box's methods
}
class Pair {
    public function __construct(public $left = 0, public $right = null) {}
    public function flipped() { return new Pair($this->right, $this->left); }
}
class Crate extends Box {
    const LIMIT = 4;
    public function __destruct() { echo "~c$this->id "; }
    public function id() { return parent::id() + 1; }
// Crate's methods
}
class Bag implements ArrayAccess, Countable, IteratorAggregate {
    public function __construct(private array $items) {}
    public function &offsetGet($key): mixed { return $this->items[$key]; }
    public function offsetSet($key, $value): void { $this->items[$key] = $value; }
    public function offsetExists($key): bool { return isset($this->items[$key]); }
    public function offsetUnset($key): void { unset($this->items[$key]); }
    public function count(): int { return count($this->items); }
    public function getIterator(): Iterator { foreach ($this->items as $key => $item) { yield $key => $item; } }
    public function __get($name) { return $this->items[$name]; }
    public function __set($name, $value) { $this->items[$name] = $value; }
    public function __isset($name) { return isset($this->items[$name]); }
    public function __call($name, $arguments) { return $arguments[0]; }
    public function __invoke($number) { return $number + 1; }
}
class Meddler {
    public function __construct(private $box) {}
    public function __destruct() { $this->box->a = [Box::$count, 8]; $this->box->s = 'm' . Box::$count; }
    public function __toString() { return $this->box->s = 'n' . Box::$count; }
}
enum Side: int {
    case Left = 0;
    case Right = 1;
    public static function of($number): self { return $number & 1 ? self::Right : self::Left; }
}
function counted($step) { static $sum = 0; return $sum = ($sum + $step) % 100; }
function arguments($first) { $first = [$first]; return func_get_args(); }
function fragile($value, $when) { $kept = $value; try { risky($when); } finally { $value = null; } return $kept; }
function same($value) { return $value; }
function foremost($first, $second) { return $first; }
function second($first, $second) { return $second; }
function swap(&$left, &$right) { $kept = $left; $left = $right; $right = $kept; }
function replace(&$place, $value) { $place = $value; return 1; }
function &first(array &$list) { return $list[0]; }
function total(...$numbers) { $sum = 0; foreach ($numbers as $number) { $sum += $number; } return $sum; }
function risky($when) { if ($when % 7 == 6) { throw new RuntimeException("at $when"); } return $when; }
function pick($index) {
    return match ($index % 9) { 0 => 7, 1 => 2.5, 2 => "1$index", 3 => null, 4 => [$index], 5 => new Leaf($index), 6 => true, 7 => 'x', default => PHP_INT_MAX };
}
function show(...$values) { echo json_encode($values, JSON_PRESERVE_ZERO_FRACTION | JSON_PARTIAL_OUTPUT_ON_ERROR | JSON_INVALID_UTF8_IGNORE), "\n"; }
function caught(Throwable $error) { echo '[', $error::class, ' ', $error->getLine(), ' ', count($error->getTrace()), "]\n"; }
set_error_handler(function ($level, $message, $file, $line) { echo "[$message $line]\n"; Box::$count++; });
