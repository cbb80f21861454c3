//! Tells whether other work kept a timed process from its core, and runs such a process again.
//!
//! Wall time less processor time cannot tell, because a workload may sleep or wait for a disk. So the measure is the
//! time that the kernel kept the process ready to run, and not running.

use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::Result;

/// A process is starved if it waited for more than this share of its time.
const TOLERATED_SHARE: f64 = 0.05;
/// An idle machine's own housekeeping can hold up even the shortest process for nearly this long.
const TOLERATED_WAIT: Duration = Duration::from_millis(2);
/// A busy process that takes the core keeps it for at least about this long.
const SHORTEST_TIME_SLICE: Duration = Duration::from_millis(1);

const MOST_REPEATS: u32 = 2;
/// After so many processes in a row have stayed starved, repeating would only make a lost run longer.
const MOST_FAILURES_IN_A_ROW: u32 = 3;

/// The kernel's record of a process's first thread.
#[derive(Clone, Copy, Debug)]
pub(super) struct MainThread {
    running: Duration,
    waiting: Duration,
}

impl MainThread {
    /// Of a process that has not been reaped. Not every kernel keeps it.
    pub(crate) fn of(pid: u32) -> Option<Self> {
        let text = fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?;
        let mut durations = text.split(' ').map_while(|word| word.parse().ok()).map(Duration::from_nanos);
        Some(Self { running: durations.next()?, waiting: durations.next()? })
    }
}

/// How a process, with its threads and the children that it waited for, spent its time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Times {
    pub(crate) wall: Duration,
    pub(crate) cpu: Duration,
    pub(super) involuntary_switches: u32,
    pub(super) main_thread: Option<MainThread>,
}

impl Times {
    /// How long other work kept a pinned process from its core.
    pub(crate) fn waiting(&self) -> Duration {
        let ready = match self.main_thread {
            Some(main) if main.running >= self.cpu / 2 => main.waiting,
            // Other threads or children did the work, and only their switches are known.
            _ => SHORTEST_TIME_SLICE * self.involuntary_switches,
        };
        // Its own threads also wait for each other, but the core is then working for it.
        ready.min(self.wall.saturating_sub(self.cpu))
    }

    pub(crate) fn is_starved(&self) -> bool {
        self.waiting() > TOLERATED_WAIT.max(self.wall.mul_f64(TOLERATED_SHARE))
    }
}

/// Repeats the starved processes of one run.
#[derive(Default)]
pub(crate) struct Repeater {
    failures_in_a_row: AtomicU32,
}

impl Repeater {
    /// The first attempt that was not starved, or else the one that waited least.
    pub(crate) fn least_starved<T>(&self, mut attempt: impl FnMut() -> Result<(Times, T)>) -> Result<(Times, T)> {
        let is_hopeless = self.failures_in_a_row.load(Ordering::Relaxed) >= MOST_FAILURES_IN_A_ROW;
        let mut repeats_left = if is_hopeless { 0 } else { MOST_REPEATS };
        let mut best = attempt()?;
        while best.0.is_starved() && repeats_left > 0 {
            repeats_left -= 1;
            let next = attempt()?;
            if !next.0.is_starved() || next.0.waiting() < best.0.waiting() {
                best = next;
            }
        }
        if best.0.is_starved() {
            self.failures_in_a_row.fetch_add(1, Ordering::Relaxed);
        } else {
            self.failures_in_a_row.store(0, Ordering::Relaxed);
        }
        Ok(best)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All in milliseconds. `main` is how long the first thread ran and waited.
    fn times(wall: u64, cpu: u64, involuntary_switches: u32, main: Option<[u64; 2]>) -> Times {
        let main = main.map(|both| both.map(Duration::from_millis));
        Times {
            wall: Duration::from_millis(wall),
            cpu: Duration::from_millis(cpu),
            involuntary_switches,
            main_thread: main.map(|[running, waiting]| MainThread { running, waiting }),
        }
    }

    #[test]
    fn only_a_process_that_others_kept_from_its_core_is_starved() {
        let cases = [
            ("alone", times(100, 99, 3, Some([99, 1])), false),
            ("beside a busy loop", times(200, 100, 30, Some([100, 100])), true),
            ("asleep", times(1000, 10, 1, Some([10, 3])), false),
            ("very short", times(4, 2, 1, Some([2, 1])), false),
            ("with two busy threads", times(200, 199, 60, Some([100, 100])), false),
            ("behind a shell script, alone", times(100, 99, 20, Some([1, 0])), false),
            ("behind a shell script, beside a busy loop", times(200, 100, 30, Some([1, 0])), true),
            ("asleep, on a kernel that keeps no record", times(1000, 10, 2, None), false),
            ("beside a busy loop, on that kernel", times(200, 100, 30, None), true),
        ];
        for (case, times, is_starved) in cases {
            assert_eq!(times.is_starved(), is_starved, "{case}");
        }
    }

    /// Each attempt works for 100 ms, and waits for the next of `waits`. Gives the wait kept and the attempts made.
    fn repeated(repeater: &Repeater, waits: &[u64]) -> (u64, usize) {
        let mut attempts = 0;
        let attempt = || {
            let wait = waits[attempts];
            attempts += 1;
            Ok((times(100 + wait, 100, 0, Some([100, wait])), wait))
        };
        let (_, kept) = repeater.least_starved(attempt).unwrap();
        (kept, attempts)
    }

    #[test]
    fn a_starved_process_is_repeated_twice_at_most() {
        let repeater = Repeater::default();
        assert_eq!(repeated(&repeater, &[1]), (1, 1));
        assert_eq!(repeated(&repeater, &[90, 2]), (2, 2));
        assert_eq!(repeated(&repeater, &[90, 40, 70]), (40, 3));
    }

    #[test]
    fn nothing_is_repeated_while_the_machine_stays_busy() {
        let repeater = Repeater::default();
        let attempts = [90, 90, 90, 90, 0, 90].map(|wait| repeated(&repeater, &[wait; 3]).1);
        assert_eq!(attempts, [3, 3, 3, 1, 1, 3]);
    }
}
