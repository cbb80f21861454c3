<?php
// Writes and reads binary records with pack and unpack.
$n = 15000;
return function () use ($n) {
    $buffer = '';
    for ($i = 0; $i < $n; $i++) {
        $buffer .= pack('nNCea6', $i & 0xffff, $i * 31, $i & 255, $i / 3, "r$i");
    }
    $sum = 0;
    for ($offset = 0; $offset < strlen($buffer); $offset += 21) {
        $record = unpack('nid/Nstamp/Ckind/evalue/A6name', $buffer, $offset);
        $sum += $record['id'] + $record['kind'] + strlen($record['name']) + unpack('N', substr($buffer, $offset + 2, 4))[1];
    }
    return $sum . md5($buffer ^ str_repeat('k', strlen($buffer)));
};
