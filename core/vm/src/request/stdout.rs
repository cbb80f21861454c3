//! The process's standard output: buffered, yet prompt, and written out before a signal ends the process.
//!
//! A write after a quiet spell goes straight through, and starts a timer. Later writes gather in a buffer until it is
//! full or the timer fires. The timer's signal handler then writes them itself, so the script need not poll anything.
//! A second thread would do the same, but would make every `malloc` of the back ends take a lock.
//!
//! The script's thread only ever appends to the buffer, and a handler only takes from its front:
//!
//! ```text
//! | written already | waiting | free |
//! 0               START      END   CAPACITY
//! ```

use std::cell::UnsafeCell;
use std::io::{self, ErrorKind, Write};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicUsize, compiler_fence};
use std::time::Duration;

use libc::c_int;

const CAPACITY: usize = 8 << 10;
/// The longest that output waits: too short for a person to notice, and long enough that the timer costs nothing.
const DELAY: Duration = Duration::from_millis(20);
/// How long a process that must end waits for a reader that is not reading.
const PATIENCE: Duration = Duration::from_secs(1);
/// Nothing else here uses this signal, and debuggers pass it on without stopping.
const TIMER_SIGNAL: c_int = libc::SIGURG;
const ENDING_SIGNALS: [c_int; 9] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGABRT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGTERM,
    libc::SIGXCPU,
];

struct Buffer(UnsafeCell<[u8; CAPACITY]>);

// SAFETY: the one `Stdout` writes only past `END`, and others read only before it.
unsafe impl Sync for Buffer {}

static BUFFER: Buffer = Buffer(UnsafeCell::new([0; CAPACITY]));
static START: AtomicUsize = AtomicUsize::new(0);
static END: AtomicUsize = AtomicUsize::new(0);
/// The lock on `START` and on the file. A handler cannot wait for it, and leaves its work to the holder.
static IS_WRITING: AtomicBool = AtomicBool::new(false);
/// Whether a write may stay in the buffer, because the timer is running.
static IS_GATHERING: AtomicBool = AtomicBool::new(false);
/// The signal that ends the process once the buffer is empty, or zero.
static ENDING: AtomicI32 = AtomicI32::new(0);
static IS_OPEN: AtomicBool = AtomicBool::new(false);
static HAS_TIMER: AtomicBool = AtomicBool::new(false);
static TIMER: AtomicPtr<libc::c_void> = AtomicPtr::new(null_mut());

/// A process has one at a time, which stays on the thread that opened it.
pub struct Stdout(std::marker::PhantomData<*const ()>);

impl Stdout {
    pub fn open() -> io::Result<Self> {
        let stdout = Self::without_timer();
        handle(TIMER_SIGNAL, on_timer);
        let mut timer = null_mut();
        // SAFETY: zeros are a valid `sigevent`, and the pointers are to locals.
        let status = unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = TIMER_SIGNAL;
            event.sigev_notify_thread_id = libc::gettid();
            libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer)
        };
        if status != 0 {
            return Err(io::Error::last_os_error());
        }
        TIMER.store(timer, Relaxed);
        HAS_TIMER.store(true, Release);
        Ok(stdout)
    }

    /// Output may wait for long, but the instructions that the process runs do not depend on the clock.
    pub fn without_timer() -> Self {
        assert!(!IS_OPEN.swap(true, Acquire), "standard output is open already");
        // A signal that our parent ignores, as `nohup` does, stays ignored.
        for signal in ENDING_SIGNALS.into_iter().filter(|&signal| has_default_action(signal)) {
            handle(signal, flush_and_end);
        }
        Self(std::marker::PhantomData)
    }

    /// Writes what is waiting, and then `bytes`.
    #[cold]
    fn write_through(&mut self, bytes: &[u8]) -> io::Result<()> {
        // Only a handler on another thread can hold the lock now.
        while IS_WRITING.swap(true, SeqCst) {
            std::thread::yield_now();
        }
        let outcome = write_waiting().and_then(|()| write_fully(bytes));
        START.store(0, Relaxed);
        END.store(0, Relaxed);
        unlock();
        outcome
    }

    /// There is no room for `bytes`, or no timer that would write them later.
    #[cold]
    fn write_slowly(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() <= CAPACITY && IS_GATHERING.load(Relaxed) {
            self.flush()?;
            return self.write_all(bytes);
        }
        self.write_through(bytes)?;
        if !IS_GATHERING.swap(true, SeqCst) {
            start_timer(DELAY);
        }
        Ok(())
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        let end = END.load(Relaxed);
        if bytes.len() > CAPACITY - end {
            return self.write_slowly(bytes);
        }
        // SAFETY: the bytes fit, and nothing reads past `END`.
        unsafe { BUFFER.0.get().cast::<u8>().add(end).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        END.store(end + bytes.len(), Release);
        // In this order, a timer that has not fired yet is sure to see the bytes.
        compiler_fence(SeqCst);
        if IS_GATHERING.load(Relaxed) { Ok(()) } else { self.write_slowly(&[]) }
    }

    fn flush(&mut self) -> io::Result<()> {
        if END.load(Relaxed) == 0 { Ok(()) } else { self.write_through(&[]) }
    }
}

