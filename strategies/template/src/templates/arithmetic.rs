//! Templates for operators on numbers and strings, and for updates in place.

use dynasmrt::x64::{Rq, Rx};
use jitlab_bytecode::{BinaryOp, Operand, TypeSet, UpdateOp};
use jitlab_jit::helpers;
use jitlab_runtime::layout::COUNT;

use crate::emitter::{Emitter, Label};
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
                emitter.load_number(Rx::XMM0, a, otherwise);
                emitter.load_number(Rx::XMM1, b, otherwise);
                emitter.on_floats(op, b);
                emitter.put_float(destination);
            }),
        ])
    }

    /// Computes into `rax`. An overflow or an error takes the slow path.
    fn on_ints(&mut self, op: BinaryOp, a: Input, b: Input, inexact: Label) {
        macro_rules! with_b {
            ($instruction:ident $(, $extra:ident)?) => {
                match b.immediate() {
                    Some(immediate) => emit!(self; $instruction rax, $($extra,)? immediate),
                    None if b.constant.is_none() => emit!(self; $instruction rax, QWORD [Rq(b.at.base) + b.at.offset]),
                    None => {
                        self.load_payload(Rq::R11, b);
                        emit!(self; $instruction rax, r11);
                    }
                }
            };
        }
        self.load_payload(Rq::RAX, a);
        match op {
            BinaryOp::Add => with_b!(add),
            BinaryOp::Sub => with_b!(sub),
            BinaryOp::Mul => with_b!(imul, rax),
            BinaryOp::BitAnd => with_b!(and),
            BinaryOp::BitOr => with_b!(or),
            BinaryOp::BitXor => with_b!(xor),
            BinaryOp::Shl | BinaryOp::Shr => self.shift(op, b),
            BinaryOp::Div => {
                self.divide(b);
                emit!(self; test rdx, rdx; jnz =>inexact);
            }
            BinaryOp::Mod => {
                self.divide(b);
                emit!(self; mov rax, rdx);
            }
            BinaryOp::Pow | BinaryOp::Concat => unreachable!("{op:?} has no template for integers"),
        }
        if matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) {
            emit!(self; jo =>self.slow());
        }
    }

    fn shift(&mut self, op: BinaryOp, count: Input) {
        self.load_payload(Rq::R11, count);
        if !matches!(count.immediate(), Some(0..64)) {
            emit!(self; cmp r11, 63; ja =>self.slow());
        }
        if op == BinaryOp::Shl { emit!(self; shlx rax, rax, r11) } else { emit!(self; sarx rax, rax, r11) }
    }

    /// Divides `rax`, and leaves the remainder in `rdx`.
    fn divide(&mut self, divisor: Input) {
        self.load_payload(Rq::R11, divisor);
        if !matches!(divisor.immediate(), Some(1..)) {
            // Both 0 and -1 can trap.
            emit!(self; lea r10, [r11 + 1]; cmp r10, 1; jbe =>self.slow());
        }
        // Many processors divide 32 bits several times as fast.
        let done = self.label();
        let wide = self.cold(move |emitter| emit!(emitter; cqo; idiv r11; jmp =>done));
        emit!(self; mov rdx, rax; or rdx, r11; shr rdx, 32; jnz =>wide; div r11d; =>done);
    }

    /// Computes `xmm0 op xmm1` into `xmm0`.
    fn on_floats(&mut self, op: BinaryOp, b: Input) {
        match op {
            BinaryOp::Add => emit!(self; vaddsd xmm0, xmm0, xmm1),
            BinaryOp::Sub => emit!(self; vsubsd xmm0, xmm0, xmm1),
            BinaryOp::Mul => emit!(self; vmulsd xmm0, xmm0, xmm1),
            _ => {
                // Without its sign, a zero of either type is all zero bits.
                if b.constant.is_none_or(|divisor| divisor.payload() << 1 == 0) {
                    self.load_payload(Rq::R11, b);
                    emit!(self; add r11, r11; jz =>self.slow());
                }
                emit!(self; vdivsd xmm0, xmm0, xmm1);
            }
        }
    }

    /// Loads a float, or converts an integer if that is likely.
    pub(super) fn load_number(&mut self, register: Rx, input: Input, otherwise: Label) {
        let (base, offset) = (input.at.base, input.at.offset);
        let convert = move |emitter: &mut Self| {
            emitter.unless(input, TypeSet::INT, otherwise);
            // Nothing here writes `xmm15`, so the conversion need not wait for the half that it keeps.
            emit!(emitter; vcvtsi2sd Rx(register), xmm15, QWORD [Rq(base) + offset]);
        };
        if let Some(constant) = input.constant {
            self.load_immediate(Rq::R11, constant.as_int().map_or(constant.payload(), |int| (int as f64).to_bits()));
            emit!(self; vmovq Rx(register), r11);
        } else if !input.tends_to_be(TypeSet::FLOAT) {
            convert(self);
        } else if !input.tends_to_be(TypeSet::INT) {
            self.load_float(register, input, otherwise);
        } else {
            let done = self.label();
            let not_float = self.cold(move |emitter| {
                convert(emitter);
                emit!(emitter; jmp =>done);
            });
            self.load_float(register, input, not_float);
            self.bind(done);
        }
    }

    pub(super) fn load_float(&mut self, register: Rx, input: Input, otherwise: Label) {
        self.unless(input, TypeSet::FLOAT, otherwise);
        match input.constant {
            Some(_) => self.load_number(register, input, otherwise),
            None => emit!(self; vmovsd Rx(register), QWORD [Rq(input.at.base) + input.at.offset]),
        }
    }

    pub(super) fn bit_not(&mut self) -> Option<()> {
        let (value, destination) = (self.operand(A), self.scalar_destination()?);
        self.expect(value, TypeSet::INT)?;
        self.load_payload(Rq::RAX, value);
        emit!(self; not rax);
        self.put(destination, TypeSet::INT);
        Some(())
    }

    pub(super) fn spaceship(&mut self) -> Option<()> {
        let (a, b, destination) = (self.operand(A), self.operand(B), self.scalar_destination()?);
        let (a, b) = (self.expect(a, TypeSet::INT)?, self.expect(b, TypeSet::INT)?);
        self.compare_ints(a, b);
        emit!(self; setg al; setl dl; sub al, dl; movsx rax, al);
        self.put(destination, TypeSet::INT);
        Some(())
    }

    pub(super) fn cast_to_int(&mut self) -> Option<()> {
        let (value, destination) = (self.operand(A), self.scalar_destination()?);
        self.cases(&[
            (value.tends_to_be(TypeSet::INT), &|emitter, otherwise| {
                emitter.unless(value, TypeSet::INT, otherwise);
                emitter.load_payload(Rq::RAX, value);
            }),
            (value.tends_to_be(TypeSet::FLOAT), &|emitter, otherwise| {
                emitter.load_float(Rx::XMM0, value, otherwise);
                // What does not fit gives the least integer, the only one from which taking 1 overflows.
                emit!(emitter; vcvttsd2si rax, xmm0; cmp rax, 1; jo =>emitter.slow());
            }),
        ])?;
        self.put(destination, TypeSet::INT);
        Some(())
    }

    pub(super) fn cast_to_float(&mut self) -> Option<()> {
        let (value, destination) = (self.operand(A), self.scalar_destination()?);
        self.cases(&[(value.tends_to_be(TypeSet::NUMBER), &|emitter, otherwise| {
            emitter.load_number(Rx::XMM0, value, otherwise);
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
        self.load_payload(Rq::RDI, head);
        if !head.is_owned {
            emit!(self; inc DWORD [rdi + COUNT]);
        }
        self.append(tail, destination.at.base);
        self.release_string(tail);
        self.put(destination, TypeSet::STRING);
        Some(())
    }

    /// Appends to the string in `rdi`, and takes the result in hand.
    fn append(&mut self, tail: Input, kept: Rq) {
        self.load_location(Rq::RSI, tail);
        self.call_keeping(helpers::PUSH_VALUE, kept);
    }

    fn append_in_place(&mut self, head: Input, tail: Input) {
        // A property is found through the very register that takes the argument.
        self.load_location(Rq::R9, head);
        emit!(self; mov rdi, [r9]);
        self.append(tail, Rq::R9);
        emit!(self; mov [r9], rax);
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
                        emitter.load_payload(Rq::RAX, target);
                        emit!(emitter; add rax, if update.is_increment() { 1 } else { -1 }; jo =>emitter.slow());
                    }
                }
                emitter.put(in_place(TypeSet::INT), TypeSet::INT);
                if update.is_postfix() && result.is_some() {
                    emit!(emitter; sub rax, if update.is_increment() { 1 } else { -1 });
                }
                finish(emitter, TypeSet::INT);
            }),
            (op.is_some_and(works_on_floats) && applies(TypeSet::FLOAT, TypeSet::NUMBER), &|emitter, otherwise| {
                let Some((op, by)) = by else { return };
                emitter.load_float(Rx::XMM0, target, otherwise);
                emitter.load_number(Rx::XMM1, by, otherwise);
                emitter.on_floats(op, by);
                emitter.put_float(in_place(TypeSet::FLOAT));
                if result.is_some() {
                    emit!(emitter; vmovq rax, xmm0);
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
