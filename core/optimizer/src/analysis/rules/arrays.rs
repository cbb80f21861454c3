//! The types of the keys and elements of arrays.
//!
//! An array is a value, so only a write to the slot that holds it can change it, unless an element is a reference. So
//! whatever may make an element one allows every type of element.

use jitlab_bytecode::{Access, Function, Instr, Literal, Opcode, Operand, TypeSet};

use super::{Inputs, when};
use crate::analysis::{ANY_KEY, Knowledge};

/// What reading an element of `container` gives. A missing one is null.
pub fn element(instr: &Instr, container: &Knowledge) -> TypeSet {
    match container.read_types() {
        TypeSet::STRING if instr.op == Opcode::GetDim => TypeSet::STRING,
        types if types.contains(TypeSet::OBJECT) => TypeSet::MIXED,
        types => container.elements | (types & TypeSet::STRING) | TypeSet::NULL,
    }
}

/// `a + b`, if both are arrays.
pub fn union([a, b, _]: Inputs) -> Option<Knowledge> {
    (a.is(TypeSet::ARRAY) && b.is(TypeSet::ARRAY)).then(|| Knowledge::array(a.keys | b.keys, a.elements | b.elements))
}

/// An array being built, once the instruction has added to it.
pub fn extended(function: &Function, instr: &Instr, [array, b, c]: Inputs) -> Knowledge {
    let added = match instr.op {
        Opcode::AddElement => Knowledge::array(key(function, instr.c, c), b.read_types()),
        Opcode::AddSpread if b.is(TypeSet::ARRAY) => Knowledge::array(b.keys, b.elements),
        _ => TypeSet::ARRAY.into(),
    };
    added.or(array.clone())
}

/// What a variable that is no reference holds after a write to one of its elements.
///
/// Null and false become arrays, and other scalars throw.
pub fn written(function: &Function, instr: &Instr, [a, b, c]: Inputs) -> Knowledge {
    let before = a.read().without_literal();
    let mut after = before.restricted_to(TypeSet::STRING | TypeSet::ARRAY | TypeSet::OBJECT);
    if before.types.intersects(TypeSet::ARRAY | TypeSet::NULL | TypeSet::FALSE) {
        after.types |= TypeSet::ARRAY;
        if instr.op != Opcode::UnsetDim {
            after.keys |= key(function, instr.b, b);
            after.elements |= if instr.op == Opcode::SetDim { c.read_types() } else { TypeSet::MIXED };
        }
    }
    let unsets = instr.op == Opcode::UnsetDim || (instr.op == Opcode::DimPlace && instr.x == Access::Unset as u32);
    if unsets { after.or(before).or(a.types & TypeSet::UNDEF) } else { after }
}

/// The keys that an operand may stand for. An absent one appends.
fn key(function: &Function, operand: Operand, known: &Knowledge) -> TypeSet {
    let types = known.read_types();
    match function.literal(operand) {
        _ if operand == Operand::None => TypeSet::INT,
        Some(Literal::Str(text)) if !matches!(text.first(), Some(b'-' | b'0'..=b'9')) => TypeSet::STRING,
        _ if types.contains(TypeSet::STRING) => ANY_KEY,
        _ => when(types.contains(TypeSet::NULL), TypeSet::STRING) | when(types != TypeSet::NULL, TypeSet::INT),
    }
}
