//! Variables and temporaries: the instructions that move and drop their values, and which variables are still live.

use jitlab_bytecode::{HEADER_SLOTS, Operand, OwnedKind, THIS_SLOT, TypeSet};
use jitlab_vm::Tag;

use crate::lower::Lowerer;
use crate::lower::state::operands::{A, B};
use crate::lower::state::{Slot, Val};
use crate::tags::sole_tag;

impl Lowerer<'_> {
    pub fn r#move(&mut self) -> Option<()> {
        let (dst, value) = (self.destination()?, self.read(A)?);
        let value = self.moved(A, value);
        self.finish(dst, value)
    }

    pub fn assign_place(&mut self) -> Option<()> {
        (self.instr().dst == Operand::None).then_some(())?;
        let value = self.read(B)?;
        let keeps_type =
            sole_tag(value.types).is_some() && !value.is(TypeSet::OBJECT) && self.seen(A).types() == value.types;
        let place = self.place(!keeps_type)?;
        self.contents(place, if keeps_type { value.types } else { TypeSet::MIXED })?;
        let value = self.moved(B, value);
        self.finish(place, value)
    }

    pub fn free(&mut self) -> Option<()> {
        let slot = self.input_slot(A)?;
        let is_iterator = self
            .function()
            .linked()
            .ownership()
            .before(self.scope().pc)
            .iter()
            .any(|owned| Operand::Temp(owned.temp) == self.instr().a && owned.kind == OwnedKind::Iterator);
        if is_iterator {
            self.clear(slot + 1);
        }
        self.clear(slot);
        Some(())
    }

    pub fn unset(&mut self) -> Option<()> {
        let undefined = Val::bare(&mut self.b, Tag::Undef);
        self.overwrite(self.input_slot(A)?, undefined);
        Some(())
    }

    pub fn load_this(&mut self) -> Option<()> {
        let (dst, slot) = (self.destination()?, self.scope().base + THIS_SLOT);
        (self.instr().x == 0).then_some(())?;
        self.narrow_slot(slot, TypeSet::OBJECT)?;
        let this = self.borrow(slot);
        self.finish(dst, this)
    }

    pub fn variable_slots(&self) -> std::ops::Range<u32> {
        let first = self.scope().base + HEADER_SLOTS;
        first..first + self.function().variable_count
    }

    pub fn is_live(&self, variable: u32) -> bool {
        self.scope().flow.is_live(variable, self.scope().pc)
    }

    pub fn is_dead_variable(&self, slot: u32) -> bool {
        self.variable_slots().contains(&slot) && !self.is_live(slot - self.variable_slots().start)
    }

    /// A variable that will not be read again and holds no count may as well be undefined, which costs nothing to keep.
    pub fn drop_dead_variables(&mut self) {
        let undefined = Slot::undefined(&mut self.b);
        for slot in self.variable_slots() {
            if !self.state[slot].types.intersects(TypeSet::COUNTED) && self.is_dead_variable(slot) {
                self.state[slot] = undefined;
            }
        }
    }
}
