<?php // Every kind of crypt hash, the password functions, and hashes that are seeded, or saved part of the way.

$settings = ['ab', '_J9..salt', '$1$pepper$', '$2a$04$' . str_repeat('x', 22), '$5$pepper', '$6$rounds=1000$pepper$',
    '$5$rounds=10$x$', '$2y$03$' . str_repeat('x', 22), '$2y$04$short', '*0', '!!'];
foreach ($settings as $setting) {
    $hash = crypt('correct horse é', $setting);
    echo $hash, ' ', json_encode([password_verify('correct horse é', $hash), password_verify('wrong', $hash)]), "\n";
}

$cheap = ['cost' => 4, 'memory_cost' => 64, 'time_cost' => 3];
foreach (password_algos() as $algo) {
    $hash = password_hash('secret', $algo, $cheap);
    echo json_encode([
        password_get_info($hash), strlen($hash), password_verify('secret', $hash), password_verify('Secret', $hash),
        password_needs_rehash($hash, $algo, $cheap), password_needs_rehash($hash, $algo),
    ]), "\n";
}
try {
    password_hash('secret', 'rot13');
} catch (ValueError $error) {
    echo $error->getMessage(), ' ', get_debug_type($error->getTrace()[0]['args'][0]), "\n";
}

$text = str_repeat('0123456789', 15);
foreach (['crc32', 'crc32c', 'joaat', 'murmur3a', 'murmur3c', 'murmur3f'] as $algo) {
    $context = hash_init($algo, options: ['seed' => 7]);
    array_map(fn($piece) => hash_update($context, $piece), str_split($text, 7));
    echo $algo, ' ', hash_final($context), ' ', hash($algo, $text), "\n";
}
echo hash('xxh3', $text . $text, options: ['secret' => $text]), "\n";

foreach (['md5', 'sha1', 'sha256', 'sha512', 'ripemd160', 'sha3-256', 'whirlpool', 'crc32b', 'fnv1a64'] as $algo) {
    $context = hash_init($algo);
    hash_update($context, $text);
    $copy = unserialize(serialize($context));
    hash_update($copy, 'more');
    echo $algo, ' ', json_encode(hash_final($copy) === hash($algo, "{$text}more")), "\n";
}
$context = hash_init('sha1');
hash_update($context, 'abc');
echo json_encode($context->__serialize()), "\n";
