//! Arithmetic, casts and updates, on unboxed values.

use jitlab_bytecode::{BinaryOp, Bounds, CastKind, Opcode, TypeSet, UpdateOp};
use jitlab_lir::{CheckedOp, FloatCondition, FloatOp, IntCondition, IntOp, Op, UnaryOp, Value, Width};
use jitlab_runtime::layout;
use jitlab_vm::Tag;
use jitlab_vm::code::profile::Seen;

use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::lower::state::operands::{A, B, Place, likely};
use crate::lower::state::{Holder, Known, Val};

impl Lowerer<'_> {
    pub fn int(&mut self, payload: Value) -> Val {
        Val::new(&mut self.b, Tag::Int, payload)
    }

    pub fn float(&mut self, payload: Value) -> Val {
        Val::new(&mut self.b, Tag::Float, payload)
    }

    fn int_constant(&mut self, int: i64) -> Val {
        let payload = self.b.int(int);
        self.int(payload)
    }

    pub fn arithmetic(&mut self) -> Option<()> {
        let (dst, allowed) = (self.destination()?, TypeSet::NUMBER | TypeSet::BOOL);
        let (op, b) = match self.instr().op.binary() {
            Some(op) => (op, self.read_as(B, allowed)?),
            None => (BinaryOp::BitXor, self.int_constant(-1)),
        };
        let a = self.read_as(A, if self.instr().op == Opcode::BitNot { TypeSet::INT } else { allowed })?;
        let result = self.operate(op, a, b, self.seen_result().types())?;
        self.finish(dst, result)
    }

    fn number(&mut self, value: Val) -> Option<Val> {
        if !value.is(TypeSet::BOOL) {
            return value.is(TypeSet::NUMBER).then_some(value);
        }
        let bit = self.b.with(IntOp::Sub, value.tag, Tag::False as i64);
        Some(self.int(bit))
    }

    /// `results` is the types that the operator has given here, if any.
    fn operate(&mut self, op: BinaryOp, a: Val, b: Val, results: TypeSet) -> Option<Val> {
        let (a, b) = (self.number(a)?, self.number(b)?);
        let (float_op, checked) = match op {
            BinaryOp::Add => (FloatOp::Add, Some((CheckedOp::Add, IntOp::Add))),
            BinaryOp::Sub => (FloatOp::Sub, Some((CheckedOp::Sub, IntOp::Sub))),
            BinaryOp::Mul => (FloatOp::Mul, Some((CheckedOp::Mul, IntOp::Mul))),
            BinaryOp::Div => (FloatOp::Div, None),
            _ => return self.operate_on_ints(op, a, b),
        };
        let are_ints = a.is(TypeSet::INT) && b.is(TypeSet::INT);
        if let Some((_, wrapping)) = checked.filter(|_| are_ints && self.cannot_overflow()) {
            let result = self.b.binary(wrapping, a.payload, b.payload);
            return Some(self.int(result));
        }
        if let Some((checked, _)) =
            checked.filter(|_| are_ints && !(results.contains(TypeSet::FLOAT) && self.is_wary()))
        {
            let result = self.checked(checked, a.payload, b.payload);
            return Some(self.int(result));
        }
        let (x, y) = (a.to_float(&mut self.b), b.to_float(&mut self.b));
        if op == BinaryOp::Div && self.b.constant(y).is_none_or(|bits| bits << 1 == 0) {
            let zero = self.b.float(0.0);
            let can_divide = self.b.compare_floats(FloatCondition::NotEqual, y, zero);
            self.guard(can_divide);
        }
        let float = self.b.emit(Op::FloatBinary(float_op, x, y));
        if a.is(TypeSet::FLOAT) || b.is(TypeSet::FLOAT) {
            return Some(self.float(float));
        }
        let (int, is_exact) = match checked {
            Some((checked, wrapping)) => {
                let overflows = self.b.emit(Op::Overflows(checked, a.payload, b.payload));
                (self.b.binary(wrapping, a.payload, b.payload), self.b.not(overflows))
            }
            None => self.exact_quotient(a.payload, b.payload),
        };
        let (a_is_int, b_is_int) = (a.has_type(&mut self.b, TypeSet::INT), b.has_type(&mut self.b, TypeSet::INT));
        let are_ints = self.b.and(a_is_int, b_is_int);
        let is_int = self.b.and(are_ints, is_exact);
        let (bits, [int_tag, float_tag]) =
            (self.b.unary(UnaryOp::FloatToBits, float), [Tag::Int, Tag::Float].map(|tag| self.b.int(tag as i64)));
        let (payload, tag) = (self.b.select(is_int, int, bits), self.b.select(is_int, int_tag, float_tag));
        let either = Val { types: TypeSet::NUMBER, payload, tag, known: Known::Nothing, holder: Holder::Itself };
        if results == TypeSet::INT || results == TypeSet::FLOAT {
            self.guard_type(either, results)
        } else {
            Some(either)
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

    pub fn checked(&mut self, op: CheckedOp, a: Value, b: Value) -> Value {
        let folded = self.b.constant(a).zip(self.b.constant(b)).and_then(|(a, b)| op.apply(a, b));
        if let Some(folded) = folded {
            return self.b.int(folded);
        }
        let exit = self.retry_exit();
        self.b.emit(Op::Checked(op, a, b, exit))
    }

    /// The quotient, and whether it is exact. The divisor is not zero.
    fn exact_quotient(&mut self, a: Value, b: Value) -> (Value, Value) {
        self.guard_that(IntCondition::NotEqual, b, -1);
        let quotient = self.b.binary(IntOp::Div, a, b);
        let product = self.b.binary(IntOp::Mul, quotient, b);
        (quotient, self.b.compare(IntCondition::Equal, product, a))
    }

    /// Guards that dividing by it cannot trap.
    pub fn guard_divisor(&mut self, divisor: Value) {
        let shifted = self.b.with(IntOp::Add, divisor, 1);
        let one = self.b.int(1);
        let is_safe = self.b.compare(IntCondition::Below, one, shifted);
        self.guard(is_safe);
    }

    fn operate_on_ints(&mut self, op: BinaryOp, a: Val, b: Val) -> Option<Val> {
        (a.is(TypeSet::INT) && b.is(TypeSet::INT)).then_some(())?;
        let op = match op {
            BinaryOp::BitAnd => IntOp::And,
            BinaryOp::BitOr => IntOp::Or,
            BinaryOp::BitXor => IntOp::Xor,
            BinaryOp::Mod => {
                if !self.has_bounds(B, Bounds::POSITIVE) {
                    self.guard_divisor(b.payload);
                }
                IntOp::Rem
            }
            BinaryOp::Shl | BinaryOp::Shr => {
                if !self.has_bounds(B, Bounds::SHIFT_COUNT) {
                    self.guard_that(IntCondition::Below, b.payload, i64::BITS);
                }
                if op == BinaryOp::Shl { IntOp::Shl } else { IntOp::ShrSigned }
            }
            _ => return None,
        };
        let result = self.b.binary(op, a.payload, b.payload);
        Some(self.int(result))
    }

    pub fn cast(&mut self) -> Option<()> {
        let (dst, value) = (self.destination()?, self.read(A)?);
        let result = match CastKind::decode(self.instr().x) {
            CastKind::Bool => self.truth(value).map(|truth| Val::bool(&mut self.b, truth))?,
            CastKind::Float => {
                self.number(value).map(|number| number.to_float(&mut self.b)).map(|float| self.float(float))?
            }
            CastKind::Int if value.is(TypeSet::FLOAT) => self.truncate(value.payload),
            CastKind::Int if value.types == TypeSet::NUMBER => {
                let (is_int, float) = (value.has_type(&mut self.b, TypeSet::INT), value.to_float(&mut self.b));
                let truncated = self.truncate(float).payload;
                let payload = self.b.select(is_int, value.payload, truncated);
                self.int(payload)
            }
            CastKind::Int => self.number(value)?,
            CastKind::String if value.is(TypeSet::INT) => self.text_of_int(value),
            CastKind::String if value.is(TypeSet::STRING) => self.moved(A, value),
            CastKind::Array if value.is(TypeSet::ARRAY) => self.moved(A, value),
            _ => return None,
        };
        self.finish(dst, result)
    }

    fn truncate(&mut self, float: Value) -> Val {
        let int = self.b.unary(UnaryOp::FloatToInt, float);
        self.guard_that(IntCondition::NotEqual, int, i64::MIN);
        self.int(int)
    }

    /// Makes the count of what a place holds tell the truth about whether it is shared.
    pub fn prepare_to_change(&mut self, place: Place) {
        match place {
            Place::Variable(slot) => self.isolate(slot),
            _ => self.own_borrowed(Holder::Heap),
        }
    }

    /// Stores a value of the type that the place holds, which has taken over the old value's count.
    pub fn replace_in_place(&mut self, place: Place, value: Val) {
        match place {
            Place::Variable(slot) => self.set(slot, value),
            Place::Heap(cell, _) => cell.store(&mut self.b, value, value.types),
            Place::Nowhere | Place::Temp(_) => unreachable!("only variables and cells are changed in place"),
        }
    }

    pub fn update(&mut self) -> Option<()> {
        let (dst, operand) = (self.destination()?, self.update_operand(B)?);
        let place = self.place(false)?;
        self.update_place(place, self.seen(A), operand, dst)
    }

    pub fn update_operand(&mut self, index: usize) -> Option<Val> {
        match UpdateOp::decode(self.instr().x) {
            UpdateOp::Concat => self.read_text(index),
            op if op.binary().is_none() => Some(self.int_constant(if op.is_increment() { 1 } else { -1 })),
            // The third operand has no profile, so it is guessed to be like what it changes.
            _ if !TypeSet::NUMBER.contains(self.expected(index))
                && !self.seen_result().types().is_empty()
                && !self.is_wary() =>
            {
                self.narrow_slot(self.input_slot(index)?, self.seen_result().types() & TypeSet::NUMBER)?;
                self.read_as(index, TypeSet::NUMBER)
            }
            _ => self.read_as(index, TypeSet::NUMBER),
        }
    }

    /// Keeps the type of what is on the heap, so that any type declared for it still holds.
    pub fn update_place(&mut self, place: Place, seen: Seen, operand: Val, dst: Place) -> Option<()> {
        let op = UpdateOp::decode(self.instr().x);
        let types =
            likely(seen, if let Place::Variable(slot) = place { self.state[slot].types } else { TypeSet::MIXED });
        if op == UpdateOp::Concat {
            (types == TypeSet::STRING).then_some(())?;
            let text = self.append_to(place, operand)?;
            let text = if matches!(dst, Place::Nowhere) { text.held_by(Holder::Forever) } else { self.owned(text) };
            return self.finish(dst, text);
        }
        let is_variable = matches!(place, Place::Variable(_));
        (types == TypeSet::INT || types == TypeSet::FLOAT || (is_variable && types == TypeSet::NUMBER)).then_some(())?;
        let old = self.contents(place, types)?;
        let new = self.operate(
            op.binary().unwrap_or(BinaryOp::Add),
            old,
            operand,
            if is_variable { TypeSet::NUMBER } else { types },
        )?;
        let new = if is_variable { new } else { self.guard_type(new, types)? };
        self.replace_in_place(place, new);
        self.finish(dst, if op.is_postfix() { old } else { new })
    }

    pub fn length(&mut self) -> Option<()> {
        let dst = self.destination()?;
        let value = self.read_as(A, if self.instr().op == Opcode::Count { TypeSet::ARRAY } else { TypeSet::STRING })?;
        let length = self.length_of(value);
        let length = self.int(length);
        self.finish(dst, length)
    }

    /// Of an array or a string.
    pub fn length_of(&mut self, value: Val) -> Value {
        let (offset, class) = if value.is(TypeSet::ARRAY) {
            (layout::ARRAY_LEN, memory::ARRAY)
        } else {
            (layout::STRING_LEN, memory::STRING)
        };
        self.b.load(Width::U32, value.payload, offset, class)
    }
}
