//! The `checks` pass.

use insta::assert_snapshot;

use crate::{assert_unchanged, optimized};

#[test]
fn a_proved_result_is_returned_unchecked() {
    assert_snapshot!(optimized("checks", "function f(int $a): int { if ($a) { return $a; } return $a & 1; }"), @"
    function f(int $a): int
       0  CheckParam $a
       1  JumpIfFalse $a -> 3
       2  Return $a
       3  t0 = BitAnd $a, 1
       4  Return t0
    ");
}

#[test]
fn a_result_that_may_overflow_or_needs_converting_is_checked() {
    assert_unchanged("checks", "function f(int $a): int { return $a + 1; }");
    assert_unchanged("checks", "function f(int $a): float { return $a; }");
    assert_unchanged("checks", "function f(object $a): C { return $a; }");
    assert_unchanged("checks", "function f(int &$a): int { g(); return $a; }");
    assert_unchanged("checks", "function f(): mixed { return $undefined; }");
}

#[test]
fn a_variadic_parameter_is_checked_although_it_is_an_array() {
    assert_unchanged("checks", "function f(array ...$rest) {}");
}

#[test]
fn proved_casts_and_type_tests_go() {
    let php = "function f(string $s) { echo (string) $s, is_int($s); if (is_string($s)) { echo 1; } else { echo 2; } }";
    assert_snapshot!(optimized("checks", php), @"
    function f(string $s)
       0  CheckParam $s
       1  t0 = Move $s
       2  Echo t0
       3  t0 = Move false
       4  Echo t0
       5  Echo 1
       6  Return null
    ");
}

#[test]
fn a_type_test_stays_if_it_may_warn_or_go_either_way() {
    assert_unchanged("checks", "function f() { echo is_int($undefined); if (is_int($undefined)) { echo 1; } }");
    assert_unchanged("checks", "function f(?int $a) { echo is_int($a), (int) $a; }");
}

#[test]
fn a_certain_callee_is_sent_values() {
    assert_snapshot!(optimized("checks", "function f($a) { return ORD($a) + ord($a[0]); }"), @r#"
    function f($a)
       0  t0 = InitFunction "ORD"
       1  t4 = Move $a
       2  t0 = Call.1 t0
       3  t1 = InitFunction "ord"
       4  t5 = GetDim $a, 0
       5  t1 = Call.1 t1
       6  t0 = Add t0, t1
       7  Return t0
    "#);
}

#[test]
fn a_certain_callee_is_still_sent_references() {
    assert_snapshot!(optimized("checks", "function f($a, $b) { return sscanf($a, '', $b[0], $b); }"), @r#"
    function f($a, $b)
       0  t0 = InitFunction "sscanf"
       1  t4 = Move $a
       2  t5 = Move ""
       3  Jump -> 7
       4  t7 = SendVar.3 $b, ^t0
       5  t0 = Call.4 t0
       6  Return t0
       7  t6 = DimPlace.Reference $b, 0
       8  t6 = MakeRef t6
       9  Jump -> 4
    "#);
}

#[test]
fn a_name_that_another_file_may_define_is_not_certain() {
    assert_unchanged("checks", "namespace N; function f($a) { ord($a); }");
    assert_unchanged("checks", "if (h()) { function g($a) {} } function f($a) { g($a); }");
}

#[test]
fn a_hoisted_function_wins_over_the_global_fallback() {
    let php = "namespace N; function sort($a): int { return 1; } function f($a): int { return sort($a); }";
    assert_snapshot!(optimized("checks", php), @r#"
    function N\f($a): int
       0  t0 = InitFunction "N\\sort"
       1  t4 = Move $a
       2  t0 = Call.1 t0
       3  Return t0
    "#);
}
