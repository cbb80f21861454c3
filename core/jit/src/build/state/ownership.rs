//! Moves values between slots and SSA values, and counts references only where a borrow will not do.

use jitlab_bytecode::{FunctionFlags, HEADER_SLOTS, TypeSet};
use jitlab_hir::{MAY_HOLD_OBJECTS, Op};
use jitlab_vm::Tag;

use super::{Address, Holder, Slot, Val};
use crate::build::Builder;

/// Past this many slots, values go straight to the frame, which bounds the size of an exit.
const MAX_VIRTUAL_SLOT: u32 = 1024;

impl Builder<'_> {
    pub fn next_version(&mut self) -> u32 {
        self.versions += 1;
        self.versions
    }

    /// All such slots share a version that no other has, so that a loop sees no change in a dead variable.
    pub fn undefined_slot(&mut self) -> Slot {
        Slot::holding(self.bare(Tag::Undef), u32::MAX)
    }

    /// The slot's value, loaded if need be. It is still the slot's.
    pub fn value_in(&mut self, slot: u32) -> Val {
        let before = self.state[slot];
        before.val().unwrap_or_else(|| {
            let loaded = self.load(Address::of_slot(slot), before.types);
            self.state[slot].value = Some(loaded.value);
            Val { known: before.known, holder: Holder::Itself, ..loaded }
        })
    }

    /// The slot's value, for use while the slot keeps it.
    pub fn borrow(&mut self, slot: u32) -> Val {
        let value = self.value_in(slot);
        match value.holder {
            Holder::Itself if self.is_dynamic_variable(slot) => value.held_by(Holder::Heap),
            Holder::Itself => value.held_by(Holder::Slot(slot)),
            _ => value,
        }
    }

    fn own_variables(&self) -> std::ops::Range<u32> {
        HEADER_SLOTS..HEADER_SLOTS + self.scopes[0].function.variable_count
    }

    /// The variables that any PHP code may read or change.
    pub fn dynamic_variables(&self) -> std::ops::Range<u32> {
        if self.scopes[0].function.flags.contains(FunctionFlags::DYNAMIC_VARIABLES) {
            self.own_variables()
        } else {
            0..0
        }
    }

    fn is_dynamic_variable(&self, slot: u32) -> bool {
        self.dynamic_variables().contains(&slot)
    }

    /// Counted variables are stored at once, so that exits need not carry them. Numbers change too often for that.
    pub fn writes_through(&self, slot: u32, types: TypeSet, is_fresh: bool) -> bool {
        let is_counted_variable = types.intersects(TypeSet::COUNTED) && self.own_variables().contains(&slot);
        slot >= MAX_VIRTUAL_SLOT || (is_counted_variable && !is_fresh)
    }

    pub fn holds_fresh(&self, slot: Slot) -> bool {
        slot.value.is_some_and(|value| self.is_fresh(value))
    }

    /// Brings the frame up to date for one slot.
    pub fn store(&mut self, slot: u32) {
        if let Some(value) = self.state[slot].val().filter(|_| !self.state[slot].is_stored) {
            self.store_in(Address::of_slot(slot), value, TypeSet::all());
            self.state[slot].is_stored = true;
        }
    }

    /// Gives a slot a value without regard to what it held.
    pub fn set(&mut self, slot: u32, value: Val) {
        self.state[slot] = Slot::holding(value, self.next_version());
        self.retry = None;
        if self.writes_through(slot, value.types, false) {
            self.own(slot);
        }
        if self.writes_through(slot, value.types, self.is_fresh(value.value)) {
            self.store(slot);
        }
    }

    /// Records that something else has written the slot in the frame.
    pub fn forget(&mut self, slot: u32, types: TypeSet) {
        self.state[slot] = Slot { version: self.next_version(), ..Slot::in_frame(types) };
        self.retry = None;
    }

    /// Empties a slot, and gives its value along with any count that it held.
    pub fn take(&mut self, slot: u32) -> Val {
        self.own_borrowed(Holder::Slot(slot));
        let value = self.value_in(slot);
        self.state[slot] = Slot::DEAD;
        self.retry = None;
        value
    }

    /// Empties a slot, and releases what it held.
    pub fn clear(&mut self, slot: u32) {
        if self.state[slot].types.intersects(TypeSet::COUNTED) {
            let value = self.take(slot);
            self.release(value);
        }
        self.state[slot] = Slot::DEAD;
        self.retry = None;
    }

    /// Makes a slot hold a count of its own.
    pub fn own(&mut self, slot: u32) {
        if let Some(value) = self.state[slot].val().filter(|value| value.holder != Holder::Itself) {
            self.owned(value);
            self.state[slot] = Slot { holder: Holder::Itself, version: self.next_version(), ..self.state[slot] };
            self.retry = None;
        }
    }

    /// Counts whatever is borrowed from a holder that is about to let go.
    pub fn own_borrowed(&mut self, holder: Holder) {
        for slot in 0..self.state.len() {
            if self.state[slot].holder == holder {
                self.own(slot);
            }
        }
    }

    /// Lets a slot be changed in place: nothing else may be relying on its count.
    pub fn isolate(&mut self, slot: u32) {
        if self.state[slot].types.intersects(TypeSet::COUNTED) {
            self.own(slot);
            self.own_borrowed(Holder::Slot(slot));
            // What was read from a variable that might have been a reference counts as borrowed from the heap.
            self.own_borrowed(Holder::Heap);
        }
    }

    pub fn owned(&mut self, value: Val) -> Val {
        if value.holder != Holder::Itself {
            self.emit(Op::IncRef, &[value.value]);
        }
        value.held_by(Holder::Itself)
    }

    /// Gives up the count that a value holds, if it holds one. No guard may follow in the same instruction.
    pub fn release(&mut self, value: Val) {
        if value.holder != Holder::Itself || !value.may_be_counted() {
            return;
        }
        self.own_borrowed(Holder::Heap);
        self.emit(Op::DecRef { in_order: self.may_be_pending }, &[value.value]);
        self.may_be_pending |= value.types.intersects(MAY_HOLD_OBJECTS);
    }

    /// Replaces what a variable holds, which is not a reference unless it is being rebound.
    pub fn overwrite(&mut self, slot: u32, value: Val) {
        if !self.state[slot].types.intersects(TypeSet::COUNTED) {
            return self.set(slot, value);
        }
        let value = if value.holder == Holder::Forever { value } else { self.owned(value) };
        let old = self.take(slot);
        self.set(slot, value);
        // Shutdown functions can read the globals after memory has run out, wherever that was.
        if self.is_dynamic_variable(slot) && !self.state[slot].is_stored {
            let null = self.bare(Tag::Null);
            self.store_in(Address::of_slot(slot), null, TypeSet::all());
        }
        self.release(old);
    }

    /// Replaces what a cell on the heap holds, which is `old` and is not a reference.
    pub fn overwrite_cell(&mut self, address: Address, value: Val, old: Val) {
        let value = self.owned(value);
        self.store_in(address, value, old.types);
        self.release(old.held_by(Holder::Itself));
    }

    /// Writes a cell that holds nothing to release.
    pub fn initialize_cell(&mut self, address: Address, value: Val) {
        let value = self.owned(value);
        self.store_in(address, value, TypeSet::all());
    }
}
