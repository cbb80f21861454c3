//! Sites in `bench`, `ab`, `check` and `dump`, from end to end, with a tiny site in a suite file.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const JITLAB: &str = env!("CARGO_BIN_EXE_jitlab");

/// A copy of the fixture, in a folder that also takes the cache, the temporary files and the results.
struct Lab(TempDir);

struct Outcome {
    has_succeeded: bool,
    stdout: String,
    stderr: String,
}

impl Lab {
    fn new() -> Self {
        let lab = Self(tempfile::tempdir().unwrap());
        for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/site").read_dir().unwrap() {
            let file = file.unwrap();
            fs::copy(file.path(), lab.0.path().join(file.file_name())).unwrap();
        }
        lab
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.0.path().join(file), text).unwrap();
    }

    fn edit(&self, file: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.0.path().join(file)).unwrap();
        assert!(text.contains(from), "{from}");
        self.write(file, &text.replacen(from, to, 1));
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(JITLAB);
        command.args(shlex::split(line).unwrap()).current_dir(&self.0);
        command.env("TMPDIR", self.0.path()).env("XDG_CACHE_HOME", self.0.path());
        command
    }

    fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line))
    }

    fn succeed(&self, line: &str) -> String {
        let outcome = self.run(line);
        assert!(outcome.has_succeeded, "{}{}", outcome.stdout, outcome.stderr);
        outcome.stdout
    }

    /// The values in `out/samples.csv` of the first process whose row has all of `fields`.
    fn samples(&self, fields: &[&str]) -> Vec<u64> {
        let mut reader = csv::Reader::from_path(self.0.path().join("out/samples.csv")).unwrap();
        let rows = reader.records().map(Result::unwrap).filter(|row| &row[2] == "0");
        let rows = rows.filter(|row| fields.iter().all(|wanted| row.iter().any(|field| field == *wanted)));
        rows.map(|row| row[6].parse().unwrap()).collect()
    }
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|text| String::from_utf8_lossy(&text).into_owned());
        Self { has_succeeded: output.status.success(), stdout, stderr }
    }
}

const BRIEFLY: &str = "--metrics=wall --processes=1 --warmup=2 --iterations=3 --out=out";

#[test]
fn each_request_is_an_iteration_with_its_own_times() {
    let lab = Lab::new();
    lab.succeed(&format!("bench suite.toml --backend=ir {BRIEFLY}"));
    for workload in ["shop/list", "shop/order"] {
        assert_eq!(["warmup", "warm"].map(|phase| lab.samples(&[workload, "wall_ns", phase]).len()), [2, 3]);
        let compiling = lab.samples(&[workload, "php_compile_ns", "warmup"]);
        assert!(compiling[0] > 0 && compiling[1] == 0, "{compiling:?}");
        assert!(lab.samples(&[workload, "jit_compile_ns", "warmup"])[0] > 0);
    }
}

#[test]
fn the_php_cgi_of_an_outside_php_gets_the_body_for_every_request() {
    let lab = Lab::new();
    // Like php-cgi, it reads a body for each request, and knows nothing of compile times.
    let cgi = r#"#!/bin/sh
        while [ "$1" != -T ]; do shift; done
        for n in $(seq $(($(echo "$2" | tr , +)))); do
            printf '\njitlab-request %016x\n' $((n * 1000))
            head -c "$CONTENT_LENGTH"
        done"#;
    let install = "printf '%s\\n' \"$0\" > php-cgi && chmod +x php-cgi && touch php";
    assert!(Command::new("sh").args(["-c", install, cgi]).current_dir(&lab.0).status().unwrap().success());
    let suite = "site = [{ name = 'echo', script = 'index.php', body = 'a=1', expected = 'a=1' }]\n\
                 configuration = [{ name = 'theirs', command = './php' }]";
    lab.write("suite.toml", suite);
    lab.succeed(&format!("bench suite.toml {BRIEFLY}"));
    assert_eq!(lab.samples(&["wall_ns", "warm"]), [1000; 3]);
}

#[test]
fn the_instructions_between_requests_and_in_sqlite_are_parts_of_their_own() {
    let lab = Lab::new();
    if cfg!(feature = "sqlite") {
        lab.edit("index.php", "echo total", "(new PDO('sqlite::memory:'))->query('SELECT 1');\necho total");
    }
    lab.succeed("bench suite.toml --only=shop/list --backend=interp --metrics=instructions --warmup=2 --out=out");
    let part = |name: &str| lab.samples(&[&format!("instructions_in_{name}")])[0];
    assert!(part("request") > 0 && part("interpreter") > 0);
    assert_eq!(part("sqlite") > 0, cfg!(feature = "sqlite"));
    let names = ["generated", "interpreter", "helpers", "builtins", "memory", "pcre", "sqlite", "request"];
    let (sum, whole) = (names.map(part).iter().sum::<u64>(), lab.samples(&["instructions", "warm"])[0]);
    assert!(sum.abs_diff(whole) <= names.len() as u64, "{sum} of {whole}");
}

