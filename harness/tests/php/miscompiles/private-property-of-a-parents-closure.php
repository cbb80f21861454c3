<?php
// The closure's scope, and not the object's class, says which of the two properties it reads.
class Base {
    private $secret = 'base';
    public function reader() { return function () { return $this->secret; }; }
    public function writer() { return fn($value) => $this->secret = $value; }
}
class Derived extends Base {
    private $padding = 0;
    private $secret = 'derived';
    public function own() { return $this->secret; }
}
[$base, $derived] = [new Base, new Derived];
for ($i = 0; $i < 300; $i++) { $base->writer()("b$i"); $base->reader()(); }
$rebound = Closure::bind($base->reader(), $derived, Derived::class);
for ($i = 0; $i < 300; $i++) { $derived->writer()("d$i"); $seen = $derived->reader()() . ' ' . $rebound(); }
echo $seen, ' ', $derived->own(), ' ', $base->reader()(), "\n";
