//! The checks that every back end must pass. With debug assertions, each compilation also proves its allocation.

jitlab_machine::conformance_tests!(jitlab_ir::Ir, seeds: 0..300);
