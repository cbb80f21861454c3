<?php
// When the result is null, the object must still be released.

class Noisy { function __destruct() { echo "freed "; } }
function f($object, $drops) {
    $result = $object;
    if ($drops) { $result = null; }
    return $result;
}
for ($t = 0; $t < 12; $t++) { f(new Noisy, $t & 1); echo "$t\n"; }
