//! PHP's cache of real paths, which spares an `include` a system call for each folder of its file.

use std::ffi::OsString;
use std::io;
use std::path::{self, Path, PathBuf};

use rustc_hash::FxHashMap;
use rustix::time::{ClockId, clock_gettime};

use crate::Vm;

/// By absolute path. Only what exists is remembered.
#[derive(Default)]
pub(crate) struct RealPaths {
    known: FxHashMap<OsString, PathBuf>,
    bytes: usize,
    /// When the first of them was found. They all expire with it.
    since: Option<i64>,
    /// The setting `realpath_cache_size`.
    pub room: usize,
    /// The setting `realpath_cache_ttl`.
    pub lifetime: i64,
}

/// Each `include` asks, so it is the cheapest clock.
fn seconds() -> i64 {
    clock_gettime(ClockId::MonotonicCoarse).tv_sec
}

impl RealPaths {
    fn resolve(&mut self, path: &Path) -> io::Result<PathBuf> {
        if let Some(real) = self.known.get(path.as_os_str()) {
            return Ok(real.clone());
        }
        let ends_in_name =
            |name: &&std::ffi::OsStr| path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes());
        let real = match (path.parent(), path.file_name().filter(ends_in_name)) {
            (Some(folder), Some(name)) if !path.symlink_metadata()?.is_symlink() => self.resolve(folder)?.join(name),
            _ => path.canonicalize()?,
        };
        self.since.get_or_insert_with(seconds);
        self.bytes += path.as_os_str().len() + real.as_os_str().len();
        self.known.insert(path.into(), real.clone());
        Ok(real)
    }
}

impl Vm {
    /// As `realpath`. Like PHP's, the answer may be out of date if another process has changed a link.
    pub fn real_path(&mut self, path: &Path) -> io::Result<PathBuf> {
        self.expire_real_paths();
        if path.is_absolute() {
            return self.engine.real_paths.resolve(path);
        }
        self.engine.real_paths.resolve(&path::absolute(".")?.join(path))
    }

    pub(super) fn expire_real_paths(&mut self) {
        let cache = &self.engine.real_paths;
        if cache.bytes > cache.room || cache.since.is_some_and(|since| seconds() - since >= cache.lifetime) {
            self.forget_real_paths();
        }
    }

    /// Each path that is remembered, with its real path, and the seconds until they all expire.
    pub fn known_real_paths(&self) -> (impl Iterator<Item = (&OsString, &PathBuf)>, i64) {
        let cache = &self.engine.real_paths;
        (cache.known.iter(), cache.since.map_or(0, |since| (since - seconds()).saturating_add(cache.lifetime)))
    }

    /// For whatever removes or moves a file.
    pub fn forget_real_paths(&mut self) {
        let RealPaths { room, lifetime, .. } = self.engine.real_paths;
        self.engine.real_paths = RealPaths { room, lifetime, ..RealPaths::default() };
        self.engine.cache.included_paths.clear();
    }
}
