<?php // A result that is a copy goes on sharing a reference with its source. One that is the source itself does not.
$functions = [
    '$a + $a' => fn ($a) => $a + $a,
    '$a + []' => fn ($a) => $a + [],
    'merge of one' => fn ($a) => array_merge($a),
    'merge of two' => fn ($a) => array_merge([], $a),
    'merge of three' => fn ($a) => array_merge($a, [], []),
    'merge_recursive' => fn ($a) => array_merge_recursive($a, []),
    'replace' => fn ($a) => array_replace($a, []),
    'replace_recursive' => fn ($a) => array_replace_recursive($a),
    'diff with nothing' => fn ($a) => array_diff($a, []),
    'diff with something' => fn ($a) => array_diff($a, [9]),
    'intersect' => fn ($a) => array_intersect($a, $a),
];
foreach ($functions as $name => $function) {
    echo $name;
    foreach ([[1, 2], ['a' => 1, 'b' => 2], [1]] as $source) {
        $first = array_key_first($source);
        $reference = &$source[$first];
        next($source);
        $result = $function($source);
        unset($reference);
        $source[$first] = 7;
        echo ' ', json_encode([$result[$first], key($result)]);
    }
    echo "\n";
}
