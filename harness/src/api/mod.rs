//! What a program of your own may add to the command line. The crate exports these modules, and no others.

pub mod backend;
pub mod hook;
pub mod jit_pass;
pub mod pass;
