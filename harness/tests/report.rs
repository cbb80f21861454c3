//! `jitlab report` on a results folder of format version 1, which every release must open.
#![cfg(feature = "report")]

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const ODD_NAME: &str = "=é, <b>|";

/// A copy of the fixture, with `edit` applied to each file's name and text.
fn fixture(edit: impl Fn(&str, String) -> String) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let original = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/results-v1");
    for name in ["manifest.json", "samples.csv", "failures.csv"] {
        fs::write(folder.path().join(name), edit(name, fs::read_to_string(original.join(name)).unwrap())).unwrap();
    }
    folder
}

fn replacing(from: &str, to: &str) -> TempDir {
    fixture(|_, text| text.replace(from, to))
}

/// Stdout, or stderr if it fails.
fn report(folder: &TempDir, format: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jitlab"));
    let output = command.args(["report", "--format", format]).arg(folder.path()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn chart_texts(folder: &TempDir, file: &str) -> Vec<String> {
    let svg = fs::read_to_string(folder.path().join(file)).unwrap();
    let svg = roxmltree::Document::parse(&svg).unwrap();
    svg.descendants().filter(|node| node.has_tag_name("text")).map(|node| node.text().unwrap().trim().into()).collect()
}

#[test]
fn the_table_has_medians_of_medians_and_no_figure_for_a_failure() {
    let expected = "
workload             configuration  time ms  speed-up  instr M  JIT instr M  compile ms  code KiB  peak MiB
-----------------------------------------------------------------------------------------------------------
nbody                interp           80.00      1.00  500.000            -           -         -      20.0
                     ir               10.00      8.00  100.000         7.00        2.00      8.00      22.0
                     php              80.00      1.00  550.000            -           -         -         -

parsedown            interp           60.00      1.00        -            -           -         -         -
                     ir              failed
                     php              30.00      2.00        -            -           -         -         -

=é, <b>| (script)    interp          100.00      1.00        -            -           -         -         -
                     ir               50.00      2.00  300.000         9.00        4.00      1.00         -
                     php              25.00      4.00        -            -           -         -         -

geometric mean of 2  interp                      1.00
                     ir                          4.00
                     php                         2.00

Time and instructions are for one warm iteration. Speed-up is in time, over interp.
A script is measured as a whole process, with start-up and compilation.
Failed: parsedown on ir: under Callgrind: timed out after 6000 s
Warning: =é, <b>| on ir: 1 of its regions did not compile.
";
    assert_eq!(report(&fixture(|_, text| text), "table").unwrap(), expected);
}

#[test]
fn json_has_the_figures_unrounded() {
    let summary: Value = serde_json::from_str(&report(&fixture(|_, text| text), "json").unwrap()).unwrap();
    let nbody_on_ir = json!({
        "workload": "nbody", "configuration": "ir", "failure": null,
        "wall_ns": 1e7, "speedup": 8.0, "instructions": 1e8, "peak_rss_bytes": 23068672.0,
        "instructions_by_phase": { "jit_compile": 7e6, "warm": 2e8 },
        "stats": { "code_bytes": 8192.0, "compile_ns": 2e6, "ops_compiled": 200.0, "regions_failed": 0.0 },
    });
    assert_eq!(summary["rows"][1], nbody_on_ir);
    assert_eq!(summary["rows"][4]["wall_ns"], Value::Null);
    assert_eq!(summary["geometric_mean"]["workloads"], 2);
}

#[test]
fn names_stay_text_in_markdown() {
    assert!(report(&fixture(|_, text| text), "markdown").unwrap().contains(r"| =é, \<b\>\| (script) "));
}

#[test]
fn the_charts_show_the_figures_of_the_table() {
    let folder = fixture(|_, text| text);
    report(&folder, "table").unwrap();
    let script = format!("{ODD_NAME} (whole script)");
    let expectations: [(_, &[&str]); 3] = [
        ("speedup.svg", &[&script, "8.00×", "ir failed", "geometric mean of 2", "4.00×"]),
        ("instructions.svg", &[&script, "500", "550", "JIT compilation (millions)", "7.00"]),
        ("latency.svg", &["ir: 4.00×, 20.0 µs", "php: 2.00×"]),
    ];
    for (file, expected) in expectations {
        let texts = chart_texts(&folder, file);
        for text in expected {
            assert!(texts.iter().any(|found| found == text), "{file} lacks `{text}`: {texts:?}");
        }
    }
}

#[test]
fn a_run_killed_before_its_first_sample_has_a_table_and_no_charts() {
    let header = |text: String| text.lines().next().unwrap().to_owned() + "\n";
    let folder = fixture(|name, text| if name.ends_with(".csv") { header(text) } else { text });
    assert!(report(&folder, "table").unwrap().contains("nbody"));
    assert!(!folder.path().join("speedup.svg").exists());
}

#[test]
fn files_saved_again_on_windows_read_the_same() {
    let saved = fixture(|_, text| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")));
    assert_eq!(report(&saved, "json"), report(&fixture(|_, text| text), "json"));
}

#[test]
fn a_folder_that_cannot_be_read_is_refused_with_the_cause() {
    let damages = [
        (r#""format_version": 1"#, r#""format_version": 2"#, "has results format 2, and this jitlab reads up to 1"),
        (r#""baseline": "interp""#, r#""baseline": "jit""#, "the baseline `jit` is not a configuration"),
        (",80000000", ",8e7", "samples.csv: line 2: `8e7` is not a whole number"),
        (",80000000", ",", "samples.csv: line 2: `value` is empty"),
        ("iteration,value", "iteration,ns", "samples.csv: there is no column `value`"),
        ("nbody,php", "nbody,hhvm", "manifest.json does not list `nbody` on `hhvm`"),
    ];
    for (from, to, cause) in damages {
        let stderr = report(&replacing(from, to), "table").unwrap_err();
        assert!(stderr.contains(cause), "{stderr}");
    }
}
