//! Guards, and the snapshots behind their exits.

use jitlab_bytecode::TypeSet;
use jitlab_lir::{Exit, IntCondition, IntOp, Terminator, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::Class;
use jitlab_vm::code::cache::{CacheData, ClassCache, MAX_ENTRIES};

use super::{Known, Slot, Val, tag_is_among};
use crate::Optimizations;
use crate::deopt::exit::{MAX_EXIT_VALUES, Resume};
use crate::deopt::snapshot::{Snapshot, Unallocated, Word, Write};
use crate::helpers;
use crate::lower::Lowerer;
use crate::lower::builder::memory;

impl Lowerer<'_> {
    /// An exit that rebuilds the frames as they are now.
    pub fn exit(&mut self, resume: Resume) -> Exit {
        let mut values: Vec<Value> = Vec::new();
        let mut word = |value: Value| match self.b.constant(value) {
            Some(bits) => Word::Constant(bits as u64),
            None if let Some(index) = self.b.scalars.position(value) => Word::Unallocated(index as u32),
            None => {
                values.push(value);
                Word::Saved(values.len() as u32 - 1)
            }
        };
        // Before an instruction has run, what it will not read and need not release does not matter.
        let is_irrelevant = |slot: u32, types: TypeSet| {
            let variables = self.variable_slots();
            matches!(resume, Resume::Retry | Resume::Unreached)
                && !types.intersects(TypeSet::COUNTED)
                && variables.contains(&slot)
                && !self.is_live(slot - variables.start)
        };
        let unsaved = self.state.live().filter(|(_, slot)| !slot.is_stored || slot.is_borrowed());
        let writes = unsaved.map(|(index, slot)| match slot.words.expect("a stale slot has its words") {
            _ if is_irrelevant(index, slot.types) => {
                Write { slot: index, payload: Word::Constant(0), tag: Word::Constant(0), is_borrowed: false }
            }
            (payload, tag) => {
                Write { slot: index, payload: word(payload), tag: word(tag), is_borrowed: slot.is_borrowed() }
            }
        });
        let writes = writes.collect();
        let unallocated = self.b.scalars.live.iter().map(|block| Unallocated {
            object: block.class.zip(block.id().map(&mut word)),
            count: block.field(layout::COUNT).unwrap_or(1) as u32,
            capacity: block.words.len() / 2,
            values: block.values().iter().map(|value| value.map(&mut word)).collect(),
        });
        let unallocated = unallocated.collect();
        assert!(values.len() <= MAX_EXIT_VALUES, "too many values are out of the frame");
        let status = self.exits.add(Snapshot {
            calls: self.inlined_calls(),
            depth: self.scopes.len() - 1,
            function: self.function(),
            op: self.op(),
            resume,
            writes,
            unallocated,
        });
        self.b.function.add_exit(status, values)
    }

    pub fn retry_exit(&mut self) -> Exit {
        let exit = self.retry.unwrap_or_else(|| self.exit(Resume::Retry));
        *self.retry.insert(exit)
    }

    /// Leaves the current instruction to the interpreter unless `condition` holds. It must have had no effect yet.
    pub fn guard(&mut self, condition: Value) {
        if self.b.constant(condition) != Some(1) {
            self.guard_unstressed(condition);
            self.stress_guard();
        }
    }

    /// A guard that `guard-stress` leaves alone, for use after an effect that makes it hold, such as adding an element.
    pub fn guard_unstressed(&mut self, condition: Value) {
        let exit = self.retry_exit();
        self.b.guard(condition, true, exit);
    }

    pub fn run_counter_down(&mut self) {
        let is_counted = self.scope().flow.region.is_counted_at(self.scope().pc);
        let Some(counter) = self.counter.filter(|_| is_counted) else { return };
        let counter = self.b.address(counter as usize);
        let left = self.b.step(IntOp::Sub, Width::I64, counter, 0, memory::ENGINE);
        let (is_hot, exit) = (self.b.test(IntCondition::Less, left, 0), self.exit(Resume::CountedOut));
        self.b.guard(is_hot, false, exit);
    }

    /// Under `guard-stress`, a guard that fails at random.
    pub fn stress_guard(&mut self) {
        if self.settings.guard_stress != 0 {
            let (may_go_on, exit) = (self.b.call(helpers::MAY_GO_ON, &[]), self.retry_exit());
            let may_go_on = self.b.test(IntCondition::NotEqual, may_go_on, 0);
            self.b.guard(may_go_on, true, exit);
        }
    }

    pub fn guard_that(&mut self, condition: IntCondition, value: Value, constant: impl Into<i64>) {
        let holds = self.b.test(condition, value, constant);
        self.guard(holds);
    }

    pub fn guard_type(&mut self, value: Val, types: TypeSet) -> Option<Val> {
        value.types.intersects(types).then_some(())?;
        let holds = value.has_type(&mut self.b, types);
        self.guard(holds);
        Some(value.narrowed(&mut self.b, types))
    }

    /// Guards that the slot's type is among `types`, unless it cannot be.
    pub fn narrow_slot(&mut self, slot: u32, types: TypeSet) -> Option<()> {
        let before = self.state[slot];
        before.types.intersects(types).then_some(())?;
        if types.contains(before.types) {
            return Some(());
        }
        match before.value() {
            Some(value) => {
                let value = self.guard_type(value, types)?;
                self.state[slot] = Slot { is_stored: before.is_stored, ..Slot::holding(value, before.version) };
            }
            None => {
                let tag = self.cell(slot).load_tag(&mut self.b);
                let holds = tag_is_among(&mut self.b, tag, before.types, types);
                self.guard(holds);
                self.state[slot].types &= types;
            }
        }
        Some(())
    }

    /// Guards that `key` is the key of one of `cases`, and gives that case's number.
    pub fn guard_among(&mut self, key: Value, cases: &[(usize, usize)]) -> Value {
        if let Some(&(_, number)) = cases.iter().find(|case| Some(case.0 as i64) == self.b.constant(key)) {
            return self.b.address(number);
        }
        let (exit, after) = (self.retry_exit(), self.b.new_block(false));
        let (&(last_key, last), others) = cases.split_last().expect("there is a case");
        let is_uniform = others.iter().all(|&(_, number)| number == last);
        for &(case, number) in others {
            let (matches, next) = (self.b.test(IntCondition::Equal, key, case as i64), self.b.new_block(false));
            let args = if is_uniform { Vec::new() } else { vec![self.b.address(number)] };
            self.b.end(Terminator::Branch(matches, [jitlab_lir::Edge { block: after, args }, next.into()]));
            self.b.block = next;
        }
        let (matches, last) = (self.b.test(IntCondition::Equal, key, last_key as i64), self.b.address(last));
        self.b.guard(matches, true, exit);
        self.b.end(Terminator::Jump(jitlab_lir::Edge {
            block: after,
            args: if is_uniform { Vec::new() } else { vec![last] },
        }));
        self.b.block = after;
        if is_uniform { last } else { self.b.function.add_param(after, jitlab_lir::Type::I64) }
    }

    /// The entries of a cache that can apply to the object. Nothing if the cache has overflowed.
    pub fn cached_cases<T: CacheData>(&self, cache: &ClassCache<T>, object: Val) -> Option<Vec<(&'static Class, T)>> {
        let may_apply = |&(class, _): &(&Class, T)| object.known.class().is_none_or(|known| known == class);
        let cases: Vec<_> = cache.entries().filter(may_apply).collect();
        let limit = if self.may(Optimizations::POLYMORPHIC_SITES) { MAX_ENTRIES } else { 2 };
        (1..limit).contains(&cases.len()).then_some(cases)
    }

    /// As [`Self::guard_among`] on the object's class, which becomes known if there is one case.
    pub fn guard_class<T: CacheData>(&mut self, object: &mut Val, cases: &[(&'static Class, T)]) -> Value {
        if let (Known::Class(_), [(_, data)]) = (object.known, cases) {
            return self.b.address(T::to_word(*data));
        }
        let class = object.class(&mut self.b);
        let number = self.guard_among(class, &words_of(cases));
        if let [(class, _)] = cases {
            object.known = Known::Class(class);
            for slot in 0..self.state.len() {
                if self.state[slot].types == TypeSet::OBJECT
                    && self.state[slot].words.is_some_and(|(payload, _)| payload == object.payload)
                {
                    self.state[slot].known = object.known;
                }
            }
        }
        number
    }

    /// Ends the current path in an exit.
    pub fn leave(&mut self, resume: Resume) {
        let exit = self.exit(resume);
        self.b.end(Terminator::Exit(exit));
        self.is_open = false;
    }

    /// Ends an instruction that may have left work pending, by leaving to the VM if it has.
    pub fn settle(&mut self, resume: Resume) {
        if std::mem::take(&mut self.may_be_pending) {
            let (flag, exit) = (self.b.pending_flag(), self.exit(resume));
            let is_clear = self.b.test(IntCondition::Equal, flag, 0);
            self.b.guard(is_clear, true, exit);
        }
    }
}

/// A cache's entries as generated code compares them.
pub fn words_of<T: CacheData>(cases: &[(&Class, T)]) -> Vec<(usize, usize)> {
    cases.iter().map(|&(class, data)| (class.address(), data.to_word())).collect()
}
