//! A template that was compiled for one pair of types agrees with the interpreter on every other pair.

use super::engines::{Engine, run};

/// The operands that a function sees before it is compiled.
const TRAININGS: &[&str] = &[
    "[[6, 3]]",
    "[[1.5, 2.5]]",
    "[[6, 1.5], [1.5, 4], [6, 4]]",
    "[['ab', 'a']]",
    "[['ab', 1]]",
    "[[[1, 2], 1]]",
    "[[['a' => 1], 'a'], [[5 => 1.5], 5]]",
    "[[new Box, 1], [null, new Box]]",
];

/// Values are made afresh for each call, so that they are unshared and a miscount frees one too soon or never.
const HARNESS: &str = r#"
    class Box { public $p = 1; public int $typed = 2; public ?Box $next = null; public readonly int $fixed;
        function __construct() { $this->fixed = 3; $GLOBALS['alive']++; }
        function __destruct() { $GLOBALS['alive']--; } }
    const COUNT = 18;
    function make($n) {
        $one = 1;
        switch ($n) {
            case 14: $list = [$one, 2.5, 'x', null]; unset($list[1]); return $list;
            case 15: return [new Box, &$one, 'a' => [$one]];
            case 16: return new Box;
            case 17: return str_repeat('a', $one + 1);
        }
        return [0, 1, -1, 64, PHP_INT_MAX, PHP_INT_MIN, -0.0, 1.0, NAN, null, true, '', '0', 'a'][$n];
    }
    function same($value) { return $value; }
    function attempt($f, $a, $b) {
        try { echo strtr(print_r([$r = $f($a(), $b()), gettype($r)], true), "\n", ' '); } catch (Error $e) { echo $e->getMessage(); }
    }
    function survey($f, $training) {
        for ($i = 0; $i < 4; $i++) foreach ($training as [$a, $b]) attempt($f, fn() => $a, fn() => $b);
        for ($a = 0; $a < COUNT; $a++) for ($b = 0; $b < COUNT; $b++) {
            echo "\n$f $a $b: ";
            attempt($f, fn() => make($a), fn() => make($b));
            echo ' ', $GLOBALS['alive'];
        }
    }
    $alive = 0;
    set_error_handler(function ($level, $message) { echo $message, '; '; });
"#;

fn assert_agrees(bodies: &[impl AsRef<str>]) {
    let mut code = HARNESS.to_owned();
    let pairs = bodies.iter().flat_map(|body| TRAININGS.iter().map(move |training| (body.as_ref(), training)));
    for (index, (body, training)) in pairs.enumerate() {
        code += &format!("function f{index}($a, $b) {{ {body} }} survey('f{index}', {training});\n");
    }
    let expected = run(&code, Engine::Interpreter);
    for engine in [Engine::Profiled, Engine::Eager] {
        let output = run(&code, engine);
        let difference = output.lines().zip(expected.lines()).find(|(line, expected)| line != expected);
        assert_eq!((difference, output.len()), (None, expected.len()), "{engine:?}");
    }
}

fn for_each(operators: &[&str], patterns: &[&str]) -> Vec<String> {
    patterns.iter().flat_map(|pattern| operators.iter().map(|operator| pattern.replace("OP", operator))).collect()
}

#[test]
fn operators() {
    assert_agrees(&for_each(&["+", "-", "*", "/", "%", "<<", ">>", "^", ".", "<=>"], &["return $a OP $b;"]));
    assert_agrees(&["$r = &$a; $a = $a * $b; return $r;", "return [$a % 3, $a / 2, 1.5 / $b, $a >> 1];"]);
}

#[test]
fn comparisons() {
    let patterns = ["return $a OP $b;", "return same($a) OP same($b) ? 1 : 2;"];
    assert_agrees(&for_each(&["==", "!==", "<", "<="], &patterns));
    assert_agrees(&["return [$a == 'a', $a === '', $a >= 'a', $b == '0', !$a, (bool) same($b), isset($a), $a ?? 1];"]);
}

#[test]
fn conversions() {
    assert_agrees(&["return [(int) $a, (float) $b, $a instanceof Box, is_int($b), strlen($a)];", "return count($a);"]);
}

#[test]
fn updates() {
    let patterns =
        ["$l = [$a]; $r = $l[0] OP $b; return [$r, $l];", "$o = new Box; $o->p = $a; $o->p OP $b; return $o->p;"];
    assert_agrees(&for_each(&["+=", "/=", ".="], &patterns));
    assert_agrees(&[
        "return [$a++, --$b, $a];",
        "$o = new Box; $o->typed = $a; $r = &$o->typed; $r *= $b; return $r++;",
    ]);
}

#[test]
fn elements() {
    assert_agrees(&[
        "return $a[$b];",
        "return [same($a)[same($b)] ?? 'none', isset($a[$b])];",
        "if (!is_string($a)) $a[$b] = $b; return $a;",
        "$r = $a[] = $b; return [$r, $a];",
        "$a[$b][] = 1; return $a;",
        "foreach ($a as $k => $b) $seen[] = [$k, $b]; return $seen;",
    ]);
}

#[test]
fn properties() {
    assert_agrees(&[
        "return [$a->p, same($a)->fixed, isset($b->next), $b->next ?? 1];",
        "$a->next = $b; $a->typed = 1; return $a;",
        "$o = new Box; $o->p = $a; $o->p[] = $b; $o->fixed = $b;",
    ]);
}
