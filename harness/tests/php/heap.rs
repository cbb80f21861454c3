//! No engine leaks a value, or releases one too often.

use std::path::Path;
use std::process::Command;

use crate::engines::{BACK_ENDS, HASTY, INTERPRETER, Outcome, binary, counter, folder_with, jitlab};
use crate::programs::{folder, scripts};

/// The objects and the bytes that are left once the script's variables have been let go.
fn left_by(script: &Path, flags: &str) -> [u64; 2] {
    let stats = tempfile::NamedTempFile::new().unwrap();
    let run = Outcome::of(jitlab(&format!("run --set check-heap=on {flags} --stats")).arg(stats.path()).arg(script));
    assert_eq!(run.status, Some(0), "{} with {flags}: {}", script.display(), run.stderr);
    ["leaked_objects", "heap_bytes_left"].map(|name| counter(stats.path(), name))
}

#[test]
fn the_hazards_leave_no_object_and_the_same_bytes_on_every_engine() {
    for script in scripts("hazards").into_iter().chain([folder("features").join("short-lived-objects.php")]) {
        let [objects, bytes] = left_by(&script, INTERPRETER);
        assert_eq!(objects, 0, "{}", script.display());
        for backend in BACK_ENDS {
            assert_eq!(
                left_by(&script, &format!("--backend {backend}")),
                [0, bytes],
                "{} on {backend}",
                script.display()
            );
        }
    }
}

#[test]
fn an_object_that_only_the_engine_holds_is_counted() {
    let folder =
        folder_with(&[("a.php", "<?php const HELD = [new stdClass]; $cycle = new stdClass; $cycle->a = $cycle;")]);
    assert_eq!(left_by(&folder.path().join("a.php"), INTERPRETER)[0], 1);
}

/// `make memcheck` does the same for every hazard and back end, on a release build.
#[test]
fn memcheck_finds_nothing_in_compiled_code() {
    let mut memcheck = Command::new("valgrind");
    memcheck.args(["--quiet", "--error-exitcode=99", "--undef-value-errors=no", "--smc-check=all-non-file", &binary()]);
    memcheck.args(format!("run --set check-heap=on {HASTY}").split(' '));
    let run = Outcome::of(memcheck.arg(folder("rules").join("a-loop-releases-a-dead-variable-only-once.php")));
    assert_eq!(run.status, Some(0), "{}", run.stderr);
}
