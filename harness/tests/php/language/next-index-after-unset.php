<?php
// An element that is put after the last one of a list decides the next index, even if later ones were unset.
function refill(array $list, array $unset, int $key) {
    foreach ($unset as $index) {
        unset($list[$index]);
    }
    $list[$key] = 'set';
    $list[] = 'appended';
    echo json_encode($list), "\n";
}
refill([1, 2, 3], [2, 1], 1);
refill([1, 2, 3], [0, 1, 2], 0);
refill([1, 2, 3, 4], [3, 2, 1], 2);
refill([1, 2, 3, 4], [3, 2], 0);
refill([1, 2, 3, 4], [1, 3], 1);
refill([1, 2, 3, 'key' => 4], [2, 1], 1);

$list = [1, 2, 3];
foreach ($list as $key => &$value) {
    echo "$key=$value ";
    if ($value === 3) {
        unset($list[2], $list[1]);
        $list[1] = 'again';
    }
}
