<?php
// In a closure, `static` is the class of the bound object, whatever the scope is.
class Shape {
    public static function make(): static { return new static; }
    public function same(): static { return $this; }
}
class Square extends Shape {}
class Stranger {}

$check = function ($value): static { return $value; };
for ($round = 0; $round < 8; $round++) {
    foreach ([new Shape, new Square] as $shape) {
        echo get_class($shape::make()->same()), ' ';
        echo get_class($check->bindTo($shape)($shape)), ' ';
        echo get_class($check->bindTo($shape, Stranger::class)(new Square)), "\n";
    }
}
