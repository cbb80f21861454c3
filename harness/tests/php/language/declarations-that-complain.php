<?php
set_error_handler(function (int $level, string $message) { echo $message, "\n"; });

class Units {
    #[\Deprecated("use METRE")]
    const METER = 'm';
    const SPEED = self::METER . '/s';

    static int $count = 0;
    static $alias;

    static function __callStatic($name, $arguments) {}

    static function apply(callable $f) {}

    static function applyOwn() { self::apply('self::applyOwn'); }
}
echo Units::SPEED, "\n";
Units::applyOwn();
var_dump(define('__COMPILER_HALT_OFFSET__', 1));

function &one() { return 1; }
$one = &one();

Units::$alias = &Units::$count;
try { Units::$alias = 'many'; } catch (TypeError $e) { echo $e->getMessage(), "\n"; }

class Callbacks { const ANYTHING = Units::anything(...); }
try { Callbacks::ANYTHING; } catch (Error $e) { echo $e->getMessage(), "\n"; }
