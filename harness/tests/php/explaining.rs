//! `jitlab explain`, and what `dump` and `opt-diff` show of the JIT's work on real code.

use std::fs;

use crate::engines::{Outcome, folder_with, jitlab};

fn run(words: &str, source: &str) -> Outcome {
    let folder = folder_with(&[("a.php", source)]);
    Outcome::of(jitlab(words).current_dir(&folder))
}

/// For each turn of the loop there are 64 calls of `__get`, 32 variadic calls and a quarter of a hash.
const THREE_CAUSES: &str = r#"<?php
class Bag { function __get($name) { return 1; } }
function first(...$parts) { return 1; }
function work(Bag $bag, int $turns) {
    for ($turn = $sum = 0; $turn < $turns; $turn++) {
        if ($turn % 4 == 0) $sum += strlen(md5("a$turn"));
        for ($i = 0; $i < 64; $i++) $sum += $bag->size;
        for ($i = 0; $i < 32; $i++) $sum += first($i, $turn);
    }
    return $sum;
}
return function () {
    // The samples come from a clock, so a fast build must work as long as a slow one.
    for ($end = hrtime(true) + 50_000_000; hrtime(true) < $end;) work(new Bag, 100);
};"#;

#[test]
fn three_causes_are_ranked_by_their_cost_each_with_its_reason() {
    let screen = run("explain a.php", THREE_CAUSES).stdout;
    let expected = [
        "a.php:7  work",
        "GetProp is generic, because what it names has been missing, undeclared or magic",
        "a.php:8  work",
        "the call of first is not inlined, because the callee is variadic",
        "a.php:6  work",
        "in the built-in md5",
    ];
    let found = expected.map(|part| screen.find(part));
    assert!(found[0].is_some() && found.is_sorted(), "{screen}");
    assert!(screen.lines().count() <= 40, "{screen}");
}

#[test]
fn a_guard_that_fails_says_what_it_expected_and_what_it_saw() {
    let source = r#"<?php class Cat { public $legs = 4; } class Hen { public $eggs, $legs = 2; }
        function legs($pet) { for ($end = hrtime(true) + 200_000; hrtime(true) < $end;) $legs = $pet->legs; }
        function half($number) { for ($end = hrtime(true) + 200_000; hrtime(true) < $end;) $half = $number[0] / 2; }
        for ($i = 0; $i < 400; $i++) { legs($i < 200 ? new Cat : new Hen); half($i < 200 ? [4] : [0.5]); }"#;
    let screen = run("explain --backend ir a.php", source).stdout;
    for part in ["a guard of GetProp expected Cat, and saw Hen", "expected int, and saw float", "compiled again"] {
        assert!(screen.contains(part), "{screen}");
    }
}

#[test]
fn the_page_has_every_stage_and_keeps_names_and_source_as_text() {
    let source = r#"<?php function spin($argv) {
        for ($i = 0; $i < 1_000_000; $i++) $text = "</pre><b id=x>" . $argv[1];
        echo $text; }
        spin($argv);"#;
    let folder = folder_with(&[("<i>.php", source)]);
    let outcome = Outcome::of(jitlab("explain --html page.html <i>.php word").current_dir(&folder));
    assert_eq!((outcome.status, &*outcome.stderr), (Some(0), "</pre><b id=x>word"));
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(!page.contains("<b id=x>") && !page.contains("<i>") && !page.contains("http"));
    assert!(page.contains(">spin</button>"));
    for heading in ["Source", "Bytecode", "HIR", "LIR", "Machine code"] {
        let stage = page.split(&format!("<h3>{heading}</h3>")).nth(1).and_then(|rest| rest.split("</section>").next());
        assert!(stage.is_some_and(|rows| rows.contains("<span data-line=0>")), "{heading} is not linked");
    }
}

#[test]
fn what_cannot_be_explained_is_refused_with_its_cause() {
    for (words, cause) in [
        ("explain --backend interp a.php", "choose another --backend"),
        ("explain b.php", "could not read b.php"),
        ("explain --html a.php a.php", "names the script itself"),
        ("explain --html no/page.html a.php", "could not write no/page.html"),
        ("explain sieve --htlm page.html", "`--htlm` is no flag"),
        ("explain a.php", "a.php failed"),
    ] {
        let outcome = run(words, "<?php missing();");
        assert!(outcome.status == Some(1) && outcome.stderr.contains(cause), "{words}: {}", outcome.stderr);
    }
}

const WORKLOAD: &str = "<?php $factor = $argv[1] * ini_get('precision');
    return function () use ($factor) {
        for ($i = 0; $i < 500; $i++) { $pair = [$i, $factor]; $sum = $pair[0] + $pair[1]; }
        echo $sum, ' ';
    };";

#[test]
fn dump_calls_a_workloads_closure_with_its_arguments_and_settings() {
    let outcome = run("dump --stage hir --run --iterations 2 -d precision=5 --function {closure:2} a.php 3", WORKLOAD);
    assert_eq!(outcome.stderr, "514 514 ");
    assert!(outcome.stdout.contains("Checked<Add>") && !outcome.stdout.contains("NewList"), "{}", outcome.stdout);
    assert!(run("dump --stage hir --run --before escape a.php 3", WORKLOAD).stdout.contains("NewList"));
    assert!(run("dump --stage regions --run a.php 3", WORKLOAD).stdout.contains("jumped in"));
}

#[test]
fn dump_shows_the_ir_of_a_second_tier() {
    let outcome = run("dump --stage backend-ir --run --backend template+ir a.php 3", WORKLOAD);
    assert!(outcome.status == Some(0) && outcome.stdout.contains("{closure"), "{}", outcome.stderr);
}

#[test]
fn opt_diff_sees_a_change_to_the_jit_and_only_where_it_is() {
    let source =
        "<?php function pair($i) { $pair = [$i, 1]; return $pair[0] + $pair[1]; } function same($i) { return $i + 1; }
        for ($i = 0; $i < 99; $i++) { pair($i); same($i); }";
    for stage in ["hir", "lir", "asm"] {
        let changed = |flags: &str| {
            let table = run(&format!("opt-diff --stage {stage} --run --a=--mode=function --b={flags} a.php"), source);
            table.stdout.split("functions changed: ").nth(1).and_then(|rest| rest.lines().next()).map(str::to_owned)
        };
        assert_eq!(changed("--set=escape-analysis=off").as_deref(), Some("1"), "{stage}");
        assert_eq!(changed("--mode=function").as_deref(), Some("0"), "{stage}");
    }
}
