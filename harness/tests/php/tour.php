<?php
// Runs most opcodes a few times each, in loops that get hot under low thresholds.

interface Sized { const UNIT = 3; function size(): int; }

final class Crate implements Sized
{
    public static int $made = 0;
    public array $labels = [];

    function __construct(public int $width, public ?Crate $inner = null) { self::$made++; }
    function size(): int { return $this->width * self::UNIT + ($this->inner?->size() ?? 0); }
    static function nested(int $depth): static { return new static($depth, $depth > 0 ? static::nested($depth - 1) : null); }
}

function pairs(array $list): Generator { foreach ($list as $key => $value) yield $key => $value; yield from [7]; }
function bump(int &$count, int ...$steps): void { foreach ($steps as $step) $count += $step; }
function counted(int $by = 1): int { static $total = 0; return $total += $by; }

function risky(int $n): string
{
    try {
        if ($n % 3 === 0) throw new DomainException("bad $n");
        return match ($n % 3) { 1 => 'one', 2 => 'two' };
    } catch (DomainException $error) {
        return $error->getMessage();
    } finally {
        counted();
    }
}

function arithmetic(int $n, float $x): array
{
    return [$n + 1, $n - $x, $n * $n, $x / 2, $n % 4, $n ** 2, $n << 2, $n >> 1, $n & 6, $n | 1, $n ^ 5, ~$n, -$x,
        $n <=> 4, $n == $x, $n !== 2, $n < 3, $n >= $x, !$n, (int) $x, (string) $n, $n xor $x];
}

function round_of(int $n): string
{
    global $rounds;
    $rounds++;
    $crate = Crate::nested($n % 3);
    $copy = clone $crate;
    $copy->labels['n'][] = $n;
    $copy->width *= 2;
    $table = ['a' => $n, 'b' => [1, 2], ...['c' => 3]];
    $table['a']++;
    unset($table['c']);
    ['a' => $a, 'b' => [$first]] = $table;
    foreach ($table['b'] as &$element) $element += $a;
    unset($element);
    $text = '';
    foreach (pairs($table['b']) as $key => $value) $text .= "$key:$value,";
    bump($first, 1, ...[2, 3]);
    $scale = function (int $by) use ($a) { return $a * $by; };
    switch ($n) { case 1: $text .= 'x'; case 2: $text .= 'y'; break; default: $text[0] = 'z'; }
    return $text . $scale(by: $first) . $copy->size() . risky($n) . @$table['none'] . isset($table['a'], $copy->inner)
        . empty($copy->labels) . ($copy instanceof Sized) . $copy::class . strlen($text) . PHP_INT_SIZE . Crate::$made
        . json_encode(arithmetic($n, $n / 2)) . ($n ?: 'zero') . implode(array_map(fn ($it) => $it + $n, [1, 2]));
}

$rounds = 0;
for ($n = 0; $n < 9; $n++) echo round_of($n), "\n";
echo $rounds, ' ', counted(0), "\n";
