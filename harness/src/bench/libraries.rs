//! The PHP libraries that the `apps` suite loads: unpacked from Debian's packages into a cache, without root.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::child;

const TIMEOUT: Duration = Duration::from_secs(300);

/// Holds a file for each package, with its version.
const VERSIONS_FOLDER: &str = ".unpacked";

#[derive(Debug)]
pub(super) struct Library {
    pub(super) package: &'static str,
    /// Where the package puts its code.
    pub(super) folder: &'static str,
    /// The upstream version that the workload's expected output comes from.
    pub(super) known_version: &'static str,
}

impl Library {
    /// Whether `version` is the known one, in any Debian revision.
    pub(super) fn is_known(&self, version: &str) -> bool {
        version.split(['-', '+']).next() == Some(self.known_version)
    }
}

pub(super) struct LibraryCache {
    folder: PathBuf,
    apt_get: PathBuf,
    used: BTreeMap<String, String>,
}

impl LibraryCache {
    pub(super) fn new(folder: PathBuf, apt_get: PathBuf) -> Self {
        Self { folder, apt_get, used: BTreeMap::new() }
    }

    /// `PHP_LIBS`, or else a folder in the user's cache.
    pub(super) fn from_environment() -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user_cache = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let folder = variable("PHP_LIBS")
            .or_else(|| Some(user_cache()?.join("jitlab/php-libs")))
            .context("there is no home folder to keep PHP libraries in; set PHP_LIBS")?;
        Ok(Self::new(path::absolute(folder)?, "apt-get".into()))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn versions_used(&self) -> BTreeMap<String, String> {
        self.used.clone()
    }

    /// Unpacks `library` unless it is there, and gives its version.
    pub(super) fn provide(&mut self, library: &Library) -> Result<String> {
        let code = self.folder.join(library.folder);
        if !code.is_dir() {
            eprintln!("unpacking the package {} into {}", library.package, self.folder.display());
            self.unpack(library).with_context(|| {
                format!("could not fetch Debian's {} (you can put its code in {})", library.package, code.display())
            })?;
        }
        let version = fs::read_to_string(self.folder.join(VERSIONS_FOLDER).join(library.package))
            .map_or_else(|_| "unknown".to_owned(), |text| text.trim().to_owned());
        self.used.insert(library.package.to_owned(), version.clone());
        Ok(version)
    }

    fn unpack(&self, library: &Library) -> Result<()> {
        let versions = self.folder.join(VERSIONS_FOLDER);
        fs::create_dir_all(&versions)?;
        let staging = TempDir::with_prefix_in(".staging-", &self.folder)?;
        let package = self.download(library.package, staging.path())?;
        let tree = staging.path().join("tree");
        child::run(Command::new("dpkg-deb").arg("--extract").args([&package, &tree]), TIMEOUT)?;
        ensure!(tree.join(library.folder).is_dir(), "the package has no {}", library.folder);
        let version = child::run(Command::new("dpkg-deb").arg("--field").arg(&package).arg("Version"), TIMEOUT)?;
        fs::write(versions.join(library.package), version.stdout)?;

        // The code arrives last and whole, so an interrupted run leaves no half of a library.
        let code = self.folder.join(library.folder);
        fs::create_dir_all(code.parent().expect("it is inside the cache"))?;
        match fs::rename(tree.join(library.folder), &code) {
            Err(error) if !code.is_dir() => Err(error.into()),
            // Another run may have got there first.
            _ => Ok(()),
        }
    }

    fn download(&self, package: &str, staging: &Path) -> Result<PathBuf> {
        let apt_get = |options: &[OsString], words: &[&str]| {
            let mut command = Command::new(&self.apt_get);
            child::run(command.current_dir(staging).arg("-qq").args(options).args(words), TIMEOUT)
        };
        if apt_get(&[], &["download", package]).is_err() {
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
            apt_get(&own_lists, &["download", package]).map_err(|error| update.err().unwrap_or(error))?;
        }
        fs::read_dir(staging)?
            .filter_map(|entry| Some(entry.ok()?.path()))
            .find(|file| file.extension().is_some_and(|extension| extension == "deb"))
            .context("apt-get downloaded nothing")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::tests::shell_script;

    const LIBRARY: Library = Library { package: "php-demo", folder: "usr/share/php/Demo", known_version: "1.2" };

    /// Like apt-get on a machine without package lists: `download` works only after an `update`.
    const APT_GET: &str = r#"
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
            return eprintln!("skipped: this system has no dpkg-deb");
        }
        let folder = tempfile::tempdir().unwrap();
        let apt_get = shell_script(folder.path(), "apt-get", APT_GET);
        let mut cache = LibraryCache::new(folder.path().join("the cache"), apt_get.clone());
        assert_eq!(cache.provide(&LIBRARY).unwrap(), "1.2-3");
        assert!(cache.folder().join("usr/share/php/Demo/autoload.php").is_file());

        fs::remove_file(apt_get).unwrap();
        assert_eq!(cache.provide(&LIBRARY).unwrap(), "1.2-3");
    }

    #[test]
    fn only_the_upstream_version_decides_whether_a_library_is_known() {
        let versions = ["1.2-3", "1.2+dfsg-1", "1.2.1-1", "unknown"];
        assert_eq!(versions.map(|version| LIBRARY.is_known(version)), [true, true, false, false]);
    }
}
