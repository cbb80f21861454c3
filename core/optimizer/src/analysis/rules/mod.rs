//! What each opcode computes, and what it does to the slot that it changes.
//!
//! Compiled code trusts these rules without checking, and `--verify-types` tests them. Each describes an instruction
//! that completes: a type that can only throw adds nothing. An opcode with no rule here may give anything that the
//! opcode table allows.

mod arrays;
pub mod branches;
mod operators;

use jitlab_bytecode::{
    Bytes, CastKind, Comparison, Effects, Function, FunctionFlags, FunctionId, Instr, Literal, Opcode, Operand, Output,
    TypeDecl, TypeSet, UpdateOp,
};

pub use self::operators::cast_types;
use super::knowledge::Knowledge;
use super::range::Range;
use crate::context::Context;
use crate::evaluate;

/// A slot that may be a reference.
const MAYBE_REF: TypeSet = TypeSet::MIXED.union(TypeSet::REF);

/// No string or array is longer than the address space.
const LENGTHS: Range = Range::new(0, 1 << 56);

/// What is known about an instruction's `a`, `b` and `c`.
pub type Inputs<'a> = [&'a Knowledge; 3];

pub fn on_entry(function: &Function, variable: u32) -> TypeSet {
    let Some(param) = function.signature.params.get(variable as usize) else { return TypeSet::UNDEF };
    if param.variadic {
        return TypeSet::ARRAY;
    }
    let mut types = if param.by_ref { MAYBE_REF } else { TypeSet::MIXED };
    types.set(TypeSet::UNDEF, param.optional);
    types
}

/// What a variable holds after `value` is assigned to it. A reference stays one, and a typed one coerces the value.
pub fn assigned(before: TypeSet, value: &Knowledge) -> Knowledge {
    if before.contains(TypeSet::REF) { MAYBE_REF.into() } else { value.clone() }
}

/// What a handler may find: a write that throws half way may have made a variable null, or added a null element.
pub fn interrupted(value: &Knowledge) -> Knowledge {
    let mut found = value.clone().or(when(value.types.contains(TypeSet::UNDEF), TypeSet::NULL));
    found.elements |= when(value.types.contains(TypeSet::ARRAY), TypeSet::NULL);
    found
}

#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub id: FunctionId,
    pub function: &'a Function,
    pub context: &'a Context<'a>,
}

