//! Guards, and the frame states behind their exits.

use jitlab_bytecode::TypeSet;
use jitlab_hir::{Check, FrameState, Inst, Op, Refusal, Resume, SlotState, Source, Terminator, Type, Value};
use jitlab_lir::IntCondition;
use jitlab_vm::code::cache::{CacheData, ClassCache, MAX_ENTRIES};
use jitlab_vm::{Class, Tag};
use smallvec::SmallVec;

use super::{Address, Known, Val};
use crate::Optimizations;
use crate::build::{Attempt, Builder, require};

impl Builder<'_> {
    /// Describes the frames as they are now.
    pub fn frame_state(&mut self, resume: Resume) -> Value {
        let undefined = self.hir.bare(Tag::Undef);
        let is_before_instruction = matches!(resume, Resume::Retry | Resume::Unreached);
        let mut args = SmallVec::new();
        let mut slots = Vec::new();
        for (index, slot) in self.state.live().filter(|(_, slot)| !slot.is_stored || slot.is_borrowed()) {
            // What the interpreter will not read and need not release does not matter.
            let is_irrelevant =
                is_before_instruction && !slot.types.intersects(TypeSet::COUNTED) && self.is_dead_variable(index);
            slots.push(SlotState {
                slot: index,
                source: Source::Operand(args.len() as u32),
                is_borrowed: slot.is_borrowed(),
            });
            args.push(if is_irrelevant { undefined } else { slot.value.expect("a stale slot has its value") });
        }
        let op = Op::FrameState(self.hir.add_state(FrameState { resume, slots, objects: Vec::new() }));
        let site = self.site();
        let state = self.hir.add_inst(Inst { op, args, ty: Type::Nothing, state: None, site });
        self.hir[self.block].insts.push(state);
        state
    }

    pub fn retry_state(&mut self) -> Value {
        let state = self.retry.unwrap_or_else(|| self.frame_state(Resume::Retry));
        *self.retry.insert(state)
    }

    /// An instruction that may exit to the frames as they are now.
    pub fn emit_exiting(&mut self, op: Op, args: &[Value], resume: Resume) -> Value {
        self.append(op, args, Type::Nothing, |this| Some(this.frame_state(resume)))
    }

    /// Leaves the current instruction to the interpreter unless `condition` holds. It must have had no effect yet.
    pub fn guard(&mut self, check: Check, condition: Value) {
        self.guard_as(check, condition, true);
    }

    pub fn guard_not(&mut self, check: Check, condition: Value) {
        self.guard_as(check, condition, false);
    }

    fn guard_as(&mut self, check: Check, condition: Value, expected: bool) {
        if self.hir.bits(condition) != Some(expected.into()) {
            self.emit_checked(Op::Guard { expected, check }, &[condition]);
            self.stress();
        }
    }

    pub fn guard_that(&mut self, check: Check, condition: IntCondition, value: Value, constant: i64) {
        let holds = self.compare_with(condition, value, constant);
        self.guard(check, holds);
    }

    pub fn run_counter_down(&mut self) {
        let is_counted = self.scope().flow.region.is_counted_at(self.scope().pc);
        if let Some(counter) = self.counter.filter(|_| is_counted) {
            self.emit_exiting(Op::CountDown(counter as usize), &[], Resume::CountedOut);
        }
    }

    /// Under `guard-stress`, a guard that fails at random. None may follow the adding of an element.
    pub fn stress(&mut self) {
        if self.settings.guard_stress != 0 {
            self.emit_checked(Op::Stress, &[]);
        }
    }

    pub fn guard_type(&mut self, value: Val, types: TypeSet) -> Attempt<Val> {
        require(value.types.intersects(types), Refusal::OperandTypes)?;
        if value.is(types) {
            return Ok(value);
        }
        let ty = (value.types & types).into();
        let view = self.append(Op::GuardType, &[value.value], ty, |this| Some(this.retry_state()));
        self.stress();
        Ok(self.same_as(value, view))
    }

    /// Guards that the slot's type is among `types`, for a slot that is about to be read.
    pub fn narrow_slot(&mut self, slot: u32, types: TypeSet) -> Attempt {
        let before = self.state[slot];
        require(before.types.intersects(types), Refusal::OperandTypes)?;
        if types.contains(before.types) {
            return Ok(());
        }
        let view = match before.val() {
            Some(value) => self.guard_type(value, types)?,
            None => {
                let loaded = self.load_among(Address::of_slot(slot), before.types, before.types & types);
                self.stress();
                Val { known: before.known, ..loaded }
            }
        };
        self.state[slot].narrow_to(view);
        Ok(())
    }

    /// As [`Self::narrow_slot`], but a value that is only in the frame stays there, and takes no register.
    pub fn check_slot(&mut self, slot: u32, types: TypeSet) -> Attempt {
        let was_loaded = self.state[slot].value.is_some();
        self.narrow_slot(slot, types)?;
        self.state[slot].value.take_if(|_| !was_loaded);
        Ok(())
    }

    /// Guards that `key` is the key of one of `cases`, and gives that case's word.
    pub fn guard_among(&mut self, check: Check, key: Value, cases: Vec<(usize, usize)>) -> Value {
        let &(first_key, first_word) = cases.first().expect("there is a case");
        let is_uniform = cases.iter().all(|&(_, word)| word == first_word);
        if cases.len() == 1 {
            self.guard_that(check, IntCondition::Equal, key, first_key as i64);
            return self.hir.word(first_word);
        }
        let table = self.hir.add_cases(cases);
        let chosen = self.emit_checked(Op::Choose(table, check), &[key]);
        if is_uniform { self.hir.word(first_word) } else { chosen }
    }

    /// The entries of a cache that can apply to the object.
    pub fn cached_cases<T: CacheData>(&self, cache: &ClassCache<T>, object: Val) -> Attempt<Vec<(&'static Class, T)>> {
        let may_apply = |&(class, _): &(&Class, T)| object.known.class().is_none_or(|known| known == class);
        let observed = self.observation().and_then(|observed| observed.classes()).unwrap_or_default();
        let in_trace = observed.iter().filter_map(|&class| Some((class, cache.get(class)?)));
        let mut cases: Vec<_> = in_trace.filter(may_apply).collect();
        if cases.is_empty() {
            cases.extend(cache.entries().filter(may_apply));
        }
        let limit = if self.may(Optimizations::POLYMORPHIC_SITES) { MAX_ENTRIES } else { 2 };
        require(!cases.is_empty(), Refusal::Uncached)?;
        require(cases.len() < limit, Refusal::TooManyClasses)?;
        Ok(cases)
    }

    /// Zero for what is not an object.
    pub fn class_of(&mut self, value: Val) -> Value {
        match value.known.class() {
            Some(class) if value.is(TypeSet::OBJECT) => self.hir.class(class),
            _ => self.emit(Op::ClassOf, &[value.value]),
        }
    }

    /// A cache's entries as generated code compares them.
    pub fn words_of<T: CacheData>(&mut self, cases: &[(&'static Class, T)]) -> Vec<(usize, usize)> {
        for &(class, _) in cases {
            self.hir.class(class);
        }
        cases.iter().map(|&(class, data)| (class.address(), data.to_word())).collect()
    }

    /// As [`Self::guard_among`] on the object's class, which becomes known if there is one case.
    pub fn guard_class<T: CacheData>(&mut self, object: &mut Val, cases: &[(&'static Class, T)]) -> Value {
        let class = self.class_of(*object);
        let words = self.words_of(cases);
        let word = self.guard_among(Check::Class, class, words);
        if let ([(class, _)], Known::Nothing) = (cases, object.known) {
            object.known = Known::Class(class);
            for slot in 0..self.state.len() {
                if self.state[slot].types == TypeSet::OBJECT && self.holds(slot, object.value) {
                    self.state[slot].known = object.known;
                }
            }
        }
        word
    }

    /// Whether the slot is known to have this very value.
    pub fn holds(&self, slot: u32, value: Value) -> bool {
        self.state[slot].value.is_some_and(|own| self.hir.origin(own) == self.hir.origin(value))
    }

    /// Ends the current path in an exit.
    pub fn leave(&mut self, resume: Resume) {
        let state = self.frame_state(resume);
        self.end(Terminator::Exit(state));
    }

    /// Ends an instruction that may have left work pending, by leaving to the VM if it has.
    pub fn settle(&mut self, resume: Resume) {
        if std::mem::take(&mut self.may_be_pending) {
            self.emit_exiting(Op::Settle, &[], resume);
        }
    }
}
