//! Properties and `new`, specialized to the classes in each instruction's cache.

use jitlab_bytecode::{Access, FunctionFlags, Opcode, THIS_SLOT, TypeSet};
use jitlab_hir::{Cell, Check, Memory, Op, Refusal, Routine, Static, Value};
use jitlab_runtime::layout;
use jitlab_vm::code::profile::Event;
use jitlab_vm::{Type, Visibility};

use crate::Optimizations;
use crate::build::state::operands::{A, B, C, Target};
use crate::build::state::{Address, Holder, Known, Val};
use crate::build::{Attempt, Builder, require};
use crate::region::Origin;

/// A declared property, whichever of the cached classes the object has.
struct Property {
    address: Address,
    overwritable: TypeSet,
    /// Nothing if the classes declare different types.
    ty: Option<Option<&'static Type>>,
}

fn property_at(object: Val, offset: i64) -> Address {
    let index = (offset as i32 - layout::OBJECT_SLOTS) / layout::VALUE_SIZE;
    Address::new(Cell::Property(index as u32), object.value)
}

/// Whether one check serves for both.
fn are_alike(a: Option<&Type>, b: Option<&Type>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => std::ptr::eq(a, b) || (a.tags == b.tags && a.decl.classes.is_empty()),
        _ => a.is_none() && b.is_none(),
    }
}

