//! Runs one child process to its end, within a time limit, and tells what it printed and used.

use std::fs::File;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::starvation::{MainThread, Times};
use crate::render::text::{printable, shortened};

pub(crate) const OUTPUT_LIMIT_MIB: usize = 64;

/// What a child is ended for exceeding.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) time: Duration,
    pub(crate) output_mib: usize,
}

impl From<Duration> for Limits {
    fn from(time: Duration) -> Self {
        Self { time, output_mib: OUTPUT_LIMIT_MIB }
    }
}

#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    pub(crate) times: Times,
    pub(crate) peak_rss_bytes: u64,
}

/// What ends the wait for a child.
enum Event {
    Exited(Instant),
    Flooded,
}

/// Runs `command`. Anything but an exit with status 0 is an error that says what happened.
pub(crate) fn run(command: &mut Command, limits: impl Into<Limits>) -> Result<Finished> {
    let finished = run_to_any_end(command, limits)?;
    if finished.status.success() {
        return Ok(finished);
    }
    // A signal cuts the output off anywhere, so its last line tells nothing.
    let stdout = if finished.status.code().is_some() { &finished.stdout[..] } else { &[] };
    match complaint(stdout, &finished.stderr) {
        Some(complaint) => bail!("{}: {complaint}", ending(finished.status)),
        None => bail!(ending(finished.status)),
    }
}

pub(crate) fn ending(status: ExitStatus) -> String {
    status.code().map_or_else(|| format!("killed by {status}"), |code| format!("exit status {code}"))
}

pub(crate) fn run_to_any_end(command: &mut Command, limits: impl Into<Limits>) -> Result<Finished> {
    let Limits { time: timeout, output_mib } = limits.into();
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    // Ctrl-C does not reach another process group, so the child is told to die with us. A hook also makes the
    // standard library fork rather than vfork, after which the child would inherit our peak memory as its own.
    // SAFETY: `prctl` is a bare system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    let start = Instant::now();
    let mut child = command.spawn().with_context(|| format!("could not start {}", command.get_program().display()))?;
    let pid = child.id();
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");

    let (events, received) = mpsc::channel();
    let (event, stdout, stderr) = thread::scope(|scope| {
        let stdout = scope.spawn(|| drain(stdout, output_mib, &events));
        let stderr = scope.spawn(|| drain(stderr, output_mib, &events));
        scope.spawn(|| {
            await_exit(pid);
            events.send(Event::Exited(Instant::now()))
        });
        let event = received.recv_timeout(timeout).ok();
        // Also after a normal exit: what the child left running would hold the pipes open.
        // SAFETY: no memory is involved, and the group is still ours because its leader has not been reaped.
        unsafe { libc::killpg(pid as libc::pid_t, libc::SIGKILL) };
        (event, stdout.join().expect("reading does not panic"), stderr.join().expect("reading does not panic"))
    });
    let main_thread = MainThread::of(pid);
    let (status, usage) = reap(pid)?;
    let (stdout, stderr) = (stdout?, stderr?);

    let Some(Event::Exited(end)) = event else { bail!("timed out after {} s", timeout.as_secs_f64()) };
    let cpu = duration(usage.ru_utime) + duration(usage.ru_stime);
    let times = Times { wall: end - start, cpu, involuntary_switches: usage.ru_nivcsw as u32, main_thread };
    Ok(Finished { status, stdout, stderr, times, peak_rss_bytes: usage.ru_maxrss as u64 * 1024 })
}

fn duration(time: libc::timeval) -> Duration {
    Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
}

/// Gives `command` this file as its standard input, which is otherwise empty.
pub(crate) fn feed(command: &mut Command, path: &Path) -> Result<()> {
    let file = File::open(path).with_context(|| format!("could not read {}", path.display()))?;
    feed_file(command, file);
    Ok(())
}

pub(crate) fn feed_file(command: &mut Command, file: File) {
    // SAFETY: `redirect` is a bare system call, which is safe between fork and exec.
    unsafe { command.pre_exec(move || redirect(libc::STDIN_FILENO, file.as_raw_fd())) };
}

