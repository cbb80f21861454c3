//! The results folder: its manifest, and the files that a run appends to. See docs/results-format.md.
//!
//! Every later release must open what this writes. New fields, metrics and phases keep the version; a change of
//! meaning needs a new one, and a fixture of its own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub(crate) const FORMAT_VERSION: u64 = 1;

pub(crate) const MANIFEST_FILE: &str = "manifest.json";
pub(crate) const SAMPLES_FILE: &str = "samples.csv";
pub(crate) const FAILURES_FILE: &str = "failures.csv";

const SAMPLE_COLUMNS: [&str; 7] = ["workload", "configuration", "process", "metric", "phase", "iteration", "value"];
const FAILURE_COLUMNS: [&str; 3] = ["workload", "configuration", "reason"];

/// The metrics that the harness takes itself. The rest are named after the fields of `--stats`.
pub(crate) mod metric {
    pub(crate) const WALL_NS: &str = "wall_ns";
    pub(crate) const INSTRUCTIONS: &str = "instructions";
    pub(crate) const PEAK_RSS_BYTES: &str = "peak_rss_bytes";
}

pub(crate) mod phase {
    pub(crate) const WARMUP: &str = "warmup";
    pub(crate) const WARM: &str = "warm";
    /// A whole process.
    pub(crate) const PROCESS: &str = "process";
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
    /// The configuration that speed-ups are relative to.
    pub(crate) baseline: String,
    pub(crate) configurations: Vec<ConfigurationEntry>,
    pub(crate) workloads: Vec<WorkloadEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Machine {
    pub(crate) cpu: Option<String>,
    pub(crate) cores: usize,
    pub(crate) memory_bytes: Option<u64>,
    pub(crate) os: Option<String>,
    pub(crate) kernel: Option<String>,
}

/// How much is measured: the same for every workload and configuration.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Protocol {
    pub(crate) quick: bool,
    pub(crate) metrics: Vec<String>,
    pub(crate) warmup: u32,
    pub(crate) timed_iterations: u32,
    pub(crate) timed_processes: u32,
    pub(crate) counted_iterations: u32,
    pub(crate) timeout_seconds: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ConfigurationEntry {
    pub(crate) name: String,
    /// Absent for an outside command.
    pub(crate) backend: Option<String>,
    pub(crate) command: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WorkloadEntry {
    pub(crate) name: String,
    /// The suite, or the file as typed.
    pub(crate) source: String,
    /// Absent for a workload that failed before it was measured.
    pub(crate) kind: Option<Kind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// The file returns one iteration as a closure.
    Closure,
    /// The file is a plain script, measured as a whole process.
    Script,
}

/// One figure from one process.
#[derive(Debug, PartialEq, Eq)]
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
}

/// `text` as a cell that no spreadsheet takes for a formula. Removing one leading apostrophe undoes it.
pub(crate) fn cell_text(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\'']) { "'" } else { "" };
    format!("{guard}{text}")
}

/// Refuses a folder that holds anything, so that results are never overwritten.
pub(crate) fn ensure_unused(folder: &Path) -> Result<()> {
    let unused = !folder.exists() || folder.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    ensure!(unused, "{} already exists and is not an empty folder; name another with --out", folder.display());
    Ok(())
}

/// A folder being filled. Each process's rows go out in one write, so a killed run keeps all that it finished.
pub(crate) struct Writer {
    samples: Table,
    failures: Table,
}

impl Writer {
    pub(crate) fn create(folder: &Path, manifest: &Manifest) -> Result<Self> {
        let json = serde_json::to_string_pretty(manifest)? + "\n";
        fs::create_dir_all(folder)
            .and_then(|()| File::create_new(folder.join(MANIFEST_FILE))?.write_all(json.as_bytes()))
            .with_context(|| format!("could not write results to {}", folder.display()))?;
        Ok(Self {
            samples: Table::create(folder.join(SAMPLES_FILE), &SAMPLE_COLUMNS)?,
            failures: Table::create(folder.join(FAILURES_FILE), &FAILURE_COLUMNS)?,
        })
    }

    pub(crate) fn samples(&mut self, workload: &str, configuration: &str, process: u32, rows: &[Sample]) -> Result<()> {
        let key = (cell_text(workload), cell_text(configuration), process);
        self.samples.append(rows.iter().map(|row| (&key, &row.metric, &row.phase, row.iteration, row.value)))
    }

    pub(crate) fn failure(&mut self, workload: &str, configuration: &str, reason: &str) -> Result<()> {
        self.failures.append([[workload, configuration, reason].map(cell_text)])
    }
}

struct Table {
    path: PathBuf,
    file: File,
}

impl Table {
    fn create(path: PathBuf, columns: &[&str]) -> Result<Self> {
        let file = File::create_new(&path).with_context(|| format!("could not create {}", path.display()))?;
        let mut table = Self { path, file };
        table.append([columns])?;
        Ok(table)
    }

    fn append(&mut self, rows: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        let mut encoder = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
        for row in rows {
            encoder.serialize(row)?;
        }
        self.file.write_all(&encoder.into_inner()?).with_context(|| format!("could not write {}", self.path.display()))
    }
}
