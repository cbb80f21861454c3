//! Variables, classes, functions, errors, output and files.

use jitlab_vm::builtin::Library;

pub(crate) static LIBRARIES: &[&Library] = &[];
