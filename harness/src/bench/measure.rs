//! One measurement of one workload on one configuration: runs it, checks its output, and gives the samples.

use anyhow::{Context, Result};

use super::callgrind::Counts;
use super::child::Finished;
use super::configuration::{Configuration, Runner};
use super::launch::{self, Launch, Launcher, Length};
use super::workload::Program;
use crate::cli::{Metric, flag_value};
use crate::phases::Scope;
use crate::results::{Kind, Protocol, Sample, metric, phase};

impl Protocol {
    fn takes(&self, metric: Metric) -> bool {
        self.metrics.contains(&flag_value(metric))
    }

    pub(super) fn has_timed_runs(&self) -> bool {
        self.takes(Metric::Wall) || self.takes(Metric::Compile)
    }

    pub(super) fn has_counted_runs(&self) -> bool {
        self.takes(Metric::Instructions)
    }

    fn timed_length(&self) -> Length {
        Length { warmup: self.warmup, measured: self.timed_iterations }
    }

    fn counted_length(&self) -> Length {
        Length { warmup: self.warmup, measured: self.counted_iterations }
    }

    /// PHP marks no phases, so its warm count is a counted run less a run that stops where counting would begin.
    /// That one still needs an iteration, to give a result.
    fn peer_lengths(&self) -> [Length; 2] {
        let warmup = self.warmup.max(1);
        [0, self.counted_iterations].map(|measured| Length { warmup, measured })
    }
}

/// Every length of run that the measurements will make.
pub(super) fn run_lengths(protocol: &Protocol, configurations: &[Configuration]) -> Vec<Length> {
    let mut lengths = Vec::from_iter(protocol.has_timed_runs().then(|| protocol.timed_length()));
    if protocol.has_counted_runs() {
        lengths.push(protocol.counted_length());
        if configurations.iter().any(|configuration| configuration.runner.backend().is_none()) {
            lengths.extend(protocol.peer_lengths());
        }
    }
    lengths.sort_by_key(|length| length.total());
    lengths.dedup_by_key(|length| length.total());
    lengths
}

pub(super) struct Measurement<'a> {
    pub(super) launcher: &'a Launcher,
    pub(super) protocol: &'a Protocol,
    pub(super) program: &'a Program,
    pub(super) runner: &'a Runner,
}

impl Measurement<'_> {
    /// Wall time, peak memory and the engine's counters, from a native run.
    pub(super) fn time(&self) -> Result<Vec<Sample>> {
        let length = self.protocol.timed_length();
        let (finished, counters) = self.launcher.native(self.launch(length))?;
        let iteration_times = self.check(&finished, length)?;

        let mut samples = vec![Sample::new(metric::PEAK_RSS_BYTES, phase::PROCESS, finished.peak_rss_bytes)];
        if self.protocol.takes(Metric::Wall) {
            samples.push(Sample::new(metric::WALL_NS, phase::PROCESS, finished.wall.as_nanos() as u64));
            samples.extend((0..).zip(iteration_times).map(|(iteration, time)| {
                let phase = if iteration < length.warmup { phase::WARMUP } else { phase::WARM };
                Sample { iteration: Some(iteration), ..Sample::new(metric::WALL_NS, phase, time) }
            }));
        }
        if self.protocol.takes(Metric::Compile) {
            samples.extend(counters.iter().map(|(name, &value)| Sample::new(name, phase::PROCESS, value)));
        }
        Ok(samples)
    }

    /// Instructions by phase, from Callgrind.
    pub(super) fn count(&self) -> Result<Vec<Sample>> {
        let total = |counts: &Counts| counts.values().sum::<u64>();
        let mut counts = Counts::new();
        match (self.program.kind, self.runner) {
            (Kind::Script, _) => {
                // Its time includes compilation, so its count does too.
                counts = self.counted(self.protocol.counted_length(), Scope::All)?;
                let whole = total(&counts);
                counts.retain(|label, _| label.ends_with("_compile"));
                counts.insert(phase::PROCESS.to_owned(), whole);
            }
            (Kind::Closure, Runner::Php(_)) => {
                let [short, long] = self.protocol.peer_lengths();
                let (short, long) = (self.counted(short, Scope::All)?, self.counted(long, Scope::All)?);
                counts.insert(phase::WARM.to_owned(), total(&long).saturating_sub(total(&short)));
            }
            (Kind::Closure, Runner::Jitlab(_)) => {
                let scope = if self.protocol.quick { Scope::Quick } else { Scope::All };
                counts = self.counted(self.protocol.counted_length(), scope)?;
                counts.get(phase::WARM).context("the engine marked no phases for Callgrind")?;
                counts.retain(|label, _| scope.counts_all_of(label));
            }
        }
        Ok(counts.iter().map(|(phase, &count)| Sample::new(metric::INSTRUCTIONS, phase, count)).collect())
    }

    fn counted(&self, length: Length, scope: Scope) -> Result<Counts> {
        let (finished, counts) = self.launcher.counted(self.launch(length), scope)?;
        self.check(&finished, length).context("under Callgrind")?;
        Ok(counts)
    }

    fn launch(&self, length: Length) -> Launch<'_> {
        let length = (self.program.kind == Kind::Closure).then_some(length);
        Launch { runner: self.runner, file: &self.program.file, length }
    }

    /// Checks that a run did all its work, and gives the times of its iterations.
    fn check(&self, finished: &Finished, length: Length) -> Result<Vec<u64>> {
        self.program.check(&finished.stdout, length)?;
        match self.program.kind {
            Kind::Script => Ok(Vec::new()),
            Kind::Closure => launch::iteration_times(finished)
                .filter(|times| times.len() == length.total() as usize)
                .context("it exited before its last iteration"),
        }
    }
}
