//! `jitlab check` and `jitlab bisect`.
//!
//! A sound engine gives them nothing to find, so these scripts print how much memory they use, which optimizing changes.

use crate::engines::{Outcome, folder_with, jitlab};

/// Compiled code gives the list no memory.
const SEES_A_REGION: &str = "<?php
function harmless($n) { return $n + 1; }
function telling($n) { $before = memory_get_usage(); $pair = [$n, $n]; return memory_get_usage() - $before + $pair[0] - $n; }
for ($n = 0; $n < 50; $n++) { harmless($n); }
for ($n = 0; $n < 50; $n++) { $bytes = telling($n); }
echo $bytes > 0 ? 'allocated' : 'free';";

/// Once it is folded, the string is a literal that is there beforehand.
const SEES_A_PASS: &str = "<?php
function harmless($n) { $two = 2; return $n + $two; }
function telling() { $head = 'some '; $before = memory_get_usage(); $text = $head . 'text'; $bytes = memory_get_usage() - $before; return [$bytes, $text]; }
echo harmless(1), telling()[0] > 0 ? 'allocated' : 'free';";

fn run(words: &str, files: &[(&str, &str)]) -> Outcome {
    Outcome::of(jitlab(words).current_dir(folder_with(files).path()))
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} are in:\n{text}");
}

#[test]
fn check_names_the_configurations_that_differ_and_the_first_line_that_does() {
    let files = [("wrong.php", SEES_A_REGION), ("right.php", "<?php echo 1; exit(3);")];
    let checked = run("check --backend interp,template,ir --mode function .", &files);
    let fault =
        "WRONG ./wrong.php: line 1 is `free`, instead of `allocated`\n    with --backend=ir --mode=function\n2 files";
    assert_says(&checked.stdout, &[fault, "on 3 configurations: 1 wrong, 0 skipped. 1 reached compiled code"]);
    assert_eq!(checked.status, Some(1));
}

#[test]
fn check_follows_the_sections_of_a_phpt_file_and_an_out_file() {
    let test = |sections: &str| format!("--TEST--\r\nname\r\n{sections}");
    let passes = test(
        "--INI--\nprecision=3\n--FILE--\n<?php require __DIR__ . '/part.inc'; echo 1/3, __FILE__;\n--EXPECTF--\nin0.333%spasses.php",
    );
    let files = [
        ("part.inc", "in"),
        ("passes.phpt", &passes),
        ("fails.phpt", &test("--FILE--\n<?php echo \"a\\nb\";\n--EXPECTF--\n%s\n%d\n")),
        ("skips.phpt", &test("--SKIPIF--\n<?php echo 'skip not here';\n--FILE--\n--EXPECT--\nx")),
        ("empty.phpt", &test("")),
        ("script.php", "<?php echo 2;"),
        ("script.out", "3\n"),
    ];
    let faults = ["fails.phpt: line 2 is `b`, instead of `%d`\n", "script.php: line 1 is `2`, instead of `3`\n"];
    let checked = run("check --backend interp,template .", &files).stdout;
    assert_says(&checked, &faults);
    assert_says(
        &checked,
        &["skips.phpt: not here", "no section --FILE--", "5 files on 4 configurations: 3 wrong, 1 skipped"],
    );
    assert_eq!(run("check --backend template --ignore-expected fails.phpt script.php", &files).status, Some(0));
}

