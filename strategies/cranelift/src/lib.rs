//! Internal to jitlab: the Cranelift back end.
