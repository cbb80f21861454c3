<?php
// More live values than registers, with post-increments between their uses.
function encrypt(array $key, array $box, int $a, int $b, int $c, int $d) {
    $i = 0;
    [$e, $f, $g, $h, $j, $k, $l, $m, $n, $o, $p, $q] = $key;
    for ($round = 0; $round < 12; $round++) {
        $t0 = $box[$a >> 24 & 15] ^ $box[$b >> 16 & 15] ^ $box[$c >> 8 & 15] ^ $box[$d & 15] ^ $key[$i++] ^ $e;
        $t1 = $box[$b >> 24 & 15] ^ $box[$c >> 16 & 15] ^ $box[$d >> 8 & 15] ^ $box[$a & 15] ^ $key[$i++] ^ $f;
        $t2 = $box[$c >> 24 & 15] ^ $box[$d >> 16 & 15] ^ $box[$a >> 8 & 15] ^ $box[$b & 15] ^ $key[$i++] ^ $g;
        $t3 = $box[$d >> 24 & 15] ^ $box[$a >> 16 & 15] ^ $box[$b >> 8 & 15] ^ $box[$c & 15] ^ $key[$i++] ^ $h;
        $a = ($t0 + $j++ + $n) & 0xffffffff;
        $b = ($t1 + $k++ + $o) & 0xffffffff;
        $c = ($t2 + $l++ + $p) & 0xffffffff;
        $d = ($t3 + $m++ + $q) & 0xffffffff;
        [$e, $f, $g, $h, $n, $o, $p, $q] = [$f, $g, $h, $n, $o, $p, $q, $e ^ $i];
    }
    return [$a, $b, $c, $d ^ $j ^ $k ^ $l ^ $m];
}
$key = array_map(fn($n) => $n * 2654435761 & 0xffffffff, range(1, 48));
$box = array_map(fn($n) => $n * 2246822519 & 0xffffffff, range(1, 16));
$block = [1, 2, 3, 4];
for ($n = 1; $n <= 300; $n++) {
    $block = encrypt($key, $box, ...$block);
    if ($n % 100 === 0) { echo implode(' ', $block), "\n"; }
}
