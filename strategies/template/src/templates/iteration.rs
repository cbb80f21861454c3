//! Templates for `foreach` by value over an array.

use dynasmrt::x64::Rq;
use jitlab_bytecode::TypeSet;
use jitlab_jit::helpers;
use jitlab_runtime::Tag;
use jitlab_runtime::layout::{ARRAY_PACKED_LEN, VALUE_SIZE};

use crate::emitter::Emitter;
use crate::operands::{A, Address};

impl Emitter<'_> {
    pub(super) fn iter_init(&mut self) -> Option<()> {
        let subject = self.operand(A);
        let subject = self.expect(subject, TypeSet::ARRAY)?;
        let position = self.op().dst + VALUE_SIZE;
        self.copy(subject, self.temporary())?;
        emit!(self; mov QWORD [rbx + position], 0);
        self.store_tag(Address::in_frame(position), Tag::Int);
        Some(())
    }

    /// Loads the array into `rdi`, and gives the offset in the frame of the position after the last element given.
    fn iterator(&mut self) -> Option<i32> {
        let subject = self.expect(self.stored(A), TypeSet::ARRAY)?;
        self.load_payload(Rq::RDI, subject);
        Some(subject.at.offset + VALUE_SIZE)
    }

    pub(super) fn iter_next(&mut self) -> Option<()> {
        let (destination, position) = (self.destination()?, self.iterator()?);
        let found = self.label();
        let past_packed = self.cold(move |emitter| {
            emit!(emitter; cmp DWORD [rdi + ARRAY_PACKED_LEN], 0; jne =>emitter.target());
            emitter.call_keeping(helpers::NEXT_ELEMENT, destination.at.base);
            emit!(emitter; test rax, rax; jz =>emitter.target(); mov rsi, rax; mov rcx, rdx; jmp =>found);
        });
        emit!(self; mov rsi, [rbx + position]; cmp esi, [rdi + ARRAY_PACKED_LEN]; jae =>past_packed);
        emit!(self; lea rcx, [rsi + 1]);
        self.index_to_address();
        self.bind(found);
        let types = self.take(self.element());
        emit!(self; mov [rbx + position], rcx);
        self.put(destination, types);
        Some(())
    }

    pub(super) fn iter_key(&mut self) -> Option<()> {
        if self.stored(A).seen.hash_table() {
            return None;
        }
        let (destination, position) = (self.destination()?, self.iterator()?);
        emit!(self; cmp DWORD [rdi + ARRAY_PACKED_LEN], 0; je =>self.slow(); mov rax, [rbx + position]; dec rax);
        self.put(destination, TypeSet::INT);
        Some(())
    }
}
