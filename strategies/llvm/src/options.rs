//! What may be tuned.

use jitlab_machine::Choice;

jitlab_machine::options! {
    /// The tunables of the LLVM back end.
    pub struct Options {
        /// LLVM's passes: one of its own levels, or a short list chosen for LIR
        "llvm-opt" level: Level = Level::Short,
        /// Run LLVM's verifier
        "llvm-verify" verify: bool = cfg!(debug_assertions),
    }
}

/// `O0` to `O3` are `default<On>`, with the code generator at the same level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    O0,
    O1,
    O2,
    O3,
    Short,
}

impl Choice for Level {
    const NAMES: &[(&str, Self)] =
        &[("O0", Self::O0), ("O1", Self::O1), ("O2", Self::O2), ("O3", Self::O3), ("short", Self::Short)];
}
