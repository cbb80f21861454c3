//! Templates for the elements of arrays and the bytes of strings.
//!
//! A packed array is indexed inline. A hash table has no packed elements, so the bounds check sends it to a routine.

use jitlab_bytecode::{Access, Opcode, Operand, TypeSet};
use jitlab_jit::helpers;
use jitlab_runtime::layout::{
    self, ARRAY_DATA, ARRAY_ENTRY_SIZE, ARRAY_LEN, ARRAY_PACKED_CAPACITY, ARRAY_PACKED_LEN, BYTE_STRING_SIZE,
    REF_VALUE, STRING_BYTES, STRING_LEN, VALUE_SIZE,
};
use jitlab_runtime::{Key, Tag, Value};
use jitlab_vm::code::profile::Event;

use super::conditions::Branch;
use crate::emitter::Emitter;
use crate::masm::*;
use crate::operands::{A, B, C, Input};
use crate::ownership::{Destination, count_of};

/// What has no elements, and no count.
const NO_CONTAINER: TypeSet = TypeSet::UNDEF.union(TypeSet::NULL).union(TypeSet::BOOL);
const KEY: TypeSet = TypeSet::INT.union(TypeSet::STRING);

/// What a search does about an element that is not there.
#[derive(Clone, Copy)]
enum Missing {
    GoTo(Label),
    Add,
}

