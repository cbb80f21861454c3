//! The ways to run a script, and what one run gave.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

/// What runs when no back end is named.
pub const TWO_TIERS: &str = "template+ir";

/// Every value of `--backend` that compiles.
pub const BACK_ENDS: &[&str] = &[
    TWO_TIERS,
    "template",
    "cranelift",
    #[cfg(feature = "llvm")]
    "llvm",
    "ir",
];

/// The engine with the least in it, which the others must agree with.
pub const REFERENCE: &str = "--backend interp --passes none --set fast-paths=off";
pub const INTERPRETER: &str = "--backend interp";

/// Compiles with no profile.
pub const EAGER: &str = "--eager --set promotion-threshold=3";
/// Compiles on a thin profile, inlines much, and compiles again when a guess is wrong.
pub const HASTY: &str = "--set call-threshold=3 --set loop-threshold=4 --set promotion-threshold=2 \
                         --set exit-threshold=2 --set inline-size=300";
/// Keeps its first guesses, so that their exits are taken again and again.
pub const STUBBORN: &str = "--passes none --set call-threshold=2 --set loop-threshold=2 --set promotion-threshold=2 \
                            --set exit-threshold=1000 --set inline-size=300";

/// Records traces after a few turns.
pub const TRACING: &str =
    "--mode tracing --set call-threshold=3 --set loop-threshold=4 --set promotion-threshold=2 --set exit-threshold=2";
/// Adds block versions and the compiler thread to any of those. Code is installed a few turns late.
pub const VERSIONS_AND_THREAD: &str = "--set block-versions=4 --set compile-thread=lockstep --set lockstep-turns=3";
/// Makes guards fail at random, and checks the optimizer's claims in compiled code.
pub const STRESSED: &str = "--set guard-stress=7 --verify-types";

/// The flags of each back end in each of `manners`.
pub fn compilers(manners: &[&str]) -> Vec<String> {
    BACK_ENDS.iter().flat_map(|name| manners.iter().map(move |manner| format!("--backend {name} {manner}"))).collect()
}

/// `JITLAB_BINARY` names another, such as a release build for a long run.
pub fn binary() -> String {
    std::env::var("JITLAB_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_jitlab").to_owned())
}

/// A new folder with these files in it.
pub fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

pub fn jitlab(words: &str) -> Command {
    let mut command = Command::new(binary());
    command.args(words.split_whitespace());
    command
}

pub struct Outcome {
    /// Nothing if a signal ended the process.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

/// One counter of a file that `--stats` wrote.
pub fn counter(stats: &Path, name: &str) -> u64 {
    serde_json::from_slice::<serde_json::Value>(&fs::read(stats).unwrap()).unwrap()[name].as_u64().unwrap()
}

fn output_and_regions(script: &Path, flags: &str) -> (String, u64) {
    let stats = tempfile::NamedTempFile::new().unwrap();
    let run = Outcome::of(jitlab("run").args(flags.split_whitespace()).arg("--stats").arg(stats.path()).arg(script));
    let command = format!("jitlab run {flags} {}", script.display());
    assert_eq!(
        (run.status, run.stderr.as_str()),
        (Some(0), ""),
        "`{command}` ended after {:?}",
        run.stdout.lines().last()
    );
    assert_eq!(counter(stats.path(), "regions_failed"), 0, "`{command}` failed to compile a region");
    (run.stdout, counter(stats.path(), "regions_compiled"))
}

/// Gives the output of a script that must end normally. A back end must have compiled something, and never failed.
pub fn output_of(script: &Path, flags: &str) -> String {
    let (output, regions) = output_and_regions(script, flags);
    assert_eq!(regions > 0, !flags.contains(INTERPRETER), "whether {} compiled with `{flags}`", script.display());
    output
}

pub fn assert_prints(script: &Path, flags: &str, expected: &str) {
    assert_same_lines(&output_of(script, flags), expected, script, flags);
}

/// As [`assert_prints`], for a script that need not get hot.
pub fn assert_prints_hot_or_cold(script: &Path, flags: &str, expected: &str) {
    assert_same_lines(&output_and_regions(script, flags).0, expected, script, flags);
}

/// Names the first line that differs.
fn assert_same_lines(actual: &str, expected: &str, script: &Path, flags: &str) {
    let command = format!("jitlab run {flags} {}", script.display());
    for (number, (actual, expected)) in (1..).zip(actual.lines().zip(expected.lines())) {
        assert_eq!(actual, expected, "line {number} of `{command}`");
    }
    assert_eq!(actual, expected, "the end of `{command}`");
}
