//! Making and binding references: by-reference arguments, `global` and `static`.

use jitlab_bytecode::{Opcode, Operand, TypeSet, VariableScope};
use jitlab_hir::{Cell, Memory, Op, Refusal, Routine};

use crate::build::state::operands::{A, B};
use crate::build::state::{Address, Holder, Val};
use crate::build::{Attempt, Builder, require};

impl Builder<'_> {
    /// Hands on the reference that a variable or a place is, having made it one if need be.
    pub fn make_reference(&mut self) -> Attempt {
        let dst = self.destination()?;
        let slot = self.required_slot(A)?;
        if self.is_temp(A) {
            let address = self.address_in(slot)?;
            let reference = self.reference_in(address);
            return self.finish(dst, reference.held_by(Holder::Heap));
        }
        let seen = self.seen(A);
        if self.state[slot].types == TypeSet::REF || (seen.in_reference() && !seen.outside_reference()) {
            self.narrow_slot(slot, TypeSet::REF)?;
        } else {
            // The value moves into the reference, so what borrows it from the variable must stop.
            self.isolate(slot);
            self.store(slot);
            let reference = self.reference_in(Address::of_slot(slot));
            self.set(slot, reference);
        }
        let reference = self.borrow(slot);
        self.finish(dst, reference)
    }

    fn reference_in(&mut self, address: Address) -> Val {
        // The collector may have become due.
        self.may_be_pending = true;
        self.compute(Op::MakeReference(address.cell), address.base.as_slice())
    }

    pub fn bind_reference(&mut self) -> Attempt {
        require(matches!(self.instr().a, Operand::Var(_)), Refusal::NoFastPath)?;
        let variable = self.required_slot(A)?;
        let source = self.required_slot(B)?;
        require(
            self.state[source].types == TypeSet::REF || !self.seen(B).outside_reference(),
            Refusal::SometimesReference,
        )?;
        self.narrow_slot(source, TypeSet::REF)?;
        let reference = self.take(source);
        self.overwrite(variable, reference);
        Ok(())
    }

    pub fn bind_static(&mut self) -> Attempt {
        let variable = self.required_slot(A)?;
        let slot = self.function().static_slot(self.instr().x).ok_or(Refusal::NoFastPath)?;
        // It is empty once in each request, which is too often for a guard where there are many requests.
        let mut is_filled = self.hir.bool(true);
        if self.has_deoptimized() {
            is_filled = self.emit(Op::IsFilled(slot.offset()), &[]);
        }
        let empty = self.split(is_filled);
        let reference = self.load_settled(slot, TypeSet::REF);
        self.overwrite(variable, reference);
        let always = self.hir.bool(true);
        self.jump_if(always, |_| {});
        if let Some(path) = empty {
            self.resume(path);
        }
        Ok(())
    }

    /// A global with a literal name.
    pub fn global(&mut self) -> Attempt {
        // Top-level code may have it in a register.
        let is_global = VariableScope::decode(self.instr().x) == VariableScope::Global;
        require(is_global && self.dynamic_variables().is_empty(), Refusal::DynamicVariables)?;
        let is_bound =
            self.code().code.get(self.scope().pc as usize + 1).is_some_and(|next| next.op == Opcode::MakeRef);
        let may_define = self.has_deoptimized() && self.instr().op == Opcode::VariablePlace && is_bound;
        require(may_define || !self.has_deoptimized(), Refusal::Deoptimized)?;
        let dst = self.destination()?;
        let name = self.op().literal(A).filter(|name| name.as_str().is_some()).ok_or(Refusal::Uncached)?;
        let name = self.hir.literal(name);
        let routine = if may_define { Routine::DefineGlobal } else { Routine::FindGlobal };
        let global = Address::new(Cell::At(Memory::VARIABLES), self.emit(Op::Runtime(routine), &[name]));
        if may_define {
            return self.finish_with_place(dst, global);
        }
        self.load_expecting(global, TypeSet::VARIABLE - TypeSet::UNDEF)?;
        if self.instr().op == Opcode::VariablePlace {
            return self.finish_with_place(dst, global);
        }
        let inner = self.through_reference(global);
        let value = self.load_expecting(inner, self.expected_result(TypeSet::MIXED))?;
        self.finish(dst, value)
    }
}
