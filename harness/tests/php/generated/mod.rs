//! Random programs print the same on every engine: values, warnings, the order of destructors, and the memory that they
//! leave behind.
//!
//! `JITLAB_SEEDS=100..2000` tries other seeds, as `make fuzz` does. The oracle is the interpreter with no passes and no fast
//! paths, and is itself compared with stock PHP if that is at hand.

mod generator;
mod shrink;
mod stock_php;

use std::fs;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use jitlab_machine::conformance::seeds;

use crate::engines::{BACK_ENDS, EAGER, HASTY, INTERPRETER, Outcome, REFERENCE, STUBBORN, TRACING, TWO_TIERS, jitlab};

/// A line that has been taken out may have been what ended a loop.
const TIME_LIMIT: &str = "-d max_execution_time=5";

const UNOPTIMIZED: &str = "--backend interp --passes none";

struct Program {
    script: PathBuf,
    seed: u64,
}

/// What one run gave.
struct Run {
    /// Its status and all that it printed.
    text: String,
    stats: serde_json::Value,
}

/// Stands for stock PHP where engine flags are expected.
const STOCK_PHP: &str = "php";

fn run(script: &Path, flags: &str) -> Run {
    if flags.starts_with(STOCK_PHP) {
        let mut php = stock_php::command().expect("it is asked for only if it is at hand");
        return Run::new(Outcome::of(php.args(flags.split_whitespace().skip(1)).arg(script)), Default::default());
    }
    let stats = script.with_extension("json");
    let outcome = Outcome::of(jitlab(&format!("run {flags} --stats")).arg(&stats).arg(script));
    let counters = serde_json::from_slice(&fs::read(&stats).unwrap()).unwrap_or_default();
    fs::remove_file(stats).unwrap();
    Run::new(outcome, counters)
}

impl Run {
    fn new(outcome: Outcome, stats: serde_json::Value) -> Self {
        Self { text: format!("{:?} {} {}", outcome.status, outcome.stderr, outcome.stdout), stats }
    }

    fn count(&self, name: &str) -> u64 {
        self.stats[name].as_u64().unwrap_or(0)
    }

    /// Folding makes literals, which retain memory, so that is compared only under the same passes.
    fn agrees_with(&self, other: &Self, has_same_passes: bool) -> bool {
        let [own, other] = [self, other].map(|run| match run.text.rsplit_once("retained ") {
            Some((rest, _)) if !has_same_passes => rest,
            _ => &run.text,
        });
        own == other
    }
}

impl Program {
    /// Gives the run with `flags`. If that differs from the one with `right`, the program is shrunk and left on disk.
    fn compare(&self, flags: &str, right: &str, expected: &Run) -> Run {
        let has_same_passes = !flags.contains(INTERPRETER);
        let actual = run(&self.script, flags);
        if actual.agrees_with(expected, has_same_passes) {
            return actual;
        }
        let shrunk = self.script.with_extension("shrunk.php");
        let still_differs = |text: &str| {
            fs::write(&shrunk, text).unwrap();
            let expected = run(&shrunk, &format!("{right} {TIME_LIMIT}"));
            expected.text.starts_with("Some(0)") && !run(&shrunk, flags).agrees_with(&expected, has_same_passes)
        };
        let text = shrink::shrink(&fs::read_to_string(&self.script).unwrap(), still_differs);
        fs::write(&shrunk, &text).unwrap();
        panic!("seed {} differs from `{right}`. Try `jitlab bisect {flags} {}`:\n{text}", self.seed, shrunk.display());
    }

    /// The interpreter's runs with no passes and with the default ones, both checked against the oracle.
    fn interpret(&self) -> [Run; 2] {
        let oracle = match stock_php::command() {
            Some(_) => self.compare(REFERENCE, STOCK_PHP, &run(&self.script, STOCK_PHP)),
            None => run(&self.script, REFERENCE),
        };
        assert!(oracle.text.starts_with("Some(0)"), "{} does not end well: {}", self.script.display(), oracle.text);
        [UNOPTIMIZED, INTERPRETER].map(|flags| self.compare(flags, REFERENCE, &oracle))
    }

    fn compile(&self, backend: &str, manner: &str, [plain, optimized]: &[Run; 2]) -> Run {
        let flags = format!("--backend {backend} {manner}");
        let (right, expected) = if manner == STUBBORN { (UNOPTIMIZED, plain) } else { (INTERPRETER, optimized) };
        let actual = self.compare(&flags, right, expected);
        assert!(actual.count("regions_compiled") > 0, "{} did not get hot with {flags}", self.script.display());
        actual
    }
}

