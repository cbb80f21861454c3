//! Optimizer passes of your own, which rewrite one instruction at a time with the help of inference.
//!
//! Register one with [`Jitlab::pass`](crate::Jitlab::pass), and name it in `--passes`. `jitlab options` lists the
//! opcodes, and `jitlab dump` shows what a script compiles to.

use jitlab_bytecode::{self as bytecode, Immediate, Instr, Literal, Pc, Role, TypeSet};
use jitlab_optimizer::Unit;

use crate::api::hook::{Value, opcodes_named};

/// A type of PHP value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// `null`.
    Null,
    /// `bool`.
    Bool,
    /// `int`.
    Int,
    /// `float`.
    Float,
    /// `string`.
    String,
    /// `array`.
    Array,
    /// Any object.
    Object,
}

impl Type {
    pub(super) fn set_of(types: &[Self]) -> TypeSet {
        let sets = [TypeSet::NULL, TypeSet::BOOL, TypeSet::INT, TypeSet::FLOAT, TypeSet::STRING, TypeSet::ARRAY];
        types.iter().map(|&ty| sets.get(ty as usize).copied().unwrap_or(TypeSet::OBJECT)).collect()
    }
}

/// What an instruction reads.
#[derive(Clone, Debug)]
pub struct Operand {
    place: bytecode::Operand,
    types: TypeSet,
    literal: Option<Value>,
}

impl Operand {
    /// Whether it is proved to be defined, and of one of these types.
    pub fn is(&self, types: &[Type]) -> bool {
        Type::set_of(types).contains(self.types)
    }

    /// Its value, if it is a literal that is not an array.
    pub fn literal(&self) -> Option<&Value> {
        self.literal.as_ref()
    }
}

/// An instruction as it was when it was listed.
#[derive(Clone, Debug)]
pub struct Instruction {
    pc: Pc,
    instr: Instr,
    operands: Vec<Operand>,
}

impl Instruction {
    /// The opcode's name.
    pub fn opcode(&self) -> &'static str {
        self.instr.op.info().name
    }

    /// Those that are present, in order.
    pub fn operands(&self) -> &[Operand] {
        &self.operands
    }
}

/// The function that a pass is given.
pub struct Function<'a, 'unit>(pub(crate) &'a mut Unit<'unit>);

impl Function<'_, '_> {
    /// Those that can be reached, in order. There are none in a function that is too large to analyse.
    pub fn instructions(&self) -> Vec<Instruction> {
        let Some(inference) = self.0.inference() else { return Vec::new() };
        let describe = |pc| {
            let instr = self.0.instr(pc);
            let present = instr.inputs().into_iter().enumerate().filter(|(_, place)| *place != bytecode::Operand::None);
            let operands = present.map(|(index, place)| Operand {
                place,
                types: inference.input(pc, index).types,
                literal: self.0.function().literal(place).and_then(value_of),
            });
            Instruction { pc, instr, operands: operands.collect() }
        };
        self.0.pcs().filter(|&pc| inference.is_reached(pc)).map(describe).collect()
    }

    /// An operand for a new literal, unless the value is not null, a bool, a number or a string.
    pub fn literal(&mut self, value: Value) -> Option<Operand> {
        let (literal, types) = match value {
            Value::Null => (Literal::Null, TypeSet::NULL),
            Value::Bool(bool) => (Literal::Bool(bool), TypeSet::BOOL),
            Value::Int(int) => (Literal::Int(int), TypeSet::INT),
            Value::Float(float) => (Literal::Float(float), TypeSet::FLOAT),
            Value::String(ref bytes) => (Literal::Str(bytes[..].into()), TypeSet::STRING),
            _ => return None,
        };
        Some(Operand { place: self.0.add_literal(literal), types, literal: Some(value) })
    }

    /// Gives the instruction another opcode and operands, and the same result or jump. Tells whether it did.
    ///
    /// It does nothing that would make the code invalid. Both opcodes must only read values. The operands must be the
    /// instruction's own or literals, and an intermediate result must be read exactly once. That the meaning stays the
    /// same is up to you, and `jitlab check` tests it.
    ///
    /// # Panics
    /// If no opcode has that name.
    pub fn replace(&mut self, instruction: &Instruction, opcode: &str, operands: &[&Operand]) -> bool {
        let (op, old) = (opcodes_named(opcode).unwrap_or_else(|complaint| panic!("{complaint}"))[0], instruction.instr);
        let [a, b, c] = std::array::from_fn(|index| operands.get(index).map(|it| it.place).unwrap_or_default());
        let (info, old_info) = (op.info(), old.op.info());
        let new = Instr { op, a, b, c, x: if info.immediate == Immediate::Unused { 0 } else { old.x }, ..old };
        let reads = |roles: [Role; 3]| {
            let count = roles.iter().take_while(|&&role| role == Role::Read).count();
            roles[count..].iter().all(|&role| role == Role::Unused).then_some(count)
        };
        let consumed = |instr: Instr| {
            let mut temps = Vec::from_iter(instr.consumed());
            temps.sort_unstable();
            temps
        };
        let is_at_hand =
            |it: &&Operand| old.inputs().contains(&it.place) || self.0.function().literal(it.place).is_some();
        let is_valid = self.0.instr(instruction.pc) == old
            && (info.output, info.flow) == (old_info.output, old_info.flow)
            && [Immediate::Unused, old_info.immediate].contains(&info.immediate)
            && reads(old_info.roles).and(reads(info.roles)) == Some(operands.len())
            && operands.iter().all(is_at_hand)
            && consumed(new) == consumed(old);
        is_valid && self.0.replace(instruction.pc, new)
    }
}

fn value_of(literal: &Literal) -> Option<Value> {
    Some(match literal {
        Literal::Null => Value::Null,
        Literal::Bool(bool) => Value::Bool(*bool),
        Literal::Int(int) => Value::Int(*int),
        Literal::Float(float) => Value::Float(*float),
        Literal::Str(bytes) => Value::String(bytes.to_vec()),
        Literal::Array(_) => return None,
    })
}
