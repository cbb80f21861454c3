//! `compact`: drops the literals that are unused or repeated, and the temporaries that nothing names.
//!
//! Temporaries keep their order, since windows lie above all that are alive, and handlers release from one upwards.

use jitlab_bytecode::{Bytes, Function, HEADER_SLOTS, ITERATOR_SLOTS, Literal, Opcode, Operand, Output};
use rustc_hash::FxHashMap;

use crate::Unit;

pub fn run(unit: &mut Unit) {
    compact_literals(unit);
    compact_temporaries(unit);
}

/// Tells literals apart as a program can: 0.0 from -0.0, and 1 from 1.0.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Null,
    Bool(bool),
    Int(i64),
    Float(u64),
    Str(Bytes),
    /// By address.
    Array(*const u8),
}

impl From<&Literal> for Identity {
    fn from(literal: &Literal) -> Self {
        match literal {
            Literal::Null => Self::Null,
            Literal::Bool(value) => Self::Bool(*value),
            Literal::Int(value) => Self::Int(*value),
            Literal::Float(value) => Self::Float(value.to_bits()),
            Literal::Str(bytes) => Self::Str(bytes.clone()),
            Literal::Array(entries) => Self::Array(entries.as_ptr().cast()),
        }
    }
}

fn compact_literals(unit: &mut Unit) {
    let function = unit.function();
    let mut is_used = vec![false; function.literals.len()];
    for instr in &function.code {
        for operand in instr.inputs() {
            if let Operand::Const(index) = operand {
                is_used[index as usize] = true;
            }
        }
    }
    // The compiler repeats no literal, so most functions need no hashing.
    let may_repeat = unit.has_new_literals();
    if !may_repeat && !is_used.contains(&false) {
        return;
    }
    let mut kept = Vec::new();
    let mut known = FxHashMap::default();
    let mut new_indices = vec![0; function.literals.len()];
    for (index, literal) in function.literals.iter().enumerate().filter(|&(index, _)| is_used[index]) {
        let fresh = kept.len() as u32;
        new_indices[index] = if may_repeat { *known.entry(Identity::from(literal)).or_insert(fresh) } else { fresh };
        if new_indices[index] == fresh {
            kept.push(literal.clone());
        }
    }
    if kept.len() < function.literals.len() {
        let function = unit.renumber();
        function.literals = kept;
        for operand in operands(function) {
            if let Operand::Const(index) = operand {
                *index = new_indices[*index as usize];
            }
        }
    }
}

fn compact_temporaries(unit: &mut Unit) {
    let function = unit.function();
    let mut is_used = vec![false; function.temp_count as usize];
    for instr in &function.code {
        let width = match instr.op.info().output {
            _ if matches!(instr.op, Opcode::Call | Opcode::CallForRef) => HEADER_SLOTS + instr.x,
            Output::Window => HEADER_SLOTS,
            Output::Iterator => ITERATOR_SLOTS,
            _ => 1,
        };
        if let Operand::Temp(first) = instr.dst {
            is_used[first as usize..(first + width) as usize].fill(true);
        }
        // Code that cannot be reached may read what nothing writes any more.
        for operand in instr.inputs() {
            if let Operand::Temp(temp) | Operand::Peek(temp) = operand {
                is_used[temp as usize] = true;
            }
        }
    }
    for handler in &function.handlers {
        is_used[handler.temp as usize] = true;
    }
    if !is_used.contains(&false) {
        return;
    }
    let mut new_temps = vec![0];
    for (temp, is_used) in is_used.into_iter().enumerate() {
        new_temps.push(new_temps[temp] + u32::from(is_used));
    }
    let function = unit.renumber();
    function.temp_count = new_temps[function.temp_count as usize];
    for handler in &mut function.handlers {
        handler.temp = new_temps[handler.temp as usize];
    }
    for operand in operands(function) {
        if let Operand::Temp(temp) | Operand::Peek(temp) = operand {
            *temp = new_temps[*temp as usize];
        }
    }
}

fn operands(function: &mut Function) -> impl Iterator<Item = &mut Operand> {
    function.code.iter_mut().flat_map(|instr| [&mut instr.dst, &mut instr.a, &mut instr.b, &mut instr.c])
}
