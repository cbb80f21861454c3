<?php
// A subject of another type than its cases is compared loosely, and never looked up in a table.
function text() { switch ("2") { case 0: return 'a'; case 1: return 'b'; case 2: return 'c'; case 3: return 'd'; case 4: case 5: return 'e'; } return '-'; }
function truth() { switch (true) { case 0: return 'a'; case 1: return 'b'; case 2: return 'c'; case 3: case 4: case 5: return 'd'; } return '-'; }
function number() { $n = 1.0; switch ($n) { case '0': return 'a'; case '01': return 'b'; case '1': return 'c'; default: return '-'; } }
function strict() { $n = '1'; return match ($n) { 0, 1, 2, 3, 4, 5 => 'int', '1' => 'string' }; }
function any($n) { switch ($n) { case 0: return 'a'; case 1: return 'b'; case 2: return 'c'; case 3: return 'd'; case 4: return 'e'; case 5: return 'f'; } return '-'; }
for ($i = 0; $i < 300; $i++) { $all = text() . truth() . number() . strict() . any($i % 7); }
echo $all, ' ', implode(array_map('any', ['2', 3.0, 3.5, null, true, 'x', ' 4', [], -1, PHP_INT_MIN])), "\n";
