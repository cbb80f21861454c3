//! Internal to jitlab: PHP source to bytecode.
