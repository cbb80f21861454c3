//! Arithmetic on unboxed numbers, and on those that may be either integers or floats.

use jitlab_bytecode::TypeSet;
use jitlab_hir as hir;
use jitlab_lir::{CheckedOp, FloatOp, IntCondition, IntOp, Op, Type, UnaryOp, Value};
use jitlab_vm::Tag;

use super::Lowerer;
use super::words::{WITHOUT_PAYLOAD, Words};

impl Lowerer<'_> {
    pub fn on_ints(&mut self, inst: hir::Value, op: IntOp) -> Value {
        let [a, b] = [0, 1].map(|index| self.word_arg(inst, index));
        self.b.binary(op, a, b)
    }

    pub fn checked(&mut self, inst: hir::Value, op: CheckedOp) -> Value {
        let [a, b] = [0, 1].map(|index| self.word_arg(inst, index));
        let exit = self.exit_of(inst);
        self.b.tally(crate::Checked::Guard);
        self.b.emit(Op::Checked(op, a, b, exit))
    }

    pub fn on_floats(&mut self, inst: hir::Value, op: FloatOp) -> Value {
        let [a, b] = [0, 1].map(|index| self.arg(inst, index).to_float(&mut self.b));
        self.b.emit(Op::FloatBinary(op, a, b))
    }

    /// Computes both results, and chooses without a branch.
    pub fn on_numbers(&mut self, inst: hir::Value, op: FloatOp) -> Words {
        let [a, b] = [0, 1].map(|index| self.arg(inst, index));
        let float = self.on_floats(inst, op);
        if a.is(TypeSet::FLOAT) || b.is(TypeSet::FLOAT) {
            return Words::of_type(&mut self.b, TypeSet::FLOAT, float);
        }
        let (int, is_exact) = match op {
            FloatOp::Add => self.wrapped(IntOp::Add, CheckedOp::Add, a.payload, b.payload),
            FloatOp::Sub => self.wrapped(IntOp::Sub, CheckedOp::Sub, a.payload, b.payload),
            FloatOp::Mul => self.wrapped(IntOp::Mul, CheckedOp::Mul, a.payload, b.payload),
            FloatOp::Div => {
                let quotient = self.b.binary(IntOp::Div, a.payload, b.payload);
                let product = self.b.binary(IntOp::Mul, quotient, b.payload);
                (quotient, self.b.compare(IntCondition::Equal, product, a.payload))
            }
        };
        let are_ints = self.are_ints(a, b);
        let is_int = self.b.and(are_ints, is_exact);
        let bits = self.b.unary(UnaryOp::FloatToBits, float);
        let [int_tag, float_tag] = [Tag::Int, Tag::Float].map(|tag| self.b.int(tag as i64));
        let payload = self.b.select(is_int, int, bits);
        Words { types: TypeSet::NUMBER, payload, tag: self.b.select(is_int, int_tag, float_tag) }
    }

    /// The result, and whether it has not wrapped.
    fn wrapped(&mut self, wrapping: IntOp, checked: CheckedOp, a: Value, b: Value) -> (Value, Value) {
        let overflows = self.b.emit(Op::Overflows(checked, a, b));
        (self.b.binary(wrapping, a, b), self.b.not(overflows))
    }

    pub fn are_ints(&mut self, a: Words, b: Words) -> Value {
        let [a, b] = [a, b].map(|number| number.has_type(&mut self.b, TypeSet::INT));
        self.b.and(a, b)
    }

    pub fn truncate(&mut self, inst: hir::Value) -> Value {
        let number = self.arg(inst, 0);
        let is_int = number.has_type(&mut self.b, TypeSet::INT);
        let float = self.b.reinterpret(number.payload, Type::F64);
        let truncated = self.b.unary(UnaryOp::FloatToInt, float);
        self.b.select(is_int, number.payload, truncated)
    }

    pub fn select(&mut self, inst: hir::Value) -> Words {
        let condition = self.word_arg(inst, 0);
        let [a, b] = [1, 2].map(|index| self.arg(inst, index));
        let types = a.types | b.types;
        let payload = if types == TypeSet::FLOAT {
            self.b.select(condition, a.payload, b.payload)
        } else if a.is(WITHOUT_PAYLOAD) {
            b.bits(&mut self.b)
        } else {
            let [a, b] = [a, b].map(|value| value.bits(&mut self.b));
            self.b.select(condition, a, b)
        };
        Words { types, payload, tag: self.b.select(condition, a.tag, b.tag) }
    }
}
