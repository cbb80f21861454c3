//! What `bench` and `ab` share: measures every workload on every configuration, each time in a fresh process whose
//! output is checked, and fills a results folder.

pub(crate) mod cache;
mod callgrind;
mod configuration;
mod counts;
mod destination;
pub(crate) mod host;
pub(crate) mod php;
pub(crate) mod process;
mod progress;
pub(crate) mod revision;
mod schedule;
pub(crate) mod sites;
pub(crate) mod sweep;
#[cfg(test)]
mod tests;
pub(crate) mod workloads;

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use self::process::launch::Launcher;
pub(crate) use self::process::launch::c_compiler_version;
pub(crate) use self::process::timing_core::TimingCore;
use self::sites::cache::SiteCache;
use self::workloads::libraries::LibraryCache;
pub(crate) use self::workloads::selection::{Selection, is_suite_file};
pub(crate) use self::workloads::{Program, Source};
use crate::cli::flag_value;
use crate::cli::measuring::{Metric, RunFlags};
use crate::engine::callgrind_marks;
use crate::results::{self, AbEntry, Manifest, Precision, Protocol, Writer};
pub(crate) use configuration::{Configuration, Runner};
pub(crate) use destination::Destination;

const VALGRIND_ADVICE: &str = "instruction counts need Valgrind, which was not found; install your system's package \
    `valgrind` (on Debian or Ubuntu: sudo apt-get install valgrind)";

/// The outside things that a run depends on, which tests replace.
pub(crate) struct Tools {
    pub(crate) jitlab: PathBuf,
    valgrind: PathBuf,
    libraries: LibraryCache,
    sites: SiteCache,
    /// Where `ab` keeps its counts.
    counts: PathBuf,
    /// The file whose lock lets the runs on one machine take turns at timing.
    turns: PathBuf,
}

impl Tools {
    pub(crate) fn find() -> Result<Self> {
        // SAFETY: `getuid` takes nothing and cannot fail.
        let user = unsafe { libc::getuid() };
        let jitlab = env::current_exe().context("could not find the jitlab binary")?;
        Ok(Self {
            sites: SiteCache::new(cache::folder(sites::SUITE)?, jitlab.clone(), "apt-get".into()),
            jitlab,
            counts: counts::folder()?,
            valgrind: "valgrind".into(),
            libraries: LibraryCache::from_environment()?,
            turns: env::temp_dir().join(format!("jitlab-{user}.lock")),
        })
    }
}

/// How much a command measures where its flags do not say.
pub(crate) struct Defaults {
    pub(crate) timed_iterations: u32,
    pub(crate) timed_processes: u32,
    pub(crate) precision_percent: Option<f64>,
    pub(crate) counted_processes: u32,
}

pub(crate) struct Experiment {
    pub(crate) workloads: Vec<Source>,
    /// Whether the workloads of the whole run, in any shard, are all requests.
    pub(crate) has_only_requests: bool,
    pub(crate) configurations: Vec<Configuration>,
    pub(crate) baseline: usize,
    pub(crate) ab: Option<AbEntry>,
    pub(crate) defaults: Defaults,
    /// Of the outside tools that the configurations use.
    pub(crate) versions: BTreeMap<String, String>,
}

