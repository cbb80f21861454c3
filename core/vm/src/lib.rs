//! Internal to jitlab: the interpreter, calls, classes, exceptions and generators.
