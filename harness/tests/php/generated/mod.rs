//! Random programs print the same on every engine: values, warnings, the order of destructors, and the memory that they
//! leave behind.
//!
//! `JITLAB_SEEDS=100..2000 cargo test --release --test php generated` tries other seeds.

mod generator;

use std::fs;
use std::ops::Range;
use std::path::Path;

use crate::engines::{EAGER, HASTY, REFERENCE, STUBBORN, assert_prints, output_of};

fn seeds(quick: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("JITLAB_SEEDS") else { return quick };
    let bounds = range.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    bounds.expect("JITLAB_SEEDS is a range, such as 100..2000")
}

/// The program of a seed that fails stays where the message says.
fn compare(backend: &str, manners: &[&str], quick: Range<u64>) {
    for seed in seeds(quick) {
        let script = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{backend}-{seed}.php"));
        fs::write(&script, generator::program(seed)).unwrap();
        let expected = output_of(&script, REFERENCE);
        for manner in manners {
            assert_prints(&script, &format!("--backend {backend} {manner}"), &expected);
        }
        fs::remove_file(script).unwrap();
    }
}

#[test]
fn the_optimizer_changes_nothing() {
    compare("interp", &[""], 0..60);
}

#[test]
fn template_agrees_with_the_interpreter() {
    compare("template", &[EAGER, HASTY, STUBBORN], 100..120);
}

#[test]
fn cranelift_agrees_with_the_interpreter() {
    compare("cranelift", &[EAGER, HASTY, STUBBORN], 200..202);
}

#[cfg(feature = "llvm")]
#[test]
fn llvm_agrees_with_the_interpreter() {
    compare("llvm", &[EAGER, HASTY, STUBBORN], 300..302);
}

#[test]
fn ir_agrees_with_the_interpreter() {
    compare("ir", &[EAGER, HASTY, STUBBORN], 400..410);
}
