//! Any list of passes, over bytecode or over HIR, keeps the output of every hazard.
//!
//! `JITLAB_PIPELINES=200 cargo test --release -p jitlab --test php pipelines::` tries that many lists.

use std::fs;

use jitlab_optimizer::Pipeline;

use crate::engines::{BACK_ENDS, INTERPRETER, assert_prints};
use crate::programs::folder;

const QUICK: u64 = 3;

/// Half of them end in `facts`, since wrong facts show only when something relies on them.
pub fn random_pipeline(seed: u64) -> String {
    let (mut random, names) =
        (fastrand::Rng::with_seed(seed), Vec::from_iter(Pipeline::available().map(|(name, _)| name)));
    let mut passes: Vec<_> = (0..random.usize(1..=24)).map(|_| names[random.usize(..names.len())]).collect();
    passes.extend(random.bool().then_some("facts"));
    passes.join(",")
}

fn random_jit_pipeline(seed: u64) -> String {
    let (mut random, passes) = (fastrand::Rng::with_seed(seed), jitlab_hir::Pipeline::available());
    Vec::from_iter((0..random.usize(1..=12)).map(|_| passes[random.usize(..passes.len())].name)).join(",")
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("JITLAB_PIPELINES").map_or(QUICK, |count| count.parse().expect("it is a number"))
}

fn check_hazards(flags: &str) {
    let mut scripts: Vec<_> = folder("hazards").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    scripts.retain(|path| path.extension().is_some_and(|extension| extension == "php"));
    assert!(!scripts.is_empty());
    for script in &scripts {
        let expected = fs::read(script.with_extension("out")).unwrap();
        assert_prints(script, flags, &String::from_utf8_lossy(&expected));
    }
}

/// The lists take turns on the interpreter and on each back end.
fn check_share(share: usize, shares: usize) {
    for seed in seeds().skip(share).step_by(shares) {
        let backend = seed as usize % (BACK_ENDS.len() + 1);
        let engine = backend.checked_sub(1).map_or(INTERPRETER.to_owned(), |it| format!("--backend {}", BACK_ENDS[it]));
        check_hazards(&format!("{engine} --passes {}", random_pipeline(seed)));
    }
}

#[test]
fn lists_of_jit_passes_keep_the_output_of_every_hazard() {
    let lowering = Vec::from_iter(BACK_ENDS.iter().rev().filter(|&&backend| backend != "template"));
    for (seed, backend) in seeds().zip(lowering.iter().cycle()) {
        let mode = if seed % 2 == 0 { "function" } else { "tracing" };
        check_hazards(&format!("--backend {backend} --mode {mode} --jit-passes {}", random_jit_pipeline(seed)));
    }
}

#[test]
fn even_seeds_keep_the_output_of_every_hazard() {
    check_share(0, 2);
}

#[test]
fn odd_seeds_keep_the_output_of_every_hazard() {
    check_share(1, 2);
}
