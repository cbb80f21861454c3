//! `jitlab compile` and `jitlab bench` on a user's own files, and flags that the engine refuses.

use std::fs;

use tempfile::TempDir;

use crate::engines::{BACK_ENDS, Outcome, counter, jitlab};

pub fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

pub fn within(folder: &TempDir, words: &str) -> Outcome {
    Outcome::of(jitlab(words).current_dir(folder))
}

#[test]
fn a_mistake_is_named_and_the_script_does_not_run() {
    let folder = folder_with(&[("a.php", "<?php echo 'ran';")]);
    let mistakes = [
        ("run missing.php", "missing.php"),
        ("run --passes default,scpp a.php", "`scpp`"),
        ("run --set call-treshold=1 a.php", "no setting is named `call-treshold`"),
        ("run --set inline-size=-1 a.php", "`inline-size` takes a whole number"),
    ];
    for (words, cause) in mistakes {
        let run = within(&folder, words);
        assert!(matches!(run.status, Some(1 | 2)) && run.stderr.contains(cause), "`{words}` said: {}", run.stderr);
        assert_eq!(run.stdout, "");
    }
}

#[test]
fn compile_takes_every_function_under_a_folder_and_runs_none() {
    let folder = folder_with(&[
        ("src/a.php", "<?php function twice($n) { return 2 * $n; } echo 'ran';"),
        ("src/deep/b.php", "<?php class B extends Missing { function all() { yield fn() => $this; } }"),
        ("src/notes.txt", "<?php not PHP"),
    ]);
    let stats = folder.path().join("stats.json");
    for backend in BACK_ENDS {
        let run = within(&folder, &format!("compile --backend {backend} --stats stats.json src"));
        assert_eq!(run.status, Some(0), "{backend} said: {}", run.stderr);
        assert!(!run.stdout.contains("ran"));
        // Two top levels, a function, a method and a closure.
        assert_eq!((counter(&stats, "regions_compiled"), counter(&stats, "regions_failed")), (5, 0), "on {backend}");
    }
}

#[test]
fn compile_names_the_file_and_line_of_a_syntax_error() {
    let run = within(&folder_with(&[("src/bad.php", "<?php\n\nfunction (")]), "compile src");
    assert!(run.status == Some(255) && run.stderr.contains("bad.php:3"), "{}", run.stderr);
}

const BENCH: &str = "bench --backend interp,ir --metrics wall,compile --quick --out results";
const SUM: &str = "<?php return function () { for ($i = $sum = 0; $i < 1000; $i++) { $sum += $i; } return $sum; };";

/// The values of one metric in `samples.csv`, for one workload on one configuration.
fn samples(folder: &TempDir, workload: &str, configuration: &str, metric: &str) -> Vec<f64> {
    let mut reader = csv::Reader::from_path(folder.path().join("results/samples.csv")).unwrap();
    let rows = reader.deserialize::<std::collections::HashMap<String, String>>().map(Result::unwrap);
    rows.filter(|row| row["workload"] == workload && row["configuration"] == configuration && row["metric"] == metric)
        .map(|row| row["value"].parse().unwrap())
        .collect()
}

#[test]
fn bench_measures_a_users_file() {
    let folder = folder_with(&[("sum.php", SUM)]);
    let run = within(&folder, &format!("{BENCH} sum.php"));
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    for (configuration, compiles) in [("interp", false), ("ir", true)] {
        let times = samples(&folder, "sum", configuration, "wall_ns");
        assert!(times.len() >= 5 && times.iter().all(|&time| time > 0.0), "{configuration} took {times:?}");
        assert_eq!(
            samples(&folder, "sum", configuration, "regions_compiled").iter().any(|&count| count > 0.0),
            compiles
        );
    }
}

#[test]
fn bench_gives_no_figure_for_a_workload_that_fails_and_measures_the_rest() {
    let broken = "<?php return function () { throw new LogicException('broken on purpose'); };";
    let folder = folder_with(&[("broken.php", broken), ("sum.php", SUM)]);
    let run = within(&folder, &format!("{BENCH} broken.php sum.php"));
    assert_eq!(run.status, Some(1));
    assert!((run.stdout + &run.stderr).contains("broken on purpose"), "{}", run.stderr);
    assert!(samples(&folder, "broken", "ir", "wall_ns").is_empty());
    assert!(!samples(&folder, "sum", "ir", "wall_ns").is_empty());
}
