//! Whole runs of `bench`, with shell scripts standing in for the engine, PHP and Valgrind.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::cli::measuring::{BenchArgs, parsed};

/// Runs a "PHP" file as a shell script, which sees its back end in `$backend`. One that sets `result` counts as
/// having returned a closure, and is driven as drive.php would. As PHP, it has a function JIT but no tracing one,
/// and opcache and ctype are modules.
const ENGINE: &str = r#"
    backend=php
    while [ $# -gt 1 ]; do
        case $1 in
            --backend=*) backend=${1#*=} ;;
            --stats) echo '{"compile_ns":5000,"code_bytes":64,"regions":[{"function":"f","file":"/a.php","line":1,
                "start_address":0,"end_address":64,"ops":3,"code_bytes":64,"compile_ns":9,"backend_ns":5}]}' > "$2" ;;
            -dopcache.jit=*) jit=${1#*=} ;;
            -dzend_extension=opcache) opcache=loaded ;;
            -r) case "$2 $opcache $jit" in
                    *opcache.so*|*ctype.so*) echo 1 ;;
                    *"loaded function") echo 0 ;;
                    *loaded\ *) echo off ;;
                esac
                exit ;;
        esac
        shift
    done
    [ "$1" != -v ] || { echo 'PHP 8.2.0 (cli)'; exit; }
    . "${JITLAB_WORKLOAD:-$1}"
    [ -n "$JITLAB_WORKLOAD" ] && [ -n "$result" ] || exit 0
    times=$(seq -s ' ' 101 $((100 + JITLAB_WARMUP + JITLAB_ITERATIONS)))
    for time in $times; do printf '%s' "$each"; done
    echo "$result"
    echo "jitlab-times $times" >&2"#;

