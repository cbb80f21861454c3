<?php
// An array remembers how many holes it starts with. Every way of finding its first element must stay right.

function ends(array $array)
{
    foreach ($array as $key => $value) {
        break;
    }
    return [array_key_first($array), $key ?? null, reset($array), array_key_last($array), count($array)];
}

function drain(array $array, int $count)
{
    for ($i = 0; $i < $count; $i++) {
        unset($array[array_key_first($array)]);
    }
    $seen = [ends($array)];
    $copy = $array;
    $array[0] = 'again';
    $array[] = 'appended';
    $seen[] = ends($array);
    while (count($copy) > 1) {
        array_pop($copy);
    }
    array_unshift($copy, 'front');
    return [...$seen, ends($copy), array_shift($array), array_keys($array)];
}

$named = array_combine(range('a', 'l'), range(1, 12));
for ($turn = 0; $turn < 300; $turn++) {
    $results = [];
    foreach ([range(1, 3), range(1, 12), array_slice($named, 0, 3), $named] as $array) {
        foreach ([1, count($array) - 1, count($array)] as $count) {
            $results[] = drain($array, $count);
        }
    }
}
echo implode("\n", array_map(json_encode(...), $results)), "\n";
