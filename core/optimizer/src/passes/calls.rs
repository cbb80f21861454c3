//! `calls`: where the callee is certain, settles whether each argument is passed by value or by reference.
//!
//! This changes most functions that make a call, so it does without SSA, which it would only make stale.

use jitlab_bytecode::{Opcode, Operand, Output, Pc};

use crate::analysis::Callee;
use crate::table::Table;
use crate::{Unit, patterns};

/// A call whose arguments are being evaluated.
struct Window {
    temp: Operand,
    callee: Option<Callee>,
    outer: Option<usize>,
}

pub fn run(unit: &mut Unit) {
    if !unit.function().code.iter().any(|instr| matches!(instr.op, Opcode::SendVar | Opcode::JumpIfByRef)) {
        return;
    }
    let cfg = unit.cfg();
    // Calls nest, and all paths into a block agree on which are open. No `try` starts inside a call's arguments.
    let mut windows: Vec<Window> = Vec::new();
    let mut innermost_at = Table::filled(cfg.block_count(), None);
    for &block in &cfg.order {
        let mut innermost = innermost_at[block];
        for pc in cfg.pcs(block) {
            let instr = unit.instr(pc);
            let open = innermost.map(|index: usize| &windows[index]);
            match instr.op {
                Opcode::SendVar | Opcode::JumpIfByRef => {
                    // A call that is itself an argument asks about the window outside its own.
                    let is_asked = |window: &&Window| matches!(window.temp, Operand::Temp(temp) if instr.inputs().contains(&Operand::Peek(temp)));
                    let mut enclosing = std::iter::successors(open, |window| window.outer.map(|index| &windows[index]));
                    settle(unit, pc, enclosing.find(is_asked).and_then(|window| window.callee));
                }
                op if op.is_call() || op == Opcode::CallableToClosure => {
                    innermost = open.and_then(|window| window.outer);
                }
                op if op.info().output == Output::Window => {
                    windows.push(Window { temp: instr.dst, callee: unit.callee(&instr), outer: innermost });
                    innermost = Some(windows.len() - 1);
                }
                _ => {}
            }
        }
        for (_, edge) in cfg.outgoing(block).filter(|(_, edge)| !edge.kind.is_exception()) {
            innermost_at[edge.to] = innermost;
        }
    }
}

fn settle(unit: &mut Unit, pc: Pc, callee: Option<Callee>) {
    let instr = unit.instr(pc);
    match (instr.op, callee.and_then(|callee| callee.takes_by_ref(instr.x))) {
        (Opcode::SendVar, Some(false)) => {
            unit.replace_with_move(pc, instr.a);
        }
        (Opcode::JumpIfByRef, Some(by_ref)) if instr.b == Operand::None => patterns::settle_branch(unit, pc, by_ref),
        _ => {}
    }
}
