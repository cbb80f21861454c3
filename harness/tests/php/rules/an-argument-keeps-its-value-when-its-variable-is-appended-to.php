<?php
// The first argument is read where $s is sometimes a reference, and the append runs only where it is not.

function pair($a, $b) { return "$a $b\n"; }
function f($n, $bind) {
    $s = str_repeat('a', $n);
    if ($bind) { $r = &$s; }
    echo pair($s, $bind ? 0 : strlen($s .= 'x'));
}
for ($t = 0; $t < 12; $t++) f(3, $t & 1);