/// Counts 1000 instructions outside the phases, 70 of PHP compilation and 30 an iteration.
const VALGRIND: &str = r#"
    [ "$1" != --version ] || { echo valgrind-3.19.0; exit; }
    while [ "${1#--}" != "$1" ]; do
        case $1 in --callgrind-out-file=*) profile=${1#*=} ;; esac
        shift
    done
    dump() { printf 'desc: Trigger: %s\nevents: Ir\nfn=f\n0 %s\ntotals: %s\n' "$1" "$2" "$2" >> "$profile"; }
    dump 'Client Request: php_compile' 70
    [ -z "$JITLAB_WORKLOAD" ] || dump 'Client Request: warmup' $((30 * JITLAB_WARMUP))
    [ -z "$JITLAB_WORKLOAD" ] || dump 'Client Request: warm' $((30 * JITLAB_ITERATIONS))
    dump 'Program termination' 1000
    exec "$@""#;

/// Another process writes the file: one that we held open while a parallel test forked could not be executed.
pub(super) fn shell_script(folder: &Path, name: &str, body: &str) -> PathBuf {
    let path = folder.join(name);
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
    assert!(Command::new("sh").args(["-c", write]).arg(&path).arg(body).status().unwrap().success());
    path
}

struct Lab {
    folder: TempDir,
    engine: PathBuf,
    valgrind: PathBuf,
}

impl Lab {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let engine = shell_script(folder.path(), "engine", ENGINE);
        let valgrind = shell_script(folder.path(), "valgrind", VALGRIND);
        Self { folder, engine, valgrind }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn bench(&self, files: &[(&str, &str)], flags: &str) -> Result<usize> {
        let flags = flags.replace("PHP", self.engine.to_str().unwrap());
        let mut args: BenchArgs = parsed(&Vec::from_iter(flags.split(' ')));
        for (name, body) in files {
            fs::write(self.path(name), body).unwrap();
            args.run.sources.push(self.path(name));
        }
        let libraries = LibraryCache::new(self.path("libraries"), self.path("no-apt-get"));
        let tools = Tools {
            jitlab: self.engine.clone(),
            valgrind: self.valgrind.clone(),
            libraries,
            sites: SiteCache::new(self.path("sites"), self.engine.clone(), self.path("no-apt-get")),
            counts: self.path("counts"),
            turns: self.path("turns"),
        };
        let out = Destination::Given(self.path("out"));
        crate::commands::bench::plan(&args, &tools)?.run(out, &args.run, tools).map(|(_, failures)| failures)
    }

    /// The lines of a results file that hold `text`, sorted.
    fn rows(&self, file: &str, text: &str) -> Vec<String> {
        let rows = fs::read_to_string(self.path("out").join(file)).unwrap();
        let mut rows: Vec<_> = rows.lines().filter(|row| row.contains(text)).map(str::to_owned).collect();
        rows.sort();
        rows
    }

    fn samples(&self, text: &str) -> Vec<String> {
        self.rows(results::SAMPLES_FILE, text)
    }

    fn failures(&self) -> Vec<String> {
        self.rows(results::FAILURES_FILE, ",").into_iter().filter(|row| !row.starts_with("workload,")).collect()
    }
}

#[test]
fn a_closure_gives_every_iteration_and_every_phase() {
    let lab = Lab::new();
    assert_eq!(lab.bench(&[("a.php", "result=42")], "--backend=ir --warmup=1 --iterations=2").unwrap(), 0);
    let times = ["a,ir,2,wall_ns,warm,1,102", "a,ir,2,wall_ns,warm,2,103", "a,ir,2,wall_ns,warmup,0,101"];
    assert_eq!(lab.samples("2,wall_ns,warm"), times);
    let counts = ["php_compile,,70", "startup,,1000", "warm,,60", "warmup,,30"];
    assert_eq!(lab.samples("instructions,"), counts.map(|count| format!("a,ir,0,instructions,{count}")));
    assert_eq!(lab.samples(",code_bytes,process,,64").len(), 5);
    assert_eq!(lab.samples(",peak_rss_bytes,").len(), 5);
    assert_eq!(lab.rows(results::REGIONS_FILE, "a,ir"), ["a,ir,f,a.php,1,3,64,9,5"]);
}

#[test]
fn a_quick_run_keeps_only_the_phases_that_it_counted_whole() {
    let lab = Lab::new();
    lab.bench(&[("a.php", "result=42")], "--backend=ir --quick --metrics=instructions").unwrap();
    assert_eq!(lab.samples("instructions,"), ["a,ir,0,instructions,warm,,30"]);
}

#[test]
fn phps_warm_count_is_a_difference_of_two_runs_even_when_iterations_print() {
    let lab = Lab::new();
    assert_eq!(lab.bench(&[("a.php", "result=42 each=.")], "--backend=ir --php=PHP --iterations=4").unwrap(), 0);
    assert_eq!(lab.samples("php,0,instructions"), ["a,php,0,instructions,warm,,120"]);
    assert_eq!(lab.rows(results::FUNCTIONS_FILE, "a,php,"), ["a,php,f,120"]);
    assert_eq!(lab.rows(results::MANIFEST_FILE, "8.2.0 with opcache").len(), 1);
}

#[test]
fn a_php_jit_that_is_not_really_on_is_not_measured() {
    let lab = Lab::new();
    lab.bench(&[("a.php", "result=1")], "--backend=ir --php=PHP --metrics=wall --processes=1").unwrap();
    assert_eq!(
        ["php,", "php-function,", "php-tracing,"].map(|name| lab.samples(name).is_empty()),
        [false, false, true]
    );
    assert_eq!(lab.rows(results::MANIFEST_FILE, r#""baseline": "php""#).len(), 1);
}

#[test]
fn phps_modules_are_loaded_and_a_php_without_opcache_is_recorded_as_such() {
    const FLAGS: &str = "--backend=ir --php=PHP --metrics=wall --processes=1";
    let lines_with = |lab: &Lab, texts: [&str; 3]| texts.map(|text| lab.rows(results::MANIFEST_FILE, text).len());
    let texts = ["-dzend_extension=opcache", "-dextension=ctype", "8.2.0 without opcache"];
    let lab = Lab::new();
    lab.bench(&[("a.php", "result=1")], FLAGS).unwrap();
    assert_eq!(lines_with(&lab, texts), [2, 2, 0]);

    let lab = Lab::new();
    shell_script(lab.folder.path(), "engine", &ENGINE.replace("*opcache.so*|", ""));
    lab.bench(&[("a.php", "result=1")], FLAGS).unwrap();
    assert_eq!(lines_with(&lab, texts), [0, 1, 1]);
}

#[test]
fn the_default_engine_is_measured_beside_each_back_end() {
    let lab = Lab::new();
    lab.bench(&[("a.php", "result=1")], "--quick --metrics=wall").unwrap();
    for name in ["interp", "template", "cranelift", "ir", "template+ir"] {
        assert_eq!(lab.samples(&format!("a,{name},0,wall_ns,warm,")).len(), 4, "{name}");
    }
}

#[test]
fn a_quick_simulation_lets_the_caches_see_the_warm_up() {
    let lab = Lab::new();
    lab.bench(&[("a.php", "result=42")], "--backend=ir --quick --simulate --metrics=instructions").unwrap();
    assert_eq!(lab.samples("instructions,warmup"), ["a,ir,0,instructions,warmup,,60"]);
}

#[test]
fn a_plain_script_is_measured_as_a_whole_process_without_the_driver() {
    let lab = Lab::new();
    assert_eq!(
        lab.bench(&[("a.php", r#"echo hello; [ -z "$JITLAB_WORKLOAD" ] || exit 1"#)], "--backend=ir --quick").unwrap(),
        0
    );
    assert_eq!(
        lab.samples("instructions,"),
        ["a,ir,0,instructions,php_compile,,70", "a,ir,0,instructions,process,,1070"]
    );
    assert_eq!(lab.samples("wall_ns").len(), 3);
}

#[test]
fn each_kind_of_failure_is_recorded_and_the_rest_still_run() {
    let lab = Lab::new();
    let files = [
        ("broken.php", "echo 'Parse error: in broken.php on line 1'; exit 255"),
        ("early.php", "result=1; [ $backend = interp ] || { echo 1; exit; }"),
        ("good.php", "result=1"),
        ("wrong.php", "result=$backend"),
    ];
    assert_eq!(lab.bench(&files, "--backend=interp,ir").unwrap(), 4);
    let syntax = "on the unoptimized interpreter: exit status 255: Parse error: in broken.php on line 1";
    let expected = [
        &format!("broken,interp,{syntax}"),
        &format!("broken,ir,{syntax}"),
        "early,ir,it exited before its last iteration",
        "wrong,ir,\"wrong output at line 1: expected `interp\\n`, got `ir\\n`\"",
    ];
    assert_eq!(lab.failures(), expected);
    assert_eq!(lab.samples("wrong,ir"), [""; 0]);
    assert_eq!(lab.samples("instructions,warm,").len(), 4);
}

#[test]
fn a_workload_that_hangs_times_out() {
    let lab = Lab::new();
    assert_eq!(lab.bench(&[("a.php", "sleep 9999")], "--backend=ir --timeout=1").unwrap(), 1);
    assert_eq!(lab.failures(), ["a,ir,on the unoptimized interpreter: timed out after 1 s"]);
}

#[test]
fn a_library_that_cannot_be_fetched_fails_only_its_workload() {
    let lab = Lab::new();
    assert_eq!(lab.bench(&[("a.php", "result=1")], "apps --only=a,parsedown --backend=ir").unwrap(), 1);
    assert!(lab.failures()[0].starts_with("parsedown,ir,could not fetch Debian's php-parsedown"));
}

#[test]
fn without_valgrind_the_rest_is_measured() {
    let lab = Lab::new();
    fs::remove_file(&lab.valgrind).unwrap();
    let error = lab.bench(&[("a.php", "result=1")], "--metrics=instructions").unwrap_err();
    assert!(error.to_string().contains("apt-get install valgrind"));

    assert_eq!(lab.bench(&[("a.php", "result=1")], "--backend=ir --quick").unwrap(), 0);
    assert_eq!((lab.samples("instructions,").len(), lab.samples("wall_ns,warm,").len()), (0, 12));
}

#[test]
fn results_are_never_overwritten() {
    let lab = Lab::new();
    lab.bench(&[("a.php", "result=1")], "--backend=ir --quick").unwrap();
    let before = lab.samples("");
    assert!(lab.bench(&[("b.php", "result=1")], "--quick").unwrap_err().to_string().contains("already exists"));
    assert_eq!(lab.samples(""), before);
}

#[test]
fn a_run_killed_at_any_byte_resumes_with_each_finished_process_kept() {
    const FLAGS: &str = "--backend=ir --quick --processes=2 --resume";
    let lab = Lab::new();
    let run = || lab.bench(&[("a.php", "result=1")], FLAGS).unwrap();
    let path = lab.path("out").join(results::SAMPLES_FILE);
    // Times and memory differ from run to run.
    let without_values =
        |file| Vec::from_iter(lab.rows(file, "").iter().map(|row| row.rsplit_once(',').unwrap().0.to_owned()));
    let tables = || [results::SAMPLES_FILE, results::REGIONS_FILE, results::FUNCTIONS_FILE].map(without_values);
    run();
    let (whole, expected) = (fs::read_to_string(&path).unwrap(), tables());
    let first_process_end = whole.find("a,ir,1,").unwrap();
    for length in (0..whole.len()).step_by(67).chain([first_process_end - 1, first_process_end, whole.len() - 1]) {
        fs::write(&path, &whole[..length]).unwrap();
        run();
        assert_eq!(tables(), expected, "cut at {length}");
        assert!(
            length < first_process_end || fs::read_to_string(&path).unwrap().starts_with(&whole[..first_process_end])
        );
    }
}

#[test]
fn only_the_same_run_is_resumed() {
    let lab = Lab::new();
    lab.bench(&[("a.php", "result=1")], "--backend=ir --quick").unwrap();
    let before = lab.samples("");
    let refusal = |body, flags| format!("{:#}", lab.bench(&[("a.php", body)], flags).unwrap_err());
    assert!(
        refusal("result=1", "--backend=ir --quick --resume --timeout=9")
            .contains("`protocol.timeout_seconds` was 120 and is now 9")
    );
    assert!(refusal("result=2", "--backend=ir --quick --resume").contains("`workloads[0].digest` was"));
    assert_eq!(lab.samples(""), before);
}

#[test]
fn the_seed_decides_the_order_and_a_workloads_configurations_stay_together() {
    let order = |seed| {
        let lab = Lab::new();
        let flags = format!("--backend=interp,ir --metrics=compile --processes=6 --seed={seed}");
        lab.bench(&[("a.php", "result=1"), ("b.php", "result=1")], &flags).unwrap();
        let rows = fs::read_to_string(lab.path("out").join(results::SAMPLES_FILE)).unwrap();
        Vec::from_iter(rows.lines().filter_map(|row| Some(row.split_once(",peak_rss")?.0.to_owned())))
    };
    let first = order(1);
    assert!(first == order(1) && first != order(2));
    assert!(first.chunks(2).all(|pair| pair[0][..1] == pair[1][..1]));
    assert!(["interp", "ir"].iter().all(|name| first.iter().step_by(2).any(|job| job.contains(name))));
}

#[test]
fn only_a_noisy_workload_gets_more_processes_than_the_pilot() {
    let lab = Lab::new();
    let noisy = r#"result=1; [ $backend = interp ] || seq() { echo $((100 + ${#JITLAB_PADDING} / 200)); }"#;
    let flags = "--backend=interp,ir --quick --metrics=wall --warmup=0 --iterations=1 --precision=2";
    lab.bench(&[("calm.php", "result=1"), ("noisy.php", noisy)], flags).unwrap();
    let processes = |pair| lab.samples(pair).iter().filter(|row| row.contains("peak_rss")).count();
    assert_eq!(processes("calm,ir"), 3);
    assert!(processes("noisy,ir") > 8 && processes("noisy,ir") == processes("noisy,interp"));
}

#[test]
fn a_checksum_that_a_package_update_changed_is_explained_and_learnt() {
    let lab = Lab::new();
    fs::create_dir_all(lab.path("libraries/.unpacked")).unwrap();
    // Whatever file it is given, this engine gives another checksum than the stored one.
    shell_script(lab.folder.path(), "engine", &ENGINE.replace(r#". "${JITLAB_WORKLOAD:-$1}""#, "result=new"));
    let failures_with = |version| {
        fs::write(lab.path("libraries/.unpacked/php-parsedown"), version).unwrap();
        fs::remove_dir_all(lab.path("out")).ok();
        lab.bench(&[], "--only=parsedown --backend=ir --metrics=wall --processes=1").unwrap()
    };
    assert_eq!((failures_with("1.7.4-1"), failures_with("1.8-1")), (1, 0));
    let note = "a package update changed the checksum (php-parsedown is 1.8-1 instead of 1.7.4-1)";
    assert_eq!([note, r#""php-parsedown": "1.8-1""#].map(|text| lab.rows(results::MANIFEST_FILE, text).len()), [1, 1]);
}

#[test]
fn what_newer_packages_depend_on_is_fetched_only_for_them() {
    let lab = Lab::new();
    fs::create_dir_all(lab.path("libraries/.unpacked")).unwrap();
    let (packages, versions) =
        workloads::embedded::workloads().find(|each| each.name == "symfony-request").unwrap().packages();
    let failure_with = |suffix: &str| {
        for (package, version) in packages.iter().zip(&versions) {
            fs::write(lab.path("libraries/.unpacked").join(package), format!("{version}{suffix}")).unwrap();
        }
        fs::remove_dir_all(lab.path("out")).ok();
        lab.bench(&[], "--only=symfony-request --backend=ir --metrics=wall --processes=1").unwrap();
        lab.failures().concat()
    };
    assert!(!failure_with("").contains("could not fetch"));
    assert!(failure_with("+newer").contains("could not fetch Debian's php-symfony-var-exporter"));
}

#[test]
fn a_twin_in_c_gives_the_kernels_checksum() {
    let lab = Lab::new();
    lab.bench(&[], "--only=sieve,lexer --native --backend=ir --metrics=wall --processes=1 --quick").unwrap();
    assert_eq!((lab.samples("sieve,c,0,wall_ns,warm,").len(), lab.samples("lexer,c").len()), (4, 0));
    assert!(lab.failures().iter().all(|failure| !failure.contains(",c,")));
}

#[test]
fn an_odd_name_stays_text_from_the_command_line_to_the_charts() {
    let lab = Lab::new();
    lab.bench(&[("=é, \"$(b)\" <i>|\n.php", "result=1")], "--backend=interp,ir --quick").unwrap();
    assert!(lab.samples("ir,0,code_bytes")[0].starts_with(r#""'=é, ""$(b)"" <i>|\n",ir"#));

    #[cfg(feature = "charts")]
    {
        let out = lab.path("out");
        crate::report::after_bench(&out, crate::cli::measuring::Format::Markdown).unwrap();
        assert_eq!(lab.rows("summary.md", r#"| =é, "\$(b)" \<i\>\|\\n "#).len(), 4);
        let chart = fs::read_to_string(out.join("speedup.svg")).unwrap();
        let chart = roxmltree::Document::parse(&chart).unwrap();
        assert!(chart.descendants().any(|node| node.text().is_some_and(|text| text.trim() == r#"=é, "$(b)" <i>|\n"#)));
    }
}
