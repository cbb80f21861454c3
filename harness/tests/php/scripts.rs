//! How a script starts and ends: its source's bytes, its arguments, its errors and its exit status.

use std::fs;

use crate::engines::{EAGER, INTERPRETER, Outcome, compilers, jitlab};

/// Runs `source` as `script.php` on every engine. `words` follow the engine's flags. Paths lose their folder.
fn outcomes(source: &[u8], words: &str) -> Vec<(String, Outcome)> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("script.php"), source).unwrap();
    let prefix = format!("{}/", folder.path().canonicalize().unwrap().display());
    let run = |flags: String| {
        let outcome = Outcome::of(jitlab(&format!("run {flags} {words}")).current_dir(&folder));
        (flags, Outcome { stdout: outcome.stdout.replace(&prefix, ""), ..outcome })
    };
    [INTERPRETER.to_owned()].into_iter().chain(compilers(&[EAGER])).map(run).collect()
}

#[track_caller]
pub fn assert_ends(source: impl AsRef<[u8]>, status: i32, stdout: &str) {
    for (flags, run) in outcomes(source.as_ref(), "script.php") {
        assert_eq!((run.status, &*run.stdout, &*run.stderr), (Some(status), stdout, ""), "with {flags}");
    }
}

#[track_caller]
pub fn assert_fatal(source: &str, words: &str, start: &str, end: &str) {
    for (flags, run) in outcomes(source.as_bytes(), words) {
        let message = run.stdout.trim();
        assert!(message.starts_with(start) && message.ends_with(end), "with {flags}: {message}{}", run.stderr);
        assert_eq!(run.status, Some(255), "with {flags}");
    }
}

#[test]
fn a_syntax_error_names_its_file_and_line_and_nothing_runs() {
    assert_fatal("<?php\necho 'ran';\n$x = ;\n", "script.php", "Parse error: ", "in script.php on line 3");
}

#[test]
fn an_uncaught_exception_prints_its_trace() {
    let source =
        "<?php\nfunction fail($n) {\n    throw new LogicException('no');\n}\necho 'before';\nfail(7);\necho 'after';";
    let report = "before\nFatal error: Uncaught LogicException: no in script.php:3\nStack trace:\n\
                  #0 script.php(6): fail(7)\n#1 {main}\n  thrown in script.php on line 3\n";
    assert_ends(source, 255, report);
}

#[test]
fn exit_takes_a_status_or_a_message() {
    assert_ends("<?php function stop() { exit(3); } echo 'a'; stop(); echo 'b';", 3, "a");
    assert_ends("<?php exit('bye');", 0, "bye");
    assert_ends("<?php exit(257);", 1, "");
}

#[test]
fn exit_runs_shutdown_functions_and_destructors_but_not_finally() {
    let source = "<?php class A { function __destruct() { echo 'destructor'; } } $a = new A;
        register_shutdown_function(function () { echo 'shutdown '; });
        try { exit(4); } finally { echo 'finally '; }";
    assert_ends(source, 4, "shutdown destructor");
}

#[test]
fn everything_after_the_file_is_the_scripts_own() {
    for (flags, run) in outcomes(b"<?php echo $argc, ' ', implode('|', $argv);", "script.php one --backend -h") {
        assert_eq!(run.stdout, "4 script.php|one|--backend|-h", "with {flags}");
    }
}

#[test]
fn crlf_counts_as_one_line_and_stays_in_strings() {
    let source = "<?php\r\n// comment\r\necho __LINE__, <<<TEXT\r\n  a\r\n  b\r\n  TEXT;\r\n?>\r\nend\r\n";
    assert_ends(source, 0, "3a\r\nbend\r\n");
}

#[test]
fn a_byte_order_mark_is_output_like_any_text_before_the_tag() {
    assert_ends("\u{feff}<?php echo 'ran';", 0, "\u{feff}ran");
}

#[test]
fn a_shebang_is_skipped_but_counts_as_a_line() {
    assert_ends("#!/usr/bin/env php\n<?php declare(strict_types=1); echo __LINE__;", 0, "2");
}

#[test]
fn latin_1_bytes_are_kept_in_strings_names_and_comments() {
    assert_ends(
        b"<?php // d\xe9j\xe0\n$caf\xe9 = '\xe9\xff'; $caf\xe8 = 1; echo bin2hex(\"<$caf\xe9>\");",
        0,
        "3ce9ff3e",
    );
}

#[test]
fn an_empty_file_does_nothing() {
    assert_ends("", 0, "");
}
