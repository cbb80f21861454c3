//! The PHP virtual machine: the interpreter, calls, classes, exceptions and generators.
//!
//! Functions, classes and code never change once made and are never freed, so they are `&'static` and generated code
//! may embed their addresses. This crate is internal to jitlab.

// `#[builtin]` names this crate, and is used inside it too.
extern crate self as jitlab_vm;

pub mod around;
mod audit;
mod backtrace;
pub mod builtin;
mod call;
mod call_attributes;
mod callable;
mod callback;
pub mod class;
mod class_check;
mod closure;
mod diagnostics;
mod exit;
mod fiber;
mod folding;
pub mod frame;
mod function;
mod generator;
pub mod generic;
mod inspection;
mod interpreter;
mod literals;
mod loader;
mod lookups;
mod object_hooks;
pub mod op;
pub mod opcode_hooks;
mod operators;
mod output;
mod pending;
pub mod profile;
mod request;
mod stack;
mod symbols;
pub mod testing;
mod throwable;
pub mod tier;
mod time_limit;
mod types;
mod unwind;
pub mod verification;
mod vm;
mod weak;

pub use backtrace::TraceOptions;
pub use callable::Callable;
pub use class::Class;
pub use class_check::{ClassCheck, TypeCheckCache};
pub use closure::{closure_variables, slots as closure_slots};
pub use diagnostics::{Diagnostic, Level};
pub use fiber::Fiber;
pub use function::{Function, Linked};
pub use generator::Generator;
pub use generic::iteration::ObjectIterator;
pub use jitlab_bytecode::{BinaryOp, ClassKind, Modifiers, TypeSet, Visibility};
pub use jitlab_macros::builtin;
pub use jitlab_runtime::number::Number;
pub use jitlab_runtime::{Array, Key, Kind, Native, Object, Ref, Resource, Str, Tag, Value};
pub use object_hooks::ObjectHooks;
pub use operators::compare::compare_strings;
pub use operators::convert::type_name;
pub use output::{Output, OutputBuffer};
pub use request::with_large_stack;
pub use symbols::Symbols;
pub use throwable::{Result, Thrown};
pub use types::Type;
pub use vm::{Options, Vm};

pub(crate) fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}
