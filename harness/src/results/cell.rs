//! What a folder holds about one workload on one configuration, and the series that figures are made from.

use std::collections::BTreeMap;

use super::{Instrument, Kind, Sample, metric, phase};
use crate::statistics::{self, LOWER_QUARTILE};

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

    fn iterations(&self) -> impl Iterator<Item = (usize, f64)> {
        let times = self.samples.iter().filter(|sample| sample.metric == metric::WALL_NS);
        times.filter_map(|sample| Some((sample.iteration? as usize, sample.value as f64)))
    }
}

/// Numbers of iterations: 1, 2, 5, 10, 20 and so on.
#[cfg(feature = "report")]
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
    pub(crate) fn times(&self, kind: Kind, first: usize, share: f64) -> Vec<f64> {
        let time = |process: &Process| match kind {
            Kind::Script => process.value(metric::WALL_NS, phase::PROCESS),
            Kind::Closure => {
                let warm = process.iterations().filter(|&(iteration, _)| iteration >= first);
                statistics::quantile(warm.map(|(_, time)| time), share)
            }
        };
        self.timed.iter().filter_map(time).collect()
    }

    /// The time of each iteration. The engine does the same in every process, and the machine's bursts of noise fall
    /// elsewhere in each, so the lower quartile over processes leaves the engine's own curve.
    pub(crate) fn curve(&self) -> Vec<f64> {
        let mut times = BTreeMap::<usize, Vec<f64>>::new();
        for (iteration, time) in self.timed.iter().flat_map(Process::iterations) {
            times.entry(iteration).or_default().push(time);
        }
        let unbroken = times.into_iter().enumerate().take_while(|(place, (iteration, _))| place == iteration);
        unbroken.filter_map(|(_, (_, times))| statistics::quantile(times, LOWER_QUARTILE)).collect()
    }

    /// The median time of the very first iteration.
    #[cfg(feature = "report")]
    pub(crate) fn first_iteration(&self) -> Option<f64> {
        let firsts = self.timed.iter().flat_map(Process::iterations).filter(|&(iteration, _)| iteration == 0);
        statistics::median(firsts.map(|(_, time)| time))
    }

    /// The median time of a whole process, had it stopped after each of the [`run_lengths`] up to `iterations`.
    #[cfg(feature = "report")]
    pub(crate) fn run_times(&self, iterations: usize) -> Vec<f64> {
        let until = |process: &Process, count: usize| {
            let later = process.iterations().filter(|&(iteration, _)| iteration >= count);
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
