//! Checks of the declared types of parameters, results and properties.

use jitlab_bytecode::{Opcode, Operand, TypeSet};
use jitlab_hir::{Op, Refusal, TypeTest};
use jitlab_vm::{Modifiers, Type};

use crate::build::state::operands::A;
use crate::build::state::{Known, Val};
use crate::build::{Attempt, Builder, require};

impl Builder<'_> {
    /// Guards that a value passes a declared type, and gives it as it then is.
    pub fn conform(&mut self, value: Val, ty: &'static Type) -> Attempt<Val> {
        if value.is(ty.tags) {
            return Ok(value);
        }
        if value.is(TypeSet::NUMBER) && ty.tags & TypeSet::NUMBER == TypeSet::FLOAT {
            return Ok(self.float_of(value));
        }
        let classes: Vec<_> = ty.accepted_classes().collect();
        let names_classes = !ty.decl.classes.is_empty() || !classes.is_empty();
        let by_class = names_classes
            && !ty.tags.contains(TypeSet::OBJECT)
            && value.types.contains(TypeSet::OBJECT)
            && !ty.mentions_static();
        let allowed = if by_class { ty.tags | TypeSet::OBJECT } else { ty.tags };
        let mut value = self.guard_type(value, allowed).map_err(|_| Refusal::Coercion)?;
        match (value.known.class(), &classes[..]) {
            _ if !by_class => {}
            (Some(class), _) => require(ty.admits(class, None) || classes.contains(&class), Refusal::Coercion)?,
            (None, &[class]) if value.is(TypeSet::OBJECT) && !self.has_deoptimized() => {
                self.guard_class(&mut value, &[(class, ())]);
            }
            (None, _) => {
                let test = self.hir.add_type_test(TypeTest { ty, check: self.op().type_check(), classes });
                let class = self.class_of(value);
                self.emit_checked(Op::GuardAdmitted(test), &[class]);
            }
        }
        Ok(value)
    }

    pub fn check_type(&mut self) -> Attempt {
        let ty = self.function().checked_type(self.instr()).ok_or(Refusal::NoFastPath)?;
        let is_param = self.instr().op == Opcode::CheckParam;
        let is_variadic = is_param && self.instr().a == Operand::Var(self.function().param_count);
        require(self.has(A) && !is_variadic, Refusal::NoFastPath)?;
        let dst = self.destination()?;
        let value = self.read(A)?;
        let checked = self.conform(value, ty)?;
        let Some(slot) = self.input_slot(A).filter(|_| is_param || matches!(self.instr().a, Operand::Peek(_))) else {
            let checked = self.moved(A, checked);
            return self.finish(dst, checked);
        };
        let is_coerced = self.hir.origin(checked.value) != self.hir.origin(value.value);
        match (self.state[slot].types.contains(TypeSet::REF), is_coerced) {
            (true, true) => return Err(Refusal::Coercion),
            (true, false) => {}
            (false, true) => self.set(slot, checked),
            (false, false) => self.state[slot].narrow_to(checked),
        }
        Ok(())
    }

    /// The class of every object that passes the type, if there can be only one in any request.
    pub fn sole_class(&self, ty: &Type) -> Known {
        let ([names], Some(class)) = (&ty.decl.classes[..], ty.accepted_classes().next()) else {
            return Known::Nothing;
        };
        let has_no_subclass = class.modifiers.contains(Modifiers::FINAL) || class.kind == jitlab_vm::ClassKind::Enum;
        let is_named = names.iter().any(|name| name.eq_ignore_ascii_case(&class.name));
        let is_sole = has_no_subclass && is_named && !ty.tags.contains(TypeSet::OBJECT);
        if is_sole && self.function().implies_own_name_of(class) { Known::Class(class) } else { Known::Nothing }
    }
}
