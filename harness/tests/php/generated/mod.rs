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

/// The output with no passes, and with the default ones. Folding makes literals, so they retain different amounts.
fn interpret(script: &Path) -> [String; 2] {
    let outputs = [REFERENCE, INTERPRETER].map(|flags| output_of(script, flags));
    let [plain, optimized] = outputs.each_ref().map(|output| output.rsplit_once("retained ").unwrap().0);
    assert!(plain == optimized, "the optimizer changes what {} prints", script.display());
    outputs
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
