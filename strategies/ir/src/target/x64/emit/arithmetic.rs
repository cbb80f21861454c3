//! Emits the instructions that compute. Some choose their form only now, when the registers are known.

use super::Emitter;
use super::exits::Undo;
use crate::id::OperandId;
use crate::passes::fold::wrapping;
use crate::regalloc::program::{Location, Register};
use crate::target::x64::instruction::{Condition, Exit, Source, Test, Wide};
use crate::target::x64::{FLOAT_SCRATCH, RAX, RDX, RSP, SCRATCH, is_float};
use jitlab_lir::{CheckedOp, FloatOp, IntOp, UnaryOp, Width};
use jitlab_machine::x64::{Alu, Field, Flag, Input, Place, UNUSED, Vex};

impl Emitter<'_> {
    pub(super) fn int(&mut self, op: IntOp, left: Source, right: Source) {
        let to = self.result();
        let (left, right) = self.result_first(left, right);
        match (op, self.register_of(left), right) {
            (IntOp::Shl | IntOp::ShrSigned | IntOp::ShrUnsigned, ..) => self.shift(op, left, right),
            (IntOp::Add, Some(base), Source::Immediate(displacement)) if base != to => {
                self.asm.lea(to, Place::at(base, displacement));
            }
            (IntOp::Add, Some(base), _)
                if base != to
                    && let Some(index) = self.register_of(right) =>
            {
                self.asm.lea(to, Place::Memory { base, index: Some((index, 0)), displacement: 0 });
            }
            _ => self.two_address(op, to, left, right),
        }
    }

    pub(super) fn checked(&mut self, op: CheckedOp, left: Source, right: Source, exit: &Exit) {
        let to = self.result();
        let (left, right) = self.result_first(left, right);
        self.two_address(wrapping(op), to, left, right);
        let lost_a_value = exit.values.clone().any(|value| self.location(OperandId(value)) == Location::Register(to));
        let inverse = if op == CheckedOp::Add { Alu::Sub } else { Alu::Add };
        let undo = lost_a_value.then(|| Undo { op: inverse, register: to, input: self.input(right) });
        let stub = self.stub(exit, undo);
        self.asm.jump(Some(Flag::OVERFLOW), stub);
    }

    fn register_of(&self, source: Source) -> Option<Register> {
        match source {
            Source::Operand(operand) if let Location::Register(register) = self.location(operand) => Some(register),
            _ => None,
        }
    }

    /// Swaps two inputs that commute if the second is already in the result's register.
    fn result_first(&self, left: Source, right: Source) -> (Source, Source) {
        let commutes = matches!(right, Source::Operand(operand) if self.code.program.operands[operand].tied);
        if commutes && self.register_of(right) == Some(self.result()) { (right, left) } else { (left, right) }
    }

    fn load_source(&mut self, to: Register, from: Source) {
        if let Source::Operand(operand) = from {
            return self.copy(to, operand);
        }
        let from = self.place(from);
        self.asm.load(to, from);
    }

    fn two_address(&mut self, op: IntOp, to: Register, left: Source, right: Source) {
        if let (IntOp::Mul, Source::Immediate(factor)) = (op, right) {
            let left = self.place(left);
            let (opcode, size) = if i8::try_from(factor).is_ok() { (0x6b, 1) } else { (0x69, 4) };
            return self.asm.op_with_immediate(
                Width::I64,
                &[opcode],
                Field::Register(to),
                left,
                &factor.to_le_bytes()[..size],
            );
        }
        self.load_source(to, left);
        if let Some(op) = Alu::of(op) {
            let right = self.input(right);
            self.asm.alu(op, Width::I64, Place::Register(to), right);
        } else {
            let right = self.place(right);
            self.asm.op(Width::I64, &[0x0f, 0xaf], Field::Register(to), right);
        }
    }

    fn shift(&mut self, op: IntOp, value: Source, count: Source) {
        let to = self.result();
        // The digit of the form with an immediate, and the prefix of BMI2's form, which takes any register.
        let (digit, prefix) = match op {
            IntOp::Shl => (4, 1),
            IntOp::ShrSigned => (7, 2),
            _ => (5, 3),
        };
        match (count, self.register_of(value)) {
            (Source::Immediate(1), Some(base)) if op == IntOp::Shl => {
                self.asm.lea(to, Place::Memory { base, index: Some((base, 0)), displacement: 0 });
            }
            (Source::Immediate(count), _) => {
                self.load_source(to, value);
                self.asm.op_with_immediate(
                    Width::I64,
                    &[0xc1],
                    Field::Digit(digit),
                    Place::Register(to),
                    &[count as u8],
                );
            }
            _ => {
                let value = self.place(value);
                let count = self.register_of(count).expect("selected as a register");
                self.asm.vex(Vex { prefix, map: 2, wide: true, opcode: 0xf7 }, to, count, value, &[]);
            }
        }
    }

    pub(super) fn wide(&mut self, op: Wide, in_rax: OperandId, other: OperandId) {
        let mut other = self.place(Source::Operand(other));
        if other == Place::Register(RAX) || other == Place::Register(RDX) && op != Wide::MulHigh {
            self.asm.load(SCRATCH, other);
            other = Place::Register(SCRATCH);
        }
        self.copy(RAX, in_rax);
        if op == Wide::MulHigh {
            self.asm.op(Width::I64, &[0xf7], Field::Digit(5), other);
        } else {
            self.divide_rax(other);
        }
        self.asm.load(self.result(), Place::Register(if op == Wide::Quotient { RAX } else { RDX }));
    }

    /// Intel's cores up to Skylake divide 32-bit numbers several times faster, and most numbers are that small.
    fn divide_rax(&mut self, divisor: Place) {
        const CQO: [u8; 2] = [0x48, 0x99];
        let high = Place::Register(RDX);
        self.asm.load(RDX, divisor);
        self.asm.alu(Alu::Or, Width::I64, high, Input::Place(Place::Register(RAX)));
        self.asm.op_with_immediate(Width::I64, &[0xc1], Field::Digit(5), high, &[32]);
        let done = self.asm.new_label();
        self.asm.skip_if(Flag::EQUAL, |asm| {
            asm.bytes(&CQO);
            asm.op(Width::I64, &[0xf7], Field::Digit(7), divisor);
            asm.jump(None, done);
        });
        self.asm.op(Width::U32, &[0xf7], Field::Digit(6), divisor);
        self.asm.bind(done);
    }

    pub(super) fn float(&mut self, op: FloatOp, left: OperandId, right: Source) {
        let opcode = match op {
            FloatOp::Add => 0x58,
            FloatOp::Mul => 0x59,
            FloatOp::Sub => 0x5c,
            FloatOp::Div => 0x5e,
        };
        let (left, right) = match (self.place(Source::Operand(left)), self.place(right)) {
            (Place::Register(left), right) => (left, right),
            (left, Place::Register(right)) if matches!(op, FloatOp::Add | FloatOp::Mul) => (right, left),
            (left, right) => {
                self.asm.load(FLOAT_SCRATCH, left);
                (FLOAT_SCRATCH, right)
            }
        };
        self.asm.vex(Vex::scalar_double(opcode), self.result(), left, right, &[]);
    }

    /// These instructions copy their upper half from a second source. That is the input itself, or a cleared register,
    /// so that they wait for nothing else.
    pub(super) fn unary(&mut self, op: UnaryOp, value: Source) {
        const ROUND: Vex = Vex { prefix: 1, map: 3, wide: false, opcode: 0x0b };
        let to = self.result();
        let from = self.place(value);
        match (op, from) {
            (UnaryOp::IntToFloat, _) => {
                self.asm.clear(to);
                self.asm.vex(Vex::scalar_double(0x2a).wide(), to, to, from, &[]);
            }
            (UnaryOp::FloatToInt, _) => self.asm.vex(Vex::scalar_double(0x2c).wide(), to, UNUSED, from, &[]),
            (UnaryOp::Sqrt, Place::Register(input)) => self.asm.vex(Vex::scalar_double(0x51), to, input, from, &[]),
            (UnaryOp::Floor, Place::Register(input)) => self.asm.vex(ROUND, to, input, from, &[9]),
            (UnaryOp::Ceil, Place::Register(input)) => self.asm.vex(ROUND, to, input, from, &[10]),
            (UnaryOp::Abs, Place::Register(input)) => {
                self.load(FLOAT_SCRATCH, Location::Constant(i64::MAX));
                self.asm.vex(Vex::packed_double(0x54), to, input, Place::Register(FLOAT_SCRATCH), &[]);
            }
            _ => unreachable!("{op:?} of {from:?} is never selected"),
        }
    }

    pub(super) fn set_flags(&mut self, test: Test) {
        match test {
            Test::Alu(op, width, left, right) => match (op, self.place(left), self.input(right)) {
                (Alu::Compare, left @ Place::Register(_), Input::Immediate(0)) => {
                    self.asm.test(width, left, Input::Place(left))
                }
                (_, left, right) => self.asm.alu(op, width, left, right),
            },
            Test::Bits(width, left, right) => {
                let left = self.place(left);
                let right = self.input(right);
                self.asm.test(width, left, right);
            }
            Test::Floats(left, right) | Test::FloatsEqual(left, right) => {
                let right = self.place(right);
                self.asm.vex(Vex::packed_double(0x2e), self.register(left), UNUSED, right, &[]);
            }
            Test::Overflow(op, left, right) => self.two_address(wrapping(op), SCRATCH, left, right),
        }
    }

    /// Sets the flags so that the condition's flag alone tells whether it holds.
    fn set_one_flag(&mut self, condition: Condition) -> Flag {
        self.set_flags(condition.test);
        if let Test::FloatsEqual(..) = condition.test {
            // The stack pointer is never zero, so testing it clears `EQUAL`.
            let stack = Place::Register(RSP);
            self.asm.skip_if(Flag::UNORDERED.negated(), |asm| asm.test(Width::I64, stack, Input::Place(stack)));
        }
        condition.flag
    }

    pub(super) fn set(&mut self, condition: Condition) {
        let to = self.result();
        let flag = self.set_one_flag(condition);
        self.asm.op(Width::U8, &[0x0f, 0x90 | flag.0], Field::Digit(0), Place::Register(to));
        self.asm.zero_extend(Width::U8, to, Place::Register(to));
    }

    pub(super) fn select(&mut self, condition: Condition, if_true: OperandId, if_false: OperandId) {
        let to = self.result();
        let flag = self.set_one_flag(condition);
        let (flag, first, second) = if self.location(if_true) == Location::Register(to) {
            (flag.negated(), if_true, if_false)
        } else {
            (flag, if_false, if_true)
        };
        self.load(to, self.location(first));
        let second = self.place(Source::Operand(second));
        if is_float(to) {
            self.asm.skip_if(flag.negated(), |asm| asm.load(to, second));
        } else {
            self.asm.op(Width::I64, &[0x0f, 0x40 | flag.0], Field::Register(to), second);
        }
    }
}
