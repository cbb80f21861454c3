//! Elements of arrays and strings.

use jitlab_bytecode::{Access, Opcode, Operand, TypeSet};
use jitlab_lir::{IntCondition, IntOp, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::code::profile::Event;
use jitlab_vm::{Key, Tag};

use crate::Optimizations;
use crate::helpers;
use crate::lower::Lowerer;
use crate::lower::builder::{Builder, memory};
use crate::lower::state::operands::{A, B, C, Place};
use crate::lower::state::{Cell, Holder, Known, Val, tag_is_among};

/// A key that has been found at more places than this is simply looked up.
const MAX_KEY_MOVES: usize = 3;
const UNCOUNTED: TypeSet = TypeSet::MIXED.difference(TypeSet::COUNTED);

pub fn field(b: &mut Builder, array: Val, offset: i32) -> Value {
    b.load(Width::U32, array.payload, offset, memory::ARRAY)
}

pub fn packed_element(b: &mut Builder, array: Val, index: Value) -> Value {
    let (row, offset) = (
        b.load(Width::I64, array.payload, layout::ARRAY_DATA, memory::ARRAY),
        b.with(IntOp::Shl, index, layout::VALUE_SIZE.ilog2()),
    );
    b.binary(IntOp::Add, row, offset)
}

/// False for every index of a hash table.
pub fn is_in_row(b: &mut Builder, array: Val, index: Value) -> Value {
    let length = field(b, array, layout::ARRAY_PACKED_LEN);
    b.compare(IntCondition::Below, index, length)
}

impl Lowerer<'_> {
    fn read_key(&mut self, index: usize) -> Option<Val> {
        self.read_as(index, TypeSet::INT | TypeSet::STRING)
    }

    fn has_missed(&self) -> bool {
        self.op().profile.has(Event::MISSING)
    }

    /// The element's cell. If it may be missing that is an undefined value, which must not be written.
    fn find(&mut self, array: Val, key: Val, may_miss: bool) -> Cell {
        let literal =
            self.op().literal(B).and_then(|key| key.as_str()).filter(|&name| Key::from(name) == Key::Str(name));
        let address = if literal.is_some() {
            self.find_literal(array, key)
        } else if key.is(TypeSet::STRING) {
            self.b.call(helpers::FIND_NAME, &[array.payload, key.payload])
        } else if key.is(TypeSet::INT) {
            self.element_or(array, key, may_miss, helpers::FIND_INDEX)
        } else {
            self.find_anywhere(array, key)
        };
        Cell::on_heap(address, 0)
    }

    pub fn find_anywhere(&mut self, container: Val, key: Val) -> Value {
        let payload = container.bits(&mut self.b);
        self.b.call(helpers::FIND_ANYWHERE, &[payload, container.tag, key.payload, key.tag])
    }

    /// Records that one piece of code builds have their keys in the same order, so a key is usually where it was.
    fn find_literal(&mut self, array: Val, key: Val) -> Value {
        let search = |b: &mut Builder| b.call(helpers::FIND_LITERAL_NAME, &[array.payload, key.payload]);
        let (position, moves) = self.op().key_position().map_or((0, 0), |key| (key.get() as i64, key.moves()));
        let is_read = matches!(self.instr().op, Opcode::GetDim | Opcode::GetDimQuiet | Opcode::IssetDim);
        if !self.may(Optimizations::KEY_POSITIONS) || !is_read || moves > MAX_KEY_MOVES || self.has_missed() {
            return search(&mut self.b);
        }
        let (used, absent) = (field(&mut self.b, array, layout::ARRAY_ENTRIES), self.b.int(0));
        let is_too_short = self.b.test(IntCondition::BelowOrEqual, used, position);
        let table = self.b.load(Width::I64, array.payload, layout::ARRAY_DATA, memory::ARRAY);
        let entry = self.b.with(IntOp::Add, table, position * i64::from(layout::ARRAY_ENTRY_SIZE));
        let found = self.b.choose(
            is_too_short,
            true,
            |_| absent,
            |b| {
                let cell = Cell::on_heap(entry, layout::VALUE_SIZE);
                let tag = cell.load_tag(b);
                let (is_string, payload) = (
                    b.test(IntCondition::Equal, tag, Tag::String as i64),
                    cell.load(b, tag, TypeSet::STRING, Holder::Heap).payload,
                );
                b.select(is_string, payload, absent)
            },
        );
        let is_elsewhere = self.b.compare(IntCondition::NotEqual, found, key.payload);
        let [address] = self.b.either(is_elsewhere, true, [entry], |b| [search(b)]);
        address
    }

    /// The place of an integer key in the packed row, or else what the helper gives.
    fn element_or(&mut self, array: Val, key: Val, may_miss: bool, helper: helpers::Helper) -> Value {
        let (is_inside, is_hash) = (is_in_row(&mut self.b, array, key.payload), self.seen(A).hash_table());
        if !is_hash && !may_miss && !self.is_wary() && self.op().profile.has(Event::RAN) {
            self.guard(is_inside);
            return packed_element(&mut self.b, array, key.payload);
        }
        let is_outside = self.b.not(is_inside);
        self.b.choose(
            is_outside,
            !is_hash && !may_miss,
            |b| b.call(helper, &[array.payload, key.payload]),
            |b| packed_element(b, array, key.payload),
        )
    }

    pub fn get_dim(&mut self) -> Option<()> {
        let (dst, op) = (self.destination()?, self.instr().op);
        let (is_quiet, containers) = (matches!(op, Opcode::GetDimQuiet | Opcode::IssetDim), self.expected(A));
        let reads_bytes = op != Opcode::GetListItem && self.may(Optimizations::STRINGS);
        let may_miss_byte = op == Opcode::GetDimQuiet && self.is_wary();
        if containers == TypeSet::STRING && self.expected(B) == TypeSet::INT && reads_bytes && !may_miss_byte {
            return self.get_byte(dst);
        }
        (is_quiet || !self.has_missed()).then_some(())?;
        let mut allowed = if is_quiet { UNCOUNTED | TypeSet::UNDEF | TypeSet::ARRAY } else { TypeSet::ARRAY };
        allowed.set(TypeSet::STRING, reads_bytes);
        let (container, key) = (self.read_as(A, allowed)?, self.read_key(B)?);
        let cell = if container.is(TypeSet::ARRAY) {
            self.find(container, key, is_quiet)
        } else {
            let address = self.find_anywhere(container, key);
            self.guard_that(IntCondition::NotEqual, address, 0);
            Cell::on_heap(address, 0)
        };
        let value = self.read_member(cell, is_quiet, op == Opcode::IssetDim)?;
        self.finish(dst, value)
    }

    /// What a read of an element or a property gives.
    pub fn read_member(&mut self, cell: Cell, allows_undefined: bool, is_isset: bool) -> Option<Val> {
        // What has had several types, and has already been guessed wrongly, may have any.
        let expected = self.expected_result(TypeSet::MIXED);
        let is_open = self.is_wary() && (expected - TypeSet::TRUE).bits().count_ones() > 1;
        let types =
            if is_isset || (is_open && !TypeSet::NUMBER.contains(expected)) { TypeSet::MIXED } else { expected };
        if !allows_undefined || !types.contains(TypeSet::NULL) {
            let value = self.load_member(cell, types)?;
            return Some(if is_isset { self.is_set(value) } else { value });
        }
        let value = self.load_member(cell, types | TypeSet::UNDEF)?;
        if is_isset {
            return Some(self.is_set(value));
        }
        let (is_missing, null) = (value.has_type(&mut self.b, TypeSet::UNDEF), self.b.int(Tag::Null as i64));
        Some(Val { tag: self.b.select(is_missing, null, value.tag), ..value }.narrowed(&mut self.b, types))
    }

    fn is_set(&mut self, value: Val) -> Val {
        let is_set = value.has_type(&mut self.b, TypeSet::MIXED - TypeSet::NULL);
        Val::bool(&mut self.b, is_set)
    }

    fn get_byte(&mut self, dst: Place) -> Option<()> {
        let (text, offset) = (self.read_as(A, TypeSet::STRING)?, self.read_as(B, TypeSet::INT)?.payload);
        let length = self.length_of(text);
        if self.instr().op == Opcode::IssetDim {
            let zero = self.b.int(0);
            let counts_forward = self.b.compare(IntCondition::LessOrEqual, zero, offset);
            self.guard(counts_forward);
            let is_inside = self.b.compare(IntCondition::Below, offset, length);
            let is_set = Val::bool(&mut self.b, is_inside);
            return self.finish(dst, is_set);
        }
        // After a failure, offsets may count from the end.
        let offset = if self.is_wary() {
            let (is_negative, from_end) =
                (self.b.test(IntCondition::Less, offset, 0), self.b.binary(IntOp::Add, offset, length));
            self.b.select(is_negative, from_end, offset)
        } else {
            offset
        };
        let is_inside = self.b.compare(IntCondition::Below, offset, length);
        self.guard(is_inside);
        let address = self.b.binary(IntOp::Add, text.payload, offset);
        let byte = self.b.load(Width::U8, address, layout::STRING_BYTES, memory::STRING);
        let byte = self.string_of_byte(byte);
        self.finish(dst, byte)
    }

    pub fn string_of_byte(&mut self, byte: Value) -> Val {
        let offset = self.b.with(IntOp::Shl, byte, layout::BYTE_STRING_SIZE.ilog2());
        let text = self.b.with(IntOp::Add, offset, layout::byte_strings() as i64);
        Val::new(&mut self.b, Tag::String, text).held_by(Holder::Forever)
    }

    /// The array in operand `a`, copied first if it is shared.
    fn unshared_array(&mut self) -> Option<Val> {
        (self.expected(A) == TypeSet::ARRAY).then_some(())?;
        let place = self.place(false)?;
        let mut array = self.contents(place, TypeSet::ARRAY)?;
        self.prepare_to_change(place);
        let count = self.b.load(Width::U32, array.payload, layout::COUNT, memory::COUNT);
        if !self.seen(A).shared_array() && !self.is_wary() && self.op().profile.has(Event::RAN) {
            self.guard_that(IntCondition::Equal, count, 1);
            return Some(array);
        }
        let is_shared = self.b.test(IntCondition::NotEqual, count, 1);
        let cell = match place {
            Place::Variable(slot) => self.state[slot].is_stored.then(|| self.cell(slot)),
            Place::Heap(cell, _) => Some(cell),
            Place::Nowhere | Place::Temp(_) => None,
        };
        [array.payload] = self.b.either(is_shared, true, [array.payload], |b| {
            let copy = Val { payload: b.call(helpers::SEPARATE, &[array.payload]), ..array };
            cell.inspect(|cell| cell.store(b, copy, TypeSet::ARRAY));
            [copy.payload]
        });
        if let Place::Variable(slot) = place {
            (self.state[slot].words, self.state[slot].version, self.retry) =
                (Some((array.payload, array.tag)), self.next_version(), None);
        }
        Some(array)
    }

    /// A new null element at the end of an unshared array.
    fn append(&mut self, array: Val) -> Cell {
        let (length, capacity) = (
            field(&mut self.b, array, layout::ARRAY_PACKED_LEN),
            field(&mut self.b, array, layout::ARRAY_PACKED_CAPACITY),
        );
        let (is_full, exit) = (self.b.compare(IntCondition::BelowOrEqual, capacity, length), self.retry_exit());
        let grow = |b: &mut Builder| {
            let element = b.call(helpers::APPEND, &[array.payload]);
            let has_room = b.test(IntCondition::NotEqual, element, helpers::missing() as i64);
            b.guard(has_room, true, exit);
            element
        };
        let address = self.b.choose(is_full, true, grow, |b| {
            for offset in [layout::ARRAY_PACKED_LEN, layout::ARRAY_LEN] {
                b.step(IntOp::Add, Width::U32, array.payload, offset, memory::ARRAY);
            }
            packed_element(b, array, length)
        });
        Cell::on_heap(address, 0)
    }

    /// The element of an unshared array, added as null if that has been needed here.
    fn entry(&mut self, array: Val, key: Val, may_add: bool) -> Cell {
        match may_add {
            false => self.find(array, key, false),
            true if key.is(TypeSet::INT) && !self.is_wary() => {
                Cell::on_heap(self.element_or(array, key, true, helpers::ENTRY_AT_INDEX), 0)
            }
            true => self.entry_by_helper(array, key),
        }
    }

    fn entry_by_helper(&mut self, array: Val, key: Val) -> Cell {
        let address = match key.types {
            TypeSet::INT => self.b.call(helpers::ENTRY_AT_INDEX, &[array.payload, key.payload]),
            TypeSet::STRING => self.b.call(helpers::ENTRY_AT_NAME, &[array.payload, key.payload]),
            _ => self.b.call(helpers::ENTRY_AT_KEY, &[array.payload, key.payload, key.tag]),
        };
        Cell::on_heap(address, 0)
    }

    pub fn unset_dim(&mut self) -> Option<()> {
        let (key, array) = (self.read_key(B)?, self.unshared_array()?);
        self.b.call(helpers::REMOVE_KEY, &[array.payload, key.payload, key.tag]);
        self.may_be_pending = true;
        self.consume_operands();
        Some(())
    }

    pub fn change_dim(&mut self) -> Option<()> {
        let key = if self.has(B) { Some(self.read_key(B)?) } else { None };
        let may_add = self.has_missed() || self.is_wary() || !self.op().profile.has(Event::RAN);
        match self.instr().op {
            Opcode::SetDim => self.set_dim(key, may_add),
            Opcode::UpdateDim => {
                let (dst, operand, key) =
                    (self.destination()?, self.update_operand(C)?, key.filter(|_| !self.has_missed())?);
                let array = self.unshared_array()?;
                let cell = self.entry(array, key, false);
                let place = self.cell_place(cell, self.seen_result(), false)?;
                self.update_place(place, self.seen_result(), operand, dst)
            }
            _ => {
                let is_write = matches!(Access::decode(self.instr().x), Access::Write | Access::Reference);
                (key.is_some() || is_write).then_some(())?;
                let (dst, array) = (self.destination()?, self.unshared_array()?);
                let Some(key) = key else {
                    let (cell, null) = (self.append(array), Val::bare(&mut self.b, Tag::Null));
                    cell.store(&mut self.b, null, TypeSet::all());
                    return self.finish_with_place(dst, cell);
                };
                let cell = self.entry(array, key, may_add && is_write);
                let tag = cell.load_tag(&mut self.b);
                let is_defined = self.b.test(IntCondition::NotEqual, tag, Tag::Undef as i64);
                self.guard_unstressed(is_defined);
                self.finish_with_place(dst, cell)
            }
        }
    }

    pub fn finish_with_place(&mut self, dst: Place, cell: Cell) -> Option<()> {
        let address = self.address_of(cell);
        let place = Val { known: Known::HeapPlace, ..Val::new(&mut self.b, Tag::Place, address) };
        self.finish(dst, place)
    }

    fn set_dim(&mut self, key: Option<Val>, may_add: bool) -> Option<()> {
        (self.instr().dst == Operand::None).then_some(())?;
        let value = self.read(C)?;
        let array = self.unshared_array()?;
        // A variable is not counted until it is stored, so the array would not have looked shared.
        if value.types.contains(TypeSet::ARRAY) && !self.is_temp(C) {
            let is_another = self.b.compare(IntCondition::NotEqual, value.payload, array.payload);
            self.guard(is_another);
        }
        let (cell, old_tag, old_types) = match key {
            None => (self.append(array), self.frame, UNCOUNTED),
            Some(key) => {
                let cell = self.entry(array, key, may_add);
                let types = if value.may_be_counted() || self.is_wary() { TypeSet::MIXED } else { UNCOUNTED };
                (cell, self.guard_old_element(cell, types), types)
            }
        };
        let value = self.moved(C, value);
        self.overwrite_cell(cell, value, old_tag, old_types);
        self.consume_operands();
        Some(())
    }

    /// Gives the tag of an element that is about to be overwritten. One that has just been added is null, and passes.
    fn guard_old_element(&mut self, cell: Cell, types: TypeSet) -> Value {
        let tag = cell.load_tag(&mut self.b);
        let holds = tag_is_among(&mut self.b, tag, TypeSet::VARIABLE, types);
        self.guard_unstressed(holds);
        tag
    }

    pub fn new_array(&mut self) -> Option<()> {
        let (dst, capacity) = (self.destination()?, self.b.int(self.instr().x.into()));
        let array = match self.op().planned_keys().map(|keys| self.b.address(std::ptr::from_ref(keys) as usize)) {
            Some(keys) => self.b.call(helpers::COPY_OF_KEYS, &[keys]),
            None if let Some(list) = self.try_list_without_memory() => list,
            None => self.b.call(helpers::NEW_ARRAY, &[capacity]),
        };
        let array = Val::new(&mut self.b, Tag::Array, array);
        self.finish(dst, array)
    }

    fn try_list_without_memory(&mut self) -> Option<Value> {
        let length = Some(self.instr().x as usize).filter(|&length| length > 0)?;
        self.try_without_memory(None, length)
    }

    pub fn add_element(&mut self) -> Option<()> {
        let key = if self.has(C) { Some(self.read_key(C)?) } else { None };
        let (value, slot) = (self.read(B)?, self.input_slot(A)?);
        self.narrow_slot(slot, TypeSet::ARRAY)?;
        let array = self.value_in(slot);
        let cell = match key {
            _ if let Some(position) = self.op().planned_position() => self.planned_element(array, position as i32),
            None => self.append(array),
            Some(key) => {
                let cell = self.entry_by_helper(array, key);
                self.guard_old_element(cell, UNCOUNTED);
                cell
            }
        };
        let value = self.moved(B, value);
        self.overwrite_cell(cell, value, self.frame, UNCOUNTED);
        self.consume_operands();
        Some(())
    }

    /// An element of a literal that has room for it, and if it has a key, has that too.
    fn planned_element(&mut self, array: Val, position: i32) -> Cell {
        let data = self.b.load(Width::I64, array.payload, layout::ARRAY_DATA, memory::ARRAY);
        if self.has(C) {
            return Cell::on_heap(data, position * layout::ARRAY_ENTRY_SIZE);
        }
        let length = self.b.int((position + 1).into());
        for offset in [layout::ARRAY_PACKED_LEN, layout::ARRAY_LEN] {
            self.b.store(Width::U32, array.payload, offset, memory::ARRAY, length);
        }
        Cell::on_heap(data, position * layout::VALUE_SIZE)
    }
}
