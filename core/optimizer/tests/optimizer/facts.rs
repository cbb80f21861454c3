//! The `facts` pass, and so type inference.

use insta::assert_snapshot;
use jitlab_bytecode::{Bounds, Facts, Opcode, Operand, TypeSet};

use crate::{function, program};

/// The types of the slot that the last `echo` in `f` reads.
fn echoed(params: &str, body: &str) -> String {
    let function = function("facts", &format!("function f({params}) {{ {body} }}"));
    let pc = function.code.iter().rposition(|instr| instr.op == Opcode::Echo).unwrap();
    function.facts[pc].inputs[0].to_string()
}

#[track_caller]
fn assert_echoed(cases: &[(&str, &str, &str)]) {
    for (params, body, expected) in cases {
        assert_eq!(echoed(params, body), *expected, "f({params}) {{ {body} }}");
    }
}

#[test]
fn facts_describe_inputs_results_and_overwritten_variables() {
    let function = function("facts", "function f(float $x) { $s = 0; while ($s < 9) { $s = $s + $x; } return $s; }");
    let lines = function.code.iter().zip(&function.facts).map(|(instr, facts)| {
        let inputs = instr.inputs().into_iter().zip(facts.inputs).filter(|(operand, _)| *operand != Operand::None);
        let inputs: Vec<_> = inputs.map(|(_, types)| types.to_string()).collect();
        let store = match instr.dst {
            Operand::Var(_) => format!(" gives {} over {}", facts.result, facts.overwritten),
            _ => String::new(),
        };
        format!("{}  ; {}{store}\n", function.display_instr(instr), inputs.join(", "))
    });
    assert_snapshot!(lines.collect::<String>(), @"
    CheckParam $x  ; mixed
    $s = Move 0  ; int gives int over undef
    JumpUnlessCompare.Less $s, 9 -> 5  ; int, int
    $s = Add $s, $x  ; int|float, float gives float over int|float
    JumpIfCompare.Less $s, 9 -> 3  ; float, int
    Return $s  ; float
    ");
}

#[test]
fn operators_give_every_type_they_can() {
    assert_echoed(&[
        ("int $a", "echo $a + 1;", "int|float"),
        ("int $a", "$a++; echo $a;", "int|float"),
        ("int $a", "echo $a++;", "int"),
        ("int $a", "echo $a & 1;", "int"),
        ("$a", "echo $a * 1.0;", "float"),
        ("$a, $b", "echo $a + $b;", "int|float|array"),
        ("$a, $b", "echo $a ^ $b;", "int|string"),
        ("string $a", "$a++; echo $a;", "int|float|string"),
        ("string $a", "echo $a[0];", "string"),
        ("array $a", "foreach ($a as $k => $v) { echo $k; }", "int|string"),
        ("iterable $a", "foreach ($a as $k => $v) { echo $k; }", "mixed"),
        ("", "echo ord('a');", "int"),
    ]);
}

#[test]
fn parameters_have_their_declared_types_once_checked() {
    assert_echoed(&[
        ("float $a", "echo $a;", "float"),
        ("float $a = 1", "echo $a;", "float"),
        ("int $a = null", "echo $a;", "null|int"),
        ("$a = 1", "echo $a;", "mixed"),
        ("callable $a", "echo $a;", "string|array|object"),
        ("int ...$a", "echo $a;", "array"),
    ]);
}

#[test]
fn a_reference_stays_one_until_it_is_unset() {
    assert_echoed(&[
        ("int &$a", "$a = 1; echo $a;", "mixed|ref"),
        ("", "$a = 1; g($a); $a = 2; echo $a;", "mixed|ref"),
        ("", "$a = []; sort($a); echo $a;", "mixed|ref"),
        ("", "$a = 'a'; ord($a); echo $a;", "string"),
        ("", "static $a = 1; echo $a;", "mixed|undef|ref"),
        ("$c", "$a = 1; foreach ($c as &$a) {} echo $a;", "mixed|ref"),
        ("$c", "$a = []; foreach ($a as &$v) {} echo $a;", "mixed|ref"),
        ("&$a", "echo $a++;", "mixed"),
        ("&$a", "unset($a); $a = 1; echo $a;", "int"),
    ]);
}

#[test]
fn writing_an_element_can_change_a_variables_type() {
    assert_echoed(&[
        ("", "$a[] = 1; echo $a;", "array"),
        ("?string $a", "$a[0] = 'x'; echo $a;", "string|array"),
        ("false|array $a", "$a[0][1] = 1; echo $a;", "array"),
        ("?array $a", "unset($a[0][1]); echo $a;", "null|array"),
    ]);
}

#[test]
fn a_loop_that_never_runs_assigns_nothing() {
    assert_echoed(&[
        ("$c", "foreach ($c as $v) {} echo $v;", "mixed|undef"),
        ("$c", "foreach ($c as $v) { echo $v; }", "mixed"),
    ]);
}

#[test]
fn a_type_test_narrows_a_variable_but_not_a_reference() {
    assert_echoed(&[
        ("$a", "if (is_int($a)) { echo $a; }", "int"),
        ("?int $a", "if ($a === null) { $a = 0; } echo $a;", "int"),
        ("?int $a", "echo $a ?? 1.5;", "int|float"),
        ("&$a", "if (is_int($a)) { echo $a; }", "mixed|ref"),
    ]);
}

#[test]
fn a_handler_sees_variables_before_and_after_each_instruction() {
    assert_echoed(&[
        ("", "$a = 1; try { $a = 'x' . g(); $a = 1.5; } catch (E) { echo $a; }", "int|float|string"),
        ("", "try { $a[g()] = 1; } catch (E) { echo $a; }", "undef|null|array"),
        (
            "",
            "$a = 1; try { try { $a = ''; yield; } catch (E) { $a = 1.5; } } finally { echo $a; }",
            "int|float|string",
        ),
    ]);
}

#[test]
fn nothing_is_known_of_variables_that_can_be_reached_by_name() {
    assert_eq!(echoed("$c", "$a = 1; extract($c); echo $a;"), TypeSet::all().to_string());
    let main = &program("facts", "$a = 1; echo $a;").functions[0];
    assert_eq!(main.facts[1].inputs[0], TypeSet::all());
}

#[test]
fn code_that_never_runs_has_unknown_facts() {
    let function = function("facts", "function f() { $a = false; if ($a) { echo $a; } }");
    let pc = function.code.iter().position(|instr| instr.op == Opcode::Echo).unwrap();
    assert_eq!(function.facts[pc], Facts::UNKNOWN);
}

#[test]
fn a_counter_below_an_int_cannot_overflow() {
    let stepped = |params: &str, test: &str| {
        let function = function("facts", &format!("function f({params}) {{ for ($i = 0; {test}; $i++) {{ g(); }} }}"));
        let facts = function.facts[function.code.iter().position(|instr| instr.op == Opcode::Update).unwrap()];
        (facts.inputs[0], facts.bounds[0])
    };
    assert_eq!(stepped("int $n", "$i < $n"), (TypeSet::INT, Bounds::NON_NEGATIVE));
    assert_eq!(stepped("", "$i <= 63"), (TypeSet::INT, Bounds::NON_NEGATIVE | Bounds::SHIFT_COUNT));
    assert_eq!(stepped("int $n", "$i <= $n").0, TypeSet::NUMBER);
    assert_eq!(stepped("float $n", "$i < $n").0, TypeSet::NUMBER);
}
