<?php
// A subclass may put hooks on a property that its parent reads as a plain slot.
class Plain {
    public int $value = 1;
    public function twice() { $this->value = 2; return $this->value + $this->value; }
}
class Hooked extends Plain {
    public int $reads = 0;
    public int $value = 1 { get => $this->value + ++$this->reads; set => $value * 10; }
}
function fresh(string $class) { $object = $class === 'Plain' ? new Plain : new Hooked; $object->value = 3; return $object->value + $object->twice(); }
for ($i = 0, $sum = 0; $i < 300; $i++) { $sum += fresh('Plain'); }
for ($i = 0; $i < 300; $i++) { $sum += fresh($i % 2 ? 'Plain' : 'Hooked'); }
echo $sum, ' ', fresh('Hooked'), "\n";
