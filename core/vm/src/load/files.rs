//! Finds the unit for a file or an `eval`, and compiles it only if the engine has not met that source before.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use jitlab_compiler::SourceKind;
use jitlab_runtime::Str;

use crate::engine::units::{SourceKey, Unit, UnitOrigin};
use crate::{Result, Vm};

/// Some file systems keep times to two seconds. A file that is younger could change again without a new time.
const SETTLING_SECONDS: i64 = 2;

/// What changes whenever a file's contents do.
#[derive(PartialEq, Eq)]
pub(crate) struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// Nothing if the metadata cannot vouch for the contents. The files of `/proc`, for one, have no size.
    fn of(metadata: &Metadata) -> Option<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs() as i64;
        let is_settled = metadata.ctime() + SETTLING_SECONDS < now;
        (metadata.is_file() && metadata.size() > 0 && is_settled).then(|| Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

/// A file that has been opened for running.
pub(super) enum Contents {
    Compiled(&'static Unit),
    Source(Vec<u8>, Option<Stamp>),
}

impl Vm {
    /// `file` is a real path.
    pub(super) fn read_file(&self, file: &Str) -> io::Result<Contents> {
        let known = self.engine.cache.units.find_by_file(file, self.request.allows_short_tags);
        if let Some((unit, _)) = known.filter(|_| !self.engine.checks_files) {
            return Ok(Contents::Compiled(unit));
        }
        let path = OsStr::from_bytes(file);
        let stamp = Stamp::of(&std::fs::metadata(path)?);
        match known {
            Some((unit, Some(old))) if stamp.as_ref() == Some(old) => Ok(Contents::Compiled(unit)),
            _ => Ok(Contents::Source(std::fs::read(path)?, stamp)),
        }
    }

    pub(super) fn unit_of_contents(&mut self, file: &Str, contents: Contents) -> Result<&'static Unit> {
        match contents {
            Contents::Compiled(unit) => Ok(unit),
            Contents::Source(source, stamp) => self.unit_of_file(file, &source, stamp),
        }
    }

    pub(super) fn unit_of_file(&mut self, file: &Str, source: &[u8], stamp: Option<Stamp>) -> Result<&'static Unit> {
        let unit = self.unit_of_source(file, source, SourceKind::File)?;
        self.engine.cache.units.set_current(unit, stamp);
        Ok(unit)
    }

    pub(super) fn unit_of_source(&mut self, file: &Str, source: &[u8], kind: SourceKind) -> Result<&'static Unit> {
        let key = SourceKey {
            file: self.engine.intern(file),
            hash: xxhash_rust::xxh3::xxh3_128(source),
            allows_short_tags: self.request.allows_short_tags,
        };
        if let Some(unit) = self.engine.cache.units.find_by_source(&key) {
            return Ok(unit);
        }
        self.sweep_units_if_due();
        self.compile(source, file, kind, UnitOrigin::Loaded(key)).map_err(|error| self.compile_error(error, file))
    }
}
