//! The results folder: what its files hold. See docs/results-format.md.
//!
//! Every later release must open what this writes. New fields, metrics and phases keep the version; a change of
//! meaning needs a new one, and a fixture of its own.

mod caveats;
mod cell;
mod merge;
mod read;
mod write;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::{CompiledRegion, SlowPath};
use crate::render::text::{counted, printable};
use crate::statistics::{LOWER_QUARTILE, MEDIAN};
#[cfg(feature = "charts")]
pub(crate) use cell::run_lengths;
pub(crate) use cell::{Cell, Compiling};
pub(crate) use merge::{Measured, Results};
pub(crate) use read::Folder;
pub(crate) use write::{Writer, ensure_unused};

pub(crate) const FORMAT_VERSION: u64 = 1;

pub(crate) const MANIFEST_FILE: &str = "manifest.json";
pub(crate) const SAMPLES_FILE: &str = "samples.csv";
pub(crate) const FAILURES_FILE: &str = "failures.csv";
pub(crate) const REGIONS_FILE: &str = "regions.csv";
pub(crate) const FUNCTIONS_FILE: &str = "functions.csv";
pub(crate) const SLOW_PATHS_FILE: &str = "slow-paths.csv";
pub(crate) const PROFILES_FOLDER: &str = "profiles";

/// Follows the version of a PHP that was measured so, among a manifest's tools.
pub(crate) const WITHOUT_OPCACHE: &str = "without opcache";

/// The metrics that the harness takes itself. The rest are named after the fields of `--stats`.
pub(crate) mod metric {
    pub(crate) const WALL_NS: &str = "wall_ns";
    pub(crate) const INSTRUCTIONS: &str = "instructions";
    pub(crate) const PEAK_RSS_BYTES: &str = "peak_rss_bytes";
    /// These two are the parts of an iteration's `wall_ns` that went on compiling.
    pub(crate) const JIT_COMPILE_NS: &str = "jit_compile_ns";
    pub(crate) const PHP_COMPILE_NS: &str = "php_compile_ns";
    pub(crate) const CPU_NS: &str = "cpu_ns";
    /// What `--set count-checks=on` counts.
    pub(crate) const CHECKS: [&str; 3] = ["type_tests", "other_guards", "count_operations"];
    pub(crate) const INVOLUNTARY_SWITCHES: &str = "involuntary_switches";
    /// How long other work kept a process from its core, and 1 if that was too long.
    pub(crate) const WAITING_NS: &str = "waiting_ns";
    pub(crate) const STARVED: &str = "starved";
    /// What `--simulate` adds.
    pub(crate) const SIMULATED: [&str; 3] = ["l1_misses", "ll_misses", "branch_misses"];
}

/// What instructions are spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    GeneratedCode,
    Interpreter,
    Helpers,
    Builtins,
    /// Allocation, release and collection.
    Memory,
    Pcre,
    Sqlite,
    /// Freeing one request and starting the next, up to its script's first line.
    Request,
    Compilation,
}

impl Part {
    pub(crate) const ALL: [Self; 9] = {
        use Part::*;
        [GeneratedCode, Interpreter, Helpers, Builtins, Memory, Pcre, Sqlite, Request, Compilation]
    };

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::GeneratedCode => "generated",
            Self::Interpreter => "interpreter",
            Self::Helpers => "helpers",
            Self::Builtins => "builtins",
            Self::Memory => "memory",
            Self::Pcre => "pcre",
            Self::Sqlite => "sqlite",
            Self::Request => "request",
            Self::Compilation => "compilation",
        }
    }

    pub(crate) fn metric(self) -> String {
        format!("{}_in_{}", metric::INSTRUCTIONS, self.name())
    }
}

pub(crate) mod phase {
    pub(crate) const WARMUP: &str = "warmup";
    pub(crate) const WARM: &str = "warm";
    /// A whole process.
    pub(crate) const PROCESS: &str = "process";
}

/// What a configuration's `peer` may be.
pub(crate) mod peer {
    pub(crate) const PHP: &str = "php";
    pub(crate) const PHP_FUNCTION: &str = "php-function";
    pub(crate) const PHP_TRACING: &str = "php-tracing";
    pub(crate) const C: &str = "c";
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) format_version: u64,
    /// RFC 3339, in UTC.
    pub(crate) started: String,
    pub(crate) revision: Option<String>,
    pub(crate) machine: Machine,
    pub(crate) tools: BTreeMap<String, String>,
    pub(crate) libraries: BTreeMap<String, String>,
    pub(crate) protocol: Protocol,
    pub(crate) shard: Option<Shard>,
    /// The configuration that speed-ups are relative to.
    pub(crate) baseline: String,
    pub(crate) configurations: Vec<ConfigurationEntry>,
    /// Present in a run of `jitlab ab`.
    pub(crate) ab: Option<AbEntry>,
    pub(crate) workloads: Vec<WorkloadEntry>,
}

