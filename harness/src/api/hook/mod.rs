//! Opcode hooks: Rust code that runs before each instruction with some opcode, while the JIT stays on.
//!
//! Register one with [`Jitlab::hook`](crate::Jitlab::hook). `jitlab options` lists the opcodes.

pub(crate) mod shipped;

use std::fmt;

use jitlab_bytecode::Opcode;
use jitlab_runtime::Kind;
use jitlab_vm::instrument::opcode_hooks::{Intercepted, OpcodeHook, Verdict};

use crate::engine;

/// A handler for some opcodes. A closure that takes an [`Instruction`] and gives an [`Action`] is one.
pub trait Hook {
    /// Called before each hooked instruction, in the interpreter and in compiled code alike.
    fn before(&mut self, instruction: &Instruction) -> Action;

    /// Called when the script has ended, after its destructors.
    fn finish(&mut self) {}
}

impl<F: FnMut(&Instruction) -> Action> Hook for F {
    fn before(&mut self, instruction: &Instruction) -> Action {
        self(instruction)
    }
}

/// What is to become of an instruction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Run it.
    Continue,
    /// Skip it, and take this as its result; a branch is taken if it is truthy.
    ///
    /// PHP's `Error` is thrown if the value is not null, a bool, a number or a string, or if the instruction makes
    /// engine state that later ones rely on, as one that prepares a call does.
    Replace(Value),
    /// Skip it, and throw a new object of a class.
    Throw {
        /// The class, which may be autoloaded.
        class: String,
        /// Its constructor's one argument.
        message: String,
    },
}

/// A copy of a PHP value. Arrays and objects are only described, so that a hook never keeps one alive.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// `null`.
    Null,
    /// A `bool`.
    Bool(bool),
    /// An `int`.
    Int(i64),
    /// A `float`.
    Float(f64),
    /// A `string`, which in PHP is bytes.
    String(Vec<u8>),
    /// An `array`.
    #[non_exhaustive]
    Array {
        /// How many elements it has.
        count: usize,
    },
    /// An `object`.
    #[non_exhaustive]
    Object {
        /// The name of its class.
        class: String,
    },
    /// A `resource`.
    Resource,
}

impl Value {
    fn of(value: &jitlab_runtime::Value) -> Self {
        match value.kind() {
            Kind::Null => Self::Null,
            Kind::Bool(bool) => Self::Bool(bool),
            Kind::Int(int) => Self::Int(int),
            Kind::Float(float) => Self::Float(float),
            Kind::Str(string) => Self::String(string.to_vec()),
            Kind::Array(array) => Self::Array { count: array.len() },
            Kind::Object(object) => Self::Object { class: jitlab_vm::Class::of(object).display_name().to_string() },
            Kind::Resource(_) => Self::Resource,
        }
    }

    fn to_scalar(&self) -> Option<jitlab_runtime::Value> {
        match *self {
            Self::Null => Some(jitlab_runtime::Value::NULL),
            Self::Bool(bool) => Some(bool.into()),
            Self::Int(int) => Some(int.into()),
            Self::Float(float) => Some(float.into()),
            Self::String(ref bytes) => Some(bytes[..].into()),
            Self::Array { .. } | Self::Object { .. } | Self::Resource => None,
        }
    }
}

/// On one line, with a string's unprintable bytes escaped.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => out.write_str("null"),
            Self::Bool(bool) => write!(out, "{bool}"),
            Self::Int(int) => write!(out, "{int}"),
            Self::Float(float) => write!(out, "{float:?}"),
            Self::String(bytes) => write!(out, "\"{}\"", bytes.escape_ascii()),
            Self::Array { count } => write!(out, "array({count})"),
            Self::Object { class } => write!(out, "object({class})"),
            Self::Resource => out.write_str("resource"),
        }
    }
}

/// An instruction that is about to run.
pub struct Instruction<'a>(&'a Intercepted);

impl Instruction<'_> {
    /// The opcode's name.
    pub fn opcode(&self) -> &'static str {
        self.0.instr().op.info().name
    }

    /// `Class::method`, a function's name, or `{main}`.
    pub fn function(&self) -> String {
        engine::name_of(self.0.function())
    }

    /// The source file. It is empty in a built-in that is written in PHP.
    pub fn file(&self) -> String {
        engine::file_of(self.0.function())
    }

    /// The line in the source file.
    pub fn line(&self) -> u32 {
        self.0.instr().line
    }

    /// Operand 0, 1 or 2, unless it is absent, undefined or not a PHP value.
    pub fn operand(&self, index: usize) -> Option<Value> {
        self.0.operand(index).as_ref().map(Value::of)
    }

    /// A variable of the running function, named without the `$`, if it is defined.
    pub fn variable(&self, name: &str) -> Option<Value> {
        self.0.variables().find(|(known, _)| known[..] == *name.as_bytes()).map(|(_, value)| Value::of(&value))
    }

    /// All the defined variables of the running function.
    pub fn variables(&self) -> Vec<(String, Value)> {
        self.0.variables().map(|(name, value)| (name.to_string(), Value::of(&value))).collect()
    }
}

/// Shows a [`Hook`] to the VM.
pub(crate) struct Adapter<H>(pub(crate) H);

impl<H: Hook> OpcodeHook for Adapter<H> {
    fn before(&mut self, instruction: &Intercepted) -> Verdict {
        match self.0.before(&Instruction(instruction)) {
            Action::Continue => Verdict::Continue,
            Action::Replace(value) => value.to_scalar().map(Verdict::Replace).unwrap_or_else(|| Verdict::Throw {
                class: "Error".to_owned(),
                message: format!("A hook cannot give {value} as a result"),
            }),
            Action::Throw { class, message } => Verdict::Throw { class, message },
        }
    }

    fn finish(&mut self) {
        self.0.finish();
    }
}

/// The opcodes that a name stands for, in any case.
pub(crate) fn opcodes_named(name: &str) -> Result<Vec<Opcode>, String> {
    let is_named = |opcode: &&Opcode| name == "all" || opcode.info().name.eq_ignore_ascii_case(name);
    let opcodes = Vec::from_iter(Opcode::ALL.iter().filter(is_named).copied());
    if opcodes.is_empty() {
        return Err(engine::unknown("opcode", name, Opcode::ALL.iter().map(|opcode| opcode.info().name.to_owned())));
    }
    Ok(opcodes)
}
