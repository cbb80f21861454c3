<?php
require __DIR__ . '/attempt.inc';

foreach (["Müller", "M\xfcller", "\x93quoted\x94", "plain"] as $text) {
    attempt(fn() => mb_detect_encoding($text, 'ISO-8859-1, Windows-1252, UTF-8', true));
}
$latin = "caf\xe9";
$results = [mb_trim($latin), mb_lcfirst($latin), mb_strcut($latin, 1), ...mb_str_split($latin, 3)];
attempt(fn() => array_map(bin2hex(...), $results));
attempt(fn() => [mb_strcut('aébc', 2, 2), mb_strcut('aébc', 0, 2), mb_strcut('aébc', -3), mb_strcut('aébc', 9)]);
attempt(fn() => mb_stripos('STRAẞE', 'ße'));
attempt(fn() => [bin2hex(iconv('UTF-8', 'UTF-16', 'a')), bin2hex(iconv('UTF-8', 'UTF-16BE', 'a'))]);
attempt(fn() => intval("\v0b11", 0));
