//! Compiled PHP: the opcode table, instructions, functions and class declarations.
//!
//! Nothing here refers to a running program, so one compiled file can serve any number of requests.
//! This crate is internal to jitlab.

#![forbid(unsafe_code)]

mod annotation;
mod class;
mod effects;
mod function;
mod instr;
mod literal;
mod opcode;
mod ownership;
mod print;
pub mod stand_ins;
mod types;
mod verify;

pub use annotation::{Annotations, Attribute, Expression};
pub use class::{
    ClassDecl, ClassKind, ConstantDecl, Hook, Initializer, MethodDecl, Modifiers, PropertyDecl, TraitRule, Visibility,
};
pub use effects::{Effects, RunsPhp};
pub use function::{
    Bounds, ClassId, Facts, Function, FunctionFlags, FunctionId, Handler, HandlerKind, Notice, Param, Program,
    Signature,
};
pub use instr::{
    Access, CastKind, Comparison, HEADER_SLOTS, ITERATOR_SLOTS, IncludeKind, Instr, Operand, Pc, THIS_SLOT, UpdateOp,
    VariableScope,
};
pub use jitlab_semantics::arithmetic::BinaryOp;
pub use literal::{Bytes, Literal, LiteralKey};
pub use opcode::{Flow, Immediate, Opcode, OpcodeInfo, Output, Role};
pub use ownership::{Owned, OwnedKind, Ownership};
pub use types::{TypeDecl, TypeSet};
pub use verify::{VerifyError, verify};
