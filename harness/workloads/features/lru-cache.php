<?php
// Keeps a least-recently-used cache in the order of an array.
$n = 150000;
return function () use ($n) {
    $cache = [];
    $hits = 0;
    for ($i = 0; $i < $n; $i++) {
        $key = 'user:' . ($i * $i) % 701;
        if (isset($cache[$key])) {
            $value = $cache[$key];
            unset($cache[$key]);
            $cache[$key] = $value;
            $hits++;
            continue;
        }
        $cache[$key] = $i;
        if (count($cache) > 200) {
            reset($cache);
            unset($cache[key($cache)]);
        }
    }
    return $hits;
};
