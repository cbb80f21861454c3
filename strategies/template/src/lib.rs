//! Internal to jitlab: a machine-code template for each opcode.
