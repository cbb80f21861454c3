//! Any list of passes keeps the output of every hazard.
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

/// The lists take turns on the interpreter and on each back end.
fn check_share(share: u64, shares: usize) {
    let count = std::env::var("JITLAB_PIPELINES").map_or(QUICK, |count| count.parse().expect("it is a number"));
    let mut scripts: Vec<_> = folder("hazards").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    scripts.retain(|path| path.extension().is_some_and(|extension| extension == "php"));
    assert!(!scripts.is_empty());
    for seed in (share..count).step_by(shares) {
        let backend = seed as usize % (BACK_ENDS.len() + 1);
        let engine = backend.checked_sub(1).map_or(INTERPRETER.to_owned(), |it| format!("--backend {}", BACK_ENDS[it]));
        for script in &scripts {
            let expected = fs::read(script.with_extension("out")).unwrap();
            let flags = format!("{engine} --passes {}", random_pipeline(seed));
            assert_prints(script, &flags, &String::from_utf8_lossy(&expected));
        }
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
