//! One process of one workload on one configuration: runs it, checks its output, and gives what was found.

pub(crate) mod child;
pub(crate) mod launch;
pub(crate) mod starvation;
pub(crate) mod timing_core;

use anyhow::{Context, Result, ensure};

use self::child::Finished;
use self::launch::{Launch, Launcher, Length};
use self::starvation::Times;
use super::callgrind::SIMULATED_EVENTS;
use super::callgrind::profile::Profile;
use super::configuration::{Configuration, Runner};
use super::sites::responses;
use super::workloads::Program;
use crate::cli::flag_value;
use crate::cli::measuring::Metric;
use crate::engine::SlowPath;
use crate::engine::callgrind_marks::{self, Scope};
use crate::results::{Findings, Kind, Part, Protocol, Sample, metric, phase};

impl Protocol {
    fn takes(&self, metric: Metric) -> bool {
        self.metrics.contains(&flag_value(metric))
    }

    pub(super) fn has_timed_runs(&self) -> bool {
        self.takes(Metric::Wall) || self.takes(Metric::Compile) || self.takes(Metric::Checks)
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

    /// An outside command marks no phases, so its warm count is a counted run less a run that stops where
    /// counting would begin. That one still needs an iteration, to give a result.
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
        if configurations.iter().any(|configuration| !configuration.is_jitlab()) {
            lengths.extend(protocol.peer_lengths());
        }
    }
    lengths.sort_by_key(|length| length.total());
    lengths.dedup_by_key(|length| length.total());
    lengths
}

fn iteration_samples(metric: &str, values: Vec<u64>, length: Length) -> impl Iterator<Item = Sample> {
    (0..).zip(values).map(move |(iteration, value)| {
        let phase = if iteration < length.warmup { phase::WARMUP } else { phase::WARM };
        Sample { iteration: Some(iteration), ..Sample::new(metric, phase, value) }
    })
}

pub(super) struct Measurement<'a> {
    pub(super) launcher: &'a Launcher,
    pub(super) protocol: &'a Protocol,
    pub(super) program: &'a Program,
    pub(super) configuration: &'a Configuration,
    pub(super) process: u32,
    /// For `ab`, which compares only the warm phase.
    pub(super) is_compared: bool,
}

