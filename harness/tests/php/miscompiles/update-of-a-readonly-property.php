<?php
// An instruction that has only updated plain properties must still refuse a readonly one.
class Open { public int $n = 1; }
class Closed { public function __construct(public readonly int $n = 1) {} public function add() { $this->n += 1; } }
function add($object) { $object->n += 2; }
function step($object) { $object->n++; }
function local() { $object = new Closed; $object->n += 1; return $object->n; }
[$open, $closed, $refused] = [new Open, new Closed, []];
for ($i = 0; $i < 300; $i++) { add($open); step($open); }
for ($i = 0; $i < 100; $i++) {
    foreach ([add(...), step(...), fn($it) => $it->add(), local(...)] as $change) {
        try { $change($closed); } catch (Error $error) { @$refused[$error->getMessage()]++; }
    }
}
echo $open->n, ' ', $closed->n, ' ', json_encode($refused), "\n";
