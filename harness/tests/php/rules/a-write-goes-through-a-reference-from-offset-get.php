<?php
// offsetGet returns a reference, so the nested write must reach the stored array.

class Bag implements ArrayAccess {
    public $items = [[1]];
    public function &offsetGet($key): mixed { return $this->items[$key]; }
    public function offsetSet($key, $value): void {}
    public function offsetExists($key): bool { return true; }
    public function offsetUnset($key): void {}
}
$bag = new Bag;
for ($t = 0; $t < 8; $t++) { $bag[0][0] = $t; echo $bag[0][0], "\n"; }
