<?php
require __DIR__ . '/attempt.inc';

// Each outer iterator calls the methods of its inner one in a set order.
class Traced implements Iterator {
    private int $at = 0;
    function __construct(private array $values) {}
    function rewind(): void { echo '<'; $this->at = 0; }
    function valid(): bool { echo '?'; return $this->at < count($this->values); }
    function current(): mixed { echo 'c'; return $this->values[$this->at]; }
    function key(): mixed { echo 'k'; return $this->at; }
    function next(): void { echo '>'; $this->at++; }
    function size() { return count($this->values); }
}
$words = fn() => new Traced(['ant', 'bee', 'cat']);
$appended = new AppendIterator;
foreach ([new Traced([]), $words(), new NoRewindIterator($words())] as $part) $appended->append($part);
$together = new MultipleIterator(MultipleIterator::MIT_KEYS_ASSOC);
$together->attachIterator($words(), 'word');
$together->attachIterator(new ArrayIterator([1]), 'number');
$replacing = new RegexIterator($words(), '/a(.)/', RegexIterator::REPLACE);
$replacing->replacement = '[$1]';
$outer = [
    new LimitIterator(new InfiniteIterator($words()), 2, 3),
    new CallbackFilterIterator($words(), fn($word, $key) => $key != 1),
    new RegexIterator($words(), '/(e)e/', RegexIterator::GET_MATCH),
    $caching = new CachingIterator($words(), CachingIterator::FULL_CACHE),
    $replacing, $appended, $together,
];
foreach ($outer as $iterator) attempt(fn() => iterator_to_array($iterator, false));
attempt(fn() => [$caching->getCache(), $caching->size()]);
attempt(fn() => (string) $caching);
attempt(fn() => new RegexIterator($words(), 'ant'));
attempt(fn() => (new class extends LimitIterator { function __construct() {} })->valid());

class Narrated extends RecursiveIteratorIterator {
    function beginIteration(): void { echo '{'; }
    function endIteration(): void { echo '}'; }
    function beginChildren(): void { echo '(', $this->getDepth(); }
    function endChildren(): void { echo $this->getDepth(), ')'; }
    function nextElement(): void { echo '.'; }
}
$tree = fn() => new RecursiveArrayIterator(['a' => ['b' => ['c' => 1], 'd' => []], 'e' => 2]);
foreach ([Narrated::LEAVES_ONLY, Narrated::SELF_FIRST, Narrated::CHILD_FIRST] as $mode) {
    foreach (new Narrated($tree(), $mode) as $key => $value) echo $key;
    echo "\n";
}
foreach ($abandoned = new Narrated($tree()) as $value) break;
attempt(fn() => $abandoned->getDepth());
attempt(fn() => array_keys(iterator_to_array(new RecursiveIteratorIterator(new ParentIterator($tree()), 1))));
foreach (new RecursiveTreeIterator($tree(), 0) as $key => $line) echo "$key $line\n";