impl Rules<'_> {
    pub fn result(self, instr: &Instr, inputs: Inputs) -> Knowledge {
        match self.context.planted {
            Some((opcode, claim)) if opcode == instr.op => claim().into(),
            _ if self.context.hooked.contains(instr.op) => self.any_result(instr).into(),
            _ => self.computed(instr, inputs),
        }
    }

    fn any_result(self, instr: &Instr) -> TypeSet {
        match instr.op {
            Opcode::CheckReturn if self.function.flags.contains(FunctionFlags::RETURNS_REF) => MAYBE_REF,
            _ if instr.may_give_reference() => MAYBE_REF,
            Opcode::Call | Opcode::CallWithArray => TypeSet::MIXED,
            op if op.info().output == Output::Value => TypeSet::MIXED,
            _ => TypeSet::all(),
        }
    }

    fn computed(self, instr: &Instr, inputs @ [a, b, _]: Inputs) -> Knowledge {
        if matches!(instr.op, Opcode::Move | Opcode::MoveQuiet) {
            return a.read();
        }
        if instr.op.info().output == Output::Value
            && let Some(literal) = a.literal().and_then(|a| evaluate::result(instr, &a, b.literal().as_ref()))
        {
            return literal.into();
        }
        let is_plain_variable = matches!(instr.a, Operand::Var(_)) && !a.types.contains(TypeSet::REF);
        let returns_ref = self.function.flags.contains(FunctionFlags::RETURNS_REF);
        match instr.op {
            Opcode::SendVar if is_by_ref(instr, b) == Some(false) => a.read(),
            Opcode::Assign if is_plain_variable => b.read(),
            Opcode::Update if is_plain_variable && UpdateOp::decode(instr.x).is_postfix() => a.read(),
            Opcode::Update if is_plain_variable => operators::updated(UpdateOp::decode(instr.x), a, b),
            Opcode::CheckReturn if instr.a != Operand::None && !returns_ref => {
                self.checked(a.read(), &self.function.signature.returns)
            }
            Opcode::InitFunction | Opcode::InitMethod | Opcode::InitStaticMethod
                if let Some(callee) = self.context.callee(self.id, self.function, instr) =>
            {
                callee.into()
            }
            _ if instr.calls_for_reference() => MAYBE_REF.into(),
            Opcode::Call | Opcode::CallWithArray if let Some(callee) = a.callee() => {
                self.context.callees.returns(callee)
            }

            Opcode::TypeIs => outcomes(a.read_types(), evaluate::tested_types(instr)).into(),
            Opcode::Isset => outcomes(a.read_types(), TypeSet::MIXED - TypeSet::NULL).into(),
            Opcode::Compare => truth(branches::comparison(Comparison::decode(instr.x), a, b)),
            Opcode::InstanceOf => truth(self.instance_of(a, instr.b)),
            Opcode::Not | Opcode::IssetDim | Opcode::IssetProp => TypeSet::BOOL.into(),
            Opcode::Spaceship => Range::new(-1, 1).into(),
            // A `Countable` may say anything.
            Opcode::Count if a.read_types().contains(TypeSet::OBJECT) => TypeSet::INT.into(),
            Opcode::Count | Opcode::Strlen => LENGTHS.into(),
            Opcode::BitNot => operators::bit_not(a),
            Opcode::Cast => operators::cast(CastKind::decode(instr.x), a),
            Opcode::GetClassName | Opcode::DeclareClass => TypeSet::STRING.into(),

            Opcode::NewArray => Knowledge::array(TypeSet::empty(), TypeSet::empty()),
            Opcode::GetGlobals => TypeSet::ARRAY.into(),
            Opcode::GetDim | Opcode::GetDimQuiet | Opcode::GetListItem => arrays::element(instr, a).into(),
            Opcode::IterInit if a.is(TypeSet::ARRAY) => a.clone().without_literal(),
            Opcode::IterNext if a.is(TypeSet::ARRAY) => a.elements.into(),
            Opcode::IterKey if a.is(TypeSet::ARRAY) => a.keys.into(),

            Opcode::New if let Some(Literal::Str(name)) = self.function.literal(instr.a) => {
                Knowledge::object(name.clone())
            }
            Opcode::MakeClosure | Opcode::CallableToClosure => Knowledge::object(b"Closure"[..].into()),
            Opcode::Clone => a.read().restricted_to(TypeSet::OBJECT),
            Opcode::LoadThis if instr.x == 1 => (TypeSet::OBJECT | TypeSet::NULL).into(),
            Opcode::LoadThis | Opcode::New => TypeSet::OBJECT.into(),

            Opcode::Add if let Some(union) = arrays::union(inputs) => union,
            Opcode::Concat => TypeSet::STRING.into(),
            op if let Some(op) = op.binary() => operators::binary(op, a, b),
            _ => self.any_result(instr).into(),
        }
    }

    /// What the slot `a` holds after an instruction that changes it in place.
    pub fn changed(self, instr: &Instr, inputs @ [a, ..]: Inputs) -> Knowledge {
        let changed = match instr.a {
            Operand::Var(variable) => self.changed_variable(variable, instr, inputs),
            _ if instr.op.has(Effects::EXTENDS_ARRAY) => arrays::extended(self.function, instr, inputs),
            _ => TypeSet::all().into(),
        };
        // A hook may stand in for the instruction.
        if self.context.hooked.contains(instr.op) { changed.or(a.clone()) } else { changed }
    }

    fn changed_variable(self, variable: u32, instr: &Instr, inputs @ [a, b, _]: Inputs) -> Knowledge {
        match instr.op {
            Opcode::Unset => TypeSet::UNDEF.into(),
            Opcode::SendVar if is_by_ref(instr, b) == Some(false) => a.clone(),
            Opcode::MakeRef | Opcode::BindRef | Opcode::InitStatic => MAYBE_REF.into(),
            Opcode::SendVar | Opcode::BindStatic => (a.types | MAYBE_REF).into(),
            _ if a.types.contains(TypeSet::REF) => (a.types | MAYBE_REF).into(),

            Opcode::Assign => b.read(),
            Opcode::Update => operators::updated(UpdateOp::decode(instr.x), a, b),
            Opcode::CheckParam => match &self.function.signature.params[variable as usize] {
                param if param.variadic => match &param.ty {
                    Some(declared) if !param.by_ref => Knowledge::array(a.keys, declared.possible()),
                    _ => a.types.into(),
                },
                param => self.checked(a.read(), &param.ty).or(a.types & TypeSet::UNDEF),
            },
            op if op.has(Effects::ELEMENT) => arrays::written(self.function, instr, inputs),
            op if op.has(Effects::PROPERTY) => a.read().or(a.clone()),
            _ => TypeSet::VARIABLE.into(),
        }
    }

    /// What is not accepted as it is may be coerced to any of the declared types.
    fn checked(self, value: Knowledge, declared: &Option<TypeDecl>) -> Knowledge {
        match declared {
            Some(declared) if !satisfies(self.function, &value, declared) => declared.into(),
            _ => value,
        }
    }

    fn instance_of(self, subject: &Knowledge, class: Operand) -> Option<bool> {
        match self.function.literal(class) {
            _ if !subject.read_types().contains(TypeSet::OBJECT) => Some(false),
            Some(Literal::Str(name)) if subject.is(TypeSet::OBJECT) => {
                is_a(self.function, subject, name).then_some(true)
            }
            _ => None,
        }
    }
}

/// Whether `value`, which is no slot but what was read from one, passes the declaration as it is.
pub fn satisfies(function: &Function, value: &Knowledge, declared: &TypeDecl) -> bool {
    let is_named = |intersection: &Vec<Bytes>| intersection.iter().all(|name| is_a(function, value, name));
    (declared.types | when(declared.classes.iter().any(is_named), TypeSet::OBJECT)).contains(value.types)
}

/// Whether `value`, if it is an object, is certain to be an instance of the class `name`.
fn is_a(function: &Function, value: &Knowledge, name: &[u8]) -> bool {
    // A closure can be bound to a scope that has nothing to do with its object, and so can a file that it includes.
    let is_method = !function.flags.intersects(FunctionFlags::CLOSURE | FunctionFlags::TOP_LEVEL);
    value.class().is_some_and(|class| {
        class.name.eq_ignore_ascii_case(name) || (is_method && *class.name == *b"static" && name == b"self")
    })
}

/// Whether the callee in `window` takes argument `x` by reference, if that is certain.
fn is_by_ref(instr: &Instr, window: &Knowledge) -> Option<bool> {
    window.callee()?.takes_by_ref(instr.x)
}

fn outcomes(types: TypeSet, tested: TypeSet) -> TypeSet {
    when(types.intersects(tested), TypeSet::TRUE) | when(types.intersects(!tested), TypeSet::FALSE)
}

fn truth(outcome: Option<bool>) -> Knowledge {
    outcome.map_or(TypeSet::BOOL.into(), |outcome| Literal::Bool(outcome).into())
}

fn when(condition: bool, types: TypeSet) -> TypeSet {
    if condition { types } else { TypeSet::empty() }
}
