//! Reference counts, and the ids of objects that have no memory.

use jitlab_bytecode::TypeSet;
use jitlab_hir::{self as hir, MAY_HOLD_OBJECTS};
use jitlab_lir::{IntCondition, IntOp, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::{Class, Tag};

use super::Lowerer;
use super::builder::LirBuilder;
use super::words::Words;
use crate::Checked;
use crate::helpers::{self, memory};

/// An entry of the table of ids is a word. A free one holds the next free id, doubled, with its lowest bit set.
const ID_ENTRY_SIZE: i64 = size_of::<u64>() as i64;

impl Words {
    pub fn increment(self, b: &mut LirBuilder) {
        let is_counted = self.has_type(b, TypeSet::COUNTED);
        b.when(is_counted, |b| {
            b.tally(Checked::Count);
            b.step(IntOp::Add, Width::U32, self.payload, layout::COUNT, memory::COUNT);
        });
    }

    pub fn decrement(self, b: &mut LirBuilder, in_order: bool) {
        let may_wait = in_order && self.types.intersects(MAY_HOLD_OBJECTS);
        let is_counted = self.has_type(b, TypeSet::COUNTED);
        b.when(is_counted, |b| {
            b.tally(Checked::Count);
            let mut count = b.step(IntOp::Sub, Width::U32, self.payload, layout::COUNT, memory::COUNT);
            if may_wait {
                // One test serves for both: the count reads as zero while work is pending.
                let is_pending = b.pending_flag();
                let mask = b.with(IntOp::Sub, is_pending, 1);
                count = b.binary(IntOp::And, count, mask);
            }
            let needs_helper = b.test(IntCondition::Equal, count, 0);
            b.rarely(needs_helper, |b| {
                b.call(if may_wait { helpers::FINISH_RELEASE } else { helpers::DESTROY }, &[self.payload, self.tag]);
            });
        });
    }

    pub fn is_shared(self, b: &mut LirBuilder) -> Value {
        let count = b.load(Width::U32, self.payload, layout::COUNT, memory::COUNT);
        b.test(IntCondition::NotEqual, count, 1)
    }
}

impl Lowerer<'_> {
    pub fn release_if(&mut self, inst: hir::Value) -> Words {
        let value = self.arg(inst, 0);
        let condition = self.word_arg(inst, 1);
        let payload = value.bits(&mut self.b);
        let [tag] = self.b.either(condition, false, [value.tag], |b| {
            b.call(helpers::RELEASE_IN_ORDER, &[payload, value.tag]);
            [b.int(Tag::Null as i64)]
        });
        Words { types: value.types | TypeSet::NULL, payload, tag }
    }

    /// The id's entry stays marked as free, so that the collector passes over it.
    pub fn take_id(&mut self) -> Value {
        let head = self.b.address(layout::first_free_id());
        let first = self.b.load(Width::U32, head, 0, memory::IDS);
        let is_none_free = self.b.test(IntCondition::Equal, first, 0);
        let [id] = self.b.either(is_none_free, true, [first], |b| [b.call(helpers::FRESH_ID, &[])]);
        let entry = entry_of_id(&mut self.b, id);
        let link = self.b.load(Width::I64, entry, 0, memory::IDS);
        let next = self.b.with(IntOp::ShrUnsigned, link, 1);
        self.b.store(Width::U32, head, 0, memory::IDS, next);
        id
    }

    pub fn release_id(&mut self, inst: hir::Value, class: &Class, in_order: bool) {
        let id = self.word_arg(inst, 0);
        let flag = if in_order { self.b.pending_flag() } else { self.b.int(0) };
        let is_pending = self.b.is_not_zero(flag);
        let in_turn = |b: &mut LirBuilder| {
            let class = b.address(class.address());
            b.call(helpers::RELEASE_ID, &[class, id])
        };
        let at_once = |b: &mut LirBuilder| {
            give_back_id(b, id);
            b.int(0)
        };
        self.b.choose(is_pending, true, in_turn, at_once);
    }
}

/// Ids start at one.
fn entry_of_id(b: &mut LirBuilder, id: Value) -> Value {
    let table = b.address(layout::id_table());
    let table = b.load(Width::I64, table, 0, memory::IDS);
    let offset = b.with(IntOp::Shl, id, ID_ENTRY_SIZE.ilog2());
    let end = b.binary(IntOp::Add, table, offset);
    b.with(IntOp::Sub, end, ID_ENTRY_SIZE)
}

fn give_back_id(b: &mut LirBuilder, id: Value) {
    let head = b.address(layout::first_free_id());
    let entry = entry_of_id(b, id);
    let next = b.load(Width::U32, head, 0, memory::IDS);
    let doubled = b.with(IntOp::Shl, next, 1);
    let link = b.with(IntOp::Add, doubled, 1);
    b.store(Width::I64, entry, 0, memory::IDS, link);
    b.store(Width::U32, head, 0, memory::IDS, id);
}
