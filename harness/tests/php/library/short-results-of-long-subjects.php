<?php
// A short result does not keep the room of its long subject.
$long = str_repeat('x', 20000);
$shorteners = [
    'str_replace' => fn() => str_replace($long, '', "a{$long}b"),
    'str_ireplace' => fn() => str_ireplace($long, '', "a{$long}b"),
    'strtr' => fn() => strtr("a{$long}b", [$long => '', 'c' => '']),
    'preg_replace' => fn() => preg_replace('/x+/', '', "a{$long}b"),
    'preg_replace_callback' => fn() => preg_replace_callback('/x+/', fn() => '', "a{$long}b"),
];
foreach ($shorteners as $name => $shorten) {
    $kept = [$shorten()];
    $before = memory_get_usage();
    for ($i = 0; $i < 20; $i++) {
        $kept[] = $shorten();
    }
    echo $name, ' ', $kept[0], ' ', memory_get_usage() - $before < 20000 ? 'small' : 'large', "\n";
}
