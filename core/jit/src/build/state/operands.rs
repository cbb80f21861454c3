//! Reads an instruction's operands as the profile expects them, and writes its result.
//!
//! Reading only adds guards. Nothing is consumed until [`Builder::finish`].

use jitlab_bytecode::{Immediate, Opcode, Operand, Role, TypeSet};
use jitlab_hir::tags::set_of;
use jitlab_hir::{Cell, Check, Memory, Op, Refusal};
use jitlab_vm::code::profile::Seen;

use super::{Address, Holder, Known, Val};
use crate::build::{Attempt, Builder, require};

pub const A: usize = 0;
pub const B: usize = 1;
pub const C: usize = 2;

/// Something that can be written.
#[derive(Clone, Copy)]
pub enum Target {
    Nowhere,
    Temp(u32),
    /// It does not hold a reference.
    Variable(u32),
    /// Whoever reads it first must guard that it does not hold a reference.
    Heap(Address),
}

impl Builder<'_> {
    pub fn slot_of(&self, operand: Operand) -> Option<u32> {
        Some(self.scope().base + self.code().slot(operand)?)
    }

    pub fn input_slot(&self, index: usize) -> Option<u32> {
        self.slot_of(self.instr().inputs()[index])
    }

    /// As [`Self::input_slot`], where there is no fast path for a literal.
    pub fn required_slot(&self, index: usize) -> Attempt<u32> {
        self.input_slot(index).ok_or(Refusal::OperandTypes)
    }

    pub fn result_slot(&self) -> Attempt<u32> {
        self.slot_of(self.instr().dst).ok_or(Refusal::NoFastPath)
    }

    /// The operand's slot, if it is a temporary that the instruction consumes.
    pub fn consumed_slot(&self, index: usize) -> Option<u32> {
        self.input_slot(index).filter(|_| self.is_temp(index))
    }

    pub fn has(&self, index: usize) -> bool {
        self.instr().inputs()[index] != Operand::None
    }

    pub fn is_temp(&self, index: usize) -> bool {
        matches!(self.instr().inputs()[index], Operand::Temp(_))
    }

    pub fn seen(&self, index: usize) -> Seen {
        let in_profile = || self.op().profile.inputs.get(index).map_or_else(Seen::default, |seen| seen.get());
        self.observation().and_then(|observed| observed.inputs.get(index).copied()).unwrap_or_else(in_profile)
    }

    pub fn seen_result(&self) -> Seen {
        let observed = self.observation().map(|observed| observed.result).filter(|&seen| seen != Seen::default());
        observed.unwrap_or(self.op().profile.result.get())
    }

    /// Takes in what the optimizer has proved about a slot that is only in the frame.
    fn apply_facts(&mut self, slot: u32, proved: TypeSet) {
        if self.state[slot].value.is_none() && self.state[slot].types.intersects(proved) {
            self.state[slot].types &= proved;
        }
    }

    /// The types that an operand is likely to have.
    pub fn expected(&mut self, index: usize) -> TypeSet {
        let Some(slot) = self.input_slot(index) else {
            return self.op().literal(index).map_or(TypeSet::empty(), |literal| set_of(literal.tag()));
        };
        self.apply_facts(slot, self.facts().inputs[index]);
        let mut possible = self.state[slot].types;
        if possible.intersects(TypeSet::REF | TypeSet::PLACE) {
            possible = (possible | TypeSet::MIXED) - TypeSet::REF - TypeSet::PLACE;
        }
        let mut types = likely(self.seen(index), possible);
        // What is only handed on gains little from a guess, once that would have to allow for several types.
        if self.is_handed_on(index) && is_varied(types) {
            types |= possible & TypeSet::MIXED;
        }
        let is_quiet = self.instr().op.info().roles[index] == Role::Quiet;
        let expects_undefined =
            is_quiet || types == TypeSet::UNDEF || self.seen(index).types().contains(TypeSet::UNDEF);
        if expects_undefined { types } else { types - TypeSet::UNDEF }
    }

    fn is_handed_on(&self, index: usize) -> bool {
        let op = self.instr().op;
        matches!((op, index), (Opcode::Move | Opcode::Return | Opcode::SendVar, A) | (Opcode::AddElement, B))
    }

    /// Why there is no fast path for what the operands are expected to be.
    pub fn unexpected_types(&self) -> Refusal {
        let has_profile = self.op().profile.has(jitlab_vm::code::profile::Event::RAN);
        if has_profile { Refusal::OperandTypes } else { Refusal::NeverRan }
    }

    pub fn require_expected(&mut self, index: usize, types: TypeSet) -> Attempt {
        require(self.expected(index) == types, self.unexpected_types())
    }

    pub fn read(&mut self, index: usize) -> Attempt<Val> {
        self.read_as(index, TypeSet::MIXED)
    }

    /// The operand's value, through any reference, if its expected types are all among `allowed`.
    pub fn read_as(&mut self, index: usize, allowed: TypeSet) -> Attempt<Val> {
        let types = self.expected(index);
        require(allowed.contains(types) && !types.is_empty(), self.unexpected_types())?;
        let Some(slot) = self.input_slot(index) else {
            let literal = self.op().literal(index).ok_or(Refusal::OperandTypes)?;
            return Ok(self.literal(literal));
        };
        let is_reference = self.expects_reference(slot, self.seen(index));
        if is_reference == Some(false) {
            self.narrow_slot(slot, types)?;
            return Ok(if self.is_temp(index) { self.value_in(slot) } else { self.borrow(slot) });
        }
        require(!self.is_temp(index), Refusal::SometimesReference)?;
        if is_reference == Some(true) {
            self.narrow_slot(slot, TypeSet::REF)?;
            let reference = self.value_in(slot).value;
            return self.load_expecting(Address::new(Cell::Referent, reference), types - TypeSet::UNDEF);
        }
        let either = self.value_in(slot).value;
        let value = self.compute(Op::Unreference, &[either]).held_by(Holder::Heap);
        self.guard_type(value, types)
    }

    /// Nothing if the slot must be expected to hold a reference only sometimes.
    fn expects_reference(&self, slot: u32, seen: Seen) -> Option<bool> {
        let possible = self.state[slot].types;
        if possible == TypeSet::REF || !possible.contains(TypeSet::REF) {
            return Some(possible == TypeSet::REF);
        }
        (seen.in_reference() != seen.outside_reference()).then_some(seen.in_reference())
    }

    /// Guards that a cell holds one of `types`, and borrows it.
    pub fn load_expecting(&mut self, address: Address, types: TypeSet) -> Attempt<Val> {
        require(!types.is_empty(), Refusal::OperandTypes)?;
        let value = self.load_among(address, TypeSet::VARIABLE, types);
        self.stress();
        Ok(value)
    }

    /// The cell that holds the value, whether or not this one is a reference.
    pub fn through_reference(&mut self, address: Address) -> Address {
        let pointer = self.emit(Op::Dereference(address.cell), address.base.as_slice());
        Address::new(Cell::At(address.cell.memory() | Memory::VARIABLES), pointer)
    }

    /// An element or property that is read. References in them are rare, so they are allowed for after a failure.
    pub fn load_member(&mut self, address: Address, types: TypeSet) -> Attempt<Val> {
        let address = if self.has_deoptimized() { self.through_reference(address) } else { address };
        self.load_expecting(address, types)
    }

    /// The types that the instruction's result is likely to have, out of `possible`.
    pub fn expected_result(&self, possible: TypeSet) -> TypeSet {
        likely(self.seen_result(), possible)
    }

    /// The inside of a reference. Unless the type stays the same, it must have no type.
    fn inside(&mut self, reference: Val, may_retype: bool) -> Target {
        if may_retype {
            let is_constrained = self.emit(Op::IsConstrained, &[reference.value]);
            self.guard_not(Check::Unconstrained, is_constrained);
        }
        Target::Heap(Address::new(Cell::Referent, reference.value))
    }

    fn variable_target(&mut self, slot: u32, seen: Seen, may_retype: bool) -> Attempt<Target> {
        if self.expects_reference(slot, seen).ok_or(Refusal::SometimesReference)? {
            self.narrow_slot(slot, TypeSet::REF)?;
            let reference = self.value_in(slot);
            return Ok(self.inside(reference, may_retype));
        }
        self.check_slot(slot, TypeSet::all() - TypeSet::REF)?;
        Ok(Target::Variable(slot))
    }

    pub fn cell_target(&mut self, address: Address, seen: Seen, may_retype: bool) -> Attempt<Target> {
        match (seen.in_reference(), seen.outside_reference()) {
            (true, true) if may_retype => Err(Refusal::SometimesReference),
            (true, true) => Ok(Target::Heap(self.through_reference(address))),
            (true, false) => {
                let reference = self.load_expecting(address, TypeSet::REF)?;
                Ok(self.inside(reference, may_retype))
            }
            (false, _) => Ok(Target::Heap(address)),
        }
    }

    /// The cell that the earlier links of a chain have left in a temporary.
    pub fn address_in(&mut self, slot: u32) -> Attempt<Address> {
        require(self.state[slot].known == Known::HeapPlace, Refusal::UnknownPlace)?;
        let place = self.value_in(slot).value;
        Ok(match self.hir[place].op {
            Op::PlaceOf(cell) => Address { cell, base: self.hir[place].args.first().copied() },
            _ => Address::new(Cell::At(Memory::CELLS), place),
        })
    }

    /// What operand `a` names.
    pub fn target(&mut self, may_retype: bool) -> Attempt<Target> {
        let slot = self.required_slot(A)?;
        self.expected(A);
        if !self.is_temp(A) {
            return self.variable_target(slot, self.seen(A), may_retype);
        }
        let address = self.address_in(slot)?;
        self.cell_target(address, self.seen(A), may_retype)
    }

    /// Guards that a target holds one of `types`, and borrows that.
    pub fn contents(&mut self, target: Target, types: TypeSet) -> Attempt<Val> {
        match target {
            Target::Variable(slot) => {
                self.narrow_slot(slot, types)?;
                Ok(self.borrow(slot))
            }
            Target::Heap(address) => self.load_expecting(address, types),
            Target::Nowhere | Target::Temp(_) => Err(Refusal::NoFastPath),
        }
    }

    /// Where the instruction's result goes.
    pub fn destination(&mut self) -> Attempt<Target> {
        let dst = self.instr().dst;
        let Some(slot) = self.slot_of(dst) else { return Ok(Target::Nowhere) };
        if matches!(dst, Operand::Temp(_)) {
            return Ok(Target::Temp(slot));
        }
        self.apply_facts(slot, self.facts().overwritten);
        // An update's profile is of what it changes, and not of where its result goes.
        let is_update = self.instr().op.info().immediate == Immediate::UpdateOp;
        self.variable_target(slot, if is_update { Seen::default() } else { self.seen_result() }, true)
    }

    /// Consumes an operand whose value the instruction hands on.
    pub fn moved(&mut self, index: usize, value: Val) -> Val {
        match self.consumed_slot(index) {
            Some(slot) => value.held_by(self.take(slot).holder),
            None => value,
        }
    }

    /// Releases the temporaries that the instruction consumes.
    pub fn consume_operands(&mut self) {
        // Destructors show the order, and PHP's is another for comparisons.
        let compares = matches!(self.instr().op, Opcode::Compare | Opcode::JumpIfCompare | Opcode::JumpUnlessCompare);
        for index in if compares { [A, B, C] } else { [C, B, A] } {
            if let Some(slot) = self.consumed_slot(index) {
                self.clear(slot);
            }
        }
    }

    /// Ends an instruction: consumes its operands, and writes its result.
    pub fn finish(&mut self, dst: Target, mut result: Val) -> Attempt {
        let holds_count =
            |slot: u32| self.state[slot].types.intersects(TypeSet::COUNTED) && !self.state[slot].is_borrowed();
        let releases = [A, B, C].into_iter().filter_map(|index| self.consumed_slot(index)).any(holds_count);
        if releases && result.holder != Holder::Forever {
            result = self.owned(result);
        }
        self.consume_operands();
        match dst {
            Target::Nowhere => self.release(result),
            Target::Temp(slot) => self.set(slot, result),
            Target::Variable(slot) => self.overwrite(slot, result),
            Target::Heap(address) => {
                let old = self.load(address, TypeSet::MIXED);
                self.overwrite_cell(address, result, old);
            }
        }
        Ok(())
    }

    /// Ends an assignment of operand `c`, which `store` consumes. The value is the instruction's result too.
    pub fn finish_assignment(&mut self, dst: Target, value: Val, store: impl FnOnce(&mut Self, Val)) -> Attempt {
        let result = (!matches!(dst, Target::Nowhere)).then(|| self.owned(value.held_by(Holder::Heap)));
        let value = self.moved(C, value);
        store(self, value);
        match result {
            Some(result) => self.finish(dst, result),
            None => {
                self.consume_operands();
                Ok(())
            }
        }
    }

    pub fn finish_with_place(&mut self, dst: Target, address: Address) -> Attempt {
        let place = self.compute(Op::PlaceOf(address.cell), address.base.as_slice());
        self.finish(dst, Val { known: Known::HeapPlace, ..place })
    }
}

/// What has been seen, out of what is possible. Having seen one boolean says little about the other.
pub fn likely(seen: Seen, possible: TypeSet) -> TypeSet {
    let seen = if seen.types().intersects(TypeSet::BOOL) { seen.types() | TypeSet::BOOL } else { seen.types() };
    if seen.intersects(possible) { seen & possible } else { possible }
}

/// Whether there are several, apart from null and the booleans, and some are counted.
fn is_varied(types: TypeSet) -> bool {
    let kinds = types & (TypeSet::COUNTED | TypeSet::NUMBER);
    types.intersects(TypeSet::COUNTED) && kinds.bits().count_ones() > 1
}