impl Experiment {
    /// Gives the folder that it filled, and how many pairs of workload and configuration failed.
    pub(crate) fn run(mut self, out: Destination, flags: &RunFlags, mut tools: Tools) -> Result<(PathBuf, usize)> {
        let started = Timestamp::now();
        self.versions.insert("jitlab".to_owned(), host::jitlab_version());
        let metrics = self.available_metrics(&flags.metrics, &tools)?;
        let protocol = self.protocol(flags, &metrics);
        let launcher = Launcher::new(&tools, &protocol)?;

        let references = workloads::References::of(&self.configurations, &tools.jitlab);
        let lengths = process::run_lengths(&protocol, &self.configurations);
        let mut preparation = workloads::Preparation {
            launcher: &launcher,
            tools: &mut tools,
            lengths: &lengths,
            wants_twins: self.configurations.iter().any(|each| matches!(each.runner, Runner::Twin)),
        };
        let workloads = Vec::from_iter(self.workloads.iter().map(|source| preparation.prepare(source, &references)));

        let keeps_counts = self.ab.is_some() && protocol.has_counted_runs();
        let counts =
            keeps_counts.then(|| counts::CountCache::new(&tools, &protocol, &self.configurations)).transpose()?;

        let manifest = Manifest {
            format_version: results::FORMAT_VERSION,
            started: format!("{started:.0}"),
            revision: host::revision(),
            machine: host::machine(),
            tools: self.versions,
            libraries: tools.libraries.versions_used().into_iter().chain(tools.sites.versions_used()).collect(),
            protocol,
            shard: flags.shard,
            baseline: self.configurations[self.baseline].name.clone(),
            configurations: self.configurations.iter().map(Configuration::entry).collect(),
            ab: self.ab,
            workloads: workloads.iter().map(|workload| workload.entry.clone()).collect(),
        };
        let folder = out.claim()?;
        let writer = Writer::open(&folder, manifest, flags.resume)?;
        tell!("results: {}", folder.display());
        Ok((folder, schedule::run(&launcher, &workloads, &self.configurations, writer, &tools.turns, counts)?))
    }

    fn protocol(&self, flags: &RunFlags, metrics: &[Metric]) -> Protocol {
        // Most of a site's code runs only a few times in a request, so it takes many to get hot.
        let (warmup, timed_iterations) = match (self.has_only_requests, flags.quick) {
            (true, true) => (10, 10),
            (true, false) => (sites::REQUESTS_TO_WARM_UP, 20),
            (false, true) => (2, self.defaults.timed_iterations),
            (false, false) => (5, self.defaults.timed_iterations),
        };
        let budget = if flags.quick { 15 } else { 120 };
        let asked_for_budget = flags.budget.map(|_| 1.0);
        let percent = flags.precision.or(self.defaults.precision_percent).or(asked_for_budget);
        Protocol {
            quick: flags.quick,
            metrics: metrics.iter().copied().map(flag_value).collect(),
            warmup: flags.warmup.unwrap_or(warmup),
            // The sides of a comparison must be timed on the same iterations.
            finds_steady_state: flags.warmup.is_none() && self.ab.is_none(),
            timed_iterations: flags.iterations.unwrap_or(timed_iterations),
            timed_processes: flags.processes.unwrap_or(self.defaults.timed_processes),
            precision: (percent.filter(|_| flags.processes.is_none() && metrics.contains(&Metric::Wall)))
                .map(|percent| Precision { percent, budget_seconds: flags.budget.unwrap_or(budget) }),
            counted_iterations: flags.iterations.unwrap_or(1),
            counted_processes: self.defaults.counted_processes,
            simulates: flags.simulate,
            explains: self.ab.is_none(),
            timeout_seconds: flags.timeout,
            seed: flags.seed.unwrap_or_else(|| fastrand::u32(..)),
        }
    }

    /// The metrics asked for, less instruction counts when they cannot be taken.
    fn available_metrics(&mut self, asked: &[Metric], tools: &Tools) -> Result<Vec<Metric>> {
        let mut metrics = asked.to_vec();
        if !metrics.contains(&Metric::Instructions) {
            return Ok(metrics);
        }
        let is_this_binary =
            |each: &Configuration| matches!(&each.runner, Runner::Jitlab { binary, .. } if *binary == tools.jitlab);
        let lacks_headers = !callgrind_marks::CAN_BE_MARKED && self.configurations.iter().any(is_this_binary);
        let advice = match host::valgrind_version(&tools.valgrind) {
            _ if lacks_headers => callgrind_marks::HEADERS_ADVICE,
            None => VALGRIND_ADVICE,
            Some(version) => {
                self.versions.insert("valgrind".to_owned(), version);
                return Ok(metrics);
            }
        };
        metrics.retain(|&metric| metric != Metric::Instructions);
        ensure!(!metrics.is_empty(), advice);
        tell!("warning: {advice}. Measuring the rest.");
        Ok(metrics)
    }
}
