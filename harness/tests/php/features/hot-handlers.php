<?php
// Handlers that exceptions enter often, weak maps, and records whose keys are made at run time.
class Refused extends Exception {}
class Noisy {
    public static $ended = 0;
    public function __destruct() { self::$ended++; }
}

function risky($i) {
    $guard = new Noisy;
    if ($i % 3 == 0) throw new Refused("no $i");
    if ($i % 7 == 0) throw new LogicException('odd');
    return $i;
}

function careful($i) {
    $note = "turn $i";
    try {
        return risky($i);
    } catch (Refused $e) {
        return strlen($e->getMessage() . $note);
    } finally {
        $GLOBALS['closed']++;
    }
}

$closed = $sum = $others = 0;
for ($i = 0; $i < 400; $i++) {
    try {
        $sum += careful($i);
    } catch (LogicException) {
        $others += $i < 300 ? 1 : 0.5;
    }
}
echo "$sum $others $closed ", Noisy::$ended, "\n";

function record($i) {
    $row = ['id' => $i, 'name' => 'n'];
    $copy = $row;
    $copy['k' . $i % 5] = $i;
    unset($copy['id']);
    return $copy + $row;
}
$seen = new WeakMap;
$kept = [];
for ($i = $keys = 0; $i < 300; $i++) {
    $object = new stdClass;
    $seen[$object] = record($i);
    $seen[$object]['more'] = true;
    $keys += strlen(implode(array_keys($seen[$object])));
    if ($i % 10 == 0) $kept[] = $object;
}
echo $keys, ' ', count($seen), ' ', json_encode($seen[$kept[7]]), "\n";
