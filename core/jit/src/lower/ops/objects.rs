//! Properties and `new`, specialised to the classes in each instruction's cache.

use std::mem::offset_of;

use jitlab_bytecode::{Access, FunctionFlags, Opcode, Operand, THIS_SLOT, TypeSet};
use jitlab_lir::{IntCondition, IntOp, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::code::profile::Event;
use jitlab_vm::{Class, Tag, Type, Visibility};

use crate::helpers;
use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::lower::state::operands::{A, B, C, Place};
use crate::lower::state::{Cell, Known, Val, tag_is_among};

const MAX_INLINE_DEFAULTS: usize = 8;

/// A declared property, whichever of the cached classes the object has.
struct Property {
    cell: Cell,
    overwritable: TypeSet,
    /// Nothing if the classes declare different types.
    ty: Option<Option<&'static Type>>,
}

impl Lowerer<'_> {
    /// The class of the running method, if operand `a` is its `$this`. A closure's may be bound to any object.
    pub fn class_of_own_this(&self) -> Option<&'static Class> {
        let is_method = !self.function().flags.intersects(FunctionFlags::CLOSURE | FunctionFlags::TOP_LEVEL);
        self.function().scope.filter(|_| is_method && self.instr().a == Operand::This)
    }

    /// A property of `$this` has one slot in every subclass. Only one with hooks could tell the difference.
    fn own_property(&mut self, object: Val) -> Option<Property> {
        let (declared, cache) = self.class_of_own_this()?.fixed_property(self.op().literal(B)?.as_str()?)?;
        if declared.visibility != Visibility::Private {
            let has_one_class =
                self.cached_cases(self.op().properties()?, object).is_some_and(|cases| cases.len() == 1);
            (!has_one_class && !self.is_wary()).then_some(())?;
            let class = object.class(&mut self.b);
            let has_hooks = self.b.load(Width::U8, class, offset_of!(Class, has_hooks) as i32, memory::ENGINE);
            self.guard_that(IntCondition::Equal, has_hooks, 0);
        }
        let (cell, overwritable) = (Cell::on_heap(object.payload, cache.offset as i32), cache.overwritable);
        Some(Property { cell, overwritable: TypeSet::from_bits_retain(overwritable), ty: Some(declared.ty.as_ref()) })
    }

    /// For a site that computes the name, or has seen too many classes: the slot from the VM's own cache.
    fn any_property(&mut self, object: Val) -> Option<Property> {
        (!self.function().flags.contains(FunctionFlags::CONSTANT_EXPRESSION) && !self.is_wary()).then_some(())?;
        (!self.op().profile.has(Event::MISSING)).then_some(())?;
        let (name, scope) = (self.read_as(B, TypeSet::STRING)?, self.scope_address());
        let slot = self.b.call(helpers::FIND_PROPERTY, &[self.vm_pointer, object.payload, name.payload, scope]);
        Some(Property { cell: Cell::on_heap(slot, 0), overwritable: TypeSet::empty(), ty: None })
    }

    pub fn scope_address(&mut self) -> Value {
        self.b.address(self.function().scope.map_or(0, Class::address))
    }

    fn property(&mut self, mut object: Val) -> Option<Property> {
        if let Some(property) = self.own_property(object) {
            return Some(property);
        }
        let cases = self
            .cached_cases(self.op().properties()?, object)
            .filter(|_| object.known != Known::Nothing || !self.op().profile.has(Event::MISSING))?;
        let caches = cases.iter().copied();
        let offsets: Vec<_> = caches.clone().map(|(class, cache)| (class, cache.offset as usize)).collect();
        let overwritable =
            caches.clone().fold(TypeSet::all(), |all, (_, cache)| all & TypeSet::from_bits_retain(cache.overwritable));
        let mut types = caches.map(|(class, cache)| class.slots[cache.slot_index()]?.ty.as_ref());
        let same = |a: Option<&Type>, b: Option<&Type>| {
            a.map(|ty| (ty.tags, ty.decl.classes.is_empty())) == b.map(|ty| (ty.tags, true))
                || a.zip(b).is_some_and(|(a, b)| std::ptr::eq(a, b))
        };
        let ty = types.next().filter(|&first| types.all(|other| same(first, other)));
        let offset = self.guard_class(&mut object, &offsets);
        let cell = match self.b.constant(offset) {
            Some(offset) => Cell::on_heap(object.payload, offset as i32),
            None => Cell::on_heap(self.b.binary(IntOp::Add, object.payload, offset), 0),
        };
        Some(Property { cell, overwritable, ty })
    }

    pub fn get_prop(&mut self) -> Option<()> {
        let (dst, object) = (self.destination()?, self.read_as(A, TypeSet::OBJECT)?);
        let property = self.property(object).or_else(|| self.any_property(object))?;
        let value = self.read_member(property.cell, false, self.instr().op == Opcode::IssetProp)?;
        let known = property.ty.flatten().map_or(Known::Nothing, |ty| self.sole_class(ty));
        self.finish(dst, Val { known, ..value })
    }

    pub fn change_prop(&mut self) -> Option<()> {
        let (dst, op) = (self.destination()?, self.instr().op);
        let operand = match op {
            Opcode::SetProp => Some(self.read(C)?),
            Opcode::UpdateProp => Some(self.update_operand(C)?),
            _ => None,
        };
        (self.expected(A) == TypeSet::OBJECT).then_some(())?;
        let is_value = self.is_temp(A) && self.state[self.input_slot(A)?].types != TypeSet::PLACE;
        // A temporary object would have to outlive the rest of the chain.
        let object = if is_value && op != Opcode::PropPlace {
            self.read_as(A, TypeSet::OBJECT)?
        } else {
            self.place(false).and_then(|place| self.contents(place, TypeSet::OBJECT))?
        };
        let Property { cell, overwritable, ty } = self.property(object)?;
        match operand {
            Some(value) if op == Opcode::SetProp => self.set_prop(cell, overwritable, ty?, value, dst),
            Some(operand) => {
                overwritable.contains(TypeSet::MIXED).then_some(())?;
                let place = self.cell_place(cell, self.seen_result(), false)?;
                self.update_place(place, self.seen_result(), operand, dst)
            }
            None => {
                let open = TypeSet::OBJECT
                    | if overwritable.contains(TypeSet::MIXED) {
                        TypeSet::ARRAY | TypeSet::REF
                    } else {
                        TypeSet::empty()
                    };
                let seen = self.seen_result().types()
                    | if self.seen_result().in_reference() { TypeSet::REF } else { TypeSet::empty() };
                (Access::decode(self.instr().x) != Access::Reference && open.contains(seen)).then_some(())?;
                self.load_expecting(cell, if seen.is_empty() { open } else { seen })?;
                self.finish_with_place(dst, cell)
            }
        }
    }

    fn set_prop(
        &mut self,
        cell: Cell,
        overwritable: TypeSet,
        ty: Option<&'static Type>,
        value: Val,
        dst: Place,
    ) -> Option<()> {
        (matches!(dst, Place::Nowhere) && !overwritable.is_empty()).then_some(())?;
        let value = ty.map_or(Some(value), |ty| self.conform(value, ty, &ty.accepted_classes().collect::<Vec<_>>()))?;
        let (possible, tag) =
            (ty.map_or(TypeSet::MIXED, |ty| ty.decl.possible()) | TypeSet::UNDEF, cell.load_tag(&mut self.b));
        // Only a typed property starts out without a value.
        let overwritable = if ty.is_some() { overwritable } else { overwritable - TypeSet::UNDEF };
        // An initialised number is far more common than a first store, and then its tag need not be stored again.
        let is_constructor = self.function().name.eq_ignore_ascii_case(b"__construct");
        let keeps_tag = possible - TypeSet::UNDEF == value.types
            && overwritable.contains(value.types)
            && !is_constructor
            && !self.is_wary();
        let old_types = if keeps_tag { value.types } else { overwritable & possible };
        let is_overwritable = tag_is_among(&mut self.b, tag, possible | TypeSet::REF, old_types);
        self.guard(is_overwritable);
        if old_types.contains(TypeSet::UNDEF) {
            let (is_undefined, exit) = (tag_is_among(&mut self.b, tag, old_types, TypeSet::UNDEF), self.retry_exit());
            self.b.when(is_undefined, |b| {
                let reason = b.load(Width::I64, cell.base, cell.offset, memory::PAYLOAD);
                let was_never_set = b.test(IntCondition::Equal, reason, jitlab_vm::Value::NEVER_SET as i64);
                b.guard(was_never_set, true, exit);
            });
        }
        let value = self.moved(C, value);
        self.overwrite_cell(cell, value, tag, old_types);
        self.consume_operands();
        Some(())
    }

    /// The class that `static` means, if the frame is known to have one.
    pub fn called_class(&mut self) -> Option<Value> {
        let this = self.value_in(self.scope().base + THIS_SLOT);
        match this.types {
            TypeSet::OBJECT => Some(this.class(&mut self.b)),
            TypeSet::OPAQUE => Some(this.payload),
            _ => None,
        }
    }

    pub fn new_object(&mut self) -> Option<()> {
        let dst = self.destination()?;
        let (class, ()) = self.entry_of_named_class(self.op().new_classes()?)?;
        let address = self.b.address(class.address());
        let defaults = class.fixed_defaults();
        let replaced = defaults.and_then(|defaults| self.try_without_memory(Some(class), defaults.len()));
        // The collector may become due.
        self.may_be_pending |= replaced.is_none();
        let may_inline = self.may(crate::Optimizations::INLINE_ALLOCATION);
        let object = match defaults.filter(|it| replaced.is_some() || (may_inline && it.len() <= MAX_INLINE_DEFAULTS)) {
            Some(defaults) => {
                let slot_count = self.b.address(defaults.len());
                let object = replaced.unwrap_or_else(|| self.b.call(helpers::ALLOCATE_OBJECT, &[address, slot_count]));
                (0..).zip(defaults).for_each(|(slot, default)| self.write_default(object, slot, default));
                object
            }
            None => self.b.call(helpers::NEW_OBJECT, &[self.vm_pointer, address]),
        };
        let object = Val { known: Known::Class(class), ..Val::new(&mut self.b, Tag::Object, object) };
        self.finish(dst, object)
    }

    /// A back end can then see what the constructor overwrites, and drop both the store and the checks.
    fn write_default(&mut self, object: Value, slot: i32, default: &jitlab_vm::Value) {
        let (cell, value) = (
            Cell::on_heap(object, layout::OBJECT_SLOTS + slot * layout::VALUE_SIZE),
            Val::constant(&mut self.b, default),
        );
        let value = self.owned(value);
        cell.store(&mut self.b, value, TypeSet::all());
        if default.is_undef() {
            self.b.store(Width::I64, cell.base, cell.offset, memory::PAYLOAD, value.payload);
        }
    }
}
