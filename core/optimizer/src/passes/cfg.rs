//! `cfg`: settles and fuses branches, threads jumps, merges blocks and echoes, and removes unreachable code and `Nop`s.
//!
//! It needs no SSA, so it runs on functions of any size.

use jitlab_bytecode::{Instr, Opcode, Operand, Pc};

use crate::analysis::Cfg;
use crate::patterns::{self, opposite};
use crate::{Unit, evaluate};

/// One round can make work for the next, as when an emptied `try` leaves its `catch` unreachable. The limit keeps the
/// pass linear: the code is valid after any round.
const MOST_ROUNDS: usize = 4;

pub fn run(unit: &mut Unit) {
    for _ in 0..MOST_ROUNDS {
        let has_jumps = unit.function().code.iter().any(|instr| instr.op.jumps());
        if has_jumps {
            settle_constant_branches(unit);
            thread_jumps(unit);
        }
        let cfg = unit.cfg();
        remove_unreachable(unit, &cfg);
        patterns::merge_echoes(unit, &cfg, |unit, pc| unit.function().literal(unit.instr(pc).a).cloned());
        if has_jumps {
            fuse_tests(unit, &cfg);
            shorten_jumps(unit);
        }
        if !(unit.remove_nops() | merge_blocks(unit)) {
            break;
        }
    }
}

fn settle_constant_branches(unit: &mut Unit) {
    for pc in unit.pcs() {
        let instr = unit.instr(pc);
        let function = unit.function();
        if let Some(a) = function.literal(instr.a)
            && let Some(jumps) = evaluate::jumps(&instr, a, function.literal(instr.b))
        {
            patterns::settle_branch(unit, pc, jumps);
        }
    }
}

