//! What lowering adds when the JIT keeps [`Evidence`](crate::evidence::Evidence).

use jitlab_hir::{self as hir, Check, Op, Refusal};
use jitlab_lir::{Value, Width};
use jitlab_vm::call::frame::Frame;
use jitlab_vm::instrument::position::Position;

use super::Lowerer;
use crate::evidence::{Expectation, Instruction, Place, Work};
use crate::helpers::memory;

/// What the code last said of its position, on the way to the instruction that is being lowered.
#[derive(Clone, Copy, PartialEq)]
pub struct Marked {
    caller: Option<hir::Site>,
    line: u32,
    /// Any other work than specialized code has a place for each instruction.
    inst: Option<hir::Value>,
}

impl Lowerer<'_> {
    /// Stores the instruction's place, unless the last one stands for it too.
    pub fn mark_place(&mut self, inst: hir::Value) {
        let Some(evidence) = self.exit_table.evidence.clone() else { return };
        let hir = self.hir;
        if matches!(hir[inst].op, Op::FrameState(_) | Op::Refine | Op::Pack | Op::Payload | Op::TagWord) {
            return;
        }
        let work = work_of(hir, inst);
        let site = hir.site_of(inst);
        let marked =
            Marked { caller: site.caller, line: site.line(), inst: (work != Work::Specialized).then_some(inst) };
        let earlier = self.marked.replace(marked);
        if earlier == Some(marked) {
            return;
        }
        let sites = std::iter::successors(Some(site), |site| site.caller.map(|caller| &hir.sites[caller.index()]));
        let mut path = Vec::from_iter(sites.map(|site| Instruction { function: site.function, op: site.op }));
        path.reverse();
        let number = evidence.borrow_mut().add_place(Place { path, work });
        let number = self.b.address(number);
        self.store_position(Position::PLACE, number);
        // Only other PHP changes the frame.
        if earlier.is_none_or(|earlier| earlier.inst.is_some()) {
            self.store_position(Position::FRAME, self.frame);
        }
    }

    /// What a caller does after a return is the caller's, even if that is a built-in and marks nothing.
    pub fn mark_return(&mut self) {
        if self.exit_table.evidence.is_some() {
            let caller = self.b.load(Width::I64, self.frame, Frame::CALLER, memory::FRAME);
            let in_frame = self.b.address(Position::IN_FRAME);
            self.store_position(Position::PLACE, in_frame);
            self.store_position(Position::FRAME, caller);
        }
    }

    fn store_position(&mut self, offset: i32, word: Value) {
        self.b.store(Width::I64, self.vm, offset, memory::POSITION, word);
    }

    /// What an instruction's guard lets through, and the word that it tests, if that is an operand.
    pub fn expectation_of(&mut self, inst: hir::Value) -> (Expectation, Option<Value>) {
        let hir = self.hir;
        let among = |check, words: Vec<u64>| {
            let names = words.iter().filter_map(|&word| hir.name_at(word));
            let classes =
                names.clone().filter_map(|name| if let hir::Name::Class(it) = name { Some(*it) } else { None });
            let callees = names.filter_map(|name| if let hir::Name::Function(it) = name { Some(*it) } else { None });
            match check {
                Check::Class => Expectation::Classes(classes.collect()),
                Check::Callee => Expectation::Callees(callees.collect()),
                _ => Expectation::Other(Some(check)),
            }
        };
        match hir[inst].op {
            Op::GuardType => (Expectation::Types(hir.types(inst)), Some(self.arg(inst, 0).tag)),
            Op::Load { cell, .. } => {
                let tag = self.location(inst, cell).load_tag(&mut self.b);
                (Expectation::Types(hir.types(inst)), Some(tag))
            }
            Op::Choose(table, check) => {
                let keys = hir.cases(table).iter().map(|&(key, _)| key as u64).collect();
                (among(check, keys), Some(self.word_arg(inst, 0)))
            }
            Op::GuardAdmitted(test) => {
                let declared = hir.type_tests[test.index()].ty.decl.text.clone();
                (Expectation::Declared(declared), Some(self.word_arg(inst, 0)))
            }
            Op::Guard { check, .. } => {
                let condition = &hir[hir[inst].args[0]];
                match (condition.op, &condition.args[..]) {
                    (Op::Compare(_), &[word, wanted]) if let Some(wanted) = hir.bits(wanted) => {
                        (among(check, vec![wanted as u64]), Some(self.word(word)))
                    }
                    _ => (Expectation::Other(Some(check)), None),
                }
            }
            Op::Checked(_) => (Expectation::NoOverflow, None),
            _ => (Expectation::Other(None), None),
        }
    }
}

fn work_of(hir: &hir::Function, inst: hir::Value) -> Work {
    let refusal = || hir.refusals.get(&inst).copied().unwrap_or(Refusal::UnknownCallee);
    match hir[inst].op {
        Op::Generic { .. } => Work::Generic(refusal()),
        Op::CallPhp { .. } | Op::CallAny { .. } => Work::Call(refusal()),
        Op::CallBuiltin { builtin, .. } => Work::Builtin(builtin.0.name),
        _ => Work::Specialized,
    }
}
