//! `jitlab dump`, `opt-diff` and `options`, and the folding of built-ins as they show it.

use serde_json::{Value, json};

use crate::commands::{folder_with, within};
use crate::engines::BACK_ENDS;

const SOURCE: &str = "<?php
function sum(int $n) {
    $step = 2;
    for ($i = $sum = 0; $i < $n; $i++) {
        $sum += $i * $step;
    }
    return $sum;
}
class Quote { function say($x) { try { echo \"a\\\"\\\\\", $x; } catch (Error) {} } }
echo 'total ', sum(5000);
";

fn shown(words: &str, source: &str) -> String {
    let run = within(&folder_with(&[("a.php", source)]), &format!("{words} a.php"));
    assert_eq!(run.status, Some(0), "`{words}` said: {}", run.stderr);
    run.stdout
}

#[track_caller]
fn assert_shows(words: &str, present: &[&str], absent: &[&str]) {
    let text = shown(words, SOURCE);
    let is_right = present.iter().all(|part| text.contains(part)) && !absent.iter().any(|part| text.contains(part));
    assert!(is_right, "`{words}` showed:\n{text}");
}

#[test]
fn bytecode_is_shown_before_and_after_any_pass() {
    assert_shows("dump --stage bytecode --before sccp", &["Mul $i, $step", "; Quote::say, line 9"], &["Mul $i, 2"]);
    assert_shows("dump --stage bytecode --after sccp", &["Mul $i, 2", "$step = Move 2"], &[]);
    assert_shows("dump --stage bytecode --after cfg:2 --function SUM", &["Mul $i, 2"], &["$step", "Quote"]);
    assert_shows("dump --stage passes", &["sccp\n@@", "-    t0 = Mul $i, $step\n", "instructions saved"], &[]);
}

#[test]
fn ssa_has_phis_types_and_ranges() {
    assert_shows("dump --stage ssa --function sum", &[" = phi #", "; int[0..9223372036854775806]"], &["say"]);
}

#[test]
fn a_run_shows_only_what_gets_hot_and_keeps_its_output_apart() {
    assert_shows("dump --stage regions --run", &["; sum, entered midway at line 5", "seen: $i int"], &["say", "total"]);
    assert_shows("dump --stage lir --run", &["checked.add", "; exit to sum line 5: $sum = Add $sum, t0"], &[]);
    assert_shows("dump --stage regions", &["; say, line 9", "; {main}"], &["seen"]);
}

#[test]
fn a_trace_is_shown_with_the_calls_that_it_goes_through() {
    let source = "<?php function odd($n) { return $n & 1; } for ($i = 0; $i < 500; $i++) { odd($i); }";
    let text = shown("dump --stage regions --run --mode tracing --set call-threshold=1000", source);
    assert!(text.contains("/odd/b1:") && text.contains("BitAnd $n, 1"), "{text}");
}

#[test]
fn bytecode_is_shown_as_hooks_leave_it() {
    assert_shows("dump --stage bytecode --hook Mul=count", &["Mul $i, $step"], &[]);
}

#[test]
fn options_lists_passes_tunables_and_opcodes() {
    let text = within(&folder_with(&[]), "options").stdout;
    assert!(["peephole", "inline-size=", "JumpIfByRef"].iter().all(|name| text.contains(name)), "{text}");
}

#[test]
fn each_back_end_shows_its_own_ir_and_machine_code_with_lines() {
    for backend in BACK_ENDS {
        assert_shows(&format!("dump --stage asm --run --backend {backend}"), &["ret", "sum line 5: "], &["(bad)"]);
        let block = match *backend {
            "cranelift" => "block0(",
            "llvm" => "define i64 @region(",
            "ir" => "b0:",
            _ => continue,
        };
        assert_shows(&format!("dump --stage backend-ir --backend {backend}"), &[block], &[]);
        assert_shows(&format!("dump --stage backend-ir --backend {backend} --format dot"), &["\" -> \""], &[]);
    }
}

#[test]
fn every_edge_of_a_graph_joins_two_of_its_nodes_and_text_stays_text() {
    for stage in ["bytecode", "ssa", "regions", "lir", "backend-ir", "asm"] {
        let dot = shown(&format!("dump --stage {stage} --format dot"), SOURCE);
        let edges: Vec<_> =
            dot.lines().filter_map(|line| line.split(" [label=").next()?.trim().split_once(" -> ")).collect();
        let is_node = |name: &str| dot.contains(&format!("\n    {name} [label="));
        assert!(!edges.is_empty() && edges.iter().all(|(from, to)| is_node(from) && is_node(to)), "{dot}");
        let is_balanced =
            |line: &str| line.replace("\\\\", "").replace("\\\"", "").matches('"').count().is_multiple_of(2);
        assert!(dot.starts_with("digraph {") && dot.lines().all(is_balanced), "{dot}");
    }
}

#[test]
fn a_request_that_cannot_be_met_is_refused_with_its_cause() {
    let folder = folder_with(&[("a.php", SOURCE), ("bad.php", "<?php\nfunction (")]);
    for (words, cause) in [
        ("dump --stage bytecode --after scpp a.php", "did you mean `sccp`?"),
        ("dump --stage bytecode --after cfg:3 a.php", "there is no `cfg:3` in the passes"),
        ("dump --stage lir --after cfg a.php", "--before and --after go with"),
        ("dump --stage ssa --function missing a.php", "no function named `missing`"),
        ("dump --stage lir --backend interp a.php", "the interpreter compiles nothing"),
        ("dump --stage backend-ir --backend template a.php", "no IR of its own"),
        ("dump --stage asm bad.php", "bad.php:2"),
        ("dump --stage ssa gone.php", "could not read gone.php"),
        ("opt-diff a.php", "say what to compare"),
        ("opt-diff --a-cmd php a.php", "an outside command has no bytecode"),
        ("opt-diff --a --passes=dec a.php", "did you mean `dce`?"),
        ("opt-diff --a --passes=none bad.php", "no file compiles"),
    ] {
        let run = within(&folder, words);
        assert!(run.status == Some(1) && run.stderr.contains(cause), "`{words}` said: {}", run.stderr);
        assert_eq!(run.stdout, "");
    }
}

#[test]
fn opt_diff_adds_up_by_opcode_by_pass_and_by_function() {
    let folder = folder_with(&[
        ("src/a.php", "<?php function f() { $a = 2; return $a * 3; } function same() {} echo 'ran';"),
        ("src/bad.php", "<?php\nfunction ("),
    ]);
    let run = within(&folder, "opt-diff --a --passes=none --b --passes=sccp,dce,cfg --format json --diff src");
    assert!(run.status == Some(0) && run.stderr.contains("src/bad.php:2"), "{}", run.stderr);
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!([&report["files"], &report["files_left_out"], &report["functions"]], [1, 1, 3]);
    assert_eq!((&report["instructions"], &report["opcodes"]["Mul"]), (&json!([6, 4]), &json!([1, 0])));
    assert_eq!(report["passes"][1][1]["saved_by_opcode"], json!([["Move", 1]]));
    let diff = "@@ -1,3 +1 @@\n-    $a = Move 2\n-    t0 = Mul $a, 3\n-    Return t0\n+    Return 6\n";
    let change = json!({ "file": "src/a.php", "line": 1, "name": "f", "instructions": [3, 1], "diff": diff });
    assert_eq!(report["functions_changed"], json!([change]));
}

#[test]
fn opt_diff_shows_code_only_on_request() {
    assert_shows("opt-diff --a --passes=none", &["a.php:2 sum", "The passes of b"], &["@@", "The passes of a"]);
    assert_shows("opt-diff --a --passes=none --diff", &["--- a/a.php:2 sum", "+    t0 = Mul $i, 2"], &[]);
    assert_shows("opt-diff --b --passes=default,facts", &["functions changed: 0"], &[]);
}

#[test]
fn a_builtin_is_folded_only_if_the_call_is_pure_and_raises_nothing() {
    let is_folded = |call: &str| !shown("dump --stage bytecode", &format!("<?php return {call};")).contains("Call");
    for call in ["strtoupper(substr('abc', 1))", "implode('-', explode(',', 'a,b'))", "sqrt(4)", "in_array(1, [1])"] {
        assert!(is_folded(call), "{call}");
    }
    for call in
        ["intdiv(1, 0)", "hex2bin('f')", "implode([0.1])", "strtoupper(1)", "trim()", "str_repeat('a', 2)", "time()"]
    {
        assert!(!is_folded(call), "{call}");
    }
    assert!(is_folded("chop('a ')"), "an alias shares its declaration");
    assert!(is_folded("max(1, 0.5)"));
    assert!(!is_folded("max('a', 0.5)"), "beside a string, a float is compared as text");
}

#[test]
fn a_program_cannot_tell_that_a_fold_was_tried() {
    let source = r#"<?php
        set_error_handler(function ($level, $message) { echo "handled\n"; });
        eval('function never() { return [hex2bin("f"), intdiv(1, 0)]; }');
        var_dump(error_get_last(), new stdClass);
        eval('hex2bin("f");');"#;
    assert_eq!(shown("run", source), "NULL\nobject(stdClass)#2 (0) {\n}\nhandled\n");
}
