//! Operators, conditions and constant folding.

use insta::assert_snapshot;

use crate::listing;

#[test]
fn a_result_goes_straight_to_its_variable() {
    let code = "$x = $a + $b * $c; $x += 2; $x++; $y = $x--; -$y;";
    assert_snapshot!(listing(code), @r"
    0  t0 = Mul $b, $c
    1  $x = Add $a, t0
    2  $x = Add $x, 2
    3  Update.PreIncrement $x
    4  $y = Update.PostDecrement $x
    5  Mul $y, -1
    6  Return 1
    ");
}

#[test]
fn a_constant_moves_right_only_where_php_moves_it() {
    let code = "$x = 2 * $a; $x = 2 + $a; $x = 2 == $a; $x = 2 > $a;";
    assert_snapshot!(listing(code), @r"
    0  $x = Mul $a, 2
    1  $x = Add 2, $a
    2  $x = Compare.Equal $a, 2
    3  $x = Compare.Less $a, 2
    4  Return 1
    ");
}

#[test]
fn fixed_values_fold() {
    let code = r#"echo -1, 1 << 4, 7 / 2, PHP_INT_MAX + 1, A::class . 1, 0.0, -0.0, ["7" => 1, 2, 7 => [true]];"#;
    assert_snapshot!(listing(code), @r#"
    0  Echo -1
    1  Echo 16
    2  Echo 3.5
    3  Echo 9.223372036854776e18
    4  Echo "A1"
    5  Echo 0.0
    6  Echo -0.0
    7  Echo [7 => [true], 8 => 2]
    8  Return 1
    "#);
}

#[test]
fn what_may_throw_or_depend_on_settings_does_not_fold() {
    let code = r#"echo 1 / 0, 1 << -1, 1.5 . "", [PHP_INT_MAX => 1, 2];"#;
    assert_snapshot!(listing(code), @r"
     0  t0 = Div 1, 0
     1  Echo t0
     2  t0 = Shl 1, -1
     3  Echo t0
     4  t0 = Cast.String 1.5
     5  Echo t0
     6  t0 = NewArray.2
     7  AddElement ^t0, 1, 9223372036854775807
     8  AddElement ^t0, 2
     9  Echo t0
    10  Return 1
    ");
}

#[test]
fn a_namespace_may_shadow_built_in_names() {
    let code = r"namespace N; use function strlen; echo PHP_INT_MAX, \PHP_INT_SIZE, count($a), \count($a), strlen($a);";
    assert_snapshot!(listing(code), @r#"
     0  t0 = GetConstant "N\\PHP_INT_MAX", "PHP_INT_MAX"
     1  Echo t0
     2  Echo 8
     3  t0 = InitFunction "N\\count", "count"
     4  t4 = SendVar.0 $a, ^t0
     5  t0 = Call.1 t0
     6  Echo t0
     7  t0 = Count $a
     8  Echo t0
     9  t0 = Strlen $a
    10  Echo t0
    11  Return 1
    "#);
}

#[test]
fn strings_append_to_one_temporary() {
    let code = r#"$s = "a $b c {$d[0]}"; $s = $a . "x" . "y" . 1; $s = "$a";"#;
    assert_snapshot!(listing(code), @r#"
    0  t0 = Concat "a ", $b
    1  t0 = Concat t0, " c "
    2  t1 = GetDim $d, 0
    3  $s = Concat t0, t1
    4  $s = Concat $a, "xy1"
    5  $s = Cast.String $a
    6  Return 1
    "#);
}

#[test]
fn conditions_make_no_booleans() {
    let code = "if ($a < $b && !($c === null || is_int($d)) && !empty($e)) echo 1;";
    assert_snapshot!(listing(code), @r"
    0  JumpUnlessCompare.Less $a, $b -> 6
    1  JumpIfType.null $c -> 6
    2  JumpIfType.int $d -> 6
    3  t0 = MoveQuiet $e
    4  JumpIfFalse t0 -> 6
    5  Echo 1
    6  Return 1
    ");
}

#[test]
fn an_assignment_in_a_condition_is_read_in_place() {
    let code = "if (($x = $a[0]) !== false) echo ($y = 1) + ($y = 2);";
    assert_snapshot!(listing(code), @r"
    0  $x = GetDim $a, 0
    1  JumpIfType.false $x -> 7
    2  $y = Move 1
    3  t0 = Move $y
    4  $y = Move 2
    5  t0 = Add t0, $y
    6  Echo t0
    7  Return 1
    ");
}

#[test]
fn logical_operators_give_booleans_only_when_asked() {
    let code = "$x = $a && $b; $a or print 1; $x = ($a xor $b);";
    assert_snapshot!(listing(code), @r"
     0  JumpIfFalse $a -> 4
     1  JumpIfFalse $b -> 4
     2  $x = Move true
     3  Jump -> 5
     4  $x = Move false
     5  JumpIfTrue $a -> 7
     6  Echo 1
     7  t0 = Not $a
     8  t1 = Not $b
     9  $x = Compare.NotIdentical t0, t1
    10  Return 1
    ");
}

#[test]
fn coalescing_fetches_quietly() {
    let code = "$x = $a[1]->b ?? 2; $x = $a ?: 3;";
    assert_snapshot!(listing(code), @r#"
     0  t0 = GetDimQuiet.0 $a, 1
     1  t0 = GetPropQuiet.0 t0, "b"
     2  JumpIfType.!null ^t0 -> 5
     3  Free t0
     4  t0 = Move 2
     5  $x = Move t0
     6  t0 = Move $a
     7  JumpIfTrue ^t0 -> 10
     8  Free t0
     9  t0 = Move 3
    10  $x = Move t0
    11  Return 1
    "#);
}

#[test]
fn nullsafe_skips_the_rest_of_the_chain() {
    let code = "$x = $a?->b->c($d)?->e; $x = isset($a?->b);";
    assert_snapshot!(listing(code), @r#"
     0  t0 = Move $a
     1  JumpIfType.null ^t0 -> 8
     2  t0 = GetProp t0, "b"
     3  t0 = InitMethod t0, "c"
     4  t4 = SendVar.0 $d, ^t0
     5  t0 = Call.1 t0
     6  JumpIfType.null ^t0 -> 8
     7  t0 = GetProp t0, "e"
     8  $x = Move t0
     9  t0 = MoveQuiet $a
    10  JumpIfType.null ^t0 -> 12
    11  t0 = IssetProp t0, "b"
    12  $x = Cast.Bool t0
    13  Return 1
    "#);
}

#[test]
fn match_frees_its_subject_before_an_arm_runs() {
    let code = "$x = match ($a[0]) { 1, null => 2 }; $x = match (true) { $a < 1 => 3, default => 4 };";
    assert_snapshot!(listing(code), @r"
     0  t0 = GetDim $a, 0
     1  JumpIfCompare.Identical ^t0, 1 -> 4
     2  JumpIfType.null ^t0 -> 4
     3  MatchError t0
     4  Free t0
     5  $x = Move 2
     6  JumpUnlessCompare.Less $a, 1 -> 9
     7  $x = Move 3
     8  Jump -> 10
     9  $x = Move 4
    10  Return 1
    ");
}

#[test]
fn silence_ends_before_the_assignment() {
    let code = "$x = @$a[0];";
    assert_snapshot!(listing(code), @r"
    0  t0 = BeginSilence
    1  t1 = GetDim $a, 0
    2  EndSilence t0
    3  $x = Move t1
    4  Return 1
    ");
}

#[test]
fn arrays_are_built_in_order() {
    let code = "$x = [$a, $k => &$b, ...$c];";
    assert_snapshot!(listing(code), @r"
    0  t0 = NewArray.3
    1  AddElement ^t0, $a
    2  t1 = MakeRef $b
    3  AddElement ^t0, t1, $k
    4  AddSpread ^t0, $c
    5  $x = Move t0
    6  Return 1
    ");
}
