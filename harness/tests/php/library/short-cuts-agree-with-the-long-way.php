<?php
// Built-ins with a quick path for the common case, each against a slow way to the same answer.

mt_srand(7);
$faults = [];
for ($i = 0; $i < 2000; $i++) {
    $float = mt_rand(-10 ** 9, 10 ** 9) / 10 ** mt_rand(0, 12);
    if ((float) json_encode($float) !== (float) $float || (string) $float !== sprintf('%.14G', $float)) {
        $faults[] = $float;
    }
}
for ($i = 0; $i < 300; $i++) {
    $text = str_shuffle(str_repeat('aAbB-', mt_rand(1, 120)));
    $needle = substr(str_shuffle('aAbB-aB'), 0, mt_rand(1, 6));
    $offset = mt_rand(-strlen($text), strlen($text));
    [$lower, $wanted] = [strtolower($text), strtolower($needle)];
    $found = [stripos($text, $needle, $offset), strripos($text, $needle, $offset)];
    if ($found !== [strpos($lower, $wanted, $offset), strrpos($lower, $wanted, $offset)]) {
        $faults[] = [$text, $needle, $offset];
    }
}
echo count($faults), " differ\n";
echo json_encode([0.1 + 0.2, 0.0001, 0.00001, 1e15, 123456789012345.6, -2.50, 1 / 3]), "\n";
echo implode(' ', [0.1 + 0.2, 0.0001, 0.00001, 1e14, 1e15, 123456789012.345, -2.50, -0.0]), "\n";
var_dump('007' + 0, '-0' + 0, '9223372036854775807' + 0, '9223372036854775808' + 0, '12 ' + 0);
var_dump(in_array('1e1', ['a', '10']), in_array('a', [0, null]), in_array(0, ['a', '0.0']), in_array('', [null]));
var_dump(count_chars('abracadabra', 3), wordwrap('A very long woooooooooooord.', 8, "|", true));
