//! Describes the machine and the tools that a run used, for its manifest.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::child;
use crate::results::Machine;

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub(super) fn machine() -> Machine {
    let memory_kib = field("/proc/meminfo", "MemTotal", ':').and_then(|size| size.strip_suffix(" kB")?.parse().ok());
    Machine {
        cpu: field("/proc/cpuinfo", "model name", ':'),
        cores: cores(),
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

/// Also says whether opcache is there: before 8.5 it may be a module, which `php -n` does not load.
pub(super) fn php_version(php: &Path) -> Result<String> {
    let advice = || format!("--php {} is not a working PHP binary", php.display());
    let banner = answer(Command::new(php).args(["-n", "-v"])).with_context(advice)?;
    let version = banner.strip_prefix("PHP ").and_then(|rest| rest.split(' ').next()).with_context(advice)?;
    let opcache = if banner.contains("Zend OPcache") { "with" } else { "without" };
    Ok(format!("{version} {opcache} opcache"))
}

fn answer(command: &mut Command) -> Result<String> {
    let finished = child::run(command, Duration::from_secs(30))?;
    Ok(String::from_utf8_lossy(&finished.stdout).trim().to_owned())
}

fn field(file: &str, name: &str, separator: char) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let (_, value) = text.lines().filter_map(|line| line.split_once(separator)).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}
