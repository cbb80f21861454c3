//! The bytes of strings, and their order.

use jitlab_hir as hir;
use jitlab_lir::{IntCondition, IntOp, UnaryOp, Value, Width};
use jitlab_runtime::{layout, number};
use jitlab_vm::Str;

use super::Lowerer;
use super::builder::LirBuilder;
use super::words::Words;
use crate::helpers::{self, memory};

pub fn length_of(b: &mut LirBuilder, text: Words) -> Value {
    b.load(Width::U32, text.payload, layout::STRING_LEN, memory::STRING)
}

pub fn first_byte(b: &mut LirBuilder, text: Words) -> Value {
    b.load(Width::U8, text.payload, layout::STRING_BYTES, memory::STRING)
}

/// Both are strings on this path. `literals` has the text of each that is a constant.
pub fn same_bytes(b: &mut LirBuilder, [x, y]: [Words; 2], literals: [Option<&Str>; 2]) -> Value {
    let (text, other, literal) = if literals[1].is_some() { (x, y, literals[1]) } else { (y, x, literals[0]) };
    let length = length_of(b, text);
    let other_length = match literal {
        Some(literal) => b.int(literal.len() as i64),
        None => length_of(b, other),
    };
    let same_length = b.compare(IntCondition::Equal, length, other_length);
    let [no, yes] = [false, true].map(|truth| b.bool(truth));
    let [same] = b.either(same_length, false, [no], |b| match literal.map(|literal| &literal[..]) {
        Some([]) => [yes],
        Some(&[byte]) => {
            let first = first_byte(b, text);
            [b.test(IntCondition::Equal, first, byte)]
        }
        _ => {
            let are_apart = b.compare(IntCondition::NotEqual, text.payload, other.payload);
            b.either(are_apart, false, [yes], |b| {
                let same = b.call(helpers::SAME_BYTES, &[text.payload, other.payload]);
                [b.is_not_zero(same)]
            })
        }
    });
    same
}

/// A number that orders a string rightly against any string of one byte.
fn rank_beside_one_byte(b: &mut LirBuilder, text: Words, literal: Option<&Str>) -> Value {
    if let Some(&[byte]) = literal.map(|text| &text[..]) {
        return b.int(2 * i64::from(byte));
    }
    let length = length_of(b, text);
    let is_filled = b.is_not_zero(length);
    let empty = b.int(-1);
    let [rank] = b.either(is_filled, false, [empty], |b| {
        let byte = first_byte(b, text);
        let doubled = b.with(IntOp::Shl, byte, 1);
        let is_longer = b.test(IntCondition::NotEqual, length, 1);
        let extra = b.unary(UnaryOp::BoolToInt, is_longer);
        [b.binary(IntOp::Add, doubled, extra)]
    });
    rank
}

impl<'a> Lowerer<'a> {
    pub fn literal_texts(&self, inst: hir::Value) -> [Option<&'a Str>; 2] {
        let hir = self.hir;
        [0, 1].map(|index| hir.as_literal(hir[inst].args[index])?.as_str())
    }

    pub fn compare_strings(&mut self, inst: hir::Value, condition: IntCondition) -> Value {
        let texts = [0, 1].map(|index| self.arg(inst, index));
        let literals = self.literal_texts(inst);
        // Beside a string that is not numeric, every string compares by its bytes.
        match literals.into_iter().flatten().find(|text| number::parse(text).is_none()) {
            Some(_) if condition == IntCondition::Equal => same_bytes(&mut self.b, texts, literals),
            Some(plain) if plain.len() == 1 => {
                let [x, y] = [0, 1].map(|index| rank_beside_one_byte(&mut self.b, texts[index], literals[index]));
                self.b.compare(condition, x, y)
            }
            _ => {
                let order = self.b.call(helpers::COMPARE_STRINGS, &texts.map(|text| text.payload));
                self.b.test(condition, order, 0)
            }
        }
    }

    pub fn byte_at(&mut self, inst: hir::Value) -> Value {
        let address = self.on_ints(inst, IntOp::Add);
        self.b.load(Width::U8, address, layout::STRING_BYTES, memory::STRING)
    }

    pub fn sole_byte(&mut self, inst: hir::Value) -> Value {
        let text = self.arg(inst, 0);
        let length = length_of(&mut self.b, text);
        let is_byte = self.b.test(IntCondition::Equal, length, 1);
        let none = self.b.int(-1);
        let [byte] = self.b.either(is_byte, false, [none], |b| [first_byte(b, text)]);
        byte
    }

    pub fn string_of_byte(&mut self, inst: hir::Value) -> Value {
        let byte = self.word_arg(inst, 0);
        let offset = self.b.with(IntOp::Shl, byte, layout::BYTE_STRING_SIZE.ilog2());
        self.b.with(IntOp::Add, offset, layout::byte_strings() as i64)
    }
}
