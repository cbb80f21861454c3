//! The `compact` pass.

use crate::{function, one_line};

#[test]
fn literals_that_a_program_can_tell_apart_are_kept_once_each() {
    let php = "function f($g) { $a = 0.0; $b = 0; return [$g, $a, -$a, $b, $a, $b, $b + 0]; }";
    let function = function("sccp,dce,cfg,compact", php);
    let mut literals: Vec<_> = function.literals.iter().map(ToString::to_string).collect();
    literals.sort();
    assert_eq!(literals, ["-0.0", "0", "0.0"]);
}

#[test]
fn the_frame_loses_the_temporaries_that_nothing_uses() {
    let php = "function f($a) { if (ord('a') < g($a)) { return 1; } }";
    let [before, after] = ["fold,sccp,cfg", "fold,sccp,cfg,compact"].map(|passes| function(passes, php));
    assert_eq!((before.temp_count, after.temp_count), (6, 5));
    assert!(one_line(&after).starts_with(r#"t0 = InitFunction "g"; t4 = SendVar.0 $a, ^t0; t0 = Call.1 t0;"#));
}
