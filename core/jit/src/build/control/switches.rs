//! Jump tables, for the runs of comparisons that `switch` and `match` compile to.

use jitlab_bytecode::{Comparison, Opcode, Pc, TypeSet};
use jitlab_hir::{Block, Op, Terminator};
use jitlab_lir::IntOp;

use crate::Optimizations;
use crate::build::Builder;
use crate::build::state::operands::{A, B};

/// Fewer comparisons are predicted better than one indirect jump.
const MIN_CASES: usize = 6;
/// Any set of bytes fits, and integers fit if about one entry in four is used.
const MIN_ENTRIES: u64 = 256;
const ENTRIES_PER_CASE: u64 = 4;

/// The code for one target, and a jump that leads there.
struct Arm {
    block: Block,
    from: Pc,
    to: Pc,
}

impl Builder<'_> {
    /// Tells whether the current jump starts a run that has become a table.
    pub fn try_switch(&mut self) -> bool {
        if !self.may(Optimizations::JUMP_TABLES) || self.is_temp(A) {
            return false;
        }
        let first = self.scope().pc;
        let types = self.expected(A);
        let keys = Vec::from_iter((first..).map_while(|pc| self.key_of_case(pc, types)));
        let Some((&lowest, &highest)) = keys.iter().min().zip(keys.iter().max()) else { return false };
        let span = highest.abs_diff(lowest);
        if keys.len() < MIN_CASES || span >= MIN_ENTRIES.max(ENTRIES_PER_CASE * keys.len() as u64) {
            return false;
        }
        let Ok(subject) = self.read_as(A, types) else { return false };
        let key = if types == TypeSet::INT { subject.value } else { self.emit(Op::SoleByte, &[subject.value]) };
        let start = self.hir.int(lowest);
        let index = self.emit(Op::Int(IntOp::Sub), &[key, start]);

        let otherwise = self.hir.add_block();
        let mut table = vec![otherwise; span as usize + 2];
        let mut arms: Vec<Arm> = Vec::new();
        for (from, key) in (first..).zip(&keys) {
            let entry = &mut table[key.abs_diff(lowest) as usize];
            let to = self.code().code[from as usize].target;
            // Of two cases with one key, the first wins.
            if *entry == otherwise {
                let shared = arms.iter().find(|arm| arm.to == to).map(|arm| arm.block);
                *entry = shared.unwrap_or_else(|| arms.push_mut(Arm { block: self.hir.add_block(), from, to }).block);
            }
        }
        let last = first + keys.len() as Pc - 1;
        arms.push(Arm { block: otherwise, from: last, to: last + 1 });
        let paths = Vec::from_iter(arms.iter().map(|arm| self.fork(arm.block)));
        self.end(Terminator::Switch(index, table));
        for (arm, path) in arms.into_iter().zip(paths) {
            self.resume(path);
            self.scope_mut().pc = arm.from;
            self.go_to(arm.to);
        }
        true
    }

    /// The number that the subject must have for the jump at `pc`, if that jump is part of the current run.
    fn key_of_case(&self, pc: Pc, types: TypeSet) -> Option<i64> {
        let (region, instr) = (&self.scope().flow.region, self.code().code.get(pc as usize)?);
        let is_in_run = instr.op == Opcode::JumpIfCompare
            && instr.a == self.instr().a
            && instr.target > pc
            && region.includes(pc)
            && (pc == self.scope().pc || !region.is_join(pc))
            && region.linked().claims_at(region.op(pc)).is_none();
        let literal = is_in_run.then(|| region.op(pc).literal(B))??;
        match (Comparison::decode(instr.x), types, literal.as_str().map(|text| &text[..])) {
            (Comparison::Equal | Comparison::Identical, TypeSet::INT, _) => literal.as_int(),
            // A digit is loosely equal to longer strings too.
            (Comparison::Equal, TypeSet::STRING, Some([b'0'..=b'9'])) => None,
            (Comparison::Equal | Comparison::Identical, TypeSet::STRING, Some(&[byte])) => Some(byte.into()),
            _ => None,
        }
    }
}
