//! `jitlab report` on results folders of format version 1, which every release must open.
#![cfg(feature = "report")]

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const ODD_NAME: &str = "=é, <b>|";

/// A copy of a fixture, with `edit` applied to each file's name and text.
fn copy_of(name: &str, edit: impl Fn(&str, String) -> String) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name).read_dir().unwrap().flatten() {
        let text = edit(file.file_name().to_str().unwrap(), fs::read_to_string(file.path()).unwrap());
        fs::write(folder.path().join(file.file_name()), text).unwrap();
    }
    folder
}

fn fixture(edit: impl Fn(&str, String) -> String) -> TempDir {
    copy_of("results-v1", edit)
}

fn replacing(from: &str, to: &str) -> TempDir {
    fixture(|_, text| text.replace(from, to))
}

fn report(folder: &TempDir, format: &str) -> Result<String, String> {
    merged(&[folder], format)
}

/// Stdout, or stderr if it fails. The files go into the first folder.
fn merged(folders: &[&TempDir], format: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jitlab"));
    command.args(["report", "--format", format, "--out"]).arg(folders[0].path());
    let output = command.args(folders.iter().map(|folder| folder.path())).output().unwrap();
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
    let expected = r#"
Warm-up, and the iterations after which a JIT has saved as much time as it took

workload  configuration  first ms  warm ms  steady from  break-even
-------------------------------------------------------------------
nbody     ir               500.00    10.00            2        0.03

One warm iteration, and its speed-up in time over interp

workload   configuration  time ms  speed-up  over PHP  instr M  JIT instr M  compile ms  code KiB  peak MiB
-----------------------------------------------------------------------------------------------------------
nbody      interp           80.00      1.00      1.00  500.000            -           -         -      20.0
           ir               10.00      8.00      8.00  100.000         7.00        2.00      8.00      22.0
           php              80.00      1.00      1.00  550.000            -           -         -         -

parsedown  interp           60.00      1.00     0.500        -            -           -         -         -
           ir              failed
           php              30.00      2.00      1.00        -            -           -         -         -

A script's whole process, and its speed-up in time over interp

workload           configuration  time ms  speed-up  over PHP  instr M  JIT instr M  compile ms  code KiB
---------------------------------------------------------------------------------------------------------
=é, <b>| (script)  interp          100.00      1.00     0.250        -            -           -         -
                   ir               50.00      2.00     0.500  300.000         9.00        4.00      1.00
                   php              25.00      4.00      1.00        -            -           -         -

ir runs at 8.00× the speed of interp, in the geometric mean of 1 workload.
Our interpreter runs at 1.00× the speed of PHP with its JIT off.
Iterations to repay compile time, on the median workload: ir 0.03.
Whole scripts: ir runs at 2.00× the speed of interp, in the geometric mean of 1 workload.
Whole scripts: Our interpreter runs at 0.250× the speed of PHP with its JIT off.
Compile time was not recorded for each iteration, so a JIT's warm time may hold some.
1 workload failed on some configuration; the notes say why.

PHP has opcache and its optimizer on. "Over PHP" is with its JIT off.
A script is measured as a whole process, with start-up and compilation.
Failed: parsedown on ir: under Callgrind: timed out after 6000 s
Warning: =é, <b>| on ir: 1 of its regions did not compile.
"#;
    assert_eq!(report(&fixture(|_, text| text), "table").unwrap(), expected);
}

#[test]
fn the_hottest_slow_paths_are_named() {
    let folder = fixture(|_, text| text);
    let paths = "workload,configuration,function,file,line,opcode,reason,count\n\
                 nbody,ir,advance,nbody.php,12,Pow,generic,700\n";
    fs::write(folder.path().join("slow-paths.csv"), paths).unwrap();
    let line = "| nbody | ir | advance (nbody.php:12) | Pow | generic | 700 |";
    let markdown = report(&folder, "markdown").unwrap();
    assert!(Vec::from_iter(markdown.split_whitespace()).join(" ").contains(line), "{markdown}");
    let summary: Value = serde_json::from_str(&report(&folder, "json").unwrap()).unwrap();
    assert_eq!(summary["rows"][1]["slow_paths"][0]["count"], 700);
}

