//! The order of a run's measurements. Timed processes run alone, with the configurations taking turns so that a
//! drifting machine favours none. Counted ones come after and in parallel, since counts do not depend on load.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};
use std::thread;

use anyhow::{Result, anyhow};

use super::configuration::Configuration;
use super::host;
use super::launch::Launcher;
use super::measure::Measurement;
use super::progress::Progress;
use super::workload::Workload;
use crate::results::{Protocol, Writer};
use crate::text::printable;

#[derive(Clone, Copy)]
enum Instrument {
    Clock,
    Callgrind,
}

#[derive(Clone, Copy)]
struct Job<'a> {
    workload: &'a Workload,
    configuration: &'a Configuration,
    instrument: Instrument,
    process: u32,
}

struct Session<'a> {
    launcher: &'a Launcher,
    protocol: &'a Protocol,
    progress: Progress,
    writer: Mutex<Writer>,
    /// Pairs of workload and configuration, which are not run again.
    failed: Mutex<HashSet<(&'a str, &'a str)>>,
}

/// Makes every measurement, and tells how many pairs of workload and configuration failed.
pub(super) fn run(
    launcher: &Launcher,
    protocol: &Protocol,
    workloads: &[Workload],
    configurations: &[Configuration],
    writer: Writer,
) -> Result<usize> {
    let jobs = |instrument, processes| {
        let mut jobs = Vec::new();
        for workload in workloads {
            for process in 0..processes {
                jobs.extend(configurations.iter().map(|configuration| Job {
                    workload,
                    configuration,
                    instrument,
                    process,
                }));
            }
        }
        jobs
    };
    let timed = jobs(Instrument::Clock, if protocol.has_timed_runs() { protocol.timed_processes } else { 0 });
    let counted = jobs(Instrument::Callgrind, protocol.has_counted_runs().into());

    let progress = Progress::new(timed.len() + counted.len());
    let session = Session { launcher, protocol, progress, writer: Mutex::new(writer), failed: Mutex::default() };
    timed.into_iter().try_for_each(|job| session.perform(job))?;
    session.perform_in_parallel(counted)?;
    Ok(locked(&session.failed).len())
}

impl<'a> Session<'a> {
    /// Takes the jobs from the end, where the applications are, so that the longest do not start last.
    fn perform_in_parallel(&self, jobs: Vec<Job<'a>>) -> Result<()> {
        let queue = Mutex::new(jobs);
        let work = || std::iter::from_fn(|| locked(&queue).pop()).try_for_each(|job| self.perform(job));
        thread::scope(|scope| {
            let workers: Vec<_> = (0..host::cores()).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
        })
    }

    /// A workload's failure is recorded. Only a failure to record is an error.
    fn perform(&self, job: Job<'a>) -> Result<()> {
        let pair @ (workload, configuration) = (job.workload.name.as_str(), job.configuration.name.as_str());
        if locked(&self.failed).contains(&pair) {
            self.progress.skip();
            return Ok(());
        }
        let (verb, measure): (_, fn(&_) -> _) = match job.instrument {
            Instrument::Clock => ("timing", Measurement::time),
            Instrument::Callgrind => ("counting", Measurement::count),
        };
        self.progress.start(format!("{verb} {workload} on {configuration}"));
        let (launcher, protocol, runner) = (self.launcher, self.protocol, &job.configuration.runner);
        let samples = match &job.workload.program {
            Ok(program) => measure(&Measurement { launcher, protocol, program, runner }),
            Err(error) => Err(anyhow!("{error:#}")),
        };
        match samples {
            Ok(samples) => locked(&self.writer).samples(workload, configuration, job.process, &samples),
            Err(error) => {
                let reason = printable(&format!("{error:#}"));
                self.progress.say(&format!("failed: {workload} on {configuration}: {reason}"));
                locked(&self.failed).insert(pair);
                locked(&self.writer).failure(workload, configuration, &reason)
            }
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no worker panics")
}
