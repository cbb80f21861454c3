//! The suites embedded in the binary, from harness/workloads.

use std::path::{Path, PathBuf};
use std::{fs, io};

use include_dir::{Dir, include_dir};

/// What a run measures when it names no workload.
pub(super) const DEFAULT_SUITES: [&str; 2] = ["kernels", "apps"];
pub(super) const SUITES: [&str; 3] = [DEFAULT_SUITES[0], DEFAULT_SUITES[1], "features"];
pub(crate) const DRIVER: &str = "drive.php";
pub(crate) const REQUEST_DRIVER: &str = "drive-request.php";

pub(crate) static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/workloads");

const SYMFONY: &str = "5.4.53+dfsg-0+deb12u1";

/// Each Debian package, the version that the stored outputs come from, and the workloads that load it.
const PACKAGES: [(&str, &str, &[&str]); 21] = [
    ("php-brick-math", "0.10.0-1", &["brick-math"]),
    ("php-parsedown", "1.7.4-1", &["parsedown"]),
    ("php-parser", "4.15.4-1", &["php-parser"]),
    ("php-psr-container", "1.1.2-1", &["symfony-request"]),
    ("php-psr-event-dispatcher", "1.0.0-2", &["symfony-request"]),
    ("php-psr-log", "1.1.4-2", &["symfony-request"]),
    ("php-symfony-config", SYMFONY, &["symfony-request"]),
    ("php-symfony-dependency-injection", SYMFONY, &["symfony-request"]),
    ("php-symfony-deprecation-contracts", "2.5.5-0+deb12u1", &["symfony-request", "symfony-yaml"]),
    ("php-symfony-error-handler", SYMFONY, &["symfony-request"]),
    ("php-symfony-event-dispatcher", SYMFONY, &["symfony-request"]),
    ("php-symfony-event-dispatcher-contracts", "2.5.5-0+deb12u1", &["symfony-request"]),
    ("php-symfony-filesystem", SYMFONY, &["symfony-request"]),
    ("php-symfony-http-foundation", SYMFONY, &["symfony-request"]),
    ("php-symfony-http-kernel", SYMFONY, &["symfony-request"]),
    ("php-symfony-routing", SYMFONY, &["symfony-request"]),
    ("php-symfony-service-contracts", "2.5.5-0+deb12u1", &["symfony-request"]),
    ("php-symfony-var-dumper", SYMFONY, &["symfony-request"]),
    ("php-symfony-yaml", SYMFONY, &["symfony-yaml"]),
    ("php-twig", "3.5.1-1+deb12u3", &["symfony-request", "twig"]),
    ("wordpress", "6.1.17+dfsg1-0+deb12u1", &["wordpress-content"]),
];

/// What the workloads also load with Debian 13's versions of those packages.
const NEWER_PACKAGES: [(&str, &[&str]); 1] = [("php-symfony-var-exporter", &["symfony-request"])];

/// A PHP file with its output beside it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Embedded {
    pub(super) suite: &'static str,
    pub(crate) name: &'static str,
    pub(crate) expected: &'static [u8],
}

impl Embedded {
    /// Relative to where the files are unpacked, as is the twin.
    pub(crate) fn file(self) -> PathBuf {
        format!("{}/{}.php", self.suite, self.name).into()
    }

    pub(crate) fn twin(self) -> Option<&'static Path> {
        FILES.get_file(format!("native/{}.c", self.name)).map(|file| file.path())
    }

    /// The names of the packages that it loads, and the versions that gave `expected`.
    pub(crate) fn packages(self) -> (Vec<&'static str>, Vec<&'static str>) {
        let loaded = PACKAGES.iter().filter(|(_, _, workloads)| workloads.contains(&self.name));
        loaded.map(|&(package, version, _)| (package, version)).unzip()
    }

    /// What newer versions of its packages depend on besides.
    pub(crate) fn newer_packages(self) -> Vec<&'static str> {
        let loaded = NEWER_PACKAGES.iter().filter(|(_, workloads)| workloads.contains(&self.name));
        loaded.map(|&(package, _)| package).collect()
    }
}

pub(crate) fn workloads() -> impl Iterator<Item = Embedded> {
    SUITES.into_iter().flat_map(|suite| {
        FILES.get_dir(suite).into_iter().flat_map(Dir::files).filter_map(move |file| {
            let name = file.path().file_name()?.to_str()?.strip_suffix(".out")?;
            Some(Embedded { suite, name, expected: file.contents() })
        })
    })
}

/// Writes the workloads, their data, the recipes of the sites and the drivers under `folder`.
pub(crate) fn unpack(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder).and_then(|()| FILES.extract(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_workload_has_its_file_and_each_application_its_packages() {
        assert_eq!((workloads().count(), workloads().filter_map(Embedded::twin).count()), (153, 8));
        for workload in workloads() {
            assert!(FILES.contains(workload.file()));
            assert_eq!(workload.packages().0.is_empty(), workload.suite != "apps", "{}", workload.name);
        }
    }
}
