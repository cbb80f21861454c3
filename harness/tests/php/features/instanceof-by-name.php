<?php
// A test that has seen many classes, against a name that gets its meaning only once the code is hot.
class Base {
    public function isKin($other) { return $other instanceof self; }
}
function isLate($value) { return $value instanceof Late; }

$values = [1, null, new stdClass];
for ($index = 0; $index < 16; $index++) {
    eval("class Early$index extends Base {}");
    $values[] = new ("Early$index");
}
for ($round = 0; $round < 8; $round++) {
    if ($round === 5) {
        eval('class Late extends Base {} class Later extends Late {}');
        array_push($values, new Late, new Later);
    }
    [$late, $kin] = [0, 0];
    foreach ($values as $value) {
        $late += (int) isLate($value);
        $kin += (int) $values[3]->isKin($value);
    }
    echo "$late $kin\n";
}
