//! Call windows and the passing of arguments.

use insta::assert_snapshot;

use crate::listing;

#[test]
fn a_nested_call_opens_at_its_argument() {
    let code = "$x = f($a, g(1), $b + 1);";
    assert_snapshot!(listing(code), @r#"
     0  t0 = InitFunction "f"
     1  t4 = SendVar.0 $a, ^t0
     2  t5 = InitFunction "g"
     3  t9 = Move 1
     4  JumpIfByRef.1 ^t0 -> 10
     5  t5 = Call.1 t5
     6  t6 = Add $b, 1
     7  t0 = Call.3 t0
     8  $x = Move t0
     9  Return 1
    10  t5 = CallForRef.1 t5
    11  t5 = SendResult.1 t5, ^t0
    12  Jump -> 6
    "#);
}

#[test]
fn an_unknown_callee_chooses_between_value_and_reference() {
    let code = "f($a[$i + 1]);";
    assert_snapshot!(listing(code), @r#"
    0  t0 = InitFunction "f"
    1  t4 = Add $i, 1
    2  JumpIfByRef.0 ^t0 -> 7
    3  t4 = GetDim $a, t4
    4  t0 = Call.1 t0
    5  Free t0
    6  Return 1
    7  t5 = DimPlace.Reference $a, t4
    8  t4 = MakeRef t5
    9  Jump -> 4
    "#);
}

#[test]
fn a_hoisted_callee_is_certain() {
    let code = "namespace N; f($a[0], $b[0], $c); function f($x, &...$y) {}";
    assert_snapshot!(listing(code), @r#"
    0  t0 = InitFunction "N\\f"
    1  t4 = GetDim $a, 0
    2  t5 = DimPlace.Reference $b, 0
    3  t5 = MakeRef t5
    4  t6 = MakeRef $c
    5  t0 = Call.3 t0
    6  Free t0
    7  Return 1
    "#);
}

#[test]
fn a_conditional_callee_is_not_certain() {
    let code = "if ($c) { function f($x) {} } f($a);";
    assert_snapshot!(listing(code), @r#"
    0  JumpIfFalse $c -> 2
    1  DeclareFunction.f1
    2  t0 = InitFunction "f"
    3  t4 = SendVar.0 $a, ^t0
    4  t0 = Call.1 t0
    5  Free t0
    6  Return 1
    "#);
}

#[test]
fn named_and_spread_arguments_travel_in_an_array() {
    let code = "f(1, ...$a, name: $b);";
    assert_snapshot!(listing(code), @r#"
     0  t0 = InitFunction "f"
     1  t4 = NewArray.3
     2  AddElement ^t4, 1
     3  AddArguments ^t4, $a
     4  JumpIfByRef.2 ^t0, "name" -> 10
     5  t5 = Move $b
     6  AddArguments ^t4, t5, "name"
     7  t0 = CallWithArray.0 t0, t4
     8  Free t0
     9  Return 1
    10  t5 = MakeRef $b
    11  Jump -> 6
    "#);
}

#[test]
fn a_new_object_waits_below_its_constructor() {
    let code = "$x = new A(1); $x->m(); A::s(...);";
    assert_snapshot!(listing(code), @r#"
     0  t0 = New "A"
     1  t1 = InitConstructor ^t0
     2  t5 = Move 1
     3  t1 = Call.1 t1
     4  Free t1
     5  $x = Move t0
     6  t0 = InitMethod $x, "m"
     7  t0 = Call.0 t0
     8  Free t0
     9  t0 = InitStaticMethod "A", "s"
    10  t0 = CallableToClosure t0
    11  Free t0
    12  Return 1
    "#);
}

#[test]
fn assert_and_the_pipe_are_calls_and_exit_is_an_opcode() {
    let code = "assert($a > 1); $x = $a |> f(...); die(1);";
    assert_snapshot!(listing(code), @r#"
     0  t0 = InitFunction "ini_get"
     1  t4 = Move "zend.assertions"
     2  t0 = Call.1 t0
     3  JumpUnlessCompare.Identical t0, "1" -> 9
     4  t0 = InitFunction "assert"
     5  t4 = Compare.Less 1, $a
     6  t5 = Move "assert($a > 1)"
     7  t0 = Call.2 t0
     8  Free t0
     9  t0 = Move $a
    10  t1 = InitFunction "f"
    11  t5 = Move t0
    12  t1 = Call.1 t1
    13  $x = Move t1
    14  Exit 1
    15  Return 1
    "#);
}
