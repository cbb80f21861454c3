//! Truth, identity, and the order of numbers.

use jitlab_bytecode::TypeSet;
use jitlab_hir as hir;
use jitlab_hir::tags::sole_tag;
use jitlab_lir::{FloatCondition, IntCondition, IntOp, Value, Width};
use jitlab_runtime::{ObjectFlags, layout, number};

use super::Lowerer;
use super::builder::LirBuilder;
use super::strings::{first_byte, same_bytes};
use super::words::{WITHOUT_PAYLOAD, Words};
use crate::helpers::{self, memory};

impl Words {
    pub fn has_own_truth(self, b: &mut LirBuilder) -> Value {
        let is_object = self.has_type(b, TypeSet::OBJECT);
        let no = b.bool(false);
        let [decides] = b.either(is_object, false, [no], |b| {
            let flags = b.load(Width::U16, self.payload, layout::OBJECT_FLAGS, memory::ENGINE);
            let flag = b.with(IntOp::And, flags, ObjectFlags::OWN_TRUTH.bits());
            [b.is_not_zero(flag)]
        });
        decides
    }

    fn truth_by_helper(self, b: &mut LirBuilder) -> Value {
        let payload = self.bits(b);
        let truth = b.call(helpers::IS_TRUTHY, &[payload, self.tag]);
        b.is_not_zero(truth)
    }

    /// For a value of one type that is not all in its tag.
    fn truth_of_payload(self, b: &mut LirBuilder) -> Value {
        match self.types {
            TypeSet::INT => b.is_not_zero(self.payload),
            TypeSet::FLOAT => {
                let zero = b.float(0.0);
                b.compare_floats(FloatCondition::NotEqual, self.payload, zero)
            }
            TypeSet::ARRAY => {
                let length = self.length(b);
                b.is_not_zero(length)
            }
            TypeSet::STRING => {
                let length = self.length(b);
                let is_short = b.test(IntCondition::Equal, length, 1);
                let is_filled = b.is_not_zero(length);
                let [truth] = b.either(is_short, false, [is_filled], |b| {
                    let byte = first_byte(b, self);
                    [b.test(IntCondition::NotEqual, byte, b'0')]
                });
                truth
            }
            _ => self.truth_by_helper(b),
        }
    }
}

impl Lowerer<'_> {
    pub fn truth(&mut self, inst: hir::Value, asks_objects: bool) -> Value {
        let value = self.arg(inst, 0);
        let others = value.types - WITHOUT_PAYLOAD - TypeSet::OBJECT;
        if !others.is_empty() && sole_tag(others).is_none() {
            return value.truth_by_helper(&mut self.b);
        }
        let by_tag = value.has_type(&mut self.b, TypeSet::TRUE | TypeSet::OBJECT);
        let is_other = value.has_type(&mut self.b, others);
        let [truth] = self.b.either(is_other, false, [by_tag], |b| [value.narrowed(b, others).truth_of_payload(b)]);
        if !asks_objects {
            return truth;
        }
        let decides = value.has_own_truth(&mut self.b);
        let [truth] = self.b.either(decides, true, [truth], |b| [value.truth_by_helper(b)]);
        truth
    }

    pub fn compare_numbers(&mut self, inst: hir::Value, on_ints: IntCondition) -> Value {
        let [x, y] = [0, 1].map(|index| self.arg(inst, index));
        let on_floats = match on_ints {
            IntCondition::Less => FloatCondition::Less,
            IntCondition::LessOrEqual => FloatCondition::LessOrEqual,
            _ => FloatCondition::Equal,
        };
        let as_floats = |b: &mut LirBuilder| {
            let [x, y] = [x, y].map(|number| number.to_float(b));
            b.compare_floats(on_floats, x, y)
        };
        let are_ints = self.are_ints(x, y);
        self.b.choose(are_ints, false, |b| b.compare(on_ints, x.payload, y.payload), as_floats)
    }

    pub fn compare_scalars(&mut self, inst: hir::Value, condition: IntCondition) -> Value {
        let [x, y] = [0, 1].map(|index| self.arg(inst, index));
        let vm = self.vm;
        let by_helper = |b: &mut LirBuilder| {
            let [x_bits, y_bits] = [x, y].map(|value| value.bits(b));
            let order = b.call(
                if condition == IntCondition::Equal { helpers::DIFFER_LOOSELY } else { helpers::COMPARE_SCALARS },
                &[vm, x_bits, x.tag, y_bits, y.tag],
            );
            b.test(condition, order, 0)
        };
        // Beside a string that is not numeric, another string is equal only if its bytes are.
        let literals = self.literal_texts(inst);
        if condition == IntCondition::Equal && literals.into_iter().flatten().any(|text| number::parse(text).is_none())
        {
            let [is_x_text, is_y_text] = [x, y].map(|value| value.has_type(&mut self.b, TypeSet::STRING));
            let are_texts = self.b.and(is_x_text, is_y_text);
            return self.b.choose(are_texts, false, |b| same_bytes(b, [x, y], literals), by_helper);
        }
        let are_ints = self.are_ints(x, y);
        self.b.choose(are_ints, false, |b| b.compare(condition, x.payload, y.payload), by_helper)
    }

    pub fn identical(&mut self, inst: hir::Value) -> Value {
        let [x, y] = [0, 1].map(|index| self.arg(inst, index));
        let shared = x.types & y.types;
        if shared.is_empty() {
            return self.b.bool(false);
        }
        if x.is(TypeSet::FLOAT) && y.is(TypeSet::FLOAT) {
            return self.b.compare_floats(FloatCondition::Equal, x.payload, y.payload);
        }
        let same_tag = match (sole_tag(x.types), sole_tag(y.types)) {
            (_, Some(_)) => x.has_type(&mut self.b, y.types),
            (Some(_), _) => y.has_type(&mut self.b, x.types),
            _ => {
                let are_equal = self.b.compare(IntCondition::Equal, x.tag, y.tag);
                self.b.type_test(are_equal)
            }
        };
        let with_payload = shared - WITHOUT_PAYLOAD;
        if with_payload.is_empty() {
            return same_tag;
        }
        let is_by_bits = (TypeSet::INT | TypeSet::OBJECT).contains(with_payload);
        if !is_by_bits && with_payload != TypeSet::STRING {
            let [x_bits, y_bits] = [x, y].map(|value| value.bits(&mut self.b));
            let same = self.b.call(helpers::ARE_IDENTICAL, &[x_bits, x.tag, y_bits, y.tag]);
            return self.b.is_not_zero(same);
        }
        let literals = self.literal_texts(inst);
        let has_payload = x.narrowed(&mut self.b, shared).has_type(&mut self.b, with_payload);
        let must_look = self.b.and(same_tag, has_payload);
        let otherwise = if shared == with_payload { self.b.bool(false) } else { same_tag };
        let [same] = self.b.either(must_look, false, [otherwise], |b| {
            [if is_by_bits {
                b.compare(IntCondition::Equal, x.payload, y.payload)
            } else {
                same_bytes(b, [x, y], literals)
            }]
        });
        same
    }
}
