//! The order of a run's processes.
//!
//! Timed ones run alone, in rounds. The configurations that are compared on a workload form a *heat*, whose processes
//! run back to back, so that they meet the same machine. Each round shuffles the heats, and each heat its processes.
//! Counted ones come after and in parallel, since counts do not depend on load.

mod sample_size;

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, Once};
use std::thread;

use anyhow::Result;

use self::sample_size::Pilot;
use super::configuration::{Configuration, Runner};
use super::counts::CountCache;
use super::host;
use super::process::Measurement;
use super::process::launch::Launcher;
use super::process::starvation::Repeater;
use super::progress::Progress;
use super::workloads::Workload;
use crate::render::text::printable;
use crate::results::{
    Cell, Compiling, Findings, Folder, Instrument, Kind, Manifest, Precision, Protocol, Writer, metric,
};
use crate::statistics::Ratio;

/// Workloads and configurations go by their places.
#[derive(Clone, Copy)]
struct Job {
    workload: usize,
    configuration: usize,
    instrument: Instrument,
    process: u32,
}

struct Heat {
    workload: usize,
    /// The first is the one that the others are compared with.
    configurations: Vec<usize>,
}

struct Session<'a> {
    launcher: &'a Launcher,
    protocol: Protocol,
    workloads: &'a [Workload],
    configurations: &'a [Configuration],
    /// The results that the folder already holds, which are not measured again.
    earlier: Folder,
    writer: Mutex<Writer>,
    failed: Mutex<HashSet<(usize, usize)>>,
    turns: &'a Path,
    counts: Option<CountCache>,
    repeater: Repeater,
    /// Says at once that the run is disturbed, so that it can be stopped.
    warning: Once,
}

/// Measures whatever the writer's folder lacks, and tells how many pairs of workload and configuration have failed.
pub(super) fn run(
    launcher: &Launcher,
    workloads: &[Workload],
    configurations: &[Configuration],
    writer: Writer,
    turns: &Path,
    counts: Option<CountCache>,
) -> Result<usize> {
    let (protocol, earlier, heats) = (writer.manifest.protocol.clone(), writer.so_far()?, heats(&writer.manifest));
    let session = Session {
        launcher,
        protocol,
        workloads,
        configurations,
        earlier,
        writer: Mutex::new(writer),
        failed: Mutex::default(),
        turns,
        counts,
        repeater: Repeater::default(),
        warning: Once::new(),
    };
    let has_failed =
        |&(workload, configuration): &_| session.cell(&session.earlier, workload, configuration).failure.is_some();
    locked(&session.failed).extend(session.pairs().filter(has_failed));

    let pilot_rounds = session.protocol.timed_processes;
    if session.protocol.has_timed_runs() {
        session.time(&heats, &vec![0..pilot_rounds; heats.len()])?;
    }
    if let Some(precision) = session.protocol.precision {
        let rounds = session.rounds_for(precision, &heats)?;
        session.time(&heats, &Vec::from_iter(rounds.into_iter().map(|total| pilot_rounds..total)))?;
    }
    if session.protocol.has_counted_runs() {
        session.count()?;
    }
    Ok(locked(&session.failed).len())
}

fn heats(manifest: &Manifest) -> Vec<Heat> {
    let place =
        |name: &String| manifest.configurations.iter().position(|each| each.name == *name).expect("it is listed");
    let fields: Vec<Vec<usize>> = match &manifest.ab {
        Some(ab) => ab.comparisons.iter().map(|each| vec![place(&each.a), place(&each.b)]).collect(),
        None => {
            let mut all = Vec::from_iter(0..manifest.configurations.len());
            all.swap(0, place(&manifest.baseline));
            vec![all]
        }
    };
    let heats_of = |workload| fields.iter().map(move |field| Heat { workload, configurations: field.clone() });
    (0..manifest.workloads.len()).flat_map(heats_of).collect()
}

