//! Built-ins that become a few instructions when their arguments have the usual types.

use std::ops::Range;

use jitlab_bytecode::{THIS_SLOT, TypeSet};
use jitlab_lir::{CheckedOp, FloatCondition, IntCondition, IntOp, UnaryOp, Width};
use jitlab_runtime::layout;
use jitlab_vm::builtin::Intrinsic;
use jitlab_vm::{Function, Tag};

use super::CLOSURE_SLOT;
use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::lower::state::Val;

impl Lowerer<'_> {
    pub fn intrinsic(&mut self, callee: &Function, window: u32, arguments: Range<u32>) -> Option<()> {
        self.may(crate::Optimizations::INTRINSICS).then_some(())?;
        (callee.scope.is_none() && self.b.constant(self.state[window].words?.0).is_some()).then_some(())?;
        let values: Vec<Val> = arguments.clone().map(|slot| self.value_in(slot)).collect();
        let result = self.evaluate(callee.builtin()?.intrinsic?, &values)?;
        for slot in arguments.chain([window + THIS_SLOT, window + CLOSURE_SLOT]) {
            self.clear(slot);
        }
        self.set(window, result);
        Some(())
    }

    fn evaluate(&mut self, intrinsic: Intrinsic, arguments: &[Val]) -> Option<Val> {
        let are = |types| arguments.iter().all(|argument| argument.is(types));
        let int = match (intrinsic, arguments) {
            (Intrinsic::DoNothing, _) => return Some(Val::bare(&mut self.b, Tag::Null)),
            (Intrinsic::TypeIs(types), [value]) => {
                let holds = value.has_type(&mut self.b, types);
                return Some(Val::bool(&mut self.b, holds));
            }
            (Intrinsic::Sqrt, &[number]) if are(TypeSet::NUMBER) => return Some(self.on_float(UnaryOp::Sqrt, number)),
            (Intrinsic::Floor, &[number]) if are(TypeSet::NUMBER) => {
                return Some(self.on_float(UnaryOp::Floor, number));
            }
            (Intrinsic::Ceil, &[number]) if are(TypeSet::NUMBER) => return Some(self.on_float(UnaryOp::Ceil, number)),
            (Intrinsic::Abs, &[float]) if are(TypeSet::FLOAT) => return Some(self.on_float(UnaryOp::Abs, float)),
            (Intrinsic::Min | Intrinsic::Max, &[a, b]) if are(TypeSet::FLOAT) => {
                let takes_first = match intrinsic {
                    Intrinsic::Min => self.b.compare_floats(FloatCondition::Less, a.payload, b.payload),
                    _ => self.b.compare_floats(FloatCondition::LessOrEqual, b.payload, a.payload),
                };
                let result = self.b.select(takes_first, a.payload, b.payload);
                return Some(self.float(result));
            }
            (Intrinsic::ArrayKeyExists, &[key, array])
                if key.is(TypeSet::INT | TypeSet::STRING) && array.is(TypeSet::ARRAY) =>
            {
                let element = self.find_anywhere(array, key);
                let exists = self.b.test(IntCondition::NotEqual, element, crate::helpers::missing() as i64);
                return Some(Val::bool(&mut self.b, exists));
            }
            (Intrinsic::Chr, &[code]) if are(TypeSet::INT) => {
                self.guard_that(IntCondition::BelowOrEqual, code.payload, u8::MAX);
                return Some(self.string_of_byte(code.payload));
            }
            (Intrinsic::Min | Intrinsic::Max, &[a, b]) if are(TypeSet::INT) => {
                let is_less = self.b.compare(IntCondition::Less, a.payload, b.payload);
                if intrinsic == Intrinsic::Min {
                    self.b.select(is_less, a.payload, b.payload)
                } else {
                    self.b.select(is_less, b.payload, a.payload)
                }
            }
            (Intrinsic::Abs, &[int]) if are(TypeSet::INT) => {
                let (zero, is_negative) = (self.b.int(0), self.b.test(IntCondition::Less, int.payload, 0));
                let negated = self.checked(CheckedOp::Sub, zero, int.payload);
                self.b.select(is_negative, negated, int.payload)
            }
            (Intrinsic::IntDiv, &[a, b]) if are(TypeSet::INT) => {
                self.guard_divisor(b.payload);
                self.b.binary(IntOp::Div, a.payload, b.payload)
            }
            (Intrinsic::Count, &[array]) if are(TypeSet::ARRAY) => self.length_of(array),
            (Intrinsic::Strlen, &[text]) if are(TypeSet::STRING) => self.length_of(text),
            (Intrinsic::Ord, &[text]) if are(TypeSet::STRING) => {
                let length = self.length_of(text);
                self.guard_that(IntCondition::Equal, length, 1);
                self.b.load(Width::U8, text.payload, layout::STRING_BYTES, memory::STRING)
            }
            _ => return None,
        };
        Some(self.int(int))
    }

    fn on_float(&mut self, op: UnaryOp, number: Val) -> Val {
        let float = number.to_float(&mut self.b);
        let result = self.b.unary(op, float);
        self.float(result)
    }
}
