<?php
// What is in a register when a generator yields must be there when it goes on.
function counter(int $limit) {
    for ($i = 0, $sum = 0.0; $i < $limit; $i++) {
        $sum += $i / 2;
        if ($i % 3 === 0) { $i += (int) yield $i => $sum; }
    }
    return "$i $sum";
}
[$a, $b, $seen] = [counter(2000), counter(1500), 0];
while ($b->valid()) {
    $seen = ($seen * 31 + $a->key() + (int) $b->current()) % 1000003;
    $a->next();
    $b->send($b->key() % 50 === 0 ? 4 : 0);
}
echo $seen, ' ', $a->key(), ' ', $b->getReturn(), "\n";
