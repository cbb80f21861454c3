<?php // Quantities in every notation, settings that refuse a value, and those that mbstring follows.
set_error_handler(fn ($level, $message) => print preg_replace('/usage is \d+/', 'usage', $message) . "\n");
foreach (['', ' 1 K ', '+2M', '0x10', '0b11', '010', '-1', '1.5G', 'abc', '1x', '1kk', '0x', '0z', '9999999999G'] as $text) {
    echo ini_parse_quantity($text), "\n";
}
$changes = ['memory_limit' => '1K', 'precision' => '-2', 'date.timezone' => 'Nowhere', 'zend.assertions' => '-1'];
foreach ($changes as $name => $value) {
    echo json_encode([ini_set($name, $value), ini_get($name)]), "\n";
}
date_default_timezone_set('Asia/Tokyo');
ini_set('date.timezone', 'Europe/Rome');
ini_set('default_charset', 'ISO-8859-1');
ini_set('mbstring.substitute_character', 'none');
echo json_encode([date('e'), mb_internal_encoding(), iconv_strlen('é'), mb_substitute_character()]), "\n";
ini_set('error_reporting', '8 and more');
echo error_reporting(), ' ';
ini_restore('error_reporting');
echo error_reporting(), "\n";
