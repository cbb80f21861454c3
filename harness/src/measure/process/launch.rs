//! Starts a workload in a fresh process, natively or under Callgrind, and collects what the process reports.
//!
//! The length of paths and the size of the environment move the stack and the heap, and with them the figures. So both
//! change from one process to the next, in the same way for every configuration, and show up as noise instead of bias.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use tempfile::{NamedTempFile, TempDir};

use super::child::{self, Finished, Limits};
use crate::cli::flag_value;
use crate::cli::flags::{self, IniSetting};
use crate::engine::callgrind_marks::Scope;
use crate::engine::{CompiledRegion, SlowPath};
use crate::measure::callgrind::profile::Profile;
use crate::measure::configuration::{Configuration, Environment, Runner};
use crate::measure::sites::request::{self, Request};
use crate::measure::workloads::embedded;
use crate::measure::{TimingCore, Tools, callgrind, host, php};
use crate::results::{Protocol, metric};

/// Fused multiply-adds would change the checksums.
pub(crate) const C_COMPILER: [&str; 3] = ["cc", "-O2", "-ffp-contract=off"];

/// The lengths of the names of the folders that hold the embedded files.
const FOLDER_LENGTHS: [usize; 3] = [1, 44, 19];
/// Odd, so that the environment takes every size within a page in turn.
const PADDING_STEP: usize = 1237;
const PAGE: usize = 4096;

/// How often the driver calls a workload's closure, or a request is served.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Length {
    pub(crate) warmup: u32,
    pub(crate) measured: u32,
}

impl Length {
    pub(crate) fn total(self) -> u32 {
        self.warmup + self.measured
    }

    /// As `-T` takes it, whose last number may not be 0.
    fn repeats(self) -> String {
        if self.measured == 0 { self.warmup.to_string() } else { format!("{},{}", self.warmup, self.measured) }
    }
}

/// What a workload gives to whatever runs it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Input {
    /// Absolute, or else one of the embedded files.
    pub(crate) file: PathBuf,
    pub(crate) args: Vec<String>,
    pub(crate) env: Environment,
    pub(crate) ini: Vec<IniSetting>,
    pub(crate) stdin: Option<PathBuf>,
    /// The same workload in C, compiled.
    pub(crate) twin: Option<PathBuf>,
    /// What the file serves, if it is a site's script.
    pub(crate) request: Option<Request>,
}

#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub(crate) configuration: &'a Configuration,
    pub(crate) input: &'a Input,
    /// Absent for a plain script, which runs without the driver.
    pub(crate) length: Option<Length>,
    pub(crate) process: u32,
}

impl Launch<'_> {
    fn request(&self) -> Option<(&Request, Length)> {
        self.input.request.as_ref().zip(self.length)
    }

    /// Every response is kept to be checked, so each request adds to the room for output.
    fn limits(&self, time: Duration) -> Limits {
        let requests = self.request().map_or(0, |(_, length)| length.total());
        Limits { time, output_mib: child::OUTPUT_LIMIT_MIB + requests as usize }
    }
}

/// What `--stats` wrote, in any revision. Empty for an outside command.
#[derive(Default, Deserialize)]
pub(crate) struct Stats {
    #[serde(default)]
    pub(crate) regions: Vec<CompiledRegion>,
    #[serde(default)]
    pub(super) slow_paths: Vec<SlowPath>,
    #[serde(flatten)]
    pub(crate) others: BTreeMap<String, serde_json::Value>,
}

pub(crate) struct Launcher {
    valgrind: PathBuf,
    libraries: PathBuf,
    timeout: Duration,
    simulates: bool,
    core: Option<TimingCore>,
    /// Holds the embedded workloads, and the files that children write for us.
    scratch: TempDir,
}

impl Launcher {
    pub(crate) fn new(tools: &Tools, protocol: &Protocol) -> Result<Self> {
        let launcher = Self::on_any_core(tools, Duration::from_secs(protocol.timeout_seconds.into()))?;
        Ok(Self { simulates: protocol.simulates, core: TimingCore::find(), ..launcher })
    }

    /// For processes that are not measured.
    pub(crate) fn on_any_core(tools: &Tools, timeout: Duration) -> Result<Self> {
        let launcher = Self {
            valgrind: tools.valgrind.clone(),
            libraries: tools.libraries.folder().to_owned(),
            timeout,
            simulates: false,
            core: None,
            scratch: TempDir::with_prefix("jitlab-").context("could not make a temporary folder")?,
        };
        for process in 0..FOLDER_LENGTHS.len() as u32 {
            embedded::unpack(&launcher.files(process)).context("could not unpack the embedded workloads")?;
        }
        Ok(launcher)
    }

    /// Where a process finds the embedded files.
    pub(crate) fn files(&self, process: u32) -> PathBuf {
        self.scratch.path().join("w".repeat(FOLDER_LENGTHS[process as usize % FOLDER_LENGTHS.len()]))
    }

    pub(crate) fn compile_twin(&self, source: &Path) -> Result<PathBuf> {
        let source = self.files(0).join(source);
        let binary = source.with_extension("");
        let mut command = Command::new(C_COMPILER[0]);
        command.args(&C_COMPILER[1..]).arg(&source).arg("-o").arg(&binary).arg("-lm");
        host::answer(&mut command).context("could not compile its C twin")?;
        Ok(binary)
    }

    pub(crate) fn native(&self, launch: Launch) -> Result<(Finished, Stats)> {
        let stats = NamedTempFile::new_in(&self.scratch)?;
        let words = self.words(launch, stats.path(), None)?;
        let mut command = Command::new(&words[0]);
        self.supply(command.args(&words[1..]), launch)?;
        if let Some(core) = self.core {
            core.pin(&mut command, launch.configuration.has_compiler_thread());
        }
        let finished = child::run(&mut command, launch.limits(self.timeout))?;
        Ok((finished, Stats::read(launch, stats.path())?))
    }