#[test]
fn json_has_the_figures_unrounded() {
    let summary: Value = serde_json::from_str(&report(&fixture(|_, text| text), "json").unwrap()).unwrap();
    let nbody_on_ir = json!({
        "workload": "nbody", "configuration": "ir", "failure": null,
        "wall_ns": 1e7, "first_iteration_ns": 5e8, "break_even_iterations": 2e6 / 7e7,
        "steady_state": { "shape": "warmup", "start": 1 },  "instructions": 1e8, "peak_rss_bytes": 23068672.0,
        "instructions_by_phase": { "jit_compile": 7e6, "warm": 2e8 },
        "stats": { "code_bytes": 8192.0, "compile_ns": 2e6, "ops_compiled": 200.0, "regions_failed": 0.0 },
    });
    for (name, expected) in nbody_on_ir.as_object().unwrap() {
        assert_eq!(summary["rows"][1][name], *expected, "{name}");
    }
    assert!((summary["rows"][1]["speedup"].as_f64().unwrap() - 8.0).abs() < 1e-9);
    assert_eq!(summary["rows"][4]["wall_ns"], Value::Null);
    assert_eq!(summary["geometric_mean"]["workloads"], 1);
}

#[test]
fn names_stay_text_in_the_page_and_in_latex() {
    let folder = fixture(|_, text| text);
    assert!(report(&folder, "latex").unwrap().contains(r"=é, \textless{}b\textgreater{}\textbar{} (script)"));
    let page = fs::read_to_string(folder.path().join("report.html")).unwrap();
    assert!(page.contains("<td>=é, &lt;b&gt;| (script)</td>") && !page.contains("<b>"));
    assert!(page.find("Conclusions") < page.find("<svg") && !page.contains("src="));
    let figure = fs::read(folder.path().join("speedup.pdf")).expect("`make test` installs a font");
    assert!(figure.starts_with(b"%PDF") && figure.windows(8).any(|bytes| bytes == b"FontFile"));
}

#[test]
fn names_stay_text_in_markdown() {
    assert!(report(&fixture(|_, text| text), "markdown").unwrap().contains(r"| =é, \<b\>\| (script) "));
}

#[test]
fn the_charts_show_the_figures_of_the_table() {
    let folder = fixture(|_, text| text);
    report(&folder, "table").unwrap();
    let script = format!("{ODD_NAME} (script)");
    let expectations: [(_, &[&str]); 6] = [
        ("speedup.svg", &[&script, "8.00×", "ir failed", "4.00×"]),
        ("instructions.svg", &[&script, "500", "550", "JIT compilation (millions)", "7"]),
        ("latency.svg", &["ir: 8.00×, 10.0 µs", "php: 1.00×"]),
        ("code-size.svg", &["8", "41.0"]),
        ("region-size.svg", &["ir"]),
        ("warm-up.svg", &["nbody"]),
    ];
    for (file, expected) in expectations {
        let texts = chart_texts(&folder, file);
        for text in expected {
            assert!(texts.iter().any(|found| found == text), "{file} lacks `{text}`: {texts:?}");
        }
    }
}

