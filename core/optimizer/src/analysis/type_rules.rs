//! What each opcode computes, what it does to the slot it changes, and which way it branches.
//!
//! Compiled code trusts these rules without checking. Each describes an instruction that completes: a type that can
//! only throw adds nothing. An opcode with no rule here may give anything that the opcode table allows.

use jitlab_bytecode::{
    Access, BinaryOp, CastKind, Function, FunctionFlags, Instr, Literal, Opcode, Operand, Output, TypeDecl, TypeSet,
    UpdateOp,
};

use super::callees::Callees;
use super::knowledge::Knowledge;
use crate::fold;

/// A slot that may be a reference.
const MAYBE_REF: TypeSet = TypeSet::MIXED.union(TypeSet::REF);

/// What is known about an instruction's `a` and `b`. No rule needs `c`.
pub type Inputs = [Knowledge; 2];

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
pub fn assigned(before: TypeSet, value: Knowledge) -> Knowledge {
    if before.contains(TypeSet::REF) { MAYBE_REF.into() } else { value }
}

pub fn result(function: &Function, callees: &Callees, instr: &Instr, inputs @ [a, b]: &Inputs) -> Knowledge {
    if let Some(literal) = a.literal().and_then(|a| fold::result(instr, &a, b.literal().as_ref())) {
        return literal.into();
    }
    let is_plain_variable = matches!(instr.a, Operand::Var(_)) && !a.types.contains(TypeSet::REF);
    let types = match instr.op {
        Opcode::Move | Opcode::MoveQuiet => return a.read(),
        Opcode::SendVar if is_by_ref(instr, b) == Some(false) => return a.read(),
        Opcode::Assign if is_plain_variable => return b.read(),
        Opcode::Update if is_plain_variable => {
            return if UpdateOp::decode(instr.x).is_postfix() { a.read() } else { updated(instr, inputs) };
        }
        Opcode::CheckReturn if function.flags.contains(FunctionFlags::RETURNS_REF) => MAYBE_REF,
        Opcode::CheckReturn if instr.a != Operand::None => return checked(a.read(), &function.signature.returns),
        Opcode::InitFunction => match function.literal(instr.a) {
            Some(Literal::Str(name)) if let Some(callee) = callees.find(name) => return callee.into(),
            _ => TypeSet::all(),
        },
        Opcode::Call | Opcode::CallWithArray => a.callee().map_or(TypeSet::MIXED, |callee| callee.returns),
        Opcode::SendVar | Opcode::CallForRef | Opcode::MakeRef | Opcode::IterNextRef => MAYBE_REF,

        Opcode::TypeIs => outcomes(a.read_types(), fold::tested_types(instr)),
        Opcode::Isset => outcomes(a.read_types(), TypeSet::MIXED - TypeSet::NULL),
        Opcode::Compare | Opcode::Not | Opcode::InstanceOf | Opcode::IssetDim | Opcode::IssetProp => TypeSet::BOOL,
        Opcode::Spaceship | Opcode::Count | Opcode::Strlen => TypeSet::INT,
        Opcode::BitNot => binary(BinaryOp::BitXor, a.read_types(), a.read_types()),
        Opcode::Cast => cast(CastKind::decode(instr.x)),
        Opcode::GetDim if a.types == TypeSet::STRING => TypeSet::STRING,
        Opcode::GetClassName | Opcode::DeclareClass => TypeSet::STRING,
        Opcode::NewArray | Opcode::GetGlobals => TypeSet::ARRAY,
        Opcode::LoadThis if instr.x == 1 => TypeSet::OBJECT | TypeSet::NULL,
        Opcode::LoadThis | Opcode::New | Opcode::Clone | Opcode::MakeClosure | Opcode::CallableToClosure => {
            TypeSet::OBJECT
        }
        Opcode::IterInit if a.types == TypeSet::ARRAY => TypeSet::ARRAY,
        Opcode::IterKey if a.types == TypeSet::ARRAY => TypeSet::INT | TypeSet::STRING,

        op if let Some(op) = op.binary() => binary(op, a.read_types(), b.read_types()),
        op if op.info().output == Output::Value => TypeSet::MIXED,
        _ => TypeSet::all(),
    };
    types.into()
}

/// What the slot `a` holds after an instruction that changes it in place.
pub fn changed(function: &Function, instr: &Instr, inputs @ [a, b]: &Inputs) -> Knowledge {
    let Operand::Var(variable) = instr.a else { return TypeSet::all().into() };
    let types = match instr.op {
        Opcode::Unset => TypeSet::UNDEF,
        Opcode::SendVar if is_by_ref(instr, b) == Some(false) => return a.clone(),
        Opcode::MakeRef | Opcode::BindRef | Opcode::InitStatic => MAYBE_REF,
        Opcode::SendVar | Opcode::BindStatic => a.types | MAYBE_REF,
        _ if a.types.contains(TypeSet::REF) => a.types | MAYBE_REF,

        Opcode::Assign => return b.read(),
        Opcode::Update => return updated(instr, inputs),
        Opcode::CheckParam => match &function.signature.params[variable as usize] {
            param if param.variadic => a.types,
            param => checked(a.read(), &param.ty).types | (a.types & TypeSet::UNDEF),
        },
        Opcode::UnsetDim => a.types | a.read_types() | container(a.read_types()),
        Opcode::DimPlace if Access::decode(instr.x) == Access::Unset => {
            a.types | a.read_types() | container(a.read_types())
        }
        Opcode::DimPlace | Opcode::SetDim | Opcode::UpdateDim => container(a.read_types()),
        Opcode::PropPlace | Opcode::SetProp | Opcode::UpdateProp | Opcode::UnsetProp => a.types | a.read_types(),
        _ => TypeSet::VARIABLE,
    };
    types.into()
}

