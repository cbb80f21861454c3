<?php
class Noisy {
    function __construct(public string $name) {}
    function __destruct() { echo "$this->name "; }
    function method($declared) {}
    function closure() {
        $captured = new Noisy('captured');
        return function ($declared) use ($captured) {};
    }
}

for ($turn = 0; $turn < 12; $turn++) {
    new Noisy('this')->method(new Noisy('declared'), new Noisy('extra'));
    new Noisy('this')->method(...)(new Noisy('declared'), new Noisy('extra'));
    new Noisy('this')->closure()(new Noisy('declared'), new Noisy('extra'));
    echo "\n";
}
