<?php
// Each statement raises a diagnostic, once under a handler that returns and once under one that throws.
class Plain { public $any; public int $int = 1; public static $list = []; }
function five() { return 5; }
function set(&$place) { $place = 9; }
$cases = [
    '' => ['$a = $u', '$a += 1', '$a .= $u', '$a++', '$a["x"] += 1', '$a[]++', '$a->x += 1', '$a = &five()',
        '$name = "a"; $$name["x"] += 1', 'unset($a[$u])', 'foreach ($a as &$r) {}'],
    '$a = 3;' => ['$a = $u', '$a += $u', '$a = $a + $u', '$a = $u ? 1 : 2', '$a[$u] = 1'],
    '$a = false;' => ['$a["x"] = $u', '$a["x"]["y"] = 1', '$a["x"] += 1', '$a[$u] = 1', 'unset($a["x"]["y"])'],
    '$a = [1 => 2, "k" => []];' => ['$a["x"] = $u', '$a[] = $u', '$a[$u] = $v', '$a[1.5] = 7', '$a[null] = 7',
        '$r = ($a["x"] += 1)', '$a["x"] .= $u', '$a[1] += "1x"', '$a["x"]++', '$a["k"]["y"] += 1', '$a["x"]["y"] += 1',
        '$a[1.5][0] ??= 1', '$r = &$a[1.5]', '$a["x"] = &five()', 'set($a[2.5])', 'unset($a[1.5])', 'unset($a[null])',
        '$r = $a[1.5]', '$r = $a[1.5] ?? 0', '$r = empty($a[[]])', '$r = isset($a[[]][1])', '$r = [$u => 1]'],
    '$a = "abc";' => ['$a[1] = "zz"', '$a[-9] = "z"', '$a["1x"] = "z"', '$a[$u] = "z"', '$a[1] = $u', '$a[1.5] += 1',
        '$a["x"]++', 'unset($a["x"]["y"])', '$r = $a["1x"] ?? 0', '$r = $a[1.5] ?? 0', '$r = empty($a["1x"])'],
    '$a = new Plain;' => ['$a->x = 1', '$a->x += 1', '$a->x++', '$a->x["y"] += 1', '$a->any["y"] += 1', '$a->int = $u',
        '$a->int = 1.5', '$a->list = 1', 'unset($a->x["y"])', '$r = &$a->x', 'unset($a->any); $a->any .= "x"',
        '$a = &Plain::$list; $a = []; Plain::$list["x"]["y"] += 1'],
    // The handler replaces or changes the array that is being written.
    'global $moved; $a = &$moved; $a = ["k" => []];' => ['$a["k"]["free"] += 1', '$a["k"]["grow"] += 1'],
];
foreach ($cases as $setup => $statements) {
    foreach ($statements as $statement) {
        foreach ([false, true] as $throws) {
            set_error_handler(function ($level, $message) use ($throws) {
                echo '[', substr($message, 0, 24), '] ';
                match (true) {
                    str_contains($message, 'free') => $GLOBALS['moved'] = 'gone',
                    str_contains($message, 'grow') => $GLOBALS['moved']['k'] += range(1, 9),
                    default => null,
                };
                $throws && throw new Exception('handler');
            });
            echo "$setup $statement: ";
            $run = eval("return function () {
                $setup
                try { $statement; } catch (Throwable \$e) { echo '{', \$e->getMessage(), '} '; unset(\$e); }
                echo json_encode(array_intersect_key(get_defined_vars(), ['a' => 1, 'r' => 1])), PHP_EOL;
            };");
            $run();
        }
    }
}
