//! Templates for the elements of arrays and the bytes of strings.
//!
//! A packed array is indexed inline. A hash table has no packed elements, so the bounds check sends it to a routine.

use dynasmrt::x64::Rq;
use jitlab_bytecode::{Opcode, Operand, TypeSet};
use jitlab_jit::helpers;
use jitlab_runtime::layout::{
    self, ARRAY_DATA, ARRAY_LEN, ARRAY_PACKED_CAPACITY, ARRAY_PACKED_LEN, BYTE_STRING_SIZE, COUNT, REF_VALUE,
    STRING_BYTES, STRING_LEN, VALUE_SIZE,
};
use jitlab_runtime::{Tag, Value};

use super::conditions::Branch;
use crate::emitter::{Emitter, Label};
use crate::operands::{A, Address, B, C, Input};
use crate::ownership::Destination;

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
        self.load_payload(Rq::RDI, value);
        if of == TypeSet::STRING {
            emit!(self; mov eax, [rdi + STRING_LEN]);
            self.release_string(value);
        } else {
            self.require_shared(value);
            emit!(self; mov eax, [rdi + ARRAY_LEN]);
            self.release_shared(value);
        }
        self.put(destination, TypeSet::INT);
        Some(())
    }

    pub(super) fn new_array(&mut self) -> Option<()> {
        match self.op().planned_keys() {
            Some(keys) => {
                self.load_address(Rq::RDI, keys);
                self.call(helpers::COPY_OF_KEYS);
            }
            None => {
                self.load_immediate(Rq::RDI, self.instr().x.into());
                self.call(helpers::NEW_ARRAY);
            }
        }
        self.put(self.temporary(), TypeSet::ARRAY);
        Some(())
    }

    pub(super) fn add_element(&mut self) -> Option<()> {
        if self.has(C) {
            return None;
        }
        let array = self.require(self.stored(A), TypeSet::ARRAY);
        self.load_unshared(array);
        self.append_element(self.stored(B), None)
    }

    /// The key, which is an integer alone unless strings are likely.
    fn key(&mut self) -> Option<Input> {
        let key = self.has(B).then(|| self.operand(B))?;
        self.expect(key, if key.tends_to_be(TypeSet::STRING) { KEY } else { TypeSet::INT })
    }

    /// Turns the index in `rsi` into the address of that element of the packed array in `rdi`.
    pub(super) fn index_to_address(&mut self) {
        emit!(self; shl rsi, VALUE_SIZE.ilog2() as i8; add rsi, [rdi + ARRAY_DATA]);
    }

    /// The element that `rsi` points at. It is undefined if it is a hole.
    pub(super) fn element(&self) -> Input {
        Input::borrowed(Address::at(Rq::RSI), TypeSet::VARIABLE, self.op().profile.result.get())
    }

    /// Looks in the array in `rdi`.
    fn find(&mut self, key: Input, missing: Missing) -> Input {
        let search = move |emitter: &mut Self| {
            emitter.load_location(Rq::RSI, key);
            match missing {
                Missing::GoTo(label) => {
                    emitter.call(helpers::FIND_ELEMENT);
                    emit!(emitter; test rax, rax; jz =>label);
                }
                Missing::Add => emitter.call(helpers::FIND_OR_ADD_ELEMENT),
            }
            emit!(emitter; mov rsi, rax);
        };
        if key.types != TypeSet::INT {
            search(self);
            return self.element();
        }
        let found = self.label();
        let outside = self.cold(move |emitter| {
            if matches!(missing, Missing::Add) {
                let elsewhere = emitter.label();
                emit!(emitter; jne =>elsewhere);
                emitter.require_room(elsewhere);
                emitter.grow();
                emitter.store_tag(Address::at(Rq::RSI), Tag::Null);
                emit!(emitter; jmp =>found; =>elsewhere);
            }
            search(emitter);
            emit!(emitter; jmp =>found);
        });
        self.load_payload(Rq::RSI, key);
        emit!(self; mov r11d, [rdi + ARRAY_PACKED_LEN]; cmp rsi, r11; jae =>outside);
        self.index_to_address();
        self.bind(found);
        self.element()
    }

    /// Checks that the array in `rdi` is packed and has room for one more element, and points `rsi` at that room.
    fn require_room(&mut self, otherwise: Label) {
        emit!(self; mov esi, [rdi + ARRAY_PACKED_LEN]; cmp esi, [rdi + ARRAY_PACKED_CAPACITY]; jae =>otherwise);
        self.index_to_address();
    }

    fn grow(&mut self) {
        emit!(self; inc DWORD [rdi + ARRAY_PACKED_LEN]; inc DWORD [rdi + ARRAY_LEN]);
    }

    fn append_element(&mut self, value: Input, result: Option<Destination>) -> Option<()> {
        self.require_room(self.slow());
        self.assign_with_result(value, Destination::vacant(Address::at(Rq::RSI)), result, None)?;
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
                emitter.load_payload(Rq::RDI, array);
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
            emit!(emitter; jmp =>emitter.next());
        })
    }

    fn get_byte(&mut self, string: Input, index: Input) {
        let Some(destination) = self.destination() else { return };
        self.load_payload(Rq::RDI, string);
        self.load_payload(Rq::RSI, index);
        self.load_immediate(Rq::RDX, layout::byte_strings() as u64);
        emit!(self
            ; mov r11d, [rdi + STRING_LEN]
            ; cmp rsi, r11
            ; jae =>self.slow()
            ; movzx eax, BYTE [rdi + rsi + STRING_BYTES]
            ; imul eax, eax, BYTE_STRING_SIZE
            ; add rax, rdx
        );
        self.retain(TypeSet::STRING);
        self.release_string(string);
        self.put(destination, TypeSet::STRING);
    }

    pub(super) fn test_element(&mut self, branch: Branch) -> Option<()> {
        let array = self.operand(A);
        let (array, key) = (self.expect(array, TypeSet::ARRAY)?, self.key()?);
        let release = move |emitter: &mut Self| {
            emitter.release_shared(array);
            emitter.release_string(key);
        };
        let missing = self.cold(move |emitter| {
            release(emitter);
            emit!(emitter; jmp =>branch.on(false));
        });
        self.require_shared(array);
        self.load_payload(Rq::RDI, array);
        let element = self.find(key, Missing::GoTo(missing));
        let element = self.require(element, !TypeSet::REF);
        release(self);
        self.answer_by_type(element, TypeSet::MIXED - TypeSet::NULL, branch);
        Some(())
    }

    /// Loads the array into `rdi`. The slow path copies one that is shared.
    fn load_unshared(&mut self, array: Input) {
        self.load_payload(Rq::RDI, array);
        emit!(self; cmp DWORD [rdi + COUNT], 1; jne =>self.slow());
    }

    fn array_to_change(&mut self) -> Option<()> {
        let array = self.place_value()?;
        let array = self.expect(array, TypeSet::ARRAY)?;
        self.load_unshared(array);
        Some(())
    }

    /// Gives the element and its key.
    fn element_to_change(&mut self) -> Option<(Input, Input)> {
        self.array_to_change()?;
        let key = self.key()?;
        Some((self.find(key, Missing::GoTo(self.slow())), key))
    }

    pub(super) fn dim_place(&mut self) -> Option<()> {
        let (element, key) = self.element_to_change()?;
        self.require(element, !TypeSet::UNDEF);
        self.release_string(key);
        self.give_place(element)
    }

    pub(super) fn give_place(&mut self, place: Input) -> Option<()> {
        self.load_location(Rq::RAX, place);
        self.put(self.temporary(), TypeSet::PLACE);
        Some(())
    }

    pub(super) fn update_dim(&mut self) -> Option<()> {
        let (element, key) = self.element_to_change()?;
        let target = self.dereference(element, Rq::RSI);
        self.update(target, C, Some(key))
    }

    pub(super) fn set_dim(&mut self) -> Option<()> {
        let result = self.dst_unless_variable()?;
        self.array_to_change()?;
        // Once the element has been added there is no going back, so the value is checked first.
        let value = self.stored(C);
        let value = self.require(value, if value.is_owned { TypeSet::MIXED } else { !TypeSet::UNDEF });
        self.require_other_array(value);
        if !self.has(B) {
            return self.append_element(value, result);
        }
        let key = self.key()?;
        let element = self.find(key, Missing::Add);
        let old = self.require(element, TypeSet::MIXED);
        self.assign_with_result(value, Destination::replacing(old), result, Some(key))
    }

    /// `$a[] = $a` must copy the array in `rdi`, although its count is still one.
    fn require_other_array(&mut self, value: Input) {
        if value.is_owned || value.constant.is_some() || !value.may_be(TypeSet::ARRAY | TypeSet::REF) {
            return;
        }
        let direct = self.label();
        self.load_payload(Rq::RAX, value);
        if value.may_be(TypeSet::REF) {
            self.unless(value, TypeSet::REF, direct);
            emit!(self; mov rax, [rax + REF_VALUE]);
        }
        emit!(self; =>direct; cmp rax, rdi; je =>self.slow());
    }
}
