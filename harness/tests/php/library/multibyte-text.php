<?php // mbstring and iconv count, cut, search and convert by characters, in good text and in bad.

function show(string $label, callable $work): void
{
    try {
        $result = $work();
    } catch (ValueError $error) {
        $result = $error->getMessage();
    }
    $hex = function ($value) use (&$hex) {
        return is_array($value) ? array_map($hex, $value) : (is_string($value) && !preg_match('/^[^\0\e]*$/u', $value) ? bin2hex($value) : $value);
    };
    echo $label, ': ', json_encode($hex($result), JSON_UNESCAPED_UNICODE | JSON_UNESCAPED_SLASHES), "\n";
}

$japanese = 'Aあ漢字b。';
foreach (['UTF-8', 'UTF-16LE', 'UTF-32', 'SJIS', 'EUC-JP', 'ISO-2022-JP', 'UTF-7', 'GB18030'] as $set) {
    $text = mb_convert_encoding($japanese, $set, 'UTF-8');
    show($set, fn() => [
        $text, mb_strlen($text, $set), mb_substr($text, -4, 2, $set), mb_strwidth($text, $set),
        mb_strpos($text, mb_convert_encoding('字', $set, 'UTF-8'), 1, $set), mb_str_split($text, 4, $set),
        mb_strtoupper($text, $set), mb_check_encoding($text, $set), mb_strcut($text, 0, 9, $set),
    ]);
}

$long = str_repeat('aé€𝄞', 100);
show('long', fn() => [mb_strlen($long), mb_substr($long, 257, 3), mb_strpos($long, '€', 301), mb_strrpos($long, 'é', -9)]);
$bad = "a\xe2\x82b\xffc";
show('bad', fn() => [mb_strlen($bad), mb_substr($bad, 1, 3), mb_scrub($bad), mb_str_split($bad), mb_ord("\xe2\x82")]);
foreach (['none', 'long', 'entity', 0x2a] as $substitute) {
    mb_substitute_character($substitute);
    show("substitute $substitute", fn() => mb_convert_encoding("é€\xff", 'ASCII'));
}

show('case', fn() => array_map(fn($mode) => mb_convert_case("ǆaß ΟΔΟΣ it's ᾳ ﬁn", $mode), range(0, 7)));
show('trim and pad', fn() => [mb_trim("\u{3000} é\n"), mb_rtrim('éaéé', 'é'), mb_str_pad('é', 6, '→←', STR_PAD_BOTH)]);
show('split', fn() => [mb_split('\s+', " é\u{3000}b  c "), mb_split('(?=[A-Z])', 'oneTwoThree', 2), mb_split('', 'éa')]);
show('width', fn() => mb_strimwidth('日本語のテキスト', 1, 9, '…'));
show('kana', fn() => array_map(fn($mode) => mb_convert_kana('ｶﾞｷ ガぎ Ａ1"', $mode), ['KV', 'H', 'kh', 'aS', 'NMc']));
show('kana flags', fn() => mb_convert_kana('', 'Kk'));
show('entities', fn() => [mb_encode_numericentity('aé', [0x80, 0xffff, 0, 0xffff], hex: true), mb_decode_numericentity('&#233&#x41;', [0x80, 0xffff, 0, 0xffff])]);

mb_language('Japanese');
foreach (['SJIS', 'EUC-JP', 'JIS', 'UTF-8'] as $set) {
    show("detect $set", fn() => mb_detect_encoding(mb_convert_encoding('これは日本語の文章です', $set), 'auto', true));
}
$record = (object) ['name' => "Andr\xe9", 'tags' => ["\xfc"]];
show('variables', fn() => [mb_convert_variables('UTF-8', 'UTF-8,ISO-8859-1', $record), (array) $record]);
show('query', fn() => [mb_parse_str('a[]=%C3%A9&b=%FF', $fields), $fields, mb_http_input(), mb_get_info('illegal_chars')]);

$subject = 'Subject: A rather long line about the Größe of mail headers, which has to be folded más de una vez';
foreach (['B', 'Q'] as $scheme) {
    $header = mb_encode_mimeheader($subject, 'UTF-8', $scheme);
    show("mb $scheme", fn() => [$header, mb_decode_mimeheader($header) === $subject]);
    $header = iconv_mime_encode('Subject', substr($subject, 9), ['scheme' => $scheme, 'line-length' => 60]);
    show("iconv $scheme", fn() => [$header, iconv_mime_decode($header) === $subject]);
}
show('headers', fn() => iconv_mime_decode_headers("To: a\r\nTo: =?ISO-8859-1?Q?b=E9_c?=\r\nX: y\r\n z\r\n\r\nBody: no"));
show('iconv', fn() => [iconv('UTF-8', 'CP1250', 'Łódź'), iconv('UTF-8', 'ASCII//TRANSLIT', '€ß'), @iconv('UTF-8', 'ASCII', 'é'), iconv_strrpos('éaéa', 'é')]);
