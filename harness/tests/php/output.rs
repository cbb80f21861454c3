//! What a script has printed appears while it runs, and is not lost however the process ends.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::engines::{Outcome, binary, folder_with, jitlab};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// A process that does not outlive its test.
struct Running(Child);

impl Running {
    fn signal(&self, signal: i32) {
        // SAFETY: the process is our child, and has not been waited for.
        assert_eq!(unsafe { libc::kill(self.0.id() as i32, signal) }, 0);
    }

    fn ending_signal(&mut self) -> Option<i32> {
        wait_until("the process ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().signal()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_burst_appears_whole_while_the_script_spins() {
    let folder = folder_with(&[("a.php", "<?php for ($i = 0; $i < 5; $i++) { echo $i; } while (true) {}")]);
    let out = folder.path().join("out");
    for flags in ["", "--eager", "--backend interp"] {
        let mut command = jitlab(&format!("run {flags} a.php"));
        let _running = Running(command.current_dir(&folder).stdout(File::create(&out).unwrap()).spawn().unwrap());
        wait_until("the output appears", || fs::read(&out).unwrap() == b"01234");
    }
}

#[test]
fn a_burst_appears_whole_while_the_script_waits_for_a_lock() {
    let source = "<?php $file = fopen('a.php', 'r'); echo 'a'; echo $argc; flock($file, LOCK_EX); echo 'locked';";
    let folder = folder_with(&[("a.php", source)]);
    let lock = File::open(folder.path().join("a.php")).unwrap();
    lock.lock().unwrap();
    let out = folder.path().join("out");
    let _running =
        Running(jitlab("run a.php").current_dir(&folder).stdout(File::create(&out).unwrap()).spawn().unwrap());
    wait_until("the output appears", || fs::read(&out).unwrap() == b"a1");
    lock.unlock().unwrap();
    wait_until("the script goes on", || fs::read(&out).unwrap() == b"a1locked");
}

#[test]
fn a_signal_loses_nothing_that_was_printed_and_repeats_nothing() {
    // The name of the folder says how far the script has got, and renaming it flushes nothing.
    let source = "<?php mkdir('at/0', recursive: true);\n\
                  for ($i = 1; ; $i++) { echo $i, \"\\n\"; rename('at/' . $i - 1, \"at/$i\"); }";
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let folder = folder_with(&[("a.php", source)]);
        let out = folder.path().join("out");
        let mut command = Command::new("env");
        command.args(["--default-signal", &binary(), "run", "a.php"]).current_dir(&folder);
        let mut running = Running(command.stdout(File::create(&out).unwrap()).spawn().unwrap());
        wait_until("the script is under way", || fs::read(&out).unwrap().len() > 100);
        running.signal(signal);
        assert_eq!(running.ending_signal(), Some(signal));

        let progress = folder.path().join("at").read_dir().unwrap().next().unwrap().unwrap();
        let reached: usize = progress.file_name().to_str().unwrap().parse().unwrap();
        let lines = |last| String::from_iter((1..=last).map(|number| format!("{number}\n")));
        let printed = fs::read_to_string(&out).unwrap();
        assert!(printed.starts_with(&lines(reached)) && lines(reached + 1).starts_with(&printed), "at {reached}");
    }
}

#[test]
fn a_signal_ends_a_script_whose_reader_has_stopped_reading() {
    let folder = folder_with(&[("a.php", "<?php echo str_repeat('x', 1 << 20);")]);
    let mut running = Running(jitlab("run a.php").current_dir(&folder).stdout(Stdio::piped()).spawn().unwrap());
    running.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    running.signal(libc::SIGTERM);
    assert_eq!(running.ending_signal(), Some(libc::SIGTERM));
}

#[test]
fn a_signal_that_the_parent_ignores_stays_ignored() {
    let folder = folder_with(&[("a.php", "<?php echo 'a'; fgets(STDIN); echo 'b';")]);
    let mut command = Command::new("nohup");
    command.args([&binary(), "run", "a.php"]).current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut running = Running(command.spawn().unwrap());
    let mut stdout = running.0.stdout.take().unwrap();
    stdout.read_exact(&mut [0]).unwrap();
    running.signal(libc::SIGHUP);
    drop(running.0.stdin.take());
    assert_eq!(std::io::read_to_string(stdout).unwrap(), "b");
}

#[test]
fn the_hard_time_limit_keeps_the_output() {
    let source = "<?php echo 'a'; echo $argc; hash_pbkdf2('sha256', 'password', 'salt', PHP_INT_MAX >> 33);";
    let folder = folder_with(&[("a.php", source)]);
    let run = Outcome::of(jitlab("run -d max_execution_time=1 -d hard_timeout=1 a.php").current_dir(&folder));
    assert_eq!((run.status, &*run.stdout), (Some(124), "a1"));
    assert!(run.stderr.contains("Maximum execution time"), "{}", run.stderr);
}

#[test]
fn stdout_and_stderr_stay_in_order() {
    let source =
        "<?php for ($i = 0; $i < 3; $i++) { echo 'a'; echo $i; fwrite(STDERR, 'b'); echo 'c'; error_log('d'); }";
    let folder = folder_with(&[("a.php", source)]);
    let run = Outcome::of(Command::new("sh").args(["-c", r#""$0" run a.php 2>&1"#, &binary()]).current_dir(&folder));
    assert_eq!(run.stdout, "a0bcd\na1bcd\na2bcd\n");
}

#[test]
fn a_burst_takes_far_fewer_system_calls_than_it_has_echoes() {
    let source = "<?php for ($i = 0; $i < 100000; $i++) { echo 'x'; }\n\
                  preg_match('/syscw: (\\d+)/', file_get_contents('/proc/self/io'), $writes);\n\
                  fwrite(STDERR, $writes[1]);";
    let folder = folder_with(&[("a.php", source)]);
    let run = Outcome::of(jitlab("run a.php").current_dir(&folder));
    assert_eq!(run.stdout, "x".repeat(100_000));
    assert!(run.stderr.parse::<u32>().unwrap() < 10_000, "{} writes", run.stderr);
}
