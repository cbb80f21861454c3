//! Runs one child process to its end, within a time limit, and tells what it printed and used.

use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::text::{printable, shortened};

const OUTPUT_LIMIT_MIB: usize = 64;

#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    pub(crate) wall: Duration,
    pub(crate) peak_rss_bytes: u64,
}

/// What ends the wait for a child.
enum Event {
    Exited(Instant),
    Flooded,
}

/// Runs `command`. Anything but an exit with status 0 is an error that says what happened.
pub(crate) fn run(command: &mut Command, timeout: Duration) -> Result<Finished> {
    let finished = run_to_any_end(command, timeout)?;
    if finished.status.success() {
        return Ok(finished);
    }
    match complaint(&finished.stdout, &finished.stderr) {
        Some(complaint) => bail!("{}: {complaint}", ending(finished.status)),
        None => bail!(ending(finished.status)),
    }
}

pub(crate) fn ending(status: ExitStatus) -> String {
    status.code().map_or_else(|| format!("killed by {status}"), |code| format!("exit status {code}"))
}

pub(crate) fn run_to_any_end(command: &mut Command, timeout: Duration) -> Result<Finished> {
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
        let stdout = scope.spawn(|| drain(stdout, &events));
        let stderr = scope.spawn(|| drain(stderr, &events));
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
    let (status, peak_rss_bytes) = reap(pid)?;
    let (stdout, stderr) = (stdout?, stderr?);

    let Some(Event::Exited(end)) = event else { bail!("timed out after {} s", timeout.as_secs_f64()) };
    Ok(Finished { status, stdout, stderr, wall: end - start, peak_rss_bytes })
}

/// Keeps `command` on one core: the last that we may use, since the first takes most interrupts.
pub(crate) fn pin(command: &mut Command) {
    const SIZE: usize = size_of::<libc::cpu_set_t>();
    // SAFETY: a `cpu_set_t` is plain integers, and each call is given its size or a core within it. The hook makes
    // a bare system call, which is safe between fork and exec.
    unsafe {
        let (mut allowed, mut chosen): (libc::cpu_set_t, libc::cpu_set_t) = std::mem::zeroed();
        libc::sched_getaffinity(0, SIZE, &mut allowed);
        let Some(core) = (0..SIZE * 8).rfind(|&core| libc::CPU_ISSET(core, &allowed)) else { return };
        libc::CPU_SET(core, &mut chosen);
        command.pre_exec(move || {
            if libc::sched_setaffinity(0, SIZE, &chosen) == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
        });
    }
}

fn drain(pipe: impl Read, events: &Sender<Event>) -> Result<Vec<u8>> {
    let limit = OUTPUT_LIMIT_MIB << 20;
    let mut bytes = Vec::new();
    pipe.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        events.send(Event::Flooded).expect("the receiver outlives the readers");
        bail!("printed more than {OUTPUT_LIMIT_MIB} MiB");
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

/// The status and peak resident bytes of a child that has ended.
fn reap(pid: u32) -> io::Result<(ExitStatus, u64)> {
    let mut status = 0;
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: both pointers are valid for writes.
    if unsafe { libc::wait4(pid as libc::pid_t, &mut status, 0, usage.as_mut_ptr()) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: `rusage` is plain integers, zeroed above and filled by the kernel.
    let peak_kib = unsafe { usage.assume_init() }.ru_maxrss;
    Ok((ExitStatus::from_raw(status), peak_kib as u64 * 1024))
}

/// The line most likely to say why a child failed. PHP prints its errors on stdout.
fn complaint(stdout: &[u8], stderr: &[u8]) -> Option<String> {
    let (stdout, stderr) = (String::from_utf8_lossy(stdout), String::from_utf8_lossy(stderr));
    let telling = ["Fatal error: ", "Parse error: ", " panicked at "];
    let line = (stderr.lines().chain(stdout.lines()))
        .find(|line| telling.iter().any(|sign| line.contains(sign)))
        .or_else(|| stderr.lines().rev().chain(stdout.lines().rev()).find(|line| !line.trim().is_empty()))?;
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
    fn a_pinned_child_has_one_core() {
        let mut command = Command::new("nproc");
        pin(command.env_clear());
        assert_eq!(run(&mut command, Duration::from_secs(600)).unwrap().stdout, b"1\n");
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
        assert_eq!(failure("kill -TERM $$"), "killed by signal: 15 (SIGTERM)");
    }
}
