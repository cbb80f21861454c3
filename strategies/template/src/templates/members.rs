//! Templates for properties and classes, which compile an instruction's inline cache into comparisons.

use std::mem::offset_of;

use jitlab_bytecode::{Access, Modifiers, TypeSet, Visibility};
use jitlab_jit::helpers;
use jitlab_runtime::Value;
use jitlab_runtime::layout::OBJECT_CLASS;
use jitlab_vm::Class;
use jitlab_vm::code::cache::{CacheData, ClassCache, PropertyCache};
use jitlab_vm::code::op::Op;
use jitlab_vm::code::profile::Event;

use super::conditions::Branch;
use crate::emitter::Emitter;
use crate::masm::*;
use crate::operands::{A, B, C, Input};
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
            self.asm.load_pointer(R11, self.op());
            self.asm.branch(I64, RAX, Flag::NOT_EQUAL, Address::field(R11, Op::CACHED_CLASS), self.slow());
            self.asm.load(RSI, Address::field(R11, Op::CACHED_DATA));
            return Data::InRsi;
        };
        let all_agree = entries.iter().all(|&(_, data)| data == first);
        self.require_one_of(entries.iter().map(|&(key, data)| (key, (!all_agree).then_some(data))));
        if all_agree { Data::Known(first) } else { Data::InRsi }
    }

    /// Takes the slow path unless `rax` is one of the keys, and loads any data of that key into `rsi`.
    pub(super) fn require_one_of(&mut self, entries: impl Iterator<Item = (usize, Option<usize>)>) {
        let (mut entries, found) = (entries.peekable(), self.asm.label());
        while let Some((key, data)) = entries.next() {
            if let Some(data) = data {
                self.asm.load_address(RSI, data);
            }
            self.asm.load_address(R11, key);
            let (flag, to) =
                if entries.peek().is_some() { (Flag::EQUAL, found) } else { (Flag::NOT_EQUAL, self.slow()) };
            self.asm.branch(I64, RAX, flag, R11, to);
        }
        self.asm.bind(found);
    }

    /// Leaves the object in `rdi`.
    pub(super) fn look_up_class_of<T: CacheData>(&mut self, object: Input, entries: &[(&Class, T)]) -> Data {
        self.load_payload(RDI, object);
        self.asm.load(RAX, Address::field(RDI, OBJECT_CLASS));
        self.look_up(entries)
    }

    /// Into `rax`.
    pub(super) fn load_called_class(&mut self) {
        let (this, done) = (self.require(Input::this(), !TypeSet::UNDEF), self.asm.label());
        self.load_payload(RAX, this);
        self.unless(this, TypeSet::OBJECT, done);
        self.asm.load(RAX, Address::field(RAX, OBJECT_CLASS));
        self.asm.bind(done);
    }

    pub(super) fn load_data(&mut self, data: Data) {
        if let Data::Known(data) = data {
            self.asm.load_address(RSI, data);
        }
    }

    pub(super) fn test_instance(&mut self, branch: Branch) -> Option<()> {
        // A class that is not fixed may not exist, or not be a class at all.
        let (cache, operand) = (self.op().instance_tests()?, self.op().class_operand());
        let value = self.op().literal(B).map(|_| self.operand(A))?;
        if operand.slot().is_some() && value.tends_to_be(!TypeSet::OBJECT) {
            let object = self.asm.label();
            self.unless(value, !TypeSet::OBJECT, object);
            let other = self.require(value.narrowed(!TypeSet::OBJECT), TypeSet::MIXED);
            self.let_go(other);
            self.asm.jump(branch.on(false));
            self.asm.bind(object);
        }
        let object = self.require(value, TypeSet::OBJECT);
        self.require_shared(object);
        let entries: Vec<_> = cache.entries().collect();
        match operand.slot().filter(|_| entries.len() != 1) {
            Some(name) => {
                self.load_payload(RDI, object);
                self.release_shared(object);
                self.asm.load(RDI, Address::field(RDI, OBJECT_CLASS));
                self.asm.load(RSI, Address::in_vm(name.offset()));
                self.asm.call(helpers::IS_INSTANCE);
                self.asm.compare(U32, RAX, 1);
            }
            None => {
                let answer = self.look_up_class_of(object, &entries);
                self.load_data(answer);
                self.release_shared(object);
                self.asm.compare(U32, RSI, 1);
            }
        }
        self.answer(Flag::EQUAL, branch);
        Some(())
    }

    /// A property of `$this` has one slot in every subclass, so its class need not be looked up. It loads the object.
    fn own_property(&mut self, classes_seen: usize) -> Option<(&'static Class, PropertyCache)> {
        let class = self.region.class_of_own_this(self.pc)?;
        let (property, cache) = class.fixed_property(self.op().literal(B)?.as_str()?)?;
        let may_be_hooked = property.visibility != Visibility::Private && !class.modifiers.contains(Modifiers::FINAL);
        // To compare one class touches less memory than to look into it.
        if may_be_hooked && classes_seen == 1 {
            return None;
        }
        self.load_payload(RDI, Input::this());
        if may_be_hooked {
            self.asm.load(RAX, Address::field(RDI, OBJECT_CLASS));
            self.asm.branch(
                U8,
                Address::field(RAX, offset_of!(Class, has_hooks) as i32),
                Flag::NOT_EQUAL,
                0,
                self.slow(),
            );
        }
        Some((class, cache))
    }

    /// Gives the object, now known to be one, and its property.
    fn property(&mut self, object: Input) -> Option<(Input, Property)> {
        let mut entries = self.cached(self.op().properties()?).filter(|_| self.op().literal(B).is_some())?;
        let object = self.expect(object, TypeSet::OBJECT)?;
        self.require_shared(object);
        let offset = match self.own_property(entries.len()) {
            Some((class, cache)) => {
                entries = vec![(class, cache)];
                Data::Known(cache.offset as usize)
            }
            None => {
                let offsets: Vec<_> = entries.iter().map(|&(class, cache)| (class, cache.offset as usize)).collect();
                self.look_up_class_of(object, &offsets)
            }
        };
        let at = match offset {
            Data::Known(offset) => Address::field(RDI, offset as i32),
            Data::InRsi => {
                self.asm.load_narrow(U32, RSI, RSI);
                self.asm.add(RSI, RDI);
                Address::at(RSI)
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
            let is_ready = self.asm.label();
            self.unless(old, TypeSet::UNDEF, is_ready);
            self.asm.branch(I64, old.at, Flag::NOT_EQUAL, Value::NEVER_SET as i32, self.slow());
            self.asm.bind(is_ready);
        }
        let value = self.require_type(value, accepts, accepted_classes)?;
        self.assign_with_result(value, Destination::replacing(old), result, None)
    }

    pub(super) fn update_prop(&mut self) -> Option<()> {
        let property = self.property_to_change().filter(|property| property.overwritable.contains(TypeSet::MIXED))?;
        let target = self.dereference(property.slot, RSI);
        self.update(target, C, None)
    }

    pub(super) fn new_object(&mut self) -> Option<()> {
        let entries = self.entries_of_named_class(self.op().new_classes()?)?;
        let classes: Vec<_> = entries.iter().map(|&(class, ())| (class, class)).collect();
        let class = self.look_up_named_class(&classes);
        self.load_data(class);
        self.load_vm();
        self.asm.call(helpers::NEW_OBJECT);
        self.put(self.temporary(), TypeSet::OBJECT);
        // The collector may be due.
        self.settle();
        Some(())
    }
}
