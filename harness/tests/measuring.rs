//! `jitlab ab` and `jitlab bench` from end to end, with the real engine, Valgrind and GNU parallel.

use std::collections::BTreeSet;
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

/// The rows of `out/samples.csv` for one metric of the first process, as their configuration and value.
fn samples(folder: &TempDir, metric: &str, phase: &str) -> Vec<(String, u64)> {
    let mut reader = csv::Reader::from_path(folder.path().join("out/samples.csv")).unwrap();
    let rows = reader.records().map(Result::unwrap).filter(|row| [&row[2], &row[3], &row[4]] == ["0", metric, phase]);
    rows.map(|row| (row[1].to_owned(), row[6].parse().unwrap())).collect()
}

fn values(folder: &TempDir, metric: &str, phase: &str) -> Vec<u64> {
    samples(folder, metric, phase).into_iter().map(|(_, value)| value).collect()
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// Measures `code` with one process on each configuration, and must succeed.
fn bench_once(code: &str, flags: &str) -> (TempDir, Output) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.php"), code).unwrap();
    let line = format!("bench a.php --processes=1 --out=out {flags}");
    let output = run_in(&folder, JITLAB, &Vec::from_iter(line.split(' ')));
    assert!(output.status.success(), "{}", stderr(&output));
    (folder, output)
}

#[test]
fn compile_time_is_recorded_for_the_iteration_that_it_falls_in() {
    let code = "<?php function hot() { for ($i = 0; $i < 1000; $i++); }
        return function () { static $n = 0; if (++$n == 2) hot(); if ($n == 3) eval('1;'); return 1; };";
    let (folder, _) = bench_once(code, "--backend=ir --metrics=wall --warmup=0 --iterations=4");
    let [wall, jit, php] = ["wall_ns", "jit_compile_ns", "php_compile_ns"].map(|name| values(&folder, name, "warm"));
    let has_time = |times: &[u64]| Vec::from_iter(times.iter().map(|&time| time > 0));
    assert_eq!(has_time(&jit), [false, true, false, false]);
    // The closure is optimized at its first call, with the function that it calls.
    assert_eq!(has_time(&php), [true, false, true, false]);
    assert!(jit[1] < wall[1] && php[2] < wall[2]);
}

#[test]
fn a_process_that_sleeps_is_not_taken_to_be_waiting_for_its_core() {
    let (folder, _) = bench_once("<?php usleep(200000);", "--backend=interp --metrics=wall");
    let [wall, cpu, waiting] = ["wall_ns", "cpu_ns", "waiting_ns"].map(|name| values(&folder, name, "process")[0]);
    // However busy the machine is, the sleep is neither work nor waiting.
    assert!(cpu > 0 && wall.saturating_sub(cpu + waiting) > 190_000_000, "{wall} {cpu} {waiting}");
}

