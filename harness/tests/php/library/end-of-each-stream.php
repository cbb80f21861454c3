<?php // Whether feof is true after each of three reads depends on the function and on the kind of stream.
$reads = [
    'fgetc' => fgetc(...),
    'fgets' => fgets(...),
    'fgets 3' => fn ($stream) => fgets($stream, 3),
    'fread 3' => fn ($stream) => fread($stream, 3),
    'fread 9' => fn ($stream) => fread($stream, 9),
    'fgetcsv' => fn ($stream) => fgetcsv($stream, escape: ''),
    'get_line' => fn ($stream) => stream_get_line($stream, 0, "\n"),
    'get_line 3' => fn ($stream) => stream_get_line($stream, 3),
    'get_contents' => stream_get_contents(...),
    'get_contents 3' => fn ($stream) => stream_get_contents($stream, 3),
    'copy' => fn ($stream) => stream_copy_to_stream($stream, fopen('php://memory', 'w')),
];
function open(string $kind, string $text)
{
    if ($kind === 'data') {
        return fopen('data:,' . rawurlencode($text), 'r');
    }
    $stream = $kind === 'file' ? tmpfile() : fopen("php://$kind", 'w+');
    fwrite($stream, $text);
    rewind($stream);
    return $stream;
}
foreach (['memory', 'temp', 'data', 'file'] as $kind) {
    foreach ($reads as $name => $read) {
        echo "$kind $name:";
        foreach (['', "ab\n", "a\nb"] as $text) {
            $stream = open($kind, $text);
            for ($turn = 0; $turn < 3; $turn++) {
                echo ' ', json_encode($read($stream)), feof($stream) ? '$' : '';
            }
            echo ' |';
        }
        echo "\n";
    }
}
@ini_set('auto_detect_line_endings', 1);
$stream = open('memory', "a\rb\r");
echo json_encode([fgets($stream), fgets($stream), file('data:,a%0Db%0D', FILE_IGNORE_NEW_LINES)]), "\n";
