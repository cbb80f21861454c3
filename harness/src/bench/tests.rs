//! Whole runs of `bench`, with shell scripts standing in for the engine, PHP and Valgrind.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::cli::bench_args;

/// Runs a "PHP" file as a shell script, which sees its back end in `$backend`. One that sets `result` counts as
/// having returned a closure, and is driven as drive.php would.
const ENGINE: &str = r#"
    backend=php
    while [ $# -gt 1 ]; do
        case $1 in
            --backend=*) backend=${1#*=} ;;
            --stats) echo '{"compile_ns":5000,"code_bytes":64}' > "$2" ;;
            -v) break ;;
        esac
        shift
    done
    [ "$1" != -v ] || { echo 'PHP 8.5.0 (cli) with Zend OPcache'; exit; }
    . "${JITLAB_WORKLOAD:-$1}"
    [ -n "$JITLAB_WORKLOAD" ] && [ -n "$result" ] || exit 0
    times=$(seq -s ' ' 101 $((100 + JITLAB_WARMUP + JITLAB_ITERATIONS)))
    for time in $times; do printf '%s' "$each"; done
    echo "$result"
    echo "jitlab-times $times" >&2"#;

/// Counts 1000 instructions outside the phases, 70 of PHP compilation and 30 an iteration.
const VALGRIND: &str = r#"
    [ "$1" != --version ] || { echo valgrind-3.19.0; exit; }
    while [ "${1#--}" != "$1" ]; do profile=${1#*=}; shift; done
    dump() { printf 'desc: Trigger: %s\ntotals: %s\n' "$1" "$2" >> "$profile"; }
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
        let mut args = bench_args(&flags.replace("PHP", self.engine.to_str().unwrap()).split(' ').collect::<Vec<_>>());
        for (name, body) in files {
            fs::write(self.path(name), body).unwrap();
            args.sources.push(self.path(name));
        }
        let libraries = LibraryCache::new(self.path("libraries"), self.path("no-apt-get"));
        let tools = Tools { jitlab: self.engine.clone(), valgrind: self.valgrind.clone(), libraries };
        measure_into(&self.path("out"), &args, tools, Timestamp::UNIX_EPOCH)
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
    assert_eq!(lab.samples("instructions"), counts.map(|count| format!("a,ir,0,instructions,{count}")));
    assert_eq!(lab.samples(",code_bytes,process,,64").len(), 3);
    assert_eq!(lab.samples(",peak_rss_bytes,").len(), 3);
}

#[test]
fn a_quick_run_keeps_only_the_phases_that_it_counted_whole() {
    let lab = Lab::new();
    lab.bench(&[("a.php", "result=42")], "--backend=ir --quick --metrics=instructions").unwrap();
    assert_eq!(lab.samples("a,"), ["a,ir,0,instructions,startup,,1000", "a,ir,0,instructions,warm,,30"]);
}

#[test]
fn phps_warm_count_is_a_difference_of_two_runs_even_when_iterations_print() {
    let lab = Lab::new();
    assert_eq!(lab.bench(&[("a.php", "result=42 each=.")], "--backend=ir --php=PHP --iterations=4").unwrap(), 0);
    assert_eq!(lab.samples("php,0,instructions"), ["a,php,0,instructions,warm,,120"]);
    assert_eq!(lab.rows(results::MANIFEST_FILE, "8.5.0 with opcache").len(), 1);
}

#[test]
fn a_plain_script_is_measured_as_a_whole_process_without_the_driver() {
    let lab = Lab::new();
    assert_eq!(
        lab.bench(&[("a.php", r#"echo hello; [ -z "$JITLAB_WORKLOAD" ] || exit 1"#)], "--backend=ir --quick").unwrap(),
        0
    );
    assert_eq!(
        lab.samples("instructions"),
        ["a,ir,0,instructions,php_compile,,70", "a,ir,0,instructions,process,,1070"]
    );
    assert_eq!(lab.samples("wall_ns").len(), 1);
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
    assert_eq!((lab.samples("instructions").len(), lab.samples("wall_ns,warm,").len()), (0, 5));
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
fn an_odd_name_stays_text_from_the_command_line_to_the_charts() {
    let lab = Lab::new();
    lab.bench(&[("=é, \"$(b)\" <i>|\n.php", "result=1")], "--backend=interp,ir --quick").unwrap();
    assert!(lab.samples("ir,0,code_bytes")[0].starts_with(r#""'=é, ""$(b)"" <i>|\n",ir"#));

    #[cfg(feature = "report")]
    {
        let out = lab.path("out");
        crate::report::write_files(&crate::report::Summary::read(&out).unwrap(), &out).unwrap();
        assert_eq!(lab.rows("summary.md", r#"| =é, "\$(b)" \<i\>\|\\n "#).len(), 1);
        let chart = fs::read_to_string(out.join("speedup.svg")).unwrap();
        let chart = roxmltree::Document::parse(&chart).unwrap();
        assert!(chart.descendants().any(|node| node.text().is_some_and(|text| text.trim() == r#"=é, "$(b)" <i>|\n"#)));
    }
}