#[test]
fn a_run_beside_a_busy_loop_says_that_it_was_disturbed() {
    // A process that nobody waits for is not counted as the workload's own. It shares the core, and ends with it.
    let folder = tempfile::tempdir().unwrap();
    let command = serde_json::json!(["sh", "-c", r#"(while :; do :; done) & exec "$0" run "$1""#, JITLAB]);
    let suite = format!("[[configuration]]\nname = 'crowded'\ncommand = {command}");
    fs::write(folder.path().join("suite.toml"), suite).unwrap();
    let code = "<?php for ($end = hrtime(true) + 100_000_000; hrtime(true) < $end;);";
    fs::write(folder.path().join("a.php"), code).unwrap();
    let output =
        run_in(&folder, JITLAB, &["bench", "a.php", "suite.toml", "--metrics=wall", "--processes=1", "--out=out"]);
    assert!(stderr(&output).contains("this run is disturbed"), "{}", stderr(&output));
    assert_eq!(values(&folder, "starved", "process"), [1]);
    assert!(values(&folder, "involuntary_switches", "process")[0] > 0);
}

#[test]
fn callgrind_counts_the_code_that_the_clock_times() {
    // Direct calls and constants of full width make the code, and so its size, the same in both.
    let folder = tempfile::tempdir().unwrap();
    let code = "<?php class Point { function __construct(public $name) {} }
        function work($n) { return strlen((new Point('p' . $n))->name) + (int) sin($n) + count([$n, 'a' => $n]); }
        return function () { for ($i = $sum = 0; $i < 300; $i++) { $sum += work($i); } return $sum; };";
    fs::write(folder.path().join("a.php"), code).unwrap();
    // This Valgrind keeps the statistics of each run, which `bench` reads and removes.
    let spy = r#"#!/bin/sh
        PATH=${PATH#*:} valgrind "$@" || exit
        for word; do [ "$previous" != --stats ] || cp "$word" "$(mktemp counted.XXXXXX)"; previous=$word; done"#;
    let install = "mkdir bin && printf '%s\\n' \"$0\" > bin/valgrind && chmod +x bin/valgrind";
    assert!(run_in(&folder, "sh", &["-c", install, spy]).status.success());
    let path = format!("PATH={}/bin:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let line = "bench a.php --backend=template,ir --quick --iterations=1 --processes=1 --out=out";
    let output = run_in(&folder, "env", &Vec::from_iter([&path, JITLAB].into_iter().chain(line.split(' '))));
    assert!(output.status.success(), "{}", stderr(&output));

    let files = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let kept = files.filter(|file| file.file_stem().is_some_and(|stem| stem == "counted"));
    let size =
        |file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap()["code_bytes"].as_u64().unwrap();
    let counted = BTreeSet::from_iter(kept.map(size));
    assert_eq!(counted.len(), 2);
    assert_eq!(counted, BTreeSet::from_iter(values(&folder, "code_bytes", "process")));
}

const NEEDS_MEMORY: &str = "<?php echo strlen(str_repeat('x', 130 << 20));";

#[test]
fn a_setting_on_the_command_line_reaches_every_run() {
    let (folder, _) = bench_once(NEEDS_MEMORY, "--backend=interp,ir --metrics=wall -d memory_limit=1G");
    assert_eq!(values(&folder, "wall_ns", "process").len(), 2);
    let line = ["ab", "a.php", "--a=--passes none", "-dmemory_limit=1G", "--metrics=wall", "--processes=1"];
    let output = run_in(&folder, JITLAB, &line);
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn each_configuration_is_checked_against_a_run_with_its_own_settings() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.php"), NEEDS_MEMORY).unwrap();
    let suite = "configuration = [{ name = 'tight' }, { name = 'roomy', flags = '-d memory_limit=1G' }]";
    fs::write(folder.path().join("suite.toml"), suite).unwrap();
    let output =
        run_in(&folder, JITLAB, &["bench", "a.php", "suite.toml", "--metrics=wall", "--processes=1", "--out=out"]);
    assert!(stderr(&output).contains("failed: a on tight: on the unoptimized interpreter"), "{}", stderr(&output));
    assert_eq!(Vec::from_iter(samples(&folder, "wall_ns", "process").into_iter().map(|(name, _)| name)), ["roomy"]);
}

#[test]
fn a_suites_settings_and_input_reach_the_workload_and_win_over_the_command_line() {
    let folder = tempfile::tempdir().unwrap();
    let code = "<?php echo fgets(STDIN), 1 / 3, ' ', ini_get('pcre.backtrack_limit'), ' ', ini_get('memory_limit');";
    fs::write(folder.path().join("a.php"), code).unwrap();
    fs::write(folder.path().join("input.txt"), "typed\n").unwrap();
    let suite = "[[workload]]\nfile = 'a.php'\nstdin = 'input.txt'\nexpected = \"typed\\n0.333 77 64M\"\n\
                 ini = { precision = 3, pcre.backtrack_limit = 77 }";
    fs::write(folder.path().join("suite.toml"), suite).unwrap();
    let line = "bench suite.toml --backend=interp --processes=2 -dprecision=5 -dmemory_limit=64M --out=out";
    let output = run_in(&folder, JITLAB, &Vec::from_iter(line.split(' ')));
    assert!(output.status.success(), "{}", stderr(&output));
    assert_eq!(values(&folder, "instructions", "process").len(), 1);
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

#[cfg(feature = "charts")]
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

#[test]
fn a_report_has_the_checks_that_ran_and_the_processor_time_of_a_compiler_thread() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("planted.php"), PLANTED).unwrap();
    let line = "bench planted.php --backend=ir --set=compile-thread=lockstep --quick --metrics=wall,checks --out=out";
    let output = run_in(&folder, JITLAB, &Vec::from_iter(line.split(' ')));
    let tables = String::from_utf8_lossy(&output.stdout);
    assert!(tables.contains("type tests") && tables.contains("CPU ms"), "{output:?}");
    assert!(samples(&folder, "other_guards", "process")[0].1 > 0);
}
