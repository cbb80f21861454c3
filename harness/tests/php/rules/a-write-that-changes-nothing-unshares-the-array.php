<?php
// Two arrays go on sharing a reference only if they parted while a variable still held it.
$writes = [
    'nothing' => function ($list) { return $list; },
    'unset of a missing name' => function ($list) { unset($list['none']); return $list; },
    'unset of a missing index' => function ($list) { unset($list[7]); return $list; },
    'unset below a missing index' => function ($list) { unset($list[7][1]); return $list; },
    'unset of a property below it' => function ($list) { unset($list[7]->name); return $list; },
    'unset of an illegal key' => function ($list) { try { unset($list[[]]); } catch (TypeError) {} return $list; },
    'store at an illegal key' => function ($list) { try { $list[[]] = 1; } catch (TypeError) {} return $list; },
    'update at an illegal key' => function ($list) { try { $list[[]]++; } catch (TypeError) {} return $list; },
    '+= of no keys' => function ($list) { $list += []; return $list; },
    '+= of present keys' => function ($list) { $list += [5]; return $list; },
    '+= of itself' => function ($list) { $list += $list; return $list; },
    '+ of no keys' => function ($list) { return $list + []; },
    'reset' => function ($list) { reset($list); return $list; },
    'end' => function ($list) { end($list); return $list; },
    'array_push of nothing' => function ($list) { array_push($list); return $list; },
    'unset in an ArrayObject' => function ($list) {
        $wrapper = new ArrayObject($list);
        unset($wrapper['none']);
        return $wrapper->getArrayCopy();
    },
];

foreach ($writes as $name => $write) {
    echo $name, ': ';
    for ($turn = 0; $turn < 12; $turn++) {
        $held = 'n';
        $original = [&$held];
        $copy = $write($original);
        unset($held);
        $copy[0] = 'y';
        echo $original[0];
    }
    echo "\n";
}