    /// The profile has the details of `phase`, or else of the whole process.
    pub(super) fn counted(&self, launch: Launch, scope: Scope, phase: Option<&str>) -> Result<(Finished, Profile)> {
        let (stats, profiles) = (NamedTempFile::new_in(&self.scratch)?, TempDir::new_in(&self.scratch)?);
        let program = match &launch.configuration.runner {
            Runner::Jitlab { binary, .. } => callgrind::Program::Jitlab(binary),
            Runner::Command(_) | Runner::Twin => callgrind::Program::Outside,
        };
        let mut command = callgrind::command(&self.valgrind, profiles.path(), program, scope, self.simulates);
        self.supply(command.args(self.words(launch, stats.path(), Some(scope))?), launch)?;
        callgrind::avoid_rep_strings(&mut command);
        let finished = child::run(&mut command, launch.limits(self.timeout * callgrind::TIMEOUT_FACTOR))?;
        let mut regions = Stats::read(launch, stats.path())?.regions;
        regions.sort_by_key(|region| region.start_address);
        Ok((finished, callgrind::read(profiles.path(), phase, &regions)?))
    }

    fn words(&self, launch: Launch, stats: &Path, scope: Option<Scope>) -> Result<Vec<OsString>> {
        let is_request = launch.request().is_some();
        let mut words = Vec::<OsString>::new();
        let own_words = match &launch.configuration.runner {
            Runner::Jitlab { binary, flags, .. } => {
                let command = if is_request { "cgi" } else { "run" };
                words.extend([binary.into(), command.into(), "--stats".into(), stats.into()]);
                words.extend(scope.map(|scope| format!("--count-phases={}", flag_value(scope)).into()));
                flags.words()
            }
            Runner::Command(command) if is_request => php::for_requests(command)?,
            Runner::Command(command) => command.clone(),
            Runner::Twin => return Ok(vec![launch.input.twin.as_ref().expect("only twins that exist are run").into()]),
        };

        let (input, files) = (launch.input, self.files(launch.process));
        let (ini, operands): (_, Vec<OsString>) = match (launch.request(), launch.length) {
            (Some((_, length)), _) => (
                request::driven_settings(&input.ini, &files.join(embedded::REQUEST_DRIVER)),
                vec!["-T".into(), length.repeats().into(), input.file.clone().into()],
            ),
            (None, Some(_)) => (input.ini.clone(), vec![files.join(embedded::DRIVER).into()]),
            (None, None) => (input.ini.clone(), vec![files.join(&input.file).into()]),
        };
        let ini_words = flags::ini_words(&ini, &own_words);
        words.extend(own_words.into_iter().chain(ini_words).map(OsString::from));
        words.extend(operands);
        words.extend(input.args.iter().map(OsString::from));
        Ok(words)
    }

    /// Gives the process its environment and its input.
    fn supply(&self, command: &mut Command, launch: Launch) -> Result<()> {
        if let Some((request, length)) = launch.request() {
            request.give_to(command, &launch.input.file, length.total())?;
        } else {
            command.env("PHP_LIBS", &self.libraries);
        }
        command.envs(&launch.input.env).envs(&launch.configuration.env);
        if let (None, Some(length)) = (launch.request(), launch.length) {
            command.env("JITLAB_WORKLOAD", self.files(launch.process).join(&launch.input.file));
            command.env("JITLAB_WARMUP", length.warmup.to_string());
            command.env("JITLAB_ITERATIONS", length.measured.to_string());
        }
        command.env("JITLAB_PADDING", "x".repeat(launch.process as usize * PADDING_STEP % PAGE));
        launch.input.stdin.as_ref().map_or(Ok(()), |file| child::feed(command, file))
    }
}

impl Stats {
    pub(crate) fn counter(&self, name: &str) -> u64 {
        self.others.get(name).and_then(serde_json::Value::as_u64).unwrap_or(0)
    }

    fn read(launch: Launch, file: &Path) -> Result<Self> {
        if !launch.configuration.is_jitlab() {
            return Ok(Self::default());
        }
        serde_json::from_slice(&fs::read(file)?).context("the engine wrote no statistics")
    }
}

/// Each iteration's nanoseconds, if the driver was given a closure and reached its end.
pub(crate) fn iteration_times(finished: &Finished) -> Option<Vec<u64>> {
    driver_figures(finished, "jitlab-times ")
}

/// Each iteration's nanoseconds of compiling, by metric. Outside commands and older revisions give none.
pub(super) fn compile_times(finished: &Finished) -> impl Iterator<Item = (&'static str, Vec<u64>)> {
    let labels =
        [(metric::JIT_COMPILE_NS, "jitlab-jit-compile-times "), (metric::PHP_COMPILE_NS, "jitlab-php-compile-times ")];
    labels.into_iter().filter_map(|(metric, label)| Some((metric, driver_figures(finished, label)?)))
}

fn driver_figures(finished: &Finished, label: &str) -> Option<Vec<u64>> {
    let stderr = String::from_utf8_lossy(&finished.stderr);
    let figures = stderr.lines().rev().find_map(|line| line.strip_prefix(label))?;
    figures.split_whitespace().map(|figure| figure.parse().ok()).collect()
}

pub(crate) fn c_compiler_version() -> Result<String> {
    let banner = host::answer(Command::new(C_COMPILER[0]).arg("--version")).context("--native needs a C compiler")?;
    Ok(banner.lines().next().unwrap_or_default().to_owned())
}
