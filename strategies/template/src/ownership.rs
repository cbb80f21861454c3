//! Moves values between operands and results, and keeps their counts right.
//!
//! Freeing an array or an object can leave a destructor pending, and testing for that after every instruction would be
//! slow. So a template may free one only as its very last step, where the test can be out of line. A temporary that
//! would have to be freed earlier sends the instruction to its slow path.

use dynasmrt::x64::Rq;
use jitlab_bytecode::{Effects, Operand, TypeSet};
use jitlab_jit::helpers;
use jitlab_jit::tags::sole_tag;
use jitlab_runtime::Tag;
use jitlab_runtime::layout::{COUNT, REF_CONSTRAINT, REF_VALUE, TAG};
use jitlab_vm::code::profile::Seen;

use crate::emitter::{Emitter, Label};
use crate::operands::{Address, Input};

/// Where a result goes.
#[derive(Clone, Copy)]
pub struct Destination {
    pub at: Address,
    /// What is there now. It is never a reference, and is empty for a temporary.
    pub holds: TypeSet,
}

impl Destination {
    pub fn vacant(at: Address) -> Self {
        Self { at, holds: TypeSet::empty() }
    }

    pub fn replacing(old: Input) -> Self {
        Self { at: old.at, holds: old.types }
    }
}

impl Emitter<'_> {
    /// The instruction's `dst`, if it has one.
    pub fn destination(&mut self) -> Option<Destination> {
        self.destination_over(!TypeSet::REF)
    }

    /// As [`Self::destination`], but with nothing to release: a variable that gets a number has usually held one.
    pub fn scalar_destination(&mut self) -> Option<Destination> {
        self.destination_over(!TypeSet::COUNTED)
    }

    fn destination_over(&mut self, replaceable: TypeSet) -> Option<Destination> {
        let (op, at) = (self.op(), Address::in_frame(self.op().dst));
        match self.instr().dst {
            Operand::None => None,
            Operand::Var(_) => {
                let is_update = op.opcode.has(Effects::UPDATES);
                let seen = if is_update { Seen::default() } else { op.profile.result.get() };
                let variable = Input::borrowed(at, self.facts().overwritten & TypeSet::VARIABLE, seen);
                Some(self.assignable(variable, replaceable))
            }
            _ => Some(self.temporary()),
        }
    }

    /// The `dst` of an instruction whose result always goes to a temporary.
    pub fn temporary(&self) -> Destination {
        Destination::vacant(Address::in_frame(self.op().dst))
    }

    /// Where an assignment to `place` goes. A reference that carries a type takes the slow path.
    pub fn assignable(&mut self, mut place: Input, replaceable: TypeSet) -> Destination {
        if place.tends_to_be_reference() {
            let plain = self.label();
            self.load_location(Rq::R8, place);
            self.unless(place, TypeSet::REF, plain);
            emit!(self
                ; mov r8, [r8]
                ; cmp QWORD [r8 + REF_CONSTRAINT], 0
                ; jne =>self.slow()
                ; add r8, REF_VALUE
                ; =>plain
            );
            place = Input::borrowed(Address::at(Rq::R8), TypeSet::MIXED | TypeSet::UNDEF, place.seen);
        }
        Destination::replacing(self.require(place, replaceable))
    }

    /// Takes the input in hand, with a count of its own, and gives its types. The tag is in `rdx` unless they fix it.
    ///
    /// This is the template's last chance of its slow path, which an undefined input takes.
    pub fn take(&mut self, input: Input) -> TypeSet {
        if input.is_owned || TypeSet::MIXED.contains(input.types) {
            let input = self.require(input, TypeSet::MIXED);
            return self.take_as_stored(input);
        }
        let done = self.label();
        self.load_tag(Rq::RDX, input);
        self.load_payload(Rq::RAX, input);
        let likely = sole_tag(input.likely()).filter(|tag| ![Tag::Undef, Tag::Ref].contains(tag));
        let unusual = self.cold(move |emitter| {
            let direct = emitter.label();
            emit!(emitter
                ; cmp edx, Tag::Ref as i32
                ; jne =>direct
                ; mov rdx, [rax + REF_VALUE + TAG]
                ; mov rax, [rax + REF_VALUE]
                ; =>direct
                ; test edx, edx
                ; jz =>emitter.slow()
            );
            emitter.retain(TypeSet::MIXED);
            emit!(emitter; jmp =>done);
        });
        match likely {
            Some(tag) => emit!(self; cmp edx, tag as i32; jne =>unusual),
            // Undefined is the lowest tag and a reference the highest, so one comparison finds both.
            None => emit!(self; lea r11d, [rdx - 1]; cmp r11d, Tag::Ref as i32 - 1; jae =>unusual),
        }
        self.retain(if likely.is_some() { input.likely() } else { input.types - TypeSet::REF });
        self.bind(done);
        TypeSet::MIXED
    }

    /// As [`Self::take`], but a reference stays one and nothing is checked.
    pub fn take_as_stored(&mut self, input: Input) -> TypeSet {
        if sole_tag(input.types).is_none() {
            self.load_tag(Rq::RDX, input);
        }
        self.load_payload(Rq::RAX, input);
        if !input.is_owned {
            self.retain(input.types);
        }
        input.types
    }

    /// Counts the value in hand once more.
    pub fn retain(&mut self, types: TypeSet) {
        if !types.intersects(TypeSet::COUNTED) {
            return;
        }
        let done = self.label();
        if !TypeSet::COUNTED.contains(types) {
            emit!(self; test dl, Tag::COUNTED_BIT as i8; jz =>done);
        }
        emit!(self; inc DWORD [rax + COUNT]; =>done);
    }

    /// Stores the value in hand and releases what it replaces, which must be the template's last step.
    pub fn put(&mut self, destination: Destination, types: TypeSet) {
        let Destination { at, holds } = destination;
        if holds.intersects(TypeSet::COUNTED) {
            emit!(self; mov r10, [Rq(at.base) + at.offset]; mov r11, [Rq(at.base) + at.offset + TAG]);
        }
        emit!(self; mov [Rq(at.base) + at.offset], rax);
        match sole_tag(types) {
            Some(_) if holds == types => {}
            Some(tag) => self.store_tag(at, tag),
            None => emit!(self; mov [Rq(at.base) + at.offset + TAG], rdx),
        }
        self.release_last(holds);
    }

    /// Stores `xmm0` in a scalar destination.
    pub fn put_float(&mut self, Destination { at, holds }: Destination) {
        emit!(self; vmovsd QWORD [Rq(at.base) + at.offset], xmm0);
        if holds != TypeSet::FLOAT {
            self.store_tag(at, Tag::Float);
        }
    }

    /// Releases the payload in `r10`, whose tag is in `r11`, as the template's last step.
    pub fn release_last(&mut self, types: TypeSet) {
        if !types.intersects(TypeSet::COUNTED) {
            return;
        }
        let done = self.label();
        let free = self.cold(move |emitter| {
            emit!(emitter; mov rdi, r10; mov rsi, r11);
            emitter.call(helpers::DESTROY);
            emitter.settle();
            emit!(emitter; jmp =>done);
        });
        if !TypeSet::COUNTED.contains(types) {
            emit!(self; test r11b, Tag::COUNTED_BIT as i8; jz =>done);
        }
        emit!(self; dec DWORD [r10 + COUNT]; jz =>free; =>done);
    }

    /// Emits `work` with the input's payload in `r10`, to be run if the input is counted.
    pub fn if_counted(&mut self, input: Input, work: impl FnOnce(&mut Self, Label)) {
        if input.may_be(TypeSet::COUNTED) {
            let done = self.label();
            self.unless(input, TypeSet::COUNTED, done);
            self.load_payload(Rq::R10, input);
            work(self, done);
            self.bind(done);
        }
    }

    /// Takes the slow path if the input is a temporary that [`Self::release_shared`] would have to free.
    pub fn require_shared(&mut self, input: Input) {
        if input.is_owned {
            self.if_counted(input, |emitter, _| emit!(emitter; cmp DWORD [r10 + COUNT], 1; je =>emitter.slow()));
        }
    }

    pub fn release_shared(&mut self, input: Input) {
        if input.is_owned {
            self.if_counted(input, |emitter, _| emit!(emitter; dec DWORD [r10 + COUNT]));
        }
    }

    /// Releases a temporary that is a string or is not counted. That leaves nothing pending, so it may come anywhere.
    pub fn release_string(&mut self, input: Input) {
        if !input.is_owned {
            return;
        }
        self.if_counted(input, |emitter, done| {
            let free = emitter.cold(move |emitter| {
                let kept = [Rq::RAX, Rq::RDX, Rq::RSI, Rq::R8];
                kept.iter().for_each(|&register| emit!(emitter; push Rq(register)));
                emit!(emitter; mov rdi, r10; mov esi, Tag::String as i32);
                emitter.call(helpers::DESTROY);
                kept.iter().rev().for_each(|&register| emit!(emitter; pop Rq(register)));
                emit!(emitter; jmp =>done);
            });
            emit!(emitter; dec DWORD [r10 + COUNT]; jz =>free);
        });
    }
}
