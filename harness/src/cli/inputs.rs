//! Finds the PHP files that a command's arguments name.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use walkdir::WalkDir;

pub(crate) fn require_script(script: &Path) -> Result<()> {
    let kind = fs::metadata(script).with_context(|| format!("could not open input file {}", script.display()))?;
    ensure!(!kind.is_dir(), "{} is a folder; name a PHP file", script.display());
    Ok(())
}

pub(crate) fn php_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    files_among(paths, &["php"])
}

/// The named files, and those under the named folders that have one of `extensions`, each once and in a fixed order.
pub(crate) fn files_among(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for root in paths {
        let before = files.len();
        fs::metadata(root).with_context(|| format!("could not open {}", root.display()))?;
        for entry in WalkDir::new(root).sort_by_file_name() {
            let entry = entry.map_err(|error| anyhow!("could not search {}: {error}", root.display()))?;
            let extension = entry.path().extension().unwrap_or_default();
            let is_php = extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted));
            if (is_php || entry.depth() == 0) && entry.path().is_file() {
                files.push(entry.into_path());
            } else if (is_php || extension.is_empty()) && entry.path_is_symlink() && !entry.path().exists() {
                tell!("warning: skipping {}: it is a link to nothing", entry.path().display());
            }
        }
        ensure!(files.len() > before, "{} holds no .{} file", root.display(), extensions.join(" or ."));
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_give_their_php_files_once_and_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::create_dir(root.join("lib.php")).unwrap();
        for name in ["b.php", "a.PHP", "notes.txt", "tool", "lib.php/c.php"] {
            fs::write(root.join(name), "<?php").unwrap();
        }
        std::os::unix::fs::symlink("gone.php", root.join("dangling.php")).unwrap();
        let found = php_files(&[root.to_owned(), root.join("tool"), root.join("./b.php")]).unwrap();
        assert_eq!(found, ["a.PHP", "b.php", "lib.php/c.php", "tool"].map(|name| root.join(name)));
    }
}