impl Session<'_> {
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.workloads.len()).flat_map(|workload| (0..self.configurations.len()).map(move |each| (workload, each)))
    }

    fn cell<'f>(&self, folder: &'f Folder, workload: usize, configuration: usize) -> &'f Cell {
        let cell = folder.cell(&self.workloads[workload].entry.name, &self.configurations[configuration].name);
        cell.expect("the manifest lists every pair")
    }

    fn is_due(&self, job: &Job) -> bool {
        let lacks_twin = matches!(self.configurations[job.configuration].runner, Runner::Twin)
            && !self.workloads[job.workload]
                .program(job.configuration)
                .is_ok_and(|program| program.input.twin.is_some());
        !lacks_twin
            && !locked(&self.failed).contains(&(job.workload, job.configuration))
            && !self.cell(&self.earlier, job.workload, job.configuration).has_finished(job.instrument, job.process)
    }

    /// Runs each heat in its own range of rounds.
    fn time(&self, heats: &[Heat], rounds: &[Range<u32>]) -> Result<()> {
        let all = rounds.iter().map(|range| range.start).min().unwrap_or(0)
            ..rounds.iter().map(|range| range.end).max().unwrap_or(0);
        let progress = Progress::new(all.len());
        for process in all {
            progress.start(format!("timing, round {}", process + 1));
            let mut random = fastrand::Rng::with_seed(u64::from(self.protocol.seed) << 32 | u64::from(process));
            let mut due = Vec::from_iter(heats.iter().zip(rounds).filter(|(_, range)| range.contains(&process)));
            random.shuffle(&mut due);
            for (&Heat { workload, ref configurations }, _) in due {
                let job = |&configuration| Job { workload, configuration, instrument: Instrument::Clock, process };
                let mut jobs = Vec::from_iter(configurations.iter().map(job));
                random.shuffle(&mut jobs);
                let _turn = self.take_turn(Instrument::Clock, &progress);
                for job in jobs.into_iter().filter(|job| self.is_due(job)) {
                    progress.show(format!("timing {}", self.describe(job)));
                    self.perform(job, &progress)?;
                }
            }
        }
        Ok(())
    }

    /// Looks at the pilot alone, so that a resumed run decides the same.
    fn rounds_for(&self, precision: Precision, heats: &[Heat]) -> Result<Vec<u32>> {
        let folder = locked(&self.writer).so_far()?;
        let pilot_rounds = self.protocol.timed_processes;
        let pilot = |heat: &Heat| {
            let kind = self.workloads[heat.workload].entry.kind.unwrap_or(Kind::Script);
            let cells = heat.configurations.iter().map(|&each| self.cell(&folder, heat.workload, each));
            let of_pilot = |values: Vec<f64>| Vec::from_iter(values.into_iter().take(pilot_rounds as usize));
            let warm = |cell: &Cell| {
                cell.times(kind, self.protocol.warmup as usize, folder.manifest.process_quantile(), Compiling::LeftOut)
            };
            let times = Vec::from_iter(cells.clone().map(|cell| of_pilot(warm(cell))));
            let speedups = times[1..].iter().filter_map(|own| Ratio::of_pairs(&times[0], own)).collect();
            let nanoseconds: f64 = cells.flat_map(|cell| of_pilot(cell.counters(metric::WALL_NS))).sum();
            Pilot { speedups, seconds: nanoseconds / 1e9 }
        };
        Ok(sample_size::rounds(&Vec::from_iter(heats.iter().map(pilot)), pilot_rounds, precision))
    }

    /// How many times a configuration is counted. A quick comparison of two jitlabs takes its noise floor from side a.
    fn counts_of(&self, configuration: usize) -> u32 {
        let Configuration { name, runner, .. } = &self.configurations[configuration];
        let is_side_b = self.earlier.manifest.ab.iter().flat_map(|ab| &ab.comparisons).any(|each| each.b == *name);
        if self.protocol.quick && is_side_b && self.configurations.iter().all(Configuration::is_jitlab) {
            return 1;
        }
        self.protocol.counted_processes + u32::from(matches!(runner, Runner::Jitlab { rebuilt: Some(_), .. }))
    }

    /// Takes the jobs from the end, where the applications are, so that the longest do not start last.
    fn count(&self) -> Result<()> {
        let jobs_of = |(workload, configuration): (usize, usize)| {
            (0..self.counts_of(configuration)).map(move |process| Job {
                workload,
                configuration,
                instrument: Instrument::Callgrind,
                process,
            })
        };
        let jobs = Vec::from_iter(self.pairs().flat_map(jobs_of).filter(|job| self.is_due(job)));
        let progress = Progress::new(jobs.len());
        let queue = Mutex::new(jobs);
        let work = || {
            std::iter::from_fn(|| locked(&queue).pop()).filter(|job| self.is_due(job)).try_for_each(|job| {
                let _turn = self.take_turn(Instrument::Callgrind, &progress);
                progress.start(format!("counting {}", self.describe(job)));
                self.perform(job, &progress)
            })
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..host::cores()).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
        })
    }

    /// Keeps the other runs on this machine, such as other shards, from working while one of them is timing.
    fn take_turn(&self, instrument: Instrument, progress: &Progress) -> Option<File> {
        let file = File::options().create(true).append(true).open(self.turns).ok()?;
        let is_alone = instrument == Instrument::Clock;
        if let Err(TryLockError::WouldBlock) = if is_alone { file.try_lock() } else { file.try_lock_shared() } {
            progress.show("waiting for another jitlab on this machine".to_owned());
            if is_alone { file.lock() } else { file.lock_shared() }.ok()?;
        }
        Some(file)
    }

    fn describe(&self, job: Job) -> String {
        format!("{} on {}", self.workloads[job.workload].entry.name, self.configurations[job.configuration].name)
    }

    fn measure(&self, job: Job, progress: &Progress) -> Result<Findings> {
        let measurement = Measurement {
            launcher: self.launcher,
            protocol: &self.protocol,
            program: self.workloads[job.workload].program(job.configuration)?,
            configuration: &self.configurations[job.configuration],
            process: job.process,
            is_compared: self.earlier.manifest.ab.is_some(),
        };
        if job.instrument == Instrument::Callgrind {
            let Some(counts) = &self.counts else { return measurement.count() };
            let workload = &self.workloads[job.workload];
            return counts.get_or_count(workload, measurement.configuration, job.process, || measurement.count());
        }
        let (times, found) = self.repeater.least_starved(|| measurement.time())?;
        if times.is_starved() {
            let pair = self.describe(job);
            let warning = format!("warning: this run is disturbed: other work keeps taking the core from {pair}");
            self.warning.call_once(|| progress.say(&warning));
        }
        Ok(found)
    }

    /// A workload's failure is recorded. Only a failure to record is an error.
    fn perform(&self, job: Job, progress: &Progress) -> Result<()> {
        match self.measure(job, progress) {
            Ok(found) => locked(&self.writer).record(job.workload, job.configuration, job.process, found),
            Err(_) if !locked(&self.failed).insert((job.workload, job.configuration)) => Ok(()),
            Err(error) => {
                let reason = printable(&format!("{error:#}"));
                progress.say(&format!("failed: {}: {reason}", self.describe(job)));
                locked(&self.writer).failure(job.workload, job.configuration, &reason)
            }
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no worker panics")
}
