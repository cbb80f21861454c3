//! Internal to jitlab: passes over bytecode.
