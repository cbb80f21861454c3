//! Chooses the handler that runs each instruction.

use jitlab_bytecode::{Comparison, Function, FunctionFlags, Instr, Literal, Opcode, Operand, UpdateOp};

use super::Handler;

impl Handler {
    pub fn choose(instr: &Instr, function: &Function) -> Self {
        let is_literal = |operand| matches!(operand, Operand::Const(_));
        let by_operands = |[any, slots, with_literal]: [Self; 3]| match (is_literal(instr.a), is_literal(instr.b)) {
            (false, false) => slots,
            (false, true) => with_literal,
            _ => any,
        };
        let has_result = instr.dst != Operand::None;
        macro_rules! same_name {
            ($($name:ident)*) => {
                match instr.op {
                    $(Opcode::$name => Self::$name,)*
                    _ => Self::Generic,
                }
            };
        }
        match instr.op {
            Opcode::Add if has_result => by_operands([Self::Add, Self::AddSS, Self::AddSK]),
            Opcode::Sub if has_result => by_operands([Self::Sub, Self::SubSS, Self::SubSK]),
            Opcode::Mul if has_result => by_operands([Self::Mul, Self::MulSS, Self::MulSK]),
            Opcode::Div
            | Opcode::Mod
            | Opcode::BitAnd
            | Opcode::BitOr
            | Opcode::BitXor
            | Opcode::Shl
            | Opcode::Shr
            | Opcode::Not
                if has_result =>
            {
                same_name!(Div Mod BitAnd BitOr BitXor Shl Shr Not)
            }
            Opcode::JumpIfCompare | Opcode::JumpUnlessCompare => {
                match (Comparison::decode(instr.x), instr.op == Opcode::JumpIfCompare) {
                    (Comparison::Less, true) => by_operands([Self::IfLess, Self::IfLessSS, Self::IfLessSK]),
                    (Comparison::Less, false) => {
                        by_operands([Self::UnlessLess, Self::UnlessLessSS, Self::UnlessLessSK])
                    }
                    (Comparison::LessOrEqual, true) => Self::IfLessOrEqual,
                    (Comparison::LessOrEqual, false) => Self::UnlessLessOrEqual,
                    (Comparison::Equal, true) | (Comparison::NotEqual, false) => Self::IfEqual,
                    (Comparison::Equal, false) | (Comparison::NotEqual, true) => Self::UnlessEqual,
                    (Comparison::Identical, true) | (Comparison::NotIdentical, false) => Self::IfIdentical,
                    (Comparison::Identical, false) | (Comparison::NotIdentical, true) => Self::UnlessIdentical,
                }
            }
            Opcode::Update if !has_result && instr.b == Operand::None && matches!(instr.a, Operand::Var(_)) => {
                if UpdateOp::decode(instr.x).is_increment() {
                    Self::Increment
                } else {
                    Self::Decrement
                }
            }
            Opcode::GetDim if !is_literal(instr.a) && has_result => {
                by_operands([Self::GetDim, Self::GetIndexSS, Self::GetIndexSK])
            }
            Opcode::SetDim if !has_result && instr.b != Operand::None => Self::SetIndex,
            Opcode::Move | Opcode::MoveQuiet if has_result => Self::MoveSimply,
            Opcode::GetProp if has_result && !is_literal(instr.a) && !matches!(instr.a, Operand::Temp(_)) => {
                Self::GetPropSimply
            }
            Opcode::MoveQuiet => Self::Move,
            Opcode::GetPropQuiet => Self::GetProp,
            Opcode::GetConstant => Self::FixedConstant,
            Opcode::GetClassConstant if matches!(function.literal(instr.a), Some(Literal::Str(name)) if **name != *b"static") => {
                Self::FixedConstant
            }
            Opcode::JumpIfByRef if instr.b != Operand::None => Self::Generic,
            Opcode::Return if function.flags.contains(FunctionFlags::RETURNS_REF) => Self::Generic,
            _ => same_name!(
                Move Free Concat Compare InstanceOf Count Strlen Jump JumpIfTrue JumpIfFalse JumpIfType JumpIfPassed JumpIfByRef
                AddElement GetDim GetDimQuiet IssetDim DimPlace SetDim UpdateDim GetProp PropPlace SetProp UpdateProp Update
                InitFunction InitMethod SendVar Call CheckParam CheckReturn Return IterNext IterKey
            ),
        }
    }
}
