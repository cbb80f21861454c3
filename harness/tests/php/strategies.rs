//! Tracing, block versions, the compiler thread and saved profiles: what each does, and that none changes an answer.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use crate::engines::{
    HASTY, Outcome, STRESSED, TRACING, TWO_TIERS, VERSIONS_AND_THREAD, assert_prints, folder_with, jitlab,
};
use crate::programs::scripts;

fn folder_of(code: &str) -> TempDir {
    folder_with(&[("main.php", &format!("<?php {code}"))])
}

fn attempt(folder: &TempDir, flags: &str) -> Outcome {
    Outcome::of(jitlab(&format!("run {flags} --stats stats.json main.php")).current_dir(folder))
}

fn json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Gives a reader of the run's counters.
fn run(folder: &TempDir, flags: &str, expected: &str) -> impl Fn(&str) -> u64 + use<> {
    let Outcome { status, stdout, stderr } = attempt(folder, flags);
    assert_eq!((status, stdout.as_str(), stderr.as_str()), (Some(0), expected, ""), "{flags}");
    let stats = json(&folder.path().join("stats.json"));
    assert_eq!(stats["regions_failed"], 0, "{flags}");
    move |name| stats[name].as_u64().unwrap()
}

#[test]
fn programs_survive_all_strategies_together() {
    let all = format!("--backend {TWO_TIERS} {TRACING} {VERSIONS_AND_THREAD} --set trace-size=40");
    for script in ["hazards", "features"].into_iter().flat_map(scripts) {
        let expected = fs::read(script.with_extension("out")).unwrap();
        let hasty = format!("--backend template+ir {HASTY} --set block-versions=4 --set compile-thread=on");
        for flags in [format!("{all} {STRESSED}"), hasty] {
            assert_prints(&script, &flags, &String::from_utf8_lossy(&expected));
        }
    }
}

#[test]
fn a_trace_knows_the_types_of_its_own_calling_context() {
    let folder = folder_of(
        "function twice($x) { return $x[0] + $x[0] + $x[0]; }
        function ints($x) { for ($i = $s = 0; $i < 20000; $i++) $s += twice($x); return $s; }
        for ($i = 0; $i < 5; $i++) { twice([1]); twice([1.5]); twice(['2']); }
        echo ints([2]);",
    );
    let checks = |mode| {
        let stats = run(&folder, &format!("--backend ir --mode {mode} --set count-checks=on"), "120000");
        stats("type_tests") + stats("other_guards")
    };
    assert!(checks("tracing") < checks("function"));
}

#[test]
fn a_hot_exit_comes_to_be_linked_without_its_snapshot() {
    let cases: String = (0..8).map(|n| format!("if ($k == {n}) $s += {n};")).collect();
    let folder = folder_of(&format!(
        "function step($s, $k) {{ {cases} return $s; }}
        function f() {{ for ($i = $s = 0; $i < 200000; $i++) $s = step($s, $i & 7); return $s; }} echo f();"
    ));
    let stats = run(&folder, "--backend ir --mode tracing --set trace-size=24", "700000");
    assert!(stats("side_exits") < 50_000, "{}", stats("side_exits"));
}

#[test]
fn versions_remove_repeated_type_tests() {
    let folder = folder_of(
        "function f($x) { $y = $x * 2; $z = $y + $x; return $z - $x < $y + 1 ? 1 : 0; }
        for ($i = $n = 0, $all = [1, 1.5]; $i < 9000; $i++) $n += f($all[$i & 1]); echo $n;",
    );
    let [one, four] =
        [1, 4].map(|n| run(&folder, &format!("--backend ir --set count-checks=on --set block-versions={n}"), "9000"));
    assert!(four("type_tests") < one("type_tests"), "{} {}", four("type_tests"), one("type_tests"));
}

#[test]
fn each_version_of_a_switch_has_all_its_cases() {
    let cases: String = (0..8).map(|n| format!("case {n}: return {n};")).collect();
    let folder = folder_of(&format!(
        "function f($k, $odd) {{ $x = $odd ? 1.5 : 1; switch ($k) {{ {cases} }} return $x; }}
        for ($i = $s = 0; $i < 1800; $i++) $s += f($i % 9, $i & 1); echo $s;"
    ));
    let _ = run(&folder, "--backend ir --set block-versions=4", "5850");
}

#[test]
fn templates_count_more_checks_than_optimized_code() {
    let folder = folder_of(
        "function f($a) { $n = 0; foreach ($a as $x) { $y = $x; $n += strlen($y); } return $n; }
        for ($i = $n = 0, $a = array_map('strval', range(10, 99)); $i < 99; $i++) $n += f($a); echo $n;",
    );
    let [template, ir, cranelift] = ["template", "ir", "cranelift"]
        .map(|backend| run(&folder, &format!("--backend {backend} --set count-checks=on"), "17820"));
    for name in ["type_tests", "other_guards", "count_operations"] {
        assert!(template(name) > 0, "{name}");
        assert_eq!(ir(name), cranelift(name), "{name}");
    }
    assert!((1..template("type_tests")).contains(&ir("type_tests")));
}

/// Many functions get hot together, so the thread has a queue while the rest happens.
const BUSY: &str = "for ($i = 0; $i < 30; $i++) eval(\"function f$i(\\$x) { return \\$x * $i % 7; }\");
    function heat($turns) { for ($s = 0; $turns--;) for ($i = 0; $i < 30; $i++) $s += ('f' . $i)($turns); return $s; }";

