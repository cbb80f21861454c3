//! Where downloads and builds are kept between runs, and how runs take turns at what they share.

use std::env;
use std::fs::{File, TryLockError};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};

pub(crate) fn path_from_environment(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).and_then(|value| path::absolute(value).ok())
}

/// A folder in the user's cache, which may not exist yet.
pub(crate) fn folder(name: &str) -> Result<PathBuf> {
    let cache = path_from_environment("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache.context("there is no home folder to keep a cache in; set XDG_CACHE_HOME")?.join("jitlab").join(name))
}

/// Keeps other processes out until the file is dropped.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    let take = || {
        std::fs::create_dir_all(folder)?;
        let file = File::create(folder.join(".lock"))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            tell!("waiting for another jitlab to finish with {}", folder.display());
        }
        file.lock().map(|()| file)
    };
    take().with_context(|| format!("could not write to {}", folder.display()))
}
