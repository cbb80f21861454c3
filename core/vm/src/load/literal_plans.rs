//! What linking works out about the arrays and strings that a run of instructions builds.

use jitlab_bytecode::{Function, Instr, Literal, Opcode, Operand};
use jitlab_runtime::{Array, Key, Value};

use crate::Vm;
use crate::code::op::Op;

/// How far the search for the rest of a string goes.
const MAX_CHAIN: usize = 64;
/// A guess at the length of a piece that is not a literal.
const UNKNOWN_PIECE: usize = 16;

/// The instructions that use the temporary which the one at `pc` makes, until one consumes it and gives none back.
fn uses_of_result(code: &[Instr], pc: usize) -> impl Iterator<Item = (usize, &Instr)> {
    let made = code[pc].dst;
    let Operand::Temp(temp) = made else { return None.into_iter().flatten() };
    let mut is_alive = true;
    let later = code.iter().enumerate().skip(pc + 1).take_while(move |(_, instr)| {
        let is_consumed = instr.inputs().contains(&made) && !(instr.op == Opcode::Concat && instr.dst == made);
        std::mem::replace(&mut is_alive, !is_consumed)
    });
    Some(later.filter(move |(_, instr)| instr.a == made || instr.a == Operand::Peek(temp))).into_iter().flatten()
}

impl Vm {
    /// Gives the `Concat` that starts a chain, as its `x`, the room that the rest will want.
    pub(crate) fn plan_string(&mut self, function: &Function, ops: &mut [Op], pc: usize) {
        let code = &function.code[..function.code.len().min(pc + MAX_CHAIN)];
        let length = |piece| match function.literal(piece) {
            Some(Literal::Str(text)) => text.len(),
            _ => UNKNOWN_PIECE,
        };
        let appends = uses_of_result(code, pc).filter(|(_, instr)| instr.op == Opcode::Concat);
        ops[pc].x = appends.map(|(_, instr)| length(instr.b)).sum::<usize>() as u32;
    }

    /// If a literal's keys are all known, gives each `AddElement`, as its `x`, one more than its position. The
    /// `NewArray` of one with string keys then has in its cache a table of those keys, to copy.
    pub(crate) fn plan_array(&mut self, function: &Function, ops: &mut [Op], pc: usize) {
        let is_addition = |(_, instr): &(usize, &Instr)| {
            matches!(instr.op, Opcode::AddElement | Opcode::AddSpread | Opcode::AddArguments)
        };
        let additions: Vec<usize> = uses_of_result(&function.code, pc).filter(is_addition).map(|(pc, _)| pc).collect();
        let is_plain = |&pc: &usize| ops[pc].opcode == Opcode::AddElement && !ops[pc].is_hooked;
        if additions.len() != function.code[pc].x as usize || additions.is_empty() || !additions.iter().all(is_plain) {
            return;
        }
        if additions.iter().any(|&pc| function.code[pc].c != Operand::None) {
            let mut keys = Array::with_capacity(additions.len());
            for name in additions.iter().filter_map(|&pc| ops[pc].literal(2)?.as_str()) {
                if Key::from(name) == Key::Str(name) {
                    keys.insert(name, Value::NULL);
                }
            }
            if keys.len() != additions.len() {
                return;
            }
            *ops[pc].array_plan_mut().expect("the instruction makes an array") =
                Some(self.engine.cache.arena.keep_array(&keys));
        }
        (1..).zip(additions).for_each(|(number, pc)| ops[pc].x = number);
    }
}

impl Op {
    /// For an `AddElement`, where its value goes. With a key, that entry is there already and holds null.
    #[inline(always)]
    pub fn planned_position(&self) -> Option<usize> {
        (self.x as usize).checked_sub(1)
    }
}
