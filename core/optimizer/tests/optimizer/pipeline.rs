//! Lists of passes: how they are read, and that every one is valid.

use jitlab_bytecode::Opcode;
use jitlab_optimizer::{NoBuiltins, Pipeline, Report};

use crate::random_programs::random_function;
use crate::{function, program};

pub const VARIED: &str = r#"
function g(int $a, &$b = null): int { return $a; }
function f(array $items, ?int $limit = 3): string {
    $step = 2; $text = ''; $none = null;
    foreach ($items as $key => $item) {
        try {
            switch ($step * 2) { case 4: $text .= "$key{$step}"; break; case $item: continue 2; default: return 'x'; }
            if (is_int($limit) && g($step + 1, $items[$key]) > ($none ?? $step)) { break; }
        } catch (A | B $e) {
            $unused = $step * 3 + ord($text) * 2;
        } finally {
            $step = match (true) { $step < 1 => 1, default => 2 };
        }
    }
    return @$none?->name ?: (string) $text;
}"#;

#[test]
fn default_expands_in_place() {
    let expanded = Pipeline::parse("dce, default,none,cfg").unwrap();
    assert_eq!(expanded.to_string(), format!("dce,{},cfg", Pipeline::default()));
    assert_eq!(Pipeline::parse("none").unwrap().to_string(), "none");
}

#[test]
fn an_unknown_pass_is_refused_with_the_nearest_name() {
    for (list, start) in [
        ("cfg,scpp", "no pass is named `scpp`; did you mean `sccp`? (choose from calls, fold,"),
        ("Specialisation", "no pass is named `Specialisation`; did you mean `specialize`?"),
        ("cfg,", "the list of passes has an empty name"),
    ] {
        let message = Pipeline::parse(list).unwrap_err().to_string();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn each_pass_is_credited_with_what_it_changed() {
    let mut program = program("none", "function f() { $a = 2; echo $a * 3; } function g() {}");
    let mut report = Report::default();
    Pipeline::parse("sccp,dce,cfg,cfg").unwrap().run_watched(&mut program, &NoBuiltins, |step| report.add(step));
    let rows = report.passes.iter().map(|pass| {
        (pass.name, pass.functions_changed, pass.saved[Opcode::Mul as usize], pass.saved[Opcode::Move as usize])
    });
    assert_eq!(rows.collect::<Vec<_>>(), [("sccp", 1, 1, 0), ("dce", 1, 0, 1), ("cfg", 1, 0, 0), ("cfg", 0, 0, 0)]);
}

#[test]
fn there_are_facts_only_if_the_list_asks_for_them() {
    assert!(function("sccp,dce,cfg", VARIED).facts.is_empty());
}

#[test]
fn a_change_after_facts_recomputes_them() {
    let facts = function("facts,checks,sccp,cfg", VARIED).facts;
    assert_eq!(facts, function("checks,sccp,cfg,facts", VARIED).facts);
    assert_ne!(facts, function("facts", VARIED).facts);
}

#[test]
fn any_list_of_passes_leaves_valid_code() {
    let names: Vec<_> = Pipeline::available().map(|(name, _)| name).collect();
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let list: Vec<_> = (0..random.usize(1..10)).map(|_| names[random.usize(..names.len())]).collect();
        for php in [VARIED, &random_function(seed)] {
            let function = function(&list.join(","), php);
            assert_eq!(function.facts.is_empty(), !list.contains(&"facts"), "seed {seed}");
        }
    }
}

#[test]
fn a_function_past_the_limit_is_not_analysed() {
    let has_facts = |echoes| !program("facts", &"echo $a;".repeat(echoes)).functions[0].facts.is_empty();
    assert!(has_facts(49_000));
    assert!(!has_facts(51_000));
}

#[test]
fn the_manual_gives_the_default_pipeline() {
    let default = format!("`{}`", Pipeline::parse("default").unwrap());
    assert!(include_str!("../../../../docs/optimizer.md").contains(&default), "docs/optimizer.md lacks {default}");
}

#[test]
fn no_file_of_tests_is_left_undeclared() {
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/optimizer")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        if let Some(module) = name.strip_suffix(".rs").filter(|&module| module != "main") {
            assert!(include_str!("main.rs").contains(&format!("mod {module};")), "main.rs lacks `mod {module};`");
        }
    }
}