#[test]
fn a_run_killed_before_its_first_sample_says_so_and_has_no_charts() {
    let header = |text: String| text.lines().next().unwrap().to_owned() + "\n";
    let folder = fixture(|name, text| if name.ends_with(".csv") { header(text) } else { text });
    assert!(report(&folder, "table").is_ok_and(|text| text.contains("Nothing has been measured")));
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

#[test]
fn a_last_line_that_was_cut_short_is_not_read() {
    let cut =
        fixture(|name, text| if name == "samples.csv" { text + "parsedown,php,1,wall_ns,warm,1,3" } else { text });
    assert_eq!(report(&cut, "json"), report(&fixture(|_, text| text), "json"));
}

#[test]
fn times_from_two_machines_are_never_divided_by_each_other() {
    let without = |configuration: &'static str, cpu: &'static str| {
        fixture(move |_, text| {
            let kept = text.lines().filter(|line| !line.contains(configuration));
            kept.map(|line| line.replace("made up", cpu) + "\n").collect()
        })
    };
    let speedups_of_ir = |other_cpu| {
        let summary = merged(&[&without(",ir,", "one"), &without(",interp,", other_cpu)], "json").unwrap();
        let rows = serde_json::from_str::<Value>(&summary).unwrap()["rows"].take();
        let of_ir = rows.as_array().unwrap().iter().filter(|row| row["configuration"] == "ir");
        of_ir.filter(|row| row["speedup"].is_number()).count()
    };
    assert_eq!((speedups_of_ir("one"), speedups_of_ir("another")), (2, 0));
}

#[test]
fn folders_that_measured_differently_are_not_merged() {
    let refusal = |other: &TempDir| merged(&[&fixture(|_, text| text), other], "table").unwrap_err();
    assert!(refusal(&replacing(r#""warmup": 1"#, r#""warmup": 2"#)).contains("they differ in --quick, --warmup"));
    assert!(refusal(&replacing("=default", "=none")).contains("`interp` means another command in each"));
    assert!(refusal(&copy_of("results-v1-ab", |_, text| text)).contains("do not compare the same sides"));
}

#[test]
fn a_comparison_is_made_again_from_its_folder() {
    let folder = copy_of("results-v1-ab", |_, text| text);
    let analysis: Value = serde_json::from_str(&report(&folder, "json").unwrap()).unwrap();
    let comparison = &analysis["comparisons"][0];
    let verdicts = |row: &Value| json!([row["instructions"]["verdict"], row["wall"]["verdict"], row["failure"]]);
    let expected =
        json!([["faster", "faster", null], ["no change", "no change", null], [null, null, "exit status 255"]]);
    assert_eq!(Value::from_iter(comparison["rows"].as_array().unwrap().iter().map(verdicts)), expected);
    assert_eq!(comparison["geometric_mean"]["workload"], "geometric mean of 2");
    assert_eq!(comparison["rows"][0]["functions"][0], json!({ "function": "<T as Drop>::drop", "a": 6e5, "b": 0.0 }));
    assert!(chart_texts(&folder, "change.svg").contains(&"-25.002%".to_owned()));
}

/// Two kernels and two applications, on the interpreter, on `ir`, and on a variant that is twice as fast once warm.
fn two_suites() -> TempDir {
    let workloads = [("k1", "kernels", 20), ("k2", "kernels", 20), ("a1", "apps", 50), ("a2", "apps", 50)];
    let mut samples = "workload,configuration,process,metric,phase,iteration,value\n".to_owned();
    for (name, _, warm) in workloads {
        for (configuration, first, warm, count) in
            [("interp", 100, 100, 1000), ("ir", 300, warm, 500), ("tuned", 300, warm / 2, 520)]
        {
            let rows = [
                ("wall_ns,warmup,0", first),
                ("wall_ns,warm,1", warm),
                ("wall_ns,process,", 100 + first + warm),
                ("instructions,warm,", count),
            ];
            samples.extend(rows.map(|(what, value)| format!("{name},{configuration},0,{what},{value}\n")));
        }
    }
    fixture(|file, text| match file {
        "manifest.json" => {
            let mut manifest: Value = serde_json::from_str(&text).unwrap();
            manifest["configurations"][2] = json!({ "name": "tuned", "backend": "ir", "command": [] });
            manifest["workloads"] =
                workloads.map(|(name, source, _)| json!({ "name": name, "source": source, "kind": "closure" })).into();
            manifest.to_string()
        }
        "samples.csv" => samples.clone(),
        _ => text.lines().next().unwrap().to_owned() + "\n",
    })
}

/// The cells of a configuration in the Markdown table whose caption starts so.
fn line_of(markdown: &str, caption: &str, configuration: &str) -> Vec<String> {
    let mut lines = markdown.lines().skip_while(|line| !line.starts_with(caption));
    let line = lines.find(|line| line.starts_with(&format!("| {configuration} "))).expect(caption);
    line.split('|').skip(2).map(|cell| cell.trim().to_owned()).filter(|cell| !cell.is_empty()).collect()
}

#[test]
fn each_suite_has_its_own_means() {
    let folder = two_suites();
    let markdown = report(&folder, "markdown").unwrap();
    assert_eq!(line_of(&markdown, "kernels: Geometric means", "ir"), ["2", "5.00×"]);
    assert_eq!(line_of(&markdown, "apps: Geometric means", "ir"), ["2", "2.00×"]);
    let texts = chart_texts(&folder, "means.svg");
    assert!(
        ["kernels: 2 workloads (log scale)", "5.00×", "2.00×"].iter().all(|text| texts.contains(&text.to_string()))
    );
}

#[test]
fn a_shorter_run_leaves_out_only_the_later_iterations() {
    // 200 against 400 after one iteration, and 300 against 450 after two.
    let markdown = report(&two_suites(), "markdown").unwrap();
    assert_eq!(line_of(&markdown, "apps: Mean speed-up over interp of a whole process", "ir"), ["0.500", "0.667"]);
}

#[test]
fn a_variant_is_set_against_the_first_configuration_on_its_back_end() {
    let markdown = report(&two_suites(), "markdown").unwrap();
    assert_eq!(line_of(&markdown, "Change in warm instructions", "tuned"), [&["ir"][..], &["+4.000%"; 5]].concat());
    assert_eq!(line_of(&markdown, "Warm speed-up over the first", "tuned"), [&["ir"][..], &["2.00×"; 5]].concat());
}

#[test]
fn the_error_of_instructions_as_a_guide_to_time_is_stated() {
    // The pairs' errors are 2.5, 5.2 and 2.08 on a kernel, and 1, 2.08 and 2.08 on an application.
    let expected = "Of 12 pairs of configurations on a workload, instruction counts give the ratio of times within \
                    2.08× for half, and within 4.93× for nine in ten.";
    let table = report(&two_suites(), "table").unwrap();
    assert!(table.contains(expected), "{table}");
}

/// One process of six iterations, in which `ir` compiles during the first and the last three. `more` is added.
fn with_compile_times(more: &str) -> TempDir {
    let mut samples = "workload,configuration,process,metric,phase,iteration,value\n".to_owned();
    for (configuration, own, compile_times) in [("interp", 80, [0; 6]), ("ir", 10, [500, 0, 0, 30, 60, 90])] {
        for (iteration, compile) in compile_times.into_iter().enumerate() {
            let phase = if iteration == 0 { "warmup" } else { "warm" };
            for (metric, ms) in [("wall_ns", own + compile + 2), ("jit_compile_ns", compile), ("php_compile_ns", 2)] {
                samples += &format!("nbody,{configuration},0,{metric},{phase},{iteration},{}\n", ms * 1_000_000);
            }
        }
    }
    fixture(|file, text| if file == "samples.csv" { samples.clone() + more } else { text })
}

fn figures(folder: &TempDir) -> Value {
    serde_json::from_str(&report(folder, "json").unwrap()).unwrap()
}

#[test]
fn compile_time_is_in_the_first_iteration_but_not_in_warm_time_or_the_steady_state() {
    let folder = with_compile_times("");
    let row = &figures(&folder)["rows"][1];
    assert_eq!([&row["wall_ns"], &row["first_iteration_ns"], &row["warm_compile_ns"]], [1e7, 512e6, 36e6]);
    assert_eq!(row["steady_state"], json!({ "shape": "flat", "start": 0 }));
    let table = report(&folder, "table").unwrap();
    assert!(table.contains("ir runs at 8.00× the speed of interp"), "{table}");
    assert!(table.contains("still compiling, for this share of the warm iterations: nbody on ir (75%)."), "{table}");
    assert!(table.contains("An outside command's warm figures still hold that work."), "{table}");
}

#[test]
fn iterations_that_the_jit_interrupted_are_used_only_if_too_few_others_remain() {
    let warm_time = |compile_times: [u64; 5]| {
        let mut samples = "workload,configuration,process,metric,phase,iteration,value\n".to_owned();
        for (iteration, compile) in (1..).zip(compile_times) {
            // The program's own part is slower after compiling.
            let wall = if compile > 0 { 13 + compile } else { 10 };
            samples += &format!("nbody,ir,0,wall_ns,warm,{iteration},{wall}\n");
            samples += &format!("nbody,ir,0,jit_compile_ns,warm,{iteration},{compile}\n");
        }
        let folder = fixture(|file, text| if file == "samples.csv" { samples.clone() } else { text });
        figures(&folder)["rows"][1]["wall_ns"].take()
    };
    assert_eq!([warm_time([20, 90, 30, 0, 0]), warm_time([20, 90, 30, 40, 0])], [10.0, 13.0]);
}

/// Makes a folder of `bench` into one of `ab`, between `interp` and `ir`.
fn as_comparison(folder: &TempDir) {
    let path = folder.path().join("manifest.json");
    let mut manifest: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    manifest["ab"] = json!({ "a": "old", "b": "new", "comparisons": [{ "name": "both", "a": "interp", "b": "ir" }] });
    fs::write(path, manifest.to_string()).unwrap();
}

#[test]
fn a_comparison_leaves_compile_time_out_of_both_sides_or_of_neither() {
    let folder = with_compile_times("");
    as_comparison(&folder);
    let time_of_b = || figures(&folder)["comparisons"][0]["rows"][0]["wall"]["b"]["mean"].take();
    assert_eq!(time_of_b(), 1e7);
    assert!(report(&folder, "table").unwrap().contains("still compiling"));

    // Side a becomes a JIT from a revision that records no compile times.
    let [manifest, samples] = ["manifest.json", "samples.csv"].map(|name| folder.path().join(name));
    let text = fs::read_to_string(&manifest).unwrap();
    fs::write(manifest, text.replace(r#""backend":"interp""#, r#""backend":"ir""#)).unwrap();
    let text = fs::read_to_string(&samples).unwrap();
    let kept = text.split_inclusive('\n').filter(|line| !(line.contains(",interp,") && line.contains("compile_ns")));
    fs::write(samples, String::from_iter(kept)).unwrap();
    assert_eq!(time_of_b(), 12e6);
    assert!(report(&folder, "table").unwrap().contains("the warm times of both may hold some"));
}

#[test]
fn a_run_with_a_starved_process_is_called_disturbed_wherever_it_is_shown() {
    assert_eq!(figures(&with_compile_times("nbody,ir,0,starved,process,,0\n"))["disturbed"], false);
    let folder = with_compile_times("nbody,ir,0,starved,process,,1\n");
    for chart in ["speedup.svg", "change.svg"] {
        assert_eq!(figures(&folder)["disturbed"], true);
        let markdown = report(&folder, "markdown").unwrap();
        assert!(markdown.starts_with("### Conclusions\n\n- This run was disturbed"), "{markdown}");
        assert!(markdown.contains("1 of 2 timed processes from their core: nbody on ir."), "{markdown}");
        assert!(report(&folder, "table").unwrap().contains("This run was disturbed"));
        assert!(report(&folder, "latex").unwrap().contains("Disturbed"));
        assert!(chart_texts(&folder, chart).iter().any(|text| text.starts_with("Disturbed run")));
        as_comparison(&folder);
    }
}

#[test]
fn scripts_and_warm_iterations_never_share_a_mean() {
    let folder = two_suites();
    let path = folder.path().join("manifest.json");
    let text = fs::read_to_string(&path).unwrap();
    let mut manifest: Value = serde_json::from_str(&text).unwrap();
    for application in [2, 3] {
        manifest["workloads"][application]["kind"] = "script".into();
    }
    fs::write(path, manifest.to_string()).unwrap();
    let is_near = |value: &Value, expected: f64| (value.as_f64().unwrap() - expected).abs() < 1e-9;

    let summary = figures(&folder);
    assert!(is_near(&summary["geometric_mean"]["speedup"]["ir"], 5.0));
    assert!(is_near(&summary["script_geometric_mean"]["speedup"]["ir"], 300.0 / 450.0));
    let texts = chart_texts(&folder, "speedup.svg");
    assert!(["geometric mean of 2", "geometric mean of 2 scripts"].iter().all(|it| texts.contains(&it.to_string())));

    as_comparison(&folder);
    let comparison = &figures(&folder)["comparisons"][0];
    assert!(is_near(&comparison["geometric_mean"]["wall"]["speedup"]["value"], 5.0));
    assert!(is_near(&comparison["script_geometric_mean"]["wall"]["speedup"]["value"], 300.0 / 450.0));
}

#[test]
fn an_older_folder_claims_no_more_than_it_knows() {
    let summary = figures(&fixture(|_, text| text));
    assert_eq!([&summary["disturbed"], &summary["rows"][1]["warm_compile_ns"]], [&Value::Null; 2]);
    assert!(summary["notes"].to_string().contains("a JIT's warm time may hold some"));

    let without_opcache = report(&replacing("with opcache", "without opcache"), "table").unwrap();
    assert!(without_opcache.contains("PHP ran without opcache") && !without_opcache.contains("PHP has opcache"));

    let simulated = fixture(|file, text| match file {
        "samples.csv" => text + "nbody,ir,0,l1_misses,warm,,25160\n",
        _ => text.replace(r#""quick": false"#, r#""quick": true"#),
    });
    assert!(report(&simulated, "table").unwrap().contains("The simulated caches were empty"));
}

#[test]
fn each_studys_tables_are_made_again_from_its_data() {
    let studies = Path::new(env!("CARGO_MANIFEST_DIR")).join("../results").read_dir().unwrap();
    let folders = Vec::from_iter(studies.map(|study| study.unwrap().path().join("data")).filter(|data| data.is_dir()));
    assert!(!folders.is_empty());
    for data in folders {
        let is_kept = |name: &str| ["manifest.json", "samples.csv", "failures.csv", "slow-paths.csv"].contains(&name);
        let copy = tempfile::tempdir().unwrap();
        for file in data.read_dir().unwrap().flatten().filter(|file| is_kept(file.file_name().to_str().unwrap())) {
            fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
        }
        report(&copy, "table").unwrap();
        let [stored, made] = [&data, copy.path()].map(|folder| fs::read_to_string(folder.join("summary.md")).unwrap());
        assert!(stored == made, "the summary is out of date; run `jitlab report {}`", data.display());
    }
}
