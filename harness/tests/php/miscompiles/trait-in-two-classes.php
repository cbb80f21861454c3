<?php
// Both classes run the same bytecode, in which `self` and `parent` mean different things.
trait Describes {
    private static int $calls = 0;
    public function describe() { return parent::name() . self::NAME . self::own() . ++self::$calls . parent::NAME . (new self)::class; }
}
class Left { const NAME = 'L'; public function name() { return 'left'; } }
class Right { const NAME = 'R'; public function name() { return 'right'; } }
class First extends Left { use Describes; const NAME = '1'; private static function own() { return 'one'; } }
class Second extends Right { use Describes; const NAME = '2'; private static function own() { return 'two'; } }
[$first, $second] = [new First, new Second];
for ($i = 0; $i < 300; $i++) { $first->describe(); }
for ($i = 0; $i < 300; $i++) { $both = $second->describe() . ' ' . $first->describe(); }
echo $both, "\n";
