//! Internal to jitlab: the LLVM back end.
