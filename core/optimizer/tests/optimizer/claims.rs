//! Ranges, the contents of arrays, classes and the results of calls, as claims show them.

use jitlab_bytecode::{Opcode, TypeSet};
use jitlab_optimizer::{Claim, Pipeline};

use crate::{FewBuiltins, program_under};

/// The claim about what the last `echo` of the program reads.
fn echoed_under(pipeline: &Pipeline, php: &str) -> Claim {
    let program = program_under(pipeline, php);
    let claims = pipeline.claims(&program, &FewBuiltins::new()).into_iter().flatten();
    let instrs = program.functions.iter().flat_map(|function| &function.code);
    let (_, claims) = instrs.zip(claims).filter(|(instr, _)| instr.op == Opcode::Echo).last().unwrap();
    claims.inputs[0].clone()
}

fn echoed(php: &str) -> String {
    echoed_under(&Pipeline::parse("facts").unwrap(), php).to_string()
}

#[track_caller]
fn assert_echoed(cases: &[(&str, &str, &str)]) {
    for (params, body, expected) in cases {
        assert_eq!(echoed(&format!("function f({params}) {{ {body} }}")), *expected, "f({params}) {{ {body} }}");
    }
}

#[test]
fn operators_bound_their_results() {
    assert_echoed(&[
        ("$a", "echo ((int) $a & 255) * 2 - 1;", "int[-1..509]"),
        ("$a", "echo $a % 10;", "int[-9..9]"),
        ("$a", "echo $a >> 60;", "int[-8..7]"),
        ("$a", "echo ord($a) << 8 | ord($a);", "int[0..65535]"),
        ("$a, $b", "echo $a <=> $b;", "int[-1..1]"),
        ("$a", "echo count($a);", "int"),
        ("int $a", "echo ($a & PHP_INT_MAX) + 1;", "float|int[1..]"),
    ]);
}

#[test]
fn a_comparison_with_an_int_narrows_a_range() {
    assert_echoed(&[
        ("int $a", "if ($a > 0 && $a <= 9) { echo $a; }", "int[1..9]"),
        ("int $a", "if ($a < 5) { return; } echo $a;", "int[5..]"),
        ("int $a", "if ($a < 5.5) { echo $a; }", "int"),
        ("", "for ($i = 0; $i < 100; $i += 3) { echo $i; }", "int[0..99]"),
        ("", "for ($i = 9; $i >= 0; $i--) { g(); } echo $i;", "int[-1]"),
        ("", "$h = 0; while (g()) { $h = ($h * 31 + 7) % 1000; } echo $h;", "int[0..999]"),
    ]);
}

#[test]
fn a_limit_that_runs_ahead_of_its_counter_still_lets_inference_end() {
    assert_echoed(&[("", "$i = 0; do { echo $i; $i++; $j = $i + 2; } while ($i < $j);", "float|int[0..]")]);
}

#[test]
fn an_array_holds_what_was_written_to_it() {
    assert_echoed(&[
        ("float $x", "$a = [1, $x]; echo $a;", "array<int, int|float>"),
        ("int $n", "$a['k'] = $n; $a[] = 'v'; echo $a;", "array<int|string, int|string>"),
        ("string $k", "$a = [$k => 1]; echo $a;", "array<int|string, int>"),
        ("int $n", "$a = [1.5]; echo $a[$n];", "null|float"),
        ("float $x", "foreach ([$x, ...[1]] as $v) { echo $v; }", "int|float"),
        ("int ...$a", "echo $a;", "array<int|string, int>"),
    ]);
}

#[test]
fn an_element_that_may_be_a_reference_may_be_anything() {
    assert_echoed(&[
        ("", "$a = [1]; $b = &$a[0]; $a[0] = 2; echo $a;", "array<int, mixed>"),
        ("", "$b = 1; $a = [&$b]; echo $a;", "array<int, mixed>"),
        ("", "$a = [1]; g($a[0]); echo $a;", "array<int, mixed>"),
    ]);
    let spread = "function f() { $a = [1]; g(...$a); echo $a; }";
    assert!(echoed_under(&Pipeline::default(), spread).is_trivial());
}

#[test]
fn a_class_is_known_from_new_and_from_a_declared_type() {
    assert_echoed(&[
        ("", "echo clone new A;", "object<=A>"),
        ("?A $a", "echo $a;", "null|object<A>"),
        ("A $a, $c", "echo $c ? $a : new A;", "object<A>"),
        ("$c", "echo $c ? new A : new B;", "object"),
        ("A|callable $a", "echo $a;", "string|array|object"),
    ]);
}

#[test]
fn what_a_function_returns_reaches_its_callers() {
    let through =
        |callee: &str| echoed(&format!("function f() {{ echo g(); }} function g() {{ return h(); }} {callee}"));
    assert_eq!(through("function h() { return c() ? 1 : 5; }"), "int[1..5]");
    assert_eq!(through("function h() { yield; }"), "object<=Generator>");
    assert_eq!(through("function h(): float { return g(); }"), "float");
    assert_eq!(through("function h() { return g(); }"), "mixed");
    assert_eq!(through("function &h(): int { return $GLOBALS['a']; }"), "mixed");
}

#[test]
fn a_planted_rule_reaches_the_claims() {
    let pipeline =
        Pipeline::default().with_planted_rule(Opcode::Add, || Claim { types: TypeSet::INT, ..Claim::ANYTHING });
    let php = "function f(int $a) { echo $a + 1; }";
    assert_eq!(echoed_under(&pipeline, php).types, TypeSet::INT);
    assert_eq!(echoed_under(&Pipeline::default(), php).types, TypeSet::NUMBER);
}
