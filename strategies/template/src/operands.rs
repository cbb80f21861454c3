//! Finds an instruction's operands, and checks what the optimizer has not proved about their types.

use jitlab_bytecode::{Operand, Output, Role, TypeSet};
use jitlab_jit::tags::{set_of, sole_tag};
use jitlab_runtime::layout::{PAYLOAD, REF_VALUE, TAG};
use jitlab_runtime::{Tag, Value};
use jitlab_vm::call::frame::Frame;
use jitlab_vm::code::profile::Seen;

use crate::emitter::Emitter;
use crate::masm::*;

pub const A: usize = 0;
pub const B: usize = 1;
pub const C: usize = 2;

const _: () = assert!(PAYLOAD == 0, "templates use a value's address as its payload's");

/// A value that a template can read, and what is known about it.
#[derive(Clone, Copy)]
pub struct Input {
    /// Meaningless for a constant.
    pub at: Address,
    pub constant: Option<&'static Value>,
    /// What it can be: proved, or checked by the code so far.
    pub types: TypeSet,
    /// What it has been. This only ever chooses which cases are inline.
    pub seen: Seen,
    /// It is a temporary, so the instruction must release it or pass it on.
    pub is_owned: bool,
}

impl Input {
    pub fn borrowed(at: Address, types: TypeSet, seen: Seen) -> Self {
        Self { at, constant: None, types, seen, is_owned: false }
    }

    pub fn constant(value: &'static Value) -> Self {
        Self { constant: Some(value), ..Self::borrowed(Address::in_frame(0), set_of(value.tag()), Seen::default()) }
    }

    /// The running frame's object or called class.
    pub fn this() -> Self {
        let types = TypeSet::OBJECT | TypeSet::OPAQUE | TypeSet::UNDEF;
        Self::borrowed(Address::in_frame(Frame::THIS), types, Seen::default())
    }

    /// Without a profile, every type that is possible.
    pub fn likely(self) -> TypeSet {
        let seen = self.seen.types() & self.types;
        if seen.is_empty() { self.types } else { seen }
    }

    pub fn tends_to_be(self, types: TypeSet) -> bool {
        self.likely().intersects(types)
    }

    pub fn may_be(self, types: TypeSet) -> bool {
        self.types.intersects(types)
    }

    pub fn tends_to_be_reference(self) -> bool {
        self.may_be(TypeSet::REF) && !self.is_owned && (self.seen.in_reference() || !self.seen.outside_reference())
    }

    pub fn narrowed(self, types: TypeSet) -> Self {
        Self { types: self.types & types, ..self }
    }

    /// An integer constant that fits in an instruction.
    pub fn immediate(self) -> Option<i32> {
        self.constant?.as_int()?.try_into().ok()
    }
}

/// One case of a template. Its function emits checks that go to the label, and then the work.
pub type Case<'c, 'a> = (bool, &'c dyn Fn(&mut Emitter<'a>, Label));

impl<'a> Emitter<'a> {
    pub fn has(&self, index: usize) -> bool {
        self.instr().inputs()[index] != Operand::None
    }

    /// The operand as it is stored, which may be a reference.
    pub fn stored(&self, index: usize) -> Input {
        let op = self.op();
        if let Some(literal) = op.literal(index) {
            return Input::constant(literal);
        }
        let operand = self.instr().inputs()[index];
        let possible = match operand {
            Operand::This => TypeSet::OBJECT,
            Operand::Var(_) => TypeSet::VARIABLE,
            _ if op.opcode.info().roles[index] == Role::Place => !TypeSet::UNDEF,
            _ => TypeSet::MIXED | TypeSet::REF,
        };
        let seen = op.profile.inputs.get(index).map(std::cell::Cell::get).unwrap_or_default();
        let types = self.facts().inputs[index] & possible;
        Input {
            is_owned: matches!(operand, Operand::Temp(_)),
            ..Input::borrowed(Address::in_frame(op.inputs[index]), types, seen)
        }
    }

    /// The operand's value. A reference that was not expected is left to fail the type check that follows.
    pub fn operand(&mut self, index: usize) -> Input {
        self.dereference(self.stored(index), if index == A { R9 } else { RCX })
    }

    pub fn dereference(&mut self, input: Input, register: Register) -> Input {
        if !input.tends_to_be_reference() {
            return input;
        }
        let plain = self.asm.label();
        self.load_location(register, input);
        let input = Input { at: Address::at(register), ..input };
        self.unless(input, TypeSet::REF, plain);
        self.asm.load(register, input.at);
        self.asm.add(register, REF_VALUE);
        self.asm.bind(plain);
        Input { types: TypeSet::MIXED | TypeSet::UNDEF, ..input }
    }

