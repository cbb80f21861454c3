//! The LLVM back end gives LIR the meaning that the evaluator gives it.

use jitlab_llvm::{Level, Llvm, Options};
use jitlab_machine::Choice;
use jitlab_machine::conformance::{check_generated, check_text_cases};

jitlab_machine::conformance_tests!(Llvm::default(), seeds: 0..200);

#[test]
fn every_level_agrees_with_the_evaluator() {
    for &(_, level) in Level::NAMES {
        check_generated(&mut Llvm::new(Options { level, verify: true }), 0..10);
    }
}

/// Some of these have no exit, so that the higher levels remove the exit buffer.
#[test]
fn every_level_passes_the_text_cases() {
    for &(_, level) in Level::NAMES {
        check_text_cases(&mut Llvm::new(Options { level, verify: true }));
    }
}
