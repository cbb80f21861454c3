//! A temporary copy of the folders around some tests, made of links.
//!
//! A test's script is written there under the test's name. It finds what it includes, also through `..`, and the
//! user's own folders are not written to.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use tempfile::TempDir;

pub(super) struct Mirror {
    root: TempDir,
}

impl Mirror {
    /// The folders that lead to a test are real, and all else in them is a link.
    pub(super) fn around<'a>(tests: impl Iterator<Item = &'a PathBuf>) -> Result<Self> {
        let mirror = Self { root: TempDir::with_prefix("jitlab-").context("could not make a temporary folder")? };
        let mut folders = BTreeSet::new();
        for test in tests {
            folders.extend(real_folder(test)?.ancestors().map(Path::to_owned));
        }
        for folder in &folders {
            let copy = mirror.copy_of(folder);
            fs::create_dir_all(&copy)?;
            // One may be allowed through a folder without being allowed to list it.
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                if !folders.contains(&entry.path()) {
                    symlink(entry.path(), copy.join(entry.file_name()))?;
                }
            }
        }
        Ok(mirror)
    }

    /// Where a test's script runs.
    pub(super) fn folder_of(&self, test: &Path) -> io::Result<PathBuf> {
        Ok(self.copy_of(&real_folder(test)?))
    }

    pub(super) fn write_beside(&self, test: &Path, extension: &str, contents: &[u8]) -> io::Result<PathBuf> {
        let path = self.folder_of(test)?.join(test.file_name().unwrap_or_default()).with_extension(extension);
        // A link of that name would lead the write to the user's file.
        fs::remove_file(&path).ok();
        fs::write(&path, contents)?;
        Ok(path)
    }

    fn copy_of(&self, folder: &Path) -> PathBuf {
        self.root.path().join(folder.strip_prefix("/").expect("the path is canonical"))
    }
}

fn real_folder(test: &Path) -> io::Result<PathBuf> {
    path::absolute(test)?.parent().expect("a file is in a folder").canonicalize()
}
