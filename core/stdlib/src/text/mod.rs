//! Strings, regular expressions and hashes.

use jitlab_vm::builtin::Library;

pub(crate) static LIBRARIES: &[&Library] = &[];
