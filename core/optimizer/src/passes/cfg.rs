//! `cfg`: settles branches on literals, threads jumps, and removes unreachable code and `Nop`s.
//!
//! It needs no SSA, so it runs on functions of any size.

use jitlab_bytecode::{Instr, Opcode, Pc};

use crate::fold;
use crate::unit::Unit;

/// One round can make work for the next, as when an emptied `try` leaves its `catch` unreachable. The limit keeps the
/// pass linear: the code is valid after any round.
const MOST_ROUNDS: usize = 4;

pub fn run(unit: &mut Unit) {
    for _ in 0..MOST_ROUNDS {
        settle_constant_branches(unit);
        thread_jumps(unit);
        remove_unreachable(unit);
        shorten_jumps(unit);
        if !remove_nops(unit) {
            break;
        }
    }
}

fn settle_constant_branches(unit: &mut Unit) {
    for pc in unit.pcs() {
        let (instr, function) = (unit.instr(pc), unit.function());
        if let Some(jumps) = function.literal(instr.a).and_then(|a| fold::jumps(&instr, a, function.literal(instr.b))) {
            unit.settle_branch(pc, jumps);
        }
    }
}

fn thread_jumps(unit: &mut Unit) {
    let mut ends = vec![None; unit.pcs().len()];
    for pc in unit.pcs() {
        let instr = unit.instr(pc);
        if !instr.op.jumps() {
            continue;
        }
        let target = end_of_chain(&unit.function().code, instr.target, &mut ends);
        // Only the branches that a loop can end with go backwards, so only they need to count turns and poll for work.
        if target <= pc && instr.op != Opcode::Jump && opposite(instr.op).is_none() {
            continue;
        }
        // Returning an undefined variable warns, and a warning can throw, so a `Return` may not move in or out of a
        // `try`.
        let returns =
            instr.op == Opcode::Jump && unit.instr(target).op == Opcode::Return && unit.function().handlers.is_empty();
        unit.replace(pc, if returns { unit.instr(target) } else { Instr { target, ..instr } });
    }
}

/// The first instruction from `start` that does something, or a member of the cycle if none does.
fn end_of_chain(code: &[Instr], start: Pc, ends: &mut [Option<Pc>]) -> Pc {
    let mut chain = Vec::new();
    let mut pc = start;
    let end = loop {
        if let Some(end) = ends[pc as usize] {
            break end;
        }
        let next = match code[pc as usize] {
            Instr { op: Opcode::Nop, .. } if pc as usize + 1 < code.len() => pc + 1,
            Instr { op: Opcode::Jump, target, .. } => target,
            _ => break pc,
        };
        ends[pc as usize] = Some(pc);
        chain.push(pc);
        pc = next;
    };
    for link in chain {
        ends[link as usize] = Some(end);
    }
    end
}

fn remove_unreachable(unit: &mut Unit) {
    let mut is_reachable = vec![false; unit.pcs().len()];
    for pc in unit.cfg().reachable_pcs() {
        is_reachable[pc as usize] = true;
    }
    for pc in unit.pcs().filter(|&pc| !is_reachable[pc as usize]) {
        unit.remove(pc);
    }
}

/// Removes a jump to the next instruction, and turns a branch over a jump into the opposite branch.
fn shorten_jumps(unit: &mut Unit) {
    let mut is_target = vec![false; unit.pcs().len()];
    let function = unit.function();
    let jump_targets = function.code.iter().filter(|instr| instr.op.jumps()).map(|instr| instr.target);
    for target in jump_targets.chain(function.handlers.iter().map(|handler| handler.target)) {
        is_target[target as usize] = true;
    }
    // The next two instructions that are not `Nop`.
    let (mut next, mut after_next) = (unit.pcs().end, unit.pcs().end);
    for pc in unit.pcs().rev() {
        let instr = unit.instr(pc);
        if instr.op == Opcode::Jump && (pc + 1..=next).contains(&instr.target) {
            unit.remove(pc);
        } else if let Some(op) = opposite(instr.op)
            && (next + 1..=after_next).contains(&instr.target)
            && unit.instr(next).op == Opcode::Jump
            && (pc + 1..=next).all(|between| !is_target[between as usize])
        {
            unit.replace(pc, Instr { op, target: unit.instr(next).target, ..instr });
            unit.remove(next);
            (next, after_next) = (pc, after_next);
        } else if instr.op != Opcode::Nop {
            (next, after_next) = (pc, next);
        }
    }
}

/// The comparison itself is kept: `!($a < $b)` is not `$a >= $b` when one is NaN.
fn opposite(op: Opcode) -> Option<Opcode> {
    match op {
        Opcode::JumpIfTrue => Some(Opcode::JumpIfFalse),
        Opcode::JumpIfFalse => Some(Opcode::JumpIfTrue),
        Opcode::JumpIfCompare => Some(Opcode::JumpUnlessCompare),
        Opcode::JumpUnlessCompare => Some(Opcode::JumpIfCompare),
        _ => None,
    }
}

/// Tells whether there were any.
fn remove_nops(unit: &mut Unit) -> bool {
    let is_kept = |instr: &Instr| instr.op != Opcode::Nop;
    if unit.function().code.iter().all(is_kept) {
        return false;
    }
    let function = unit.edit();
    let mut new_pcs = vec![0; function.code.len() + 1];
    for (pc, instr) in function.code.iter().enumerate() {
        new_pcs[pc + 1] = new_pcs[pc] + Pc::from(is_kept(instr));
    }
    function.code.retain(is_kept);
    let jump_targets = function.code.iter_mut().filter(|instr| instr.op.jumps()).map(|instr| &mut instr.target);
    let handler_pcs = function.handlers.iter_mut().flat_map(|it| [&mut it.start, &mut it.end, &mut it.target]);
    for pc in jump_targets.chain(handler_pcs) {
        *pc = new_pcs[*pc as usize];
    }
    function.handlers.retain(|handler| handler.start < handler.end);
    true
}
