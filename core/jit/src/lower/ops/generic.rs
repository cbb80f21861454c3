//! Calls an instruction's generic implementation, and brings the frames into view for whatever PHP that may run.

use jitlab_bytecode::{Effects, Flow, HEADER_SLOTS, Opcode, Operand, OwnedKind, Ownership, Role, THIS_SLOT, TypeSet};
use jitlab_lir::{IntCondition, IntOp, Terminator, Value, Width};
use jitlab_vm::call::frame::Frame;
use jitlab_vm::tier::Status;

use crate::deopt::exit::Resume;
use crate::helpers::{self, Helper};
use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::lower::calls::CLOSURE_SLOT;
use crate::lower::state::ownership::MAY_HOLD_OBJECTS;
use crate::lower::state::{Holder, Slot};

impl Lowerer<'_> {
    pub fn generic(&mut self) {
        let instr = self.instr();
        let leaves_frame = instr.op.has(Effects::LEAVES_FRAME);
        if leaves_frame && self.is_inlined() {
            return self.leave(Resume::Retry);
        }
        if self.settings.counts_slow_paths {
            let (function, op) = (self.function(), self.op());
            let counter = self.b.address(self.exits.generic_counts.counter(function, op) as usize);
            self.b.step(IntOp::Add, Width::I64, counter, 0, memory::ENGINE);
        }
        self.drop_dead_variables();
        let runs_php = self.may_run_php();
        let (consumed, changed) = (self.consumed_slots(), self.changed_slots());
        let handed_over: Vec<u32> =
            if leaves_frame { (0..self.state.len()).collect() } else { [&consumed[..], &changed].concat() };
        if leaves_frame {
            self.escape_all();
        }
        for slot in handed_over {
            self.isolate(slot);
            self.store(slot);
        }
        (0..3)
            .filter_map(|index| self.input_slot(index))
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|slot| self.store(slot));
        if let (Opcode::AddArguments, Some(arguments)) = (instr.op, self.slot_of(instr.a)) {
            // It asks the window beneath the array which parameters take references.
            self.store(arguments - HEADER_SLOTS);
        }
        if self.op().is_hooked {
            self.variable_slots().for_each(|slot| self.store(slot));
        }
        let (frame, helper) = if runs_php {
            (self.expose(), Helper::generic(self.op().implementation()))
        } else {
            (self.store_header(), helpers::without_php(instr.op.info().effects))
        };
        let op = self.b.address(std::ptr::from_ref(self.op()) as usize);
        let status = self.b.call(helper, &[self.vm_pointer, frame, op]);
        if leaves_frame && instr.op != Opcode::YieldFrom {
            self.b.end(Terminator::Return(status));
            self.is_open = false;
            return;
        }
        consumed.into_iter().for_each(|slot| self.state[slot] = Slot::DEAD);
        let unassigned = self.slot_of(instr.dst).map(|slot| self.state[slot].types);
        changed.into_iter().for_each(|slot| self.forget_changed(slot));
        if runs_php {
            self.after_php();
        } else {
            self.retry = None;
            self.may_be_pending = true;
        }
        self.follow(status, runs_php, unassigned);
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

    /// Stores the header of the innermost frame, which any generic implementation may read, and gives that frame.
    fn store_header(&mut self) -> Value {
        let base = self.scope().base;
        (base..base + HEADER_SLOTS).for_each(|slot| self.store(slot));
        self.frame_at(base)
    }

    /// Goes on, jumps or leaves, as the status says. `unassigned` is what a variable `dst` held before.
    fn follow(&mut self, status: Value, may_throw: bool, unassigned: Option<TypeSet>) {
        let instr = self.instr();
        if instr.op.info().flow == Flow::Stop {
            return self.leave(Resume::Unwind);
        }
        if instr.op == Opcode::YieldFrom {
            let has_left = self.b.test(IntCondition::NotEqual, status, Status::DONE.0 as i64);
            let goes_on = self.split(has_left).expect("a status is not a constant");
            self.b.end(Terminator::Return(status));
            self.resume(goes_on);
        }
        if may_throw {
            self.unwind_unless(status, Status::JUMP);
        }
        if instr.op.jumps() {
            let jumps = if instr.op.falls_through() {
                self.b.test(IntCondition::NotEqual, status, 0)
            } else {
                self.b.bool(true)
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
        let (is_normal, exit) =
            (self.b.test(IntCondition::BelowOrEqual, status, highest_normal.0 as i64), self.exit(Resume::Unwind));
        self.b.guard(is_normal, true, exit);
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

    pub fn frame_at(&mut self, base: u32) -> Value {
        self.address_of(self.cell(base))
    }

    /// Stores what PHP code could see of the frames, and gives the innermost one.
    pub fn expose(&mut self) -> Value {
        self.obstacles += 1;
        self.own_borrowed(Holder::Heap);
        self.dynamic_variables().for_each(|slot| self.store(slot));
        // The call may suspend a fiber, and the collector then looks into its frames.
        if self.vm.has_fibers() {
            self.escape_all();
            for slot in 0..self.state.len() {
                self.own(slot);
                self.store(slot);
            }
        }
        let mut caller = None;
        for depth in 0..self.scopes.len() {
            let (base, op, params) = {
                let scope = &self.scopes[depth];
                (scope.base, scope.flow.region.op(scope.pc), scope.function.param_count)
            };
            (base..base + HEADER_SLOTS + params).for_each(|slot| self.store(slot));
            let (offset, op) = (self.cell(base).offset, self.b.address(std::ptr::from_ref(op) as usize));
            self.b.store(Width::I64, self.frame, offset + Frame::PC, memory::FRAME, op);
            if let Some(caller) = caller.replace(self.frame_at(base)) {
                self.b.store(Width::I64, self.frame, offset + Frame::CALLER, memory::FRAME, caller);
            }
        }
        caller.expect("there is always the region's own scope")
    }

    /// Drops what a call has made stale, or not worth a register.
    pub fn after_php(&mut self) {
        self.dynamic_variables().for_each(|slot| self.forget(slot, TypeSet::VARIABLE));
        for slot in 0..self.state.len() {
            let is_constant = self.state[slot].words.is_some_and(|(payload, _)| self.b.constant(payload).is_some());
            if self.state[slot].is_stored && !self.state[slot].is_borrowed() && !is_constant {
                self.state[slot].words = None;
            }
        }
        self.retry = None;
    }
}
