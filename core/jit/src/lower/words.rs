//! The form of a PHP value in LIR: a payload and a tag.

use jitlab_bytecode::TypeSet;
use jitlab_hir::tags::{set_of, sole_tag};
use jitlab_hir::{self as hir, Constant};
use jitlab_lir::{Block, IntCondition, IntOp, Type, UnaryOp, Value};
use jitlab_vm::Tag;

use super::builder::LirBuilder;

/// An undefined value does have a payload, which says why a property is undefined.
pub const WITHOUT_PAYLOAD: TypeSet = TypeSet::NULL.union(TypeSet::BOOL);

/// The tag is a constant if there is one type, and the payload is an `F64` if that is float. An opaque value's tag may
/// be any word.
#[derive(Clone, Copy)]
pub struct Words {
    /// Empty for a condition or a word, which is the payload.
    pub types: TypeSet,
    pub payload: Value,
    pub tag: Value,
}

fn fixed_tag(types: TypeSet) -> Option<Tag> {
    sole_tag(types).filter(|&tag| tag != Tag::Opaque)
}

fn payload_type(types: TypeSet) -> Type {
    if types == TypeSet::FLOAT { Type::F64 } else { Type::I64 }
}

impl Words {
    pub fn raw(word: Value) -> Self {
        Self { types: TypeSet::empty(), payload: word, tag: word }
    }

    /// `types` is a single type.
    pub fn of_type(b: &mut LirBuilder, types: TypeSet, payload: Value) -> Self {
        let tag = sole_tag(types).expect("there is one type");
        Self { types, payload, tag: b.int(tag as i64) }
    }

    pub fn of_constant(b: &mut LirBuilder, constant: Constant) -> Self {
        match constant {
            Constant::Bool(truth) => Self::raw(b.bool(truth)),
            Constant::Word(word) => Self::raw(b.int(word as i64)),
            Constant::Php { tag, payload } => {
                let payload = if tag == Tag::Float { b.float(f64::from_bits(payload)) } else { b.int(payload as i64) };
                Self::of_type(b, set_of(tag), payload)
            }
        }
    }

    pub fn of_condition(b: &mut LirBuilder, condition: Value) -> Self {
        Self { types: TypeSet::BOOL, payload: b.int(0), tag: b.tag_of_truth(condition) }
    }

    /// Adds a parameter for each word that the type leaves open.
    pub fn of_params(b: &mut LirBuilder, block: Block, ty: hir::Type) -> Self {
        let hir::Type::Php(types) = ty else { return Self::raw(b.function.add_param(block, Type::I64)) };
        let payload =
            if WITHOUT_PAYLOAD.contains(types) { b.int(0) } else { b.function.add_param(block, payload_type(types)) };
        let tag = match fixed_tag(types) {
            Some(tag) => b.int(tag as i64),
            None => b.function.add_param(block, Type::I64),
        };
        Self { types, payload, tag }
    }

    /// Adds the arguments for what [`Self::of_params`] makes of that type.
    pub fn pass_as(self, b: &mut LirBuilder, ty: hir::Type, args: &mut Vec<Value>) {
        let hir::Type::Php(types) = ty else { return args.push(self.payload) };
        if !WITHOUT_PAYLOAD.contains(types) {
            args.push(b.reinterpret(self.payload, payload_type(types)));
        }
        if fixed_tag(types).is_none() {
            args.push(self.tag);
        }
    }

    pub fn is(self, types: TypeSet) -> bool {
        types.contains(self.types)
    }

    /// The same value, now known to be among `types`. If it cannot be, this code is never reached.
    pub fn narrowed(mut self, b: &mut LirBuilder, types: TypeSet) -> Self {
        let types = if self.types.intersects(types) { self.types & types } else { types };
        if types == self.types {
            return self;
        }
        if let Some(tag) = sole_tag(types) {
            self.tag = b.int(tag as i64);
        }
        let payload =
            if WITHOUT_PAYLOAD.contains(types) { b.int(0) } else { b.reinterpret(self.payload, payload_type(types)) };
        Self { types, payload, ..self }
    }

    /// The payload as an integer, whatever the type.
    pub fn bits(self, b: &mut LirBuilder) -> Value {
        if self.types == TypeSet::FLOAT { b.unary(UnaryOp::FloatToBits, self.payload) } else { self.payload }
    }

    /// A number as a float.
    pub fn to_float(self, b: &mut LirBuilder) -> Value {
        if self.types == TypeSet::FLOAT {
            return self.payload;
        }
        let converted = b.unary(UnaryOp::IntToFloat, self.payload);
        if self.types == TypeSet::INT {
            return converted;
        }
        let is_int = self.has_type(b, TypeSet::INT);
        let unchanged = b.unary(UnaryOp::FloatFromBits, self.payload);
        b.select(is_int, converted, unchanged)
    }

    pub fn has_type(self, b: &mut LirBuilder, types: TypeSet) -> Value {
        tag_is_among(b, self.tag, self.types, types)
    }
}

/// Tests a tag that is among `possible` for being among `wanted`, with the cheapest test that tells them apart.
pub fn tag_is_among(b: &mut LirBuilder, tag: Value, possible: TypeSet, wanted: TypeSet) -> Value {
    let (yes, no) = (possible & wanted, possible - wanted);
    if yes.is_empty() || no.is_empty() {
        return b.bool(no.is_empty());
    }
    if let Some(truth) = b.truth_of_tag(tag).filter(|_| possible == TypeSet::BOOL) {
        return if yes == TypeSet::TRUE { truth } else { b.not(truth) };
    }
    let span = |types: TypeSet| (i64::from(types.bits().trailing_zeros()), i64::from(types.bits().ilog2()));
    let ((lowest, highest), (lowest_other, highest_other)) = (span(yes), span(no));
    let holds = match (sole_tag(yes), sole_tag(no)) {
        (Some(sole), _) => b.test(IntCondition::Equal, tag, sole as i64),
        (_, Some(sole)) => b.test(IntCondition::NotEqual, tag, sole as i64),
        _ if highest < lowest_other => b.test(IntCondition::BelowOrEqual, tag, highest),
        _ if lowest > highest_other => {
            let bound = b.int(lowest);
            b.compare(IntCondition::BelowOrEqual, bound, tag)
        }
        _ if no.bits() & ((2 << highest) - (1 << lowest)) == 0 => {
            let distance = b.with(IntOp::Sub, tag, lowest);
            b.test(IntCondition::BelowOrEqual, distance, highest - lowest)
        }
        _ => {
            let mask = b.int(yes.bits().into());
            let shifted = b.binary(IntOp::ShrUnsigned, mask, tag);
            let bit = b.with(IntOp::And, shifted, 1);
            b.test(IntCondition::NotEqual, bit, 0)
        }
    };
    b.type_test(holds)
}
