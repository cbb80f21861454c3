//! The Cranelift back end gives LIR the meaning that the evaluator gives it.

use jitlab_cranelift::{Allocator, Cranelift, Level, Options};
use jitlab_machine::Choice;
use jitlab_machine::conformance::check_generated;

jitlab_machine::conformance_tests!(Cranelift::default(), seeds: 0..100);

#[test]
fn every_level_and_allocator_agrees_with_the_evaluator() {
    for &(_, level) in Level::NAMES {
        for &(_, allocator) in Allocator::NAMES {
            check_generated(&mut Cranelift::new(Options { level, allocator, verify: true }), 0..5);
        }
    }
}
