//! The PHP code of the `apps` and `sites` suites: unpacked from Debian's packages into a cache, without root.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::measure::process::child;
use crate::measure::{cache, host};
use crate::render::text::listed;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(300);

/// Holds a file for each package, with its version.
const VERSIONS_FOLDER: &str = ".unpacked";

pub(crate) struct LibraryCache {
    folder: PathBuf,
    apt_get: PathBuf,
    used: BTreeMap<String, String>,
}

impl LibraryCache {
    pub(crate) fn new(folder: PathBuf, apt_get: PathBuf) -> Self {
        Self { folder, apt_get, used: BTreeMap::new() }
    }

    /// `PHP_LIBS`, or else a folder in the user's cache.
    pub(crate) fn from_environment() -> Result<Self> {
        let folder = cache::path_from_environment("PHP_LIBS").map_or_else(|| cache::folder("php-libs"), Ok)?;
        Ok(Self::new(folder, "apt-get".into()))
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn versions_used(&self) -> BTreeMap<String, String> {
        self.used.clone()
    }

    /// Unpacks those of `packages` that are not there, and gives the version of each.
    pub(crate) fn provide(&mut self, packages: &[&str]) -> Result<Vec<String>> {
        if !self.missing(packages).is_empty() {
            self.unpack(packages).with_context(|| {
                let (missing, folder) = (named(&self.missing(packages)), self.folder.display());
                format!("could not fetch Debian's {missing} into {folder}")
            })?;
        }
        let versions = Vec::from_iter(packages.iter().filter_map(|package| self.version(package)));
        self.used.extend(packages.iter().map(|&package| package.to_owned()).zip(versions.clone()));
        Ok(versions)
    }

    fn version(&self, package: &str) -> Option<String> {
        let text = fs::read_to_string(self.folder.join(VERSIONS_FOLDER).join(package)).ok()?;
        Some(text.trim().to_owned()).filter(|version| !version.is_empty())
    }

    fn missing<'a>(&self, packages: &[&'a str]) -> Vec<&'a str> {
        packages.iter().copied().filter(|package| self.version(package).is_none()).collect()
    }

    fn unpack(&self, packages: &[&str]) -> Result<()> {
        let versions = self.folder.join(VERSIONS_FOLDER);
        let _turn = cache::lock(&versions)?;
        // Another run may have got there first.
        let missing = self.missing(packages);
        if missing.is_empty() {
            return Ok(());
        }
        tell!("unpacking {} into {}", named(&missing), self.folder.display());
        let staging = TempDir::with_prefix_in(".staging-", &self.folder)?;
        for archive in self.download(&missing, staging.path())? {
            let field = |name| host::answer(Command::new("dpkg-deb").arg("--field").arg(&archive).arg(name));
            child::run(Command::new("dpkg-deb").arg("--extract").args([&archive, &self.folder]), TIMEOUT)?;
            // The version comes last, so a package whose unpacking was interrupted is still missing.
            fs::write(versions.join(field("Package")?), field("Version")? + "\n")?;
        }
        ensure!(self.missing(packages).is_empty(), "apt-get did not download it");
        Ok(())
    }

    fn download(&self, packages: &[&str], staging: &Path) -> Result<Vec<PathBuf>> {
        let download = [&["download"], packages].concat();
        let apt_get = |options: &[OsString], words: &[&str]| {
            let mut command = Command::new(&self.apt_get);
            child::run(command.current_dir(staging).arg("-qq").args(options).args(words), TIMEOUT)
        };
        if apt_get(&[], &download).is_err() {
            // A fresh machine has no package lists, and only root may update the system's.
            let lists = staging.join("lists");
            fs::create_dir_all(lists.join("partial"))?;
            let own_lists =
                [("-oDir::State::Lists=", lists.as_path()), ("-oDir::Cache=", staging)].map(|(option, path)| {
                    let mut option = OsString::from(option);
                    option.push(path);
                    option
                });
            // An update that fails for one source may still have found the package in another.
            let update = apt_get(&own_lists, &["update"]);
            apt_get(&own_lists, &download).map_err(|error| update.err().unwrap_or(error))?;
        }
        let files = fs::read_dir(staging)?.flatten().map(|entry| entry.path());
        Ok(files.filter(|file| file.extension().is_some_and(|extension| extension == "deb")).collect())
    }
}

fn named(packages: &[&str]) -> String {
    listed(packages.iter().map(|&package| package.to_owned())).unwrap_or_default()
}

/// Names the packages that are not of their known version. Each comes with that, and with the one that was found.
pub(crate) fn updates<'a>(packages: impl Iterator<Item = [&'a str; 3]>) -> Option<String> {
    let updated = packages.filter(|[_, known, found]| known != found);
    listed(updated.map(|[package, known, found]| format!("{package} is {found} instead of {known}")))
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::measure::tests::shell_script;

    /// Like apt-get on a machine without package lists: `download` works only after an `update`.
    pub(crate) const APT_GET: &str = r#"
        case "$*" in
            *Dir::State::Lists*update) touch updated; exit ;;
            *"download php-demo") test -e updated || exit 100 ;;
        esac
        umask 022
        mkdir -p demo/DEBIAN demo/usr/share/php/Demo
        echo '<?php' > demo/usr/share/php/Demo/autoload.php
        printf 'Package: php-demo\nVersion: 1.2-3\nArchitecture: all\n' > demo/DEBIAN/control
        dpkg-deb --build demo demo.deb"#;

    #[test]
    fn a_library_is_unpacked_on_first_use_only() {
        if Command::new("dpkg-deb").arg("--version").output().is_err() {
            return tell!("skipped: this system has no dpkg-deb");
        }
        let folder = tempfile::tempdir().unwrap();
        let apt_get = shell_script(folder.path(), "apt-get", APT_GET);
        let mut cache = LibraryCache::new(folder.path().join("the cache"), apt_get.clone());
        assert_eq!(cache.provide(&["php-demo"]).unwrap(), ["1.2-3"]);
        assert!(cache.folder().join("usr/share/php/Demo/autoload.php").is_file());

        fs::remove_file(apt_get).unwrap();
        assert_eq!(cache.provide(&["php-demo"]).unwrap(), ["1.2-3"]);
    }
}
