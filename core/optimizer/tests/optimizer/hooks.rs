//! What the optimizer leaves alone for the sake of opcode hooks.

use jitlab_bytecode::{Function, Opcode, Ownership, TypeSet};
use jitlab_optimizer::Pipeline;

use crate::pipeline::VARIED;
use crate::{function, function_under, one_line};

fn hooked(opcodes: &[Opcode], php: &str) -> Function {
    function_under(&Pipeline::default().with_hooked(opcodes), php)
}

const SIMPLE: &str = "function f($c) { $a = 2; $b = $a + 3; if ($b > 4) { echo 'x', $b; } return $b * 2; }";

#[test]
fn a_hooked_instruction_keeps_its_operands_and_has_an_unknown_result() {
    assert_eq!(one_line(&hooked(&[], SIMPLE)), r#"Echo "x5"; Return 10"#);
    let function = hooked(&[Opcode::Add], SIMPLE);
    assert!(one_line(&function).starts_with("$a = Move 2; $b = Add $a, 3; JumpUnlessCompare"), "{function}");
    assert_eq!(function.facts[1].result, TypeSet::MIXED);
}

#[test]
fn a_hook_sees_every_variable() {
    assert_eq!(one_line(&hooked(&[Opcode::Echo], SIMPLE)), r#"$a = Move 2; $b = Move 5; Echo "x"; Echo $b; Return 10"#);
}

#[test]
fn a_hooked_branch_may_go_either_way() {
    let function =
        hooked(&[Opcode::JumpIfFalse], "function f() { $a = true; $b = 1; if ($a) { $b = 1.5; } return $b; }");
    assert_eq!(function.facts.last().unwrap().inputs[0], TypeSet::NUMBER);
}

#[test]
fn a_hooked_check_proves_nothing() {
    let php = "function g($a): int { return $a; } function f(int $a) { echo $a; return g(1); }";
    assert_eq!(hooked(&[Opcode::CheckParam], php).facts[1].inputs[0], TypeSet::MIXED);
    assert_eq!(hooked(&[Opcode::CheckReturn], php).facts.last().unwrap().inputs[0], TypeSet::MIXED);
}

#[test]
fn no_pass_adds_a_hooked_instruction_or_takes_away_one_that_can_run() {
    let php = "function f($a, int $n) {
        $two = 2; $unused = $n * $two; $copy = $n; $less = $copy < $a;
        if ($less) { echo 'a', $two, (string) 'b' . $n; } else { echo ord('a') + $n ** 2 + 0, !($a == 1); }
        return ord($a) % 4 == ord('b') ? g($a) : (int) $n;
    }";
    let count = |function: &Function, op| {
        let ownership = Ownership::of(function);
        (0..).zip(&function.code).filter(|&(pc, instr)| instr.op == op && ownership.is_reachable(pc)).count()
    };
    for &op in Opcode::ALL {
        assert_eq!(count(&hooked(&[op], php), op), count(&function("none", php), op), "{op:?}");
    }
    assert_eq!(one_line(&hooked(Opcode::ALL, VARIED)), one_line(&function("none", VARIED)));
}

#[test]
fn a_function_without_a_hooked_opcode_is_optimized_as_ever() {
    let [plain, with_hooks] = [&[][..], &[Opcode::Yield, Opcode::Pow]].map(|opcodes| hooked(opcodes, VARIED));
    assert_eq!((with_hooks.code, with_hooks.facts), (plain.code, plain.facts));
}