#[test]
fn check_passes_the_tests_that_phps_own_runner_passes() {
    let test = |sections: &str| format!("--TEST--\nname\n{sections}");
    let files = [
        ("up.inc", "<?php echo 'above';".to_owned()),
        ("tests/up.phpt", test("--FILE--\n<?php require __DIR__ . '/../up.inc';\n--EXPECT--\nabove")),
        ("tests/has.phpt", test("--EXTENSIONS--\njson\n--FILE--\n<?php echo 1;\n--EXPECT--\n1")),
        ("tests/lacks.phpt", test("--EXTENSIONS--\njson\nnowhere\n--FILE--\n--EXPECT--\nx")),
        ("tests/shouts.phpt", test("--SKIPIF--\n<?php echo 'SKIP loudly';\n--FILE--\n--EXPECT--\nx")),
        ("tests/done.phpt", test("--FILE--\n===DONE===\n<?php echo 'more';\n--EXPECT--\n===DONE===")),
        ("tests/stderr.phpt", test("--FILE--\n<?php echo 1; fwrite(STDERR, '2'); echo 3;\n--EXPECT--\n123")),
        ("tests/stdin.phpt", test("--STDIN--\ntyped\n--FILE--\n<?php echo fgets(STDIN);\n--EXPECT--\ntyped")),
        (
            "tests/folder.phpt",
            test(
                "--INI--\ninclude_path={PWD}\n--ENV--\nHERE={PWD}\n--FILE--\n\
                 <?php echo get_include_path() == __DIR__, getenv('HERE') == __DIR__;\n--EXPECT--\n11",
            ),
        ),
    ];
    let folder = crate::commands::folder_with(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
    let checked = Outcome::of(jitlab("check --backend interp tests").current_dir(&folder)).stdout;
    assert_says(&checked, &["needs the extension nowhere", "shouts.phpt: loudly", "8 files", "0 wrong, 2 skipped"]);
    assert_eq!(folder.path().join("tests").read_dir().unwrap().count(), 8);
}

#[test]
fn check_gives_a_script_its_settings_and_arguments() {
    let files = [("a.php", "<?php echo 1 / 3, ' ', $argv[1], ' ', $argv[2];"), ("a.out", "0.33 one --two")];
    assert_says(&run("check --backend interp,ir -d precision=2 a.php -- one --two", &files).stdout, &["0 wrong"]);
    let against_reference = run("check --backend ir --ignore-expected -d precision=2 a.php -- one --two", &files);
    assert_says(&against_reference.stdout, &["0 wrong, 0 skipped"]);
}

#[test]
fn check_runs_the_default_engine_unless_told_otherwise() {
    let checked = run("check --mode function --set promotion-threshold=1 a.php", &[("a.php", SEES_A_REGION)]);
    assert_says(&checked.stdout, &["    with --backend=template+ir "]);
}

#[test]
fn a_script_that_does_not_repeat_is_not_blamed_on_the_engine() {
    let files = [("a.php", "<?php echo getmypid();")];
    assert_says(&run("check --backend interp a.php", &files).stdout, &["skipped a.php: it does not do the same twice"]);
    assert_says(&run("bisect a.php", &files).stderr, &["does not do the same twice"]);
}

#[test]
fn bisect_finds_the_region_and_its_commands_reproduce_it() {
    let files = [("a.php", SEES_A_REGION)];
    let found = run("bisect --backend ir a.php", &files).stdout;
    assert_says(
        &found,
        &["The cause is the region telling:3.", "Bytecode:", "LIR:", "Machine code:", "escape-analysis"],
    );
    for (label, printed) in [("right: jitlab ", "allocated"), ("wrong: jitlab ", "free")] {
        let command = found.lines().find_map(|line| line.strip_prefix(label)).unwrap();
        assert_eq!(run(command, &files).stdout, printed);
    }
}

#[test]
fn bisect_finds_the_pass_and_the_function() {
    let found = run("bisect a.php", &[("a.php", SEES_A_PASS)]).stdout;
    assert_says(&found, &["The cause is the pass `sccp`, on telling at line 3.", "Before:", "After:", "some text"]);
}

#[test]
fn bisect_says_when_there_is_nothing_to_find() {
    let outcome = run("bisect a.php", &[("a.php", "<?php echo 1;")]);
    assert_says(&outcome.stderr, &["does the same as on the unoptimized interpreter"]);
}
