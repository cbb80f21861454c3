//! `fold`: evaluates operators and calls of pure built-ins whose operands are literals, within one block.
//!
//! It needs no SSA, so it works in top-level code and in functions of any size. `sccp` brings it more literals.

use jitlab_bytecode::{HEADER_SLOTS, Instr, Literal, Opcode, Operand, Pc};

use crate::{Unit, evaluate, patterns};

pub fn run(unit: &mut Unit) {
    let cfg = unit.cfg();
    // The instructions so far in this block, without the `Nop`s.
    let mut earlier: Vec<Pc> = Vec::with_capacity(unit.pcs().len());
    for pc in unit.pcs() {
        if cfg.starts_block(pc) {
            earlier.clear();
        }
        while earlier.last().is_some_and(|&last| forward_literal(unit, last, pc)) {
            earlier.pop();
        }
        match unit.instr(pc).op {
            Opcode::Nop => continue,
            Opcode::Call => fold_call(unit, &mut earlier, pc),
            _ => fold_operator(unit, pc),
        }
        earlier.push(pc);
    }
}

/// The temporary that the instruction writes a literal to, and that literal.
fn literal_move<'a>(unit: &'a Unit, pc: Pc) -> Option<(u32, &'a Literal)> {
    match unit.instr(pc) {
        Instr { op: Opcode::Move, dst: Operand::Temp(temp), a, .. } => Some((temp, unit.function().literal(a)?)),
        _ => None,
    }
}

/// If `last` writes a literal that `pc` consumes, gives `pc` the literal itself.
fn forward_literal(unit: &mut Unit, last: Pc, pc: Pc) -> bool {
    let Some((temp, literal)) = literal_move(unit, last) else { return false };
    let instr = unit.instr(pc);
    let Some(position) = instr.inputs().iter().position(|&input| input == Operand::Temp(temp)) else { return false };
    !instr.inputs().contains(&Operand::Peek(temp))
        && patterns::accepts_literal(unit.function(), &instr, position, literal)
        && unit.replace_all(&[unit.removal(last), (pc, patterns::with_input(instr, position, unit.instr(last).a))])
}

fn fold_operator(unit: &mut Unit, pc: Pc) {
    let instr = unit.instr(pc);
    let function = unit.function();
    if instr.op != Opcode::Move
        && let Some(a) = function.literal(instr.a)
        && let Some(result) = evaluate::result(&instr, a, function.literal(instr.b))
    {
        let result = unit.add_literal(result);
        unit.replace_with_move(pc, result);
    }
}

fn fold_call(unit: &mut Unit, earlier: &mut Vec<Pc>, pc: Pc) {
    let Some(start) = earlier.len().checked_sub(unit.instr(pc).x as usize + 1) else { return };
    let Some(result) = result_of_call(unit, &earlier[start..], pc) else { return };
    let Instr { dst, line, .. } = unit.instr(pc);
    let result = Instr { dst, a: unit.add_literal(result), ..Instr::new(Opcode::Move, line) };
    let replacements: Vec<_> = earlier[start..].iter().map(|&pc| unit.removal(pc)).chain([(pc, result)]).collect();
    if unit.replace_all(&replacements) {
        earlier.truncate(start);
    }
}

/// `setup` must open the window for a built-in, and write a literal for each argument.
fn result_of_call(unit: &Unit, setup: &[Pc], pc: Pc) -> Option<Literal> {
    let open = unit.instr(setup[0]);
    let call = unit.instr(pc);
    let (Opcode::InitFunction, Operand::Temp(window)) = (open.op, open.dst) else { return None };
    let Literal::Str(name) = unit.function().literal(open.a).filter(|_| call.a == open.dst)? else { return None };
    let arguments = (window + HEADER_SLOTS..).zip(&setup[1..]).map(|(argument, &pc)| {
        literal_move(unit, pc).filter(|&(temp, _)| temp == argument).map(|(_, literal)| literal.clone())
    });
    let arguments: Vec<_> = arguments.collect::<Option<_>>()?;
    unit.builtins().fold(&name.to_ascii_lowercase(), &arguments)
}
