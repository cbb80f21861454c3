//! Which folder a run fills.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::cli::measuring::RunFlags;
use crate::results::{self, Shard};

const DEFAULT_PARENT: &str = "results/local";

pub(crate) enum Destination {
    Given(PathBuf),
    /// It gets its name when it is claimed, since another run may take any name during minutes of building.
    New {
        suffix: String,
    },
}

impl Destination {
    /// Refuses a folder that cannot be used, before any work is done.
    pub(crate) fn of(flags: &RunFlags) -> Result<Self> {
        let suffix = flags.shard.map(|Shard { number, of }| format!("-shard-{number}-of-{of}")).unwrap_or_default();
        match (&flags.out, flags.resume) {
            (Some(folder), true) => Ok(Self::Given(folder.clone())),
            (Some(folder), false) => results::ensure_unused(folder).map(|()| Self::Given(folder.clone())),
            (None, true) => latest_folder(&suffix).map(Self::Given),
            (None, false) => Ok(Self::New { suffix }),
        }
    }

    pub(crate) fn claim(self) -> Result<PathBuf> {
        match self {
            Self::Given(folder) => Ok(folder),
            Self::New { suffix } => {
                make_folder(&suffix).with_context(|| format!("could not write results to {DEFAULT_PARENT}"))
            }
        }
    }
}

/// Names it after the first second from now that has no folder yet.
fn make_folder(suffix: &str) -> Result<PathBuf> {
    fs::create_dir_all(DEFAULT_PARENT)?;
    let mut time = Timestamp::now();
    loop {
        let folder = Path::new(DEFAULT_PARENT).join(format!("{}{suffix}", time.strftime("%FT%H-%M-%SZ")));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => time += Duration::from_secs(1),
            made => return Ok(made.map(|()| folder)?),
        }
    }
}

fn latest_folder(suffix: &str) -> Result<PathBuf> {
    let folders = fs::read_dir(DEFAULT_PARENT).into_iter().flatten().flatten().map(|entry| entry.path());
    let latest = folders.filter(|folder| folder.to_string_lossy().ends_with(&format!("Z{suffix}"))).max();
    latest.with_context(|| format!("{DEFAULT_PARENT} holds no run to resume; name its folder with --out"))
}
