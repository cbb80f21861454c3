<?php
class Bag {
    public array $list = [];
    public static array $all = [];
    public function __construct(public readonly array $fixed = []) {}
}

function pair($first, $second) { return [$first, $second]; }

function run(int $turn) {
    $list = [$turn];
    $copy = $list;
    $list += ['a' => 1];
    $before = pair($list, $list += ['b' => 2]);
    foreach ($list as $key => $value) {
        $list += ["$key$key" => $value];
    }

    $bag = new Bag([$turn]);
    $bag->list += $copy;
    $held = $bag->list;
    $bag->list += ['c' => 3];
    Bag::$all += [$turn % 2 => $turn];
    try {
        $bag->fixed += ['d' => 4];
    } catch (Error $error) {
        echo 'readonly ';
    }

    $nested = ['inner' => [$turn]];
    $nested['inner'] += $nested;
    $aliased = ['inner' => [$turn]];
    $alias = &$aliased;
    $aliased['inner'] += $alias + [];

    $visited = [1];
    foreach ($visited as $key => &$element) {
        $visited += [min($key + 1, 2) => $element + 1];
    }
    echo json_encode([$list, $copy, $before, $bag, $held, Bag::$all, $nested, $aliased, $visited]), "\n";
}

for ($turn = 0; $turn < 8; $turn++) {
    run($turn);
}
