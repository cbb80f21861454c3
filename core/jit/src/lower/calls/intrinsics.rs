//! Built-ins that become a few instructions when their arguments have the usual types.

use std::ops::Range;

use jitlab_bytecode::{THIS_SLOT, TypeSet};
use jitlab_lir::{CheckedOp, FloatCondition, IntCondition, IntOp, UnaryOp, Width};
use jitlab_runtime::layout;
use jitlab_vm::{Function, Tag};

use super::CLOSURE_SLOT;
use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::lower::state::Val;

/// The intrinsics whose built-in would otherwise need a frame.
pub const NAMES: [&str; 8] = ["__construct", "array_key_exists", "chr", "count", "intdiv", "max", "min", "ord"];

impl Lowerer<'_> {
    pub fn intrinsic(&mut self, callee: &Function, window: u32, arguments: Range<u32>) -> Option<()> {
        self.may(crate::Optimizations::INTRINSICS).then_some(())?;
        (callee.scope.is_none() && self.b.constant(self.state[window].words?.0).is_some()).then_some(())?;
        let values: Vec<Val> = arguments.clone().map(|slot| self.value_in(slot)).collect();
        let result = self.evaluate(callee.builtin()?.name, &values)?;
        for slot in arguments.chain([window + THIS_SLOT, window + CLOSURE_SLOT]) {
            self.clear(slot);
        }
        self.set(window, result);
        Some(())
    }

    fn evaluate(&mut self, name: &str, arguments: &[Val]) -> Option<Val> {
        let are = |types| arguments.iter().all(|argument| argument.is(types));
        if let (Some(types), [value]) = (tested_types(name), arguments) {
            let holds = value.has_type(&mut self.b, types);
            return Some(Val::bool(&mut self.b, holds));
        }
        let int = match (name, arguments) {
            // What `new` calls for a class without a constructor.
            ("__construct", _) => return Some(Val::bare(&mut self.b, Tag::Null)),
            ("sqrt" | "floor" | "ceil" | "abs", &[number])
                if number.is(TypeSet::FLOAT) || (name != "abs" && are(TypeSet::NUMBER)) =>
            {
                let op = [
                    ("sqrt", UnaryOp::Sqrt),
                    ("floor", UnaryOp::Floor),
                    ("ceil", UnaryOp::Ceil),
                    ("abs", UnaryOp::Abs),
                ]
                .into_iter()
                .find(|entry| entry.0 == name)?
                .1;
                let float = number.to_float(&mut self.b);
                let result = self.b.unary(op, float);
                return Some(self.float(result));
            }
            ("min" | "max", &[a, b]) if are(TypeSet::FLOAT) => {
                let takes_first = match name {
                    "min" => self.b.compare_floats(FloatCondition::Less, a.payload, b.payload),
                    _ => self.b.compare_floats(FloatCondition::LessOrEqual, b.payload, a.payload),
                };
                let result = self.b.select(takes_first, a.payload, b.payload);
                return Some(self.float(result));
            }
            ("array_key_exists", &[key, array])
                if key.is(TypeSet::INT | TypeSet::STRING) && array.is(TypeSet::ARRAY) =>
            {
                let element = self.find_anywhere(array, key);
                let exists = self.b.test(IntCondition::NotEqual, element, crate::lower::helpers::missing() as i64);
                return Some(Val::bool(&mut self.b, exists));
            }
            ("chr", &[code]) if are(TypeSet::INT) => {
                self.guard_that(IntCondition::BelowOrEqual, code.payload, u8::MAX);
                return Some(self.string_of_byte(code.payload));
            }
            ("min" | "max", &[a, b]) if are(TypeSet::INT) => {
                let is_less = self.b.compare(IntCondition::Less, a.payload, b.payload);
                if name == "min" {
                    self.b.select(is_less, a.payload, b.payload)
                } else {
                    self.b.select(is_less, b.payload, a.payload)
                }
            }
            ("abs", &[int]) if are(TypeSet::INT) => {
                let (zero, is_negative) = (self.b.int(0), self.b.test(IntCondition::Less, int.payload, 0));
                let negated = self.checked(CheckedOp::Sub, zero, int.payload);
                self.b.select(is_negative, negated, int.payload)
            }
            ("intdiv", &[a, b]) if are(TypeSet::INT) => {
                self.guard_divisor(b.payload);
                self.b.binary(IntOp::Div, a.payload, b.payload)
            }
            ("count", &[array]) if are(TypeSet::ARRAY) => self.length_of(array),
            ("strlen", &[text]) if are(TypeSet::STRING) => self.length_of(text),
            ("ord", &[text]) if are(TypeSet::STRING) => {
                let length = self.length_of(text);
                self.guard_that(IntCondition::Equal, length, 1);
                self.b.load(Width::U8, text.payload, layout::STRING_BYTES, memory::STRING)
            }
            _ => return None,
        };
        Some(self.int(int))
    }
}

fn tested_types(name: &str) -> Option<TypeSet> {
    Some(match name {
        "is_null" => TypeSet::NULL,
        "is_bool" => TypeSet::BOOL,
        "is_int" => TypeSet::INT,
        "is_float" => TypeSet::FLOAT,
        "is_string" => TypeSet::STRING,
        "is_array" => TypeSet::ARRAY,
        "is_object" => TypeSet::OBJECT,
        "is_scalar" => TypeSet::SCALAR,
        _ => return None,
    })
}
