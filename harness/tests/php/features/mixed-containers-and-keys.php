<?php
class Loud { public function __destruct() { echo '~'; } }
function look($container, $key) { return [isset($container[$key]), $container[$key] ?? 'none', isset($container['name'])]; }
function first($token) { return $token[0]; }
function change(array $map, $key) {
    $copy = $map;
    $map[$key] = 'set';
    $map['list'][][] = $key;
    $known = array_key_exists($key, $copy);
    unset($copy[$key], $copy['absent']);
    $keys = '';
    foreach ($copy as $name => $_) { $keys .= $name; }
    return [$map, $keys, $known];
}
function forget(array &$map, int $n) { unset($map[$n]); echo $n % 10; }
$containers = [[1, 'name' => null, 'k' => 2], 'text', '', null, 7, 1.5, true, [5 => 'x']];
$keys = [0, 'k', '0', 5, -1, 'name', '1x'];
for ($i = 0, $all = ''; $i < 400; $i++) {
    $key = $keys[$i % 7];
    $seen = [$key === '1x' ? 0 : look($containers[$i % 8], $key), first($i % 3 ? 'abc' : [$i]), change([0 => null, 'k' => 1, 5 => 2, 'list' => []], $key)];
    $all = md5($all . json_encode($seen));
}
for ($i = 0, $map = []; $i < 60; $i++) { $map[$i] = new Loud; forget($map, $i); }
echo "\n$all\n";