    /// What operand `a` names as the thing to change, which may be a reference.
    pub fn place(&mut self) -> Option<Input> {
        let stored = self.stored(A);
        match self.instr().a {
            Operand::Var(_) | Operand::This => Some(stored),
            Operand::Temp(_) => {
                // Nothing comes between the links of a chain.
                let link = &self.region.linked().bytecode.code[self.pc.checked_sub(1)? as usize];
                let is_link = link.dst == self.instr().a && link.op.info().output == Output::Place;
                (is_link && !self.region.is_join(self.pc)).then(|| {
                    self.load_payload(R9, stored);
                    Input::borrowed(Address::at(R9), TypeSet::VARIABLE, stored.seen)
                })
            }
            _ => None,
        }
    }

    /// The value in that place.
    pub fn place_value(&mut self) -> Option<Input> {
        let place = self.place()?;
        Some(self.dereference(place, R9))
    }

    /// Goes to `otherwise` unless the input has one of the `wanted` types.
    pub fn unless(&mut self, input: Input, wanted: TypeSet, otherwise: Label) -> Input {
        let (passing, failing) = ((input.types & wanted).bits(), (input.types - wanted).bits());
        let tag = input.at.plus(TAG);
        if failing == 0 {
            return input;
        }
        if passing == 0 {
            self.asm.jump(otherwise);
            return input.narrowed(wanted);
        }
        self.asm.type_test(|asm| {
            if passing.is_power_of_two() {
                asm.branch(U8, tag, Flag::NOT_EQUAL, passing.ilog2() as i32, otherwise);
            } else if failing.is_power_of_two() {
                asm.branch(U8, tag, Flag::EQUAL, failing.ilog2() as i32, otherwise);
            } else if passing.ilog2() < failing.trailing_zeros() {
                asm.branch(U8, tag, Flag::ABOVE, passing.ilog2() as i32, otherwise);
            } else if failing.ilog2() < passing.trailing_zeros() {
                asm.branch(U8, tag, Flag::BELOW_OR_EQUAL, failing.ilog2() as i32, otherwise);
            } else {
                asm.branch_unless_in_mask(tag, passing, otherwise);
            }
        });
        input.narrowed(wanted)
    }

    /// Takes the slow path unless the input has one of the `wanted` types.
    pub fn require(&mut self, input: Input, wanted: TypeSet) -> Input {
        if wanted.contains(input.types) { input } else { self.unless(input, wanted, self.slow()) }
    }

    /// As [`Self::require`], but gives up on the template if that would usually fail.
    pub fn expect(&mut self, input: Input, wanted: TypeSet) -> Option<Input> {
        input.tends_to_be(wanted).then(|| self.require(input, wanted))
    }

    /// Emits the cases that are wanted, each failing into the next and the last into the slow path.
    pub fn cases(&mut self, cases: &[Case<'_, 'a>]) -> Option<()> {
        let mut wanted = cases.iter().filter(|(is_wanted, _)| *is_wanted).map(|(_, case)| case);
        let (last, done) = (wanted.next_back()?, self.asm.label());
        for case in wanted {
            let otherwise = self.asm.label();
            case(self, otherwise);
            self.asm.jump(done);
            self.asm.bind(otherwise);
        }
        last(self, self.slow());
        self.asm.bind(done);
        Some(())
    }

    pub fn load_payload(&mut self, register: Register, input: Input) {
        match input.constant {
            Some(value) if value.tag().is_counted() => self.asm.load_address(register, value.payload() as usize),
            Some(value) => self.asm.load_integer(register, value.payload()),
            None => self.asm.load(register, input.at),
        }
    }

    pub fn load_tag(&mut self, register: Register, input: Input) {
        match sole_tag(input.types) {
            Some(tag) => self.asm.load_integer(register, tag as u64),
            None => self.asm.load_narrow(U32, register, input.at.plus(TAG)),
        }
    }

    /// Points the register at the value, as a routine wants it.
    pub fn load_location(&mut self, register: Register, input: Input) {
        match input.constant {
            Some(value) => self.asm.load_pointer(register, value),
            None => self.asm.locate(register, input.at),
        }
    }

    /// The whole word is written, since a wider load after a narrow store stalls the processor.
    pub fn store_tag(&mut self, at: Address, tag: Tag) {
        self.asm.store(I64, at.plus(TAG), tag as i32);
    }
}
