<?php
ini_set('memory_limit', '8M');

// More than the memory limit, with the default threshold and with a small one.
foreach (['php://temp', 'php://temp/maxmemory:1024'] as $name) {
    $stream = fopen($name, 'w+');
    for ($i = 0; $i < 120; $i++) fwrite($stream, str_repeat(chr(65 + $i % 26), 100000));
    echo ftell($stream), ' ', fstat($stream)['size'], ' ';
    fseek($stream, 299999);
    echo fread($stream, 2), "\n";
}

// A stream has an inode once it is a file.
function state($stream) {
    $status = fstat($stream);
    return json_encode([$status['ino'] ? 'file' : 'memory', $status['size'], ftell($stream), feof($stream)]) . "\n";
}
foreach (['w+', 'a+'] as $mode) {
    $stream = fopen('PHP://Temp/MaxMemory:10', $mode);
    fwrite($stream, "one\ntwo\nt");
    echo state($stream);
    fseek($stream, 4);
    fwrite($stream, "TWO\nT");
    echo state($stream);
    fwrite($stream, "h");
    echo state($stream);
    fwrite($stream, "ree\n");
    rewind($stream);
    echo json_encode([fgets($stream), fread($stream, 2)]), state($stream);
    fwrite($stream, '!');
    rewind($stream);
    echo json_encode(stream_get_contents($stream)), state($stream);
    ftruncate($stream, 3);
    echo state($stream);
    fwrite($stream, '?');
    rewind($stream);
    echo json_encode([fread($stream, 4), feof($stream), fread($stream, 99), feof($stream)]), "\n";
    echo json_encode(stream_get_meta_data($stream)), "\n";
}

$stream = fopen('php://temp/maxmemory:0', 'r');
var_dump(@fwrite($stream, 'abc'));
try {
    fopen('php://temp/maxmemory:-1', 'w+');
} catch (ValueError $error) {
    echo $error->getMessage(), "\n";
}

$stream = fopen('php://temp/maxmemory:5k', 'w+');
var_dump(flock($stream, LOCK_EX), fwrite($stream, 'abcdef'), flock($stream, LOCK_EX));
