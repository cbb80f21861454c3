//! Callgrind from the outside: its options, and the files that it leaves.

pub(crate) mod profile;
mod split;

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, elf};

use self::profile::Profile;
use crate::engine::CompiledRegion;
use crate::engine::callgrind_marks::Scope;

/// How much longer than a native run a counted one may take.
pub(super) const TIMEOUT_FACTOR: u32 = 50;

/// The events that add up to each of `metric::SIMULATED`.
pub(super) const SIMULATED_EVENTS: [&[&str]; 3] =
    [&["I1mr", "D1mr", "D1mw"], &["ILmr", "DLmr", "DLmw"], &["Bcm", "Bim"]];

/// Above these sizes glibc copies and fills with `rep`, whose every byte Valgrind counts as an instruction.
const NO_REP_STRINGS: &str =
    "glibc.cpu.x86_rep_movsb_threshold=0x10000000000:glibc.cpu.x86_rep_stosb_threshold=0x10000000000";

/// The names under which glibc's `fork` may appear.
const FORK_NAMES: [&str; 3] = ["fork", "fork@*", "__libc_fork"];

/// Whose process is counted.
#[derive(Clone, Copy)]
pub(super) enum Program<'a> {
    Jitlab(&'a Path),
    Outside,
}

/// Valgrind, ready for the program to count and its arguments. Each process leaves a profile in `folder`.
pub(super) fn command(valgrind: &Path, folder: &Path, program: Program, scope: Scope, simulates: bool) -> Command {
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
    match program {
        // Valgrind puts an executable and its memory below 4 GiB, where back ends would fold addresses into
        // instructions as they never can natively. The option moves the memory, and with it whatever the loader maps.
        Program::Jitlab(binary) => {
            if let Some(loader) = loader_of(binary) {
                command.arg("--aspace-minaddr=0x200000000").arg(loader);
            }
        }
        // A forked child starts with its parent's counts, unless a dump has just cleared them.
        Program::Outside => {
            command.args(FORK_NAMES.map(|name| format!("--dump-before={name}")));
        }
    }
    command
}

/// The dynamic loader that an executable names. A script or a static executable has none.
fn loader_of(binary: &Path) -> Option<PathBuf> {
    let file = ReadCache::new(File::open(binary).ok()?);
    let header = elf::FileHeader64::<Endianness>::parse(&file).ok()?;
    let endianness = header.endian().ok()?;
    let segments = header.program_headers(endianness, &file).ok()?;
    let path = segments.iter().find_map(|segment| segment.interpreter(endianness, &file).ok()?)?;
    Some(OsStr::from_bytes(path).into())
}

/// Has glibc copy and fill with loops, whose counts grow evenly with size. Call it once the environment is complete.
pub(super) fn avoid_rep_strings(command: &mut Command) {
    const VARIABLE: &str = "GLIBC_TUNABLES";
    let own = command.get_envs().find(|(name, _)| *name == VARIABLE).and_then(|(_, value)| value.map(OsStr::to_owned));
    let mut tunables = OsString::from(NO_REP_STRINGS);
    if let Some(others) = own.or_else(|| env::var_os(VARIABLE)) {
        tunables.push(":");
        tunables.push(others);
    }
    command.env(VARIABLE, tunables);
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
    use crate::engine::{Boundary, callgrind_marks};
    use crate::measure::process::child;

    /// Executes two instructions `million` million times, whatever the optimization level.
    #[inline(never)]
    fn spin(million: u64) {
        // SAFETY: the loop touches only its own register and the flags.
        unsafe { std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) black_box(million * 1_000_000) => _) };
    }

    /// Stands in for the engine: raises its phases, on a thread with a large stack.
    fn known_work(scope: Scope) {
        let on_phase = callgrind_marks::observer(Some(scope));
        let within = move |phase, work: &dyn Fn()| {
            on_phase(phase, Boundary::Begin);
            work();
            on_phase(phase, Boundary::End);
        };
        let compile = move || callgrind_marks::jit_compile(on_phase, &mut || spin(1));
        let engine = std::thread::Builder::new().stack_size(1 << 30).spawn(move || {
            within(callgrind_marks::SETUP, &|| (spin(1), callgrind_marks::php_compile(on_phase, &mut || spin(4))).1);
            within(callgrind_marks::WARMUP, &|| (spin(3), compile()).1);
            within(callgrind_marks::WARM, &|| (spin(2), compile(), spin(3)).2);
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

    #[test]
    #[ignore = "another test runs it under Callgrind"]
    fn work_before_a_fork() {
        spin(50);
        // SAFETY: the child makes only the system call that ends it.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(0),
                child => libc::waitpid(child, std::ptr::null_mut(), 0),
            };
        }
    }

    #[test]
    #[ignore = "another test runs it under Callgrind"]
    fn work_that_copies_and_fills() {
        let (source, mut target) = (vec![1_u8; 100_000], vec![0_u8; 100_000]);
        let on_phase = callgrind_marks::observer(Some(Scope::All));
        on_phase(callgrind_marks::WARM, Boundary::Begin);
        target.copy_from_slice(black_box(&source));
        black_box(&mut target).fill(2);
        on_phase(callgrind_marks::WARM, Boundary::End);
    }

    fn profile(test: &str, program: Program, scope: Scope, simulates: bool) -> Profile {
        let folder = tempfile::Builder::new().prefix("100%p").tempdir().unwrap();
        let mut command = command(Path::new("valgrind"), folder.path(), program, scope, simulates);
        avoid_rep_strings(command.arg(env::current_exe().unwrap()).args(["--ignored", test]));
        child::run(&mut command, Duration::from_secs(3600)).expect("`make test` installs Valgrind");
        read(folder.path(), Some("warm"), &[]).unwrap()
    }

    fn count(test: &str, scope: Scope, simulates: bool) -> Profile {
        profile(test, Program::Jitlab(&env::current_exe().unwrap()), scope, simulates)
    }

    #[test]
    fn what_was_done_before_a_fork_is_counted_once() {
        let profile = profile("work_before_a_fork", Program::Outside, Scope::All, false);
        let millions = profile.instructions_by_phase().values().sum::<u64>() / 1_000_000;
        assert!((100..150).contains(&millions), "{millions} million");
    }

    #[test]
    fn a_byte_that_is_copied_or_filled_is_not_an_instruction() {
        let instructions = count("work_that_copies_and_fills", Scope::All, false).total(&["Ir"]);
        assert!((1000..60_000).contains(&instructions), "{instructions}");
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
