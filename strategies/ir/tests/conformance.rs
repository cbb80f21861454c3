//! The checks that every back end must pass, with the verifiers on, and with any of the passes off.

use jitlab_ir::Options;
use jitlab_machine::Options as _;
use jitlab_machine::conformance::{check_generated, check_text_cases};

jitlab_machine::conformance_tests!(without([]), seeds: 0..300);

fn passes() -> Vec<&'static str> {
    Options::default().describe().iter().map(|tunable| tunable.name).filter(|&name| name != "ir-verify").collect()
}

fn without(passes: impl IntoIterator<Item = &'static str>) -> jitlab_ir::Ir {
    let mut options = Options { verify: true, ..Options::default() };
    for pass in passes {
        assert_eq!(options.set(pass, "off"), Ok(true));
    }
    println!("{options:?}");
    jitlab_ir::Ir::new(options)
}

#[test]
fn code_is_right_with_every_pass_off() {
    check_text_cases(&mut without(passes()));
    check_generated(&mut without(passes()), 0..40);
}

#[test]
fn code_is_right_with_any_one_pass_off_or_on() {
    for (seed, pass) in (0..).step_by(4).zip(passes()) {
        check_generated(&mut without([pass]), seed..seed + 2);
        check_generated(&mut without(passes().into_iter().filter(|&other| other != pass)), seed + 2..seed + 4);
    }
}

#[test]
fn code_is_right_with_a_random_half_of_the_passes_off() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut backend = without(passes().into_iter().filter(|_| random.bool()));
        check_generated(&mut backend, seed..seed + 1);
        if seed < 3 {
            check_text_cases(&mut backend);
        }
    }
}
