//! `calls`: where the callee is certain, settles whether each argument is passed by value or by reference.
//!
//! This changes most functions that make a call, so it does without SSA, which it would only make stale.

use jitlab_bytecode::{Opcode, Operand, Output, Pc};

use crate::analysis::Callee;
use crate::table::Table;
use crate::{Unit, patterns};

/// A call whose arguments are being evaluated.
struct Window {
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
                Opcode::SendVar | Opcode::JumpIfByRef => settle(unit, pc, open.and_then(|window| window.callee)),
                Opcode::Call | Opcode::CallForRef | Opcode::CallWithArray | Opcode::CallableToClosure => {
                    innermost = open.and_then(|window| window.outer);
                }
                op if op.info().output == Output::Window => {
                    windows.push(Window { callee: unit.callee(&instr), outer: innermost });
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
