//! Arithmetic, casts and updates.

use jitlab_bytecode::{BinaryOp, Bounds, CastKind, Opcode, TypeSet, UpdateOp};
use jitlab_hir::{Check, Op, Refusal, Routine, Value};
use jitlab_lir::{CheckedOp, FloatCondition, FloatOp, IntCondition, IntOp};
use jitlab_vm::code::profile::Seen;

use crate::build::state::operands::{A, B, Target, likely};
use crate::build::state::{Holder, Val};
use crate::build::{Attempt, Builder, require};

/// What arithmetic takes without a complaint, whatever its value.
const LIKE_NUMBERS: TypeSet = TypeSet::NUMBER.union(TypeSet::BOOL).union(TypeSet::NULL);

impl Builder<'_> {
    pub fn arithmetic(&mut self) -> Attempt {
        let dst = self.destination()?;
        let mut allowed = LIKE_NUMBERS;
        // The bitwise operators work on the bytes of two strings.
        let is_bitwise = matches!(self.instr().op, Opcode::BitAnd | Opcode::BitOr | Opcode::BitXor);
        allowed.set(TypeSet::STRING, !is_bitwise && !self.has_deoptimized());
        let (op, b) = match self.instr().op.binary() {
            Some(op) => (op, self.read_as(B, allowed)?),
            None => (BinaryOp::BitXor, self.int(-1)),
        };
        let a = self.read_as(A, if self.instr().op == Opcode::BitNot { TypeSet::INT } else { allowed })?;
        let result = self.operate(op, a, b, self.seen_result().types())?;
        self.finish(dst, result)
    }

    /// A string is taken for an integer, until that guess has been wrong.
    pub fn number(&mut self, value: Val) -> Attempt<Val> {
        if value.is(TypeSet::STRING) && !self.has_deoptimized() {
            let int = self.compute(Op::Runtime(Routine::ParseInt), &[value.value]);
            self.guard_that(Check::Operand, IntCondition::NotEqual, int.value, i64::MIN);
            return Ok(int);
        }
        require(value.is(LIKE_NUMBERS), Refusal::OperandTypes)?;
        if value.is(TypeSet::NUMBER) {
            return Ok(value);
        }
        let is_true = self.has_type(value, TypeSet::TRUE);
        let bit = self.compute(Op::Bit, &[is_true]);
        if !value.types.intersects(TypeSet::NUMBER) {
            return Ok(bit);
        }
        let is_number = self.has_type(value, TypeSet::NUMBER);
        let either = self.compute(Op::Select, &[is_number, value.value, bit.value]);
        Ok(self.refined(either, TypeSet::NUMBER))
    }

    /// An operand of `%` or of a bitwise operator. A float is taken to be whole, until that guess has been wrong.
    fn integer(&mut self, number: Val) -> Attempt<Val> {
        if number.is(TypeSet::INT) {
            return Ok(number);
        }
        require(!self.has_deoptimized(), Refusal::OperandTypes)?;
        let int = self.truncate(number);
        let floats = [int, number].map(|number| self.float_of(number).value);
        let is_whole = self.emit(Op::CompareFloats(FloatCondition::Equal), &floats);
        self.guard(Check::Operand, is_whole);
        Ok(int)
    }

    pub fn float_of(&mut self, number: Val) -> Val {
        self.compute(Op::ToFloat, &[number.value])
    }

    /// `results` is the types that the operator has given here, if any.
    fn operate(&mut self, op: BinaryOp, a: Val, b: Val, results: TypeSet) -> Attempt<Val> {
        let a = self.number(a)?;
        let b = self.number(b)?;
        let (on_floats, on_ints) = match op {
            BinaryOp::Add => (FloatOp::Add, Some((CheckedOp::Add, IntOp::Add))),
            BinaryOp::Sub => (FloatOp::Sub, Some((CheckedOp::Sub, IntOp::Sub))),
            BinaryOp::Mul => (FloatOp::Mul, Some((CheckedOp::Mul, IntOp::Mul))),
            BinaryOp::Div => (FloatOp::Div, None),
            _ => return self.operate_on_ints(op, a, b),
        };
        if let Some((checked, wrapping)) = on_ints.filter(|_| a.is(TypeSet::INT) && b.is(TypeSet::INT)) {
            if self.cannot_overflow() {
                return Ok(self.compute(Op::Int(wrapping), &[a.value, b.value]));
            }
            if !(results.contains(TypeSet::FLOAT) && self.has_deoptimized()) {
                let result = self.emit_checked(Op::Checked(checked), &[a.value, b.value]);
                return Ok(self.val(result));
            }
        }
        if op == BinaryOp::Div {
            self.guard_not_zero(b);
        }
        if a.is(TypeSet::FLOAT) || b.is(TypeSet::FLOAT) {
            let operands = [a, b].map(|number| self.float_of(number).value);
            return Ok(self.compute(Op::Float(on_floats), &operands));
        }
        if op == BinaryOp::Div {
            self.guard_that(Check::Operand, IntCondition::NotEqual, b.value, -1);
        }
        let either = self.compute(Op::Number(on_floats), &[a.value, b.value]);
        if results == TypeSet::INT || results == TypeSet::FLOAT { self.guard_type(either, results) } else { Ok(either) }
    }

    fn guard_not_zero(&mut self, number: Val) {
        if number.is(TypeSet::INT) {
            return self.guard_that(Check::Operand, IntCondition::NotEqual, number.value, 0);
        }
        let float = self.float_of(number).value;
        if self.hir.bits(float).is_none_or(|bits| f64::from_bits(bits as u64) == 0.0) {
            let zero = self.hir.float(0.0);
            let differs = self.emit(Op::CompareFloats(FloatCondition::NotEqual), &[float, zero]);
            self.guard(Check::Operand, differs);
        }
    }

    /// The result of an update says nothing of what it stores, if it is postfix or its place has a type.
    fn cannot_overflow(&self) -> bool {
        let is_arithmetic = self.instr().op.binary().is_some();
        let is_prefix_step = self.instr().op == Opcode::Update && !UpdateOp::decode(self.instr().x).is_postfix();
        let is_on_variable = self.facts().inputs[A] == TypeSet::INT;
        self.facts().result == TypeSet::INT && (is_arithmetic || (is_prefix_step && is_on_variable))
    }

    fn has_bounds(&self, index: usize, bounds: Bounds) -> bool {
        self.instr().op.binary().is_some() && self.facts().bounds[index].contains(bounds)
    }

    /// Guards that dividing by it cannot trap, so that it is neither -1 nor 0.
    pub fn guard_divisor(&mut self, divisor: Value) {
        let one = self.hir.int(1);
        let shifted = self.emit(Op::Int(IntOp::Add), &[divisor, one]);
        let is_safe = self.compare(IntCondition::Below, one, shifted);
        self.guard(Check::Operand, is_safe);
    }

    fn operate_on_ints(&mut self, op: BinaryOp, a: Val, b: Val) -> Attempt<Val> {
        require(op != BinaryOp::Pow, Refusal::NoFastPath)?;
        let a = self.integer(a)?;
        let b = self.integer(b)?;
        let op = match op {
            BinaryOp::BitAnd => IntOp::And,
            BinaryOp::BitOr => IntOp::Or,
            BinaryOp::BitXor => IntOp::Xor,
            BinaryOp::Mod => {
                if !self.has_bounds(B, Bounds::POSITIVE) {
                    self.guard_divisor(b.value);
                }
                IntOp::Rem
            }
            BinaryOp::Shl | BinaryOp::Shr => {
                if !self.has_bounds(B, Bounds::SHIFT_COUNT) {
                    self.guard_that(Check::Operand, IntCondition::Below, b.value, i64::BITS.into());
                }
                if op == BinaryOp::Shl { IntOp::Shl } else { IntOp::ShrSigned }
            }
            _ => return Err(Refusal::NoFastPath),
        };
        Ok(self.compute(Op::Int(op), &[a.value, b.value]))
    }

    pub fn cast(&mut self) -> Attempt {
        let dst = self.destination()?;
        let value = self.read(A)?;
        let result = match CastKind::decode(self.instr().x) {
            CastKind::Bool => {
                let truth = self.truth(value)?;
                self.compute(Op::FromBool, &[truth])
            }
            // "-0" is an integer, and yet its float has a sign.
            CastKind::Float if !value.is(TypeSet::STRING) => {
                let number = self.number(value)?;
                self.float_of(number)
            }
            CastKind::Int if value.is(TypeSet::NUMBER) && !value.is(TypeSet::INT) => self.truncate(value),
            CastKind::Int if !value.types.contains(TypeSet::FLOAT) => self.number(value)?,
            CastKind::String if value.is(TypeSet::INT) => {
                self.compute(Op::Runtime(Routine::IntToString), &[value.value])
            }
            CastKind::String if value.is(TypeSet::STRING) => self.moved(A, value),
            CastKind::Array if value.is(TypeSet::ARRAY) => self.moved(A, value),
            _ => return Err(self.unexpected_types()),
        };
        self.finish(dst, result)
    }

    fn truncate(&mut self, number: Val) -> Val {
        let int = self.compute(Op::Truncate, &[number.value]);
        self.guard_that(Check::Operand, IntCondition::NotEqual, int.value, i64::MIN);
        int
    }

    /// Makes the count of what a target holds tell the truth about whether it is shared.
    pub fn prepare_to_change(&mut self, target: Target) {
        match target {
            Target::Variable(slot) => self.isolate(slot),
            _ => self.own_borrowed(Holder::Heap),
        }
    }

    /// Stores a value of the type that the target holds, which has taken over the old value's count.
    pub fn replace_in_place(&mut self, target: Target, value: Val) {
        match target {
            Target::Variable(slot) => self.set(slot, value),
            Target::Heap(address) => self.store_in(address, value, value.types),
            Target::Nowhere | Target::Temp(_) => unreachable!("only variables and cells are changed in place"),
        }
    }

    pub fn update(&mut self) -> Attempt {
        let dst = self.destination()?;
        let operand = self.update_operand(B)?;
        let target = self.target(false)?;
        self.update_target(target, self.seen(A), operand, dst, false)
    }

    pub fn update_operand(&mut self, index: usize) -> Attempt<Val> {
        let op = UpdateOp::decode(self.instr().x);
        if op == UpdateOp::Concat {
            return self.read_text(index);
        }
        if op.binary().is_none() {
            return Ok(self.int(if op.is_increment() { 1 } else { -1 }));
        }
        // The third operand has no profile, so it is guessed to be like what it changes.
        let changed = self.seen_result().types();
        if !LIKE_NUMBERS.contains(self.expected(index)) && !changed.is_empty() && !self.has_deoptimized() {
            self.narrow_slot(self.required_slot(index)?, changed & TypeSet::NUMBER)?;
        }
        let operand = self.read_as(index, LIKE_NUMBERS)?;
        self.number(operand)
    }

    /// Keeps the type of what is on the heap, so that any type declared for it still holds, unless it `is_untyped`.
    pub fn update_target(
        &mut self,
        target: Target,
        seen: Seen,
        operand: Val,
        dst: Target,
        is_untyped: bool,
    ) -> Attempt {
        let op = UpdateOp::decode(self.instr().x);
        let is_variable = matches!(target, Target::Variable(_));
        let types =
            likely(seen, if let Target::Variable(slot) = target { self.state[slot].types } else { TypeSet::MIXED });
        if op == UpdateOp::Concat {
            require(types == TypeSet::STRING, self.unexpected_types())?;
            let text = self.append_to(target, operand)?;
            let text = if matches!(dst, Target::Nowhere) { text.held_by(Holder::Forever) } else { self.owned(text) };
            return self.finish(dst, text);
        }
        // As a sum that starts at 0 and has floats added does.
        let turns_float = types == TypeSet::NUMBER || (types == TypeSet::INT && operand.types.contains(TypeSet::FLOAT));
        let may_retype = is_variable || (is_untyped && !seen.in_reference() && turns_float);
        let is_number = types == TypeSet::INT || types == TypeSet::FLOAT || (may_retype && types == TypeSet::NUMBER);
        require(is_number, self.unexpected_types())?;
        let old = self.contents(target, types)?;
        let results = if may_retype { TypeSet::NUMBER } else { types };
        let new = self.operate(op.binary().unwrap_or(BinaryOp::Add), old, operand, results)?;
        let new = self.guard_type(new, results)?;
        match target {
            Target::Heap(address) => self.store_in(address, new, old.types),
            _ => self.replace_in_place(target, new),
        }
        self.finish(dst, if op.is_postfix() { old } else { new })
    }

    pub fn length(&mut self) -> Attempt {
        let dst = self.destination()?;
        let value = self.read_as(A, if self.instr().op == Opcode::Count { TypeSet::ARRAY } else { TypeSet::STRING })?;
        let length = self.compute(Op::Length, &[value.value]);
        self.finish(dst, length)
    }
}
