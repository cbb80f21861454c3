//! Elements of arrays and strings.

use jitlab_bytecode::{Access, Opcode, Operand, TypeSet};
use jitlab_hir::{Cell, Check, Op, Refusal, Routine, Value};
use jitlab_lir::{IntCondition, IntOp};
use jitlab_runtime::layout;
use jitlab_vm::{Key, Tag};

use crate::Optimizations;
use crate::build::state::operands::{A, B, C, Target};
use crate::build::state::{Address, Holder, Val};
use crate::build::{Attempt, Builder, require};

/// A key that has been found at more places than this is simply looked up.
const MAX_KEY_MOVES: usize = 3;
/// A greater constant index does not go into an offset.
const MAX_CONSTANT_INDEX: i64 = 1 << 16;
const UNCOUNTED: TypeSet = TypeSet::MIXED.difference(TypeSet::COUNTED);
const VALUES_PER_ENTRY: u32 = (layout::ARRAY_ENTRY_SIZE / layout::VALUE_SIZE) as u32;

pub fn element_at(address: Value) -> Address {
    Address::new(Cell::Element(0), address)
}

impl Builder<'_> {
    fn read_key(&mut self, index: usize) -> Attempt<Val> {
        self.read_as(index, TypeSet::INT | TypeSet::STRING)
    }

    /// False for every index of a hash table.
    pub fn is_in_row(&mut self, array: Val, index: Value) -> Value {
        let length = self.emit(Op::RowLength, &[array.value]);
        self.compare(IntCondition::Below, index, length)
    }

    fn row_of(&mut self, array: Val) -> Value {
        let row = self.emit(Op::Row, &[array.value]);
        if self.is_fresh(array.value) {
            self.fresh.insert(row);
        }
        row
    }

    pub fn packed_element(&mut self, array: Val, index: Value) -> Address {
        let row = self.row_of(array);
        match self.hir.bits(index) {
            Some(index @ 0..MAX_CONSTANT_INDEX) => Address::new(Cell::Element(index as u32), row),
            _ => element_at(self.emit(Op::ElementAt, &[row, index])),
        }
    }

    /// The element's cell. If it may be missing that is an undefined value, which must not be written.
    fn find(&mut self, array: Val, key: Val, may_miss: bool) -> Address {
        let literal = self.op().literal(B).and_then(|key| key.as_str());
        let expects_row = !self.seen(A).hash_table() && !may_miss;
        let op = if literal.is_some_and(|name| Key::from(name) == Key::Str(name)) {
            Op::FindLiteral { position: self.likely_position() }
        } else if key.is(TypeSet::INT) && expects_row && self.trusts_profile() {
            let is_inside = self.is_in_row(array, key.value);
            self.guard(Check::Bounds, is_inside);
            return self.packed_element(array, key.value);
        } else {
            Op::Find { expects_row }
        };
        element_at(self.emit(op, &[array.value, key.value]))
    }

    /// Records that one piece of code builds have their keys in the same order, so a key is usually where it was.
    fn likely_position(&self) -> Option<u32> {
        let (position, moves) = self.op().key_position().map_or((0, 0), |key| (key.get() as u32, key.moves()));
        let is_read = matches!(self.instr().op, Opcode::GetDim | Opcode::GetDimQuiet | Opcode::IssetDim);
        let is_stable = moves <= MAX_KEY_MOVES && !self.has_missed();
        (self.may(Optimizations::KEY_POSITIONS) && is_read && is_stable).then_some(position)
    }

    pub fn get_dim(&mut self) -> Attempt {
        let dst = self.destination()?;
        let op = self.instr().op;
        let is_quiet = matches!(op, Opcode::GetDimQuiet | Opcode::IssetDim);
        let reads_bytes = op != Opcode::GetListItem && self.may(Optimizations::STRINGS);
        let may_miss_byte = op == Opcode::GetDimQuiet && self.has_deoptimized();
        if self.expected(A) == TypeSet::STRING && self.expected(B) == TypeSet::INT && reads_bytes && !may_miss_byte {
            return self.get_byte(dst);
        }
        require(is_quiet || !self.has_missed(), Refusal::Missing)?;
        let mut allowed = if is_quiet { UNCOUNTED | TypeSet::UNDEF | TypeSet::ARRAY } else { TypeSet::ARRAY };
        allowed.set(TypeSet::STRING, reads_bytes);
        let container = self.read_as(A, allowed)?;
        let key = self.read_key(B)?;
        let element = if container.is(TypeSet::ARRAY) {
            self.find(container, key, is_quiet)
        } else {
            let address = self.emit(Op::Find { expects_row: false }, &[container.value, key.value]);
            self.guard_that(Check::Operand, IntCondition::NotEqual, address, 0);
            element_at(address)
        };
        let value = self.read_member(element, is_quiet, op == Opcode::IssetDim)?;
        self.finish(dst, value)
    }

    /// What a read of an element or a property gives.
    pub fn read_member(&mut self, member: Address, allows_undefined: bool, is_isset: bool) -> Attempt<Val> {
        // What has had several types, and has already been guessed wrongly, may have any.
        let expected = self.expected_result(TypeSet::MIXED);
        let has_varied = (expected - TypeSet::TRUE).bits().count_ones() > 1 && !TypeSet::NUMBER.contains(expected);
        let types = if is_isset || (has_varied && self.has_deoptimized()) { TypeSet::MIXED } else { expected };
        let may_be_missing = allows_undefined && types.contains(TypeSet::NULL);
        let value = self.load_member(member, if may_be_missing { types | TypeSet::UNDEF } else { types })?;
        if is_isset {
            let is_set = self.has_type(value, TypeSet::MIXED - TypeSet::NULL);
            return Ok(self.compute(Op::FromBool, &[is_set]));
        }
        if !may_be_missing {
            return Ok(value);
        }
        let is_missing = self.has_type(value, TypeSet::UNDEF);
        let null = self.hir.bare(Tag::Null);
        let chosen = self.compute(Op::Select, &[is_missing, null, value.value]);
        Ok(self.refined(chosen, types).held_by(value.holder))
    }

    fn get_byte(&mut self, dst: Target) -> Attempt {
        let text = self.read_as(A, TypeSet::STRING)?.value;
        let mut offset = self.read_as(B, TypeSet::INT)?.value;
        let length = self.emit(Op::Length, &[text]);
        if self.instr().op == Opcode::IssetDim {
            let is_negative = self.compare_with(IntCondition::Less, offset, 0);
            self.guard_not(Check::Bounds, is_negative);
            let is_inside = self.compare(IntCondition::Below, offset, length);
            let is_set = self.compute(Op::FromBool, &[is_inside]);
            return self.finish(dst, is_set);
        }
        // After a failure, offsets may count from the end.
        if self.has_deoptimized() {
            let is_negative = self.compare_with(IntCondition::Less, offset, 0);
            let from_end = self.emit(Op::Int(IntOp::Add), &[offset, length]);
            offset = self.emit(Op::Select, &[is_negative, from_end, offset]);
        }
        let is_inside = self.compare(IntCondition::Below, offset, length);
        self.guard(Check::Bounds, is_inside);
        let byte = self.emit(Op::ByteAt, &[text, offset]);
        let byte = self.compute(Op::StringOfByte, &[byte]).held_by(Holder::Forever);
        self.finish(dst, byte)
    }

    /// The array in operand `a`, copied first if it is shared.
    fn unshared_array(&mut self) -> Attempt<Val> {
        self.require_expected(A, TypeSet::ARRAY)?;
        let target = self.target(false)?;
        let array = self.contents(target, TypeSet::ARRAY)?;
        self.prepare_to_change(target);
        if !self.seen(A).shared_array() && self.trusts_profile() {
            let is_shared = self.emit(Op::IsShared, &[array.value]);
            self.guard_not(Check::Unshared, is_shared);
            return Ok(array);
        }
        let own = Val { value: self.emit(Op::Separate, &[array.value]), ..array };
        match target {
            Target::Variable(slot) => {
                self.state[slot].value = Some(own.value);
                self.state[slot].version = self.next_version();
                self.retry = None;
                if self.state[slot].is_stored {
                    self.store_in(Address::of_slot(slot), own, TypeSet::ARRAY);
                }
            }
            _ => self.replace_in_place(target, own),
        }
        Ok(own)
    }

    fn append_element(&mut self, array: Val) -> Address {
        element_at(self.emit_checked(Op::Append, &[array.value]))
    }

    /// The element of an unshared array, added as null if that has been needed here.
    fn entry(&mut self, array: Val, key: Val, may_add: bool) -> Address {
        if !may_add {
            return self.find(array, key, false);
        }
        element_at(self.emit(Op::FindOrAdd { tries_row: !self.has_deoptimized() }, &[array.value, key.value]))
    }

    pub fn unset_dim(&mut self) -> Attempt {
        let key = self.read_key(B)?;
        let array = self.unshared_array()?;
        self.emit(Op::Runtime(Routine::RemoveKey), &[array.value, key.value]);
        self.may_be_pending = true;
        self.consume_operands();
        Ok(())
    }

    pub fn change_dim(&mut self) -> Attempt {
        let key = if self.has(B) { Some(self.read_key(B)?) } else { None };
        let may_add = self.has_missed() || !self.trusts_profile();
        match self.instr().op {
            Opcode::SetDim => self.set_dim(key, may_add),
            Opcode::UpdateDim => self.update_dim(key.ok_or(Refusal::NoFastPath)?),
            _ => self.dim_place(key, may_add),
        }
    }

    fn update_dim(&mut self, key: Val) -> Attempt {
        require(!self.has_missed(), Refusal::Missing)?;
        let dst = self.destination()?;
        let operand = self.update_operand(C)?;
        let array = self.unshared_array()?;
        let element = self.find(array, key, false);
        let target = self.cell_target(element, self.seen_result(), false)?;
        self.update_target(target, self.seen_result(), operand, dst, true)
    }

    fn dim_place(&mut self, key: Option<Val>, may_add: bool) -> Attempt {
        let is_write = matches!(Access::decode(self.instr().x), Access::Write | Access::Reference);
        require(key.is_some() || is_write, Refusal::NoFastPath)?;
        let dst = self.destination()?;
        let array = self.unshared_array()?;
        let Some(key) = key else {
            let element = self.append_element(array);
            let null = self.bare(Tag::Null);
            self.initialize_cell(element, null);
            return self.finish_with_place(dst, element);
        };
        let element = self.entry(array, key, may_add && is_write);
        self.load_among(element, TypeSet::VARIABLE, TypeSet::VARIABLE - TypeSet::UNDEF);
        self.finish_with_place(dst, element)
    }

    fn set_dim(&mut self, key: Option<Val>, may_add: bool) -> Attempt {
        if let Some(offset) = key.filter(|key| key.is(TypeSet::INT) && self.expected(A) == TypeSet::STRING) {
            return self.set_byte(offset.value);
        }
        let dst = self.destination()?;
        let value = self.read(C)?;
        let array = self.unshared_array()?;
        // A variable is not counted until it is stored, so the array would not have looked shared.
        if value.types.contains(TypeSet::ARRAY) && !self.is_temp(C) {
            let is_another = self.compare(IntCondition::NotEqual, value.value, array.value);
            self.guard(Check::Unshared, is_another);
        }
        match key {
            None => {
                let element = self.append_element(array);
                self.finish_assignment(dst, value, |this, value| this.initialize_cell(element, value))
            }
            Some(key) => {
                let element = self.entry(array, key, may_add);
                // An element that has just been added is null, and passes.
                let types = if value.may_be_counted() || self.has_deoptimized() { TypeSet::MIXED } else { UNCOUNTED };
                let old = self.load_among(element, TypeSet::VARIABLE, types);
                self.finish_assignment(dst, value, |this, value| this.overwrite_cell(element, value, old))
            }
        }
    }

    fn set_byte(&mut self, offset: Value) -> Attempt {
        self.require_switch(Optimizations::STRINGS)?;
        require(self.instr().dst == Operand::None, Refusal::ResultIsUsed)?;
        require(!self.has_deoptimized(), Refusal::Deoptimized)?;
        // The third operand has no profile.
        let value = self.read(C)?;
        let value = self.guard_type(value, TypeSet::STRING)?;
        let byte = self.emit(Op::SoleByte, &[value.value]);
        self.guard_that(Check::Operand, IntCondition::NotEqual, byte, -1);
        let target = self.target(false)?;
        let text = self.contents(target, TypeSet::STRING)?;
        let length = self.emit(Op::Length, &[text.value]);
        let is_inside = self.compare(IntCondition::Below, offset, length);
        self.guard(Check::Bounds, is_inside);
        self.prepare_to_change(target);
        let changed = self.compute(Op::Runtime(Routine::SetByte), &[text.value, offset, byte]);
        self.replace_in_place(target, changed);
        self.consume_operands();
        Ok(())
    }

    pub fn new_array(&mut self) -> Attempt {
        let dst = self.destination()?;
        let array = match self.op().planned_keys() {
            Some(keys) => {
                let keys = self.pointer_to(keys);
                self.compute(Op::Runtime(Routine::CopyOfKeys), &[keys])
            }
            None => self.allocate(Op::NewList(self.instr().x)),
        };
        self.finish(dst, array)
    }

    pub fn add_element(&mut self) -> Attempt {
        let key = if self.has(C) { Some(self.read_key(C)?) } else { None };
        let value = self.read(B)?;
        let slot = self.required_slot(A)?;
        self.narrow_slot(slot, TypeSet::ARRAY)?;
        let array = self.value_in(slot);
        let element = match key {
            _ if let Some(position) = self.op().planned_position() => self.planned_element(array, position as u32),
            None => self.append_element(array),
            Some(key) => {
                let element = element_at(self.emit(Op::FindOrAdd { tries_row: false }, &[array.value, key.value]));
                self.load_among(element, TypeSet::VARIABLE, UNCOUNTED);
                element
            }
        };
        let value = self.moved(B, value);
        self.initialize_cell(element, value);
        self.consume_operands();
        Ok(())
    }

    /// An element of a literal that has room for it, and if it has a key, has that too.
    fn planned_element(&mut self, array: Val, position: u32) -> Address {
        let row = self.row_of(array);
        if self.has(C) {
            return Address::new(Cell::Element(position * VALUES_PER_ENTRY), row);
        }
        self.emit(Op::SetLength(position + 1), &[array.value]);
        Address::new(Cell::Element(position), row)
    }
}
