//! Loops, jumps and exception handlers.

use insta::assert_snapshot;

use crate::listing;

#[test]
fn a_loop_tests_at_its_bottom() {
    let code = "for ($i = 0; $i < $n; $i++) { if ($a) continue; if ($b) break; echo $i; }";
    assert_snapshot!(listing(code), @r"
    0  $i = Move 0
    1  JumpUnlessCompare.Less $i, $n -> 7
    2  JumpIfTrue $a -> 5
    3  JumpIfTrue $b -> 7
    4  Echo $i
    5  Update.PreIncrement $i
    6  JumpIfCompare.Less $i, $n -> 2
    7  Return 1
    ");
}

#[test]
fn foreach_assigns_the_value_before_the_key() {
    let code = "foreach ($a as $k => $v) {} foreach ($a as $k => &$v) {}";
    assert_snapshot!(listing(code), @"
     0  t0 = IterInit $a
     1  $v = IterNext ^t0 -> 4
     2  $k = IterKey ^t0
     3  Jump -> 1
     4  Free t0
     5  JumpIfType.null|false|true|int|float|string|resource $a -> 15
     6  t0 = MakeRef $a
     7  t0 = IterInitRef t0
     8  t2 = IterNextRef ^t0 -> 13
     9  t3 = IterKey ^t0
    10  BindRef $v, t2
    11  $k = Move t3
    12  Jump -> 8
    13  Free t0
    14  Return 1
    15  t0 = MoveQuiet $a
    16  Jump -> 7
    ");
}

#[test]
fn leaving_inner_loops_frees_what_they_hold() {
    let code = "foreach ($a as $b) foreach ($b as $c) switch ($c[0]) { case 1: continue 3; case 2: goto out; default: return $c; } out:";
    assert_snapshot!(listing(code), @r"
     0  t0 = IterInit $a
     1  $b = IterNext ^t0 -> 21
     2  t2 = IterInit $b
     3  $c = IterNext ^t2 -> 19
     4  t4 = GetDim $c, 0
     5  JumpIfCompare.Equal ^t4, 1 -> 8
     6  JumpIfCompare.Equal ^t4, 2 -> 11
     7  Jump -> 15
     8  Free t4
     9  Free t2
    10  Jump -> 1
    11  Free t4
    12  Free t2
    13  Free t0
    14  Jump -> 22
    15  Free t4
    16  Free t2
    17  Free t0
    18  Return $c
    19  Free t2
    20  Jump -> 1
    21  Free t0
    22  Return 1
    ");
}

#[test]
fn an_exception_that_fits_no_catch_is_thrown_again() {
    let code = "try { echo $a; } catch (A | B $e) { echo 1; } catch (C) {}";
    assert_snapshot!(listing(code), @r#"
     0  Echo $a
     1  Jump -> 14
     2  t1 = InstanceOf ^t0, "A"
     3  JumpIfTrue t1 -> 6
     4  t1 = InstanceOf ^t0, "B"
     5  JumpIfFalse t1 -> 9
     6  $e = Move t0
     7  Echo 1
     8  Jump -> 14
     9  t1 = InstanceOf ^t0, "C"
    10  JumpIfFalse t1 -> 13
    11  Free t0
    12  Jump -> 14
    13  Rethrow t0
    14  Return 1
        Catch 0..1 -> 2 in t0
    "#);
}

#[test]
fn finally_is_copied_outside_the_ranges_it_leaves() {
    let code = "foreach ($a as $v) try { if ($v) return $v; echo 1; } finally { echo 2; }";
    assert_snapshot!(listing(code), @r"
     0  t0 = IterInit $a
     1  $v = IterNext ^t0 -> 14
     2  JumpIfFalse $v -> 7
     3  t2 = Move $v
     4  Echo 2
     5  Free t0
     6  Return t2
     7  Echo 1
     8  Echo 2
     9  Jump -> 1
    10  Echo 2
    11  Rethrow t2
    12  ChainException ^t3, t2
    13  Rethrow t3
    14  Free t0
    15  Return 1
        Finally 10..11 -> 12 in t3
        Finally 2..4 -> 10 in t2
        Finally 7..8 -> 10 in t2
    ");
}

#[test]
fn returning_from_finally_frees_what_was_waiting() {
    let code = "try { return $a; } finally { return 2; }";
    assert_snapshot!(listing(code), @r"
    0  t0 = Move $a
    1  Free t0
    2  Return 2
    3  Free t0
    4  Return 2
       Finally 0..1 -> 3 in t0
    ");
}

#[test]
fn each_copy_of_finally_has_its_own_labels() {
    let code = "try { echo 1; } finally { again: if ($a) goto again; }";
    assert_snapshot!(listing(code), @r"
    0  Echo 1
    1  JumpIfFalse $a -> 7
    2  Jump -> 1
    3  JumpIfTrue $a -> 3
    4  Rethrow t0
    5  ChainException ^t1, t0
    6  Rethrow t1
    7  Return 1
       Finally 3..4 -> 5 in t1
       Finally 0..1 -> 3 in t0
    ");
}
