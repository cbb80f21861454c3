//! `PHP_BINARY`: one path that runs PHP with this process's engine flags, whatever environment it is given.
//!
//! It is a shell script in the cache, written when a program first names the constant.

use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::Result;
use tempfile::NamedTempFile;

use super::EngineOptions;
use crate::cli::flags::Flags;
use crate::measure::cache;

/// The folder of the launchers, and then `ending`. As in PHP, it is empty if there is no such program.
pub(super) fn path(options: &EngineOptions, ending: &str) -> Vec<u8> {
    match write_launchers(options) {
        Ok(folder) => [&folder.into_os_string().into_vec(), ending.as_bytes()].concat(),
        Err(error) => {
            tell!("warning: PHP_BINARY is empty: {error:#}");
            Vec::new()
        }
    }
}

/// Tools look for `php-cgi` beside `php`.
fn write_launchers(options: &EngineOptions) -> Result<PathBuf> {
    let jitlab = std::env::current_exe()?;
    let flags = Flags::of(options).words();
    let mut hasher = DefaultHasher::new();
    (&jitlab, &flags).hash(&mut hasher);
    let folder = cache::folder("bin")?.join(format!("{:016x}", hasher.finish()));
    for (name, command) in [("php", "run"), ("php-cgi", "cgi")] {
        let words = [jitlab.as_os_str().as_bytes(), command.as_bytes()];
        let line = shlex::bytes::try_join(words.into_iter().chain(flags.iter().map(String::as_bytes)))?;
        let script = [b"#!/bin/sh\nexec ", &line[..], b" \"$@\"\n"].concat();
        if fs::read(folder.join(name)).is_ok_and(|known| known == script) {
            continue;
        }
        fs::create_dir_all(&folder).map_err(|error| anyhow::anyhow!("could not make {}: {error}", folder.display()))?;
        let mut file = NamedTempFile::new_in(&folder)?;
        file.write_all(&script)?;
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
        // Closed first, since a file that is open for writing cannot be run.
        file.into_temp_path().persist(folder.join(name))?;
    }
    Ok(folder)
}
