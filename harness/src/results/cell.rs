//! What a folder holds about one workload on one configuration, and the series that figures are made from.

use std::collections::BTreeMap;

use super::{Instrument, Kind, Sample, metric, phase};
use crate::statistics::{self, LOWER_QUARTILE};

/// A JIT that took more than this share of an iteration has also pushed the program out of the caches.
const INTERRUPTING_SHARE: f64 = 0.05;
const FEWEST_UNINTERRUPTED: usize = 2;

#[derive(Clone, Debug, Default)]
pub(crate) struct Cell {
    /// In order of their numbers, so that the same place in two cells holds the same round.
    pub(crate) timed: Vec<Process>,
    pub(crate) counted: Vec<Process>,
    pub(crate) failure: Option<String>,
    /// The bytecode instructions and compile nanoseconds of each region of the first timed process.
    pub(crate) regions: Vec<(f64, f64)>,
    /// The instructions in each function, over the measured phase of the first counted process.
    pub(crate) functions: BTreeMap<String, f64>,
    /// The commonest first, over a whole process.
    pub(crate) slow_paths: Vec<crate::engine::SlowPath>,
}

#[derive(Clone, Debug)]
pub(crate) struct Process {
    pub(crate) number: u32,
    pub(crate) samples: Vec<Sample>,
}

impl Process {
    pub(crate) fn value(&self, metric: &str, phase: &str) -> Option<f64> {
        let sample = self.samples.iter().find(|sample| sample.metric == metric && sample.phase == phase)?;
        Some(sample.value as f64)
    }

    /// A metric of each iteration, with the iteration's number.
    fn series(&self, metric: &str) -> impl Iterator<Item = (usize, f64)> {
        let samples = self.samples.iter().filter(move |sample| sample.metric == metric);
        samples.filter_map(|sample| Some((sample.iteration? as usize, sample.value as f64)))
    }

    /// The time of each iteration, with the iteration's number.
    fn iterations(&self, compiling: Compiling) -> impl Iterator<Item = (usize, f64)> {
        let mut compile_times = BTreeMap::<usize, f64>::new();
        if compiling != Compiling::Included {
            for (iteration, time) in self.series(metric::JIT_COMPILE_NS).chain(self.series(metric::PHP_COMPILE_NS)) {
                *compile_times.entry(iteration).or_default() += time;
            }
        }
        self.series(metric::WALL_NS)
            .map(move |(iteration, time)| (iteration, (time - compile_times.get(&iteration).unwrap_or(&0.0)).max(0.0)))
    }

    /// The times of the iterations from `first` on.
    fn warm_times(&self, first: usize, compiling: Compiling) -> Vec<f64> {
        let mut warm = Vec::from_iter(self.iterations(compiling).filter(|&(iteration, _)| iteration >= first));
        if compiling == Compiling::Avoided {
            let jit_times = BTreeMap::from_iter(self.series(metric::JIT_COMPILE_NS));
            let is_uninterrupted = |(iteration, time): &(usize, f64)| {
                jit_times.get(iteration).is_none_or(|&jit| jit <= INTERRUPTING_SHARE * (time + jit))
            };
            if warm.iter().filter(|each| is_uninterrupted(each)).count() >= FEWEST_UNINTERRUPTED {
                warm.retain(is_uninterrupted);
            }
        }
        warm.into_iter().map(|(_, time)| time).collect()
    }
}

/// What becomes of the time that an iteration spent compiling, where that was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compiling {
    Included,
    LeftOut,
    /// Left out, and so are the iterations with much of it, if enough others remain. Two configurations may then be
    /// timed on different iterations.
    Avoided,
}

/// Numbers of iterations: 1, 2, 5, 10, 20 and so on.
#[cfg(feature = "charts")]
pub(crate) fn run_lengths() -> impl Iterator<Item = usize> {
    (0..6).flat_map(|power| [1, 2, 5].map(|digit| digit * 10usize.pow(power)))
}

impl Cell {
    pub(super) fn add(&mut self, number: u32, sample: Sample) {
        let processes = match Instrument::of(&sample.metric) {
            Instrument::Clock => &mut self.timed,
            Instrument::Callgrind => &mut self.counted,
        };
        match processes.binary_search_by_key(&number, |process| process.number) {
            Ok(at) => processes[at].samples.push(sample),
            Err(at) => processes.insert(at, Process { number, samples: vec![sample] }),
        }
    }

