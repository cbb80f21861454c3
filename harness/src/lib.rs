//! A testbed for comparing JIT strategies on PHP.

mod engine;
