<?php
require __DIR__ . '/attempt.inc';

// A loop follows its element through insertions and removals.
$list = new SplDoublyLinkedList;
foreach (range('a', 'f') as $letter) $list[] = $letter;
foreach ($list as $index => $letter) {
    echo "$index$letter ";
    if ($letter == 'b') unset($list[0]);
    if ($letter == 'c') $list->unshift('<');
    if ($letter == 'd') $list->add(4, '+');
    if ($letter == 'f') $list->pop();
}
attempt(fn() => [iterator_to_array($list), $list->serialize(), $list['1'], isset($list[9])]);
attempt(fn() => $list[9]);
attempt(fn() => $list['x']);

$stack = new SplStack;
$stack->unserialize('i:6;:i:1;:i:2;:i:3;');
$stack->setIteratorMode(SplStack::IT_MODE_LIFO | SplStack::IT_MODE_DELETE);
attempt(fn() => [$stack[0], iterator_to_array(clone $stack), serialize($stack), iterator_count($stack), count($stack)]);
attempt(fn() => (new SplQueue)->setIteratorMode(SplQueue::IT_MODE_LIFO));

$fixed = SplFixedArray::fromArray([2 => 'c', 0 => 'a']);
attempt(fn() => [$fixed, isset($fixed[1]), $fixed[7] ?? 'none', $fixed->setSize(2), unserialize(serialize($fixed))]);
attempt(fn() => iterator_to_array(new LimitIterator($fixed->getIterator(), 1)));
attempt(fn() => $fixed['x']);
attempt(function () use ($fixed) { $fixed[] = 1; });

// Equal priorities leave in an order that programs come to rely on.
$queue = new SplPriorityQueue;
foreach (range(0, 11) as $number) $queue->insert($number, [$number % 3]);
attempt(fn() => iterator_to_array(unserialize(serialize($queue)), false));

class Fussy extends SplMinHeap {
    protected function compare($a, $b): int {
        if ($b === 'insert') $this->insert(0);
        return parent::compare($a, $b);
    }
}
$heap = new Fussy;
$heap->insert(1);
attempt(fn() => $heap->insert('insert'));
attempt(fn() => $heap->top());
attempt(fn() => [$heap->recoverFromCorruption(), count($heap), $heap->extract()]);
print_r($heap);

// The collector sees what each structure holds.
class Witness {
    function __construct(public string $name, public object $holder) {}
    function __destruct() { echo "freed $this->name\n"; }
}
$keep = [
    SplQueue::class => fn($it, $witness) => $it->push($witness),
    SplMaxHeap::class => fn($it, $witness) => $it->insert($witness),
    SplPriorityQueue::class => fn($it, $witness) => $it->insert($witness, 0),
    SplObjectStorage::class => fn($it, $witness) => $it[$witness] = $witness,
    ArrayObject::class => fn($it, $witness) => $it[] = $witness,
];
foreach ($keep as $class => $add) {
    $structure = new $class;
    $add($structure, new Witness($class, $structure));
    unset($structure);
    gc_collect_cycles();
}

// A queue's storage is counted, and is given back.
$before = memory_get_usage();
$queue = new SplQueue;
for ($i = 0; $i < 10000; $i++) $queue[] = $i;
$used = memory_get_usage() - $before;
unset($queue);
attempt(fn() => [$used > 150000, memory_get_usage() - $before < 10000]);
