<?php
class Noisy implements ArrayAccess {
    const LIMIT = 1;
    public static $b = 1;
    public $plain = 1;
    public function __construct(public $name) {}
    public function __destruct() { echo " ~$this->name"; }
    public function __toString() { return $this->name; }
    public function __get($name) { return 1; }
    public function __set($name, $value) {}
    public function offsetGet($key): mixed { return 1; }
    public function offsetSet($key, $value): void {}
    public function offsetExists($key): bool { return true; }
    public function offsetUnset($key): void {}
}

function a() { return new Noisy('a'); }
function b() { return new Noisy('b'); }
function c() { return new Noisy('c'); }

$expressions = [
    'a() === b()', 'a() === b() ? 1 : 0', 'a() == b() ? 1 : 0', 'a() > b()', '[a()] === [b()]', 'a() <=> b()',
    'a() . b()', '!a()', 'a() instanceof (b())', 'a()::class', 'a()::{"LIM" . "IT"}', 'a()::${b()}', 'a()->{b()}',
    'a()[b()]', 'a()[b()] = 1', 'a()[b()] .= c()', 'a()->plain = 1', 'a()->plain++', 'a()->plain .= b()',
    'a()->magic .= b()', '$text .= a()', '$text[0] = a()', '$list[0] .= a()', '@include a()',
];
foreach ($expressions as $expression) {
    $assign = eval("return function (\$text, \$list) { \$old = new Noisy('old'); \$old = $expression; echo ' |'; };");
    echo $expression, ':';
    for ($turn = 0; $turn < 6; $turn++) {
        $assign('x', ['x']);
    }
    echo "\n";
}
