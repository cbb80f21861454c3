//! Functions, closures and classes.

use insta::assert_snapshot;

use crate::{declared, program};

#[test]
fn the_prologue_runs_defaults_checks_captures_then_suspends() {
    let code = "function (int $a, float $b = 1, ...$c) use ($d): Generator { $x = yield $a => $d; return 1; };";
    assert_snapshot!(declared(code), @r"
    f1: function {closure:/app/test.php:1}(int $a, float $b?, ...$c): Generator [generator closure]
       0  CheckParam $a
       1  JumpIfPassed $b -> 3
       2  $b = Move 1
       3  CheckParam $b
       4  LoadCapture.0 $d
       5  StartGenerator
       6  $x = Yield $d, $a
       7  Return 1
    ");
}

#[test]
fn a_result_is_checked_unless_it_evidently_fits() {
    let code = "function f($a): ?int { if ($a) return $a < 1 ? null : $a; }";
    assert_snapshot!(declared(code), @r"
    f1: function f($a): ?int
       0  JumpIfFalse $a -> 5
       1  JumpUnlessCompare.Less $a, 1 -> 3
       2  Return null
       3  t0 = CheckReturn $a
       4  Return t0
       5  CheckReturn
       6  Return null
    ");
}

#[test]
fn a_function_that_returns_by_reference_makes_one() {
    let code = "function &f($a) { return $a[0]; }";
    assert_snapshot!(declared(code), @r"
    f1: function f($a) [returns_ref]
       0  t0 = DimPlace.Reference $a, 0
       1  t0 = MakeRef t0
       2  Return t0
    ");
}

#[test]
fn an_arrow_function_captures_what_it_and_its_closures_mention() {
    let code = "fn($a) => fn() => $a + $b;";
    assert_snapshot!(program(code), @r"
    f0: function {main}() [top_level dynamic_variables]
       0  t0 = MakeClosure.f1
       1  CaptureQuiet.0 ^t0, $b
       2  Free t0
       3  Return 1
    f1: function {closure:/app/test.php:1}($a) [closure]
       0  LoadCapture.0 $b
       1  t0 = MakeClosure.f2
       2  CaptureQuiet.0 ^t0, $a
       3  CaptureQuiet.1 ^t0, $b
       4  Return t0
    f2: function {closure:{closure:/app/test.php:1}:1}() [closure]
       0  LoadCapture.0 $a
       1  LoadCapture.1 $b
       2  t0 = Add $a, $b
       3  Return t0
    ");
}

#[test]
fn types_read_as_php_prints_them() {
    let code =
        r"namespace N; use X\Y; function f(null|int|Y\Z|string $a, ?iterable $b, (A&B)|false $c, A $d = null) {}";
    assert_snapshot!(declared(code), @r"
    f1: function N\f(X\Y\Z|string|int|null $a, Traversable|array|null $b, (N\A&N\B)|false $c, ?N\A $d?)
       0  CheckParam $a
       1  CheckParam $b
       2  CheckParam $c
       3  JumpIfPassed $d -> 5
       4  $d = Move null
       5  CheckParam $d
       6  Return null
    ");
}

#[test]
fn members_keep_literals_and_defer_the_rest() {
    let code = "#[AllowDynamicProperties] class A extends B { const X = 1, Y = [self::X, B::Z]; public float $f = self::X; function __construct(private(set) int $p) {} }";
    assert_snapshot!(declared(code), @r#"
    f1: function {constant}() [static constant_expression]
       0  t0 = NewArray.2
       1  AddElement ^t0, 1
       2  t1 = GetClassConstant "B", "Z"
       3  AddElement ^t0, t1
       4  Return t0
    f2: function __construct(int $p)
       0  CheckParam $p
       1  SetProp $this, "p", $p
       2  Return null
    c0: Class A extends B [allow_dynamic_properties]
          Public const X = 1
          Public const Y = f1
          Public float $f = 1.0
          Public [promoted] Private(set) int $p
          Public method f2
    "#);
}

#[test]
fn a_trait_asks_its_user_for_the_class_name() {
    let code = "trait T { function m() { echo __CLASS__, __TRAIT__, __METHOD__; } } enum E: int { use T { m as private n; } case A = 1; }";
    assert_snapshot!(declared(code), @r#"
    f1: function m()
       0  t0 = GetClassName "self"
       1  Echo t0
       2  Echo "T"
       3  Echo "T::m"
       4  Return null
    c0: Trait T
          Public method f1
    c1: Enum E: int uses T [final]
          m as Private n
          Public [case] const A = 1
    "#);
}

#[test]
fn only_unconditional_classes_without_interfaces_are_hoisted() {
    let program = program(
        "class A extends P {} class B implements I {} enum C {} class D { function __toString() {} } if ($x) { class E {} }",
    );
    assert_eq!(program.hoisted_classes, [jitlab_bytecode::ClassId(0)]);
}

#[test]
fn a_closure_in_code_that_is_copied_is_compiled_once() {
    let program = program("try { f(); } finally { while (g(fn() => new class {})); }");
    assert_eq!((program.functions.len(), program.classes.len()), (2, 1));
}
