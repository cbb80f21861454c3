//! The figures that tables and charts show: one row for each workload and configuration, and their means.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::folder::{self, Record};
use crate::results::{FORMAT_VERSION, Kind, MANIFEST_FILE, Manifest, metric, phase};
use crate::text::printable;

/// One workload on one configuration. A failed one has no figures. Its fields are those of `--format json`.
#[derive(Debug, Default, Serialize)]
pub(super) struct Row {
    pub(super) workload: String,
    pub(super) configuration: String,
    pub(super) failure: Option<String>,
    /// Of one warm iteration, or of a plain script's whole process.
    pub(super) wall_ns: Option<f64>,
    pub(super) speedup: Option<f64>,
    /// Of the same work as `wall_ns`.
    pub(super) instructions: Option<f64>,
    pub(super) instructions_by_phase: BTreeMap<String, f64>,
    pub(super) peak_rss_bytes: Option<f64>,
    /// The fields of `--stats`.
    pub(super) stats: BTreeMap<String, f64>,
}

impl Row {
    fn new(workload: &str, configuration: &str, kind: Option<Kind>, counted_iterations: u32, record: &Record) -> Self {
        let named = Self { workload: printable(workload), configuration: printable(configuration), ..Self::default() };
        if let Some(reason) = &record.failure {
            return Self { failure: Some(printable(reason)), ..named };
        }
        let (phase, iterations) = match kind {
            Some(Kind::Script) => (phase::PROCESS, 1),
            _ => (phase::WARM, counted_iterations),
        };
        let mut medians = record.medians.clone();
        let mut take = |metric| medians.remove(metric).unwrap_or_default();
        let instructions_by_phase = take(metric::INSTRUCTIONS);
        Self {
            wall_ns: take(metric::WALL_NS).remove(phase),
            instructions: instructions_by_phase.get(phase).map(|count| count / f64::from(iterations)),
            instructions_by_phase,
            peak_rss_bytes: take(metric::PEAK_RSS_BYTES).remove(phase::PROCESS),
            stats: medians
                .into_iter()
                .filter_map(|(name, phases)| Some((name, *phases.get(phase::PROCESS)?)))
                .collect(),
            ..named
        }
    }

    /// A field of `--stats`, unless it is zero: the interpreter has no compile time, rather than a very good one.
    pub(super) fn stat(&self, name: &str) -> Option<f64> {
        self.stats.get(name).copied().filter(|&value| value > 0.0)
    }

    pub(super) fn jit_instructions(&self) -> Option<f64> {
        self.instructions_by_phase.get("jit_compile").copied()
    }

    pub(super) fn compile_ns_per_op(&self) -> Option<f64> {
        Some(self.stat("compile_ns")? / self.stat("ops_compiled")?)
    }
}

/// Picks one figure of a row.
pub(super) type Figure = fn(&Row) -> Option<f64>;

/// Geometric means of one figure.
pub(super) struct Means {
    /// By configuration.
    pub(super) values: Vec<Option<f64>>,
    /// How many workloads they cover.
    pub(super) workloads: usize,
}

pub(crate) struct Summary {
    pub(super) manifest: Manifest,
    /// The index of the baseline configuration.
    pub(super) baseline: usize,
    /// By workload, then configuration, in the manifest's order.
    pub(super) rows: Vec<Vec<Row>>,
}

impl Summary {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let manifest = folder::manifest(folder)?;
        let baseline = (manifest.configurations.iter().position(|each| each.name == manifest.baseline))
            .with_context(|| format!("{MANIFEST_FILE}: the baseline `{}` is not a configuration", manifest.baseline))?;
        let records = folder::records(folder, &manifest)?;

        let mut rows = Vec::new();
        for workload in &manifest.workloads {
            let mut across = Vec::from_iter(manifest.configurations.iter().map(|configuration| {
                let record = &records[&(workload.name.clone(), configuration.name.clone())];
                let iterations = manifest.protocol.counted_iterations.max(1);
                Row::new(&workload.name, &configuration.name, workload.kind, iterations, record)
            }));
            let baseline_ns = across[baseline].wall_ns;
            for row in &mut across {
                row.speedup = baseline_ns.zip(row.wall_ns).map(|(base, own)| base / own).filter(|r| r.is_normal());
            }
            rows.push(across);
        }
        Ok(Self { manifest, baseline, rows })
    }

    pub(super) fn configuration_name(&self, index: usize) -> String {
        printable(&self.manifest.configurations[index].name)
    }

    pub(super) fn is_script(&self, workload: usize) -> bool {
        self.manifest.workloads[workload].kind == Some(Kind::Script)
    }

    /// The configurations that have `figure` for some workload.
    pub(super) fn configurations_with(&self, figure: Figure) -> Vec<usize> {
        let has_figure = |&index: &usize| self.rows.iter().any(|across| figure(&across[index]).is_some());
        (0..self.manifest.configurations.len()).filter(has_figure).collect()
    }

    /// Every mean covers the same workloads, or failing a hard one would flatter a configuration.
    pub(super) fn means(&self, figure: Figure) -> Means {
        let contenders = self.configurations_with(figure);
        let is_complete = |across: &&Vec<Row>| contenders.iter().all(|&index| figure(&across[index]).is_some());
        let common: Vec<_> = self.rows.iter().filter(is_complete).collect();
        let mean = |index: usize| {
            let logs: Option<f64> = common.iter().map(|across| figure(&across[index]).map(f64::ln)).sum();
            logs.filter(|_| !common.is_empty()).map(|sum| (sum / common.len() as f64).exp())
        };
        Means { values: (0..self.manifest.configurations.len()).map(mean).collect(), workloads: common.len() }
    }

    pub(super) fn json(&self) -> Result<String> {
        let means = self.means(|row| row.speedup);
        let speedups: BTreeMap<_, _> =
            means.values.iter().enumerate().map(|(index, mean)| (self.configuration_name(index), mean)).collect();
        Ok(serde_json::to_string_pretty(&serde_json::json!({
            "format_version": FORMAT_VERSION,
            "baseline": self.configuration_name(self.baseline),
            "geometric_mean": { "workloads": means.workloads, "speedup": speedups },
            "rows": self.rows.iter().flatten().collect::<Vec<_>>(),
        }))?)
    }
}
