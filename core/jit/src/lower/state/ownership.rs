//! Moves values between slots and SSA values, and counts references only where a borrow will not do.

use jitlab_bytecode::{FunctionFlags, HEADER_SLOTS, TypeSet};
use jitlab_lir::{IntCondition, IntOp, Width};
use jitlab_runtime::layout;
use jitlab_vm::Tag;

use super::{Cell, Holder, Known, Slot, Val};
use crate::helpers;
use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::tags::sole_tag;

/// Past this many slots, values go straight to the frame, which bounds the size of an exit.
const MAX_VIRTUAL_SLOT: u32 = 1024;

/// The types whose release may lead to a destructor.
pub const MAY_HOLD_OBJECTS: TypeSet = TypeSet::COUNTED.difference(TypeSet::STRING);

impl Lowerer<'_> {
    pub fn next_version(&mut self) -> u32 {
        self.versions += 1;
        self.versions
    }

    pub fn cell(&self, slot: u32) -> Cell {
        Cell { base: self.frame, offset: slot as i32 * layout::VALUE_SIZE, is_in_frame: true }
    }

    /// The slot's value, loaded if need be. It is still the slot's.
    pub fn value_in(&mut self, slot: u32) -> Val {
        let before = self.state[slot];
        before.value().unwrap_or_else(|| {
            let cell = self.cell(slot);
            let tag = if sole_tag(before.types).is_some() && before.types != TypeSet::OPAQUE {
                self.b.int(0)
            } else {
                cell.load_tag(&mut self.b)
            };
            let mut value = Val { known: before.known, ..cell.load(&mut self.b, tag, before.types, Holder::Itself) };
            if before.types == TypeSet::OPAQUE {
                value.tag = tag;
            }
            self.state[slot].words = Some((value.payload, value.tag));
            value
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
    pub fn writes_through(&self, slot: u32, types: TypeSet) -> bool {
        slot >= MAX_VIRTUAL_SLOT || (types.intersects(TypeSet::COUNTED) && self.own_variables().contains(&slot))
    }

    /// Brings the frame up to date for one slot.
    pub fn store(&mut self, slot: u32) {
        if let Some(value) = self.state[slot].value().filter(|_| !self.state[slot].is_stored) {
            self.cell(slot).store(&mut self.b, value, TypeSet::all());
            self.state[slot].is_stored = true;
        }
    }

    /// Gives a slot a value without regard to what it held.
    pub fn set(&mut self, slot: u32, value: Val) {
        // Counting a block that has no memory costs nothing, and then its count says how many slots hold it.
        let is_replaced = self.is_replaced(value);
        let value = if is_replaced { self.owned(value) } else { value };
        self.state[slot] = Slot::holding(value, self.next_version());
        self.retry = None;
        if self.writes_through(slot, value.types) && !is_replaced {
            self.own(slot);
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
        if let Some(value) = self.state[slot].value().filter(|value| value.holder != Holder::Itself) {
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
            let is_counted = value.has_type(&mut self.b, TypeSet::COUNTED);
            self.b.when(is_counted, |b| {
                b.step(IntOp::Add, Width::U32, value.payload, layout::COUNT, memory::COUNT);
            });
        }
        value.held_by(Holder::Itself)
    }

    /// Gives up the count that a value holds, if it holds one. No guard may follow in the same instruction.
    pub fn release(&mut self, value: Val) {
        if value.holder != Holder::Itself || !value.may_be_counted() {
            return;
        }
        if let Some(index) = self.b.scalars.position(value.payload) {
            return self.release_replaced(index);
        }
        self.own_borrowed(Holder::Heap);
        let may_queue = value.types.intersects(MAY_HOLD_OBJECTS);
        // An earlier release of this instruction may have queued a destructor, and this one must then wait behind it.
        let may_wait = may_queue && self.may_be_pending;
        let is_counted = value.has_type(&mut self.b, TypeSet::COUNTED);
        self.b.when(is_counted, |b| {
            let mut count = b.step(IntOp::Sub, Width::U32, value.payload, layout::COUNT, memory::COUNT);
            if may_wait {
                // One test serves for both: the count reads as zero while work is pending.
                let is_pending = b.pending_flag();
                let mask = b.with(IntOp::Sub, is_pending, 1);
                count = b.binary(IntOp::And, count, mask);
            }
            let needs_helper = b.test(IntCondition::Equal, count, 0);
            b.rarely(needs_helper, |b| {
                b.call(if may_wait { helpers::FINISH_RELEASE } else { helpers::DESTROY }, &[value.payload, value.tag]);
            });
        });
        self.may_be_pending |= may_queue;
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
            let null = Val::bare(&mut self.b, Tag::Null);
            self.cell(slot).store(&mut self.b, null, TypeSet::all());
        }
        self.release(old);
    }

    /// Replaces what a cell on the heap holds. Its tag, `old_tag`, is among `old_types` and is not a reference's.
    pub fn overwrite_cell(&mut self, cell: Cell, value: Val, old_tag: jitlab_lir::Value, old_types: TypeSet) {
        let value = self.owned(value);
        let old =
            old_types.intersects(TypeSet::COUNTED).then(|| cell.load(&mut self.b, old_tag, old_types, Holder::Itself));
        cell.store(&mut self.b, value, old_types);
        self.release(old.unwrap_or(Val { types: TypeSet::NULL, known: Known::Nothing, ..value }));
    }
}
