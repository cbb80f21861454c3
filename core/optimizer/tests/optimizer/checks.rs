//! The `checks` pass.

use insta::assert_snapshot;

use crate::{assert_all_unchanged, assert_rewrites, assert_unchanged, optimized};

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
fn a_hoisted_function_wins_over_the_global_fallback() {
    let php = "namespace N; function sort($a): int { return 1; } function f($a): int { return sort($a); }";
    assert_snapshot!(optimized("calls,checks", php), @r#"
    function N\f($a): int
       0  t0 = InitFunction "N\\sort"
       1  t4 = Move $a
       2  t0 = Call.1 t0
       3  Return t0
    "#);
}

#[test]
fn a_result_whose_class_is_proved_is_returned_unchecked() {
    let is_checked =
        |method: &str| optimized("checks", &format!("class C {{ function {method} }}")).contains("CheckReturn");
    assert!(!is_checked("f(): static { return $this; }"));
    assert!(!is_checked("f(): self { return new static; }"));
    assert!(!is_checked("f(?D $d): D|E|null { return $d; }"));
    assert!(!is_checked("f(): D { return $this->g(); } private function g() { return new d; }"));

    assert!(is_checked("f(): static { return new self; }"));
    assert!(is_checked("f(D $d): D&E { return $d; }"));
    assert!(is_checked("f(D|E $d): D { return $d; }"));
    assert!(is_checked("f($c): D { return $c ? new D : new E; }"));
    assert!(is_checked("f(): D { return $this->g(); } function g() { return new D; }"));
}

#[test]
fn instanceof_goes_only_if_the_class_is_proved() {
    assert_rewrites(
        "checks",
        &[
            ("D $d", "return $d instanceof D;", "t0 = Move true; Return t0"),
            ("int $n", "return $n instanceof D;", "t0 = Move false; Return t0"),
        ],
    );
    assert_all_unchanged("checks", &[("?D $d", "return $d instanceof D;"), ("D $d", "return $d instanceof E;")]);
}

#[test]
fn a_sum_that_cannot_overflow_is_returned_unchecked() {
    assert!(!optimized("checks", "function f(int $a): int { return ($a & 255) + 1; }").contains("CheckReturn"));
}
