//! The PHP virtual machine: the interpreter, calls, classes, exceptions and generators.
//!
//! A [`Vm`] is an [`Engine`], which lasts, and a [`Request`], which does not. Functions, classes and code are the
//! engine's. They never move, and outlive all that can reach them, so they are `&'static` and generated code may embed
//! their addresses. What a request declares or computes is in its [slots](RequestSlot).
//!
//! This crate is internal to jitlab.

// `#[builtin]` names this crate, and is used inside it too.
extern crate self as jitlab_vm;

pub mod builtin;
pub mod call;
pub mod class;
pub mod code;
mod coroutine;
mod engine;
mod errors;
pub mod generic;
pub mod instrument;
mod interpreter;
mod load;
mod mapping;
mod operators;
pub mod request;
mod states;
pub mod testing;
pub mod tier;
mod types;
mod vm;

pub use builtin::closure::slots as closure_slots;
pub use call::Arguments;
pub use call::callable::Callable;
pub use call::stack::SMALL_FRAME_SLOTS;
pub use class::Class;
pub use code::function::{Function, Linked};
pub use coroutine::fiber::Fiber;
pub use coroutine::generator::Generator;
pub use engine::Engine;
pub use engine::slots::RequestSlot;
pub use errors::backtrace::TraceOptions;
pub use errors::diagnostics::{Diagnostic, Level, Message};
pub use errors::throwable::{Result, Thrown};
pub use generic::iteration::ObjectIterator;
pub use jitlab_bytecode::{Access, BinaryOp, ClassKind, Modifiers, TypeSet, Visibility};
pub use jitlab_macros::builtin;
pub use jitlab_runtime::number::Number;
pub use jitlab_runtime::{Array, Interned, Key, Kind, Native, Object, Ref, Resource, Str, Tag, Value};
pub use jitlab_semantics::compare::compare_strings;
pub use load::constants::GlobalConstant;
pub use load::system_reason;
pub use load::wrappers::Included;
pub use operators::convert::type_name;
pub use request::Request;
pub use request::output::Output;
pub use request::output_buffers::OutputBuffer;
pub use request::stdout::Stdout;
pub use request::superglobals::{add_request_time, environment};
pub use request::symbols::Symbols;
pub use types::Type;
pub use types::class_check::{ClassCheck, TypeCheckCache};
pub use vm::{Context, Options, Vm};
