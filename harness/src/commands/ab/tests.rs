//! Which pairings two sides give, and how often verdicts are right on made-up measurements.

use super::analysis::{Instructions, Verdict, Wall, judge_times};
use super::plan::pairings;
use crate::cli::measuring::{AbArgs, parsed};
use crate::measure::sweep::{self, Engine};
use crate::statistics::Ratio;
use crate::statistics::simulated::{bursty, gaussian};

fn rows(words: &[&str]) -> anyhow::Result<Vec<String>> {
    let args: AbArgs = parsed(words);
    let shown = |engine: &Engine| match engine {
        Engine::Flags(flags) => flags.to_string(),
        Engine::Command(words) => words.join(" "),
    };
    let pairings = pairings(&args.sides.sides()?, sweep::cross(&args.run.sweep, &[], &[])?)?;
    Ok(pairings
        .iter()
        .map(|each| format!("{}: {}", each.name, each.engines.each_ref().map(shown).join(" | ")))
        .collect())
}

#[test]
fn the_jit_is_switched_off_and_on_unless_a_back_end_is_named() {
    let by_default = ["JIT off: --passes=none --backend=interp | --backend=interp", "JIT on: --passes=none | "];
    assert_eq!(rows(&["--a", "--passes none"]).unwrap(), by_default);
    assert_eq!(rows(&["--a", "--eager", "--backend=ir"]).unwrap(), ["ir: --backend=ir --eager | --backend=ir"]);
    assert_eq!(rows(&["--a", "--backend template"]).unwrap(), ["as given: --backend=template | "]);
}

#[test]
fn an_outside_command_is_run_as_given() {
    assert_eq!(rows(&["--a-cmd", "old -x", "--b-cmd", "new"]).unwrap(), ["as given: old -x | new"]);
    assert!(rows(&["--a-cmd", "old", "--b-cmd", "new", "--eager"]).unwrap_err().to_string().contains("mean nothing"));
}

#[test]
fn a_change_in_instructions_must_clear_the_noise_that_was_measured() {
    let verdict = |a: &[f64], b: &[f64]| Instructions::new(&[a.to_vec(), b.to_vec()]).unwrap().verdict;
    assert_eq!(verdict(&[1e6, 1e6], &[1_000_500.0; 2]), Verdict::Slower);
    assert_eq!(verdict(&[1e6, 1e6], &[999_500.0; 2]), Verdict::Faster);
    assert_eq!(verdict(&[1e6, 1e6], &[1_000_050.0; 2]), Verdict::NoChange);
    assert_eq!(verdict(&[1e6, 1_000_300.0], &[1_000_500.0, 1_000_800.0]), Verdict::NoChange);
    // The third count of side a is of its rebuild.
    assert_eq!(verdict(&[1e6, 1e6, 1_000_400.0], &[1_000_500.0; 2]), Verdict::NoChange);
}

/// The verdicts of a run in which b takes `slowdowns` times as long, on a machine with this noise.
fn simulated_run(
    random: &mut fastrand::Rng,
    noise: fn(&mut fastrand::Rng) -> f64,
    slowdowns: &[f64],
    pairs: usize,
) -> Vec<Verdict> {
    let mut times = |scale: f64| Vec::from_iter((0..pairs).map(|_| scale * noise(random)));
    let mut walls =
        Vec::from_iter(slowdowns.iter().map(|&b| Wall::new(Ratio::of_pairs(&times(1.0), &times(b)).unwrap())));
    judge_times(walls.iter_mut().collect());
    walls.iter().map(|wall| wall.verdict).collect()
}

#[test]
fn equal_sides_rarely_get_any_verdict_however_many_workloads_there_are() {
    let mut random = fastrand::Rng::with_seed(3);
    for (noise, workloads) in [(gaussian as fn(&mut _) -> _, 2), (gaussian, 20), (bursty, 20)] {
        let mut has_verdict = |_: &u32| {
            let verdicts = simulated_run(&mut random, noise, &vec![1.0; workloads], 10);
            verdicts.iter().any(|&verdict| verdict != Verdict::NoChange)
        };
        let false_alarms = (0..1000).filter(&mut has_verdict).count();
        assert!(false_alarms <= 30, "{false_alarms} in 1000 runs of {workloads} workloads");
    }
}

#[test]
fn a_slowdown_of_a_tenth_is_found_through_bursts_of_noise() {
    let mut random = fastrand::Rng::with_seed(4);
    let found = (0..40).filter(|_| simulated_run(&mut random, bursty, &[1.1, 1.0], 60)[0] == Verdict::Slower).count();
    assert!(found >= 38, "{found} of 40");
}

#[test]
fn a_trait_method_is_shown_by_its_type() {
    let shown = super::presentation::function_name;
    assert_eq!(shown("<vm::handlers::Call as vm::handlers::Runs>::step"), "vm::handlers::Call::step");
    assert_eq!(shown("Parsedown::line (Parsedown.php:1146)"), "Parsedown::line (Parsedown.php:1146)");
}
