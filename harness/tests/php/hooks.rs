//! Opcode hooks: every back end makes the calls that the interpreter makes, and still compiles.

use std::path::Path;

use jitlab_bytecode::Opcode;

use crate::engines::{EAGER, HASTY, INTERPRETER, Outcome, TRACING, TWO_TIERS, compilers, counter, jitlab};

const TOUR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/php/tour.php");

/// The script's output, and what the hook reported.
fn hooked(flags: &str, hook: &str, script: &Path) -> (String, String) {
    let stats = tempfile::NamedTempFile::new().unwrap();
    let run = Outcome::of(jitlab(&format!("run {flags} --hook {hook} --stats")).arg(stats.path()).arg(script));
    assert_eq!(run.status, Some(0), "{flags} --hook {hook}: {}", run.stdout);
    assert_eq!(counter(stats.path(), "regions_failed"), 0, "{flags} --hook {hook}");
    assert_eq!(counter(stats.path(), "regions_compiled") > 0, flags != INTERPRETER, "{flags} --hook {hook}");
    (run.stdout, run.stderr)
}

fn assert_same_calls(hook: &str, engines: &[String]) {
    let (output, calls) = hooked(INTERPRETER, hook, TOUR.as_ref());
    for flags in engines {
        let (compiled_output, compiled_calls) = hooked(flags, hook, TOUR.as_ref());
        assert_eq!(compiled_output, output, "{flags} --hook {hook}");
        let difference = compiled_calls.lines().zip(calls.lines()).find(|(compiled, expected)| compiled != expected);
        assert_eq!((difference, compiled_calls.len()), (None, calls.len()), "{flags} --hook {hook}");
    }
}

#[test]
fn every_back_end_sees_all_opcodes_in_the_interpreters_order() {
    assert_same_calls("all=trace", &compilers(&[EAGER, HASTY, TRACING]));
}

/// The three back ends that read LIR share their lowering, so the quickest of them stands for all.
#[test]
fn one_hooked_opcode_is_seen_alike_among_others_that_are_not() {
    let (_, counts) = hooked(INTERPRETER, "all=count", TOUR.as_ref());
    let reached =
        Opcode::ALL.iter().map(|opcode| opcode.info().name).filter(|name| counts.contains(&format!(" {name}\n")));
    let reached = Vec::from_iter(reached);
    assert!(reached.len() > Opcode::ALL.len() / 2, "the tour reaches only {reached:?}");
    for name in reached {
        assert_same_calls(
            &format!("{name}=trace"),
            &[TWO_TIERS, "template", "ir"].map(|it| format!("--backend {it} {HASTY}")),
        );
    }
}

#[test]
fn a_hooked_opcode_is_neither_folded_nor_removed() {
    let script = tempfile::NamedTempFile::new().unwrap();
    let source = "<?php function f() { $a = 2; $unused = $a + 3; return 1; } for ($i = 0; $i < 500; $i++) f();";
    std::fs::write(&script, source).unwrap();
    for flags in [INTERPRETER.to_owned()].into_iter().chain(compilers(&[HASTY])) {
        let (_, report) = hooked(&flags, "add=count", script.path());
        assert_eq!(Vec::from_iter(report.split_whitespace()), ["500", "Add", "500", "in", "all"], "{flags}");
    }
}

#[test]
fn an_unknown_opcode_or_hook_is_refused_by_name() {
    let complaint = |hook: &str| Outcome::of(jitlab(&format!("run --hook {hook}")).arg(TOUR)).stderr;
    assert!(complaint("Ecko=count").contains("did you mean `Echo`"));
    assert!(complaint("Echo=log").contains("there are count, trace"));
}
