<?php
// `!($a < $b)` is not `$a >= $b`, and a running maximum depends on where the NaN comes.
function negated(float $a, float $b) { return (int) !($a < $b) . (int) ($a >= $b) . (int) !($a <= $b) . (int) ($a > $b) . (int) !($a == $b) . (!($a > $b) ? 'y' : 'n'); }
function peaks(array $values) {
    $kept = $replaced = $builtin = $values[0];
    foreach ($values as $value) {
        if ($value > $kept) { $kept = $value; }
        $replaced = $replaced > $value ? $replaced : $value;
        $builtin = max($builtin, $value);
    }
    return var_export([$kept, $replaced, $builtin], true);
}
for ($i = 0; $i < 300; $i++) { negated($i % 3, 1); peaks([1.0, 3.0, 2.0]); }
echo negated(NAN, 1), ' ', negated(1, NAN), ' ', negated(NAN, NAN), "\n";
echo peaks([NAN, 1.0, 2.0]), peaks([3.0, NAN, 2.0]), peaks([1.0, 2.0, NAN]), "\n";
