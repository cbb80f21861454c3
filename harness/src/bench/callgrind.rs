//! Callgrind from the outside: its options, and the counts by phase in the profile that it writes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::phases;

/// How much longer than a native run a counted one may take.
pub(super) const TIMEOUT_FACTOR: u32 = 50;

/// Instructions by phase.
pub(super) type Counts = BTreeMap<String, u64>;

/// Valgrind, ready for the program to count and its arguments.
pub(super) fn command(valgrind: &Path, profile: &Path) -> Command {
    let mut command = Command::new(valgrind);
    command.args([
        "--tool=callgrind",
        "--quiet",
        // Ignores ~/.valgrindrc and VALGRIND_OPTS.
        "--command-line-only=yes",
        "--vgdb=no",
        // Generated code lies in anonymous memory, and may be patched after it has run.
        "--smc-check=all-non-file",
        "--combine-dumps=yes",
    ]);
    // Valgrind expands `%` in file names.
    command.arg(format!("--callgrind-out-file={}", profile.to_string_lossy().replace('%', "%%")));
    command
}

pub(super) fn read(profile: &Path) -> Result<Counts> {
    let file = File::open(profile).context("Callgrind wrote no profile")?;
    parse(BufReader::new(file))
}

/// Adds up each dump's `totals:` under the label of the request that caused it. A dump's `summary:` is not used,
/// because switching instrumentation resets the counter behind it.
fn parse(profile: impl BufRead) -> Result<Counts> {
    let mut counts = Counts::new();
    let mut label = None;
    let mut terminated = false;
    for line in profile.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        if let Some(trigger) = line.strip_prefix("desc: Trigger: ") {
            terminated = trigger == "Program termination";
            let requested = trigger.strip_prefix("Client Request: ");
            label = Some(requested.map_or_else(|| phases::OUTSIDE.to_string_lossy().into_owned(), str::to_owned));
        } else if let Some(totals) = line.strip_prefix("totals:") {
            let instructions: u64 = totals.trim().parse().with_context(|| format!("Callgrind wrote `{line}`"))?;
            *counts.entry(label.take().context("Callgrind wrote totals outside a dump")?).or_default() += instructions;
        }
    }
    ensure!(terminated && label.is_none(), "Callgrind's profile is cut short");
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::time::Duration;

    use super::*;
    use crate::bench::child;
    use crate::engine::{Boundary, Phase};
    use crate::phases::Scope;

    const PROFILE: &str = "part: 1\ndesc: Trigger: Client Request: warm\nsummary: 1\ntotals: 40\n\
                           part: 2\ndesc: Trigger: Client Request: jit_compile\ntotals: 7\n\
                           part: 3\ndesc: Trigger: Client Request: warm\ntotals: 2\n\
                           part: 4\ndesc: Trigger: Program termination\ntotals: 5\n";

    #[test]
    fn dumps_with_one_label_add_up() {
        let expected = [("jit_compile", 7), ("startup", 5), ("warm", 42)].map(|(name, n)| (name.to_owned(), n));
        assert_eq!(parse(PROFILE.as_bytes()).unwrap(), Counts::from(expected));
    }

    #[test]
    fn a_profile_that_is_cut_short_gives_no_counts() {
        for end in ["part: 4", "totals: 5"] {
            let cut = &PROFILE[..PROFILE.find(end).unwrap()];
            assert_eq!(parse(cut.as_bytes()).unwrap_err().to_string(), "Callgrind's profile is cut short");
        }
    }

    /// Executes two instructions `million` million times, whatever the optimization level.
    fn spin(million: u64) {
        // SAFETY: the loop touches only its own register and the flags.
        unsafe { std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) black_box(million * 1_000_000) => _) };
    }

    /// Stands in for the engine: raises its phases, on a thread with a large stack.
    fn known_work(scope: Scope) {
        let on_phase = phases::observer(Some(scope));
        let within = move |phase, work: &dyn Fn()| {
            on_phase(phase, Boundary::Begin);
            work();
            on_phase(phase, Boundary::End);
        };
        let compile = move || within(Phase::JitCompile, &|| spin(1));
        let engine = std::thread::Builder::new().stack_size(1 << 30).spawn(move || {
            within(phases::SETUP, &|| spin(1));
            within(phases::WARMUP, &|| (spin(3), compile()).1);
            within(phases::WARM, &|| (spin(2), compile(), spin(3)).2);
        });
        engine.unwrap().join().unwrap();
    }

    #[test]
    #[ignore = "another test runs it under Callgrind"]
    fn work_counted_in_full() {
        known_work(Scope::All);
    }

    #[test]
    #[ignore = "another test runs it under Callgrind"]
    fn work_counted_quickly() {
        known_work(Scope::Quick);
    }

    fn count(test: &str) -> Counts {
        let folder = tempfile::Builder::new().prefix("100%p").tempdir().unwrap();
        let profile = folder.path().join("profile");
        let mut command = command(Path::new("valgrind"), &profile);
        command.arg(std::env::current_exe().unwrap()).args(["--ignored", test]);
        child::run(&mut command, Duration::from_secs(3600)).expect("`make test` installs Valgrind");
        read(&profile).unwrap()
    }

    #[test]
    fn callgrind_counts_each_phase_apart_and_repeats_itself() {
        let in_millions = |counts: &Counts, phase| counts.get(phase).map(|count| (*count as f64 / 1e4).round() / 100.0);
        let phases = ["setup", "warmup", "jit_compile", "warm"];

        let full = count("work_counted_in_full");
        assert_eq!(phases.map(|phase| in_millions(&full, phase)), [Some(2.0), Some(6.0), Some(4.0), Some(10.0)]);
        let quick = count("work_counted_quickly");
        assert_eq!(phases.map(|phase| in_millions(&quick, phase)), [Some(2.0), None, None, Some(10.0)]);
        assert_eq!(count("work_counted_quickly")["warm"], quick["warm"]);
    }
}
