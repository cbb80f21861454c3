<?php
// An assignment gives what was stored, after any coercion, and a cast shares a table only until either side is written.

class Box
{
    public $any;
    public float $number = 0;
    public ?string $text = null;
}

function store(Box $box, array &$list, $value, $name)
{
    $copy = $list['key'] = $list[0] = $value;
    return [$box->any = $value, $box->number = $value, $box->text = $value, $box->$name = $value, $copy];
}

function casts($i)
{
    $array = ['a' => $i, 'b' => [1]];
    $object = (object) $array;
    $again = (array) $object;
    $object->a++;
    $object->c = 3;
    $array['b'][] = 2;
    unset($again['b']);
    return [$array, $object, $again, (array) (object) [$i => 1, 'x' => 2]];
}

[$box, $list] = [new Box(), [0]];
for ($i = 0; $i < 300; $i++) {
    $results = [store($box, $list, $i, $i & 1 ? 'number' : 'any'), casts($i)];
}
echo serialize($results), "\n";
$bound = &$list[0];
echo serialize([store($box, $list, '1.50', 'text'), $bound, $box]), "\n";
