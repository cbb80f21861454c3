//! Past a limit comes a clear error, and never a signal, a panic or a hang.

use std::fs::File;
use std::process::{Command, Stdio};

use crate::engines::{INTERPRETER, Outcome, binary, compilers, counter, folder_with, jitlab};
use crate::scripts::{assert_ends, assert_fatal};

#[test]
fn the_memory_limit_ends_a_loop_that_keeps_allocating() {
    for growth in ["$list[] = 1;", "$text .= 'abcdefgh';", "$list = [$list];"] {
        let source = format!("<?php function grow($list, $text) {{\nwhile (true) {{ {growth} }} }}\ngrow([], '');");
        assert_fatal(&source, "-d memory_limit=4M script.php", "Fatal error: Allowed memory size of 4194304 bytes", "");
    }
}

#[test]
fn endless_recursion_runs_out_of_memory() {
    let source = "<?php function down($n) { return down($n + 1) + 1; }\ndown(0);";
    let start = "Fatal error: Allowed memory size of 16777216 bytes exhausted";
    assert_fatal(source, "-d memory_limit=16M script.php", start, "in script.php on line 1");
}

#[test]
fn a_script_runs_in_a_gigabyte_of_address_space() {
    let folder = folder_with(&[("a.php", "<?php for ($i = $sum = 0; $i < 100000; $i++) { $sum += $i; } echo $sum;")]);
    // An unoptimized build reserves eight times the native stack.
    let kilobytes = if cfg!(debug_assertions) { 2_000_000 } else { 1_000_000 };
    let capped = ["-c", &format!(r#"ulimit -v {kilobytes} && exec "$0" run a.php"#), &binary()];
    let run = Outcome::of(Command::new("sh").args(capped).current_dir(&folder));
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (Some(0), "4999950000", ""));
}

#[test]
fn the_memory_limit_covers_output_buffers() {
    let source = "<?php ob_start(); $text = str_repeat('x', 1000);\nwhile (true) { echo $text; }";
    assert_fatal(source, "-d memory_limit=4M script.php", "Fatal error: Allowed memory size of 4194304 bytes", "");
}

#[test]
fn a_cap_on_the_process_is_named_when_it_is_reached() {
    let folder = folder_with(&[("a.php", "<?php for ($all = []; ; ) { $all[] = str_repeat('x', 1 << 24); }")]);
    let capped = ["-c", r#"ulimit -d 1500000 && exec "$0" run -d memory_limit=-1 a.php"#, &binary()];
    let run = Outcome::of(Command::new("sh").args(capped).current_dir(&folder));
    assert!(
        run.status == Some(255) && run.stdout.contains("Fatal error: Out of memory"),
        "{}{}",
        run.stdout,
        run.stderr
    );
}

#[test]
fn the_time_limit_ends_a_loop_in_any_engine_and_shutdown_functions_still_run() {
    // The loop is compiled before there is a limit.
    let source = "<?php function spin($turns) { for ($i = 0; $i != $turns; $i++); }\n\
                  spin(1000); register_shutdown_function(fn () => print 'last words');\nset_time_limit(1); spin(-1);";
    assert_fatal(source, "script.php", "Fatal error: Maximum execution time of 1 second exceeded", "last words");
}

#[test]
fn the_time_limit_ends_recursion_that_has_no_loop() {
    let folder = folder_with(&[("a.php", "<?php function f($n) { return $n ? f($n - 1) + f($n - 1) : 1; } f(90);")]);
    let run = Outcome::of(jitlab("run --backend ir -d max_execution_time=1 a.php").current_dir(&folder));
    assert!(run.status == Some(255) && run.stdout.contains("Maximum execution time"), "{}{}", run.stdout, run.stderr);
}

#[test]
fn brackets_nested_past_the_limit_are_refused() {
    let source = format!("<?php echo {}1{};", "(".repeat(100_000), ")".repeat(100_000));
    assert_fatal(
        &source,
        "script.php",
        "Fatal error: Code cannot be nested more than 512 levels deep",
        "in script.php on line 1\nStack trace:\n#0 {main}",
    );
}

#[test]
fn a_long_list_of_objects_is_freed_without_recursion() {
    let source = "<?php class Node { public $next; }\n\
                  for ($i = 0, $list = null; $i < 200000; $i++) { $node = new Node; $node->next = $list; $list = $node; }\n\
                  $list = $node = null; echo 'freed';";
    assert_ends(source, 0, "freed");
}

#[test]
fn a_region_that_is_too_large_stays_interpreted_and_is_counted() {
    let source =
        format!("<?php function long($n) {{ {} return $n; }} echo long(0);", "$n = $n * 3 % 7 + 1;".repeat(40));
    let folder = folder_with(&[("a.php", &source)]);
    for flags in compilers(&["--eager --set region-size=100"]) {
        let run = Outcome::of(jitlab(&format!("run {flags} --stats s.json a.php")).current_dir(&folder));
        let counts = ["regions_too_large", "regions_failed"].map(|name| counter(&folder.path().join("s.json"), name));
        assert_eq!((&*run.stdout, counts), ("5", [1, 0]), "with {flags}");
    }
}

fn closed_pipe() -> Stdio {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    writer.into()
}

#[test]
fn output_that_cannot_be_written_ends_the_script() {
    let folder = folder_with(&[("a.php", "<?php for ($line = \"line\\n\"; ; ) { echo $line; }")]);
    for flags in [INTERPRETER.to_owned()].into_iter().chain(compilers(&[""])) {
        let run =
            |stdout: Stdio| Outcome::of(jitlab(&format!("run {flags} a.php")).current_dir(&folder).stdout(stdout));
        let closed = run(closed_pipe());
        assert_eq!((closed.status, &*closed.stderr), (Some(255), ""), "with {flags}");
        let full = run(File::options().write(true).open("/dev/full").unwrap().into());
        assert!(full.status == Some(255) && full.stderr.contains("No space left"), "with {flags}: {}", full.stderr);
    }
}

#[test]
fn a_closed_stderr_is_no_panic() {
    assert_eq!(jitlab("run absent.php").stderr(closed_pipe()).status().unwrap().code(), Some(1));
}
