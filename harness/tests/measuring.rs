//! `jitlab ab` and `jitlab bench` from end to end, with the real engine, Valgrind and GNU parallel.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const JITLAB: &str = env!("CARGO_BIN_EXE_jitlab");

/// With `-d precision=15`, `extra` makes the whole 0.05% longer.
const PLANTED: &str = "<?php
function work($n) { for ($i = $x = 0; $i < $n; $i++) { $x = ($x * 31 + $i) & 0xffff; } return $x; }
function extra($n) { for ($i = $x = 0; $i < $n; $i++) { $x = ($x * 31 + $i) & 0xffff; } return $x; }
$more = ini_get('precision') == 15 ? 200500 : 200000;
return function () use ($more) { return extra($more) >= 0 ? work(800000) : -1; };";

/// A folder of its own for temporary files keeps each test from waiting for the others' turns at timing.
fn run_in(folder: &TempDir, program: &str, words: &[&str]) -> Output {
    let output = Command::new(program).args(words).current_dir(folder).env("TMPDIR", folder.path()).output();
    output.expect("`make test` installs it")
}

fn json(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

#[test]
fn a_tiny_slowdown_is_found_in_its_php_function_and_fails_the_gate() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("planted.php"), PLANTED).unwrap();
    let suite = "[[workload]]\nfile = 'planted.php'\nexpected = 6784";
    fs::write(folder.path().join("suite.toml"), suite).unwrap();
    let line =
        "ab suite.toml --b=-dprecision=15 --backend=ir --quick --metrics=instructions --fail-above=0.03 --out=out";
    let output = run_in(&folder, JITLAB, &Vec::from_iter(line.split(' ').chain(["--format=json"])));

    let row = &json(&output)["comparisons"][0]["rows"][0];
    assert_eq!(row["instructions"]["verdict"], "slower", "{row}");
    assert!((0.04..0.06).contains(&row["instructions"]["change_percent"].as_f64().unwrap()), "{row}");
    assert_eq!(row["functions"][0]["function"], "extra (planted.php:3)");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("b is more than 0.03% worse: planted (ir)"));

    let profile = folder.path().join("out/profiles/callgrind.out.planted.b-ir.0-1");
    assert!(fs::read_to_string(profile).unwrap().contains("\nfn=work (planted.php:2)\n"));
}

#[test]
fn a_suites_arguments_and_environment_reach_the_workload_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let suite = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/suite-v1/suite.toml");
    let flags = ["--a=--passes none", "--only=greeting,somme é", "--metrics=wall", "--processes=2", "--format=json"];
    let output = run_in(&folder, JITLAB, &[&["ab", suite.to_str().unwrap()], &flags[..]].concat());
    let analysis = json(&output);
    assert!(output.status.success(), "{}", analysis["notes"]);
    let names = analysis["comparisons"].as_array().unwrap().iter().map(|comparison| &comparison["name"]);
    assert_eq!(Vec::from_iter(names), ["plain", "eager"]);
    assert_eq!(analysis["comparisons"][1]["rows"][0]["wall"]["b"]["processes"], 2);
}

#[test]
fn runs_that_start_together_each_get_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.php"), "<?php return fn () => 1;").unwrap();
    let bench = || run_in(&folder, JITLAB, &["bench", "a.php", "--backend=interp", "--metrics=wall", "--processes=1"]);
    for output in std::thread::scope(|scope| [(); 3].map(|()| scope.spawn(bench)).map(|run| run.join().unwrap())) {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    assert_eq!(folder.path().join("results/local").read_dir().unwrap().count(), 3);
}

#[cfg(feature = "report")]
#[test]
fn shards_run_by_gnu_parallel_merge_into_the_whole_suite() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a", "b", "c"] {
        fs::write(folder.path().join(format!("{name}.php")), "<?php return fn () => 1;").unwrap();
    }
    let bench = "bench a.php b.php c.php --backend=interp,ir --metrics=wall --processes=2 --shard={}/2 --out=shard-{}";
    let words =
        Vec::from_iter(["--will-cite", "--quote", JITLAB].into_iter().chain(bench.split(' ')).chain([":::", "1", "2"]));
    assert!(run_in(&folder, "parallel", &words).status.success());

    let report = |folders: &[&str]| json(&run_in(&folder, JITLAB, &[&["report", "--format=json"], folders].concat()));
    let whole = report(&["shard-2", "shard-1"]);
    let measured = whole["rows"].as_array().unwrap().iter().filter(|row| row["speedup_interval"].is_array());
    assert_eq!(Vec::from_iter(measured.map(|row| &row["workload"])), ["a", "b", "c"]);
    assert!(report(&["shard-2"])["notes"].to_string().contains("Only 1 of the run's 2 shards"));
}
