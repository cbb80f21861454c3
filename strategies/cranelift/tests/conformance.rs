//! The Cranelift back end gives LIR the meaning that the evaluator gives it.

jitlab_machine::conformance_tests!(jitlab_cranelift::Cranelift::default(), seeds: 0..100);
