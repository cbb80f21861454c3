//! The LLVM back end gives LIR the meaning that the evaluator gives it.

jitlab_machine::conformance_tests!(jitlab_llvm::Llvm::default(), seeds: 0..200);
