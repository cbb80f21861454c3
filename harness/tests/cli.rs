//! Mistakes on the command line get an error that names the cause, before any work is done.

use std::fs;
use std::process::Command;

/// Runs `line` in a folder that holds `a.php` and `empty/`, and gives its stderr. It must fail and write nothing.
fn refusal(line: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.php"), "<?php echo 'ran';").unwrap();
    fs::create_dir(folder.path().join("empty")).unwrap();
    let output =
        Command::new(env!("CARGO_BIN_EXE_jitlab")).args(line.split(' ')).current_dir(&folder).output().unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)), "`{line}` ended with {}", output.status);
    assert_eq!((output.stdout.len(), folder.path().read_dir().unwrap().count()), (0, 2), "`{line}` did some work");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn each_mistake_is_named() {
    let mistakes = [
        ("run b.php", "could not open input file b.php"),
        ("run empty", "empty is a folder"),
        ("run --stats nowhere/stats.json a.php", "could not write nowhere/stats.json"),
        ("run --backend cranelft a.php", "did you mean `cranelift`?"),
        ("run --set threshold a.php", "write it as KEY=VALUE"),
        ("compile a.php b.php", "could not open b.php"),
        ("compile empty", "empty holds no .php file"),
        ("bench kernel", "`kernel` is neither a file nor a suite (kernels, apps, features, sites)"),
        ("bench nbody", "write --only nbody"),
        ("bench empty", "write empty/*.php"),
        ("bench apps --only nbody", "no workload is named `nbody`; the names are brick-math, parsedown"),
        ("bench --only nboddy", "did you mean `nbody`?"),
        ("bench --backend ir,cranelft", "did you mean `cranelift`?"),
        ("bench --shard 0/2", "with K from 1 to N"),
        ("bench --resume", "results/local holds no run to resume"),
        ("ab", "say what to compare"),
        ("ab --a --passes=nonsense", "side a: no pass is named `nonsense`"),
        ("ab --a --eager --a-cmd php", "cannot be used with"),
        ("ab --a --eager --fail-above 1 --metrics compile", "--fail-above needs the metric"),
        ("ab --a --eager --precision 0", "it must be above 0"),
        ("ab --a-rev no-such-revision", "revision"),
        ("bench --iterations 0", "0 is not in 1..=100000"),
        ("bench --php ./no-php", "--php ./no-php is not a working PHP binary"),
        ("bench --php true", "--php true is not a working PHP binary"),
        ("bench --out a.php", "a.php already exists"),
    ];
    for (line, cause) in mistakes {
        let stderr = refusal(line);
        assert!(stderr.contains(cause), "`{line}` said: {stderr}");
    }
}

#[cfg(not(feature = "llvm"))]
#[test]
fn a_back_end_that_is_not_built_names_its_feature() {
    for line in ["run --backend llvm a.php", "bench --backend ir,llvm"] {
        assert!(refusal(line).contains("cargo feature `llvm`"));
    }
}
