//! Lists of passes: how they are read, and that every one is valid.

use insta::assert_snapshot;
use jitlab_optimizer::Pipeline;

use crate::random_programs::random_function;
use crate::{function, program};

const VARIED: &str = r#"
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
    assert_snapshot!(Pipeline::parse("dce, default,none,cfg").unwrap(), @"dce,cfg,checks,sccp,cfg,dce,cfg,facts,cfg");
    assert_eq!(Pipeline::parse("none").unwrap().to_string(), "none");
}

#[test]
fn an_unknown_pass_is_refused_with_the_nearest_name() {
    assert_snapshot!(Pipeline::parse("cfg,scpp").unwrap_err(), @"no pass is named `scpp`; did you mean `sccp`? (choose from cfg, checks, sccp, dce, facts, default, none)");
    assert_snapshot!(Pipeline::parse("vectorize").unwrap_err(), @"no pass is named `vectorize` (choose from cfg, checks, sccp, dce, facts, default, none)");
    assert_snapshot!(Pipeline::parse("cfg,").unwrap_err(), @"the list of passes has an empty name (choose from cfg, checks, sccp, dce, facts, default, none)");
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
