//! Moves values between operands and results, and keeps their counts right.
//!
//! Freeing an array or an object can leave a destructor pending, and testing for that after every instruction would be
//! slow. So a template may free one only as its very last step, where the test can be out of line. A temporary that
//! would have to be freed earlier sends the instruction to its slow path.

use jitlab_bytecode::{Effects, Operand, TypeSet};
use jitlab_jit::helpers;
use jitlab_jit::tags::sole_tag;
use jitlab_runtime::Tag;
use jitlab_runtime::layout::{COUNT, REF_CONSTRAINT, REF_VALUE, TAG};
use jitlab_vm::code::profile::Seen;

use crate::emitter::Emitter;
use crate::masm::*;
use crate::operands::Input;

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

pub fn count_of(payload: Register) -> Address {
    Address::field(payload, COUNT)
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
            let plain = self.asm.label();
            self.load_location(R8, place);
            self.unless(place, TypeSet::REF, plain);
            self.asm.load(R8, Address::at(R8));
            self.asm.branch(I64, Address::field(R8, REF_CONSTRAINT), Flag::NOT_EQUAL, 0, self.slow());
            self.asm.add(R8, REF_VALUE);
            self.asm.bind(plain);
            place = Input::borrowed(Address::at(R8), TypeSet::MIXED | TypeSet::UNDEF, place.seen);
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
        let done = self.asm.label();
        self.load_tag(RDX, input);
        self.load_payload(RAX, input);
        let likely = sole_tag(input.likely()).filter(|tag| ![Tag::Undef, Tag::Ref].contains(tag));
        let unusual = self.cold(move |emitter| {
            let direct = emitter.asm.label();
            emitter.asm.branch_on_tag(RDX, Flag::NOT_EQUAL, Tag::Ref as i32, direct);
            emitter.asm.load_narrow(U32, RDX, Address::field(RAX, REF_VALUE + TAG));
            emitter.asm.load(RAX, Address::field(RAX, REF_VALUE));
            emitter.asm.bind(direct);
            emitter.asm.branch_on_tag(RDX, Flag::EQUAL, Tag::Undef as i32, emitter.slow());
            emitter.retain(TypeSet::MIXED);
            emitter.asm.jump(done);
        });
        match likely {
            Some(tag) => self.asm.branch_on_tag(RDX, Flag::NOT_EQUAL, tag as i32, unusual),
            // Undefined is the lowest tag and a reference the highest, so one comparison finds both.
            None => {
                self.asm.locate(R11, Address::field(RDX, -1));
                self.asm.branch_on_tag(R11, Flag::ABOVE_OR_EQUAL, Tag::Ref as i32 - 1, unusual);
            }
        }
        self.retain(if likely.is_some() { input.likely() } else { input.types - TypeSet::REF });
        self.asm.bind(done);
        TypeSet::MIXED
    }

    /// As [`Self::take`], but a reference stays one and nothing is checked.
    pub fn take_as_stored(&mut self, input: Input) -> TypeSet {
        if sole_tag(input.types).is_none() {
            self.load_tag(RDX, input);
        }
        self.load_payload(RAX, input);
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
        let done = self.asm.label();
        if !TypeSet::COUNTED.contains(types) {
            self.asm.branch_unless_counted(RDX, done);
        }
        self.asm.count_up(RAX);
        self.asm.bind(done);
    }

    /// Stores the value in hand and releases what it replaces, which must be the template's last step.
    pub fn put(&mut self, destination: Destination, types: TypeSet) {
        let Destination { at, holds } = destination;
        if holds.intersects(TypeSet::COUNTED) {
            self.asm.load(R10, at);
            self.asm.load(R11, at.plus(TAG));
        }
        self.asm.store(I64, at, RAX);
        match sole_tag(types) {
            Some(_) if holds == types => {}
            Some(tag) => self.store_tag(at, tag),
            None => self.asm.store(I64, at.plus(TAG), RDX),
        }
        self.release_last(holds);
    }

    /// Stores `xmm0` in a scalar destination.
    pub fn put_float(&mut self, Destination { at, holds }: Destination) {
        self.asm.store(I64, at, XMM0);
        if holds != TypeSet::FLOAT {
            self.store_tag(at, Tag::Float);
        }
    }

    /// Releases the payload in `r10`, whose tag is in `r11`, as the template's last step.
    pub fn release_last(&mut self, types: TypeSet) {
        if !types.intersects(TypeSet::COUNTED) {
            return;
        }
        let done = self.asm.label();
        let free = self.cold(move |emitter| {
            emitter.asm.load(RDI, R10);
            emitter.asm.load(RSI, R11);
            emitter.asm.call(helpers::DESTROY);
            emitter.settle();
            emitter.asm.jump(done);
        });
        if !TypeSet::COUNTED.contains(types) {
            self.asm.branch_unless_counted(R11, done);
        }
        self.count_down(free);
        self.asm.bind(done);
    }

    /// Takes one from the count of the payload in `r10`, and goes to `free` if that was the last.
    pub fn count_down(&mut self, free: Label) {
        self.asm.count_down(R10);
        self.asm.jump_if(Flag::EQUAL, free);
    }

    /// Emits `work` with the input's payload in `r10`, to be run if the input is counted.
    pub fn if_counted(&mut self, input: Input, work: impl FnOnce(&mut Self, Label)) {
        if input.may_be(TypeSet::COUNTED) {
            let done = self.asm.label();
            self.unless(input, TypeSet::COUNTED, done);
            self.load_payload(R10, input);
            work(self, done);
            self.asm.bind(done);
        }
    }

    /// Takes the slow path if the input is a temporary that [`Self::release_shared`] would have to free.
    pub fn require_shared(&mut self, input: Input) {
        if input.is_owned {
            self.if_counted(input, |emitter, _| emitter.asm.branch(U32, count_of(R10), Flag::EQUAL, 1, emitter.slow()));
        }
    }

    pub fn release_shared(&mut self, input: Input) {
        if input.is_owned {
            self.if_counted(input, |emitter, _| emitter.asm.count_down(R10));
        }
    }

    /// Releases a temporary that is a string or is not counted. That leaves nothing pending, so it may come anywhere.
    pub fn release_string(&mut self, input: Input) {
        if !input.is_owned {
            return;
        }
        self.if_counted(input, |emitter, done| {
            let free = emitter.cold(move |emitter| {
                emitter.asm.keeping(&[RAX, RDX, RSI, R8], |asm| {
                    asm.load(RDI, R10);
                    asm.load_integer(RSI, Tag::String as u64);
                    asm.call(helpers::DESTROY);
                });
                emitter.asm.jump(done);
            });
            emitter.count_down(free);
        });
    }
}
