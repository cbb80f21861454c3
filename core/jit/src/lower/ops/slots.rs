//! What code reads from the request's slots: the meanings of names, constants, and static properties.
//!
//! The code outlives the request that it was compiled in. So it embeds what a name meant, and guards that it still does.

use jitlab_bytecode::{Opcode, TypeSet};
use jitlab_lir::{IntCondition, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::code::cache::{CacheData, ClassCache, GlobalName};
use jitlab_vm::code::op::ClassOperand;
use jitlab_vm::code::profile::Event;
use jitlab_vm::{Class, RequestSlot, Tag};

use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::lower::state::{Cell, Holder, Known, Val};

impl Lowerer<'_> {
    /// The address that a slot holds, or zero. Only a call that may run PHP fills one.
    pub fn load_declared<T>(&mut self, slot: RequestSlot<T>) -> Value {
        self.b.load(Width::I64, self.vm_pointer, slot.offset() + layout::PAYLOAD, memory::ENGINE)
    }

    fn load_slot_tag<T>(&mut self, slot: RequestSlot<T>) -> Value {
        self.b.load(Width::I64, self.vm_pointer, slot.offset() + layout::TAG, memory::ENGINE)
    }

    /// The value in a slot that is written once in a request, and keeps it from then on.
    pub fn load_settled(&mut self, slot: RequestSlot<jitlab_vm::Value>) -> Val {
        let (tag, payload) = (self.load_slot_tag(slot), self.load_declared(slot));
        Val { types: TypeSet::all(), payload, tag, known: Known::Nothing, holder: Holder::Forever }
    }

    /// Guards that the name goes the same way as it does now, or as `falls_back` says, and gives the slot at its end.
    pub fn guard_global_name<T>(&mut self, name: &GlobalName<T>, falls_back: bool) -> RequestSlot<T> {
        let Some(fallback) = &name.fallback else { return name.slot };
        let is_taken = fallback.is_taken.offset() + layout::TAG;
        if !falls_back {
            let tag = self.b.load(Width::I64, self.vm_pointer, is_taken, memory::FALLBACKS);
            self.guard_that(IntCondition::Equal, tag, Tag::Undef as i64);
            return name.slot;
        }
        let own = self.load_slot_tag(name.slot);
        self.guard_that(IntCondition::Equal, own, Tag::Undef as i64);
        // The mark counts only once the global is declared, which is at once if it is a built-in.
        if !self.vm.is_filled_for_good(fallback.slot) {
            let global = self.load_slot_tag(fallback.slot);
            self.guard_that(IntCondition::NotEqual, global, Tag::Undef as i64);
        }
        let truth = self.b.int(Tag::True as i64);
        self.b.store(Width::I64, self.vm_pointer, is_taken, memory::FALLBACKS, truth);
        fallback.slot
    }

    /// The cache's entry for the class that the instruction names. It guards that the request has that class ready.
    pub fn entry_of_named_class<T: CacheData>(&mut self, cache: &ClassCache<T>) -> Option<(&'static Class, T)> {
        let operand = self.op().class_operand();
        let (class, data) = match operand.slot().and_then(|name| self.vm.class_in(name)) {
            _ if cache.entries().count() == 1 => cache.first()?,
            Some(class) if !self.is_wary() => (class, cache.get(class)?),
            _ => return None,
        };
        let actual = match operand {
            ClassOperand::Called => Some(self.called_class()?),
            ClassOperand::Named(name) if !self.function().implies_class(name, class) => Some(self.load_declared(name)),
            _ => None,
        };
        if let Some(actual) = actual {
            self.guard_that(IntCondition::Equal, actual, class.address() as i64);
        }
        if let Some(members) = class.members_needed_by(self.instr().op) {
            let members = self.load_declared(members);
            self.guard_that(IntCondition::NotEqual, members, 0);
        }
        Some((class, data))
    }

    pub fn global_constant(&mut self) -> Option<()> {
        let (dst, name) = (self.destination()?, self.op().named_constant()?);
        let profile = &self.op().profile;
        let has_never_been_defined = !profile.has(Event::RAN) && !self.vm.is_filled(name.current_slot(self.vm));
        // A deprecated constant is marked as missing.
        if has_never_been_defined || profile.has(Event::MISSING) {
            return None;
        }
        let slot = self.guard_global_name(name, name.active_fallback(self.vm).is_some());
        let value = self.constant_in(slot)?;
        self.finish(dst, value)
    }

    pub fn class_constant(&mut self) -> Option<()> {
        let dst = self.destination()?;
        let (_, constant) = self.entry_of_named_class(self.op().class_constants()?)?;
        let value = match constant.computed_slot() {
            Some(slot) if constant.is_case() => Val { known: Known::Class(constant.class), ..self.constant_in(slot)? },
            Some(slot) => self.constant_in(slot)?,
            None => Val::constant(&mut self.b, constant.fixed_value()?),
        };
        self.finish(dst, value)
    }

    /// A value that outlives requests is embedded, behind a guard that this request has computed the same.
    fn constant_in(&mut self, slot: RequestSlot<jitlab_vm::Value>) -> Option<Val> {
        let current = self.vm.slot_value(slot);
        let can_embed = current.outlives_requests() && !matches!(current.tag(), Tag::Undef | Tag::Opaque);
        if !can_embed || self.is_wary() {
            let value = self.load_settled(slot);
            return self.guard_type(value, self.expected_result(TypeSet::MIXED));
        }
        if !self.vm.is_filled_for_good(slot) {
            let actual = self.load_settled(slot);
            self.guard_that(IntCondition::Equal, actual.tag, current.tag() as i64);
            if current.tag() >= Tag::Int {
                self.guard_that(IntCondition::Equal, actual.payload, current.payload() as i64);
            }
        }
        Some(Val::constant(&mut self.b, &current))
    }

    pub fn static_prop(&mut self) -> Option<()> {
        let dst = self.destination()?;
        let (_, property) = self.entry_of_named_class(self.op().static_properties()?)?;
        let cell = Cell::on_heap(self.vm_pointer, property.static_slot?.offset());
        let inner = self.through_reference(cell);
        if self.instr().op == Opcode::StaticPropPlace {
            self.load_expecting(inner, TypeSet::MIXED)?;
            return self.finish_with_place(dst, cell);
        }
        let value = self.load_expecting(inner, self.expected_result(TypeSet::MIXED))?;
        self.finish(dst, value)
    }
}
