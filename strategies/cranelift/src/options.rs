//! What may be tuned.

use jitlab_machine::Choice;

jitlab_machine::options! {
    /// The tunables of the Cranelift back end.
    pub struct Options {
        /// Cranelift's optimization level
        "cranelift-opt" level: Level = Level::Speed,
        /// Cranelift's register allocator
        "cranelift-regalloc" allocator: Allocator = Allocator::Backtracking,
        /// Run Cranelift's verifier
        "cranelift-verify" verify: bool = cfg!(debug_assertions),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    None,
    Speed,
    SpeedAndSize,
}

impl Choice for Level {
    const NAMES: &[(&str, Self)] =
        &[("none", Self::None), ("speed", Self::Speed), ("speed_and_size", Self::SpeedAndSize)];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allocator {
    Backtracking,
    SinglePass,
}

impl Choice for Allocator {
    const NAMES: &[(&str, Self)] = &[("backtracking", Self::Backtracking), ("single-pass", Self::SinglePass)];
}
