<?php
require __DIR__ . '/attempt.inc';
$text = str_repeat("a line of text\n", 5000);
foreach ([ZLIB_ENCODING_RAW, ZLIB_ENCODING_GZIP, ZLIB_ENCODING_DEFLATE] as $encoding) {
    attempt(fn() => [bin2hex(zlib_encode('abc', $encoding)), zlib_decode(zlib_encode($text, $encoding, 9)) === $text]);
}
attempt(fn() => [gzinflate(gzdeflate('')), gzuncompress(gzcompress('a', 0)), gzdecode(gzencode('b'))]);
attempt(fn() => gzinflate(gzdeflate($text), 100));
attempt(fn() => gzuncompress(substr(gzcompress($text), 0, -6)));
attempt(fn() => gzdecode('plain'));
attempt(fn() => gzdecode(''));
attempt(fn() => gzdeflate('a', 10));
attempt(fn() => gzencode('a', 1, 3));
attempt(fn() => gzinflate('a', -1));

echo "In pieces\n";
$deflate = deflate_init(ZLIB_ENCODING_DEFLATE, ['dictionary' => ['line', 'text']]);
$packed = deflate_add($deflate, 'a line ', ZLIB_NO_FLUSH) . deflate_add($deflate, 'of text', ZLIB_FINISH);
$inflate = inflate_init(ZLIB_ENCODING_DEFLATE, ['dictionary' => "line\0text\0"]);
attempt(fn() => implode(array_map(fn($byte) => inflate_add($inflate, $byte), str_split($packed))));
attempt(fn() => inflate_get_status($inflate));
attempt(fn() => inflate_add(inflate_init(ZLIB_ENCODING_DEFLATE), $packed));
attempt(fn() => inflate_add(inflate_init(ZLIB_ENCODING_DEFLATE, ['dictionary' => 'other']), $packed));
attempt(fn() => inflate_add(inflate_init(ZLIB_ENCODING_GZIP), 'not gzip'));
attempt(fn() => deflate_init(ZLIB_ENCODING_RAW, ['level' => 11]));
attempt(fn() => deflate_init(7));
attempt(fn() => inflate_init(7));
attempt(fn() => deflate_add($deflate, 'a', 9));
attempt(fn() => clone $deflate);
attempt(fn() => serialize($inflate));
attempt(fn() => new DeflateContext);

echo "Files\n";
$path = tempnam(sys_get_temp_dir(), 'gz');
$file = gzopen($path, 'w9');
gzwrite($file, $text);
attempt(fn() => [gzseek($file, 3, SEEK_CUR), gzseek($file, 0), gztell($file)]);
unset($file);
file_put_contents("compress.zlib://$path", "second member\n", FILE_APPEND);
$file = gzopen($path, 'r');
attempt(fn() => [gzgets($file), gzseek($file, 74998), gzread($file, 100), gzeof($file)]);
attempt(fn() => [gzrewind($file), gzgetc($file), gzseek($file, 0, SEEK_END), gzclose($file)]);
attempt(fn() => [count(gzfile($path)), strlen(file_get_contents("compress.zlib://$path"))]);
file_put_contents($path, "not\ncompressed");
attempt(fn() => [gzfile($path), readgzfile($path)]);
attempt(fn() => gzopen($path, 'r+'));

echo "Filters\n";
file_put_contents("php://filter/write=zlib.deflate/resource=$path", $text);
attempt(fn() => gzinflate(file_get_contents($path)) === $text);
attempt(fn() => file_get_contents("php://filter/read=zlib.inflate/resource=$path") === $text);
file_put_contents($path, 'a' . str_repeat('é', 6000));
attempt(fn() => strlen(file_get_contents("php://filter/read=convert.iconv.UTF-8.ISO-8859-1/resource=$path")));
unlink($path);
