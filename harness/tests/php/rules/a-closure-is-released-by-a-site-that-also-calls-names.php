<?php
function same($value) { return $value; }

class Witness {
    public function __destruct() { $GLOBALS['freed']++; }
}

function call($callable) { return $callable(1); }

$freed = 0;
for ($turn = 0; $turn < 300; $turn++) {
    $witness = new Witness;
    call($turn % 2 ? 'same' : function ($value) use ($witness) { return $witness ? $value : 0; });
}
unset($witness);
echo "$freed\n";
