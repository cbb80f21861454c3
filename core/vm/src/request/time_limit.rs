//! `max_execution_time`. As in PHP it counts processor time, and what does not stop is ended `hard_timeout` later.
//!
//! A signal raises a flag, which the interpreter tests between stretches of instructions. Compiled code comes back to
//! the interpreter every so often, but only once there has been a limit, so that having none costs nothing.
//!
//! The JIT's time is given back, so that a script does not fail because a back end compiles slowly.

use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::time::Duration;

use jitlab_runtime::memory::heap;

use crate::{Thrown, Vm};

pub(crate) const SIGNAL: i32 = libc::SIGPROF;
/// PHP's status when it has to end itself.
const TERMINATED: i32 = 124;
/// The kernel rounds the timer up whenever it is set, so time is given back in amounts that make this negligible.
const LEAST_REFUND: Duration = Duration::from_millis(100);

static IS_DUE: AtomicBool = AtomicBool::new(false);
static HAS_EXPIRED: AtomicBool = AtomicBool::new(false);
static PENDING_FLAG: AtomicPtr<AtomicBool> = AtomicPtr::new(std::ptr::null_mut());

extern "C" fn on_timer(signal: i32) {
    if HAS_EXPIRED.swap(true, Ordering::Relaxed) {
        return crate::request::stdout::flush_and_end(signal);
    }
    IS_DUE.store(true, Ordering::Relaxed);
    // SAFETY: the flag was stored before the timer was set.
    unsafe { &*PENDING_FLAG.load(Ordering::Relaxed) }.store(true, Ordering::Relaxed);
}

/// Ends a process that did not stop at the limit.
pub(crate) fn terminate() -> ! {
    const LAST_WORDS: &[u8] = b"\nFatal error: Maximum execution time exceeded (terminated)\n";
    // SAFETY: both calls are safe in a signal handler.
    unsafe {
        libc::write(libc::STDERR_FILENO, LAST_WORDS.as_ptr().cast(), LAST_WORDS.len());
        libc::_exit(TERMINATED)
    }
}

#[inline(always)]
pub(crate) fn is_due() -> bool {
    IS_DUE.load(Ordering::Relaxed)
}

impl Vm {
    /// Whether compiled code must come back to the interpreter every so often.
    pub fn watches_time(&self) -> bool {
        self.engine.watches_time
    }

    /// Starts the count again. Zero means no limit.
    pub(crate) fn set_time_limit(&mut self, seconds: u32) {
        if std::mem::replace(&mut self.request.time_limit, seconds) == 0 && seconds == 0 {
            return;
        }
        if !std::mem::replace(&mut self.engine.watches_time, true) {
            self.with_tier(|tier, _| tier.discard_all());
        }
        PENDING_FLAG.store(heap::pending_flag().cast_mut(), Ordering::Relaxed);
        HAS_EXPIRED.store(false, Ordering::Relaxed);
        self.request.time_owed = Duration::ZERO;
        let whole = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
        let grace = self.ini_number("hard_timeout").max(0);
        let timer = libc::itimerval { it_value: whole(seconds.into()), it_interval: whole(grace) };
        // SAFETY: the handler does only what a handler may.
        unsafe {
            libc::signal(SIGNAL, on_timer as *const () as libc::sighandler_t);
            libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut());
        }
        IS_DUE.store(false, Ordering::Relaxed);
    }

    /// Moves the limit on by time that was not the script's.
    pub(crate) fn refund_time(&mut self, spent: Duration) {
        self.request.time_owed += spent;
        if self.request.time_limit == 0 || self.request.time_owed < LEAST_REFUND || HAS_EXPIRED.load(Ordering::Relaxed)
        {
            return;
        }
        let owed = std::mem::take(&mut self.request.time_owed);
        // SAFETY: a timer is plain numbers, and both calls get a valid one.
        unsafe {
            let mut timer: libc::itimerval = std::mem::zeroed();
            libc::getitimer(libc::ITIMER_PROF, &mut timer);
            let left = owed + Duration::new(timer.it_value.tv_sec as u64, timer.it_value.tv_usec as u32 * 1000);
            timer.it_value = libc::timeval { tv_sec: left.as_secs() as i64, tv_usec: left.subsec_micros().into() };
            libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut());
        }
    }

    #[cold]
    pub(crate) fn time_out(&mut self) -> Thrown {
        IS_DUE.store(false, Ordering::Relaxed);
        let (seconds, plural) = (self.request.time_limit, if self.request.time_limit == 1 { "" } else { "s" });
        self.fatal(format!("Maximum execution time of {seconds} second{plural} exceeded"))
    }
}
