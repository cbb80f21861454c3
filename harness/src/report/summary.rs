//! The figures of a benchmark: one row for each workload and configuration, and their means.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::medians;
use crate::engine::SlowPath;
use crate::render::text::printable;
use crate::results::{Cell, Compiling, FORMAT_VERSION, Kind, Measured, Part, Protocol, Results, metric, peer, phase};
use crate::statistics::{self, Ratio, Spread, SteadyState};

/// One workload on one configuration. A failed one has no figures. Its fields are those of `--format json`.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Row {
    pub(super) workload: String,
    pub(super) configuration: String,
    pub(super) kind: Kind,
    pub(super) failure: Option<String>,
    /// Of one warm iteration without its compiling, or of a plain script's whole process.
    pub(super) wall_ns: Option<f64>,
    /// The JIT's time in the mean warm iteration. Absent where it was not recorded.
    pub(super) warm_compile_ns: Option<f64>,
    pub(super) wall_spread: Option<Spread>,
    pub(super) speedup: Option<f64>,
    pub(super) speedup_interval: Option<[f64; 2]>,
    /// With its JIT off.
    pub(super) speedup_over_php: Option<f64>,
    pub(super) first_iteration_ns: Option<f64>,
    pub(super) steady_state: Option<SteadyState>,
    /// After how many warm iterations the time saved over the interpreter equals the JIT's own.
    pub(super) break_even_iterations: Option<f64>,
    /// Of the same work as `wall_ns`.
    pub(super) instructions: Option<f64>,
    pub(super) instructions_by_phase: BTreeMap<String, f64>,
    /// Of the same work, and of any compilation that interrupted it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) instructions_by_part: BTreeMap<&'static str, f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) slow_paths: Vec<SlowPath>,
    /// What `--simulate` counts, for the same work.
    pub(super) misses: BTreeMap<String, f64>,
    pub(super) peak_rss_bytes: Option<f64>,
    /// These three are of a whole process.
    #[serde(skip)]
    pub(super) process_wall_ns: Option<f64>,
    pub(super) cpu_ns: Option<f64>,
    pub(super) involuntary_switches: Option<f64>,
    pub(super) starved_processes: Option<usize>,
    /// The fields of `--stats`.
    pub(super) stats: BTreeMap<String, f64>,
    /// The warm time of each process.
    #[serde(skip)]
    times: Vec<f64>,
    /// The time of each iteration, with its compiling.
    #[serde(skip)]
    pub(super) curve: Vec<f64>,
    #[serde(skip)]
    pub(super) run_times: Vec<f64>,
}

fn steady_state(cell: &Cell) -> Option<SteadyState> {
    SteadyState::find(&cell.curve(Compiling::LeftOut))
}

/// The iteration at which warm time starts.
pub(super) fn first_warm(protocol: &Protocol, cell: &Cell) -> usize {
    let steady = if protocol.finds_steady_state { steady_state(cell) } else { None };
    steady.and_then(|steady| steady.start).unwrap_or(protocol.warmup as usize)
}

impl Row {
    fn new(results: &Results, workload: &Measured, configuration: &str, cell: &Cell) -> Result<Self> {
        let kind = workload.kind;
        let curve = cell.curve(Compiling::Included);
        let first_warm = first_warm(results.protocol(), cell);
        let times = cell.times(kind, first_warm, results.manifest().process_quantile(), Compiling::Avoided);

        let mut medians = medians::of(cell)?;
        let mut take = |metric: &str| medians.remove(metric).unwrap_or_default();
        let of_one_iteration = |by_phase: &BTreeMap<String, f64>| {
            Some(by_phase.get(kind.measured_phase())? / results.counted_iterations(kind))
        };
        // What is not taken out is a field of `--stats`.
        for summed_up_elsewhere in [metric::WAITING_NS, metric::STARVED] {
            take(summed_up_elsewhere);
        }
        let instructions_by_phase = take(metric::INSTRUCTIONS);
        let misses = metric::SIMULATED.map(|name| Some((name.to_owned(), of_one_iteration(&take(name))?)));
        let parts = Part::ALL.map(|part| Some((part.name(), of_one_iteration(&take(&part.metric()))?)));
        Ok(Self {
            instructions_by_part: parts.into_iter().flatten().collect(),
            slow_paths: cell.slow_paths.clone(),
            workload: workload.name.clone(),
            configuration: printable(configuration),
            kind,
            failure: cell.failure.clone(),
            wall_ns: statistics::median(times.iter().copied()),
            warm_compile_ns: cell.per_iteration(metric::JIT_COMPILE_NS, first_warm),
            wall_spread: Spread::of(&times),
            first_iteration_ns: cell.first_iteration(),
            steady_state: steady_state(cell),
            instructions: of_one_iteration(&instructions_by_phase),
            instructions_by_phase,
            misses: misses.into_iter().flatten().collect(),
            peak_rss_bytes: take(metric::PEAK_RSS_BYTES).remove(phase::PROCESS),
            process_wall_ns: take(metric::WALL_NS).remove(phase::PROCESS),
            cpu_ns: take(metric::CPU_NS).remove(phase::PROCESS),
            involuntary_switches: take(metric::INVOLUNTARY_SWITCHES).remove(phase::PROCESS),
            starved_processes: cell.starved_processes(),
            stats: medians
                .into_iter()
                .filter_map(|(name, phases)| Some((name, *phases.get(phase::PROCESS)?)))
                .collect(),
            times,
            run_times: cell.run_times(curve.len()),
            curve,
            ..Self::default()
        })
    }