impl Manifest {
    /// The quantile of its warm iterations that stands for a process. Noise only adds time, so the lower quartile sees
    /// a small change sooner; the median is closer to what a user would wait.
    pub(crate) fn process_quantile(&self) -> f64 {
        if self.ab.is_some() { LOWER_QUARTILE } else { MEDIAN }
    }
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Machine {
    /// Tells apart machines of one kind, without naming them.
    pub(crate) id: Option<String>,
    pub(crate) cpu: Option<String>,
    pub(crate) cores: usize,
    /// The one that timed processes were pinned to.
    pub(crate) timing_core: Option<usize>,
    pub(crate) memory_bytes: Option<u64>,
    pub(crate) os: Option<String>,
    pub(crate) kernel: Option<String>,
}

impl Machine {
    /// The cores are not compared, since a job may be given any number of them.
    pub(crate) fn is(&self, other: &Self) -> bool {
        (&self.id, &self.cpu, &self.kernel) == (&other.id, &other.cpu, &other.kernel)
    }
}

/// How much is measured: the same for every workload and configuration.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Protocol {
    pub(crate) quick: bool,
    pub(crate) metrics: Vec<String>,
    pub(crate) warmup: u32,
    /// Whether warm time starts at the steady state, where there is one, rather than after `warmup`.
    #[serde(default)]
    pub(crate) finds_steady_state: bool,
    pub(crate) timed_iterations: u32,
    /// With a `precision`, these are only the pilot.
    pub(crate) timed_processes: u32,
    pub(crate) precision: Option<Precision>,
    pub(crate) counted_iterations: u32,
    #[serde(default)]
    pub(crate) counted_processes: u32,
    #[serde(default)]
    pub(crate) simulates: bool,
    /// Whether instructions are divided among the engine's parts, and its slow paths listed.
    #[serde(default)]
    pub(crate) explains: bool,
    pub(crate) timeout_seconds: u32,
    /// Of the order of the processes.
    #[serde(default)]
    pub(crate) seed: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Precision {
    /// Half the width that intervals should have.
    pub(crate) percent: f64,
    /// For all timed processes together.
    pub(crate) budget_seconds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    /// From 1.
    pub(crate) number: usize,
    pub(crate) of: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ConfigurationEntry {
    pub(crate) name: String,
    /// Absent for an outside command.
    pub(crate) backend: Option<String>,
    pub(crate) peer: Option<String>,
    pub(crate) command: Vec<String>,
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    /// Changes when the program does, so that a run is not resumed with another.
    pub(crate) build: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AbEntry {
    /// The sides, in words.
    pub(crate) a: String,
    pub(crate) b: String,
    pub(crate) comparisons: Vec<ComparisonEntry>,
}

/// Two configurations, by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ComparisonEntry {
    pub(crate) name: String,
    pub(crate) a: String,
    pub(crate) b: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WorkloadEntry {
    pub(crate) name: String,
    /// The suite, or the file as typed.
    pub(crate) source: String,
    /// Absent for a workload that failed before it was measured.
    pub(crate) kind: Option<Kind>,
    /// The method and URI, if it is a site's request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) request: Option<String>,
    /// Of its file, arguments, environment, settings and input.
    pub(crate) digest: Option<String>,
    /// The php.ini settings that the command line and its suite gave it.
    #[serde(default)]
    pub(crate) ini: BTreeMap<String, String>,
    /// Something that reports should say about it.
    pub(crate) note: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// It is measured by iterations: the file returns one as a closure, or serves one as a request.
    #[default]
    Closure,
    /// The file is a plain script, measured as a whole process.
    Script,
}

impl Kind {
    /// The phase that speeds are compared on.
    pub(crate) fn measured_phase(self) -> &'static str {
        match self {
            Self::Closure => phase::WARM,
            Self::Script => phase::PROCESS,
        }
    }

    /// What its figures are of, for a caption.
    pub(crate) fn measured_work(self) -> &'static str {
        match self {
            Self::Closure => "one warm iteration",
            Self::Script => "a script's whole process",
        }
    }

    /// "geometric mean of 3", which says so if they are scripts.
    pub(crate) fn mean_title(self, count: usize) -> String {
        match self {
            Self::Closure => format!("geometric mean of {count}"),
            Self::Script => format!("geometric mean of {}", counted(count, "script")),
        }
    }
}

/// What measures a process. Each kind of process is numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Instrument {
    Clock,
    Callgrind,
}

impl Instrument {
    fn of(metric: &str) -> Self {
        let is_counted = metric.starts_with(metric::INSTRUCTIONS) || metric::SIMULATED.contains(&metric);
        if is_counted { Self::Callgrind } else { Self::Clock }
    }
}

/// One figure from one process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub(crate) metric: String,
    pub(crate) phase: String,
    pub(crate) iteration: Option<u32>,
    pub(crate) value: u64,
}

impl Sample {
    pub(crate) fn new(metric: &str, phase: &str, value: u64) -> Self {
        Self { metric: metric.to_owned(), phase: phase.to_owned(), iteration: None, value }
    }

    /// Every process has one such sample. It is written last, so it shows that the others were written too.
    fn is_last_of_process(&self) -> bool {
        self.metric == metric::PEAK_RSS_BYTES
            || self.metric == metric::INSTRUCTIONS && [phase::WARM, phase::PROCESS].contains(&self.phase.as_str())
    }
}

/// All that one process gave.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Findings {
    pub(crate) samples: Vec<Sample>,
    pub(crate) regions: Vec<CompiledRegion>,
    /// The instructions of the measured phase, by the function that they are in.
    pub(crate) functions: BTreeMap<String, i64>,
    /// The commonest.
    pub(crate) slow_paths: Vec<SlowPath>,
    /// In Callgrind's format.
    pub(crate) profile: Option<String>,
}

/// Folders are left out of names, since those of the embedded workloads differ from run to run.
fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// A closure's name holds its file's path.
fn short_function(function: &str, file: &str) -> String {
    printable(&function.replace(file, file_name(file)))
}

impl CompiledRegion {
    pub(crate) fn file_name(&self) -> &str {
        file_name(&self.file)
    }

    pub(crate) fn short_function(&self) -> String {
        short_function(&self.function, &self.file)
    }
}
