//! Reads an instruction's operands as the profile expects them, and writes its result.
//!
//! Reading only adds guards. Nothing is consumed until [`Lowerer::finish`].

use jitlab_bytecode::{Opcode, Operand, Role, TypeSet};
use jitlab_lir::{IntCondition, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::Tag;
use jitlab_vm::code::profile::Seen;

use super::{Cell, Holder, Known, Val, tag_is_among};
use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::tags::set_of;

pub const A: usize = 0;
pub const B: usize = 1;
pub const C: usize = 2;

/// Something that can be written.
#[derive(Clone, Copy)]
pub enum Place {
    Nowhere,
    Temp(u32),
    /// It does not hold a reference.
    Variable(u32),
    /// It does not hold a reference, and this is its tag.
    Heap(Cell, Value),
}

impl Lowerer<'_> {
    pub fn slot_of(&self, operand: Operand) -> Option<u32> {
        Some(self.scope().base + self.code().slot(operand)?)
    }

    pub fn input_slot(&self, index: usize) -> Option<u32> {
        self.slot_of(self.instr().inputs()[index])
    }

    pub fn has(&self, index: usize) -> bool {
        self.instr().inputs()[index] != Operand::None
    }

    pub fn is_temp(&self, index: usize) -> bool {
        matches!(self.instr().inputs()[index], Operand::Temp(_))
    }

    pub fn seen(&self, index: usize) -> Seen {
        self.op().profile.inputs.get(index).map_or_else(Seen::default, |seen| seen.get())
    }

    pub fn seen_result(&self) -> Seen {
        self.op().profile.result.get()
    }

    /// Takes in what the optimizer has proved about a slot that is only in the frame.
    fn apply_facts(&mut self, slot: u32, proved: TypeSet) {
        if self.state[slot].words.is_none() && self.state[slot].types.intersects(proved) {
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
        let is_quiet = self.instr().op.info().roles[index] == Role::Quiet;
        match likely(self.seen(index), possible) {
            all if !is_quiet && all != TypeSet::UNDEF && !self.seen(index).types().contains(TypeSet::UNDEF) => {
                all - TypeSet::UNDEF
            }
            all => all,
        }
    }

    pub fn read(&mut self, index: usize) -> Option<Val> {
        self.read_as(index, TypeSet::MIXED)
    }

    /// The operand's value, through any reference, if its expected types are all among `allowed`.
    pub fn read_as(&mut self, index: usize, allowed: TypeSet) -> Option<Val> {
        let types = self.expected(index);
        (allowed.contains(types) && !types.is_empty()).then_some(())?;
        let Some(slot) = self.input_slot(index) else {
            return self.op().literal(index).map(|literal| Val::constant(&mut self.b, literal));
        };
        let (seen, possible) = (self.seen(index), self.state[slot].types);
        if !possible.contains(TypeSet::REF)
            || (possible != TypeSet::REF && seen.outside_reference() && !seen.in_reference())
        {
            self.narrow_slot(slot, types)?;
            return Some(if self.is_temp(index) { self.value_in(slot) } else { self.borrow(slot) });
        }
        (!self.is_temp(index)).then_some(())?;
        if possible == TypeSet::REF || (seen.in_reference() && !seen.outside_reference()) {
            self.narrow_slot(slot, TypeSet::REF)?;
            let cell = Cell::on_heap(self.value_in(slot).payload, layout::REF_VALUE);
            return self.load_expecting(cell, types - TypeSet::UNDEF);
        }
        let value = self.value_in(slot);
        let is_reference = value.has_type(&mut self.b, TypeSet::REF);
        let [payload, tag] = self.b.either(is_reference, false, [value.payload, value.tag], |b| {
            let cell = Cell::on_heap(value.payload, layout::REF_VALUE);
            let tag = cell.load_tag(b);
            [cell.load(b, tag, TypeSet::MIXED, Holder::Heap).payload, tag]
        });
        self.guard_type(
            Val { types: TypeSet::MIXED | TypeSet::UNDEF, payload, tag, known: Known::Nothing, holder: Holder::Heap },
            types,
        )
    }

    /// Guards that a cell holds one of `types`, and borrows it.
    pub fn load_expecting(&mut self, cell: Cell, types: TypeSet) -> Option<Val> {
        let tag = cell.load_tag(&mut self.b);
        self.load_tagged(cell, tag, types)
    }

    pub fn load_tagged(&mut self, cell: Cell, tag: Value, types: TypeSet) -> Option<Val> {
        (!types.is_empty()).then_some(())?;
        let holds = tag_is_among(&mut self.b, tag, TypeSet::VARIABLE, types);
        self.guard(holds);
        Some(cell.load(&mut self.b, tag, types, Holder::Heap))
    }

    /// The cell that holds the value, whether or not this one is a reference.
    pub fn through_reference(&mut self, cell: Cell) -> Cell {
        let (tag, direct) = (cell.load_tag(&mut self.b), self.address_of(cell));
        let is_reference = self.b.test(IntCondition::Equal, tag, Tag::Ref as i64);
        let [address] = self.b.either(is_reference, false, [direct], |b| {
            let reference = cell.load(b, tag, TypeSet::REF, Holder::Heap).payload;
            [b.with(jitlab_lir::IntOp::Add, reference, layout::REF_VALUE)]
        });
        Cell::on_heap(address, 0)
    }

    pub fn address_of(&mut self, cell: Cell) -> Value {
        self.b.with(jitlab_lir::IntOp::Add, cell.base, cell.offset)
    }

    /// An element or property that is read. References in them are rare, so they are allowed for after a failure.
    pub fn load_member(&mut self, cell: Cell, types: TypeSet) -> Option<Val> {
        let cell = if self.is_wary() { self.through_reference(cell) } else { cell };
        self.load_expecting(cell, types)
    }

    /// The types that the instruction's result is likely to have, out of `possible`.
    pub fn expected_result(&self, possible: TypeSet) -> TypeSet {
        likely(self.seen_result(), possible)
    }

    /// The inside of the reference that `reference` points to. Unless the type stays the same, it must have no type.
    fn inside(&mut self, reference: Value, may_retype: bool) -> Place {
        if may_retype {
            let constraint = self.b.load(Width::I64, reference, layout::REF_CONSTRAINT, memory::ENGINE);
            self.guard_that(IntCondition::Equal, constraint, 0);
        }
        let cell = Cell::on_heap(reference, layout::REF_VALUE);
        Place::Heap(cell, cell.load_tag(&mut self.b))
    }

    fn variable_place(&mut self, slot: u32, seen: Seen, may_retype: bool) -> Option<Place> {
        let possible = self.state[slot].types;
        if possible == TypeSet::REF
            || (possible.contains(TypeSet::REF) && seen.in_reference() && !seen.outside_reference())
        {
            self.narrow_slot(slot, TypeSet::REF)?;
            let reference = self.value_in(slot).payload;
            return Some(self.inside(reference, may_retype));
        }
        (!possible.contains(TypeSet::REF) || (seen.outside_reference() && !seen.in_reference())).then_some(())?;
        self.narrow_slot(slot, TypeSet::all() - TypeSet::REF).map(|()| Place::Variable(slot))
    }

    /// A cell on the heap as a place. Its tag must still be guarded, at least against being a reference's.
    pub fn cell_place(&mut self, cell: Cell, seen: Seen, may_retype: bool) -> Option<Place> {
        match (seen.in_reference(), seen.outside_reference()) {
            (true, true) if may_retype => None,
            (true, true) => {
                Some(self.through_reference(cell)).map(|cell| Place::Heap(cell, cell.load_tag(&mut self.b)))
            }
            (true, false) => {
                self.load_expecting(cell, TypeSet::REF).map(|reference| self.inside(reference.payload, may_retype))
            }
            (false, _) => Some(Place::Heap(cell, cell.load_tag(&mut self.b))),
        }
    }

    /// What operand `a` names.
    pub fn place(&mut self, may_retype: bool) -> Option<Place> {
        let slot = self.input_slot(A)?;
        self.expected(A);
        if !self.is_temp(A) {
            return self.variable_place(slot, self.seen(A), may_retype);
        }
        (self.state[slot].known == Known::HeapPlace).then_some(())?;
        let cell = Cell::on_heap(self.value_in(slot).payload, 0);
        self.cell_place(cell, self.seen(A), may_retype)
    }

    /// Guards that a place holds one of `types`, and borrows that.
    pub fn contents(&mut self, place: Place, types: TypeSet) -> Option<Val> {
        match place {
            Place::Variable(slot) => self.narrow_slot(slot, types).map(|()| self.borrow(slot)),
            Place::Heap(cell, tag) => self.load_tagged(cell, tag, types),
            Place::Nowhere | Place::Temp(_) => None,
        }
    }

    /// Where the instruction's result goes.
    pub fn destination(&mut self) -> Option<Place> {
        let (dst, facts) = (self.instr().dst, self.facts());
        let Some(slot) = self.slot_of(dst) else { return Some(Place::Nowhere) };
        if matches!(dst, Operand::Temp(_)) {
            return Some(Place::Temp(slot));
        }
        self.apply_facts(slot, facts.overwritten);
        // An update's profile is of what it changes, and not of where its result goes.
        let is_update = self.instr().op.info().immediate == jitlab_bytecode::Immediate::UpdateOp;
        self.variable_place(slot, if is_update { Seen::default() } else { self.seen_result() }, true)
    }

    /// Consumes an operand whose value the instruction hands on.
    pub fn moved(&mut self, index: usize, value: Val) -> Val {
        match self.input_slot(index).filter(|_| self.is_temp(index)) {
            Some(slot) => value.held_by(self.take(slot).holder),
            None => value,
        }
    }

    /// Releases the temporaries that the instruction consumes.
    pub fn consume_operands(&mut self) {
        // Destructors show the order, and PHP's is another for comparisons.
        let compares = matches!(self.instr().op, Opcode::Compare | Opcode::JumpIfCompare | Opcode::JumpUnlessCompare);
        for index in if compares { [A, B, C] } else { [C, B, A] } {
            if let Some(slot) = self.input_slot(index).filter(|_| self.is_temp(index)) {
                self.clear(slot);
            }
        }
    }

    /// Ends an instruction: consumes its operands, and writes its result.
    pub fn finish(&mut self, dst: Place, mut result: Val) -> Option<()> {
        let holds_count = |index| {
            self.is_temp(index)
                && self.input_slot(index).is_some_and(|slot| {
                    self.state[slot].types.intersects(TypeSet::COUNTED) && !self.state[slot].is_borrowed()
                })
        };
        if result.holder != Holder::Forever && [A, B, C].into_iter().any(holds_count) {
            result = self.owned(result);
        }
        self.consume_operands();
        self.write(dst, result);
        Some(())
    }

    pub fn write(&mut self, place: Place, value: Val) {
        match place {
            Place::Nowhere => self.release(value),
            Place::Temp(slot) => self.set(slot, value),
            Place::Variable(slot) => self.overwrite(slot, value),
            Place::Heap(cell, _) => {
                let tag = cell.load_tag(&mut self.b);
                self.overwrite_cell(cell, value, tag, TypeSet::MIXED);
            }
        }
    }
}

/// What has been seen, out of what is possible. Having seen one boolean says little about the other.
pub fn likely(seen: Seen, possible: TypeSet) -> TypeSet {
    let seen = if seen.types().intersects(TypeSet::BOOL) { seen.types() | TypeSet::BOOL } else { seen.types() };
    if seen.intersects(possible) { seen & possible } else { possible }
}
