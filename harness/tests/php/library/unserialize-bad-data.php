<?php
// Bad data and options are refused with PHP's words, at PHP's offsets.
set_error_handler(function ($level, $message) { echo "  ! $message\n"; });

class Plain { public $a; protected $b; private $c; }
class Typed { public int $i; public float $f; public ?Typed $t; public array $list; }
class Virtual { public $v { get => 1; } }
readonly class Sealed {}
abstract class Unfinished {}
enum Suit { case Hearts; const Wild = self::Hearts; }
class Old implements Serializable {
    function serialize() { return ''; }
    function unserialize($data) { echo "  payload $data\n"; }
}
class Loud {
    public $a;
    function __wakeup() { echo "  awake\n"; }
    function __destruct() { echo "  gone\n"; }
}

function attempt(string $data, ...$options) {
    echo json_encode($data), "\n";
    try {
        $value = unserialize($data, ...$options);
        echo '  ', $value instanceof Old ? 'old' : json_encode(serialize($value)), "\n";
    } catch (Throwable $error) {
        echo '  ', $error::class, ': ', $error->getMessage(), "\n";
    }
}

array_map('attempt', [
    '', '}', 'N', 'N;N;', 'b:2;', 'i:+7;', 'i:;', 'i:-9223372036854775808;', 'i:99999999999999999999999;',
    'd:.5;', 'd:5.;', 'd:.;', 'd:1e;', 'd:-INF;', 'd:inf;', 'd:-1.5E+3;',
    's:+1:"a";', 's:9:"a";', 's:1:"ab";', 's:1:"a"', 'S:2:"\41b";', 'S:1:"\4g";',
    'a:-1:{}', 'a:99:{}', 'a:1:{}', 'a:0:{N;}', 'a:1:{N;N;}', 'a:1:{a:0:{}N;}', 'a:1:{s:1:"5";N;}',
    'r:1;', 'R:1;', 'a:1:{i:0;r:1;}', 'a:1:{i:0;R:0;}', 'a:2:{i:0;N;i:0;R:2;}', 'a:3:{i:0;N;i:0;i:5;i:1;R:2;}',
    'O:0:"":0:{}', 'O:6:"\Plain":0:{}', 'O:3:"a b":0:{}', 'O:5:"Plain"', 'O:5:"Plain":', 'O:5:"Plain"::{}',
    'O:5:"Plain":-1:{}', 'O:5:"Plain":0;{}', 'O:5:"Plain":0:[]', 'O:5:"Plain":1:{i:0;N;}',
    'O:5:"plain":2:{s:1:"b";i:1;s:4:"' . "\0*\0" . 'c";i:2;}', 'O:5:"Plain":1:{s:2:"' . "\0" . 'a";N;}',
    'O:5:"Plain":1:{s:4:"' . "\0" . 'abc";N;}', 'O:5:"Plain":1:{s:4:"' . "\0X\0" . 'c";N;}',
    'O:5:"Typed":1:{s:1:"i";s:1:"1";}', 'O:5:"Typed":1:{s:1:"f";i:1;}', 'O:5:"Typed":2:{s:1:"i";i:1;s:1:"f";R:2;}',
    'O:7:"Virtual":1:{s:1:"v";i:1;}', 'O:6:"Sealed":1:{s:1:"x";N;}',
    'O:10:"Unfinished":0:{}', 'O:4:"Suit":0:{}', 'O:7:"Closure":0:{}', 'O:15:"ReflectionClass":0:{}',
    'E:11:"Suit:Hearts";', 'E:9:"Suit:Wild";', 'E:6:"Suit:X";', 'E:4:"Suit";', 'E:7:"Plain:X";', 'E:3:"X:Y";',
    'O:3:"Old":0:{}', 'C:3:"Old":2:{ab}', 'C:3:"Old":3:{ab}', 'C:3:"Old":1:{ab}', 'C:5:"Plain":0:{}', 'C:1:"X":0:{}',
    'O:4:"Loud":1:{s:1:"a";x}', 'a:2:{i:0;O:4:"Loud":0:{}i:1;x}',
]);

$nested = 'a:1:{i:0;a:1:{i:0;O:5:"Plain":0:{}}}';
foreach ([false, ['PLAIN'], ['Other'], 1, [1], [null], [[]], ['a b']] as $allowed) {
    attempt($nested, ['allowed_classes' => $allowed]);
}
foreach ([0, 2, 3, -1, '1'] as $depth) {
    attempt($nested, ['max_depth' => $depth]);
}
