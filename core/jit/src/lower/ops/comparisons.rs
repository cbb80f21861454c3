//! Conditions: truth, comparisons and type tests, as values and as branches.

use jitlab_bytecode::{Comparison, Opcode, TypeSet};
use jitlab_lir::{FloatCondition, IntCondition, IntOp, UnaryOp, Value, Width};
use jitlab_runtime::{ObjectFlags, layout, number};
use jitlab_vm::Str;
use jitlab_vm::code::op::ClassOperand;

use crate::helpers;
use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::lower::state::Val;
use crate::lower::state::guards::words_of;
use crate::lower::state::operands::{A, B};
use crate::tags::sole_tag;

/// An `instanceof` that has seen more classes than this tests the class itself, rather than guarding for each.
const MAX_INSTANCE_CASES: usize = 2;
const NULL_OR_BOOL: TypeSet = TypeSet::NULL.union(TypeSet::BOOL);

impl Lowerer<'_> {
    pub fn predicate(&mut self) -> Option<()> {
        let dst = self.destination()?;
        let condition = self.condition()?;
        let result = Val::bool(&mut self.b, condition);
        self.finish(dst, result)
    }

    pub fn branch(&mut self) -> Option<()> {
        let (condition, tested) = (self.condition()?, self.input_slot(A).filter(|_| !self.is_temp(A)));
        self.consume_operands();
        let mut if_false = TypeSet::TRUE.complement();
        if_false.set(TypeSet::OBJECT, self.is_wary());
        let if_true = NULL_OR_BOOL.complement() | TypeSet::TRUE;
        let (when_taken, otherwise) = match self.instr().op {
            Opcode::JumpIfType => (self.tested_types(), self.tested_types().complement()),
            Opcode::JumpIfTrue => (if_true, if_false),
            Opcode::JumpIfFalse => (if_false, if_true),
            _ => (TypeSet::all(), TypeSet::all()),
        };
        self.jump_if(condition, |this| this.learn(tested, when_taken));
        if self.is_open {
            self.learn(tested, otherwise);
        }
        Some(())
    }

    /// Records what a branch has shown about an operand, unless it was read through a reference.
    fn learn(&mut self, slot: Option<u32>, types: TypeSet) {
        if let Some(slot) = slot.filter(|&slot| !self.state[slot].types.contains(TypeSet::REF)) {
            self.learn_of_slot(slot, types);
        }
    }

    pub fn learn_of_slot(&mut self, slot: u32, types: TypeSet) {
        if let Some(value) = self.state[slot].value().filter(|value| value.types.intersects(types)) {
            let value = value.narrowed(&mut self.b, types);
            let slot = &mut self.state[slot];
            (slot.types, slot.words, slot.holder) = (value.types, Some((value.payload, value.tag)), value.holder);
        }
    }

    fn tested_types(&self) -> TypeSet {
        TypeSet::from_bits_retain(self.instr().x as u16)
    }

    fn condition(&mut self) -> Option<Value> {
        let op = self.instr().op;
        let holds = match op {
            Opcode::JumpIfTrue | Opcode::JumpIfFalse | Opcode::Not => {
                self.read(A).and_then(|value| self.truth(value))?
            }
            Opcode::TypeIs | Opcode::JumpIfType => self.read_to_test(self.tested_types(), TypeSet::MIXED)?,
            Opcode::Isset => self.read_to_test(TypeSet::MIXED - TypeSet::NULL, TypeSet::MIXED | TypeSet::UNDEF)?,
            Opcode::InstanceOf => self.instance_of()?,
            _ => self.comparison()?,
        };
        Some(if matches!(op, Opcode::JumpIfFalse | Opcode::Not | Opcode::JumpUnlessCompare) {
            self.b.not(holds)
        } else {
            holds
        })
    }

    fn read_to_test(&mut self, types: TypeSet, allowed: TypeSet) -> Option<Value> {
        // The test itself tells the types apart, so guessing them first would only add exits.
        let value = match self.input_slot(A).filter(|&slot| allowed.contains(self.state[slot].types)) {
            Some(slot) => self.value_in(slot),
            None => self.read_as(A, allowed)?,
        };
        Some(value.has_type(&mut self.b, types))
    }

    pub fn truth(&mut self, value: Val) -> Option<Value> {
        let by_tag = self.truth_of_bool_or_object(value);
        let others = value.types - NULL_OR_BOOL - TypeSet::OBJECT;
        if others.is_empty() {
            return Some(by_tag);
        }
        if others == TypeSet::FLOAT && value.is(others) {
            // Turning NaN into a boolean warns.
            let (is_number, zero) =
                (self.b.compare_floats(FloatCondition::Equal, value.payload, value.payload), self.b.float(0.0));
            self.guard(is_number);
            return Some(self.b.compare_floats(FloatCondition::NotEqual, value.payload, zero));
        }
        if !(others == TypeSet::INT || others == TypeSet::ARRAY || others == TypeSet::STRING) {
            // Only a float can warn.
            (!others.contains(TypeSet::FLOAT)).then_some(())?;
            let truth = self.b.call(helpers::IS_TRUTHY, &[value.payload, value.tag]);
            return Some(self.b.test(IntCondition::NotEqual, truth, 0));
        }
        let is_other = value.has_type(&mut self.b, others);
        let [truth] = self.b.either(is_other, false, [by_tag], |b| {
            if others != TypeSet::STRING {
                let amount = if others == TypeSet::INT {
                    value.payload
                } else {
                    b.load(Width::U32, value.payload, layout::ARRAY_LEN, memory::ARRAY)
                };
                return [b.test(IntCondition::NotEqual, amount, 0)];
            }
            let length = b.load(Width::U32, value.payload, layout::STRING_LEN, memory::STRING);
            let (is_short, is_filled) =
                (b.test(IntCondition::Equal, length, 1), b.test(IntCondition::NotEqual, length, 0));
            b.either(is_short, false, [is_filled], |b| {
                let byte = b.load(Width::U8, value.payload, layout::STRING_BYTES, memory::STRING);
                [b.test(IntCondition::NotEqual, byte, b'0')]
            })
        });
        Some(truth)
    }

    /// False for any other type. An object is taken to be true, until one whose class decides has come here.
    fn truth_of_bool_or_object(&mut self, value: Val) -> Value {
        let by_tag = value.has_type(&mut self.b, TypeSet::TRUE | TypeSet::OBJECT);
        let may_decide = value.known.class().is_none_or(|class| class.handlers().scalar.is_some());
        if !may_decide || !value.types.contains(TypeSet::OBJECT) {
            return by_tag;
        }
        let exit = (!self.is_wary()).then(|| self.retry_exit());
        let is_object = value.has_type(&mut self.b, TypeSet::OBJECT);
        let [truth] = self.b.either(is_object, false, [by_tag], |b| {
            let flags = b.load(Width::U16, value.payload, layout::OBJECT_FLAGS, memory::ENGINE);
            let own_truth = b.with(IntOp::And, flags, ObjectFlags::OWN_TRUTH.bits());
            let (decides, yes) = (b.test(IntCondition::NotEqual, own_truth, 0), b.bool(true));
            if let Some(exit) = exit {
                b.guard(decides, false, exit);
                return [yes];
            }
            b.either(decides, true, [yes], |b| {
                let truth = b.call(helpers::IS_TRUTHY, &[value.payload, value.tag]);
                [b.test(IntCondition::NotEqual, truth, 0)]
            })
        });
        truth
    }

    fn instance_of(&mut self) -> Option<Value> {
        let mut value = self.read(A)?;
        let operand = Some(self.op().class_operand()).filter(|&operand| operand != ClassOperand::Computed)?;
        if !value.types.contains(TypeSet::OBJECT) {
            return Some(self.b.bool(false));
        }
        let cases = self.cached_cases(self.op().instance_tests()?, value);
        let cases = cases.filter(|cases| cases.len() <= MAX_INSTANCE_CASES && !self.is_wary());
        let Some(cases) = cases else {
            let target = match operand {
                ClassOperand::Named(name) => self.load_declared(name),
                ClassOperand::Scope => self.b.address(self.function().scope?.address()),
                _ => return None,
            };
            let (is_object, no) = (value.has_type(&mut self.b, TypeSet::OBJECT), self.b.bool(false));
            let [is_instance] = self.b.either(is_object, false, [no], |b| {
                let class = value.class(b);
                let is_instance = b.call(helpers::IS_INSTANCE, &[class, target]);
                [b.test(IntCondition::NotEqual, is_instance, 0)]
            });
            return Some(is_instance);
        };
        if value.is(TypeSet::OBJECT) {
            let answer = self.guard_class(&mut value, &cases);
            return Some(self.b.test(IntCondition::Equal, answer, 1));
        }
        // Otherwise the class may be loaded only on the path where there is one.
        let is_object = value.has_type(&mut self.b, TypeSet::OBJECT);
        let no_class = self.b.int(0);
        let [class] = self.b.either(is_object, false, [no_class], |b| [value.class(b)]);
        let answer = self.guard_among(class, &[words_of(&cases), vec![(0, 0)]].concat());
        Some(self.b.test(IntCondition::Equal, answer, 1))
    }

    fn comparison(&mut self) -> Option<Value> {
        let (comparison, a, b) = (Comparison::decode(self.instr().x), self.read(A)?, self.read(B)?);
        let holds = match comparison {
            Comparison::Identical | Comparison::NotIdentical => self.identical(a, b)?,
            _ if a.is(TypeSet::NUMBER) && b.is(TypeSet::NUMBER) => self.compare_numbers(comparison, a, b),
            _ if a.is(TypeSet::STRING) && b.is(TypeSet::STRING) => self.compare_strings(comparison, a, b),
            Comparison::Equal | Comparison::NotEqual if a.is(TypeSet::BOOL) || b.is(TypeSet::BOOL) => {
                let [a, b] = [self.truth(a)?, self.truth(b)?].map(|truth| self.b.unary(UnaryOp::BoolToInt, truth));
                self.b.compare(IntCondition::Equal, a, b)
            }
            _ => return None,
        };
        Some(if matches!(comparison, Comparison::NotEqual | Comparison::NotIdentical) {
            self.b.not(holds)
        } else {
            holds
        })
    }

    /// `NotEqual` is tested as `Equal`, here and for strings.
    fn compare_numbers(&mut self, comparison: Comparison, a: Val, b: Val) -> Value {
        let (on_ints, on_floats) = match comparison {
            Comparison::Less => (IntCondition::Less, FloatCondition::Less),
            Comparison::LessOrEqual => (IntCondition::LessOrEqual, FloatCondition::LessOrEqual),
            _ => (IntCondition::Equal, FloatCondition::Equal),
        };
        let (a_is_int, b_is_int) = (a.has_type(&mut self.b, TypeSet::INT), b.has_type(&mut self.b, TypeSet::INT));
        let are_ints = self.b.and(a_is_int, b_is_int);
        let as_ints = |builder: &mut crate::lower::Builder| builder.compare(on_ints, a.payload, b.payload);
        let as_floats = |builder: &mut crate::lower::Builder| {
            let (x, y) = (a.to_float(builder), b.to_float(builder));
            builder.compare_floats(on_floats, x, y)
        };
        match self.b.constant(are_ints) {
            Some(0) => as_floats(&mut self.b),
            Some(_) => as_ints(&mut self.b),
            None => self.b.choose(are_ints, false, as_ints, as_floats),
        }
    }

    fn literal_text(&self, index: usize) -> Option<&'static Str> {
        self.op().literal(index)?.as_str()
    }

    fn compare_strings(&mut self, comparison: Comparison, a: Val, b: Val) -> Value {
        // Beside a string that is not numeric, every string compares by its bytes.
        let plain =
            [A, B].into_iter().find_map(|index| self.literal_text(index).filter(|text| number::parse(text).is_none()));
        let condition = match comparison {
            Comparison::Less => IntCondition::Less,
            Comparison::LessOrEqual => IntCondition::LessOrEqual,
            _ if plain.is_some() => return self.same_bytes(a, b),
            _ => IntCondition::Equal,
        };
        if plain.is_some_and(|text| text.len() == 1) {
            let [a, b] = [(A, a), (B, b)].map(|(index, text)| self.rank_beside_one_byte(index, text));
            return self.b.compare(condition, a, b);
        }
        let order = self.b.call(helpers::COMPARE_STRINGS, &[a.payload, b.payload]);
        self.b.test(condition, order, 0)
    }

    /// A number that orders a string rightly against any string of one byte.
    fn rank_beside_one_byte(&mut self, index: usize, text: Val) -> Value {
        if let Some([byte]) = self.literal_text(index).map(|text| &text[..]) {
            return self.b.int(2 * i64::from(*byte));
        }
        let (length, empty) = (self.length_of(text), self.b.int(-1));
        let is_filled = self.b.test(IntCondition::NotEqual, length, 0);
        let [rank] = self.b.either(is_filled, false, [empty], |b| {
            let (byte, is_longer) = (
                b.load(Width::U8, text.payload, layout::STRING_BYTES, memory::STRING),
                b.test(IntCondition::NotEqual, length, 1),
            );
            let (doubled, extra) = (b.with(IntOp::Shl, byte, 1), b.unary(UnaryOp::BoolToInt, is_longer));
            [b.binary(IntOp::Add, doubled, extra)]
        });
        rank
    }

    /// Both operands are strings on this path.
    fn same_bytes(&mut self, a: Val, b: Val) -> Value {
        let (literal, other) = self.literal_text(B).map_or((self.literal_text(A), b), |text| (Some(text), a));
        same_bytes(&mut self.b, other, if other.payload == a.payload { b } else { a }, literal)
    }

    fn identical(&mut self, a: Val, b: Val) -> Option<Value> {
        let shared = a.types & b.types;
        if shared.is_empty() {
            return Some(self.b.bool(false));
        }
        if a.is(TypeSet::FLOAT) && b.is(TypeSet::FLOAT) {
            return Some(self.b.compare_floats(FloatCondition::Equal, a.payload, b.payload));
        }
        let same_tag = match (sole_tag(a.types), sole_tag(b.types)) {
            (_, Some(_)) => a.has_type(&mut self.b, b.types),
            (Some(_), _) => b.has_type(&mut self.b, a.types),
            _ => self.b.compare(IntCondition::Equal, a.tag, b.tag),
        };
        let with_payload = shared - NULL_OR_BOOL;
        if with_payload.is_empty() {
            return Some(same_tag);
        }
        let is_by_bits = (TypeSet::INT | TypeSet::OBJECT).contains(with_payload);
        if !is_by_bits && with_payload != TypeSet::STRING {
            let [x, y] = [a, b].map(|value| value.bits(&mut self.b));
            let same = self.b.call(helpers::ARE_IDENTICAL, &[x, a.tag, y, b.tag]);
            return Some(self.b.test(IntCondition::NotEqual, same, 0));
        }
        let (literal, has_payload) =
            (self.literal_text(B), a.narrowed(&mut self.b, shared).has_type(&mut self.b, with_payload));
        let must_look = self.b.and(same_tag, has_payload);
        let otherwise = if shared == with_payload { self.b.bool(false) } else { same_tag };
        let [same] = self.b.either(must_look, false, [otherwise], |builder| {
            [if is_by_bits {
                builder.compare(IntCondition::Equal, a.payload, b.payload)
            } else {
                same_bytes(builder, a, b, literal)
            }]
        });
        Some(same)
    }

    pub fn spaceship(&mut self) -> Option<()> {
        let (dst, a, b) = (self.destination()?, self.read_as(A, TypeSet::NUMBER)?, self.read_as(B, TypeSet::NUMBER)?);
        let [is_less, is_at_most] = [Comparison::Less, Comparison::LessOrEqual].map(|comparison| {
            let holds = self.compare_numbers(comparison, a, b);
            self.b.unary(UnaryOp::BoolToInt, holds)
        });
        let (one, both) = (self.b.int(1), self.b.binary(IntOp::Add, is_less, is_at_most));
        let order = self.b.binary(IntOp::Sub, one, both);
        let order = self.int(order);
        self.finish(dst, order)
    }
}

/// `literal` is the text of `other`, if that is known.
fn same_bytes(b: &mut crate::lower::Builder, text: Val, other: Val, literal: Option<&Str>) -> Value {
    let length = b.load(Width::U32, text.payload, layout::STRING_LEN, memory::STRING);
    let other_length = match literal {
        Some(literal) => b.int(literal.len() as i64),
        None => b.load(Width::U32, other.payload, layout::STRING_LEN, memory::STRING),
    };
    let (same_length, no, yes) = (b.compare(IntCondition::Equal, length, other_length), b.bool(false), b.bool(true));
    let [same] = b.either(same_length, false, [no], |b| match literal.map(|literal| &literal[..]) {
        Some([]) => [yes],
        Some([byte]) => {
            let first = b.load(Width::U8, text.payload, layout::STRING_BYTES, memory::STRING);
            [b.test(IntCondition::Equal, first, *byte)]
        }
        _ => {
            let are_apart = b.compare(IntCondition::NotEqual, text.payload, other.payload);
            b.either(are_apart, false, [yes], |b| {
                let same = b.call(helpers::SAME_BYTES, &[text.payload, other.payload]);
                [b.test(IntCondition::NotEqual, same, 0)]
            })
        }
    });
    same
}