    /// A field of `--stats`, unless it is zero: the interpreter has no compile time, rather than a very good one.
    pub(super) fn stat(&self, name: &str) -> Option<f64> {
        self.stats.get(name).copied().filter(|&value| value > 0.0)
    }

    pub(super) fn jit_instructions(&self) -> Option<f64> {
        self.instructions_by_phase.get("jit_compile").copied()
    }

    pub(super) fn compile_us_per_op(&self) -> Option<f64> {
        Some(self.stat("compile_ns")? / self.stat("ops_compiled")? / 1e3)
    }

    pub(super) fn code_bytes_per_op(&self) -> Option<f64> {
        Some(self.stat("code_bytes")? / self.stat("ops_compiled")?)
    }

    /// Infinite if its code is no faster than `interpreter`.
    fn break_even(&self, interpreter: &Self) -> Option<f64> {
        let cost = self.stat("compile_ns")? + self.stat("backend_init_ns").unwrap_or(0.0);
        Some(cost / (interpreter.wall_ns? - self.wall_ns?).max(0.0))
    }
}

/// Picks one figure of a row.
pub(super) type Figure = fn(&Row) -> Option<f64>;

/// A geometric mean of ratios of time.
#[derive(Clone, Copy)]
pub(super) struct Mean {
    pub(super) ratio: Ratio,
    pub(super) workloads: usize,
}

#[derive(Clone)]
pub(super) struct Summary<'a> {
    pub(super) results: &'a Results,
    /// The kind of workload that means are taken over.
    pub(super) kind: Kind,
    /// The one suite that means are taken over, if not all workloads.
    pub(super) suite: Option<&'a str>,
    /// These three are places of configurations.
    pub(super) baseline: usize,
    pub(super) interpreter: Option<usize>,
    pub(super) php: Option<usize>,
    /// By workload, then configuration.
    pub(super) rows: Vec<Vec<Row>>,
}

impl<'a> Summary<'a> {
    pub(super) fn of(results: &'a Results) -> Result<Self> {
        let mut rows = Vec::new();
        for workload in &results.workloads {
            let cells = results.configurations.iter().zip(&workload.cells);
            rows.push(cells.map(|(each, cell)| Row::new(results, workload, &each.name, cell)).collect::<Result<_>>()?);
        }
        let baseline = results.place_of(&results.manifest().baseline);
        let is_interpreter = |&place: &usize| results.configurations[place].backend.as_deref() == Some("interp");
        let interpreter = [baseline].into_iter().chain(0..results.configurations.len()).find(is_interpreter);
        let kind = results.kinds()[0];
        let mut summary = Self { results, kind, suite: None, baseline, interpreter, php: None, rows };
        summary.php = summary.peer(peer::PHP);
        for workload in 0..summary.rows.len() {
            summary.configurations().for_each(|configuration| summary.add_ratios(workload, configuration));
        }
        Ok(summary)
    }

    fn add_ratios(&mut self, workload: usize, configuration: usize) {
        let across = &self.rows[workload];
        let speedup = self.speedup(workload, configuration, self.baseline);
        let over_php = self.php.and_then(|php| self.speedup(workload, configuration, php));
        // A script's time already includes compiling.
        let interpreter = self.interpreter.filter(|_| !self.is_script(workload));
        let break_even = interpreter.and_then(|interpreter| across[configuration].break_even(&across[interpreter]));
        let row = &mut self.rows[workload][configuration];
        (row.speedup, row.speedup_interval) = (speedup.map(Ratio::value), speedup.and_then(Ratio::interval));
        (row.speedup_over_php, row.break_even_iterations) = (over_php.map(Ratio::value), break_even);
    }

