//! The `calls` pass.

use insta::assert_snapshot;

use crate::{assert_unchanged, optimized};

#[test]
fn a_certain_callee_is_sent_values() {
    assert_snapshot!(optimized("calls", "function f($a) { return ORD($a) + ord($a[0]); }"), @r#"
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
    assert_snapshot!(optimized("calls", "function f($a, $b) { return sscanf($a, '', $b[0], $b); }"), @r#"
    function f($a, $b)
       0  t0 = InitFunction "sscanf"
       1  t4 = Move $a
       2  t5 = Move ""
       3  t6 = DimPlace.Reference $b, 0
       4  t6 = MakeRef t6
       5  t7 = SendVar.3 $b, ^t0
       6  t0 = Call.4 t0
       7  Return t0
    "#);
}

#[test]
fn a_name_that_another_file_may_define_is_not_certain() {
    assert_unchanged("calls", "namespace N; function f($a) { ord($a); }");
    assert_unchanged("calls", "if (h()) { function g($a) {} } function f($a) { g($a); }");
}

#[test]
fn each_argument_goes_by_its_own_callee_when_calls_nest() {
    let code = optimized("calls", "function f($a, $b, $c, $d) { sscanf($a, $b ? sort($b) : g($c), $d); }");
    let sent = ["a", "b", "c", "d"].map(|name| code.contains(&format!("Move ${name}")));
    assert_eq!(sent, [true, false, false, false], "{code}");
}

fn sends_a_value(class: &str, method: &str, call: &str) -> bool {
    !optimized("calls", &format!("{class} C {{ {method} {{}} function f($a) {{ {call}; }} }}")).contains("SendVar")
}

#[test]
fn a_method_of_the_same_class_fixes_how_its_parameters_are_passed() {
    assert!(sends_a_value("class", "private function g($x)", "$this->G($a, $a)"));
    assert!(sends_a_value("class", "static function g($x)", "self::g($a, $a)"));
    assert!(sends_a_value("final class", "function g()", "$this->g($a)"));
    assert!(sends_a_value("class", "function g($x)", "$this->g($a)"));
}

#[test]
fn another_class_may_take_by_reference_what_a_method_does_not_declare() {
    assert!(!sends_a_value("class", "function g($x)", "$this->g(1, $a)"));
    assert!(!sends_a_value("class", "private static function g($x)", "static::g($a)"));
    assert!(!sends_a_value("class", "function __construct($x)", "$this->__construct($a)"));
    assert!(!sends_a_value("trait", "private function g($x)", "$this->g($a)"));
    assert!(!sends_a_value("class", "private function g($x)", "$a->g($a)"));
}
