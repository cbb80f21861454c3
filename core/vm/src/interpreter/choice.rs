//! Chooses the handler that runs each instruction.

use jitlab_bytecode::{Comparison, Function, FunctionFlags, Literal, Opcode, Operand, Pc, TypeSet, UpdateOp};

use super::Handler;

impl Handler {
    pub fn choose(function: &Function, pc: Pc) -> Self {
        let (instr, facts) = (&function.code[pc as usize], function.facts_at(pc));
        let is_literal = |operand| matches!(operand, Operand::Const(_));
        let by_operands = |[any, slots, with_literal]: [Self; 3]| match (is_literal(instr.a), is_literal(instr.b)) {
            (false, false) => slots,
            (false, true) => with_literal,
            _ => any,
        };
        let has_result = instr.dst != Operand::None;
        let computes_from_slot = has_result && !is_literal(instr.a);
        let is_vacant =
            matches!(instr.dst, Operand::Temp(_)) || (has_result && !facts.overwritten.intersects(TypeSet::COUNTED));
        let are_floats =
            is_vacant && facts.inputs[..2] == [TypeSet::FLOAT; 2] && !is_literal(instr.a) && !is_literal(instr.b);
        let is_named = |operand| matches!(operand, Operand::Var(_) | Operand::This);
        let is_late_bound = |name| matches!(function.literal(name), Some(Literal::Str(name)) if **name == *b"static");
        let is_named_class = |name| is_literal(name) && !is_late_bound(name);
        macro_rules! same_name {
            ($($name:ident)*) => {
                match instr.op {
                    $(Opcode::$name => Self::$name,)*
                    _ => Self::Generic,
                }
            };
        }
        match instr.op {
            Opcode::Add if are_floats => Self::AddFloats,
            Opcode::Sub if are_floats => Self::SubFloats,
            Opcode::Mul if are_floats => Self::MulFloats,
            Opcode::Mod if has_result => by_operands([Self::Mod, Self::Mod, Self::ModSK]),
            Opcode::BitAnd if has_result => by_operands([Self::BitAnd, Self::BitAnd, Self::BitAndSK]),
            Opcode::Shr if has_result => by_operands([Self::Shr, Self::Shr, Self::ShrSK]),
            Opcode::SetProp if !has_result && is_named(instr.a) => Self::SetPropSimply,
            Opcode::CheckReturn if instr.dst == instr.a && has_result => Self::CheckReturnInPlace,
            Opcode::IterNext | Opcode::IterKey if !has_result => Self::Generic,
            Opcode::Add if has_result => by_operands([Self::Add, Self::AddSS, Self::AddSK]),
            Opcode::Sub if has_result => by_operands([Self::Sub, Self::SubSS, Self::SubSK]),
            Opcode::Mul if has_result => by_operands([Self::Mul, Self::MulSS, Self::MulSK]),
            Opcode::Div | Opcode::BitOr | Opcode::BitXor | Opcode::Shl | Opcode::Spaceship | Opcode::LoadThis
                if has_result =>
            {
                same_name!(Div BitOr BitXor Shl Spaceship LoadThis)
            }
            Opcode::Not | Opcode::TypeIs | Opcode::Isset | Opcode::IssetProp | Opcode::Cast if computes_from_slot => {
                same_name!(Not TypeIs Isset IssetProp Cast)
            }
            Opcode::InstanceOf if computes_from_slot && is_named_class(instr.b) => Self::InstanceOf,
            Opcode::JumpIfTrue | Opcode::JumpIfFalse | Opcode::JumpIfType | Opcode::IterInit
                if !is_literal(instr.a) =>
            {
                same_name!(JumpIfTrue JumpIfFalse JumpIfType IterInit)
            }
            Opcode::JumpIfCompare | Opcode::JumpUnlessCompare => {
                match (Comparison::decode(instr.x), instr.op == Opcode::JumpIfCompare) {
                    (Comparison::Less, true) => by_operands([Self::IfLess, Self::IfLessSS, Self::IfLessSK]),
                    (Comparison::Less, false) => {
                        by_operands([Self::UnlessLess, Self::UnlessLessSS, Self::UnlessLessSK])
                    }
                    (Comparison::LessOrEqual, true) => {
                        by_operands([Self::IfLessOrEqual, Self::IfLessOrEqualSS, Self::IfLessOrEqual])
                    }
                    (Comparison::LessOrEqual, false) => Self::UnlessLessOrEqual,
                    (Comparison::Equal, true) | (Comparison::NotEqual, false) => Self::IfEqual,
                    (Comparison::Equal, false) | (Comparison::NotEqual, true) => Self::UnlessEqual,
                    (Comparison::Identical, true) | (Comparison::NotIdentical, false) => {
                        by_operands([Self::IfIdentical, Self::IfIdentical, Self::IfIdenticalSK])
                    }
                    (Comparison::Identical, false) | (Comparison::NotIdentical, true) => {
                        by_operands([Self::UnlessIdentical, Self::UnlessIdentical, Self::UnlessIdenticalSK])
                    }
                }
            }
            Opcode::Update if !has_result && instr.b == Operand::None && matches!(instr.a, Operand::Var(_)) => {
                if UpdateOp::decode(instr.x).is_increment() {
                    Self::Increment
                } else {
                    Self::Decrement
                }
            }
            Opcode::GetDim if computes_from_slot && matches!(function.literal(instr.b), Some(Literal::Str(_))) => {
                Self::GetKey
            }
            Opcode::GetDim if computes_from_slot => by_operands([Self::GetDim, Self::GetIndexSS, Self::GetIndexSK]),
            Opcode::GetDimQuiet if computes_from_slot => Self::GetNamedQuietly,
            Opcode::IssetDim if computes_from_slot => Self::IssetNamed,
            Opcode::GetListItem if computes_from_slot && is_literal(instr.b) => Self::GetListItem,
            Opcode::SetDim if !has_result => {
                if instr.b == Operand::None {
                    Self::Push
                } else {
                    Self::SetIndex
                }
            }
            Opcode::AddElement if instr.c == Operand::None => Self::AddItem,
            Opcode::Concat if has_result && instr.dst == instr.a => Self::AppendFew,
            Opcode::Count if computes_from_slot => Self::CountSimply,
            Opcode::Strlen if computes_from_slot => Self::StrlenSimply,
            Opcode::VariablePlace if is_literal(instr.a) => Self::GlobalPlace,
            Opcode::InitStaticMethod if is_named_class(instr.a) => match function.literal(instr.a) {
                Some(Literal::Str(name)) if matches!(&name[..], b"self" | b"parent") => Self::InitOwnStatic,
                _ => Self::InitNamedStatic,
            },
            Opcode::Move | Opcode::MoveQuiet if has_result => match instr.a {
                Operand::Const(_) => Self::CopyLiteral,
                Operand::Temp(_) => Self::MoveTemp,
                _ => Self::CopyVariable,
            },
            Opcode::GetProp | Opcode::GetPropQuiet if computes_from_slot => {
                if matches!(instr.a, Operand::Temp(_)) {
                    Self::GetPropOfTemp
                } else {
                    Self::GetPropSimply
                }
            }
            Opcode::MoveQuiet => Self::Move,
            Opcode::GetPropQuiet => Self::GetProp,
            Opcode::GetConstant => Self::Constant,
            Opcode::GetClassConstant if is_literal(instr.a) => Self::ClassConstant,
            Opcode::GetStaticProp | Opcode::GetStaticPropQuiet if has_result && is_literal(instr.a) => Self::StaticProp,
            Opcode::InitMethod if is_literal(instr.a) || !is_literal(instr.b) => Self::Generic,
            Opcode::Concat if matches!(instr.dst, Operand::Temp(_)) && !matches!(instr.a, Operand::Temp(_)) => {
                Self::Join
            }
            Opcode::JumpIfByRef if instr.b != Operand::None => Self::Generic,
            Opcode::Return if function.flags.contains(FunctionFlags::RETURNS_REF) => Self::Generic,
            Opcode::CallForRef => Self::Call,
            Opcode::Return if is_literal(instr.a) => Self::ReturnLiteral,
            _ => same_name!(
                Move Free Concat Compare Count Strlen Jump JumpIfPassed JumpIfByRef NewArray MakeRef BindRef
                AddElement GetDim GetDimQuiet IssetDim DimPlace SetDim UpdateDim GetProp PropPlace SetProp UpdateProp
                Update InitFunction InitMethod InitStaticMethod New InitConstructor SendVar Call CheckParam
                CheckReturn Return IterNext IterKey
            ),
        }
    }
}
