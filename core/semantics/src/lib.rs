//! PHP's rules for scalars: arithmetic, comparison, numbers to and from text, and array keys.
//!
//! The compiler and the optimizer fold constants with the functions that the VM runs, so they cannot disagree with it.
//! Nothing here warns or throws: where PHP would, a function gives `None`, and the VM reports the cause.
//!
//! This crate is internal to jitlab.

#![forbid(unsafe_code)]

pub mod arithmetic;
pub mod compare;
pub mod key;
pub mod number;
