//! Chooses each opcode's template.
//!
//! A template gives `None` if it has no case for the types at hand. It may have emitted checks by then, but nothing
//! that has an effect, and the call of the generic implementation goes inline.

mod arithmetic;
mod calls;
mod conditions;
mod elements;
mod iteration;
mod members;
mod slots;
mod variables;

use jitlab_bytecode::{BinaryOp, Opcode, TypeSet};

pub use self::conditions::Branch;
use crate::emitter::Emitter;
use crate::operands::{A, B};

impl Emitter<'_> {
    pub fn template(&mut self) -> Option<()> {
        match self.instr().op {
            Opcode::Nop => Some(()),
            Opcode::Move | Opcode::MoveQuiet => self.copy_to_result(self.stored(A)),
            Opcode::Free => self.free(),
            Opcode::LoadThis => self.load_this(),
            Opcode::Assign => self.assign(),
            Opcode::Unset => self.unset(),
            Opcode::MakeRef => self.share_reference(),
            Opcode::BindRef => self.bind_reference(),
            Opcode::BindStatic => self.bind_static(),
            Opcode::VariablePlace => self.global_place(),
            Opcode::Echo => self.echo(),
            Opcode::Cast => self.cast(),
            Opcode::CheckParam => self.check_param(),
            Opcode::CheckReturn => self.check_return(),

            Opcode::Concat => self.concat(),
            Opcode::BitNot => self.bit_not(),
            Opcode::Spaceship => self.spaceship(),
            Opcode::Update => self.place_value().and_then(|target| self.update(target, B, None)),

            Opcode::Jump => self.jump(),
            Opcode::JumpIfTrue => self.jump_when(true, Self::test_truth),
            Opcode::JumpIfFalse => self.jump_when(false, Self::test_truth),
            Opcode::JumpIfCompare => self.jump_when(true, Self::test_comparison),
            Opcode::JumpUnlessCompare => self.jump_when(false, Self::test_comparison),
            Opcode::JumpIfType => self.jump_when(true, Self::test_type),
            Opcode::JumpIfPassed => self.jump_if_passed(),
            Opcode::Not => self.true_when(false, Self::test_truth),
            Opcode::Compare => self.true_when(true, Self::test_comparison),
            Opcode::TypeIs => self.true_when(true, Self::test_type),
            Opcode::Isset => self.true_when(true, Self::test_isset),
            Opcode::IssetDim => self.true_when(true, Self::test_element),
            Opcode::IssetProp => self.true_when(true, Self::test_property),
            Opcode::InstanceOf => self.true_when(true, Self::test_instance),

            Opcode::Count => self.length(TypeSet::ARRAY),
            Opcode::Strlen => self.length(TypeSet::STRING),
            Opcode::NewArray => self.new_array(),
            Opcode::AddElement => self.add_element(),
            Opcode::GetDim | Opcode::GetDimQuiet | Opcode::GetListItem => self.get_dim(),
            Opcode::DimPlace => self.dim_place(),
            Opcode::SetDim => self.set_dim(),
            Opcode::UpdateDim => self.update_dim(),
            Opcode::IterInit => self.iter_init(),
            Opcode::IterNext => self.iter_next(),
            Opcode::IterKey => self.iter_key(),

            Opcode::GetProp | Opcode::GetPropQuiet => self.get_prop(),
            Opcode::PropPlace => self.prop_place(),
            Opcode::SetProp => self.set_prop(),
            Opcode::UpdateProp => self.update_prop(),
            Opcode::GetStaticProp | Opcode::GetStaticPropQuiet => self.get_static_prop(),
            Opcode::StaticPropPlace => self.static_prop_place(),
            Opcode::GetConstant => self.get_constant(),
            Opcode::GetClassConstant => self.get_class_constant(),
            Opcode::New => self.new_object(),

            Opcode::InitFunction => self.init_function(),
            Opcode::InitMethod | Opcode::InitConstructor => self.init_method(),
            Opcode::InitStaticMethod => self.init_static_method(),
            Opcode::InitCallable => self.init_closure(),
            Opcode::LoadCapture => self.load_capture(),
            Opcode::SendVar => self.send_var(),
            Opcode::JumpIfByRef => self.jump_if_by_ref(),
            Opcode::Call | Opcode::CallForRef => self.call_directly(),
            Opcode::Return => self.return_value(),

            opcode => self.arithmetic(opcode.binary().filter(|&op| op != BinaryOp::Pow)?),
        }
    }
}
