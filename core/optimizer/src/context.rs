//! What the optimizer knows beyond the function in hand: the built-ins, the rest of the file, and the hooks.

use jitlab_bytecode::{Function, FunctionId, Instr, Literal, Opcode, Signature};

use crate::Claim;
use crate::analysis::{Callee, Callees};

/// What the optimizer may ask about built-in functions.
pub trait Builtins {
    /// The by-reference flags and the return type must be exact: compiled code relies on them unchecked.
    fn signature(&self, lowercase_name: &[u8]) -> Option<&Signature>;

    /// The result of a call, if it depends on nothing but the arguments, and the call raises and changes nothing.
    fn fold(&self, _lowercase_name: &[u8], _arguments: &[Literal]) -> Option<Literal> {
        None
    }
}

/// For optimizing without a VM.
pub struct NoBuiltins;

impl Builtins for NoBuiltins {
    fn signature(&self, _: &[u8]) -> Option<&Signature> {
        None
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct OpcodeSet(u128);

const _: () = assert!(Opcode::ALL.len() <= u128::BITS as usize, "each opcode has a bit");

impl OpcodeSet {
    pub fn of(opcodes: &[Opcode]) -> Self {
        Self(opcodes.iter().fold(0, |bits, &op| bits | 1 << op as u32))
    }

    pub fn contains(self, op: Opcode) -> bool {
        self.0 != 0 && self.0 >> op as u32 & 1 == 1
    }

    pub fn occurs_in(self, function: &Function) -> bool {
        self.0 != 0 && function.code.iter().any(|instr| self.contains(instr.op))
    }
}

/// An opcode, and what inference is made to believe of its result.
pub type PlantedRule = (Opcode, fn() -> Claim);

pub struct Context<'a> {
    pub builtins: &'a dyn Builtins,
    pub callees: Callees,
    pub hooked: OpcodeSet,
    pub planted: Option<PlantedRule>,
}

impl Context<'_> {
    /// The callee of the window that `instr` opens, if anything is certain about it. `function` is number `id`.
    pub fn callee(&self, id: FunctionId, function: &Function, instr: &Instr) -> Option<Callee> {
        if self.hooked.contains(instr.op) { None } else { self.callees.opened_by(id, function, instr, self.builtins) }
    }
}
