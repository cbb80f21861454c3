<?php
// A copy that the body makes of the array sees the later turns' writes, until one of the two is written to directly.
function copies(array $list, bool $writes) {
    $copies = [];
    foreach ($list as &$value) {
        $value += 10;
        $copies[] = $list;
        if ($writes) {
            $list[0] = $list[0];
        }
    }
    unset($value);
    $list[0] = $list[1] = $list[2] = 0;
    echo json_encode($copies), "\n";
}
$original = [1, 2, 3];
copies($original, false);
copies($original, true);
echo json_encode($original), "\n";

$other = [4, 5];
foreach ($original as &$value) {
    if ($value === 1) {
        $original = $other;
    }
    $value *= 2;
}
echo json_encode([$original, $other]), "\n";
