//! The `sccp` pass. Every folded value here is what PHP 8.5 gives.

use insta::assert_snapshot;
use jitlab_bytecode::{Literal, Opcode};

use crate::{assert_unchanged, function, optimized};

const MAX: &str = "9223372036854775807";
const MIN: &str = "-9223372036854775807 - 1";

/// The operands are variables, so that the compiler cannot fold them first.
fn folded(a: &str, b: &str, expression: &str) -> Option<String> {
    let function = function("sccp,cfg", &format!("function f() {{ $a = {a}; $b = {b}; return {expression}; }}"));
    let last = function.code.last().unwrap();
    assert_eq!(last.op, Opcode::Return);
    function.literal(last.a).map(ToString::to_string)
}

#[test]
fn operators_fold_as_php_computes_them() {
    for (a, b, expression, expected) in [
        ("7", "2", "$a - $b", "5"),
        (MAX, "1", "$a + $b", "9.223372036854776e18"),
        (MAX, "2", "$a * $b", "1.8446744073709552e19"),
        ("6", "3", "$a / $b", "2"),
        ("7", "2", "$a / $b", "3.5"),
        (MIN, "-1", "$a / $b", "9.223372036854776e18"),
        (MIN, "-1", "$a % $b", "0"),
        ("-7", "3", "$a % $b", "-1"),
        ("0.0", "0", "-$a", "-0.0"),
        ("0", "0", "-$a", "0"),
        ("2", "62", "$a ** $b", "4611686018427387904"),
        ("1", "63", "$a << $b", "-9223372036854775808"),
        ("1", "64", "$a << $b", "0"),
        ("-8", "64", "$a >> $b", "-1"),
        ("'n'", "-1", "$a . $b", "\"n-1\""),
        ("1", "1.0", "$a == $b", "true"),
        ("1", "1.0", "$a === $b", "false"),
        ("0.0", "-0.0", "$a === $b", "true"),
        ("'abc'", "'b'", "$a <=> $b", "-1"),
        ("'1e1'", "'10'", "$a == $b", "true"),
        ("'9'", "'10'", "$a <=> $b", "-1"),
        ("2", "64", "$a ** $b", "1.8446744073709552e19"),
        ("NAN", "1", "$a <=> $b", "1"),
        ("NAN", "1", "$a > $b", "false"),
        ("'0'", "false", "$a == $b", "true"),
        ("-1.9", "0", "(int) $a", "-1"),
        ("'abc'", "0", "strlen($a)", "3"),
    ] {
        assert_eq!(folded(a, b, expression).as_deref(), Some(expected), "{expression} of {a} and {b}");
    }
}

#[test]
fn the_compiler_folds_what_the_optimizer_does_and_neither_gives_a_nan() {
    let numbers = ["0", "1", "(-1)", "3", "64", MAX, "0.0", "(-0.0)", "0.5", "(-2.5)", "INF", "NAN"];
    for operator in ["+", "-", "*", "/", "%", "**", "&", "|", "^", "<<", ">>"] {
        for (a, b) in numbers.iter().flat_map(|a| numbers.map(|b| (a, b))) {
            let compiled = function("none", &format!("function f() {{ return {a} {operator} {b}; }}"));
            let by_compiler = compiled.literal(compiled.code.last().unwrap().a);
            assert!(!matches!(by_compiler, Some(Literal::Float(float)) if float.is_nan()), "{a} {operator} {b}");
            let by_optimizer = folded(a, b, &format!("$a {operator} $b"));
            assert_eq!(by_compiler.map(ToString::to_string), by_optimizer, "{a} {operator} {b}");
        }
    }
}

#[test]
fn what_warns_throws_or_depends_on_a_setting_is_not_folded() {
    for (a, b, expression) in [
        ("1", "0", "$a / $b"),
        ("1.0", "-0.0", "$a / $b"),
        ("1", "0", "$a % $b"),
        ("1.5", "2", "$a % $b"),
        ("1", "-1", "$a << $b"),
        ("1", "-1", "$a >> $b"),
        ("0", "-1", "$a ** $b"),
        ("'1 apple'", "1", "$a + $b"),
        ("0.1", "''", "$a . $b"),
        ("1e30", "0", "(int) $a"),
        ("1e999", "1e999", "$a - $b"),
        ("NAN", "0", "!$a"),
        ("NAN", "true", "$a == $b"),
        ("null", "0", "strlen($a)"),
    ] {
        assert_eq!(folded(a, b, expression), None, "{expression} of {a} and {b}");
    }
}

#[test]
fn a_string_that_keeps_doubling_is_left_to_run_time() {
    let function = function("sccp", &format!("function f() {{ $s = 'x'; {} return $s; }}", "$s .= $s;".repeat(60)));
    assert_eq!(function.code.iter().filter(|instr| instr.op == Opcode::Concat).count(), 50);
}

#[test]
fn a_constant_survives_a_loop_whose_change_cannot_run() {
    let php = "function f($n) { $a = 1; while ($n--) { if ($a !== 1) { $a = 2; } } return $a * 3 + 4; }";
    assert_snapshot!(optimized("sccp", php), @"
    function f($n)
       0  $a = Move 1
       1  t0 = Update.PostDecrement $n
       2  JumpIfFalse t0 -> 5
       3  t0 = Update.PostDecrement $n
       4  JumpIfTrue t0 -> 3
       5  Return 7
    ");
}

#[test]
fn a_counter_is_not_constant() {
    assert_unchanged("sccp", "function f($n) { $a = 1; while ($n--) { $a++; } return $a; }");
}

#[test]
fn zeros_of_opposite_sign_are_different_constants() {
    assert_unchanged("sccp", "function f($c) { if ($c) { $a = 0.0; } else { $a = -0.0; } echo $a; }");
}

#[test]
fn a_temporary_that_is_peeked_goes_with_all_its_uses() {
    let php = "function f($c) { $a = 1; switch ($a + 1) { case $c: echo 1; break; default: echo 2; } }";
    assert_snapshot!(optimized("sccp", php), @"
    function f($c)
       0  $a = Move 1
       1  JumpUnlessCompare.Equal 2, $c -> 4
       2  Echo 1
       3  Return null
       4  Echo 2
       5  Return null
    ");
}

#[test]
fn a_temporary_stays_where_paths_join_and_as_an_argument() {
    let php = "function f($c) { $a = 1; echo $c ? $a + 1 : $a * 2; g($a + 2); }";
    assert_snapshot!(optimized("sccp", php), @r#"
    function f($c)
       0  $a = Move 1
       1  JumpIfFalse $c -> 4
       2  t0 = Move 2
       3  Jump -> 5
       4  t0 = Move 2
       5  Echo t0
       6  t0 = InitFunction "g"
       7  t4 = Move 3
       8  t0 = Call.1 t0
       9  Free t0
      10  Return null
    "#);
}

#[test]
fn a_name_in_a_variable_does_not_become_a_resolved_name() {
    assert_unchanged("sccp", "function f($o) { $a = 'static'; $b = '7'; echo $o[$b], $o->$a; return new $a; }");
}

#[test]
fn a_variable_that_other_code_can_reach_is_not_constant() {
    for escape in ["g($a)", "$b = &$a; $b = 2", "extract($c)", "$$c = 2", "include $c", "$c = function () use (&$a) {}"]
    {
        assert_unchanged("sccp", &format!("function f($c) {{ $a = 1; {escape}; return $a; }}"));
    }
}

#[test]
fn a_catch_sees_every_value_from_the_try() {
    assert_unchanged("sccp", "function f() { $a = 1; try { g(); $a = 2; g(); $a = 1; } catch (E) { return $a; } }");
}
