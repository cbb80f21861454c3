//! The `cfg` pass.

use insta::assert_snapshot;

use crate::{assert_rewrites, optimized};

#[test]
fn chains_of_jumps_are_threaded() {
    let php = "function f($a) { if ($a) goto x; echo 1; x: goto y; echo 2; y: goto z; echo 3; z: echo 4; }";
    assert_snapshot!(optimized("cfg", php), @"
    function f($a)
       0  JumpIfTrue $a -> 2
       1  Echo 1
       2  Echo 4
       3  Return null
    ");
}

#[test]
fn a_cycle_of_jumps_stays_an_endless_loop() {
    assert_snapshot!(optimized("cfg", "function f() { x: goto y; z: goto x; y: goto z; }"), @"
    function f()
       0  Jump -> 0
    ");
}

#[test]
fn a_branch_over_a_jump_keeps_its_comparison_when_it_is_inverted() {
    let php = "function f($a, $b) { if ($a < $b) goto x; echo 1; x: echo 2; }";
    assert_snapshot!(optimized("cfg", php), @"
    function f($a, $b)
       0  JumpIfCompare.Less $a, $b -> 2
       1  Echo 1
       2  Echo 2
       3  Return null
    ");
}

#[test]
fn a_jump_that_others_reach_is_not_merged_into_the_branch_before_it() {
    let php = "function f($a) { if ($a) { x: goto x; } echo 1; }";
    assert_snapshot!(optimized("cfg", php), @"
    function f($a)
       0  JumpIfFalse $a -> 2
       1  Jump -> 1
       2  Echo 1
       3  Return null
    ");
}

#[test]
fn a_constant_branch_takes_the_dead_arm_with_it() {
    let php = "function f() { $a = '0'; if ($a) { echo 1; } else { echo 2; } }";
    assert_snapshot!(optimized("sccp", php), @r#"
    function f()
       0  $a = Move "0"
       1  Echo 2
       2  Return null
    "#);
}

#[test]
fn an_empty_try_loses_its_catch() {
    let php = "function f() { try { $a = 1; } catch (E) { echo 1; } echo 2; }";
    assert_snapshot!(optimized("dce", php), @"
    function f()
       0  Echo 2
       1  Return null
    ");
}

#[test]
fn handlers_follow_their_code_when_it_moves() {
    let php = "function f($b) { $a = 1; try { $a = 2; echo $b; } finally { echo 3; } }";
    assert_snapshot!(optimized("dce", php), @"
    function f($b)
       0  Echo $b
       1  Echo 3
       2  Return null
       3  Echo 3
       4  Rethrow t0
       5  ChainException ^t1, t0
       6  Rethrow t1
          Finally 3..4 -> 5 in t1
          Finally 0..1 -> 3 in t0
    ");
}

#[test]
fn adjacent_echoes_become_one_and_a_shared_literal_stays_as_it_was() {
    assert_rewrites(
        "cfg",
        &[
            ("", "echo 'a'; echo 1, 'b'; return 'a';", r#"Echo "a1b"; Return "a""#),
            ("", "echo 'a', 0.5;", r#"Echo "a"; Echo 0.5; Return null"#),
            ("$c", "if ($c) { echo 'a'; } echo 'b';", r#"JumpIfFalse $c -> 2; Echo "a"; Echo "b"; Return null"#),
        ],
    );
}

#[test]
fn a_block_with_one_way_in_joins_the_block_before_it() {
    assert_rewrites(
        "cfg",
        &[(
            "$a, $b, $c",
            "echo $a; goto y; x: echo $c; return; y: echo $b; goto x;",
            "Echo $a; Echo $b; Echo $c; Return null",
        )],
    );
}

#[test]
fn a_block_does_not_move_into_a_try() {
    let php = "function f($a, $b) { try { echo $a; goto x; } catch (E) { return; } x: echo $b; }";
    let function = crate::function("cfg", php);
    let echo = function.code.iter().rposition(|instr| instr.op == jitlab_bytecode::Opcode::Echo).unwrap();
    assert_eq!(function.handlers_at(echo as u32).count(), 0);
}