    pub(crate) fn has_finished(&self, instrument: Instrument, number: u32) -> bool {
        let processes = if instrument == Instrument::Clock { &self.timed } else { &self.counted };
        let at = processes.binary_search_by_key(&number, |process| process.number);
        at.is_ok_and(|at| processes[at].samples.iter().any(Sample::is_last_of_process))
    }

    /// One time for each process: a quantile of its iterations from `first` on, or the whole time of a script.
    pub(crate) fn times(&self, kind: Kind, first: usize, share: f64, compiling: Compiling) -> Vec<f64> {
        let time = |process: &Process| match kind {
            Kind::Script => process.value(metric::WALL_NS, phase::PROCESS),
            Kind::Closure => statistics::quantile(process.warm_times(first, compiling), share),
        };
        self.timed.iter().filter_map(time).collect()
    }

    /// The time of each iteration. The engine does the same in every process, and the machine's bursts of noise fall
    /// elsewhere in each, so the lower quartile over processes leaves the engine's own curve.
    pub(crate) fn curve(&self, compiling: Compiling) -> Vec<f64> {
        let mut times = BTreeMap::<usize, Vec<f64>>::new();
        for (iteration, time) in self.timed.iter().flat_map(|process| process.iterations(compiling)) {
            times.entry(iteration).or_default().push(time);
        }
        let unbroken = times.into_iter().enumerate().take_while(|(place, (iteration, _))| place == iteration);
        unbroken.filter_map(|(_, (_, times))| statistics::quantile(times, LOWER_QUARTILE)).collect()
    }

    /// The mean of a metric over the iterations from `first` on, in the median process.
    pub(crate) fn per_iteration(&self, metric: &str, first: usize) -> Option<f64> {
        let mean = |process: &Process| {
            let warm = process.series(metric).filter(|&(iteration, _)| iteration >= first);
            statistics::mean(warm.map(|(_, value)| value))
        };
        statistics::median(self.timed.iter().filter_map(mean))
    }

    /// Whether some process has the times of its iterations, but not how much of each went on compiling.
    pub(crate) fn lacks_compile_times(&self) -> bool {
        let has = |process: &Process, metric| process.series(metric).next().is_some();
        self.timed.iter().any(|process| has(process, metric::WALL_NS) && !has(process, metric::JIT_COMPILE_NS))
    }

    /// How many timed processes other work kept from their core, if that was recorded.
    pub(crate) fn starved_processes(&self) -> Option<usize> {
        let flags = self.counters(metric::STARVED);
        (!flags.is_empty()).then(|| flags.iter().filter(|&&flag| flag > 0.0).count())
    }

    /// The median time of the very first iteration, with its compiling.
    #[cfg(feature = "charts")]
    pub(crate) fn first_iteration(&self) -> Option<f64> {
        let times = self.timed.iter().flat_map(|process| process.iterations(Compiling::Included));
        let firsts = times.filter(|&(iteration, _)| iteration == 0);
        statistics::median(firsts.map(|(_, time)| time))
    }

    /// The median time of a whole process, had it stopped after each of the [`run_lengths`] up to `iterations`.
    #[cfg(feature = "charts")]
    pub(crate) fn run_times(&self, iterations: usize) -> Vec<f64> {
        let until = |process: &Process, count: usize| {
            let later = process.iterations(Compiling::Included).filter(|&(iteration, _)| iteration >= count);
            Some(process.value(metric::WALL_NS, phase::PROCESS)? - later.map(|(_, time)| time).sum::<f64>())
        };
        let median = |count| statistics::median(self.timed.iter().filter_map(|process| until(process, count)));
        run_lengths().take_while(|&count| count <= iterations).map_while(median).collect()
    }

    /// A field of `--stats`, or another figure of a whole timed process, from each.
    pub(crate) fn counters(&self, name: &str) -> Vec<f64> {
        self.timed.iter().filter_map(|process| process.value(name, phase::PROCESS)).collect()
    }

    /// One of Callgrind's totals for the measured phase, from each counted process.
    pub(crate) fn counts(&self, kind: Kind, metric: &str) -> Vec<f64> {
        self.counted.iter().filter_map(|process| process.value(metric, kind.measured_phase())).collect()
    }
}
