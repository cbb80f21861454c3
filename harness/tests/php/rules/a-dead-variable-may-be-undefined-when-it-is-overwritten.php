<?php
// The null is never read, so it may be dropped. Inferred types must not then prove that $x is a string.

function nothing() {}
function f($t) {
    $x = $t < 8 ? "m$t" : nothing();
    echo $t;
    $x = $t + 1;
    return $x * $x;
}
for ($t = 0; $t < 14; $t++) echo f($t), "\n";
