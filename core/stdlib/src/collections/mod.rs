//! Arrays, iterators and mathematics.

use jitlab_vm::builtin::Library;

pub(crate) static LIBRARIES: &[&Library] = &[];