pub(crate) fn replace_own_input(file: &File) -> io::Result<()> {
    redirect(libc::STDIN_FILENO, file.as_raw_fd())
}

/// As a shell's `2>&1`.
pub(crate) fn merge_stderr(command: &mut Command) {
    // SAFETY: `redirect` is a bare system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| redirect(libc::STDERR_FILENO, libc::STDOUT_FILENO)) };
}

fn redirect(stream: RawFd, target: RawFd) -> io::Result<()> {
    // SAFETY: no memory is involved, and a standard stream stays open, so whatever refers to it still may.
    if unsafe { libc::dup2(target, stream) } < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn drain(pipe: impl Read, limit_mib: usize, events: &Sender<Event>) -> Result<Vec<u8>> {
    let limit = limit_mib << 20;
    let mut bytes = Vec::new();
    pipe.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        events.send(Event::Flooded).expect("the receiver outlives the readers");
        bail!("printed more than {limit_mib} MiB");
    }
    Ok(bytes)
}

/// Waits for the child to end, and leaves it unreaped.
fn await_exit(pid: u32) {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: `info` is valid for writes.
    while unsafe { libc::waitid(libc::P_PID, pid, info.as_mut_ptr(), libc::WEXITED | libc::WNOWAIT) } != 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
}

/// The status of a child that has ended, and what it used.
fn reap(pid: u32) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: both pointers are valid for writes.
    if unsafe { libc::wait4(pid as libc::pid_t, &mut status, 0, usage.as_mut_ptr()) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: `rusage` is plain integers, zeroed above and filled by the kernel.
    Ok((ExitStatus::from_raw(status), unsafe { usage.assume_init() }))
}

/// The line most likely to say why a child failed. PHP prints its errors on stdout.
pub(crate) fn complaint(stdout: &[u8], stderr: &[u8]) -> Option<String> {
    let (stdout, stderr) = (String::from_utf8_lossy(stdout), String::from_utf8_lossy(stderr));
    let telling = ["Fatal error: ", "Parse error: ", " panicked at "];
    // `-T` ends with the time, however the requests went.
    let says_something = |line: &&str| !line.trim().is_empty() && !line.starts_with("Elapsed time: ");
    let line = (stderr.lines().chain(stdout.lines()))
        .find(|line| telling.iter().any(|sign| line.contains(sign)))
        .or_else(|| stderr.lines().rev().chain(stdout.lines().rev()).find(says_something))?;
    Some(printable(&shortened(line.trim(), 400)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, timeout: Duration) -> Result<Finished> {
        run(Command::new("sh").args(["-c", script]), timeout)
    }

    fn failure(script: &str) -> String {
        shell(script, Duration::from_secs(600)).unwrap_err().to_string()
    }

    #[test]
    fn what_a_child_leaves_running_does_not_hold_up_its_result() {
        let finished = shell("sleep 9999 & echo out; echo err >&2", Duration::from_secs(600)).unwrap();
        assert_eq!((&finished.stdout[..], &finished.stderr[..]), (&b"out\n"[..], &b"err\n"[..]));
        assert!(finished.peak_rss_bytes > 0);
    }

    #[test]
    fn a_timeout_ends_the_child_and_its_children() {
        let error = shell("sleep 9999 & sleep 9999", Duration::from_millis(50)).unwrap_err();
        assert_eq!(error.to_string(), "timed out after 0.05 s");
    }

    #[test]
    fn endless_output_is_cut_off() {
        assert_eq!(failure("cat /dev/zero; sleep 9999"), "printed more than 64 MiB");
    }

    #[test]
    fn a_failure_quotes_phps_error_rather_than_its_stack_trace() {
        let script = "echo partial; echo 'Fatal error: Uncaught Error in a.php:3'; echo '#0 {main}'; exit 255";
        assert_eq!(failure(script), "exit status 255: Fatal error: Uncaught Error in a.php:3");
    }

    #[test]
    fn a_signal_is_named() {
        assert_eq!(failure("echo partial; kill -TERM $$"), "killed by signal: 15 (SIGTERM)");
    }
}
