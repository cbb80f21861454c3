//! Templates for `foreach` by value over an array.

use jitlab_bytecode::TypeSet;
use jitlab_jit::helpers;
use jitlab_runtime::Tag;
use jitlab_runtime::layout::{ARRAY_DATA, ARRAY_ENTRY_SIZE, ARRAY_PACKED_LEN, VALUE_SIZE};
use jitlab_vm::code::profile::Seen;

use crate::emitter::Emitter;
use crate::masm::*;
use crate::operands::{A, Input};

impl Emitter<'_> {
    pub(super) fn iter_init(&mut self) -> Option<()> {
        let subject = self.operand(A);
        let subject = self.expect(subject, TypeSet::ARRAY)?;
        let position = Address::in_frame(self.op().dst + VALUE_SIZE);
        self.copy(subject, self.temporary())?;
        self.asm.store(I64, position, 0);
        self.store_tag(position, Tag::Int);
        Some(())
    }

    /// Loads the array into `rdi`, and gives the address of the position after the last element given.
    fn iterator(&mut self) -> Option<Address> {
        let subject = self.expect(self.stored(A), TypeSet::ARRAY)?;
        self.load_payload(RDI, subject);
        Some(subject.at.plus(VALUE_SIZE))
    }

    pub(super) fn iter_next(&mut self) -> Option<()> {
        let (destination, position) = (self.destination()?, self.iterator()?);
        let row_length = Address::field(RDI, ARRAY_PACKED_LEN);
        // Either way leaves the element in `rsi`, and the position after it in `rcx`.
        let search = move |emitter: &mut Self| {
            emitter.asm.call_keeping(helpers::NEXT_ELEMENT, destination.at);
            emitter.asm.branch(I64, RAX, Flag::EQUAL, 0, emitter.target());
            emitter.asm.load(RSI, RAX);
            emitter.asm.load(RCX, RDX);
        };
        self.asm.load(RSI, position);
        if self.stored(A).seen.hash_table() {
            search(self);
        } else {
            let found = self.asm.label();
            let past_row = self.cold(move |emitter| {
                emitter.asm.branch(U32, row_length, Flag::NOT_EQUAL, 0, emitter.target());
                search(emitter);
                emitter.asm.jump(found);
            });
            self.asm.branch(U32, RSI, Flag::ABOVE_OR_EQUAL, row_length, past_row);
            self.asm.locate(RCX, Address::field(RSI, 1));
            self.index_to_address();
            self.asm.bind(found);
        }
        let types = self.take(self.element());
        self.asm.store(I64, position, RCX);
        self.put(destination, types);
        Some(())
    }

    pub(super) fn iter_key(&mut self) -> Option<()> {
        let (destination, position) = (self.destination()?, self.iterator()?);
        let has_entries = self.stored(A).seen.hash_table();
        let (in_table, done) = (if has_entries { self.asm.label() } else { self.slow() }, self.asm.label());
        self.asm.load(RAX, position);
        self.asm.branch(U32, Address::field(RDI, ARRAY_PACKED_LEN), Flag::EQUAL, 0, in_table);
        self.asm.decrement(I64, RAX);
        if !has_entries {
            self.put(destination, TypeSet::INT);
            return Some(());
        }
        self.asm.load_integer(RDX, Tag::Int as u64);
        self.asm.jump(done);
        self.asm.bind(in_table);
        self.asm.scale(RAX, ARRAY_ENTRY_SIZE);
        self.asm.add(RAX, Address::field(RDI, ARRAY_DATA));
        // An entry ends with its key.
        let key = Input::borrowed(Address::field(RAX, -VALUE_SIZE), TypeSet::INT | TypeSet::STRING, Seen::default());
        let types = self.take_as_stored(key);
        self.asm.bind(done);
        self.put(destination, types);
        Some(())
    }
}
