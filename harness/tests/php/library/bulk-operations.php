<?php
// Built-ins that treat a whole list or text at once, on seeded input of every size.
mt_srand(7);

$text = '';
for ($i = 0; $i < 3000; $i++) {
    $number = $i % 2 ? mt_rand(-99999, 99999) / 10 ** mt_rand(0, 9) : mt_rand() / mt_rand(1, 999) * 10 ** mt_rand(-25, 25);
    $text .= $number . json_encode($number) . var_export($number, true);
}
foreach ([0.1 + 0.2, 1e14, 1e15, 99999999999999.9, 0.00001, 0.0001, 5e-324, -0.0, 1.00000000000005, 2.5] as $number) {
    echo $number, ' ', var_export($number, true), "\n";
}
echo md5($text), "\n";

$text = '';
$list = range(0, 20);
for ($i = 0; $i < 1500; $i++) {
    $kept = $i % 5 ? null : $list;
    if ($i % 9 == 0 && $list) {
        $alias = &$list[0];
    }
    $removed = array_splice($list, mt_rand(-25, 25), mt_rand(-3, 3), array_fill(0, mt_rand(0, 4), "v$i"));
    $list[] = $i;
    $merged = array_merge($removed, array_slice($list, mt_rand(-9, 9), 4), [...$removed, ...['k' => 1]]);
    $alias = $i;
    $text .= json_encode([$removed, $merged, $kept, key($list)]);
}
echo md5($text), "\n";

$queue = ['a' => 1, 'b' => 2, 7 => 3, 'c' => 4, 'd' => 5];
while ($queue) {
    echo array_shift($queue), json_encode($queue), key($queue), ' ';
}
$queue[] = 'again';
echo json_encode($queue), "\n";

$text = '';
$haystack = str_repeat('aAbB-Ab', 30);
foreach (['', 'a', 'AB', 'b-a', 'bA', '-', 'abab', 'zz'] as $needle) {
    foreach ([0, 1, 5, 207, 210, -3] as $offset) {
        $text .= var_export(stripos($haystack, $needle, $offset), true) . strlen(stristr($haystack, $needle));
    }
}
echo md5($text), "\n";

foreach (['QUJD', 'QUI=', 'QUI', 'QU I=', 'QUJ=', 'QQ==QQ==', 'Q', '*QUJD', ''] as $encoded) {
    echo json_encode([base64_decode($encoded), base64_decode($encoded, true)]), ' ';
}
echo hex2bin('4a4B'), ' ', htmlentities("a<é>&'\"b"), "\n";
