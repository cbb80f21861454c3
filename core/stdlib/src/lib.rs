//! PHP's built-in functions and classes, a module a family.
//!
//! A built-in that is not here is undefined, as in a PHP built without it. This crate is internal to jitlab.

mod collections;
mod reflection;
mod system;
#[cfg(test)]
mod testing;
mod text;

use jitlab_vm::builtin::Library;

pub fn libraries() -> Vec<&'static Library> {
    [collections::LIBRARIES, reflection::LIBRARIES, system::LIBRARIES, text::LIBRARIES].concat()
}
