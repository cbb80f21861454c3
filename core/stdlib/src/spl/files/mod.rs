//! SPL's classes for files and directories.
//!
//! They reach the file system only through PHP's own functions, so that stream wrappers apply. Those run in the
//! method's frame, and their warnings become exceptions in its name.

mod directory;
mod file_object;
mod info;

use jitlab_vm::builtin::Library;

pub(super) static LIBRARY: Library = Library {
    classes: &[
        info::CLASS,
        directory::DIRECTORY,
        directory::FILESYSTEM,
        directory::RECURSIVE_DIRECTORY,
        directory::GLOB,
        file_object::FILE,
        file_object::TEMPORARY_FILE,
    ],
    ..Library::EMPTY
};
