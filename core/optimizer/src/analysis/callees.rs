//! The functions that a name is certain to mean: built-ins, and the hoisted functions of the same file.
//!
//! PHP cannot redefine either kind, and both exist before any code of the file runs.

use jitlab_bytecode::{FunctionFlags, Program, Signature, TypeDecl, TypeSet};
use rustc_hash::FxHashMap;

use crate::Builtins;

/// What a caller may rely on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Callee {
    /// Bit `n` is set if argument `n` is taken by reference.
    by_ref: u64,
    pub returns: TypeSet,
}

impl Callee {
    fn new(signature: &Signature, flags: FunctionFlags) -> Self {
        let params = signature.params.iter().zip(0..u64::BITS).filter(|(param, _)| param.by_ref);
        let by_ref = params.map(|(param, position)| if param.variadic { u64::MAX } else { 1 } << position).sum();
        let returns = if flags.contains(FunctionFlags::GENERATOR) {
            TypeSet::OBJECT
        } else if flags.contains(FunctionFlags::RETURNS_REF) {
            // A `finally` or a destructor may write to the reference after it is checked.
            TypeSet::MIXED
        } else {
            signature.returns.as_ref().map_or(TypeSet::MIXED, TypeDecl::possible)
        };
        Self { by_ref, returns }
    }

    pub fn takes_by_ref(self, position: u32) -> Option<bool> {
        self.by_ref.checked_shr(position).map(|bits| bits & 1 == 1)
    }
}

pub struct Callees<'a> {
    builtins: &'a dyn Builtins,
    hoisted: FxHashMap<Vec<u8>, Callee>,
}

impl<'a> Callees<'a> {
    pub fn new(program: &Program, builtins: &'a dyn Builtins) -> Self {
        let hoisted = program.hoisted_functions.iter().map(|&id| {
            let function = program.function(id);
            (function.name.to_ascii_lowercase(), Callee::new(&function.signature, function.flags))
        });
        Self { builtins, hoisted: hoisted.collect() }
    }

    /// `name` is the first that a call tries. Its global fallback is never certain: another file may define `name`.
    pub fn find(&self, name: &[u8]) -> Option<Callee> {
        let name = name.to_ascii_lowercase();
        let builtin = self.builtins.signature(&name).map(|signature| Callee::new(signature, FunctionFlags::empty()));
        builtin.or_else(|| self.hoisted.get(&name).copied())
    }
}