/// Whether a branch jumps, if that is certain.
pub fn jumps(instr: &Instr, [a, b]: &Inputs) -> Option<bool> {
    match instr.op {
        Opcode::JumpIfByRef if instr.b == Operand::None => is_by_ref(instr, a),
        Opcode::JumpIfType | Opcode::JumpIfPassed => {
            let may = |jump| a.types.intersects(types_that_go(instr, a.types, jump));
            (may(true) != may(false)).then(|| may(true))
        }
        _ => fold::jumps(instr, &a.literal()?, b.literal().as_ref()),
    }
}

/// The types that the slot `a`, which has `types`, can have once `instr` has jumped or has not.
pub fn types_that_go(instr: &Instr, types: TypeSet, jump: bool) -> TypeSet {
    match instr.op {
        Opcode::JumpIfPassed if jump => !TypeSet::UNDEF,
        Opcode::JumpIfPassed => TypeSet::UNDEF,
        Opcode::JumpIfType if (TypeSet::MIXED | TypeSet::UNDEF).contains(types) => {
            let mut tested = fold::tested_types(instr);
            tested.set(TypeSet::UNDEF, tested.contains(TypeSet::NULL));
            if jump { tested } else { !tested }
        }
        _ => TypeSet::all(),
    }
}

fn outcomes(types: TypeSet, tested: TypeSet) -> TypeSet {
    when(types.intersects(tested), TypeSet::TRUE) | when(types.intersects(!tested), TypeSet::FALSE)
}

/// Whether the callee in `window` takes argument `x` by reference, if that is certain.
pub fn is_by_ref(instr: &Instr, window: &Knowledge) -> Option<bool> {
    window.callee()?.takes_by_ref(instr.x)
}

/// What is not accepted as it is may be coerced to any of the declared types.
fn checked(value: Knowledge, declared: &Option<TypeDecl>) -> Knowledge {
    match declared {
        Some(declared) if !declared.types.contains(value.types) => declared.possible().into(),
        _ => value,
    }
}

/// What a variable is after a write to one of its elements: null and false become arrays, and other scalars throw.
fn container(before: TypeSet) -> TypeSet {
    (before & (TypeSet::STRING | TypeSet::ARRAY | TypeSet::OBJECT))
        | when(before.intersects(TypeSet::NULL | TypeSet::FALSE), TypeSet::ARRAY)
}

fn updated(instr: &Instr, [a, b]: &Inputs) -> Knowledge {
    let op = UpdateOp::decode(instr.x);
    if let Some(literal) = a.literal().and_then(|old| fold::update(op, &old, b.literal().as_ref())) {
        return literal.into();
    }
    let old = a.read_types();
    let types = match op.binary() {
        Some(op) => binary(op, old, b.read_types()),
        // Booleans stay as they are, and so does null under `--`.
        None => {
            old | when(old.contains(TypeSet::NULL), TypeSet::INT)
                | when(old.intersects(TypeSet::INT | TypeSet::STRING), TypeSet::NUMBER)
        }
    };
    types.into()
}

fn binary(op: BinaryOp, a: TypeSet, b: TypeSet) -> TypeSet {
    // Any of these may give a float, even on two ints.
    let arithmetic = || {
        let may_be_int = |types: TypeSet| !(TypeSet::FLOAT | TypeSet::ARRAY).contains(types);
        TypeSet::FLOAT | when(may_be_int(a) && may_be_int(b), TypeSet::INT)
    };
    match op {
        BinaryOp::Add if a == TypeSet::ARRAY || b == TypeSet::ARRAY => TypeSet::ARRAY,
        BinaryOp::Add => arithmetic() | (a & b & TypeSet::ARRAY),
        BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div | BinaryOp::Pow => arithmetic(),
        BinaryOp::Mod | BinaryOp::Shl | BinaryOp::Shr => TypeSet::INT,
        BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor => {
            (a & b & TypeSet::STRING) | when(a | b != TypeSet::STRING, TypeSet::INT)
        }
        BinaryOp::Concat => TypeSet::STRING,
    }
}

pub fn cast(kind: CastKind) -> TypeSet {
    match kind {
        CastKind::Bool => TypeSet::BOOL,
        CastKind::Int => TypeSet::INT,
        CastKind::Float => TypeSet::FLOAT,
        CastKind::String => TypeSet::STRING,
        CastKind::Array => TypeSet::ARRAY,
        CastKind::Object => TypeSet::OBJECT,
    }
}

fn when(condition: bool, types: TypeSet) -> TypeSet {
    if condition { types } else { TypeSet::empty() }
}
