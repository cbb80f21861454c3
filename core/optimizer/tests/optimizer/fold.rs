//! The `fold` pass.

use crate::{assert_all_unchanged, assert_rewrites, function, one_line, program};

#[test]
fn a_pure_builtin_on_literals_folds_into_what_uses_it() {
    assert_rewrites("fold", &[("", "return (ord('a') + ORD('b')) * 2;", "Return 390")]);
    assert_eq!(one_line(&program("fold,cfg", "$a = ord('a') - 1;").functions[0]), "$a = Move 96; Return 1");
}

#[test]
fn a_call_stays_unless_its_name_and_its_arguments_are_certain() {
    assert_all_unchanged(
        "fold",
        &[("$a", "return ord($a);"), ("", "return ord('');"), ("$c", "return ord($c ? 'a' : 'b');")],
    );
    assert!(one_line(&function("fold", "namespace N; function f() { return ord('a'); }")).contains("Call"));
}

#[test]
fn a_result_that_may_be_passed_by_reference_stays_a_call() {
    for code in ["sort(ord('a'));", "g(ord('a'));"] {
        let listing = function("calls,cfg,fold", &format!("function f() {{ {code} }}")).to_string();
        assert!(listing.contains("CallForRef"), "{listing}");
    }
    let folded = r#"t0 = InitFunction "ord"; t4 = Move 97; t0 = Call.1 t0; Return t0"#;
    assert_rewrites("calls,cfg,fold", &[("", "return ord(ord('a'));", folded)]);
}