impl Drop for Stdout {
    fn drop(&mut self) {
        self.flush().ok();
        if HAS_TIMER.swap(false, SeqCst) {
            // SAFETY: the timer is ours, and nothing starts it any more.
            unsafe { libc::timer_delete(TIMER.load(Relaxed)) };
        }
        IS_GATHERING.store(false, Relaxed);
        IS_OPEN.store(false, Release);
    }
}

/// The caller holds the lock. What cannot be written stays, so that the script's next write meets the error too.
fn write_waiting() -> io::Result<()> {
    let start = START.load(Relaxed);
    let end = END.load(Acquire);
    // SAFETY: the bytes before `END` do not change while the lock is held.
    let waiting = unsafe { std::slice::from_raw_parts(BUFFER.0.get().cast::<u8>().add(start), end - start) };
    write_fully(waiting)?;
    START.store(end, Relaxed);
    Ok(())
}

/// Unlike `io::stdout`, this takes no lock and allocates nothing, so a handler may call it.
fn write_fully(mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        // SAFETY: the pointer and the length are a slice's.
        let written = unsafe { libc::write(libc::STDOUT_FILENO, bytes.as_ptr().cast(), bytes.len()) };
        if let Ok(written) = usize::try_from(written) {
            bytes = &bytes[written..];
            continue;
        }
        let error = io::Error::last_os_error();
        match error.kind() {
            ErrorKind::Interrupted => {}
            ErrorKind::WouldBlock => {
                let mut file = libc::pollfd { fd: libc::STDOUT_FILENO, events: libc::POLLOUT, revents: 0 };
                // SAFETY: there is one entry.
                unsafe { libc::poll(&mut file, 1, -1) };
            }
            _ => return Err(error),
        }
    }
    Ok(())
}

/// Also ends the process, if a signal asked for that while the lock was held.
fn unlock() {
    IS_WRITING.store(false, SeqCst);
    end_if_asked();
}

fn flush_from_handler() {
    if !IS_WRITING.swap(true, SeqCst) {
        write_waiting().ok();
        unlock();
    }
}

extern "C" fn on_timer(_signal: c_int) {
    // A process that is ending has run out of patience.
    end_if_asked();
    IS_GATHERING.store(false, SeqCst);
    keeping_errno(flush_from_handler);
}

/// A signal handler. It returns if it has interrupted a write, and the process then ends after that write.
pub(crate) extern "C" fn flush_and_end(signal: c_int) {
    // A second signal does not wait.
    end_if_asked();
    keeping_errno(|| {
        start_timer(PATIENCE);
        ENDING.store(signal, SeqCst);
        flush_from_handler();
    });
}

fn end_if_asked() {
    match ENDING.load(SeqCst) {
        0 => {}
        crate::request::time_limit::SIGNAL => crate::request::time_limit::terminate(),
        // SAFETY: a handler may make both calls. The signal is not blocked, so the process dies of it here.
        signal => unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        },
    }
}

fn start_timer(delay: Duration) {
    if !HAS_TIMER.load(Acquire) {
        return;
    }
    let it_value = libc::timespec { tv_sec: delay.as_secs() as libc::time_t, tv_nsec: delay.subsec_nanos().into() };
    let once = libc::itimerspec { it_value, it_interval: libc::timespec { tv_sec: 0, tv_nsec: 0 } };
    // SAFETY: the timer exists.
    unsafe { libc::timer_settime(TIMER.load(Relaxed), 0, &once, null_mut()) };
}

/// The code that a handler has interrupted may be about to read `errno`.
fn keeping_errno(work: impl FnOnce()) {
    // SAFETY: the location is this thread's own.
    unsafe {
        let errno = libc::__errno_location().read();
        work();
        libc::__errno_location().write(errno);
    }
}

fn has_default_action(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_DFL
    }
}

/// System calls that the handler interrupts go on, and it can be interrupted itself if its write blocks.
fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: zeros are a valid `sigaction`, and this module's handlers do only what a handler may.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as libc::sighandler_t;
        action.sa_flags = libc::SA_RESTART | libc::SA_NODEFER;
        libc::sigaction(signal, &action, null_mut());
    }
}