impl Builder<'_> {
    /// The class that the running function is in, or zero.
    pub fn scope_class(&mut self) -> Value {
        match self.function().scope {
            Some(class) => self.hir.class(class),
            None => self.hir.word(0),
        }
    }

    /// A property of `$this` has one slot in every subclass. Only one with hooks could tell the difference.
    fn own_property(&mut self, object: Val) -> Option<Property> {
        let class = self.scope().flow.region.class_of_own_this(self.scope().pc)?;
        let (declared, cache) = class.fixed_property(self.op().literal(B)?.as_str()?)?;
        if declared.visibility != Visibility::Private {
            let has_one_class = self.cached_cases(self.op().properties()?, object).is_ok_and(|cases| cases.len() == 1);
            if has_one_class || self.has_deoptimized() {
                return None;
            }
            let class = self.class_of(object);
            let has_hooks = self.emit(Op::HasHooks, &[class]);
            self.guard_not(Check::Class, has_hooks);
        }
        Some(Property {
            address: property_at(object, cache.offset.into()),
            overwritable: TypeSet::from_bits_retain(cache.overwritable),
            ty: Some(declared.ty.as_ref()),
        })
    }

    /// For a site that computes the name, or has seen too many classes: the slot from the VM's own cache.
    fn any_property(&mut self, object: Val) -> Attempt<Property> {
        require(!self.has_missed() && !self.op().profile.has(Event::UNDECLARED), Refusal::Missing)?;
        require(!self.has_deoptimized(), Refusal::Deoptimized)?;
        require(!self.function().flags.contains(FunctionFlags::CONSTANT_EXPRESSION), Refusal::NoFastPath)?;
        let name = self.read_as(B, TypeSet::STRING)?;
        let scope = self.scope_class();
        let slot = self.emit(Op::Runtime(Routine::FindProperty), &[object.value, name.value, scope]);
        Ok(Property {
            address: Address::new(Cell::At(Memory::PROPERTIES), slot),
            overwritable: TypeSet::empty(),
            ty: None,
        })
    }

    fn undeclared_property(&mut self, object: Val) -> Attempt<Property> {
        require(!self.has_missed(), Refusal::Missing)?;
        require(self.op().properties().is_some_and(|cache| cache.first().is_none()), Refusal::Missing)?;
        require(!self.function().flags.contains(FunctionFlags::CONSTANT_EXPRESSION), Refusal::NoFastPath)?;
        let name = self.read_as(B, TypeSet::STRING)?;
        let is_written = matches!(self.instr().op, Opcode::SetProp | Opcode::UpdateProp | Opcode::PropPlace);
        if is_written {
            self.own_borrowed(Holder::Heap);
        }
        let args = [object.value, name.value, self.scope_class(), self.hir.word(is_written.into())];
        let place = self.emit(Op::Runtime(Routine::FindUndeclared), &args);
        // A cast may have left them in an array too.
        let address = Address::new(Cell::At(Memory::PROPERTIES | Memory::ELEMENTS), place);
        Ok(Property { address, overwritable: TypeSet::MIXED, ty: Some(None) })
    }

    fn property(&mut self, mut object: Val) -> Attempt<Property> {
        if self.op().profile.has(Event::UNDECLARED) {
            return self.undeclared_property(object);
        }
        if let Some(property) = self.own_property(object) {
            return Ok(property);
        }
        let cases = self.cached_cases(self.op().properties().ok_or(Refusal::Uncached)?, object);
        require(!self.has_missed() || (object.known != Known::Nothing && cases.is_ok()), Refusal::Missing)?;
        let cases = cases?;
        let overwritable =
            cases.iter().fold(TypeSet::all(), |all, (_, cache)| all & TypeSet::from_bits_retain(cache.overwritable));
        let mut types = cases.iter().map(|(class, cache)| class.slots[cache.slot_index()]?.ty.as_ref());
        let ty = types.next().filter(|&first| types.all(|other| are_alike(first, other)));

        let offsets: Vec<_> = cases.iter().map(|&(class, cache)| (class, cache.offset as usize)).collect();
        let offset = self.guard_class(&mut object, &offsets);
        let address = match self.hir.bits(offset) {
            Some(offset) => property_at(object, offset),
            None => Address::new(Cell::At(Memory::PROPERTIES), self.emit(Op::PropertyAt, &[object.value, offset])),
        };
        Ok(Property { address, overwritable, ty })
    }

    pub fn get_prop(&mut self) -> Attempt {
        let dst = self.destination()?;
        let object = self.read_as(A, TypeSet::OBJECT)?;
        let property = self.property(object).or_else(|_| self.any_property(object))?;
        let value = self.read_member(property.address, false, self.instr().op == Opcode::IssetProp)?;
        let known = property.ty.flatten().map_or(Known::Nothing, |ty| self.sole_class(ty));
        self.finish(dst, Val { known, ..value })
    }

    pub fn change_prop(&mut self) -> Attempt {
        let dst = self.destination()?;
        match self.instr().op {
            Opcode::SetProp => {
                let value = self.read(C)?;
                let property = self.property_to_change()?;
                self.set_prop(property, value, dst)
            }
            Opcode::UpdateProp => {
                let operand = self.update_operand(C)?;
                let property = self.property_to_change()?;
                require(property.overwritable.contains(TypeSet::MIXED), Refusal::Restricted)?;
                let target = self.cell_target(property.address, self.seen_result(), false)?;
                self.update_target(target, self.seen_result(), operand, dst, matches!(property.ty, Some(None)))
            }
            _ => self.prop_place(dst),
        }
    }

    fn property_to_change(&mut self) -> Attempt<Property> {
        self.require_expected(A, TypeSet::OBJECT)?;
        let is_value = self.consumed_slot(A).is_some_and(|slot| self.state[slot].types != TypeSet::PLACE);
        // A temporary object would have to outlive the rest of the chain.
        let object = if is_value && self.instr().op != Opcode::PropPlace {
            self.read_as(A, TypeSet::OBJECT)?
        } else {
            let target = self.target(false)?;
            self.contents(target, TypeSet::OBJECT)?
        };
        self.property(object)
    }

    fn prop_place(&mut self, dst: Target) -> Attempt {
        let property = self.property_to_change()?;
        let may_change = property.overwritable.contains(TypeSet::MIXED);
        if Access::decode(self.instr().x) == Access::Reference {
            // A reference to any other would need a constraint.
            require(may_change && matches!(property.ty, Some(None)), Refusal::Restricted)?;
            self.load_expecting(property.address, TypeSet::VARIABLE - TypeSet::UNDEF)?;
            return self.finish_with_place(dst, property.address);
        }
        // What an object holds may change even if the property that holds the object may not.
        let mut open = TypeSet::OBJECT;
        open.set(TypeSet::ARRAY | TypeSet::STRING | TypeSet::REF, may_change);
        let mut seen = self.seen_result().types();
        seen.set(TypeSet::REF, self.seen_result().in_reference());
        require(open.contains(seen), Refusal::Restricted)?;
        self.load_expecting(property.address, if seen.is_empty() { open } else { seen })?;
        self.finish_with_place(dst, property.address)
    }

    fn set_prop(
        &mut self,
        Property { address, mut overwritable, ty }: Property,
        mut value: Val,
        dst: Target,
    ) -> Attempt {
        let ty = ty.filter(|_| !overwritable.is_empty()).ok_or(Refusal::Restricted)?;
        match ty {
            Some(ty) => value = self.conform(value, ty)?,
            // Only a typed property starts out without a value.
            None => overwritable -= TypeSet::UNDEF,
        }
        let declared = ty.map_or(TypeSet::MIXED, |ty| ty.decl.possible());
        // An initialized number is far more common than a first store, and then its tag need not be stored again.
        let is_constructor = self.function().name.eq_ignore_ascii_case(b"__construct");
        let keeps_tag =
            declared == value.types && overwritable.contains(declared) && !is_constructor && !self.has_deoptimized();
        let old_types = if keeps_tag { declared } else { overwritable & (declared | TypeSet::UNDEF) };
        require(!old_types.is_empty(), Refusal::Restricted)?;
        let old = self.load_among(address, declared | TypeSet::UNDEF | TypeSet::REF, old_types);
        self.stress();
        let was_unset = self.emit(Op::WasUnset, &[old.value]);
        self.guard_not(Check::Present, was_unset);
        self.finish_assignment(dst, value, |this, value| this.overwrite_cell(address, value, old))
    }

    /// The class that `static` means, if the frame is known to have one.
    pub fn called_class(&mut self) -> Attempt<Value> {
        let this = self.value_in(self.scope().base + THIS_SLOT);
        match this.types {
            TypeSet::OBJECT => Ok(self.class_of(this)),
            TypeSet::OPAQUE => Ok(self.emit(Op::Payload, &[this.value])),
            _ => Err(Refusal::Uncached),
        }
    }

    pub fn new_object(&mut self) -> Attempt {
        let dst = self.destination()?;
        let (class, ()) = self.entry_of_named_class(self.op().new_classes())?;
        let object = self.allocate(Op::NewObject(Static(class)));
        // The collector may become due.
        self.may_be_pending = true;
        self.finish(dst, Val { known: Known::Class(class), ..object })
    }

    /// A new object or list, which the pass `escape` may find to need no memory.
    pub fn allocate(&mut self, op: Op) -> Val {
        let new = self.compute(op, &[]);
        let may_be_virtual = self.may(Optimizations::ESCAPE_ANALYSIS | Optimizations::REGISTERS)
            && self.scope().flow.region.origin != Origin::Everything
            && op.may_be_virtual();
        if may_be_virtual {
            self.fresh.insert(new.value);
        }
        new
    }
}
