//! Guards, and the exits and snapshots that frame states become.

use jitlab_hir::{self as hir, Source, TypeTest};
use jitlab_lir::{Edge, Exit, IntCondition, IntOp, Terminator, Type, Value, Width};

use super::Lowerer;
use super::builder::LirBuilder;
use super::words::Words;
use crate::deopt::exit::MAX_EXIT_VALUES;
use crate::deopt::snapshot::{InlinedCall, Snapshot, Unallocated, Word, Write};
use crate::evidence::Guard;
use crate::helpers::{self, memory};

impl Lowerer<'_> {
    /// That of an instruction with a frame state.
    pub fn exit_of(&mut self, inst: hir::Value) -> Exit {
        let state = self.hir[inst].state.expect("the instruction can exit");
        let Some(evidence) = self.exit_table.evidence.clone() else { return self.exit_to(state) };
        let (expected, tested) = self.expectation_of(inst);
        let tested = tested.filter(|&word| self.b.constant(word).is_none());
        let guard = Guard { expected, has_witness: tested.is_some() };
        evidence.borrow_mut().guards.insert(self.exit_table.records.len(), guard);
        self.new_exit(state, Vec::from_iter(tested))
    }

    pub fn exit_to(&mut self, state: hir::Value) -> Exit {
        let exit = self.exits.get(&state).copied().unwrap_or_else(|| self.new_exit(state, Vec::new()));
        self.exits.insert(state, exit);
        exit
    }

    /// It saves the frame state's values after those in `saved`.
    fn new_exit(&mut self, state: hir::Value, mut saved: Vec<Value>) -> Exit {
        let snapshot = self.snapshot(state, &mut saved);
        assert!(saved.len() <= MAX_EXIT_VALUES, "too many values are out of the frame");
        self.b.function.add_exit(self.exit_table.add(snapshot), saved)
    }

    fn snapshot(&mut self, state: hir::Value, saved: &mut Vec<Value>) -> Snapshot {
        let hir = self.hir;
        let description = hir.frame_state(state);
        let mut writes = Vec::with_capacity(description.slots.len());
        for slot in &description.slots {
            let [payload, tag] = self.save(state, slot.source, saved);
            writes.push(Write { slot: slot.slot, payload, tag, is_borrowed: slot.is_borrowed });
        }
        let mut unallocated = Vec::new();
        for object in &description.objects {
            let identity = object.identity.map(|(class, id)| {
                let id = self.word_arg(state, id as usize);
                (class, self.save_word(id, saved))
            });
            let values = object.values.iter().map(|&source| self.save(state, source, saved)).collect();
            unallocated.push(Unallocated {
                object: identity,
                count: object.count,
                capacity: object.capacity as usize,
                values,
            });
        }
        let site = hir.site_of(state);
        let mut calls = Vec::new();
        let mut callee = site;
        while let Some(caller) = callee.caller.map(|caller| &hir.sites[caller.index()]) {
            calls.insert(0, InlinedCall { call: caller.op, base: callee.frame });
            callee = caller;
        }
        Snapshot {
            depth: calls.len(),
            calls,
            function: site.function,
            op: site.op,
            resume: description.resume,
            writes,
            unallocated,
        }
    }

    /// Where the snapshot finds a payload and a tag.
    fn save(&mut self, state: hir::Value, source: Source, saved: &mut Vec<Value>) -> [Word; 2] {
        match source {
            Source::Operand(index) => {
                let words = self.arg(state, index as usize);
                [words.payload, words.tag].map(|word| self.save_word(word, saved))
            }
            Source::Object(index) => {
                let is_object = self.hir.frame_state(state).objects[index as usize].identity.is_some();
                let tag = if is_object { jitlab_vm::Tag::Object } else { jitlab_vm::Tag::Array };
                [Word::Unallocated(index), Word::Constant(tag as u64)]
            }
        }
    }

    fn save_word(&self, word: Value, saved: &mut Vec<Value>) -> Word {
        if let Some(bits) = self.b.constant(word) {
            return Word::Constant(bits as u64);
        }
        saved.push(word);
        Word::Saved(saved.len() as u32 - 1)
    }

    pub fn guard(&mut self, inst: hir::Value, condition: Value, expected: bool) {
        if self.b.constant(condition) != Some(expected.into()) {
            let exit = self.exit_of(inst);
            self.b.guard(condition, expected, exit);
        }
    }

    pub fn guard_type(&mut self, inst: hir::Value) -> Words {
        let value = self.arg(inst, 0);
        let holds = value.has_type(&mut self.b, self.hir.types(inst));
        self.guard(inst, holds, true);
        value
    }

    pub fn settle(&mut self, inst: hir::Value) {
        let flag = self.b.pending_flag();
        let is_clear = self.b.test(IntCondition::Equal, flag, 0);
        self.guard(inst, is_clear, true);
    }

    pub fn count_down(&mut self, inst: hir::Value, counter: usize) {
        let counter = self.b.address(counter);
        let left = self.b.step(IntOp::Sub, Width::I64, counter, 0, memory::ENGINE);
        let has_run_out = self.b.test(IntCondition::Less, left, 0);
        self.guard(inst, has_run_out, false);
    }

    pub fn stress(&mut self, inst: hir::Value) {
        let may_go_on = self.b.call(helpers::MAY_GO_ON, &[]);
        let exit = self.exit_of(inst);
        self.b.guard_not_zero(may_go_on, exit);
    }

    /// Tests for each case in turn, and guards for the last.
    pub fn choose(&mut self, inst: hir::Value, cases: &[(usize, usize)]) -> Value {
        let key = self.word_arg(inst, 0);
        let exit = self.exit_of(inst);
        let after = self.b.new_block(false);
        for (index, &(case, word)) in cases.iter().enumerate() {
            let matches = self.b.test(IntCondition::Equal, key, case as i64);
            let edge = Edge { block: after, args: vec![self.b.address(word)] };
            if index + 1 < cases.len() {
                let next = self.b.new_block(false);
                self.b.end(Terminator::Branch(matches, [edge, next.into()]));
                self.b.block = next;
            } else {
                self.b.guard(matches, true, exit);
                self.b.end(Terminator::Jump(edge));
            }
        }
        self.b.block = after;
        self.b.function.add_param(after, Type::I64)
    }

    /// Tests for each class that has passed before, and leaves any other to the VM.
    pub fn guard_admitted(&mut self, inst: hir::Value, test: &TypeTest) {
        fn unless_among(b: &mut LirBuilder, class: Value, known: &[usize], otherwise: &dyn Fn(&mut LirBuilder)) {
            let Some((&first, rest)) = known.split_first() else { return otherwise(b) };
            let is_another = b.test(IntCondition::NotEqual, class, first as i64);
            let go_on = |b: &mut LirBuilder| unless_among(b, class, rest, otherwise);
            if rest.is_empty() { b.rarely(is_another, go_on) } else { b.when(is_another, go_on) }
        }
        let class = self.word_arg(inst, 0);
        let exit = self.exit_of(inst);
        let no_class = self.may_be_no_class(self.hir[inst].args[0]).then_some(0);
        let known = Vec::from_iter(no_class.into_iter().chain(test.classes.iter().map(|class| class.address())));
        let vm = self.vm;
        unless_among(&mut self.b, class, &known, &|b| {
            let admits = match test.check {
                Some(check) => {
                    let check = b.address(std::ptr::from_ref(check) as usize);
                    b.call(helpers::PASSES_CHECK, &[vm, check, class])
                }
                None => {
                    let ty = b.address(std::ptr::from_ref(test.ty) as usize);
                    b.call(helpers::ADMITS_CLASS, &[ty, class])
                }
            };
            b.guard_not_zero(admits, exit);
        });
    }
}