fn for_each_program(name: &str, quick: Range<u64>, check: impl Fn(&Program) + Sync) {
    let seeds = Mutex::new(seeds(quick));
    let work = || {
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            let script = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{seed}.php"));
            fs::write(&script, generator::program(seed)).unwrap();
            if let Err(failure) = catch_unwind(AssertUnwindSafe(|| check(&Program { script: script.clone(), seed }))) {
                // The other threads would otherwise go on for hours.
                *seeds.lock().unwrap() = 0..0;
                resume_unwind(failure);
            }
            fs::remove_file(script).unwrap();
        }
    };
    let cores = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
}

#[test]
fn the_optimizer_changes_nothing() {
    for_each_program("interp", 0..60, |program| drop(program.interpret()));
}

#[test]
fn random_pipelines_change_nothing() {
    for_each_program("passes", 500..520, |program| {
        let flags = format!("{INTERPRETER} --passes {}", crate::pipelines::random_pipeline(program.seed));
        program.compare(&flags, REFERENCE, &run(&program.script, REFERENCE));
    });
}

/// Each program runs on one back end after another, in a manner that its seed chooses for each.
///
/// `JITLAB_BACK_ENDS=template,ir` leaves out the others, which take far longer to compile.
fn compare(backends: &[&str], quick: Range<u64>) {
    let stressed = format!("{HASTY} --set guard-stress=7");
    let manners = [HASTY, TRACING, STUBBORN, EAGER, &stressed];
    let [programs, exited] = [const { AtomicUsize::new(0) }; 2];
    for_each_program(&backends.join("-"), quick, |program| {
        let interpreted = program.interpret();
        let manner = |place: usize| manners[(program.seed as usize + place) % manners.len()];
        let runs = backends.iter().enumerate().map(|(place, it)| program.compile(it, manner(place), &interpreted));
        exited.fetch_add((runs.map(|run| run.count("side_exits")).sum::<u64>() > 0).into(), Relaxed);
        programs.fetch_add(1, Relaxed);
    });
    let [programs, exited] = [programs, exited].map(AtomicUsize::into_inner);
    println!("On {backends:?}, all {programs} programs reached compiled code, and {exited} took an exit.");
    assert!(exited * 2 >= programs, "too few programs change once they are compiled");
}

#[test]
fn every_back_end_agrees_with_the_interpreter() {
    let chosen = std::env::var("JITLAB_BACK_ENDS").unwrap_or_else(|_| BACK_ENDS.join(","));
    compare(&Vec::from_iter(chosen.split(',')), 200..205);
}

/// Code must reach the second tier, and then meet what it did not expect.
#[test]
fn the_default_engine_agrees_in_both_modes_and_under_stress() {
    let [programs, promoted, exited] = [const { AtomicUsize::new(0) }; 3];
    for_each_program("default", 600..616, |program| {
        let interpreted = program.interpret();
        // With a higher threshold some regions stay in the first tier, and frames pass between the two.
        let promotion = format!("--set promotion-threshold={}", [1, 2, 4, 9][program.seed as usize % 4]);
        let stress = format!("--set guard-stress={}", program.seed % 1000 + 1);
        let mut runs = Vec::new();
        for mode in [HASTY, TRACING] {
            for manner in [format!("{mode} {promotion}"), format!("{mode} {promotion} {stress}")] {
                runs.push(program.compile(TWO_TIERS, &manner, &interpreted));
            }
        }
        let unstressed = || runs.iter().step_by(2);
        programs.fetch_add(1, Relaxed);
        promoted.fetch_add(unstressed().any(|run| run.count("second_tier_regions") > 0).into(), Relaxed);
        exited.fetch_add(unstressed().any(|run| run.count("second_tier_exits") > 0).into(), Relaxed);
    });
    let [programs, promoted, exited] = [programs, promoted, exited].map(AtomicUsize::into_inner);
    let oracle = if stock_php::command().is_some() { "stock PHP" } else { "the oracle" };
    println!("{programs} programs agree with {oracle}. {promoted} reached the second tier, and {exited} left it.");
    assert!(exited * 10 >= programs * 9, "too few programs change once they are in the second tier");
}

#[test]
fn block_versions_and_the_compiler_thread_change_nothing() {
    let backends = ["ir", TWO_TIERS].map(|name| format!("{name} {}", crate::engines::VERSIONS_AND_THREAD));
    compare(&backends.each_ref().map(String::as_str), 700..710);
}

#[test]
fn template_agrees_with_the_interpreter() {
    compare(&["template"; 3], 100..120);
}

#[test]
fn ir_agrees_with_the_interpreter() {
    compare(&["ir"; 2], 400..415);
}
