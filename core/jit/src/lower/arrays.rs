//! The two forms of an array, and the ways to an element.

use jitlab_bytecode::TypeSet;
use jitlab_hir as hir;
use jitlab_lir::{IntCondition, IntOp, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::Tag;

use super::Lowerer;
use super::builder::LirBuilder;
use super::cells::Location;
use super::words::Words;
use crate::helpers::{self, Helper, memory};

/// In an entry of a hash table, the key follows the value.
const KEY: i32 = layout::VALUE_SIZE;

impl Words {
    fn field(self, b: &mut LirBuilder, offset: i32) -> Value {
        b.load(Width::U32, self.payload, offset, memory::ARRAY)
    }

    /// Of an array or a string.
    pub fn length(self, b: &mut LirBuilder) -> Value {
        if self.is(TypeSet::ARRAY) { self.field(b, layout::ARRAY_LEN) } else { super::strings::length_of(b, self) }
    }

    pub fn row_length(self, b: &mut LirBuilder) -> Value {
        self.field(b, layout::ARRAY_PACKED_LEN)
    }

    pub fn row(self, b: &mut LirBuilder) -> Value {
        b.load(Width::I64, self.payload, layout::ARRAY_DATA, memory::ARRAY)
    }

    fn is_in_row(self, b: &mut LirBuilder, index: Value) -> Value {
        let length = self.row_length(b);
        b.compare(IntCondition::Below, index, length)
    }

    fn packed_element(self, b: &mut LirBuilder, index: Value) -> Value {
        let row = self.row(b);
        element_in(b, row, index)
    }

    /// In an array of either form. An entry of a hash table is as large as two values.
    fn at_position(self, b: &mut LirBuilder, position: Value) -> Value {
        const { assert!(layout::ARRAY_ENTRY_SIZE == 2 * layout::VALUE_SIZE) };
        let is_packed = self.is_in_row(b, position);
        let doubled = b.with(IntOp::Shl, position, 1);
        let index = b.select(is_packed, position, doubled);
        self.packed_element(b, index)
    }

    /// The element at an index in the packed row, or else what the helper gives.
    fn element_or(self, b: &mut LirBuilder, index: Value, helper: Helper, is_helper_cold: bool) -> Value {
        let is_inside = self.is_in_row(b, index);
        let is_outside = b.not(is_inside);
        b.choose(
            is_outside,
            is_helper_cold,
            |b| b.call(helper, &[self.payload, index]),
            |b| self.packed_element(b, index),
        )
    }
}

fn element_in(b: &mut LirBuilder, row: Value, index: Value) -> Value {
    let offset = b.with(IntOp::Shl, index, layout::VALUE_SIZE.ilog2());
    b.binary(IntOp::Add, row, offset)
}

impl Lowerer<'_> {
    pub fn new_list(&mut self, capacity: u32) -> Value {
        let capacity = self.b.int(capacity.into());
        self.b.call(helpers::NEW_ARRAY, &[capacity])
    }

    pub fn set_length(&mut self, inst: hir::Value, length: u32) {
        let list = self.word_arg(inst, 0);
        let length = self.b.int(length.into());
        for offset in [layout::ARRAY_PACKED_LEN, layout::ARRAY_LEN] {
            self.b.store(Width::U32, list, offset, memory::ARRAY, length);
        }
    }

    pub fn separate(&mut self, inst: hir::Value) -> Value {
        let array = self.arg(inst, 0);
        let is_shared = array.is_shared(&mut self.b);
        let [own] = self.b.either(is_shared, true, [array.payload], |b| [b.call(helpers::SEPARATE, &[array.payload])]);
        own
    }

    pub fn element_at(&mut self, inst: hir::Value) -> Value {
        let [row, index] = [0, 1].map(|index| self.word_arg(inst, index));
        element_in(&mut self.b, row, index)
    }

    pub fn find(&mut self, inst: hir::Value, expects_row: bool) -> Value {
        let [container, key] = [0, 1].map(|index| self.arg(inst, index));
        match (container.types, key.types) {
            (TypeSet::ARRAY, TypeSet::INT) => {
                container.element_or(&mut self.b, key.payload, helpers::FIND_INDEX, expects_row)
            }
            (TypeSet::ARRAY, TypeSet::STRING) => self.b.call(helpers::FIND_NAME, &[container.payload, key.payload]),
            _ => {
                let payload = container.bits(&mut self.b);
                self.b.call(helpers::FIND_ANYWHERE, &[payload, container.tag, key.payload, key.tag])
            }
        }
    }

    pub fn find_literal(&mut self, inst: hir::Value, position: Option<u32>) -> Value {
        let [array, key] = [0, 1].map(|index| self.arg(inst, index));
        let search = |b: &mut LirBuilder| b.call(helpers::FIND_LITERAL_NAME, &[array.payload, key.payload]);
        let Some(position) = position else { return search(&mut self.b) };
        let used = array.field(&mut self.b, layout::ARRAY_ENTRIES);
        let is_too_short = self.b.test(IntCondition::BelowOrEqual, used, position);
        let table = array.row(&mut self.b);
        let entry = self.b.with(IntOp::Add, table, i64::from(position) * i64::from(layout::ARRAY_ENTRY_SIZE));
        let absent = self.b.int(0);
        let name_there = |b: &mut LirBuilder| {
            let location = Location::on_heap(entry, KEY);
            let tag = location.load_tag(b);
            let is_string = b.test_tag(IntCondition::Equal, tag, Tag::String);
            let payload = location.load_payload(b, TypeSet::STRING);
            b.select(is_string, payload, absent)
        };
        let found = self.b.choose(is_too_short, true, |_| absent, name_there);
        let is_elsewhere = self.b.compare(IntCondition::NotEqual, found, key.payload);
        let [address] = self.b.either(is_elsewhere, true, [entry], |b| [search(b)]);
        address
    }

    pub fn find_or_add(&mut self, inst: hir::Value, tries_row: bool) -> Value {
        let [array, key] = [0, 1].map(|index| self.arg(inst, index));
        match key.types {
            TypeSet::INT if tries_row => array.element_or(&mut self.b, key.payload, helpers::ENTRY_AT_INDEX, false),
            TypeSet::INT => self.b.call(helpers::ENTRY_AT_INDEX, &[array.payload, key.payload]),
            TypeSet::STRING => self.b.call(helpers::ENTRY_AT_NAME, &[array.payload, key.payload]),
            _ => self.b.call(helpers::ENTRY_AT_KEY, &[array.payload, key.payload, key.tag]),
        }
    }

    pub fn append(&mut self, inst: hir::Value) -> Value {
        let array = self.arg(inst, 0);
        let exit = self.exit_of(inst);
        let length = array.row_length(&mut self.b);
        let capacity = array.field(&mut self.b, layout::ARRAY_PACKED_CAPACITY);
        let is_full = self.b.compare(IntCondition::BelowOrEqual, capacity, length);
        let grow = |b: &mut LirBuilder| {
            let element = b.call(helpers::APPEND, &[array.payload]);
            let has_room = b.test(IntCondition::NotEqual, element, helpers::missing() as i64);
            b.guard(has_room, true, exit);
            element
        };
        self.b.choose(is_full, true, grow, |b| {
            for offset in [layout::ARRAY_PACKED_LEN, layout::ARRAY_LEN] {
                b.step(IntOp::Add, Width::U32, array.payload, offset, memory::ARRAY);
            }
            array.packed_element(b, length)
        })
    }

    pub fn next_position(&mut self, inst: hir::Value) -> Value {
        let array = self.arg(inst, 0);
        let position = self.word_arg(inst, 1);
        // One of the two is zero.
        let [in_row, entries] =
            [layout::ARRAY_PACKED_LEN, layout::ARRAY_ENTRIES].map(|offset| array.field(&mut self.b, offset));
        let end = self.b.binary(IntOp::Add, in_row, entries);
        let is_inside = self.b.compare(IntCondition::Below, position, end);
        let none = self.b.int(-1);
        let [found] = self.b.either(is_inside, false, [none], |b| {
            let tag = Location::on_heap(array.at_position(b, position), 0).load_tag(b);
            let is_hole = b.test_tag(IntCondition::Equal, tag, Tag::Undef);
            b.either(is_hole, true, [position], |b| [b.call(helpers::NEXT_POSITION, &[array.payload, position])])
        });
        found
    }

    pub fn entry_at(&mut self, inst: hir::Value) -> Value {
        let position = self.word_arg(inst, 1);
        self.arg(inst, 0).at_position(&mut self.b, position)
    }

    pub fn key_at(&mut self, inst: hir::Value) -> Words {
        let [array, position] = [0, 1].map(|index| self.arg(inst, index));
        let is_packed = array.is_in_row(&mut self.b, position.payload);
        let is_hash = self.b.not(is_packed);
        let types = TypeSet::INT | TypeSet::STRING;
        let [payload, tag] = self.b.either(is_hash, false, [position.payload, position.tag], |b| {
            let doubled = b.with(IntOp::Shl, position.payload, 1);
            let key = Location::on_heap(array.packed_element(b, doubled), KEY);
            [key.load_payload(b, types), key.load_tag(b)]
        });
        Words { types, payload, tag }
    }
}
