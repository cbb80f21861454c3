//! Templates for operators on numbers and strings, and for updates in place.

use jitlab_bytecode::{BinaryOp, Operand, TypeSet, UpdateOp};
use jitlab_jit::helpers;

use crate::emitter::Emitter;
use crate::masm::*;
use crate::operands::{A, B, Input};
use crate::ownership::Destination;

/// What [`helpers::PUSH_VALUE`] can put on the end of a string.
const APPENDABLE: TypeSet = TypeSet::STRING.union(TypeSet::INT);

fn works_on_floats(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div)
}

pub(super) fn tend_to_be(a: Input, b: Input, types: TypeSet) -> bool {
    a.tends_to_be(types) && b.tends_to_be(types)
}

/// Whether a case that works in floats is worth having. It must follow the case for two integers, if that is likely.
pub(super) fn tend_to_need_floats(a: Input, b: Input) -> bool {
    tend_to_be(a, b, TypeSet::NUMBER) && (a.tends_to_be(TypeSet::FLOAT) || b.tends_to_be(TypeSet::FLOAT))
}

impl Emitter<'_> {
    pub(super) fn arithmetic(&mut self, op: BinaryOp) -> Option<()> {
        let (a, b, destination) = (self.operand(A), self.operand(B), self.scalar_destination()?);
        let ints = tend_to_be(a, b, TypeSet::INT);
        // A quotient of integers that is not whole goes on to the next case.
        let floats = works_on_floats(op) && (tend_to_need_floats(a, b) || (ints && op == BinaryOp::Div));
        self.cases(&[
            (ints, &|emitter, otherwise| {
                emitter.unless(a, TypeSet::INT, otherwise);
                emitter.unless(b, TypeSet::INT, otherwise);
                emitter.on_ints(op, a, b, otherwise);
                emitter.put(destination, TypeSet::INT);
            }),
            (floats, &|emitter, otherwise| {
                emitter.load_number(XMM0, a, otherwise);
                emitter.load_number(XMM1, b, otherwise);
                emitter.on_floats(op, b);
                emitter.put_float(destination);
            }),
        ])
    }

    /// Computes into `rax`. An overflow or an error takes the slow path.
    fn on_ints(&mut self, op: BinaryOp, a: Input, b: Input, inexact: Label) {
        self.load_payload(RAX, a);
        let right = match b.immediate() {
            _ if matches!(op, BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Div | BinaryOp::Mod) => None,
            Some(immediate) => Some(Source::from(immediate)),
            None => b.constant.is_none().then(|| b.at.into()),
        };
        let right = right.unwrap_or_else(|| {
            self.load_payload(R11, b);
            R11.into()
        });
        match op {
            BinaryOp::Add => self.asm.add(RAX, right),
            BinaryOp::Sub => self.asm.operate(Alu::Sub, I64, RAX, right),
            BinaryOp::Mul => self.asm.multiply(RAX, right),
            BinaryOp::BitAnd => self.asm.operate(Alu::And, I64, RAX, right),
            BinaryOp::BitOr => self.asm.operate(Alu::Or, I64, RAX, right),
            BinaryOp::BitXor => self.asm.operate(Alu::Xor, I64, RAX, right),
            BinaryOp::Shl | BinaryOp::Shr => self.shift(op, b),
            BinaryOp::Div => {
                self.divide(b);
                self.asm.branch(I64, RDX, Flag::NOT_EQUAL, 0, inexact);
            }
            BinaryOp::Mod => {
                self.divide(b);
                self.asm.load(RAX, RDX);
            }
            BinaryOp::Pow | BinaryOp::Concat => unreachable!("{op:?} has no template for integers"),
        }
        if matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) {
            self.asm.jump_if(Flag::OVERFLOW, self.slow());
        }
    }

    /// Shifts `rax` by the count, which is in `r11`.
    fn shift(&mut self, op: BinaryOp, count: Input) {
        if !matches!(count.immediate(), Some(0..64)) {
            self.asm.branch(I64, R11, Flag::ABOVE, 63, self.slow());
        }
        self.asm.shift(op, RAX, R11);
    }

    /// Divides `rax` by the divisor, which is in `r11`, and leaves the remainder in `rdx`.
    fn divide(&mut self, divisor: Input) {
        if !matches!(divisor.immediate(), Some(1..)) {
            // Both 0 and -1 can trap.
            self.asm.locate(R10, Address::field(R11, 1));
            self.asm.branch(I64, R10, Flag::BELOW_OR_EQUAL, 1, self.slow());
        }
        self.asm.divide(R11);
    }

    /// Computes `xmm0 op xmm1` into `xmm0`.
    fn on_floats(&mut self, op: BinaryOp, b: Input) {
        // Without its sign, a zero of either type is all zero bits.
        if op == BinaryOp::Div && b.constant.is_none_or(|divisor| divisor.payload() << 1 == 0) {
            self.load_payload(R11, b);
            self.asm.add(R11, R11);
            self.asm.jump_if(Flag::EQUAL, self.slow());
        }
        self.asm.operate_on_floats(op, XMM0, XMM1);
    }

    /// Loads a float, or converts an integer if that is likely.
    pub(super) fn load_number(&mut self, register: Register, input: Input, otherwise: Label) {
        let convert = move |emitter: &mut Self| {
            emitter.unless(input, TypeSet::INT, otherwise);
            emitter.asm.int_to_float(register, input.at);
        };
        if let Some(constant) = input.constant {
            self.asm.load_integer(R11, constant.as_int().map_or(constant.payload(), |int| (int as f64).to_bits()));
            self.asm.load(register, R11);
        } else if !input.tends_to_be(TypeSet::FLOAT) {
            convert(self);
        } else if !input.tends_to_be(TypeSet::INT) {
            self.load_float(register, input, otherwise);
        } else {
            let done = self.asm.label();
            let not_float = self.cold(move |emitter| {
                convert(emitter);
                emitter.asm.jump(done);
            });
            self.load_float(register, input, not_float);
            self.asm.bind(done);
        }
    }

    pub(super) fn load_float(&mut self, register: Register, input: Input, otherwise: Label) {
        self.unless(input, TypeSet::FLOAT, otherwise);
        match input.constant {
            Some(_) => self.load_number(register, input, otherwise),
            None => self.asm.load(register, input.at),
        }
    }

    pub(super) fn bit_not(&mut self) -> Option<()> {
        let (value, destination) = (self.operand(A), self.scalar_destination()?);
        self.expect(value, TypeSet::INT)?;
        self.load_payload(RAX, value);
        self.asm.operate(Alu::Xor, I64, RAX, -1);
        self.put(destination, TypeSet::INT);
        Some(())
    }

    pub(super) fn spaceship(&mut self) -> Option<()> {
        let (a, b, destination) = (self.operand(A), self.operand(B), self.scalar_destination()?);
        let (a, b) = (self.expect(a, TypeSet::INT)?, self.expect(b, TypeSet::INT)?);
        self.compare_ints(a, b);
        for (flag, register) in [(Flag::GREATER, RAX), (Flag::LESS, RDX)] {
            self.asm.load_integer(register, 0);
            self.asm.set_if(flag, register);
        }
        self.asm.operate(Alu::Sub, I64, RAX, RDX);
        self.put(destination, TypeSet::INT);
        Some(())
    }

    pub(super) fn cast_to_int(&mut self) -> Option<()> {
        let (value, destination) = (self.operand(A), self.scalar_destination()?);
        self.cases(&[
            (value.tends_to_be(TypeSet::INT), &|emitter, otherwise| {
                emitter.unless(value, TypeSet::INT, otherwise);
                emitter.load_payload(RAX, value);
            }),
            (value.tends_to_be(TypeSet::FLOAT), &|emitter, otherwise| {
                emitter.load_float(XMM0, value, otherwise);
                // What does not fit gives the least integer, the only one from which taking 1 overflows.
                emitter.asm.truncate(RAX, XMM0);
                emitter.asm.branch(I64, RAX, Flag::OVERFLOW, 1, emitter.slow());
            }),
        ])?;
        self.put(destination, TypeSet::INT);
        Some(())
    }

    pub(super) fn cast_to_float(&mut self) -> Option<()> {
        let (value, destination) = (self.operand(A), self.scalar_destination()?);
        self.cases(&[(value.tends_to_be(TypeSet::NUMBER), &|emitter, otherwise| {
            emitter.load_number(XMM0, value, otherwise);
            emitter.put_float(destination);
        })])
    }

    pub(super) fn concat(&mut self) -> Option<()> {
        let (head, tail) = (self.operand(A), self.operand(B));
        let (head, tail) = (self.expect(head, TypeSet::STRING)?, self.expect(tail, APPENDABLE)?);
        if matches!(self.instr().dst, Operand::Var(_)) && self.instr().dst == self.instr().a {
            self.append_in_place(head, tail);
            return Some(());
        }
        let destination = self.destination()?;
        self.load_payload(RDI, head);
        if !head.is_owned {
            self.asm.count_up(RDI);
        }
        self.append(tail, destination.at);
        self.release_string(tail);
        self.put(destination, TypeSet::STRING);
        Some(())
    }

    /// Appends to the string in `rdi`, and takes the result in hand.
    fn append(&mut self, tail: Input, kept: Address) {
        self.load_location(RSI, tail);
        self.asm.call_keeping(helpers::PUSH_VALUE, kept);
    }

    fn append_in_place(&mut self, head: Input, tail: Input) {
        // A property is found through the very register that takes the argument.
        self.load_location(R9, head);
        self.asm.load(RDI, Address::at(R9));
        self.append(tail, Address::at(R9));
        self.asm.store(I64, Address::at(R9), RAX);
        self.release_string(tail);
    }

    /// An update that keeps the type of its target, and so passes any type that is declared for it.
    ///
    /// `key` is released once the update is sure to succeed.
    pub(super) fn update(&mut self, target: Input, operand: usize, key: Option<Input>) -> Option<()> {
        let update = UpdateOp::decode(self.instr().x);
        let (op, result) = (update.binary(), self.scalar_destination());
        let by = op.map(|op| (op, self.operand(operand)));
        let finish = |emitter: &mut Self, types| {
            if let Some(key) = key {
                emitter.release_string(key);
            }
            if let Some(result) = result {
                emitter.put(result, types);
            }
        };
        let in_place = |types| Destination::replacing(target.narrowed(types));
        let applies = |types, operands| target.tends_to_be(types) && by.is_none_or(|(_, by)| by.tends_to_be(operands));
        let keeps_ints = !matches!(op, Some(BinaryOp::Div | BinaryOp::Pow | BinaryOp::Concat));
        let step: i32 = if update.is_increment() { 1 } else { -1 };
        let appends = op == Some(BinaryOp::Concat) && result.is_none();
        self.cases(&[
            (keeps_ints && applies(TypeSet::INT, TypeSet::INT), &|emitter, otherwise| {
                emitter.unless(target, TypeSet::INT, otherwise);
                match by {
                    Some((op, by)) => {
                        emitter.unless(by, TypeSet::INT, otherwise);
                        emitter.on_ints(op, target, by, otherwise);
                    }
                    None => {
                        emitter.load_payload(RAX, target);
                        emitter.asm.add(RAX, step);
                        emitter.asm.jump_if(Flag::OVERFLOW, emitter.slow());
                    }
                }
                emitter.put(in_place(TypeSet::INT), TypeSet::INT);
                if update.is_postfix() && result.is_some() {
                    emitter.asm.add(RAX, -step);
                }
                finish(emitter, TypeSet::INT);
            }),
            (op.is_some_and(works_on_floats) && applies(TypeSet::FLOAT, TypeSet::NUMBER), &|emitter, otherwise| {
                let Some((op, by)) = by else { return };
                emitter.load_float(XMM0, target, otherwise);
                emitter.load_number(XMM1, by, otherwise);
                emitter.on_floats(op, by);
                emitter.put_float(in_place(TypeSet::FLOAT));
                if result.is_some() {
                    emitter.asm.load(RAX, XMM0);
                }
                finish(emitter, TypeSet::FLOAT);
            }),
            (appends && applies(TypeSet::STRING, APPENDABLE), &|emitter, otherwise| {
                let Some((_, tail)) = by else { return };
                emitter.unless(target, TypeSet::STRING, otherwise);
                let tail = emitter.unless(tail, APPENDABLE, otherwise);
                emitter.append_in_place(target, tail);
                finish(emitter, TypeSet::STRING);
            }),
        ])
    }
}
