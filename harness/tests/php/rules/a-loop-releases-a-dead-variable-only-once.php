<?php
// The loop is entered with an object in $x that is never read again, and goes round with an int there.

class Noisy { function __destruct() { echo "freed\n"; } }
function g() {
    $x = $keep = new Noisy;
    yield 1;
    $i = $sum = 0;
    do { $x = $i + 1; $sum += $x * $x; } while (++$i < 2);
    echo "$sum kept ";
}
for ($t = 0; $t < 12; $t++) foreach (g() as $v);
