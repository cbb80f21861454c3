<?php
require __DIR__ . '/attempt.inc';

// An iterator keeps its place while the table closes up its holes.
$work = new ArrayObject(['k0' => 0, 'k1' => 1]);
for ($it = $work->getIterator(), $sum = 0; $it->valid();) {
    $sum += $number = $it->current();
    unset($work[$it->key()]);
    if ($number < 60) $work['k' . ($number + 2)] = $number + 2;
}
attempt(fn() => [$sum, count($work)]);

$settings = new ArrayObject(['b' => [1]], ArrayObject::ARRAY_AS_PROPS);
$settings->b[] = 2;
$settings['a']['x'] = 3;
$copy = clone $settings;
foreach ($settings as &$value) $value[] = 4;
unset($value);
attempt(fn() => [$settings->ksort(), $settings, $copy, $settings == $copy, $copy->serialize()]);
attempt(fn() => $settings->uasort(fn() => $settings['c'] = 0));
attempt(fn() => unserialize('C:11:"ArrayObject":29:{x:i:0;a:1:{i:0;i:7;};m:a:0:{}}'));
attempt(fn() => $copy->unserialize('x:i:0;i:1;'));

class Point { public $x = 1; protected $hidden = 2; }
$view = new ArrayObject($point = new Point);
$view['x']++;
$view['y'] = 5;
attempt(fn() => [$point, count($view), iterator_to_array($view), $view['hidden'] ?? 'none']);
attempt(fn() => $view->append(1));

// A child has its own copy of its part of the tree.
$root = new RecursiveArrayIterator(['a' => ['b' => ['c' => 1], 'd' => 2]]);
$walk = new RecursiveIteratorIterator($root);
foreach ($walk as $key => $leaf) $walk->getInnerIterator()[$key] = $leaf * 10;
attempt(fn() => $root->getArrayCopy());

class ByClass extends SplObjectStorage {
    function getHash(object $object): string { return $object::class; }
}
$objects = [new stdClass, new Point, new stdClass];
foreach ([new SplObjectStorage, new ByClass] as $storage) {
    foreach ($objects as $number => $object) $storage[$object] = $number ?: null;
    $storage->seek(1);
    attempt(fn() => [count($storage), $storage->getInfo(), isset($storage[$objects[0]]), $storage[$objects[0]]]);
    $copy = new $storage;
    $copy->unserialize($storage->serialize());
    attempt(fn() => [serialize($copy), $storage == clone $storage, $storage->removeAllExcept($copy)]);
}
attempt(fn() => $storage[1]);
attempt(fn() => $storage[new ArrayObject]);
