//! `jitlab bench`: measures every workload on every configuration, each time in a fresh process whose output is
//! checked, and writes a results folder.

mod callgrind;
mod child;
mod configuration;
mod host;
mod launch;
mod libraries;
mod measure;
mod progress;
mod schedule;
mod suites;
#[cfg(test)]
mod tests;
mod workload;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use crate::cli::{BenchArgs, Metric, flag_value};
use crate::results::{self, Manifest, Protocol, Writer};
use launch::Launcher;
use libraries::LibraryCache;

/// The outside things that a run depends on, which tests replace.
struct Tools {
    jitlab: PathBuf,
    valgrind: PathBuf,
    libraries: LibraryCache,
}

pub(crate) fn bench(args: &BenchArgs) -> Result<ExitCode> {
    let tools = Tools {
        jitlab: std::env::current_exe().context("could not find the jitlab binary")?,
        valgrind: "valgrind".into(),
        libraries: LibraryCache::from_environment()?,
    };
    let started = Timestamp::now();
    let folder = match &args.out {
        Some(folder) => folder.clone(),
        None => Path::new("results/local").join(started.strftime("%Y-%m-%dT%H-%M-%SZ").to_string()),
    };
    let failures = measure_into(&folder, args, tools, started)?;
    eprintln!("results: {}", folder.display());

    #[cfg(feature = "report")]
    crate::report::publish(&folder, &folder, args.format)?;
    #[cfg(not(feature = "report"))]
    eprintln!("note: the table and the charts need `jitlab report`, from a build with the cargo feature `report`");

    ensure!(failures == 0, "{failures} of the measurements failed");
    Ok(ExitCode::SUCCESS)
}

/// Fills `folder`, and tells how many pairs of workload and configuration failed.
fn measure_into(folder: &Path, args: &BenchArgs, mut tools: Tools, started: Timestamp) -> Result<usize> {
    results::ensure_unused(folder)?;
    let configurations = configuration::sweep(args)?;
    let selection = workload::select(args)?;

    let mut versions = BTreeMap::from([("jitlab".to_owned(), host::jitlab_version())]);
    if let Some(php) = &args.php {
        versions.insert("php".to_owned(), host::php_version(php)?);
    }
    let metrics = available_metrics(&args.metrics, &tools.valgrind, &mut versions)?;
    let protocol = protocol(args, &metrics);
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build, so its figures say little; `make bench` builds for release");
    }

    let timeout = Duration::from_secs(args.timeout.into());
    let launcher = Launcher::new(tools.jitlab, tools.valgrind, tools.libraries.folder(), timeout)?;
    let lengths = measure::run_lengths(&protocol, &configurations);
    let workloads: Vec<_> =
        selection.into_iter().map(|source| source.prepare(&launcher, &mut tools.libraries, &lengths)).collect();

    let manifest = Manifest {
        format_version: results::FORMAT_VERSION,
        started: format!("{started:.0}"),
        revision: host::revision(),
        machine: host::machine(),
        tools: versions,
        libraries: tools.libraries.versions_used(),
        protocol,
        baseline: configuration::baseline(&configurations).name.clone(),
        configurations: configurations.iter().map(|configuration| configuration.entry()).collect(),
        workloads: workloads.iter().map(|workload| workload.entry()).collect(),
    };
    let writer = Writer::create(folder, &manifest)?;
    schedule::run(&launcher, &manifest.protocol, &workloads, &configurations, writer)
}

/// The metrics asked for, less instruction counts when there is no Valgrind.
fn available_metrics(
    asked: &[Metric],
    valgrind: &Path,
    versions: &mut BTreeMap<String, String>,
) -> Result<Vec<Metric>> {
    let mut metrics = asked.to_vec();
    if metrics.contains(&Metric::Instructions) {
        if let Some(version) = host::valgrind_version(valgrind) {
            versions.insert("valgrind".to_owned(), version);
        } else {
            let advice = "instruction counts need Valgrind, which was not found; \
                          install your system's package `valgrind` (on Debian or Ubuntu: sudo apt-get install valgrind)";
            metrics.retain(|&metric| metric != Metric::Instructions);
            ensure!(!metrics.is_empty(), advice);
            eprintln!("warning: {advice}. Measuring the rest.");
        }
    }
    Ok(metrics)
}

fn protocol(args: &BenchArgs, metrics: &[Metric]) -> Protocol {
    let (warmup, timed_iterations, timed_processes) = if args.quick { (3, 5, 1) } else { (5, 10, 3) };
    Protocol {
        quick: args.quick,
        metrics: metrics.iter().copied().map(flag_value).collect(),
        warmup: args.warmup.unwrap_or(warmup),
        timed_iterations: args.iterations.unwrap_or(timed_iterations),
        timed_processes,
        counted_iterations: args.iterations.unwrap_or(1),
        timeout_seconds: args.timeout,
    }
}