#[test]
fn lockstep_repeats_exactly_and_installs_code_late() {
    let folder = folder_of(&format!("{BUSY} echo heat(700);"));
    let counts = |thread| {
        let stats = run(&folder, &format!("--backend ir --set count-checks=on --set compile-thread={thread}"), "52500");
        ["regions_compiled", "code_bytes", "side_exits", "type_tests", "other_guards"].map(stats)
    };
    assert_eq!(counts("lockstep"), counts("lockstep"));
    assert!(counts("lockstep")[4] < counts("off")[4]);
}

#[test]
fn fibers_children_and_exit_are_safe_while_the_thread_compiles() {
    let folder = folder_of(&format!(
        "{BUSY} $fiber = new Fiber(function () {{ for (;;) Fiber::suspend(heat(7)); }});
        $sum = $fiber->start();
        for ($n = 0; $n < 9; $n++) $sum += $fiber->resume();
        echo $sum, ' ', shell_exec('echo child');
        function late() {{ for ($i = 0; ; $i++) if ($i == 6) exit('end'); }} late();"
    ));
    for backend in crate::engines::BACK_ENDS {
        for thread in ["on", "lockstep"] {
            let _ =
                run(&folder, &format!("--backend {backend} {HASTY} --set compile-thread={thread}"), "5250 child\nend");
        }
    }
}

#[test]
fn a_region_that_is_dropped_while_it_is_compiled_is_never_run() {
    let folder = folder_of(
        "function f($x) { return $x * 2; }
        for ($i = $s = 0; $i < 5000; $i++) {
            $s += f($i);
            if ($i == 30) (new Fiber(fn() => Fiber::suspend()))->start();
        }
        echo $s;",
    );
    let stats = run(&folder, &format!("--backend ir {HASTY} --set compile-thread=lockstep"), "24995000");
    assert!(stats("regions_compiled") > 0);
}

const TUNABLE: &str = "function f($x) { return $x % 3 ? $x * 2 : 1; }
    for ($i = $s = 0, $n = (int) file_get_contents('turns'); $i < $n; $i++) $s += f($i); echo $s;";

/// With a profile of a long run in `profile.json`. The next run is too short to get hot.
fn profiled() -> TempDir {
    let folder = folder_of(TUNABLE);
    fs::write(folder.path().join("turns"), "9000").unwrap();
    let _ = run(&folder, "--save-profile profile.json", "54003000");
    fs::write(folder.path().join("turns"), "9").unwrap();
    folder
}

#[test]
fn a_loaded_profile_brings_a_function_to_its_last_tier_at_once() {
    let folder = profiled();
    assert_eq!(run(&folder, "", "57")("regions_compiled"), 0);
    assert!(run(&folder, "--load-profile profile.json", "57")("second_tier_regions") > 0);
}

#[test]
fn saving_over_a_loaded_profile_loses_no_function() {
    let folder = profiled();
    let path = folder.path().join("profile.json");
    let before = json(&path);
    fs::write(folder.path().join("main.php"), "<?php echo 1;").unwrap();
    let _ = run(&folder, "--load-profile profile.json --save-profile profile.json", "1");
    assert_eq!(json(&path), before);
}

#[test]
fn a_profile_of_format_1_is_read_whole() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/profile-v1/profile.json");
    let folder = folder_of("echo 1;");
    fs::copy(&fixture, folder.path().join("old.json")).unwrap();
    let _ = run(&folder, "--load-profile old.json --save-profile new.json", "1");
    assert_eq!(json(&folder.path().join("new.json")), json(&fixture));
}

/// Puts seeded nonsense in place of what each instruction has learnt.
fn scramble(profile: &mut Value, mut seed: u64) {
    for function in profile["functions"].as_object_mut().unwrap().values_mut() {
        for instruction in function["instructions"].as_array_mut().unwrap() {
            for (number, bits) in instruction[2].as_array_mut().unwrap().iter_mut().zip([16, 16, 16, 8, 2, 32, 32]) {
                seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                *number = (seed >> (64 - bits)).into();
            }
        }
    }
}

#[test]
fn a_damaged_profile_changes_no_answer() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("profile.json");
    for (seed, script) in (1..).zip(scripts("hazards")) {
        let expected = fs::read(script.with_extension("out")).unwrap();
        let expected = String::from_utf8_lossy(&expected);
        assert_prints(&script, &format!("--save-profile {}", path.display()), &expected);
        let mut profile = json(&path);
        scramble(&mut profile, seed);
        fs::write(&path, profile.to_string()).unwrap();
        assert_prints(&script, &format!("--load-profile {}", path.display()), &expected);
    }
}

#[test]
fn a_profile_that_cannot_be_used_is_named_with_the_cause() {
    let folder = profiled();
    let whole = fs::read_to_string(folder.path().join("profile.json")).unwrap();
    fs::write(folder.path().join("cut.json"), &whole[..whole.len() / 2]).unwrap();
    fs::write(folder.path().join("new.json"), r#"{"profile_format": 2, "functions": []}"#).unwrap();
    for (flags, message) in [
        ("--load-profile cut.json", "cut.json: it is damaged"),
        ("--load-profile new.json", "new.json: it has format 2, and this jitlab reads format 1"),
        ("--load-profile none.json", "none.json: No such file"),
        ("--save-profile none/profile.json", "profile.json: No such file"),
    ] {
        let Outcome { status, stdout, stderr } = attempt(&folder, flags);
        assert!(status != Some(0) && stdout.is_empty() && stderr.contains(message), "{flags}: {stderr}");
    }
}