fn fuse_tests(unit: &mut Unit, cfg: &Cfg) {
    for pc in unit.pcs() {
        if patterns::is_test(unit.instr(pc).op)
            && matches!(unit.instr(pc).dst, Operand::Temp(_))
            && let Some(next) = patterns::follower(unit, cfg, pc)
        {
            patterns::fuse_test_and_branch(unit, pc, next);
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
        let target = end_of_chain(unit, instr.target, &mut ends);
        if target <= pc && !patterns::may_close_loop(instr.op) {
            continue;
        }
        // Returning an undefined variable warns, and a warning can throw, so a `Return` may not move in or out of a
        // `try`.
        let returns =
            instr.op == Opcode::Jump && unit.instr(target).op == Opcode::Return && unit.function().handlers.is_empty();
        if !(returns && unit.replace(pc, unit.instr(target))) {
            unit.replace(pc, Instr { target, ..instr });
        }
    }
}

/// The first instruction from `start` that does something, or a member of the cycle if none does.
fn end_of_chain(unit: &Unit, start: Pc, ends: &mut [Option<Pc>]) -> Pc {
    let code = &unit.function().code;
    let mut chain = Vec::new();
    let mut pc = start;
    let end = loop {
        if let Some(end) = ends[pc as usize] {
            break end;
        }
        let next = match code[pc as usize] {
            Instr { op: Opcode::Nop, .. } if pc as usize + 1 < code.len() => pc + 1,
            Instr { op: Opcode::Jump, target, .. } if !unit.is_hooked(Opcode::Jump) => target,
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

/// A hook cannot tell that code which never runs has gone, so this spares no instruction.
fn remove_unreachable(unit: &mut Unit, cfg: &Cfg) {
    if cfg.order.len() == cfg.block_count() {
        return;
    }
    let mut is_reachable = vec![false; unit.pcs().len()];
    for pc in cfg.reachable_pcs() {
        is_reachable[pc as usize] = true;
    }
    for pc in unit.pcs().filter(|&pc| !is_reachable[pc as usize]) {
        unit.edit().code[pc as usize] = unit.removal(pc).1;
    }
}

/// Removes a jump to the next instruction, and turns a branch over a jump into the opposite branch.
fn shorten_jumps(unit: &mut Unit) {
    let ways_in = count_ways_in(unit);
    // The next two instructions that are not `Nop`.
    let mut next = unit.pcs().end;
    let mut after_next = unit.pcs().end;
    for pc in unit.pcs().rev() {
        let instr = unit.instr(pc);
        if instr.op == Opcode::Jump && (pc + 1..=next).contains(&instr.target) && unit.remove(pc) {
            continue;
        }
        if let Some(op) = opposite(instr.op)
            && (next + 1..=after_next).contains(&instr.target)
            && unit.instr(next).op == Opcode::Jump
            && (pc + 1..=next).all(|between| ways_in[between as usize] == 0)
            && unit.replace_all(&[(pc, Instr { op, target: unit.instr(next).target, ..instr }), unit.removal(next)])
        {
            next = pc;
        } else if instr.op != Opcode::Nop {
            after_next = next;
            next = pc;
        }
    }
}

/// Moves code that only one `Jump` leads to up behind that jump, which then goes. Tells whether it moved any.
///
/// What moves is a *run*: instructions up to the first that does not fall through. Nothing moves in or out of a `try`.
fn merge_blocks(unit: &mut Unit) -> bool {
    let function = unit.function();
    let starts_run = |pc: Pc| pc > 0 && !unit.instr(pc - 1).op.falls_through();
    let jumps = unit.pcs().filter(|&pc| unit.instr(pc).op == Opcode::Jump && starts_run(unit.instr(pc).target));
    let mut jumps: Vec<_> = jumps.collect();
    if jumps.is_empty() || unit.is_hooked(Opcode::Jump) {
        return false;
    }
    let run = |start: Pc| start..(start + 1..unit.pcs().end).find(|&pc| starts_run(pc)).unwrap_or(unit.pcs().end);
    let ways_in = count_ways_in(unit);
    let mut is_in_try = vec![false; function.code.len()];
    for handler in &function.handlers {
        is_in_try[handler.start as usize..handler.end as usize].fill(true);
    }
    jumps.retain(|&pc| {
        let target = unit.instr(pc).target;
        ways_in[target as usize] == 1 && run(target).chain([pc]).all(|pc| !is_in_try[pc as usize])
    });
    let mut is_moved = vec![false; function.code.len()];
    for &pc in &jumps {
        is_moved[unit.instr(pc).target as usize] = true;
    }

    let mut order = Vec::new();
    let mut new_pcs = vec![0; function.code.len()];
    for start in unit.pcs().filter(|&pc| (pc == 0 || starts_run(pc)) && !is_moved[pc as usize]) {
        order.extend(run(start));
        while let Some(&last) = order.last().filter(|last| jumps.binary_search(last).is_ok()) {
            order.extend(run(unit.instr(last).target));
        }
    }
    for (new_pc, &pc) in (0..).zip(&order) {
        new_pcs[pc as usize] = new_pc;
    }
    // A jump that turned backwards would pass for a loop.
    let turns = |pc: Pc| {
        let Instr { op, target, .. } = unit.instr(pc);
        op.jumps() && target > pc && new_pcs[target as usize] <= new_pcs[pc as usize]
    };
    if jumps.is_empty() || order.len() < function.code.len() || unit.pcs().any(turns) {
        return false;
    }
    for pc in jumps {
        unit.remove(pc);
    }
    unit.rearrange(&order, &new_pcs, |end| new_pcs[end as usize - 1] + 1);
    unit.remove_nops();
    true
}

/// How many jumps and handlers lead to each instruction.
fn count_ways_in(unit: &Unit) -> Vec<u32> {
    let function = unit.function();
    let mut counts = vec![0; function.code.len()];
    let jump_targets = function.code.iter().filter(|instr| instr.op.jumps()).map(|instr| instr.target);
    for target in jump_targets.chain(function.handlers.iter().map(|handler| handler.target)) {
        counts[target as usize] += 1;
    }
    counts
}
