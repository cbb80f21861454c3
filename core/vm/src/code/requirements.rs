//! What an instruction needs of the running request before its fast path applies.
//!
//! Each request declares its classes and computes its constants anew, so compiled code guards these. Failing such a
//! guard once in each request shows nothing wrong with the code.

use jitlab_bytecode::Opcode;

use crate::call::frame::Frame;
use crate::code::op::ClassOperand;
use crate::{Class, Function, RequestSlot, Vm};

impl Function {
    /// Whether the callee is sure to be declared wherever this function runs.
    pub fn implies_function(&self, callee: &Function) -> bool {
        let (Some(unit), Some(id)) = (callee.unit(), callee.id()) else { return callee.is_builtin() };
        self.unit().is_some_and(|own| std::ptr::eq(own, unit)) && unit.program.hoisted_functions.contains(&id)
    }

    /// Whether the name is sure to mean this class wherever this function runs.
    pub fn implies_class(&self, name: RequestSlot<Class>, class: &Class) -> bool {
        class.name_slot == name && self.implies_own_name_of(class)
    }

    /// As [`Self::implies_class`], for the name that the class was declared by.
    pub fn implies_own_name_of(&self, class: &Class) -> bool {
        class.is_builtin || self.scope.is_some_and(|scope| scope.is_a(class))
    }
}

impl Vm {
    /// The class that an instruction's operand stands for in this frame, if that is known without a lookup.
    #[inline(always)]
    pub(crate) fn class_of_operand(&self, operand: ClassOperand, frame: &Frame) -> Option<&'static Class> {
        match operand {
            ClassOperand::Named(slot) => self.declared(slot),
            ClassOperand::Scope => frame.function.scope,
            ClassOperand::Parent => frame.function.scope?.parent,
            ClassOperand::Called => frame.called_class(),
            ClassOperand::Computed => None,
        }
    }

    /// Whether the frame's next instruction needs what this request has yet to declare, compute or make room for.
    ///
    /// # Safety
    /// The frame is complete.
    pub unsafe fn is_unprepared_for(&self, frame: *mut Frame) -> bool {
        // SAFETY: as the caller promises.
        let (header, op) = unsafe { (&*frame, &*(*frame).pc) };
        if let Some(named) = op.named_function() {
            return !self.is_filled(named.name.current_slot(self));
        }
        if let Some(name) = op.named_constant() {
            return !self.is_filled(name.current_slot(self));
        }
        match op.opcode {
            Opcode::Call | Opcode::CallForRef => !self.stack.has_room(frame.wrapping_byte_offset(op.dst as isize), 0),
            Opcode::BindStatic => header.function.static_slot(op.x).is_some_and(|slot| !self.is_filled(slot)),
            Opcode::InstanceOf => false,
            _ if op.class_operand() == ClassOperand::Computed => false,
            _ => {
                let Some(class) = self.class_of_operand(op.class_operand(), header) else { return true };
                let constant = op.class_constants().and_then(|constants| constants.get(class));
                let lacks_value = constant.and_then(|it| it.computed_slot()).is_some_and(|slot| !self.is_filled(slot));
                lacks_value || class.members_needed_by(op.opcode).is_some_and(|slot| !self.is_filled(slot))
            }
        }
    }
}
