//! The `dce` pass.

use insta::assert_snapshot;

use crate::{assert_unchanged, optimized};

#[test]
fn unused_arithmetic_goes_with_its_operands() {
    assert_snapshot!(optimized("dce", "function f(int $n) { $a = $n * 2 + $n * 3; $b = $a / 2; return $n; }"), @"
    function f(int $n)
       0  CheckParam $n
       1  Return $n
    ");
}

#[test]
fn what_may_warn_or_throw_stays() {
    for statement in ["$x + 1", "$n / $n", "$n << $n", "$float % 2", "!$float", "$undefined === 1", "$x == $x"] {
        let code = optimized("dce", &format!("function f($x, int $n, float $float) {{ $a = {statement}; }}"));
        assert_eq!(code.lines().count(), 5, "{statement} is lost:\n{code}");
    }
}

#[test]
fn an_operand_with_an_effect_is_still_computed_and_released() {
    assert_snapshot!(optimized("dce", "function f() { $a = ord('a') + 1; }"), @r#"
    function f()
       0  t0 = InitFunction "ord"
       1  t4 = Move "a"
       2  t0 = Call.1 t0
       3  Move t0
       4  Return null
    "#);
}

#[test]
fn a_counter_that_only_feeds_itself_goes() {
    assert_snapshot!(optimized("dce", "function f() { $i = 0; while (g()) { $i++; } }"), @r#"
    function f()
       0  t0 = InitFunction "g"
       1  t0 = Call.0 t0
       2  JumpIfFalse t0 -> 6
       3  t0 = InitFunction "g"
       4  t0 = Call.0 t0
       5  JumpIfTrue t0 -> 3
       6  Return null
    "#);
}

#[test]
fn a_store_that_keeps_an_object_alive_stays() {
    assert_unchanged("dce", "function f() { $guard = new Guard; g(); }");
    assert_unchanged("dce", "function f($a) { $copy = $a; $a = null; g(); }");
}

#[test]
fn a_store_that_releases_a_counted_value_stays() {
    assert_unchanged("dce", "function f() { $guard = new Guard; $guard = null; g(); }");
    assert_unchanged("dce", "function f($a) { $text = $a . $a; unset($text); g(); }");
}

#[test]
fn a_store_to_a_parameter_stays_for_backtraces() {
    assert_unchanged("dce", "function f(int $n) { $n = 1; $n++; g(); unset($n); g(); }");
}

#[test]
fn a_store_that_other_code_can_see_stays() {
    for sharing in ["global $a", "static $a", "$a = &$c", "g(get_defined_vars())", "g($a)"] {
        assert_unchanged("dce", &format!("function f($c) {{ {sharing}; $a = 1; }}"));
    }
}

#[test]
fn a_store_that_only_a_handler_reads_stays() {
    assert_unchanged("dce", "function f() { $a = 0; try { $a = 1; g(); $a = 2; } catch (E) { echo $a; } }");
}

#[test]
fn a_temporary_that_was_changed_in_place_is_still_freed() {
    assert_unchanged("dce", "function f($a) { [&$b, [$c, &$d]] = $a; }");
}

/// The VM takes a `Free` straight after a call for a result that the program ignores, and `#[NoDiscard]` warns of that.
#[test]
fn a_result_that_was_used_never_comes_to_look_ignored() {
    let looks_ignored = |body: &str| {
        let php = format!("function g(): int {{ return h(); }} function f() {{ $no = false; {body} }}");
        crate::one_line(&crate::function("default,default", &php)).contains("Call.0 t0; Free t0")
    };
    assert!(looks_ignored("g();"));
    for body in ["$unused = g();", "g() + 1;", "if (g() === null) { echo 1; }", "g() ?? 1;"] {
        assert!(!looks_ignored(body), "{body}");
    }
}
