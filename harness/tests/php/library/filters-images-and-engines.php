<?php // Filters over arrays, the headers of images, the state of random engines, and ticks.

$form = ['age' => '42', 'tags' => ['1', 'x'], 'note' => '<b>"hi"</b>', 'price' => '1.234,5', 'host' => '100.64.0.1'];
echo json_encode(filter_var_array($form, [
    'age' => FILTER_VALIDATE_INT,
    'tags' => ['filter' => FILTER_VALIDATE_INT, 'flags' => FILTER_REQUIRE_ARRAY | FILTER_NULL_ON_FAILURE],
    'note' => filter_id('string'),
    'price' => ['filter' => FILTER_VALIDATE_FLOAT, 'flags' => FILTER_FLAG_ALLOW_THOUSAND, 'options' => ['decimal' => ',']],
    'host' => ['filter' => FILTER_VALIDATE_IP, 'flags' => FILTER_FLAG_GLOBAL_RANGE],
    'missing' => FILTER_DEFAULT,
])), "\n";
try {
    filter_var('ten', FILTER_VALIDATE_INT, FILTER_THROW_ON_FAILURE);
} catch (Filter\FilterException $error) {
    echo $error->getMessage(), "\n";
}

$segment = fn(int $marker, string $contents) => pack('CCn', 0xff, $marker, strlen($contents) + 2) . $contents;
$jpeg = "\xff\xd8" . $segment(0xe0, 'JFIF') . $segment(0xc2, pack('CnnC', 8, 20, 30, 3)) . $segment(0xda, '') . "\xff\xd9";
$images = [
    'GIF89a' . pack('vvCCC', 30, 20, 0x87, 0, 0),
    "\x89PNG\r\n\x1a\n" . pack('Na4NNCC', 13, 'IHDR', 30, 20, 8, 2),
    'BM' . pack('x12VVVvv', 40, 30, -20, 1, 24),
    "MM\0*" . pack('NnnnNnxxnnNNN', 8, 2, 0x100, 3, 1, 30, 0x101, 4, 1, 20, 0),
    'RIFF....WEBPVP8L' . pack('VCVx8', 5, 0x2f, 29 | 19 << 14),
    "\0\0\1\0" . pack('vCCx4vx8', 1, 0, 20, 32),
    "#define a_width 30\n#define a_height 20\n",
    $jpeg,
    'neither an image nor short',
];
foreach ($images as $image) {
    echo json_encode(getimagesizefromstring($image)), "\n";
}
$path = tempnam(sys_get_temp_dir(), 'jpeg');
file_put_contents($path, $jpeg);
getimagesizefromstring(iptcembed("\x1c\2\x19\0\3sea\x1c\2\x19\0\4sand", $path), $segments);
unlink($path);
echo json_encode([array_keys($segments), iptcparse($segments['APP13'])]), "\n";

$xoshiro = new Random\Engine\Xoshiro256StarStar(5);
$xoshiro->jump();
$xoshiro->jumpLong();
$pcg = new Random\Engine\PcgOneseq128XslRr64(5);
$pcg->jump(123456789);
foreach ([$xoshiro, $pcg, new Random\Engine\Mt19937(5), @new Random\Engine\Mt19937(5, MT_RAND_PHP)] as $engine) {
    $saved = serialize(new Random\Randomizer($engine));
    echo md5($saved), ' ', unserialize($saved)->getInt(1, 1000), ' ', bin2hex($engine->generate()), "\n";
}

$ticks = 0;
register_tick_function($count = function (int $step) use (&$ticks) { $ticks += $step; }, 1);
declare(ticks=2) {
    for ($i = 0; $i < 3000; $i++) {
        if ($i % 3 === 0) {
            $last = $i;
        }
        $square = $i * $i;
    }
}
unregister_tick_function($count);
echo $ticks, "\n";
