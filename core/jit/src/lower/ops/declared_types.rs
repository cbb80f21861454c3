//! Checks of the declared types of parameters, results and properties.

use jitlab_bytecode::{Opcode, Operand, TypeSet};
use jitlab_lir::{IntCondition, Value};
use jitlab_vm::{Class, Modifiers, Type};

use crate::helpers;
use crate::lower::state::operands::A;
use crate::lower::state::{Known, Val};
use crate::lower::{Builder, Lowerer};

impl Lowerer<'_> {
    /// Guards that a value passes a declared type, and gives it as it then is. `classes` are known to pass.
    pub fn conform(&mut self, value: Val, ty: &'static Type, classes: &[&'static Class]) -> Option<Val> {
        if value.is(ty.tags) {
            return Some(value);
        }
        if value.is(TypeSet::NUMBER) && ty.tags & TypeSet::NUMBER == TypeSet::FLOAT {
            let float = value.to_float(&mut self.b);
            return Some(self.float(float));
        }
        let admits_some_classes =
            !(ty.tags.contains(TypeSet::OBJECT) || ty.decl.classes.is_empty() && classes.is_empty());
        let by_class = admits_some_classes && value.types.contains(TypeSet::OBJECT) && !ty.mentions_static();
        let mut value = self.guard_type(value, if by_class { ty.tags | TypeSet::OBJECT } else { ty.tags })?;
        match (value.known.class(), classes) {
            _ if !by_class => {}
            (Some(class), _) => (ty.admits(class, None) || classes.contains(&class)).then_some(())?,
            (None, [class]) if value.is(TypeSet::OBJECT) && !self.is_wary() => {
                self.guard_class(&mut value, &[(*class, ())]);
            }
            (None, _) => self.guard_admitted(value, ty, classes),
        }
        Some(value)
    }

    /// Tests for each class that has passed before, and leaves any other to the VM.
    fn guard_admitted(&mut self, value: Val, ty: &'static Type, classes: &[&Class]) {
        fn check(b: &mut Builder, class: Value, classes: &[&Class], other: &dyn Fn(&mut Builder, Value)) {
            let Some((&first, rest)) = classes.split_first() else { return other(b, class) };
            let is_another = b.test(IntCondition::NotEqual, class, first.address() as i64);
            let otherwise = |b: &mut Builder| check(b, class, rest, other);
            if rest.is_empty() { b.rarely(is_another, otherwise) } else { b.when(is_another, otherwise) }
        }
        let (is_object, exit) = (value.has_type(&mut self.b, TypeSet::OBJECT), self.retry_exit());
        let (vm, op) = (self.vm_pointer, self.op());
        let ask_vm = |b: &mut Builder, class| {
            let admits = match op.type_check() {
                Some(check) => {
                    let check = b.address(std::ptr::from_ref(check) as usize);
                    b.call(helpers::PASSES_CHECK, &[vm, check, class])
                }
                None => {
                    let ty = b.address(std::ptr::from_ref(ty) as usize);
                    b.call(helpers::ADMITS_CLASS, &[ty, class])
                }
            };
            let admits = b.test(IntCondition::NotEqual, admits, 0);
            b.guard(admits, true, exit);
        };
        self.b.when(is_object, |b| {
            let class = value.class(b);
            check(b, class, classes, &ask_vm);
        });
    }

    pub fn check_type(&mut self) -> Option<()> {
        let (ty, is_param) = (self.function().checked_type(self.instr())?, self.instr().op == Opcode::CheckParam);
        (self.has(A) && !(is_param && self.instr().a == Operand::Var(self.function().param_count))).then_some(())?;
        let (dst, slot) = (self.destination()?, self.input_slot(A));
        let value = self.read(A)?;
        let checked = self.conform(value, ty, &ty.accepted_classes().collect::<Vec<_>>())?;
        let is_coerced =
            !value.types.contains(checked.types) || (value.types == TypeSet::NUMBER && checked.is(TypeSet::FLOAT));
        let Some(slot) = slot.filter(|_| is_param || matches!(self.instr().a, Operand::Peek(_))) else {
            let checked = self.moved(A, checked);
            return self.finish(dst, checked);
        };
        match (self.state[slot].types.contains(TypeSet::REF), is_coerced) {
            (true, true) => return None,
            (true, false) => {}
            (false, true) => self.set(slot, checked),
            (false, false) => {
                let slot = &mut self.state[slot];
                let holder = checked.held_by(slot.holder).holder;
                (slot.types, slot.words, slot.known, slot.holder) =
                    (checked.types, Some((checked.payload, checked.tag)), checked.known, holder);
            }
        }
        Some(())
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
