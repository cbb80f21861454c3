//! The suites embedded in the binary, from harness/workloads.

use std::path::Path;
use std::{fs, io};

use super::libraries::Library;

pub(super) const NAMES: [&str; 2] = ["kernels", "apps"];

/// What `--quick` measures: arrays, floats, objects, calls and a real library.
pub(super) const QUICK: [&str; 5] = ["heapsort", "nbody", "raytracer", "recursion", "parsedown"];

pub(super) const DRIVER: &str = "drive.php";

/// A path under harness/workloads, and the file's bytes.
type EmbeddedFile = (&'static str, &'static [u8]);

#[derive(Debug)]
pub(super) struct Embedded {
    pub(super) suite: &'static str,
    pub(super) name: &'static str,
    pub(super) file: EmbeddedFile,
    pub(super) expected: &'static [u8],
    pub(super) library: Option<Library>,
}

macro_rules! embed {
    ($($part:expr),+) => {
        (concat!($($part),+), include_bytes!(concat!("../../workloads/", $($part),+)))
    };
}

macro_rules! workload {
    ($suite:literal, $name:literal, $library:expr) => {
        Embedded {
            suite: $suite,
            name: $name,
            file: embed!($suite, "/", $name, ".php"),
            expected: embed!($suite, "/", $name, ".out").1,
            library: $library,
        }
    };
}

macro_rules! kernels {
    ($($name:literal)+) => { [$(workload!("kernels", $name, None)),+] };
}

static KERNELS: [Embedded; 14] = kernels! {
    "binary-trees" "fannkuch" "heapsort" "lexer" "mandelbrot" "matmul" "nbody"
    "pipeline" "raytracer" "recursion" "scheduler" "sieve" "spectral-norm" "word-count"
};

const BRICK_MATH: Library =
    Library { package: "php-brick-math", folder: "usr/share/php/Brick/Math", known_version: "0.10.0" };
const PARSEDOWN: Library =
    Library { package: "php-parsedown", folder: "usr/share/php/Parsedown", known_version: "1.7.4" };

static APPS: [Embedded; 2] =
    [workload!("apps", "brick-math", Some(BRICK_MATH)), workload!("apps", "parsedown", Some(PARSEDOWN))];

static SUPPORT: [EmbeddedFile; 5] = [
    embed!("drive.php"),
    embed!("apps/_bootstrap.php"),
    embed!("apps/data/markdown/changelog.md"),
    embed!("apps/data/markdown/manual.md"),
    embed!("apps/data/markdown/thread.md"),
];

pub(super) fn workloads() -> impl Iterator<Item = &'static Embedded> {
    KERNELS.iter().chain(&APPS)
}

/// Writes the workloads, their data and the driver under `folder`.
pub(super) fn unpack(folder: &Path) -> io::Result<()> {
    for (path, bytes) in workloads().map(|workload| workload.file).chain(SUPPORT) {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().expect("it is inside the folder"))?;
        fs::write(path, bytes)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inputs(folder: &Path) -> Vec<std::path::PathBuf> {
        let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap());
        files
            .filter(|entry| entry.path().extension().is_none_or(|extension| extension != "out"))
            .map(|entry| entry.path().strip_prefix(folder).unwrap().to_owned())
            .collect()
    }

    #[test]
    fn every_file_of_the_workloads_folder_is_embedded() {
        let folder = tempfile::tempdir().unwrap();
        unpack(folder.path()).unwrap();
        assert_eq!(inputs(folder.path()), inputs(&Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads")));
    }
}
