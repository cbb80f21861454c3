//! Conditions: truth, comparisons and type tests, as values and as branches.

use jitlab_bytecode::{Comparison, Opcode, TypeSet};
use jitlab_hir::{Check, Op, Refusal, Value};
use jitlab_lir::{FloatCondition, IntCondition, IntOp};
use jitlab_vm::code::op::ClassOperand;

use crate::build::state::Val;
use crate::build::state::operands::{A, B};
use crate::build::{Attempt, Builder, require};

/// An `instanceof` that has seen more classes than this tests the class itself, rather than guarding for each.
const MAX_INSTANCE_CASES: usize = 2;

const SCALARS: TypeSet = TypeSet::NULL.union(TypeSet::BOOL).union(TypeSet::NUMBER).union(TypeSet::STRING);

/// Beside null, a string is compared as text. The truth of a float has a guard, which needs it to be nothing else.
fn is_compared_by_truth(value: Val, other: Val) -> bool {
    let has_plain_truth = other.is(TypeSet::FLOAT) || !other.types.contains(TypeSet::FLOAT);
    has_plain_truth && (value.is(TypeSet::BOOL) || (value.is(TypeSet::NULL) && !other.types.contains(TypeSet::STRING)))
}

impl Builder<'_> {
    pub fn predicate(&mut self) -> Attempt {
        let dst = self.destination()?;
        let condition = self.condition()?;
        let result = self.compute(Op::FromBool, &[condition]);
        self.finish(dst, result)
    }

    pub fn branch(&mut self) -> Attempt {
        let condition = self.condition()?;
        let tested = self.input_slot(A).filter(|_| !self.is_temp(A));
        self.consume_operands();
        let if_true = (TypeSet::NULL | TypeSet::FALSE).complement();
        let mut if_false = TypeSet::TRUE.complement();
        if_false.set(TypeSet::OBJECT, self.has_deoptimized());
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
        Ok(())
    }

    /// Records what a branch has shown about an operand, unless it was read through a reference.
    fn learn(&mut self, slot: Option<u32>, types: TypeSet) {
        if let Some(slot) = slot.filter(|&slot| !self.state[slot].types.contains(TypeSet::REF)) {
            self.learn_of_slot(slot, types);
        }
    }

    pub fn learn_of_slot(&mut self, slot: u32, types: TypeSet) {
        if let Some(value) = self.state[slot].val().filter(|value| value.types.intersects(types)) {
            let view = self.refined(value, types);
            self.state[slot].narrow_to(view);
        }
    }

    fn tested_types(&self) -> TypeSet {
        TypeSet::from_bits_retain(self.instr().x as u16)
    }

    fn condition(&mut self) -> Attempt<Value> {
        let op = self.instr().op;
        let holds = match op {
            Opcode::JumpIfTrue | Opcode::JumpIfFalse | Opcode::Not => {
                let value = self.read(A)?;
                self.truth(value)?
            }
            Opcode::TypeIs | Opcode::JumpIfType => self.read_to_test(self.tested_types(), TypeSet::MIXED)?,
            Opcode::Isset => self.read_to_test(TypeSet::MIXED - TypeSet::NULL, TypeSet::MIXED | TypeSet::UNDEF)?,
            Opcode::InstanceOf => self.instance_of()?,
            _ => self.comparison()?,
        };
        let is_negated = matches!(op, Opcode::JumpIfFalse | Opcode::Not | Opcode::JumpUnlessCompare);
        Ok(if is_negated { self.not(holds) } else { holds })
    }

    fn read_to_test(&mut self, types: TypeSet, allowed: TypeSet) -> Attempt<Value> {
        // The test itself tells the types apart, so guessing them first would only add exits.
        let value = match self.input_slot(A).filter(|&slot| allowed.contains(self.state[slot].types)) {
            Some(slot) => self.value_in(slot),
            None => self.read_as(A, allowed)?,
        };
        Ok(self.has_type(value, types))
    }

    /// An object is taken to be true, until a guess here has been wrong.
    pub fn truth(&mut self, value: Val) -> Attempt<Value> {
        // Turning NaN into a boolean warns.
        if value.types.contains(TypeSet::FLOAT) {
            require(value.is(TypeSet::FLOAT), Refusal::OperandTypes)?;
            let is_number = self.emit(Op::CompareFloats(FloatCondition::Equal), &[value.value, value.value]);
            self.guard(Check::Operand, is_number);
        }
        let may_decide = value.types.contains(TypeSet::OBJECT)
            && value.known.class().is_none_or(|class| class.handlers().scalar.is_some());
        if may_decide && !self.has_deoptimized() {
            let decides = self.emit(Op::HasOwnTruth, &[value.value]);
            self.guard_not(Check::Class, decides);
        }
        Ok(self.emit(Op::Truth { asks_objects: may_decide && self.has_deoptimized() }, &[value.value]))
    }

    fn instance_of(&mut self) -> Attempt<Value> {
        let mut value = self.read(A)?;
        let operand = self.op().class_operand();
        require(operand != ClassOperand::Computed, Refusal::Uncached)?;
        if !value.types.contains(TypeSet::OBJECT) {
            return Ok(self.hir.bool(false));
        }
        let cases = self.cached_cases(self.op().instance_tests().ok_or(Refusal::Uncached)?, value).ok();
        let Some(cases) = cases.filter(|cases| cases.len() <= MAX_INSTANCE_CASES && !self.has_deoptimized()) else {
            let target = match operand {
                ClassOperand::Named(name) => self.declared_in(name),
                ClassOperand::Scope if self.function().scope.is_some() => self.scope_class(),
                _ => return Err(Refusal::Uncached),
            };
            let class = self.class_of(value);
            return Ok(self.emit(Op::IsInstance, &[class, target]));
        };
        let answer = if value.is(TypeSet::OBJECT) {
            self.guard_class(&mut value, &cases)
        } else {
            let class = self.class_of(value);
            let mut words = self.words_of(&cases);
            words.push((0, 0));
            self.guard_among(Check::Class, class, words)
        };
        Ok(self.compare_with(IntCondition::Equal, answer, 1))
    }

    fn comparison(&mut self) -> Attempt<Value> {
        let comparison = Comparison::decode(self.instr().x);
        let a = self.read(A)?;
        let b = self.read(B)?;
        let condition = match comparison {
            Comparison::Less => IntCondition::Less,
            Comparison::LessOrEqual => IntCondition::LessOrEqual,
            _ => IntCondition::Equal,
        };
        let are = |types| a.is(types) && b.is(types);
        let holds = match comparison {
            _ if are(TypeSet::INT) => self.compare(condition, a.value, b.value),
            Comparison::Identical | Comparison::NotIdentical => self.emit(Op::Identical, &[a.value, b.value]),
            _ if are(TypeSet::NUMBER) => self.emit(Op::CompareNumbers(condition), &[a.value, b.value]),
            _ if are(TypeSet::STRING) => self.emit(Op::CompareStrings(condition), &[a.value, b.value]),
            _ if condition == IntCondition::Equal && (is_compared_by_truth(a, b) || is_compared_by_truth(b, a)) => {
                let truths = [self.truth(a)?, self.truth(b)?];
                let [a, b] = truths.map(|truth| self.emit(Op::Bit, &[truth]));
                self.compare(IntCondition::Equal, a, b)
            }
            _ if self.may_be_integer_text(a, b) || self.may_be_integer_text(b, a) => {
                let [a, b] = [self.number(a)?, self.number(b)?];
                self.compare(condition, a.value, b.value)
            }
            _ if are(SCALARS) => self.emit(Op::CompareScalars(condition), &[a.value, b.value]),
            _ => return Err(self.unexpected_types()),
        };
        let is_negated = matches!(comparison, Comparison::NotEqual | Comparison::NotIdentical);
        Ok(if is_negated { self.not(holds) } else { holds })
    }

    /// Such as a bound that has come from the command line.
    fn may_be_integer_text(&self, text: Val, other: Val) -> bool {
        text.is(TypeSet::STRING) && other.is(TypeSet::INT) && !self.has_deoptimized() && !self.is_constant(text.value)
    }

    pub fn spaceship(&mut self) -> Attempt {
        let dst = self.destination()?;
        let a = self.read_as(A, TypeSet::NUMBER)?;
        let b = self.read_as(B, TypeSet::NUMBER)?;
        let bits = [IntCondition::Less, IntCondition::LessOrEqual].map(|condition| {
            let holds = self.emit(Op::CompareNumbers(condition), &[a.value, b.value]);
            self.emit(Op::Bit, &[holds])
        });
        let both = self.emit(Op::Int(IntOp::Add), &bits);
        let one = self.hir.int(1);
        let order = self.compute(Op::Int(IntOp::Sub), &[one, both]);
        self.finish(dst, order)
    }
}
