<?php // //TRANSLIT uses what the target has, and fails where it knows no spelling.
foreach (['ASCII', 'ISO-8859-1', 'Windows-1252'] as $charset) {
    foreach (['Größe café Łódź', '“a” ‘b’ – c…', '5 € £ ¥ © ™ ± × °', 'ﬁ Ａ 𝐁 ⅓ →', 'Ж'] as $text) {
        $converted = @iconv('UTF-8', "$charset//TRANSLIT", $text);
        echo $converted === false ? 'false' : iconv($charset, 'UTF-8', $converted), "\n";
    }
}
echo iconv('UTF-8', 'ASCII//TRANSLIT//IGNORE', 'aЖß'), "\n";
