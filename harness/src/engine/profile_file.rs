//! The file of `--save-profile` and `--load-profile`: JSON, with the number of its format.

use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jitlab_jit::SavedProfile;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct File<Functions> {
    profile_format: u32,
    functions: Functions,
}

pub(super) fn load(path: &Path) -> Result<SavedProfile, String> {
    read(path).map_err(|error| format!("cannot load the profile {}: {error:#}", path.display()))
}

fn read(path: &Path) -> Result<SavedProfile> {
    const NOT_A_PROFILE: &str = "it is damaged, or `--save-profile` did not write it";
    let text = std::fs::read_to_string(path)?;
    let text = text.trim_start_matches('\u{feff}');
    let File { profile_format, functions: serde::de::IgnoredAny } =
        serde_json::from_str(text).context(NOT_A_PROFILE)?;
    ensure!(profile_format == FORMAT, "it has format {profile_format}, and this jitlab reads format {FORMAT}");
    Ok(serde_json::from_str::<File<SavedProfile>>(text).context(NOT_A_PROFILE)?.functions)
}

/// Finds out before a long run, and not after it, whether its profile can be written.
pub(super) fn check_writable(path: &Path) -> Result<(), String> {
    let check = || {
        ensure!(!path.is_dir(), "it is a folder");
        scratch_beside(path).map(drop)
    };
    check().map_err(|error| cannot_save(path, &error))
}

/// Whoever reads the file meanwhile finds the old profile or the new one, whole.
pub(super) fn save(path: &Path, functions: &SavedProfile) -> Result<(), String> {
    let write = || -> Result<()> {
        let mut out = BufWriter::new(scratch_beside(path)?);
        serde_json::to_writer(&mut out, &File { profile_format: FORMAT, functions })?;
        out.write_all(b"\n")?;
        let file = out.into_inner()?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(|error| cannot_save(path, &error))
}

fn scratch_beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().context("it is a folder")?;
    // The process's umask applies, as to any new file.
    Ok(tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?)
}

fn cannot_save(path: &Path, error: &anyhow::Error) -> String {
    format!("cannot save the profile {}: {error:#}", path.display())
}