impl Measurement<'_> {
    /// Wall time, peak memory and the engine's counters, from a native run.
    pub(super) fn time(&self) -> Result<(Times, Findings)> {
        let mut length = self.protocol.timed_length();
        if self.is_request() {
            // A request is timed up to the start of the next.
            length.measured += 1;
        }
        let (finished, stats) = self.launcher.native(self.launch(length))?;
        let iteration_times = self.check(&finished, length)?;

        let times = finished.times;
        let totals = [
            (metric::PEAK_RSS_BYTES, finished.peak_rss_bytes),
            (metric::CPU_NS, times.cpu.as_nanos() as u64),
            (metric::INVOLUNTARY_SWITCHES, times.involuntary_switches.into()),
            (metric::WAITING_NS, times.waiting().as_nanos() as u64),
            (metric::STARVED, times.is_starved().into()),
        ];
        let mut found = Findings::default();
        found.samples.extend(totals.map(|(metric, value)| Sample::new(metric, phase::PROCESS, value)));
        if self.protocol.takes(Metric::Wall) {
            found.samples.push(Sample::new(metric::WALL_NS, phase::PROCESS, times.wall.as_nanos() as u64));
            for (metric, times) in iteration_times {
                found.samples.extend(iteration_samples(metric, times, length));
            }
        }
        if self.protocol.takes(Metric::Compile) {
            let counters = stats.others.iter().filter_map(|(name, value)| Some((name, value.as_u64()?)));
            found.samples.extend(counters.map(|(name, value)| Sample::new(name, phase::PROCESS, value)));
            found.regions = stats.regions;
        }
        if self.protocol.takes(Metric::Checks) && self.process == 0 {
            found.samples.extend(self.checks(length).context("while counting checks")?);
        }
        Ok((times, found))
    }

    /// What a JIT counts with this switch on. That changes its code, so it takes a run of its own.
    fn instrumented(&self, switch: &str, length: Length) -> Result<Option<launch::Stats>> {
        let mut configuration = self.configuration.clone();
        let has_jit = configuration.backend().is_some_and(|it| it != "interp");
        let (Runner::Jitlab { flags, .. }, true) = (&mut configuration.runner, has_jit) else { return Ok(None) };
        *flags = flags.clone().with_pair("--set", switch, "on");
        Ok(Some(self.launcher.native(Launch { configuration: &configuration, ..self.launch(length) })?.1))
    }

    fn checks(&self, length: Length) -> Result<Vec<Sample>> {
        let Some(stats) = self.instrumented("count-checks", length)? else { return Ok(Vec::new()) };
        Ok(metric::CHECKS.map(|name| Sample::new(name, phase::PROCESS, stats.counter(name))).into())
    }

    /// Instructions by phase and by function, from Callgrind. A process after the usual ones counts the rebuilt binary.
    pub(super) fn count(&self) -> Result<Findings> {
        let mut configuration = self.configuration.clone();
        if let Runner::Jitlab { binary, rebuilt: Some(rebuilt), .. } = &mut configuration.runner
            && self.process >= self.protocol.counted_processes
        {
            binary.clone_from(rebuilt);
        }
        let found =
            Measurement { configuration: &configuration, ..*self }.count_as_given().context("under Callgrind")?;
        Ok(Findings { slow_paths: self.slow_paths().context("while counting slow paths")?, ..found })
    }

    /// The commonest generic operations and exits.
    fn slow_paths(&self) -> Result<Vec<SlowPath>> {
        const KEPT_OF_EACH: usize = 10;
        if !self.protocol.explains {
            return Ok(Vec::new());
        }
        let stats = self.instrumented("count-slow-paths", self.protocol.counted_length())?.unwrap_or_default();
        let (exits, generic): (Vec<_>, _) = stats.slow_paths.into_iter().partition(SlowPath::is_exit);
        Ok([generic, exits].into_iter().flat_map(|paths| paths.into_iter().take(KEPT_OF_EACH)).collect())
    }

    fn count_as_given(&self) -> Result<Findings> {
        let length = self.protocol.counted_length();
        match (self.program.kind, self.configuration.is_jitlab()) {
            (Kind::Script, _) => {
                // Its time includes compilation, so its count does too.
                let profile = self.counted(length, Scope::All, None)?;
                Ok(self.findings(&profile, &Profile::default(), |phase| phase.ends_with("_compile")))
            }
            (Kind::Closure, false) => {
                let [short, long] = self.protocol.peer_lengths().map(|length| self.counted(length, Scope::All, None));
                Ok(self.findings(&long?, &short?, |_| false))
            }
            (Kind::Closure, true) => {
                // A site's warm-up is too long to count. But switching instrumentation on empties the simulated
                // caches, so they must see it.
                let skips_warm_up = self.protocol.quick || self.is_compared || self.is_request();
                let scope = if skips_warm_up && !self.protocol.simulates { Scope::Quick } else { Scope::All };
                let profile = self.counted(length, scope, Some(phase::WARM))?;
                let has_marks = profile.instructions_by_phase().contains_key(phase::WARM);
                ensure!(has_marks, "the engine marked no phases: {}", callgrind_marks::HEADERS_ADVICE);
                Ok(self.findings(&profile, &Profile::default(), |phase| scope == Scope::All && phase != phase::WARM))
            }
        }
    }

    /// The measured phase is what `profile` has beyond `base`. `is_kept` chooses among the other phases.
    fn findings(&self, profile: &Profile, base: &Profile, is_kept: impl Fn(&str) -> bool) -> Findings {
        let others = profile.instructions_by_phase().iter().filter(|(phase, _)| is_kept(phase));
        let mut samples = Vec::from_iter(others.map(|(phase, &count)| Sample::new(metric::INSTRUCTIONS, phase, count)));
        let simulated = metric::SIMULATED.into_iter().zip(SIMULATED_EVENTS).filter(|_| self.protocol.simulates);
        for (metric, events) in simulated.chain([(metric::INSTRUCTIONS, &["Ir"][..])]) {
            let count = profile.total(events).saturating_sub(base.total(events));
            samples.push(Sample::new(metric, self.program.kind.measured_phase(), count));
        }
        if self.protocol.explains && self.configuration.is_jitlab() {
            let (parts, phase) =
                (Part::ALL.iter().zip(profile.instructions_by_part()), self.program.kind.measured_phase());
            samples.extend(parts.map(|(part, count)| Sample::new(&part.metric(), phase, count)));
        }
        let mut functions = profile.instructions_by_function();
        for (name, count) in base.instructions_by_function() {
            *functions.entry(name).or_default() -= count;
        }
        functions.retain(|_, count| *count != 0);
        Findings { samples, functions, profile: Some(profile.to_string()), ..Findings::default() }
    }

    fn counted(&self, length: Length, scope: Scope, phase: Option<&str>) -> Result<Profile> {
        let (finished, profile) = self.launcher.counted(self.launch(length), scope, phase)?;
        self.check(&finished, length)?;
        Ok(profile)
    }

    fn is_request(&self) -> bool {
        self.program.input.request.is_some()
    }

    fn launch(&self, length: Length) -> Launch<'_> {
        let length = (self.program.kind == Kind::Closure).then_some(length);
        Launch { configuration: self.configuration, input: &self.program.input, length, process: self.process }
    }

    /// Checks that a run did all its work, and gives the times of its iterations by metric.
    fn check(&self, finished: &Finished, length: Length) -> Result<Vec<(&'static str, Vec<u64>)>> {
        self.program.check(&finished.stdout, length)?;
        match self.program.kind {
            Kind::Script => Ok(Vec::new()),
            Kind::Closure if self.is_request() => {
                Ok(responses::times(&responses::split(&finished.stdout, length.total())?))
            }
            Kind::Closure => {
                let times = launch::iteration_times(finished).filter(|times| times.len() == length.total() as usize);
                let times = times.context("it exited before its last iteration")?;
                Ok([(metric::WALL_NS, times)].into_iter().chain(launch::compile_times(finished)).collect())
            }
        }
    }
}
