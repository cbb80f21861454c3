//! `foreach` over an array.

use jitlab_bytecode::TypeSet;
use jitlab_lir::{IntCondition, IntOp, Value};
use jitlab_runtime::layout;
use jitlab_vm::Tag;
use jitlab_vm::code::profile::Event;

use super::arrays::{field, is_in_row, packed_element};
use crate::helpers;
use crate::lower::Lowerer;
use crate::lower::builder::Builder;
use crate::lower::state::operands::A;
use crate::lower::state::{Cell, Holder, Known, Val};

/// In an array of either form. An entry of a hash table is as large as two values.
fn position_address(b: &mut Builder, array: Val, position: Value) -> Value {
    const { assert!(layout::ARRAY_ENTRY_SIZE == 2 * layout::VALUE_SIZE) };
    let (is_packed, doubled) = (is_in_row(b, array, position), b.with(IntOp::Shl, position, 1));
    let index = b.select(is_packed, position, doubled);
    packed_element(b, array, index)
}

/// The first position from this one that is not a hole, or a negative number.
fn next_position(b: &mut Builder, array: Val, position: Value) -> Value {
    let (row, entries) = (field(b, array, layout::ARRAY_PACKED_LEN), field(b, array, layout::ARRAY_ENTRIES));
    let (end, none) = (b.binary(IntOp::Add, row, entries), b.int(-1));
    let is_inside = b.compare(IntCondition::Below, position, end);
    let [found] = b.either(is_inside, false, [none], |b| {
        let tag = Cell::on_heap(position_address(b, array, position), 0).load_tag(b);
        let is_hole = b.test(IntCondition::Equal, tag, Tag::Undef as i64);
        b.either(is_hole, true, [position], |b| [b.call(helpers::NEXT_POSITION, &[array.payload, position])])
    });
    found
}

impl Lowerer<'_> {
    pub fn iter_init(&mut self) -> Option<()> {
        let (array, slot) = (self.read_as(A, TypeSet::ARRAY)?, self.slot_of(self.instr().dst)?);
        let (array, start) = (self.moved(A, array), self.b.int(0));
        let start = self.int(start);
        self.set(slot, array);
        self.set(slot + 1, start);
        Some(())
    }

    /// The array and the position of the iterator in operand `a`.
    fn iterator(&mut self) -> Option<(Val, Value)> {
        let slot = self.input_slot(A)?;
        (crate::lower::state::operands::likely(self.seen(A), self.state[slot].types) == TypeSet::ARRAY).then_some(())?;
        self.narrow_slot(slot, TypeSet::ARRAY)?;
        Some((self.value_in(slot), self.value_in(slot + 1).payload))
    }

    fn walks_plain_row(&self) -> bool {
        !self.seen(A).hash_table() && !self.is_wary() && self.op().profile.has(Event::RAN)
    }

    pub fn iter_next(&mut self) -> Option<()> {
        let (dst, (array, position)) = (self.destination()?, self.iterator()?);
        let (found, address) = if self.walks_plain_row() {
            let is_inside = is_in_row(&mut self.b, array, position);
            let is_over = self.b.not(is_inside);
            self.jump_if(is_over, |this| {
                let (length, row) = (this.length_of(array), field(&mut this.b, array, layout::ARRAY_PACKED_LEN));
                let was_packed = this.b.compare(IntCondition::BelowOrEqual, length, row);
                this.guard(was_packed);
            });
            (position, packed_element(&mut self.b, array, position))
        } else {
            let found = next_position(&mut self.b, array, position);
            let is_over = self.b.test(IntCondition::Less, found, 0);
            self.jump_if(is_over, |_| {});
            (found, position_address(&mut self.b, array, found))
        };
        let value = self.read_member(Cell::on_heap(address, 0), false, false)?;
        let next = self.b.with(IntOp::Add, found, 1);
        let next = self.int(next);
        self.set(self.input_slot(A)? + 1, next);
        self.finish(dst, value)
    }

    pub fn iter_key(&mut self) -> Option<()> {
        let (dst, (array, next)) = (self.destination()?, self.iterator()?);
        let position = self.b.with(IntOp::Sub, next, 1);
        let (index, is_packed) = (self.int(position), is_in_row(&mut self.b, array, position));
        if self.walks_plain_row() {
            self.guard(is_packed);
            return self.finish(dst, index);
        }
        let (keys, is_hash, entry) =
            (TypeSet::INT | TypeSet::STRING, self.b.not(is_packed), position_address(&mut self.b, array, position));
        let [payload, tag] = self.b.either(is_hash, false, [index.payload, index.tag], |b| {
            let cell = Cell::on_heap(entry, layout::VALUE_SIZE);
            let tag = cell.load_tag(b);
            [cell.load(b, tag, keys, Holder::Heap).payload, tag]
        });
        let key = self.guard_type(
            Val { types: keys, payload, tag, known: Known::Nothing, holder: Holder::Heap },
            self.expected_result(keys),
        )?;
        self.finish(dst, key)
    }
}
