//! Jump tables, for the runs of comparisons that `switch` and `match` compile to.

use jitlab_bytecode::{Comparison, Opcode, Pc, TypeSet};
use jitlab_lir::{Edge, IntCondition, IntOp, Terminator, Value, Width};
use jitlab_runtime::layout;

use crate::Optimizations;
use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::lower::state::operands::{A, B};

/// Fewer comparisons are predicted better than one indirect jump.
const MIN_CASES: usize = 6;
/// Any set of bytes fits, and integers fit if about one entry in four is used.
const MIN_ENTRIES: u64 = 256;
const ENTRIES_PER_CASE: u64 = 4;

impl Lowerer<'_> {
    pub fn switch(&mut self) -> Option<()> {
        (self.may(Optimizations::JUMP_TABLES) && !self.is_temp(A)).then_some(())?;
        let (first, types) = (self.scope().pc, self.expected(A));
        let keys = Vec::from_iter((first..).map_while(|pc| self.key_of_case(pc, types)));
        (keys.len() >= MIN_CASES).then_some(())?;
        let (&lowest, &highest) = keys.iter().min().zip(keys.iter().max())?;
        (highest.abs_diff(lowest) < MIN_ENTRIES.max(ENTRIES_PER_CASE * keys.len() as u64)).then_some(())?;
        let key = self.key_of_subject(types)?;

        let (index, otherwise) = (self.b.with(IntOp::Sub, key, lowest), self.b.new_block(false));
        let mut edges = vec![Edge::from(otherwise); highest.abs_diff(lowest) as usize + 2];
        let mut ways: Vec<(Pc, Pc, jitlab_lir::Block)> = Vec::new();
        for (pc, key) in (first..).zip(&keys) {
            let (edge, target) = (&mut edges[key.abs_diff(lowest) as usize], self.code().code[pc as usize].target);
            // Of two cases with one key, the first wins.
            if edge.block == otherwise {
                let shared = ways.iter().find(|way| way.1 == target).map(|way| way.2);
                edge.block = shared.unwrap_or_else(|| ways.push_mut((pc, target, self.b.new_block(false))).2);
            }
        }
        self.b.end(Terminator::Switch(index, edges));
        let last = first + keys.len() as Pc - 1;
        ways.push((last, last + 1, otherwise));
        for (path, from, to) in Vec::from_iter(ways.into_iter().map(|(from, to, block)| (self.fork(block), from, to))) {
            self.resume(path);
            self.scope_mut().pc = from;
            self.go_to(to);
        }
        Some(())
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

    fn key_of_subject(&mut self, types: TypeSet) -> Option<Value> {
        let subject = self.read_as(A, types)?;
        if types == TypeSet::INT {
            return Some(subject.payload);
        }
        let (length, no_byte) = (self.length_of(subject), self.b.int(-1));
        let is_byte = self.b.test(IntCondition::Equal, length, 1);
        let [byte] = self.b.either(is_byte, false, [no_byte], |b| {
            [b.load(Width::U8, subject.payload, layout::STRING_BYTES, memory::STRING)]
        });
        Some(byte)
    }
}
