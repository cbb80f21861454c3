<?php
// An array that is still being filled is no argument yet, so it is released after the objects of unfinished calls.
class Named {
    public function __construct(public $name, $first = null, $second = null) {}
    public function __destruct() { echo $this->name, ' '; }
    public function take($first, $second) {}
}
function fail() { throw new Exception; }
function showFreeIds() {
    $kept = [];
    for ($i = 0; $i < 7; $i++) {
        echo spl_object_id($kept[] = new stdClass), ' ';
    }
    echo "\n";
}
$cases = [
    fn() => new Named('outer', new Named('argument'), [new Named('element'), fail()]),
    fn() => (new Named('receiver'))->take(new Named('argument'), [new Named('element'), fail()]),
    fn() => (new Named('receiver'))->take([new Named('finished')], fail()),
    fn() => (new Named('receiver'))->take(...[new Named('spread')], ...fail()),
];
foreach ($cases as $case) {
    try {
        $case();
    } catch (Exception) {
        showFreeIds();
    }
}
