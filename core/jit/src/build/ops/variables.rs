//! Variables and temporaries: the instructions that move and drop their values, and which variables are still live.

use jitlab_bytecode::{HEADER_SLOTS, Operand, OwnedKind, THIS_SLOT, TypeSet};
use jitlab_hir::Refusal;
use jitlab_hir::tags::sole_tag;
use jitlab_vm::Tag;

use crate::build::state::operands::{A, B};
use crate::build::{Attempt, Builder, require};

impl Builder<'_> {
    pub fn r#move(&mut self) -> Attempt {
        let dst = self.destination()?;
        let value = self.read(A)?;
        let value = self.moved(A, value);
        self.finish(dst, value)
    }

    pub fn assign_place(&mut self) -> Attempt {
        require(self.instr().dst == Operand::None, Refusal::ResultIsUsed)?;
        let value = self.read(B)?;
        let keeps_type =
            sole_tag(value.types).is_some() && !value.is(TypeSet::OBJECT) && self.seen(A).types() == value.types;
        let target = self.target(!keeps_type)?;
        self.contents(target, if keeps_type { value.types } else { TypeSet::MIXED })?;
        let value = self.moved(B, value);
        self.finish(target, value)
    }

    pub fn free(&mut self) -> Attempt {
        let slot = self.required_slot(A)?;
        let alive = self.function().linked().ownership().before(self.scope().pc);
        if alive.iter().any(|owned| Operand::Temp(owned.temp) == self.instr().a && owned.kind == OwnedKind::Iterator) {
            self.clear(slot + 1);
        }
        self.clear(slot);
        Ok(())
    }

    pub fn unset(&mut self) -> Attempt {
        let undefined = self.bare(Tag::Undef);
        self.overwrite(self.required_slot(A)?, undefined);
        Ok(())
    }

    pub fn load_this(&mut self) -> Attempt {
        require(self.instr().x == 0, Refusal::NoFastPath)?;
        let dst = self.destination()?;
        let slot = self.scope().base + THIS_SLOT;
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
        let undefined = self.undefined_slot();
        for slot in self.variable_slots() {
            if !self.state[slot].types.intersects(TypeSet::COUNTED) && self.is_dead_variable(slot) {
                self.state[slot] = undefined;
            }
        }
    }
}
