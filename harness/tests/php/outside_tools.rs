//! perf and GDB know generated code by its PHP function.

use std::fs;
use std::process::{Command, Stdio};

use crate::engines::{BACK_ENDS, Outcome, binary, folder_with, jitlab};

const SCRIPT: &str = "<?php
function inner_function($n) { if ($n == 60) { usleep(1); } return $n; }
function outer_function($n) { return inner_function($n) + 1; }
for ($n = 0; $n <= 60; $n++) { outer_function($n); }";

#[test]
fn gdb_names_compiled_frames_and_finds_their_callers() {
    let folder = folder_with(&[("a.php", SCRIPT)]);
    for backend in BACK_ENDS {
        let mut gdb = Command::new("gdb");
        gdb.args(["--batch", "--nx", "-ex", "set debuginfod enabled off"]);
        gdb.args([
            "-ex",
            "catch syscall clock_nanosleep nanosleep",
            "-ex",
            "run",
            "-ex",
            "backtrace",
            "--args",
            &binary(),
        ]);
        let run = Outcome::of(
            gdb.args(["run", "--eager", "--set=gdb=on", "--backend", backend, "a.php"]).current_dir(&folder),
        );
        let frames =
            ["inner_function:2", "outer_function:3", "{main}:4", "run_script"].map(|name| run.stdout.find(name));
        assert!(frames[0].is_some() && frames.is_sorted(), "on {backend}:\n{}{}", run.stdout, run.stderr);
    }
}

/// Runs the script, and takes the file that `path` names for its process.
fn file_for_perf(setting: &str, path: impl Fn(u32) -> std::path::PathBuf) -> Vec<u8> {
    let folder = folder_with(&[("a.php", SCRIPT)]);
    let mut command = jitlab(&format!("run --set perf={setting} a.php"));
    let mut child = command.current_dir(&folder).stdin(Stdio::null()).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    let bytes = fs::read(path(child.id())).unwrap();
    fs::remove_file(path(child.id())).unwrap();
    bytes
}

#[test]
fn the_perf_map_gives_each_region_its_address_size_and_name() {
    let map = String::from_utf8(file_for_perf("map", |pid| format!("/tmp/perf-{pid}.map").into())).unwrap();
    let line = map.lines().find(|line| line.ends_with(" outer_function:3")).expect(&map);
    assert!(line.split(' ').take(2).all(|number| u64::from_str_radix(number, 16).is_ok_and(|it| it > 0)), "{line}");
}

#[test]
fn the_jitdump_is_a_header_and_then_unwinding_tables_and_code_for_each_region() {
    let dump = file_for_perf("jitdump", |pid| std::env::temp_dir().join(format!("jit-{pid}.dump")));
    let number_at = |offset: usize| u32::from_le_bytes(*dump[offset..].first_chunk().unwrap()) as usize;
    let (mut record, mut names) = (number_at(8), Vec::new());
    while record < dump.len() {
        let (unwinding_info, code_load) = (4, 0);
        assert_eq!(number_at(record), unwinding_info);
        record += number_at(record + 4);
        assert_eq!(number_at(record), code_load);
        let name = std::ffi::CStr::from_bytes_until_nul(&dump[record + 56..]).unwrap();
        assert_eq!(number_at(record + 4), 56 + name.count_bytes() + 1 + number_at(record + 40));
        names.push(name);
        record += number_at(record + 4);
    }
    assert_eq!((&dump[..4], record, names.contains(&c"outer_function:3")), (&b"DTiJ"[..], dump.len(), true));
}