    /// A summary for each kind of workload, since a whole process and a warm iteration share no mean.
    pub(super) fn by_kind(&self) -> Vec<Self> {
        self.results.kinds().into_iter().map(|kind| Self { kind, ..self.clone() }).collect()
    }

    /// As [`Self::by_kind`], and for each suite if there are several, since a mean over kernels and applications
    /// describes neither.
    pub(super) fn by_suite(&self) -> Vec<Self> {
        self.by_kind().into_iter().flat_map(Self::split_into_suites).collect()
    }

    fn split_into_suites(self) -> Vec<Self> {
        let mut sizes = BTreeMap::<&str, usize>::new();
        for workload in self.workloads() {
            *sizes.entry(self.results.workloads[workload].source()).or_default() += 1;
        }
        if sizes.len() <= 1 || sizes.values().any(|&size| size == 1) {
            return vec![self];
        }
        sizes.into_keys().map(|suite| Self { suite: Some(suite), ..self.clone() }).collect()
    }

    /// Those of this summary's kind and suite.
    pub(super) fn workloads(&self) -> Vec<usize> {
        let is_covered = |&place: &usize| {
            let workload = &self.results.workloads[place];
            workload.kind == self.kind && self.suite.is_none_or(|suite| suite == workload.source())
        };
        (0..self.rows.len()).filter(is_covered).collect()
    }

    /// `text`, after the name of the workloads that this summary covers, unless that needs no saying.
    pub(super) fn labelled(&self, text: &str) -> String {
        match (self.suite, self.kind) {
            (Some(suite), _) => format!("{}: {text}", printable(suite)),
            (None, Kind::Script) => format!("Whole scripts: {text}"),
            (None, Kind::Closure) => text.to_owned(),
        }
    }

    /// Each configuration that is not the first on its back end, with that first one.
    pub(super) fn variants(&self) -> Vec<(usize, usize)> {
        let backend = |each: usize| self.results.configurations[each].backend.as_ref();
        let with_first = |each| Some((each, (0..each).find(|&first| backend(first) == backend(each))?));
        self.configurations().filter(|&each| backend(each).is_some()).filter_map(with_first).collect()
    }

    pub(super) fn configurations(&self) -> std::ops::Range<usize> {
        0..self.results.configurations.len()
    }

    pub(super) fn name(&self, configuration: usize) -> String {
        printable(&self.results.configurations[configuration].name)
    }

    pub(super) fn peer(&self, name: &str) -> Option<usize> {
        self.results.configurations.iter().position(|each| each.peer.as_deref() == Some(name))
    }

    pub(super) fn is_script(&self, workload: usize) -> bool {
        self.results.workloads[workload].kind == Kind::Script
    }

    pub(super) fn workload_name(&self, workload: usize) -> String {
        self.results.workloads[workload].name.clone() + if self.is_script(workload) { " (script)" } else { "" }
    }

    /// The configurations that have `figure` for some workload.
    pub(super) fn configurations_with(&self, figure: Figure) -> Vec<usize> {
        self.configurations().filter(|&each| self.rows.iter().any(|across| figure(&across[each]).is_some())).collect()
    }

    /// The workloads that all means of `figure` cover, or failing a hard one would flatter a configuration. Most
    /// workloads have no twin in C, so that narrows no mean but its own.
    pub(super) fn common_workloads(&self, figure: Figure) -> Vec<usize> {
        let mut contenders = Vec::from_iter(self.configurations());
        contenders.retain(|&each| {
            let mut rows = self.rows.iter().map(|across| &across[each]);
            rows.any(|row| row.kind == self.kind && figure(row).is_some())
        });
        contenders.retain(|&each| Some(each) != self.peer(peer::C));
        let is_complete =
            |&workload: &usize| contenders.iter().all(|&each| figure(&self.rows[workload][each]).is_some());
        self.workloads().into_iter().filter(is_complete).collect()
    }

    pub(super) fn mean(&self, figure: Figure, configuration: usize) -> Option<f64> {
        let values =
            self.common_workloads(figure).into_iter().map(|workload| figure(&self.rows[workload][configuration]));
        statistics::geometric_mean(values.collect::<Option<Vec<_>>>()?)
    }

