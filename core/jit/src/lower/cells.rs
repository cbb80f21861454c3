//! Loads and stores of PHP values, references, and the request's slots.

use jitlab_bytecode::TypeSet;
use jitlab_hir::tags::sole_tag;
use jitlab_hir::{self as hir, Cell};
use jitlab_lir::{AliasClass, IntCondition, IntOp, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::Tag;

use super::Lowerer;
use super::builder::LirBuilder;
use super::words::{WITHOUT_PAYLOAD, Words, tag_is_among};
use crate::helpers::{self, memory};

/// The two words of a PHP value in memory.
#[derive(Clone, Copy)]
pub struct Location {
    base: Value,
    offset: i32,
    /// Of the payload, and of the tag.
    classes: [AliasClass; 2],
}

impl Location {
    pub fn on_heap(base: Value, offset: i32) -> Self {
        Self { base, offset, classes: [memory::PAYLOAD, memory::TAG] }
    }

    pub fn address(self, b: &mut LirBuilder) -> Value {
        b.with(IntOp::Add, self.base, self.offset)
    }

    pub fn load_tag(self, b: &mut LirBuilder) -> Value {
        b.load(Width::I64, self.base, self.offset + layout::TAG, self.classes[1])
    }

    pub fn load_payload(self, b: &mut LirBuilder, types: TypeSet) -> Value {
        let width = if types == TypeSet::FLOAT { Width::F64 } else { Width::I64 };
        b.load(width, self.base, self.offset + layout::PAYLOAD, self.classes[0])
    }

    pub fn store_payload(self, b: &mut LirBuilder, payload: Value) {
        b.store(Width::I64, self.base, self.offset + layout::PAYLOAD, self.classes[0], payload);
    }

    pub fn store(self, b: &mut LirBuilder, value: Words, keeps_tag: bool) {
        if !value.is(WITHOUT_PAYLOAD | TypeSet::UNDEF) {
            self.store_payload(b, value.payload);
        }
        if !keeps_tag {
            b.store(Width::I64, self.base, self.offset + layout::TAG, self.classes[1], value.tag);
        }
    }
}

impl Lowerer<'_> {
    /// Of the cell that an instruction names.
    pub fn location(&mut self, inst: hir::Value, cell: Cell) -> Location {
        let offset = match cell {
            Cell::Slot(slot) => return self.location_of_slot(slot),
            Cell::Static(offset) => return Location::on_heap(self.vm, offset),
            Cell::Settled(offset) => return Location { base: self.vm, offset, classes: [memory::ENGINE; 2] },
            Cell::Property(index) => layout::OBJECT_SLOTS + index as i32 * layout::VALUE_SIZE,
            Cell::Element(index) => index as i32 * layout::VALUE_SIZE,
            Cell::Referent => layout::REF_VALUE,
            Cell::At(_) => 0,
        };
        Location::on_heap(self.word_arg(inst, 0), offset)
    }

    pub fn location_of_slot(&self, slot: u32) -> Location {
        Location { base: self.frame, offset: slot as i32 * layout::VALUE_SIZE, classes: [memory::FRAME; 2] }
    }

    pub fn load(&mut self, inst: hir::Value, cell: Cell, possible: TypeSet) -> Words {
        let location = self.location(inst, cell);
        let types = self.hir.types(inst);
        let sole = sole_tag(types).filter(|&tag| tag != Tag::Opaque).map(|tag| self.b.int(tag as i64));
        let tag = match sole {
            Some(tag) if self.hir[inst].state.is_none() => tag,
            _ => location.load_tag(&mut self.b),
        };
        if self.hir[inst].state.is_some() {
            let holds = tag_is_among(&mut self.b, tag, possible, types);
            self.guard(inst, holds, true);
        }
        // Only a property's reason for being undefined is ever asked for.
        let mut bare = WITHOUT_PAYLOAD;
        bare.set(TypeSet::UNDEF, !cell.memory().intersects(hir::Memory::PROPERTIES));
        let payload = if bare.contains(types) { self.b.int(0) } else { location.load_payload(&mut self.b, types) };
        Words { types, payload, tag: sole.unwrap_or(tag) }
    }

    pub fn store(&mut self, inst: hir::Value, cell: Cell, keeps_tag: bool) {
        let value = self.arg(inst, usize::from(cell.has_base()));
        self.location(inst, cell).store(&mut self.b, value, keeps_tag);
    }

    pub fn dereference(&mut self, inst: hir::Value, cell: Cell) -> Value {
        let location = self.location(inst, cell);
        let tag = location.load_tag(&mut self.b);
        let direct = location.address(&mut self.b);
        let is_reference = self.b.test_tag(IntCondition::Equal, tag, Tag::Ref);
        let [address] = self.b.either(is_reference, false, [direct], |b| {
            let reference = location.load_payload(b, TypeSet::REF);
            [b.with(IntOp::Add, reference, layout::REF_VALUE)]
        });
        address
    }

    pub fn unreference(&mut self, inst: hir::Value) -> Words {
        let value = self.arg(inst, 0);
        let is_reference = value.has_type(&mut self.b, TypeSet::REF);
        let bits = value.bits(&mut self.b);
        let [payload, tag] = self.b.either(is_reference, false, [bits, value.tag], |b| {
            let inside = Location::on_heap(bits, layout::REF_VALUE);
            [inside.load_payload(b, TypeSet::MIXED), inside.load_tag(b)]
        });
        Words { types: TypeSet::MIXED | TypeSet::UNDEF, payload, tag }
    }

    pub fn make_reference(&mut self, inst: hir::Value, cell: Cell) -> Value {
        let location = self.location(inst, cell);
        let tag = location.load_tag(&mut self.b);
        let is_plain = self.b.test_tag(IntCondition::NotEqual, tag, Tag::Ref);
        let make = |b: &mut LirBuilder| {
            let address = location.address(b);
            b.call(helpers::MAKE_REFERENCE, &[address])
        };
        self.b.choose(is_plain, false, make, |b| location.load_payload(b, TypeSet::REF))
    }

    pub fn is_constrained(&mut self, inst: hir::Value) -> Value {
        let reference = self.word_arg(inst, 0);
        let constraint = self.b.load(Width::I64, reference, layout::REF_CONSTRAINT, memory::ENGINE);
        self.b.is_not_zero(constraint)
    }

    pub fn is_filled(&mut self, offset: i32, class: AliasClass) -> Value {
        let tag = self.b.load(Width::I64, self.vm, offset + layout::TAG, class);
        self.b.test_tag(IntCondition::NotEqual, tag, Tag::Undef)
    }

    pub fn mark_fallen_back(&mut self, offset: i32) {
        let truth = self.b.int(Tag::True as i64);
        self.b.store(Width::I64, self.vm, offset + layout::TAG, memory::FALLBACKS, truth);
    }
}
