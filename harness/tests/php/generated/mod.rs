//! Random programs print the same on every engine: values, warnings, the order of destructors, and the memory that they
//! leave behind.
//!
//! `JITLAB_SEEDS=100..2000 cargo test --release --test php generated` tries other seeds.

mod generator;

use std::fs;
use std::ops::Range;
use std::path::Path;

use crate::engines::{EAGER, HASTY, INTERPRETER, REFERENCE, STUBBORN, assert_prints, output_of};

fn seeds(quick: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("JITLAB_SEEDS") else { return quick };
    let bounds = range.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    bounds.expect("JITLAB_SEEDS is a range, such as 100..2000")
}

/// The program of a seed that fails stays where the message says.
fn for_each_program(name: &str, quick: Range<u64>, check: impl Fn(&Path)) {
    for seed in seeds(quick) {
        let script = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{seed}.php"));
        fs::write(&script, generator::program(seed)).unwrap();
        check(&script);
        fs::remove_file(script).unwrap();
    }
}

/// The part of the output that no pipeline may change, and all of it. Folding makes literals, which retain memory.
fn printed(script: &Path, flags: &str) -> (String, String) {
    let output = output_of(script, flags);
    (output.rsplit_once("retained ").unwrap().0.to_owned(), output)
}

/// The output with no passes, and with the default ones.
fn interpret(script: &Path) -> [String; 2] {
    let [plain, optimized] = [REFERENCE, INTERPRETER].map(|flags| printed(script, flags));
    assert!(plain.0 == optimized.0, "the optimizer changes what {} prints", script.display());
    [plain.1, optimized.1]
}

fn compare(backend: &str, quick: Range<u64>) {
    for_each_program(backend, quick, |script| {
        let [plain, optimized] = interpret(script);
        for (manner, expected) in [(EAGER, &optimized), (HASTY, &optimized), (STUBBORN, &plain)] {
            assert_prints(script, &format!("--backend {backend} {manner}"), expected);
        }
    });
}

#[test]
fn the_optimizer_changes_nothing() {
    for_each_program("interp", 0..60, |script| drop(interpret(script)));
}

#[test]
fn random_pipelines_change_nothing() {
    let seed = std::cell::Cell::new(0);
    for_each_program("passes", 500..520, |script| {
        let passes = crate::pipelines::random_pipeline(seed.replace(seed.get() + 1));
        let [plain, optimized] =
            [REFERENCE, &format!("{INTERPRETER} --passes {passes}")].map(|flags| printed(script, flags).0);
        assert!(plain == optimized, "--passes {passes} changes what {} prints", script.display());
    });
}

#[test]
fn template_agrees_with_the_interpreter() {
    compare("template", 100..120);
}

#[test]
fn cranelift_agrees_with_the_interpreter() {
    compare("cranelift", 200..202);
}

#[cfg(feature = "llvm")]
#[test]
fn llvm_agrees_with_the_interpreter() {
    compare("llvm", 300..302);
}

#[test]
fn ir_agrees_with_the_interpreter() {
    compare("ir", 400..410);
}
