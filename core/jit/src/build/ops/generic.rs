//! Calls an instruction's generic implementation, and brings the frames into view for whatever PHP that may run.

use jitlab_bytecode::{Effects, Flow, HEADER_SLOTS, Opcode, Operand, OwnedKind, Ownership, Role, THIS_SLOT, TypeSet};
use jitlab_hir::{Check, MAY_HOLD_OBJECTS, Op, Refusal, Resume, Static, Terminator, Value};
use jitlab_lir::IntCondition;
use jitlab_vm::tier::Status;

use crate::build::Builder;
use crate::build::calls::CLOSURE_SLOT;
use crate::build::state::{Holder, Slot};

impl Builder<'_> {
    pub fn generic(&mut self, refusal: Refusal) {
        let instr = self.instr();
        let leaves_frame = instr.op.has(Effects::LEAVES_FRAME);
        if leaves_frame && self.is_inlined() {
            return self.leave(Resume::Retry);
        }
        if self.settings.counts_slow_paths {
            let counter = self.exits.borrow_mut().generic_counts.counter(self.function(), self.op());
            self.emit(Op::Tally(counter as usize), &[]);
        }
        self.drop_dead_variables();
        let runs_php = self.may_run_php();
        let consumed = self.consumed_slots();
        let changed = self.changed_slots();
        let handed_over =
            if leaves_frame { (0..self.state.len()).collect() } else { [&consumed[..], &changed].concat() };
        for slot in handed_over {
            self.isolate(slot);
            self.store(slot);
        }
        self.store_what_is_read();
        if runs_php {
            self.materialize_frames();
        } else {
            self.store_all(self.scope().base..self.scope().base + HEADER_SLOTS);
        }
        let status = self.emit(Op::Generic { runs_php }, &[]);
        self.hir.refusals.insert(status, refusal);
        if leaves_frame && instr.op != Opcode::YieldFrom {
            return self.end(Terminator::Return(status));
        }

        for slot in consumed {
            self.state[slot] = Slot::DEAD;
        }
        let unassigned = self.slot_of(instr.dst).map(|slot| self.state[slot].types);
        for slot in changed {
            self.forget_changed(slot);
        }
        if runs_php {
            self.after_php();
        } else {
            self.retry = None;
            self.may_be_pending = true;
        }
        self.follow(status, runs_php, unassigned);
    }

    fn store_all(&mut self, slots: std::ops::Range<u32>) {
        for slot in slots {
            self.store(slot);
        }
    }

    fn store_what_is_read(&mut self) {
        let instr = self.instr();
        for operand in instr.inputs() {
            if let Some(slot) = self.slot_of(operand) {
                self.store(slot);
            }
        }
        if let (Opcode::AddArguments, Some(arguments)) = (instr.op, self.slot_of(instr.a)) {
            // It asks the window beneath the array which parameters take references.
            self.store(arguments - HEADER_SLOTS);
        }
        if self.op().is_hooked {
            self.store_all(self.variable_slots());
        }
    }

    /// Whether the generic implementation may run PHP, by itself or in the pending work that it ends with.
    fn may_run_php(&self) -> bool {
        let instr = self.instr();
        let types = instr.inputs().map(|operand| self.types_held_by(operand));
        if self.op().is_hooked || instr.may_run_php(types, i64::MIN) {
            return true;
        }
        let may_destruct = |types: TypeSet| types.intersects(MAY_HOLD_OBJECTS);
        // This includes assignment through a reference, which may have a type to enforce.
        if matches!(instr.dst, Operand::Var(_)) && may_destruct(self.types_held_by(instr.dst)) {
            return true;
        }
        (0..3).any(|index| match (instr.inputs()[index], instr.op.info().roles[index]) {
            // The earlier links of a chain leave their pending work to the last.
            (Operand::Temp(_), Role::Place) => true,
            // An element is stored, not released.
            (Operand::Temp(_), Role::Element) => false,
            (Operand::Temp(_), _) | (Operand::Var(_), Role::Variable) => may_destruct(types[index]),
            _ => false,
        })
    }

    fn types_held_by(&self, operand: Operand) -> TypeSet {
        match (self.code().literal(operand), self.slot_of(operand)) {
            (Some(literal), _) => TypeSet::of(literal),
            (_, Some(slot)) => self.state[slot].types,
            _ => TypeSet::empty(),
        }
    }

    /// Goes on, jumps or leaves, as the status says. `unassigned` is what a variable `dst` held before.
    fn follow(&mut self, status: Value, may_throw: bool, unassigned: Option<TypeSet>) {
        let instr = self.instr();
        if instr.op.info().flow == Flow::Stop {
            return self.leave(Resume::Unwind);
        }
        if instr.op == Opcode::YieldFrom {
            let has_left = self.compare_with(IntCondition::NotEqual, status, Status::DONE.0 as i64);
            let goes_on = self.split(has_left).expect("a status is not a constant");
            self.end(Terminator::Return(status));
            self.resume(goes_on);
        }
        if may_throw {
            self.unwind_unless(status, Status::JUMP);
        }
        if instr.op.jumps() {
            let jumps = if instr.op.falls_through() {
                self.compare_with(IntCondition::NotEqual, status, Status::DONE.0 as i64)
            } else {
                self.hir.bool(true)
            };
            self.jump_if(jumps, |_| {});
        }
        let proved = self.facts().result;
        let types = if proved.intersects(TypeSet::MIXED | TypeSet::REF) { proved } else { TypeSet::all() };
        let types = types & if instr.may_give_reference() { TypeSet::MIXED | TypeSet::REF } else { TypeSet::MIXED };
        let types = if types.is_empty() { TypeSet::MIXED | TypeSet::REF } else { types };
        match (self.slot_of(instr.dst), Ownership::after(instr, &[]).first()) {
            (Some(slot), Some(result)) => self.describe_temporary(slot, result.kind, types),
            (Some(slot), None)
                if !self.dynamic_variables().contains(&slot)
                    && unassigned.is_some_and(|old| !old.contains(TypeSet::REF)) =>
            {
                self.forget(slot, types);
            }
            _ => {}
        }
    }

    pub fn unwind_unless(&mut self, status: Value, highest_normal: Status) {
        let is_normal = self.compare_with(IntCondition::BelowOrEqual, status, highest_normal.0 as i64);
        self.emit_exiting(Op::Guard { expected: true, check: Check::Status }, &[is_normal], Resume::Unwind);
    }

    /// All the slots of a temporary.
    fn extent(&self, temp: u32) -> Vec<u32> {
        let slot = self.scope().base + self.code().first_temp_slot() + temp;
        let alive = self.function().linked().ownership().before(self.scope().pc);
        match alive.iter().find(|owned| owned.temp == temp).map(|owned| owned.kind) {
            Some(OwnedKind::Window) => vec![slot, slot + THIS_SLOT, slot + CLOSURE_SLOT],
            Some(OwnedKind::Iterator) => vec![slot, slot + 1],
            _ => vec![slot],
        }
    }

    fn consumed_slots(&self) -> Vec<u32> {
        self.instr().consumed().flat_map(|temp| self.extent(temp)).collect()
    }

    /// The slots that stay alive, and that the instruction may write.
    fn changed_slots(&self) -> Vec<u32> {
        let instr = self.instr();
        let mut slots = Vec::new();
        for (operand, role) in instr.inputs().into_iter().zip(instr.op.info().roles) {
            match (operand, role) {
                (Operand::Var(_) | Operand::Peek(_), Role::Place | Role::Variable)
                    if !instr.op.has(Effects::PROPERTY) =>
                {
                    slots.extend(self.slot_of(operand))
                }
                (Operand::Peek(temp), Role::State) if !instr.op.has(Effects::ASKS_CALLEE) => {
                    slots.extend(self.extent(temp))
                }
                _ => {}
            }
        }
        if let (Opcode::AddArguments, Operand::Var(_), Operand::None) = (instr.op, instr.b, instr.c) {
            slots.extend(self.slot_of(instr.b));
        }
        slots.extend(self.slot_of(instr.dst).filter(|_| matches!(instr.dst, Operand::Var(_))));
        slots
    }

    fn forget_changed(&mut self, slot: u32) {
        let (instr, before) = (self.instr(), self.state[slot]);
        if !self.variable_slots().contains(&slot) && instr.op.info().roles[0] != Role::Place {
            self.forget(slot, before.types);
            self.state[slot].known = before.known;
            return;
        }
        let types = match instr.op {
            _ if self.slot_of(instr.dst) == Some(slot) => before.types | TypeSet::MIXED,
            op if op.has(Effects::BINDS) => before.types | TypeSet::REF,
            op if op.has(Effects::ELEMENT) => before.types | TypeSet::ARRAY,
            _ => TypeSet::VARIABLE,
        };
        self.forget(slot, types);
    }

    /// Stores what PHP code could see of the frames.
    pub fn materialize_frames(&mut self) {
        self.clobbers += 1;
        self.own_borrowed(Holder::Heap);
        self.store_all(self.dynamic_variables());
        // The call may suspend a fiber, and the collector then looks into its frames.
        if self.vm.has_fibers() {
            for slot in 0..self.state.len() {
                self.own(slot);
                self.store(slot);
            }
        }
        for depth in 0..self.scopes.len() {
            let scope = &self.scopes[depth];
            let frame = scope.base;
            let op = Static(scope.flow.region.op(scope.pc));
            self.store_all(frame..frame + HEADER_SLOTS + scope.function.param_count);
            self.emit(Op::SetPc { frame, op }, &[]);
            if depth > 0 {
                self.emit(Op::SetCaller { frame, caller: self.scopes[depth - 1].base }, &[]);
            }
        }
    }

    /// Drops what a call has made stale, or not worth a register.
    pub fn after_php(&mut self) {
        for slot in self.dynamic_variables() {
            self.forget(slot, TypeSet::VARIABLE);
        }
        for index in 0..self.state.len() {
            let slot = self.state[index];
            if slot.is_stored && !slot.is_borrowed() && slot.value.is_some_and(|value| !self.is_constant(value)) {
                self.state[index].value = None;
            }
        }
        self.retry = None;
    }
}
