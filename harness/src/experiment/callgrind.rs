//! Callgrind from the outside: its options, and the files that it leaves.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::profile::Profile;
use crate::engine::CompiledRegion;
use crate::phases::Scope;

/// How much longer than a native run a counted one may take.
pub(super) const TIMEOUT_FACTOR: u32 = 50;

/// The events that add up to each of `metric::SIMULATED`.
pub(super) const SIMULATED_EVENTS: [&[&str]; 3] =
    [&["I1mr", "D1mr", "D1mw"], &["ILmr", "DLmr", "DLmw"], &["Bcm", "Bim"]];

/// Valgrind, ready for the program to count and its arguments. Each process leaves a profile in `folder`.
pub(super) fn command(valgrind: &Path, folder: &Path, scope: Scope, simulates: bool) -> Command {
    let mut command = Command::new(valgrind);
    command.args([
        "--tool=callgrind",
        "--quiet",
        // Ignores ~/.valgrindrc and VALGRIND_OPTS.
        "--command-line-only=yes",
        "--vgdb=no",
        // Or the thread that starts the engine may not get to wait for it until some later phase, and be counted there.
        "--fair-sched=yes",
        // Generated code lies in anonymous memory, and may be patched after it has run.
        "--smc-check=all-non-file",
        // An outside command may be a script that starts the real one.
        "--trace-children=yes",
        "--combine-dumps=yes",
        "--compress-pos=no",
        "--separate-recs=1",
    ]);
    command.args((scope == Scope::Quick).then_some("--instr-atstart=no"));
    if simulates {
        // The sizes are fixed, so that all machines give the same counts.
        command.args([
            "--cache-sim=yes",
            "--branch-sim=yes",
            "--I1=32768,8,64",
            "--D1=32768,8,64",
            "--LL=8388608,16,64",
        ]);
    }
    // Valgrind expands `%` in file names.
    command.arg(format!("--callgrind-out-file={}/%p", folder.to_string_lossy().replace('%', "%%")));
    command
}

/// Adds up the profiles in `folder`. The details are those of one phase, or else of all.
pub(super) fn read(folder: &Path, phase: Option<&str>, regions: &[CompiledRegion]) -> Result<Profile> {
    let mut profile = Profile::default();
    for entry in fs::read_dir(folder)? {
        profile.add(BufReader::new(File::open(entry?.path())?), phase, regions)?;
    }
    ensure!(!profile.instructions_by_phase().is_empty(), "Callgrind wrote no profile");
    Ok(profile)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::time::Duration;

    use super::*;
    use crate::engine::Boundary;
    use crate::experiment::child;
    use crate::phases;

    /// Executes two instructions `million` million times, whatever the optimization level.
    #[inline(never)]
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
        let compile = move || phases::jit_compile(on_phase, &mut || spin(1));
        let engine = std::thread::Builder::new().stack_size(1 << 30).spawn(move || {
            within(phases::SETUP, &|| (spin(1), phases::php_compile(on_phase, &mut || spin(4))).1);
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

    fn count(test: &str, scope: Scope, simulates: bool) -> Profile {
        let folder = tempfile::Builder::new().prefix("100%p").tempdir().unwrap();
        let mut command = command(Path::new("valgrind"), folder.path(), scope, simulates);
        command.arg(std::env::current_exe().unwrap()).args(["--ignored", test]);
        child::run(&mut command, Duration::from_secs(3600)).expect("`make test` installs Valgrind");
        read(folder.path(), Some("warm"), &[]).unwrap()
    }

    #[test]
    fn callgrind_counts_each_phase_apart_and_repeats_itself() {
        let in_millions = |profile: &Profile| {
            let counts = profile.instructions_by_phase();
            ["setup", "php_compile", "warmup", "jit_compile", "warm"]
                .map(|phase| (*counts.get(phase).unwrap_or(&0) + 5000) / 10_000)
        };
        let full = count("work_counted_in_full", Scope::All, false);
        assert_eq!(in_millions(&full), [200, 800, 600, 400, 1000]);
        let spin = full.instructions_by_function().into_iter().find(|(name, _)| name.ends_with("::spin"));
        assert_eq!(spin.unwrap().1 / 10_000, 1000);

        let quick = count("work_counted_quickly", Scope::Quick, false);
        assert_eq!(in_millions(&quick), [0, 0, 0, 0, 1000]);
        let simulated = count("work_counted_quickly", Scope::Quick, true);
        assert_eq!(simulated.total(&["Ir"]), quick.total(&["Ir"]));
        assert!(SIMULATED_EVENTS.iter().all(|events| (1..10_000).contains(&simulated.total(events))));
    }
}
