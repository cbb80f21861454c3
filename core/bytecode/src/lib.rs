//! Internal to jitlab: the opcode table and compiled PHP programs.