    /// The ratio of two configurations' means, over the same workloads.
    pub(super) fn mean_ratio(&self, figure: Figure, configuration: usize, over: usize) -> Option<f64> {
        Some(self.mean(figure, configuration)? / self.mean(figure, over)?)
    }

    pub(super) fn median_break_even(&self, configuration: usize) -> Option<f64> {
        let workloads = self.common_workloads(|row| row.wall_ns).into_iter();
        statistics::median(workloads.filter_map(|each| self.rows[each][configuration].break_even_iterations))
    }

    pub(super) fn speedup(&self, workload: usize, configuration: usize, over: usize) -> Option<Ratio> {
        let [own, base] = [configuration, over].map(|each| &self.rows[workload][each].times);
        if configuration == over { own.first().map(|_| Ratio::ONE) } else { Ratio::of_pairs(base, own) }
    }

    pub(super) fn mean_speedup(&self, configuration: usize, over: usize) -> Option<Mean> {
        let common = self.common_workloads(|row| row.wall_ns);
        let ratios = Vec::from_iter(common.into_iter().filter_map(|each| self.speedup(each, configuration, over)));
        Some(Mean { ratio: Ratio::geometric_mean(&ratios)?, workloads: ratios.len() })
    }

    /// Over the baseline. Nothing for C where it lacks a twin, since its mean would not be of the same workloads.
    pub(super) fn comparable_speedup(&self, configuration: usize) -> Option<Ratio> {
        let mean = self.mean_speedup(configuration, self.baseline)?;
        (mean.workloads == self.common_workloads(|row| row.wall_ns).len()).then_some(mean.ratio)
    }

    /// Each JIT's mean compile time for a bytecode instruction, and its mean speed-up, over the same workloads.
    pub(super) fn tradeoffs(&self) -> Vec<Tradeoff> {
        let point = |configuration| {
            Some((configuration, self.mean(LATENCY_US, configuration)?, self.mean(JIT_SPEEDUP, configuration)?))
        };
        let points = Vec::from_iter(self.configurations().filter_map(point));
        let mut tradeoffs = Vec::from_iter(points.iter().map(|&(configuration, latency_us, speedup)| {
            let is_on_front = !points.iter().any(|other| other.1 < latency_us && other.2 > speedup);
            Tradeoff { configuration, latency_us, speedup, is_on_front }
        }));
        tradeoffs.sort_by(|left, right| left.latency_us.total_cmp(&right.latency_us));
        tradeoffs
    }

    pub(super) fn json(&self) -> serde_json::Value {
        let scripts = self.by_kind().into_iter().find(|each| each.kind == Kind::Script);
        serde_json::json!({
            "format_version": FORMAT_VERSION,
            "baseline": self.name(self.baseline),
            "disturbed": self.results.is_disturbed(),
            "geometric_mean": self.means_json(),
            "script_geometric_mean": scripts.filter(|_| self.kind != Kind::Script).map(|each| each.means_json()),
            "rows": Vec::from_iter(self.rows.iter().flatten()),
            "notes": Vec::from_iter(super::conclusions::compiling(self).into_iter().chain(self.results.notes())),
        })
    }

    fn means_json(&self) -> serde_json::Value {
        let by_name = |figure: &dyn Fn(usize) -> serde_json::Value| {
            BTreeMap::from_iter(self.configurations().map(|each| (self.name(each), figure(each))))
        };
        let mean = |each, over: Option<usize>| Some(self.mean_speedup(each, over?)?.ratio);
        let interval = |each| mean(each, Some(self.baseline)).and_then(Ratio::interval).map(Vec::from);
        serde_json::json!({
            "kind": self.kind,
            "workloads": self.common_workloads(|row| row.wall_ns).len(),
            "speedup": by_name(&|each| mean(each, Some(self.baseline)).map(Ratio::value).into()),
            "speedup_interval": by_name(&|each| interval(each).into()),
            "speedup_over_php": by_name(&|each| mean(each, self.php).map(Ratio::value).into()),
        })
    }
}

// Each figure is taken only where the other exists, so that both means cover the same workloads.
pub(super) const LATENCY_US: Figure = |row| row.speedup.and(row.compile_us_per_op());
pub(super) const JIT_SPEEDUP: Figure = |row| row.compile_us_per_op().and(row.speedup);

pub(super) struct Tradeoff {
    pub(super) configuration: usize,
    pub(super) latency_us: f64,
    pub(super) speedup: f64,
    /// No other JIT both compiles faster and makes faster code.
    pub(super) is_on_front: bool,
}