impl Emitter<'_> {
    /// `count` of an array, or `strlen` of a string.
    pub(super) fn length(&mut self, of: TypeSet) -> Option<()> {
        let (value, destination) = (self.operand(A), self.scalar_destination()?);
        let value = self.expect(value, of)?;
        self.load_payload(RDI, value);
        if of == TypeSet::STRING {
            self.asm.load_narrow(U32, RAX, Address::field(RDI, STRING_LEN));
            self.release_string(value);
        } else {
            self.require_shared(value);
            self.asm.load_narrow(U32, RAX, Address::field(RDI, ARRAY_LEN));
            self.release_shared(value);
        }
        self.put(destination, TypeSet::INT);
        Some(())
    }

    pub(super) fn new_array(&mut self) -> Option<()> {
        match self.op().planned_keys() {
            Some(keys) => {
                self.asm.load_pointer(RDI, keys);
                self.asm.call(helpers::COPY_OF_KEYS);
            }
            None => {
                self.asm.load_integer(RDI, self.instr().x.into());
                self.asm.call(helpers::NEW_ARRAY);
            }
        }
        self.put(self.temporary(), TypeSet::ARRAY);
        Some(())
    }

    pub(super) fn add_element(&mut self) -> Option<()> {
        let array = self.require(self.stored(A), TypeSet::ARRAY);
        if !self.has(C) {
            self.load_unshared(array);
            self.require_room(self.slow());
            return self.append_element(self.stored(B), None);
        }
        let position = self.op().planned_position()? as i32;
        self.load_unshared(array);
        self.asm.load(RSI, Address::field(RDI, ARRAY_DATA));
        self.copy(self.stored(B), Destination::vacant(Address::field(RSI, position * ARRAY_ENTRY_SIZE)))
    }

    /// The key, which is an integer alone unless strings are likely.
    fn key(&mut self) -> Option<Input> {
        let key = self.has(B).then(|| self.operand(B))?;
        self.expect(key, if key.tends_to_be(TypeSet::STRING) { KEY } else { TypeSet::INT })
    }

    /// Turns the index in `rsi` into the address of that element of the packed array in `rdi`.
    pub(super) fn index_to_address(&mut self) {
        self.asm.scale(RSI, VALUE_SIZE);
        self.asm.add(RSI, Address::field(RDI, ARRAY_DATA));
    }

    /// The element that `rsi` points at. It is undefined if it is a hole.
    pub(super) fn element(&self) -> Input {
        Input::borrowed(Address::at(RSI), TypeSet::VARIABLE, self.op().profile.result.get())
    }

    /// Looks in the array in `rdi`.
    fn find(&mut self, key: Input, missing: Missing) -> Input {
        let search = move |emitter: &mut Self| {
            let is_name = key.constant.and_then(Value::as_str).is_some_and(|name| Key::from(name) == Key::Str(name));
            match missing {
                Missing::GoTo(label) if is_name => {
                    emitter.load_payload(RSI, key);
                    emitter.asm.call(helpers::FIND_NAMED_ELEMENT);
                    emitter.asm.branch(I64, RAX, Flag::EQUAL, 0, label);
                }
                Missing::GoTo(label) => {
                    emitter.load_location(RSI, key);
                    emitter.asm.call(helpers::FIND_ELEMENT);
                    emitter.asm.branch(I64, RAX, Flag::EQUAL, 0, label);
                }
                Missing::Add => {
                    emitter.load_location(RSI, key);
                    emitter.asm.call(helpers::FIND_OR_ADD_ELEMENT);
                }
            }
            emitter.asm.load(RSI, RAX);
        };
        if key.types != TypeSet::INT || self.stored(A).seen.hash_table() {
            search(self);
            return self.element();
        }
        let found = self.asm.label();
        let outside = self.cold(move |emitter| {
            if matches!(missing, Missing::Add) {
                let elsewhere = emitter.asm.label();
                emitter.asm.jump_if(Flag::NOT_EQUAL, elsewhere);
                emitter.require_room(elsewhere);
                emitter.grow();
                emitter.store_tag(Address::at(RSI), Tag::Null);
                emitter.asm.jump(found);
                emitter.asm.bind(elsewhere);
            }
            search(emitter);
            emitter.asm.jump(found);
        });
        self.load_payload(RSI, key);
        self.asm.load_narrow(U32, RAX, Address::field(RDI, ARRAY_PACKED_LEN));
        self.asm.branch(I64, RSI, Flag::ABOVE_OR_EQUAL, RAX, outside);
        self.index_to_address();
        self.asm.bind(found);
        self.element()
    }

    /// Checks that the array in `rdi` is packed and has room for one more element, and points `rsi` at that room.
    fn require_room(&mut self, otherwise: Label) {
        self.asm.load_narrow(U32, RSI, Address::field(RDI, ARRAY_PACKED_LEN));
        self.asm.branch(U32, RSI, Flag::ABOVE_OR_EQUAL, Address::field(RDI, ARRAY_PACKED_CAPACITY), otherwise);
        self.index_to_address();
    }

    fn grow(&mut self) {
        self.asm.increment(U32, Address::field(RDI, ARRAY_PACKED_LEN));
        self.asm.increment(U32, Address::field(RDI, ARRAY_LEN));
    }

    /// Into the room that `rsi` points at.
    fn append_element(&mut self, value: Input, result: Option<Destination>) -> Option<()> {
        self.assign_with_result(value, Destination::vacant(Address::at(RSI)), result, None)?;
        self.grow();
        Some(())
    }

    pub(super) fn get_dim(&mut self) -> Option<()> {
        let (container, opcode) = (self.operand(A), self.instr().op);
        let key = self.key().filter(|_| self.instr().dst != Operand::None)?;
        let reads_bytes = opcode != Opcode::GetListItem && key.tends_to_be(TypeSet::INT);
        self.cases(&[
            (container.tends_to_be(TypeSet::ARRAY), &|emitter, otherwise| {
                let array = emitter.unless(container, TypeSet::ARRAY, otherwise);
                emitter.require_shared(array);
                emitter.load_payload(RDI, array);
                let missing =
                    if opcode == Opcode::GetDimQuiet { emitter.give_null(array, key) } else { emitter.slow() };
                let element = emitter.find(key, Missing::GoTo(missing));
                emitter.give_element(element, array, key);
            }),
            (reads_bytes && container.tends_to_be(TypeSet::STRING), &|emitter, otherwise| {
                let string = emitter.unless(container, TypeSet::STRING, otherwise);
                let index = emitter.require(key, TypeSet::INT);
                emitter.get_byte(string, index);
            }),
        ])
    }

    fn give_element(&mut self, element: Input, array: Input, key: Input) {
        let Some(destination) = self.destination() else { return };
        let types = self.take(element);
        self.release_shared(array);
        self.release_string(key);
        self.put(destination, types);
    }

    fn give_null(&mut self, array: Input, key: Input) -> Label {
        self.cold(move |emitter| {
            emitter.give_element(Input::constant(const { &Value::NULL }), array, key);
            emitter.asm.jump(emitter.next());
        })
    }

    fn get_byte(&mut self, string: Input, index: Input) {
        let Some(destination) = self.destination() else { return };
        self.load_payload(RDI, string);
        self.load_payload(RSI, index);
        self.asm.load_narrow(U32, RAX, Address::field(RDI, STRING_LEN));
        self.asm.branch(I64, RSI, Flag::ABOVE_OR_EQUAL, RAX, self.slow());
        self.asm.add(RDI, RSI);
        self.asm.load_narrow(U8, RAX, Address::field(RDI, STRING_BYTES));
        self.asm.scale(RAX, BYTE_STRING_SIZE);
        self.asm.load_address(RDX, layout::byte_strings());
        self.asm.add(RAX, RDX);
        self.retain(TypeSet::STRING);
        self.release_string(string);
        self.put(destination, TypeSet::STRING);
    }

    pub(super) fn test_element(&mut self, branch: Branch) -> Option<()> {
        let array = self.operand(A);
        let key = self.key().filter(|_| array.tends_to_be(TypeSet::ARRAY | NO_CONTAINER))?;
        if array.tends_to_be(NO_CONTAINER) {
            let container = self.asm.label();
            self.unless(array, NO_CONTAINER, container);
            self.release_string(key);
            self.asm.jump(branch.on(false));
            self.asm.bind(container);
        }
        let array = self.require(array, TypeSet::ARRAY);
        let release = move |emitter: &mut Self| {
            emitter.release_shared(array);
            emitter.release_string(key);
        };
        let missing = self.cold(move |emitter| {
            release(emitter);
            emitter.asm.jump(branch.on(false));
        });
        self.require_shared(array);
        self.load_payload(RDI, array);
        let element = self.find(key, Missing::GoTo(missing));
        let element = self.require(element, !TypeSet::REF);
        release(self);
        self.answer_by_type(element, TypeSet::MIXED - TypeSet::NULL, branch);
        Some(())
    }

    /// Loads the array into `rdi`. The slow path copies one that is shared.
    fn load_unshared(&mut self, array: Input) {
        self.load_payload(RDI, array);
        self.asm.branch(U32, count_of(RDI), Flag::NOT_EQUAL, 1, self.slow());
    }

    /// The array in operand `a`.
    fn array_to_change(&mut self) -> Option<Input> {
        let array = self.place_value()?;
        self.expect(array, TypeSet::ARRAY)
    }

    /// Finds, adds or appends the element in one call, which first copies the array if that is shared.
    fn element_to_write(&mut self, array: Input, key: Option<Input>) -> Input {
        self.load_location(RDI, array);
        match key {
            Some(key) => self.load_location(RSI, key),
            None => self.asm.clear(RSI),
        }
        self.asm.call(helpers::ELEMENT_TO_WRITE);
        self.asm.branch(I64, RAX, Flag::EQUAL, 0, self.slow());
        self.asm.load(RSI, RAX);
        self.element()
    }

    /// Gives the element and its key.
    fn element_to_change(&mut self) -> Option<(Input, Input)> {
        let array = self.array_to_change()?;
        self.load_unshared(array);
        let key = self.key()?;
        Some((self.find(key, Missing::GoTo(self.slow())), key))
    }

    pub(super) fn dim_place(&mut self) -> Option<()> {
        let may_add = matches!(Access::decode(self.instr().x), Access::Write | Access::Reference);
        let is_rarely_there = self.stored(A).seen.shared_array() || self.op().profile.has(Event::MISSING);
        let (element, key) = if may_add && is_rarely_there {
            let (array, key) = (self.array_to_change()?, self.key()?);
            (self.element_to_write(array, Some(key)), key)
        } else {
            self.element_to_change()?
        };
        self.require(element, !TypeSet::UNDEF);
        self.release_string(key);
        self.give_place(element)
    }

    pub(super) fn give_place(&mut self, place: Input) -> Option<()> {
        self.load_location(RAX, place);
        self.put(self.temporary(), TypeSet::PLACE);
        Some(())
    }

    pub(super) fn update_dim(&mut self) -> Option<()> {
        let (element, key) = self.element_to_change()?;
        let target = self.dereference(element, RSI);
        self.update(target, C, Some(key))
    }

    pub(super) fn set_dim(&mut self) -> Option<()> {
        let result = self.dst_unless_variable()?;
        let array = self.array_to_change()?;
        // Once the element has been added there is no going back, so the value is checked first.
        let value = self.stored(C);
        let value = self.require(value, if value.is_owned { TypeSet::MIXED } else { !TypeSet::UNDEF });
        let key = if self.has(B) { Some(self.key()?) } else { None };
        let may_copy = self.stored(A).seen.shared_array();
        if may_copy {
            self.load_payload(RDI, array)
        } else {
            self.load_unshared(array)
        }
        self.require_other_array(value);
        let Some(key) = key else {
            self.new_last_element(array, may_copy);
            return self.assign_with_result(value, Destination::vacant(Address::at(RSI)), result, None);
        };
        let element = if may_copy { self.element_to_write(array, Some(key)) } else { self.find(key, Missing::Add) };
        let old = self.require(element, TypeSet::MIXED);
        self.assign_with_result(value, Destination::replacing(old), result, Some(key))
    }

    /// Points `rsi` at it. Unless it `may_copy`, the array is in `rdi` and is not shared.
    fn new_last_element(&mut self, array: Input, may_copy: bool) {
        if may_copy {
            self.element_to_write(array, None);
            return;
        }
        let done = self.asm.label();
        let no_room = self.cold(move |emitter| {
            emitter.element_to_write(array, None);
            emitter.asm.jump(done);
        });
        self.require_room(no_room);
        self.grow();
        self.asm.bind(done);
    }

    /// `$a[] = $a` must copy the array in `rdi`, although its count is still one.
    fn require_other_array(&mut self, value: Input) {
        if value.is_owned || value.constant.is_some() || !value.may_be(TypeSet::ARRAY | TypeSet::REF) {
            return;
        }
        let direct = self.asm.label();
        self.load_payload(RAX, value);
        if value.may_be(TypeSet::REF) {
            self.unless(value, TypeSet::REF, direct);
            self.asm.load(RAX, Address::field(RAX, REF_VALUE));
        }
        self.asm.bind(direct);
        self.asm.branch(I64, RAX, Flag::EQUAL, RDI, self.slow());
    }
}
