<?php
// Operators on built-in objects whose state is not in their properties.

function order(DateTimeInterface $a, DateTimeInterface $b): int { return $a <=> $b; }

$noon = new DateTime('2020-01-01 12:00 UTC');
for ($n = 0; $n < 50; $n++) order($noon, $noon);
echo order($noon, new DateTimeImmutable('2020-01-01 13:00 +01:00')), order($noon, new DateTimeImmutable('2021-01-01')), "\n";
echo json_encode([(array) $noon, (array) new ArrayObject(['a' => 1])]), "\n";