#[test]
fn a_site_against_itself_has_no_verdict() {
    let line = "ab suite.toml --only=shop/order --a=--backend=interp --b=--backend=interp --metrics=instructions";
    let json = Lab::new().succeed(&format!("{line} --quick --warmup=2 --format=json"));
    let row = &serde_json::from_str::<Value>(&json).unwrap()["comparisons"][0]["rows"][0];
    assert_eq!(row["instructions"]["verdict"], "no change", "{row}");
}

#[test]
fn a_response_that_goes_wrong_late_is_found() {
    let lab = Lab::new();
    lab.succeed("check suite.toml --backend=template+ir --requests=3");
    // Only a JIT gets it wrong, and only once it has compiled something.
    lab.edit("index.php", "echo total", "if (jitlab_jit_compile_ns() > 0) echo 'wrong ';\necho total");

    let checked = lab.run("check suite.toml --only=shop/list --backend=interp,ir --mode=function --requests=3");
    assert!(checked.stdout.starts_with("WRONG shop/list: response 2: wrong output at line 6"), "{}", checked.stdout);
    assert!(checked.stdout.contains("with --backend=ir") && !checked.stdout.contains("interp"), "{}", checked.stdout);
    let measured = lab.run(&format!("bench suite.toml --backend=ir {BRIEFLY}"));
    assert!(measured.stderr.contains("failed: shop/order on ir: response 2: wrong output"), "{}", measured.stderr);
    let dumped = lab.run("dump --stage=lir suite.toml --only=shop/list");
    assert!(dumped.stderr.contains("warning: shop/list: response 2: wrong output"), "{}", dumped.stderr);
    assert!(!checked.has_succeeded && !measured.has_succeeded && dumped.has_succeeded);
}

#[test]
fn a_site_that_cannot_be_checked_is_told_what_to_do() {
    let fault = |file, from, to| {
        let lab = Lab::new();
        lab.edit(file, from, to);
        lab.run("check suite.toml --only=shop/list --backend=interp").stdout
    };
    let faults = [
        (fault("suite.toml", "volatile =", "# volatile ="), "give the site a `volatile` pattern"),
        (fault("suite.toml", "page 2 of", "page 3 of"), "it does not contain `page 3 of shop.test`"),
        (fault("index.php", "total(300)", "totl(300)"), "Call to undefined function totl()"),
    ];
    for (fault, message) in faults {
        assert!(fault.contains(message), "{fault}");
    }
}

#[test]
fn a_site_keeps_its_own_prepended_file_and_sees_none_of_our_variables() {
    let lab = Lab::new();
    lab.write("first.php", "<?php $first = 'prepended';");
    lab.write("index.php", "<?php echo $first, ' ', $_SERVER['OURS'] ?? 'unset';");
    let site = "name = 'a'\nscript = 'index.php'\nini.auto_prepend_file = 'first.php'\ncontains = 'prepended unset'";
    lab.write("suite.toml", &format!("[[site]]\n{site}"));
    let outcome = Outcome::of(lab.command("check suite.toml --backend=interp --requests=2").env("OURS", "set"));
    assert!(outcome.has_succeeded, "{}", outcome.stdout);
}

#[test]
fn dump_shows_the_code_of_every_file_that_a_request_runs() {
    let lab = Lab::new();
    let dump = |flags: &str| lab.succeed(&format!("dump suite.toml --only=shop/order --function=total {flags}"));
    assert!(dump("--stage=asm --requests=2").starts_with("; total, "));
    let bytecode = dump("--stage=bytecode");
    assert!(bytecode.lines().next().unwrap().ends_with("/prices.php"), "{bytecode}");
    assert!(lab.run("dump --stage=asm suite.toml").stderr.contains("--only: shop/list, shop/order"));
}

#[cfg(feature = "sqlite")]
#[test]
fn a_built_in_site_that_lacks_a_tool_leaves_the_others_to_run() {
    let lab = Lab::new();
    let mut bench = lab.command(&format!("bench sites suite.toml --only=symfony,shop --backend=interp {BRIEFLY}"));
    let outcome = Outcome::of(bench.env("PATH", lab.0.path()));
    assert!(outcome.stderr.contains("`apt-get` or `dpkg-deb` was not found; run jitlab on"), "{}", outcome.stderr);
    assert!(outcome.stderr.ends_with("error: 3 of the measurements failed\n"), "{}", outcome.stderr);
    assert_eq!(lab.samples(&["shop/list", "wall_ns", "warm"]).len(), 3);
}
