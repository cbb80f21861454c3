//! `jitlab cgi`: what a script is told of its request, the head of its response, and repeated requests.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use serde::Deserialize;

use crate::engines::{Outcome, folder_with, jitlab};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Request {
    name: String,
    code: Option<String>,
    ini: Vec<String>,
    env: BTreeMap<String, String>,
    body: String,
    response: String,
}

#[derive(Deserialize)]
struct Requests {
    request: Vec<Request>,
}

impl Request {
    fn of(code: &str) -> Self {
        Self { code: Some(code.to_owned()), ..Self::default() }
    }

    /// Paths in the response lose their folder.
    fn send(&self, folder: &Path, flags: &str) -> Outcome {
        let source =
            self.code.as_ref().map_or(include_str!("web/input.php").to_owned(), |code| format!("<?php {code}"));
        fs::write(folder.join("index.php"), source).unwrap();
        fs::write(folder.join("body"), &self.body).unwrap();
        let mut command = jitlab(&format!("cgi -d expose_php=0 {flags}"));
        command.args(self.ini.iter().map(|setting| format!("-d{setting}"))).arg(folder.join("index.php"));
        command.env_clear().env("REQUEST_METHOD", "GET").env("SCRIPT_NAME", "/index.php");
        command.env("CONTENT_LENGTH", self.body.len().to_string()).envs(&self.env);
        let outcome = Outcome::of(command.stdin(File::open(folder.join("body")).unwrap()));
        let prefix = format!("{}/", folder.canonicalize().unwrap().display());
        Outcome { stdout: outcome.stdout.replace(&prefix, ""), ..outcome }
    }
}

const HEAD: &str = "Content-type: text/html; charset=UTF-8\r\n\r\n";

#[test]
fn each_request_gets_phps_response_every_time() {
    let requests: Requests = toml::from_str(include_str!("web/requests.toml")).unwrap();
    for request in requests.request {
        let run = request.send(folder_with(&[]).path(), "-T 1,1");
        assert_eq!(run.stdout, request.response.repeat(2), "{}: {}", request.name, run.stderr);
    }
}

#[test]
fn repeats_are_timed_and_share_only_code() {
    let request =
        Request::of("function count_up() { static $n = 0; return ++$n; } echo count_up(), isset($left); $left = 1;");
    let run = request.send(folder_with(&[]).path(), "-T 2,3");
    assert_eq!((run.status, run.stdout), (Some(0), format!("{HEAD}1").repeat(5)));
    let seconds = run.stderr.trim().strip_prefix("Elapsed time: ").and_then(|rest| rest.strip_suffix(" sec"));
    assert!(seconds.unwrap().parse::<f64>().unwrap() > 0.0);
}

#[test]
fn a_changed_file_is_seen_unless_timestamps_are_not_validated() {
    let request = Request::of("echo $n = require 'n.php'; file_put_contents('n.php', '<?php return ' . ++$n . ';');");
    for (flags, numbers) in [("", [1, 2, 3]), ("-d opcache.validate_timestamps=0", [1, 1, 1])] {
        let run = request.send(folder_with(&[("n.php", "<?php return 1;")]).path(), &format!("-T 3 {flags}"));
        assert_eq!(run.stdout, numbers.map(|number| format!("{HEAD}{number}")).concat());
    }
}

#[test]
fn an_upload_that_is_not_moved_is_removed() {
    let folder = folder_with(&[]);
    let request = Request {
        ini: vec![format!("upload_tmp_dir=\"{}\"", folder.path().display())],
        env: [("REQUEST_METHOD", "POST"), ("CONTENT_TYPE", "multipart/form-data; boundary=B")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into(),
        body: "--B\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\ntext\r\n--B--".to_owned(),
        ..Request::of("echo count(glob('php*'));")
    };
    assert_eq!(request.send(folder.path(), "-T 2").stdout, format!("{HEAD}1").repeat(2));
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_count_that_is_no_number_is_refused() {
    for count in ["0", "1,", "x", "1,2,3"] {
        let run = Request::of("").send(folder_with(&[]).path(), &format!("-T {count}"));
        assert!(run.status == Some(2) && run.stderr.contains("write whole numbers"), "{}", run.stderr);
    }
}
