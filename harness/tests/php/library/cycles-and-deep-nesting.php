<?php // Recursive built-ins tell a cycle from a value that is only deep.
function cycle(): array
{
    $array = [1];
    $array['self'] = &$array;
    return $array;
}
function ring(): object
{
    $object = new stdClass();
    $object->next = [$object];
    return $object;
}
function nest(int $depth): array
{
    for ($array = []; $depth > 0; $depth--) {
        $array = ['k' => $array];
    }
    return $array;
}
function chain(int $length): ?object
{
    for ($object = null; $length > 0; $length--) {
        $object = (object) ['next' => $object];
    }
    return $object;
}
function walk(array $array): bool
{
    return array_walk_recursive($array, fn ($leaf) => print $leaf);
}
function attempt(array $cases): void
{
    foreach ($cases as $name => $case) {
        try {
            echo "$name: ", json_encode(@$case()), "\n";
        } catch (Error $error) {
            echo preg_replace('/ size of .*/', '', $error->getMessage()), "\n";
        }
    }
}
attempt([
    'arrays' => fn () => cycle() == cycle(),
    'objects' => fn () => ring() == ring(),
    'count' => fn () => count(cycle(), COUNT_RECURSIVE),
    'walk' => fn () => walk(cycle()),
    'merge' => fn () => array_merge_recursive(cycle(), cycle()),
    'replace' => fn () => array_replace_recursive(cycle(), cycle()),
    'serialize' => fn () => serialize(cycle()),
    'query' => fn () => http_build_query(cycle()),
    'deep arrays' => fn () => [nest(10500) == nest(10500), nest(10500) === nest(10500)],
    'deep count' => fn () => count(nest(10500), COUNT_RECURSIVE),
    'deep walk' => fn () => walk(nest(10500)),
    'deep merge' => fn () => count(array_merge_recursive(nest(10500), nest(10500))),
    'deep replace' => fn () => count(array_replace_recursive(nest(10500), nest(10500))),
    'deep decode' => fn () => [json_decode(str_repeat('[', 20000), depth: 99999), json_last_error()],
]);
$deep = chain(101000);
new Fiber('attempt')->start([
    'too deep to serialize' => fn () => serialize($deep),
    'too deep to encode' => fn () => [json_encode($deep, depth: 999999), json_last_error()],
]);
while ($deep) {
    $deep = $deep->next;
}
