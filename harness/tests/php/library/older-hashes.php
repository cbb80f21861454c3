<?php
$algorithms = ['md2', 'md4', 'ripemd128', 'ripemd160', 'ripemd256', 'ripemd320', 'whirlpool', 'tiger128,3', 'tiger160,3',
    'tiger192,3', 'gost', 'gost-crypto'];
$long = str_repeat('0123456789', 30);
foreach ($algorithms as $algorithm) {
    echo "$algorithm\n", hash($algorithm, ''), "\n", hash($algorithm, $long), "\n", hash_hmac($algorithm, 'abc', $long), "\n";
}
foreach (['crc32', 'crc32b', 'crc32c'] as $algorithm) {
    echo "$algorithm ", hash($algorithm, ''), ' ', hash($algorithm, $long), "\n";
}
