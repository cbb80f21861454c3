<?php
// Merges, replaces and walks nested arrays of settings.
$n = 5000;
$defaults = ['db' => ['host' => 'a', 'port' => 1, 'flags' => [1, 2]], 'cache' => ['ttl' => 60, 'pools' => ['x' => ['size' => 1]]], 'debug' => false];
return function () use ($n, $defaults) {
    $sum = 0;
    for ($i = 0; $i < $n; $i++) {
        $own = ['db' => ['port' => $i], 'cache' => ['pools' => ['y' => ['size' => 2]]]];
        $config = array_replace_recursive($defaults, $own);
        array_walk_recursive($config, function ($value) use (&$sum) { $sum += is_int($value) ? $value : 0; });
        $sum += count(array_merge_recursive($defaults, $own), COUNT_RECURSIVE) + count(array_intersect_key($config, $own));
        $sum += count(array_change_key_case($config, CASE_UPPER)) + ($config == $defaults);
    }
    return $sum;
};
