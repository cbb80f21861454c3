//! Built-ins that become a few instructions when their arguments have the usual types.

use jitlab_bytecode::{THIS_SLOT, TypeSet};
use jitlab_hir::{Check, Op, Value};
use jitlab_lir::{CheckedOp, FloatCondition, IntCondition, IntOp, UnaryOp};
use jitlab_vm::builtin::Intrinsic;
use jitlab_vm::{Function, Tag};

use super::CLOSURE_SLOT;
use crate::Optimizations;
use crate::build::Builder;
use crate::build::ops::arrays::element_at;
use crate::build::state::{Holder, Val};

impl Builder<'_> {
    /// Tells whether it has replaced the call.
    pub fn try_intrinsic(&mut self, callee: &Function, window: u32) -> bool {
        let is_allowed = self.may(Optimizations::INTRINSICS) && callee.scope.is_none();
        let Some(intrinsic) = callee.builtin().and_then(|builtin| builtin.intrinsic).filter(|_| is_allowed) else {
            return false;
        };
        let arguments: Vec<Val> = self.arguments(window).map(|slot| self.value_in(slot)).collect();
        let Some(result) = self.evaluate(intrinsic, &arguments) else { return false };
        for slot in self.arguments(window).chain([window + THIS_SLOT, window + CLOSURE_SLOT]) {
            self.clear(slot);
        }
        // The only counted result is a string of one byte.
        self.set(window, self.val(result).held_by(Holder::Forever));
        true
    }

    fn evaluate(&mut self, intrinsic: Intrinsic, arguments: &[Val]) -> Option<Value> {
        let are = |types| arguments.iter().all(|argument| argument.is(types));
        Some(match (intrinsic, arguments) {
            (Intrinsic::DoNothing, _) => self.hir.bare(Tag::Null),
            (Intrinsic::TypeIs(types), &[value]) => {
                let holds = self.has_type(value, types);
                self.emit(Op::FromBool, &[holds])
            }
            (Intrinsic::Sqrt, &[number]) if are(TypeSet::NUMBER) => self.math(UnaryOp::Sqrt, number),
            (Intrinsic::Floor, &[number]) if are(TypeSet::NUMBER) => self.math(UnaryOp::Floor, number),
            (Intrinsic::Ceil, &[number]) if are(TypeSet::NUMBER) => self.math(UnaryOp::Ceil, number),
            (Intrinsic::Abs, &[float]) if are(TypeSet::FLOAT) => self.math(UnaryOp::Abs, float),
            (Intrinsic::Abs, &[int]) if are(TypeSet::INT) => {
                let zero = self.hir.int(0);
                let is_negative = self.compare(IntCondition::Less, int.value, zero);
                let negated = self.emit_checked(Op::Checked(CheckedOp::Sub), &[zero, int.value]);
                self.emit(Op::Select, &[is_negative, negated, int.value])
            }
            (Intrinsic::Min | Intrinsic::Max, &[a, b]) if are(TypeSet::FLOAT) || are(TypeSet::INT) => {
                let takes_first = match (intrinsic, are(TypeSet::INT)) {
                    (Intrinsic::Min, true) => self.compare(IntCondition::Less, a.value, b.value),
                    (_, true) => self.compare(IntCondition::LessOrEqual, b.value, a.value),
                    (Intrinsic::Min, _) => self.emit(Op::CompareFloats(FloatCondition::Less), &[a.value, b.value]),
                    _ => self.emit(Op::CompareFloats(FloatCondition::LessOrEqual), &[b.value, a.value]),
                };
                self.emit(Op::Select, &[takes_first, a.value, b.value])
            }
            (Intrinsic::IntDiv, &[a, b]) if are(TypeSet::INT) => {
                self.guard_divisor(b.value);
                self.emit(Op::Int(IntOp::Div), &[a.value, b.value])
            }
            (Intrinsic::ArrayKeyExists, &[key, array])
                if key.is(TypeSet::INT | TypeSet::STRING) && array.is(TypeSet::ARRAY) =>
            {
                let element = self.emit(Op::Find { expects_row: false }, &[array.value, key.value]);
                let content = self.load(element_at(element), TypeSet::VARIABLE);
                let exists = self.has_type(content, TypeSet::UNDEF.complement());
                self.emit(Op::FromBool, &[exists])
            }
            (Intrinsic::Count, &[array]) if are(TypeSet::ARRAY) => self.emit(Op::Length, &[array.value]),
            (Intrinsic::Strlen, &[text]) if are(TypeSet::STRING) => self.emit(Op::Length, &[text.value]),
            (Intrinsic::Chr, &[code]) if are(TypeSet::INT) => {
                self.guard_that(Check::Operand, IntCondition::BelowOrEqual, code.value, u8::MAX.into());
                self.emit(Op::StringOfByte, &[code.value])
            }
            (Intrinsic::Ord, &[text]) if are(TypeSet::STRING) => {
                let length = self.emit(Op::Length, &[text.value]);
                self.guard_that(Check::Operand, IntCondition::Equal, length, 1);
                let first = self.hir.int(0);
                self.emit(Op::ByteAt, &[text.value, first])
            }
            _ => return None,
        })
    }

    fn math(&mut self, op: UnaryOp, number: Val) -> Value {
        let float = self.emit(Op::ToFloat, &[number.value]);
        self.emit(Op::Math(op), &[float])
    }
}
