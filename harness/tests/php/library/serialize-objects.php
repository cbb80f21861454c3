<?php
// The ways in which a class takes part, and what the calls inside them share.
require __DIR__ . '/attempt.inc';

class Box implements Serializable {
    static array $options = [];
    function __construct(public $item) {}
    function serialize() { return $this->item === null ? null : serialize($this->item); }
    function unserialize($data) { $this->item = unserialize($data, ...self::$options); }
}
$shared = new stdClass;
$number = 1;
$outer = new Box([$shared, &$number]);
$outer->item[] = $outer;
attempt(fn() => serialize([$shared, $outer]));
$copy = unserialize(serialize([$outer, $shared, &$number]));
$copy[2] = 2;
attempt(fn() => [$copy[0]->item[0] === $copy[1], $copy[0]->item[1], $copy[0]->item[2] === $copy[0]]);
$empty = new Box(null);
attempt(fn() => serialize([$empty, $empty, $shared, $shared]));

$boxed = serialize(new Box([[new stdClass]]));
foreach ([[], [[]], [['max_depth' => 5]]] as Box::$options) {
    attempt(fn() => get_debug_type(unserialize($boxed, ['allowed_classes' => ['Box']])->item[0][0]));
    attempt(fn() => unserialize($boxed, ['max_depth' => 1]));
}

class Apart {
    function __construct(public $item) {}
    function __serialize() { return [serialize([$this->item, $this->item]), 'item' => $this->item]; }
    function __unserialize($state) { $this->item = [unserialize($state[0]), $state['item']]; }
}
attempt(fn() => serialize([$shared, new Apart($shared)]));
attempt(fn() => unserialize(serialize([$shared, new Apart($shared)])));

class Base { private $hidden = 1; }
class Sleeper extends Base {
    static $kept;
    public $a = 1;
    protected $b = 2;
    private $c = 3;
    public int $unset;
    function __sleep() { return self::$kept; }
}
foreach ([['c', 'b', 'a'], ['a', 'a'], ['hidden', "\0Base\0hidden"], ['unset', 'kept'], [1], null] as Sleeper::$kept) {
    attempt(fn() => serialize(new Sleeper));
}

class Reflective extends ReflectionClass { function __serialize() { return []; } }
foreach ([fn() => 1, new class {}, (fn() => yield)(), new Reflective('Box'), new WeakMap] as $refused) {
    attempt(fn() => serialize($refused));
}
attempt(fn() => serialize((object) [1, 'a' => 2.5]));
attempt(fn() => unserialize('O:9:"Exception":1:{s:7:"message";a:0:{}}')->getMessage());

function use_incomplete($object) {
    var_dump($object->a, isset($object->a));
}
$incomplete = unserialize('O:7:"Missing":1:{s:1:"a";i:1;}');
use_incomplete($incomplete);
attempt(fn() => [serialize($incomplete), (array) $incomplete, get_object_vars($incomplete)]);
attempt(fn() => $incomplete->a = 2);
attempt(fn() => $incomplete->a[] = 2);
attempt(function () use ($incomplete) { unset($incomplete->a); });
attempt(fn() => $incomplete->method());
