//! Reading, writing and binding variables and their chains.

use insta::assert_snapshot;

use crate::{declared, listing};

#[test]
fn keys_and_value_are_evaluated_before_the_first_place() {
    let code = "$a[$i + 1]->p[] = $b * 2; $a[0][1] += 2; A::$p++;";
    assert_snapshot!(listing(code), @r#"
    0  t0 = Add $i, 1
    1  t1 = Mul $b, 2
    2  t2 = DimPlace.Write $a, t0
    3  t2 = PropPlace.Write t2, "p"
    4  SetDim t2, _, t1
    5  t0 = DimPlace.Update $a, 0
    6  UpdateDim.Add t0, 1, 2
    7  t0 = StaticPropPlace.Update "A", "p"
    8  Update.PreIncrement t0
    9  Return 1
    "#);
}

#[test]
fn an_array_stored_into_itself_is_copied_first() {
    let code = "$a[0][1] = $a; $a[] = $a;";
    assert_snapshot!(listing(code), @r"
    0  t0 = Move $a
    1  t1 = DimPlace.Write $a, 0
    2  SetDim t1, 1, t0
    3  SetDim $a, _, $a
    4  Return 1
    ");
}

#[test]
fn only_the_last_link_becomes_a_reference() {
    let code = "$a[0] = &$b->c[1]; $x = &f(); f()[0] = 1;";
    assert_snapshot!(listing(code), @r#"
     0  t0 = PropPlace.Write $b, "c"
     1  t0 = DimPlace.Reference t0, 1
     2  t0 = MakeRef t0
     3  t1 = DimPlace.Reference $a, 0
     4  BindRef t1, t0
     5  t0 = InitFunction "f"
     6  t0 = CallForRef.0 t0
     7  BindRef $x, t0
     8  t0 = InitFunction "f"
     9  t0 = CallForRef.0 t0
    10  SetDim t0, 0, 1
    11  Return 1
    "#);
}

#[test]
fn coalescing_assignment_evaluates_keys_once() {
    let code = "$a[$i + 1] ??= 2; $x = $b ??= 3;";
    assert_snapshot!(listing(code), @"
     0  t0 = Add $i, 1
     1  t1 = GetDimQuiet.0 $a, ^t0
     2  JumpIfType.!null t1 -> 5
     3  SetDim $a, t0, 2
     4  Jump -> 6
     5  Free t0
     6  t0 = MoveQuiet $b
     7  JumpIfType.!null ^t0 -> 11
     8  Free t0
     9  $x = Assign $b, 3
    10  Jump -> 12
    11  $x = Move t0
    12  Return 1
    ");
}

#[test]
fn a_literal_list_is_destructured_without_an_array() {
    let code = "[$a, $b] = [$b, $a];";
    assert_snapshot!(listing(code), @r"
    0  t0 = Move $b
    1  t1 = Move $a
    2  $a = Move t0
    3  $b = Move t1
    4  Return 1
    ");
}

#[test]
fn destructuring_takes_keys_gaps_and_references() {
    let code = r#"[, $a, [$b[0]]] = $c; ["k" => &$d] = $e;"#;
    assert_snapshot!(listing(code), @r#"
     0  t0 = Move $c
     1  $a = GetListItem ^t0, 1
     2  t1 = GetListItem t0, 2
     3  t2 = GetListItem t1, 0
     4  SetDim $b, 0, t2
     5  t0 = MakeRef $e
     6  t1 = DimPlace.Reference ^t0, "k"
     7  t1 = MakeRef t1
     8  BindRef $d, t1
     9  Free t0
    10  Return 1
    "#);
}

#[test]
fn globals_and_variable_variables_go_by_name() {
    let code = r#"global $g; $GLOBALS["a"] = $_GET["b"]; unset($$n, $a[0][1], $a); echo isset($$n, $a->b);"#;
    assert_snapshot!(listing(code), @r#"
     0  t0 = VariablePlace.Global "g"
     1  t0 = MakeRef t0
     2  BindRef $g, t0
     3  t0 = GetVariable.Global "_GET"
     4  t0 = GetDim t0, "b"
     5  t1 = VariablePlace.Global "a"
     6  Assign t1, t0
     7  UnsetVariable.Local $n
     8  t0 = DimPlace.Unset $a, 0
     9  UnsetDim t0, 1
    10  Unset $a
    11  t0 = GetVariableQuiet.Local $n
    12  t0 = Isset t0
    13  JumpIfFalse t0 -> 18
    14  t0 = IssetProp $a, "b"
    15  JumpIfFalse t0 -> 18
    16  t0 = Move true
    17  Jump -> 19
    18  t0 = Move false
    19  Echo t0
    20  Return 1
    "#);
}

#[test]
fn a_static_variable_is_initialised_once() {
    let code = "function f() { static $a = [], $b; }";
    assert_snapshot!(declared(code), @r"
    f1: function f()
       0  BindStatic.0 $a -> 2
       1  InitStatic.0 $a, []
       2  BindStatic.1 $b -> 4
       3  InitStatic.1 $b, null
       4  Return null
    ");
}
