//! What a request may change about the process itself, and the next must find as it was.

use std::path::PathBuf;

use rustix::fs::Mode;

/// The request keeps it, from its first change on. Dropping it undoes the changes.
#[derive(Default)]
pub(crate) struct Inherited {
    pub folder: Option<PathBuf>,
    pub umask: Option<Mode>,
}

impl Drop for Inherited {
    fn drop(&mut self) {
        if let Some(folder) = &self.folder {
            // If the request has removed that folder, there is nowhere better to be.
            std::env::set_current_dir(folder).ok();
        }
        if let Some(mask) = self.umask {
            rustix::process::umask(mask);
        }
    }
}
