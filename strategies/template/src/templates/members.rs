//! Templates for properties and classes, which compile an instruction's inline cache into comparisons.

use dynasmrt::x64::Rq;
use jitlab_bytecode::{Access, TypeSet};
use jitlab_jit::helpers;
use jitlab_runtime::Value;
use jitlab_runtime::layout::OBJECT_CLASS;
use jitlab_vm::Class;
use jitlab_vm::code::cache::{CacheData, ClassCache};
use jitlab_vm::code::op::Op;
use jitlab_vm::code::profile::Event;

use super::conditions::{Branch, Flags};
use crate::emitter::Emitter;
use crate::operands::{A, Address, B, C, Input};
use crate::ownership::Destination;

/// What a cache gave.
#[derive(Clone, Copy)]
pub(super) enum Data {
    Known(usize),
    InRsi,
}

/// What holds for a property in every class that the cache has seen.
struct Property {
    slot: Input,
    accepts: TypeSet,
    overwritable: TypeSet,
    /// Classes whose objects may be stored without a further check.
    accepted_classes: Vec<&'static Class>,
}

impl Emitter<'_> {
    /// The cache's entries. Nothing if the instruction has run and found nothing to keep.
    pub(super) fn cached<T: CacheData>(&self, cache: &ClassCache<T>) -> Option<Vec<(&'static Class, T)>> {
        let entries: Vec<_> = cache.entries().collect();
        (!entries.is_empty() || !self.op().profile.has(Event::RAN)).then_some(entries)
    }

    /// Finds the class in `rax` among the entries. Without any, the code reads whatever the first turns out to be.
    pub(super) fn look_up<T: CacheData>(&mut self, entries: &[(&Class, T)]) -> Data {
        let entries: Vec<_> = entries.iter().map(|&(class, data)| (class.address(), data.to_word())).collect();
        let Some(&(_, first)) = entries.first() else {
            self.load_address(Rq::R11, self.op());
            emit!(self; cmp rax, [r11 + Op::CACHED_CLASS]; jne =>self.slow(); mov rsi, [r11 + Op::CACHED_DATA]);
            return Data::InRsi;
        };
        let all_agree = entries.iter().all(|&(_, data)| data == first);
        self.require_one_of(entries.iter().map(|&(key, data)| (key, (!all_agree).then_some(data))));
        if all_agree { Data::Known(first) } else { Data::InRsi }
    }

    /// Takes the slow path unless `rax` is one of the keys, and loads any data of that key into `rsi`.
    pub(super) fn require_one_of(&mut self, entries: impl Iterator<Item = (usize, Option<usize>)>) {
        let (mut entries, found) = (entries.peekable(), self.label());
        while let Some((key, data)) = entries.next() {
            if let Some(data) = data {
                self.load_immediate(Rq::RSI, data as u64);
            }
            self.load_immediate(Rq::R11, key as u64);
            emit!(self; cmp rax, r11);
            if entries.peek().is_some() { emit!(self; je =>found) } else { emit!(self; jne =>self.slow()) }
        }
        self.bind(found);
    }

    /// Leaves the object in `rdi`.
    pub(super) fn look_up_class_of<T: CacheData>(&mut self, object: Input, entries: &[(&Class, T)]) -> Data {
        self.load_payload(Rq::RDI, object);
        emit!(self; mov rax, [rdi + OBJECT_CLASS]);
        self.look_up(entries)
    }

    /// Into `rax`.
    pub(super) fn load_called_class(&mut self) {
        let (this, done) = (self.require(Input::this(), !TypeSet::UNDEF), self.label());
        self.load_payload(Rq::RAX, this);
        self.unless(this, TypeSet::OBJECT, done);
        emit!(self; mov rax, [rax + OBJECT_CLASS]; =>done);
    }

    pub(super) fn load_data(&mut self, data: Data) {
        if let Data::Known(data) = data {
            self.load_immediate(Rq::RSI, data as u64);
        }
    }

    pub(super) fn test_instance(&mut self, branch: Branch) -> Option<()> {
        // A class that is not fixed may not exist, or not be a class at all.
        let entries = self.cached(self.op().instance_tests()?).filter(|_| self.op().literal(B).is_some())?;
        let value = self.operand(A);
        if !entries.is_empty() && value.tends_to_be(TypeSet::NULL) {
            self.unless(value, !TypeSet::NULL, branch.on(false));
        }
        let object = self.require(value, TypeSet::OBJECT);
        self.require_shared(object);
        let answer = self.look_up_class_of(object, &entries);
        self.load_data(answer);
        self.release_shared(object);
        emit!(self; cmp esi, 1);
        self.answer(Flags::Equal, branch);
        Some(())
    }

    /// Gives the object, now known to be one, and its property.
    fn property(&mut self, object: Input) -> Option<(Input, Property)> {
        let entries = self.cached(self.op().properties()?).filter(|_| self.op().literal(B).is_some())?;
        let object = self.expect(object, TypeSet::OBJECT)?;
        self.require_shared(object);
        let offsets: Vec<_> = entries.iter().map(|&(class, cache)| (class, cache.offset as usize)).collect();
        let at = match self.look_up_class_of(object, &offsets) {
            Data::Known(offset) => Address { base: Rq::RDI, offset: offset as i32 },
            Data::InRsi => {
                emit!(self; mov esi, esi; add rsi, rdi);
                Address::at(Rq::RSI)
            }
        };
        let (mut holds, mut accepts, mut overwritable) = (TypeSet::UNDEF | TypeSet::REF, u16::MAX, u16::MAX);
        let mut accepted_classes: Option<Vec<&Class>> = None;
        for &(class, cache) in &entries {
            let ty = class.slots[cache.slot_index()].and_then(|property| property.ty.as_ref());
            holds |= ty.map_or(TypeSet::MIXED, |ty| ty.decl.possible());
            accepts &= cache.accepts;
            overwritable &= cache.overwritable;
            let passed = ty.into_iter().flat_map(|ty| ty.accepted_classes());
            accepted_classes =
                Some(passed.filter(|class| accepted_classes.as_ref().is_none_or(|all| all.contains(class))).collect());
        }
        if entries.is_empty() {
            (holds, accepts, overwritable) = (TypeSet::VARIABLE, 0, 0);
        }
        let property = Property {
            slot: Input::borrowed(at, holds, self.op().profile.result.get()),
            accepts: TypeSet::from_bits_truncate(accepts) & TypeSet::MIXED,
            overwritable: TypeSet::from_bits_truncate(overwritable),
            accepted_classes: accepted_classes.unwrap_or_default(),
        };
        Some((object, property))
    }

    fn property_to_change(&mut self) -> Option<Property> {
        let object = self.place_value()?;
        Some(self.property(object)?.1)
    }

    pub(super) fn get_prop(&mut self) -> Option<()> {
        let (object, destination) = (self.operand(A), self.destination()?);
        let (object, property) = self.property(object)?;
        let types = self.take(property.slot);
        self.release_shared(object);
        self.put(destination, types);
        Some(())
    }

    pub(super) fn test_property(&mut self, branch: Branch) -> Option<()> {
        let object = self.operand(A);
        let (object, property) = self.property(object)?;
        let value = self.require(property.slot, TypeSet::MIXED);
        self.release_shared(object);
        self.answer_by_type(value, !TypeSet::NULL, branch);
        Some(())
    }

    pub(super) fn prop_place(&mut self) -> Option<()> {
        if Access::decode(self.instr().x) == Access::Reference {
            return None;
        }
        let Property { slot, overwritable, .. } = self.property_to_change()?;
        // An object can be changed even through a readonly property.
        self.expect(slot, TypeSet::OBJECT | (overwritable & TypeSet::ARRAY))?;
        self.give_place(slot)
    }

    pub(super) fn set_prop(&mut self) -> Option<()> {
        let result = self.dst_unless_variable()?;
        let Property { slot, accepts, overwritable, accepted_classes } = self.property_to_change()?;
        let (old, value) = (self.require(slot, overwritable), self.operand(C));
        if old.types.contains(TypeSet::UNDEF) {
            let (is_ready, Address { base, offset }) = (self.label(), old.at);
            self.unless(old, TypeSet::UNDEF, is_ready);
            emit!(self; cmp QWORD [Rq(base) + offset], Value::NEVER_SET as i32; jne =>self.slow(); =>is_ready);
        }
        let value = self.require_type(value, accepts, accepted_classes)?;
        self.assign_with_result(value, Destination::replacing(old), result, None)
    }

    pub(super) fn update_prop(&mut self) -> Option<()> {
        let property = self.property_to_change().filter(|property| property.overwritable.contains(TypeSet::MIXED))?;
        let target = self.dereference(property.slot, Rq::RSI);
        self.update(target, C, None)
    }

    pub(super) fn new_object(&mut self) -> Option<()> {
        let entries = self.entries_of_named_class(self.op().new_classes()?)?;
        let classes: Vec<_> = entries.iter().map(|&(class, ())| (class, class)).collect();
        let class = self.look_up_named_class(&classes);
        self.load_data(class);
        self.load_vm();
        self.call(helpers::NEW_OBJECT);
        self.put(self.temporary(), TypeSet::OBJECT);
        // The collector may be due.
        self.settle();
        Some(())
    }
}
