//! What code reads from the request's slots: the meanings of names, constants, and static properties.
//!
//! The code outlives the request that it was compiled in. So it embeds what a name meant, and guards that it still does.

use jitlab_bytecode::{Opcode, TypeSet};
use jitlab_hir::tags::set_of;
use jitlab_hir::{Cell, Check, Memory, Op, Refusal, Value};
use jitlab_lir::IntCondition;
use jitlab_vm::class::Constant;
use jitlab_vm::code::cache::{CacheData, ClassCache, GlobalName};
use jitlab_vm::code::op::ClassOperand;
use jitlab_vm::code::profile::Event;
use jitlab_vm::{Class, RequestSlot, Tag};

use crate::build::state::operands::A;

use crate::build::state::{Address, Holder, Known, Val};
use crate::build::{Attempt, Builder, require};

impl Builder<'_> {
    /// The address that a slot holds, or zero. Only a call that may run PHP fills one.
    pub fn declared_in<T>(&mut self, slot: RequestSlot<T>) -> Value {
        self.emit(Op::Declared(slot.offset()), &[])
    }

    /// Guards that a slot which is written once in a request holds one of `types`, and gives that.
    pub fn load_settled(&mut self, slot: RequestSlot<jitlab_vm::Value>, types: TypeSet) -> Val {
        let value = self.load_among(Address::fixed(Cell::Settled(slot.offset())), TypeSet::all(), types);
        self.stress();
        value.held_by(Holder::Forever)
    }

    /// Guards that the name goes the same way as it does now, or as `falls_back` says, and gives the slot at its end.
    pub fn guard_global_name<T>(&mut self, name: &GlobalName<T>, falls_back: bool) -> RequestSlot<T> {
        let Some(fallback) = &name.fallback else { return name.slot };
        if !falls_back {
            let has_fallen_back = self.emit(Op::HasFallenBack(fallback.is_taken.offset()), &[]);
            self.guard_not(Check::Name, has_fallen_back);
            return name.slot;
        }
        let has_own = self.emit(Op::IsFilled(name.slot.offset()), &[]);
        self.guard_not(Check::Name, has_own);
        // The mark counts only once the global is declared, which is at once if it is a built-in.
        if !self.vm.is_filled_for_good(fallback.slot) {
            let has_global = self.emit(Op::IsFilled(fallback.slot.offset()), &[]);
            self.guard(Check::Name, has_global);
        }
        self.emit(Op::MarkFallenBack(fallback.is_taken.offset()), &[]);
        fallback.slot
    }

    /// The cache's entry for the class that the instruction names. It guards that the request has that class ready.
    pub fn entry_of_named_class<T: CacheData>(
        &mut self,
        cache: Option<&ClassCache<T>>,
    ) -> Attempt<(&'static Class, T)> {
        let cache = cache.ok_or(Refusal::Uncached)?;
        let operand = self.op().class_operand();
        require(operand != ClassOperand::Computed, Refusal::Uncached)?;
        let entry = match operand.slot().and_then(|name| self.vm.class_in(name)) {
            _ if cache.entries().count() <= 1 => cache.first(),
            Some(class) if !self.has_deoptimized() => cache.get(class).map(|data| (class, data)),
            _ => return Err(Refusal::TooManyClasses),
        };
        let (class, data) = entry.ok_or(Refusal::Uncached)?;
        let actual = match operand {
            ClassOperand::Called => Some(self.called_class()?),
            ClassOperand::Named(name) if !self.function().implies_class(name, class) => Some(self.declared_in(name)),
            _ => None,
        };
        if let Some(actual) = actual {
            let expected = self.hir.class(class);
            let is_same = self.compare(IntCondition::Equal, actual, expected);
            self.guard(Check::Name, is_same);
        }
        if let Some(members) = class.members_needed_by(self.instr().op) {
            let is_ready = self.emit(Op::IsFilled(members.offset()), &[]);
            self.guard(Check::Name, is_ready);
        }
        Ok((class, data))
    }

    pub fn global_constant(&mut self) -> Attempt {
        let dst = self.destination()?;
        let name = self.op().named_constant().ok_or(Refusal::Uncached)?;
        require(self.op().profile.has(Event::RAN) || self.vm.is_filled(name.current_slot(self.vm)), Refusal::NeverRan)?;
        // A deprecated constant is marked as missing.
        require(!self.has_missed(), Refusal::Missing)?;
        let slot = self.guard_global_name(name, name.active_fallback(self.vm).is_some());
        let value = self.constant_in(slot);
        self.finish(dst, value)
    }

    pub fn class_constant(&mut self) -> Attempt {
        let dst = self.destination()?;
        if let Some(value) = self.late_bound_constant() {
            return self.finish(dst, value);
        }
        let (_, constant) = self.entry_of_named_class(self.op().class_constants())?;
        let value = match constant.computed_slot() {
            Some(slot) if constant.is_case() => Val { known: Known::Class(constant.class), ..self.constant_in(slot) },
            Some(slot) => self.constant_in(slot),
            None => self.literal(constant.fixed_value().ok_or(Refusal::NeverRan)?),
        };
        self.finish(dst, value)
    }

    /// A literal that is reached through an object, or through `static` in several classes.
    fn late_bound_constant(&mut self) -> Option<Val> {
        let cache = self.op().class_constants().filter(|cache| !cache.is_full() && !self.has_deoptimized())?;
        let value_of = |(class, constant): (&'static Class, &'static Constant)| {
            let value =
                constant.fixed_value().filter(|_| class.members_needed_by(Opcode::GetClassConstant).is_none())?;
            Some((class, value))
        };
        let cases: Vec<_> = cache.entries().map(value_of).collect::<Option<_>>()?;
        let class = match self.op().class_operand() {
            ClassOperand::Called if cases.len() > 1 => self.called_class().ok()?,
            ClassOperand::Computed if !cases.is_empty() => {
                let object = self.read_as(A, TypeSet::OBJECT).ok()?;
                self.class_of(object)
            }
            _ => return None,
        };
        let types = cases.iter().map(|(_, value)| set_of(value.tag())).collect();
        let words = self.words_of(&cases);
        let address = self.guard_among(Check::Class, class, words);
        Some(self.load(Address::new(Cell::At(Memory::ENGINE), address), types).held_by(Holder::Forever))
    }

    /// A value that outlives requests is embedded, behind a guard that this request has computed the same.
    fn constant_in(&mut self, slot: RequestSlot<jitlab_vm::Value>) -> Val {
        let current = self.vm.slot_value(slot);
        let can_embed = current.outlives_requests() && !matches!(current.tag(), Tag::Undef | Tag::Opaque);
        if !can_embed || self.has_deoptimized() {
            return self.load_settled(slot, self.expected_result(TypeSet::MIXED));
        }
        let embedded = self.literal(&current);
        if !self.vm.is_filled_for_good(slot) {
            let actual = self.load_settled(slot, set_of(current.tag()));
            if current.tag() >= Tag::Int {
                let is_same = self.compare(IntCondition::Equal, actual.value, embedded.value);
                self.guard(Check::Name, is_same);
            }
        }
        embedded
    }

    pub fn static_prop(&mut self) -> Attempt {
        let dst = self.destination()?;
        let (_, property) = self.entry_of_named_class(self.op().static_properties())?;
        let address = Address::fixed(Cell::Static(property.static_slot.ok_or(Refusal::Uncached)?.offset()));
        let inner = self.through_reference(address);
        if self.instr().op == Opcode::StaticPropPlace {
            self.load_expecting(inner, TypeSet::MIXED)?;
            return self.finish_with_place(dst, address);
        }
        let value = self.load_expecting(inner, self.expected_result(TypeSet::MIXED))?;
        self.finish(dst, value)
    }
}
