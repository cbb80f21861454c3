//! Describes the machine and the tools that a run used, for its manifest.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::TimingCore;
use super::process::child;
use crate::results::Machine;

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub(super) fn machine() -> Machine {
    let memory_kib = field("/proc/meminfo", "MemTotal", ':').and_then(|size| size.strip_suffix(" kB")?.parse().ok());
    let names = ["/etc/machine-id", "/proc/sys/kernel/hostname"].map(|file| fs::read(file).unwrap_or_default());
    Machine {
        id: Some(digest(&names.concat())),
        cpu: field("/proc/cpuinfo", "model name", ':'),
        cores: cores(),
        timing_core: TimingCore::find().map(|core| core.number),
        memory_bytes: memory_kib.map(|kib: u64| kib * 1024),
        os: field("/etc/os-release", "PRETTY_NAME", '=').map(|name| name.trim_matches('"').to_owned()),
        kernel: fs::read_to_string("/proc/sys/kernel/osrelease").ok().map(|release| release.trim().to_owned()),
    }
}

pub(super) fn jitlab_version() -> String {
    let profile = if cfg!(debug_assertions) { " (debug build)" } else { "" };
    format!("{}{profile}", env!("CARGO_PKG_VERSION"))
}

/// The state of the checkout that this binary was built from, if it is still there. Asking at build time would
/// relink the binary after every commit.
pub(super) fn revision() -> Option<String> {
    let checkout = env!("CARGO_MANIFEST_DIR");
    answer(Command::new("git").args(["-C", checkout, "describe", "--always", "--dirty", "--abbrev=12"])).ok()
}

pub(super) fn valgrind_version(valgrind: &Path) -> Option<String> {
    let version = answer(Command::new(valgrind).arg("--version")).ok()?;
    Some(version.trim_start_matches("valgrind-").to_owned())
}

/// A short name for some bytes, which does not give them away.
pub(super) fn digest(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes)[..6])
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn answer(command: &mut Command) -> Result<String> {
    let finished = child::run(command, Duration::from_secs(30))?;
    Ok(String::from_utf8_lossy(&finished.stdout).trim().to_owned())
}

/// The file that a command of this name would start.
pub(super) fn find_program(name: &Path) -> Option<PathBuf> {
    if name.components().count() > 1 {
        return Some(name.to_owned()).filter(|file| file.is_file());
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|file| file.is_file())
}

fn field(file: &str, name: &str, separator: char) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let (_, value) = text.lines().filter_map(|line| line.split_once(separator)).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}
