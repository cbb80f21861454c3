//! Checks SSA and inference against a plain data-flow analysis, on random tangles of `goto`, loops and `try`.

use fastrand::Rng;
use jitlab_bytecode::{Function, Opcode, Operand, Pc, TypeSet};

use crate::function;

const VARIABLES: usize = 3;
const LABELS: usize = 4;

/// No condition in it can be decided, so every path in its code can run.
pub fn random_function(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let parts: String = (0..LABELS).map(|label| format!("l{label}: {}\n", statements(&mut random, 3, true))).collect();
    format!("function f() {{\n{parts}}}")
}

fn statements(random: &mut Rng, depth: u32, may_leave: bool) -> String {
    (0..random.usize(1..4)).map(|_| statement(random, depth, may_leave)).collect()
}

fn statement(random: &mut Rng, depth: u32, may_leave: bool) -> String {
    let variable = format!("$v{}", random.usize(..VARIABLES));
    let choice = random.usize(..if depth == 0 { 8 } else { 13 });
    let mut nested = |may_leave| statements(random, depth - 1, may_leave);
    match choice {
        0..=2 => format!("{variable} = {};", random.choice(["1", "1.5", "'s'", "[]", "true", "false"]).unwrap()),
        3 => format!("unset({variable});"),
        4 if may_leave => format!("if (c()) goto l{};", random.usize(..LABELS)),
        5 => format!("if (c()) return {variable};"),
        8 => format!("if (c()) {{ {} }} else {{ {} }}", nested(may_leave), nested(may_leave)),
        9 => format!("while (c()) {{ {} }}", nested(may_leave)),
        10 => format!("foreach (c() as {variable}) {{ {} }}", nested(may_leave)),
        11 => format!("try {{ {} }} catch (E) {{ {} }}", nested(may_leave), nested(may_leave)),
        12 => format!("try {{ {} }} finally {{ {} }}", nested(may_leave), statements(random, 0, false)),
        _ => format!("echo {variable};"),
    }
}

/// The types of every variable before every instruction, found one path at a time.
fn types_by_search(function: &Function) -> Vec<[TypeSet; VARIABLES]> {
    let mut before = vec![[TypeSet::empty(); VARIABLES]; function.code.len()];
    let mut work: Vec<(Pc, usize, TypeSet)> = (0..VARIABLES).map(|variable| (0, variable, TypeSet::UNDEF)).collect();
    while let Some((pc, variable, old)) = work.pop() {
        let seen = &mut before[pc as usize][variable];
        if seen.contains(old) {
            continue;
        }
        *seen |= old;
        let (instr, this) = (&function.code[pc as usize], Operand::Var(variable as u32));
        let new = match instr.op {
            Opcode::Unset if instr.a == this => TypeSet::UNDEF,
            _ if instr.dst == this => function.literal(instr.a).map_or(TypeSet::MIXED, TypeSet::of),
            _ => old,
        };
        let thrown = if (old | new).contains(TypeSet::UNDEF) { old | new | TypeSet::NULL } else { old | new };
        work.extend(function.handlers_at(pc).map(|handler| (handler.target, variable, thrown)));
        work.extend(instr.op.jumps().then_some((instr.target, variable, old)));
        work.extend(instr.op.falls_through().then_some((pc + 1, variable, new)));
    }
    before
}

#[test]
fn facts_hold_the_types_of_all_paths_and_no_others() {
    let mut compared = 0;
    for seed in 0..300 {
        let function = function("cfg,facts", &random_function(seed));
        for (pc, expected) in types_by_search(&function).into_iter().enumerate() {
            let (instr, facts) = (function.code[pc], function.facts[pc]);
            for (operand, inferred) in [(instr.a, facts.inputs[0]), (instr.dst, facts.overwritten)] {
                let Operand::Var(variable) = operand else { continue };
                let mut expected = expected[variable as usize];
                // Compiled code may have left a dead variable undefined.
                if (operand == instr.dst || instr.op == Opcode::Unset) && !TypeSet::COUNTED.contains(expected) {
                    expected |= TypeSet::UNDEF;
                }
                // Only a variable that the `try` changes can have been left null half way.
                let is_right = expected.contains(inferred) && inferred.contains(expected - TypeSet::NULL);
                assert!(is_right, "seed {seed}, instruction {pc}: {inferred} for {expected}\n{function}");
                compared += 1;
            }
        }
    }
    assert!(compared > 3000, "the programs are too small to show anything");
}
