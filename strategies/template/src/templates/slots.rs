//! Templates that read the request's slots: the meanings of names, constants, and static properties.

use jitlab_bytecode::TypeSet;
use jitlab_runtime::Tag;
use jitlab_runtime::layout::TAG;
use jitlab_vm::code::cache::{CacheData, ClassCache, GlobalName};
use jitlab_vm::code::op::ClassOperand;
use jitlab_vm::code::profile::Event;
use jitlab_vm::{Class, RequestSlot};

use super::members::Data;
use crate::emitter::Emitter;
use crate::masm::*;
use crate::operands::Input;

impl Emitter<'_> {
    fn address_of<T>(&self, slot: RequestSlot<T>) -> usize {
        std::ptr::from_ref(self.vm) as usize + slot.offset() as usize
    }

    /// Sets the flags to "equal" if the slot is empty.
    fn test_empty<T>(&mut self, slot: RequestSlot<T>) {
        self.asm.compare(U8, Address::in_vm(slot.offset() + TAG), Tag::Undef as i32);
    }

    /// Loads the address that a slot holds, or zero, into `rax`.
    pub(super) fn load_declared<T>(&mut self, slot: RequestSlot<T>) {
        self.asm.load(RAX, Address::in_vm(slot.offset()));
    }

    /// Takes the slow path unless the name goes the way that `falls_back` says, and gives the slot at its end.
    pub(super) fn require_global_name<T>(&mut self, name: &GlobalName<T>, falls_back: bool) -> RequestSlot<T> {
        let Some(fallback) = &name.fallback else { return name.slot };
        self.test_empty(if falls_back { name.slot.untyped() } else { fallback.is_taken.untyped() });
        self.asm.jump_if(Flag::NOT_EQUAL, self.slow());
        if !falls_back {
            return name.slot;
        }
        // The mark counts only once the global is declared, which is at once if it is a built-in.
        if !self.vm.is_filled_for_good(fallback.slot) {
            self.test_empty(fallback.slot);
            self.asm.jump_if(Flag::EQUAL, self.slow());
        }
        self.asm.store(U8, Address::in_vm(fallback.is_taken.offset() + TAG), Tag::True as i32);
        fallback.slot
    }

    /// The cache's entries that the class operand may stand for. Nothing if there are none.
    pub(super) fn entries_of_named_class<T: CacheData>(
        &self,
        cache: &ClassCache<T>,
    ) -> Option<Vec<(&'static Class, T)>> {
        let mut entries: Vec<_> = cache.entries().collect();
        // The others are what the name has meant in earlier requests.
        if let Some(current) = self.op().class_operand().slot().and_then(|name| self.vm.class_in(name)) {
            entries.retain(|&(class, _)| class == current);
        }
        (!entries.is_empty() && self.op().class_operand() != ClassOperand::Computed).then_some(entries)
    }

    /// Finds the class that the instruction names among the entries, and checks that the request has it ready.
    pub(super) fn look_up_named_class<T: CacheData>(&mut self, entries: &[(&'static Class, T)]) -> Data {
        for members in
            entries.iter().filter_map(|(class, _)| class.members_needed_by(self.instr().op)).collect::<Vec<_>>()
        {
            self.test_empty(members);
            self.asm.jump_if(Flag::EQUAL, self.slow());
        }
        let (first, data) = entries[0];
        match self.op().class_operand() {
            ClassOperand::Called => self.load_called_class(),
            ClassOperand::Named(name) if !self.region.function.implies_class(name, first) => self.load_declared(name),
            _ => return Data::Known(data.to_word()),
        }
        self.look_up(entries)
    }

    /// The value whose address a cache gave.
    fn value_at(&mut self, address: Data, types: TypeSet) -> Input {
        let at = match address {
            Data::Known(address) => self.reach(address, RSI),
            Data::InRsi => Address::at(RSI),
        };
        Input::borrowed(at, types, self.op().profile.result.get())
    }

    fn static_property(&mut self) -> Option<Input> {
        let properties = self.entries_of_named_class(self.op().static_properties()?)?;
        let address =
            |(class, property): (_, &jitlab_vm::class::Property)| Some((class, self.address_of(property.static_slot?)));
        let addresses: Vec<_> = properties.into_iter().map(address).collect::<Option<_>>()?;
        let address = self.look_up_named_class(&addresses);
        Some(self.value_at(address, TypeSet::VARIABLE))
    }

    pub(super) fn get_static_prop(&mut self) -> Option<()> {
        let value = self.static_property()?;
        self.copy_to_result(value)
    }

    pub(super) fn static_prop_place(&mut self) -> Option<()> {
        let place = self.static_property()?;
        let value = self.dereference(Input { seen: Default::default(), ..place }, R9);
        self.require(value, !TypeSet::UNDEF);
        self.give_place(place)
    }

    /// Copies the constant at that address. It may not be defined yet, and a deprecated one is opaque.
    fn copy_constant(&mut self, address: Data) -> Option<()> {
        let value = self.value_at(address, TypeSet::MIXED | TypeSet::UNDEF | TypeSet::OPAQUE);
        let value = self.require(value, TypeSet::MIXED);
        self.copy_to_result(value)
    }

    pub(super) fn get_constant(&mut self) -> Option<()> {
        let name = self.op().named_constant().filter(|_| !self.op().profile.has(Event::MISSING))?;
        let slot = self.require_global_name(name, name.active_fallback(self.vm).is_some());
        match self.vm.constant_in(slot).filter(|it| self.vm.is_filled_for_good(slot) && !it.is_deprecated()) {
            Some(builtin) => self.copy_to_result(Input::constant(builtin.value())),
            None => self.copy_constant(Data::Known(self.address_of(slot))),
        }
    }

    pub(super) fn get_class_constant(&mut self) -> Option<()> {
        let constants = self.entries_of_named_class(self.op().class_constants()?)?;
        if let [(_, constant)] = constants[..]
            && let Some(value) = constant.fixed_value()
        {
            self.look_up_named_class(&constants);
            return self.copy_to_result(Input::constant(value));
        }
        let address = |(class, constant): (_, &jitlab_vm::class::Constant)| match constant.computed_slot() {
            Some(slot) => Some((class, self.address_of(slot))),
            None => Some((class, std::ptr::from_ref(constant.fixed_value()?) as usize)),
        };
        let addresses: Vec<_> = constants.into_iter().map(address).collect::<Option<_>>()?;
        let address = self.look_up_named_class(&addresses);
        self.copy_constant(address)
    }
}
