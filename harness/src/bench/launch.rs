//! Starts a workload in a fresh process, natively or under Callgrind, and collects what the process reports.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir};

use super::callgrind::{self, Counts};
use super::child::{self, Finished};
use super::configuration::Runner;
use super::suites;
use crate::cli::flag_value;
use crate::phases::Scope;

/// How often the driver calls a workload's closure.
#[derive(Clone, Copy, Debug)]
pub(super) struct Length {
    pub(super) warmup: u32,
    pub(super) measured: u32,
}

impl Length {
    pub(super) fn total(self) -> u32 {
        self.warmup + self.measured
    }
}

#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub(super) runner: &'a Runner,
    /// An absolute path.
    pub(super) file: &'a Path,
    /// Absent for a plain script, which runs without the driver.
    pub(super) length: Option<Length>,
}

/// The fields of `--stats`. Empty for PHP.
pub(super) type Counters = BTreeMap<String, u64>;

pub(super) struct Launcher {
    jitlab: PathBuf,
    valgrind: PathBuf,
    libraries: PathBuf,
    timeout: Duration,
    /// Holds the embedded workloads, and the files that children write for us.
    scratch: TempDir,
}

impl Launcher {
    pub(super) fn new(jitlab: PathBuf, valgrind: PathBuf, libraries: &Path, timeout: Duration) -> Result<Self> {
        let scratch = TempDir::with_prefix("jitlab-").context("could not make a temporary folder")?;
        suites::unpack(scratch.path()).context("could not unpack the embedded workloads")?;
        Ok(Self { jitlab, valgrind, libraries: libraries.to_owned(), timeout, scratch })
    }

    /// Where an embedded file has been unpacked.
    pub(super) fn embedded(&self, path: &str) -> PathBuf {
        self.scratch.path().join(path)
    }

    pub(super) fn native(&self, launch: Launch) -> Result<(Finished, Counters)> {
        let command = Command::new(self.program(launch.runner));
        if launch.runner.backend().is_none() {
            return Ok((self.finish(command, launch, &[], self.timeout)?, Counters::new()));
        }
        let stats = NamedTempFile::new_in(&self.scratch)?;
        let finished = self.finish(command, launch, &["--stats".as_ref(), stats.path().as_ref()], self.timeout)?;
        let fields: BTreeMap<String, serde_json::Value> =
            serde_json::from_slice(&fs::read(&stats)?).context("the engine wrote no statistics")?;
        Ok((finished, fields.into_iter().filter_map(|(name, value)| Some((name, value.as_u64()?))).collect()))
    }

    pub(super) fn counted(&self, launch: Launch, scope: Scope) -> Result<(Finished, Counts)> {
        let profile = NamedTempFile::new_in(&self.scratch)?;
        let mut command = callgrind::command(&self.valgrind, profile.path());
        command.arg(self.program(launch.runner));
        let scope = flag_value(scope);
        let marks = ["--count-phases", &scope].map(OsStr::new);
        let flags = if launch.runner.backend().is_some() { &marks[..] } else { &[] };
        let timeout = self.timeout * callgrind::TIMEOUT_FACTOR;
        let finished = self.finish(command, launch, flags, timeout).context("under Callgrind")?;
        Ok((finished, callgrind::read(profile.path())?))
    }

    fn program<'a>(&'a self, runner: &'a Runner) -> &'a Path {
        match runner {
            Runner::Jitlab(_) => &self.jitlab,
            Runner::Php(php) => php,
        }
    }

    /// Completes a command that so far ends with the runner's program, and runs it.
    fn finish(&self, mut command: Command, launch: Launch, flags: &[&OsStr], timeout: Duration) -> Result<Finished> {
        command.args(launch.runner.arguments()).args(flags).env("PHP_LIBS", &self.libraries);
        match launch.length {
            None => command.arg(launch.file),
            Some(length) => command
                .arg(self.embedded(suites::DRIVER))
                .env("JITLAB_WORKLOAD", launch.file)
                .env("JITLAB_WARMUP", length.warmup.to_string())
                .env("JITLAB_ITERATIONS", length.measured.to_string()),
        };
        child::run(&mut command, timeout)
    }
}

/// Each iteration's nanoseconds, if the driver was given a closure and reached its end.
pub(super) fn iteration_times(finished: &Finished) -> Option<Vec<u64>> {
    let stderr = String::from_utf8_lossy(&finished.stderr);
    let times = stderr.lines().rev().find_map(|line| line.strip_prefix("jitlab-times "))?;
    times.split_whitespace().map(|time| time.parse().ok()).collect()
}
