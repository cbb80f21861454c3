<?php
// Yields permutations from a recursive generator.
$n = 2;
function permutations(array $items): Generator
{
    if (count($items) <= 1) {
        yield $items;
        return;
    }
    foreach ($items as $index => $item) {
        $rest = $items;
        unset($rest[$index]);
        foreach (permutations(array_values($rest)) as $tail) {
            yield array_merge([$item], $tail);
        }
    }
}
return function () use ($n) {
    $sum = 0;
    for ($round = 0; $round < $n; $round++) {
        foreach (permutations(range(1, 7)) as $order) {
            $sum += $order[0] * end($order);
        }
    }
    return $sum;
};
