//! Samples the VM's position and the frames above it, from a timer's signal.
//!
//! The handler may meet a frame that is half made or already freed. So it reads memory through the kernel, which
//! refuses a bad address, and keeps only raw words. Whoever takes the samples decides which of them to believe.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use jitlab_vm::Vm;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::instrument::position::Position;

use crate::engine::{Boundary, Phase};

/// It is no round number, so that it does not keep step with a program's own rhythm.
pub(super) const PERIOD: Duration = Duration::from_micros(487);
/// Of a deeper stack, only the innermost frames are kept.
const MOST_FRAMES: usize = 128;
/// Room for some minutes of one request. Pages that are never written cost nothing.
const MOST_WORDS: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Running,
    CompilingPhp,
    CompilingJit,
}

const ACTIVITIES: [Activity; 3] = [Activity::Running, Activity::CompilingPhp, Activity::CompilingJit];

static ACTIVITY: AtomicUsize = AtomicUsize::new(Activity::Running as usize);
/// Null while nothing is sampled.
static POSITION: AtomicPtr<Position> = AtomicPtr::new(null_mut());
/// For each sample: its activity, its place, the number of its frames, and a function and an instruction for each.
static WORDS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static MEMORY: OnceLock<File> = OnceLock::new();
static HAS_OVERFLOWED: AtomicBool = AtomicBool::new(false);

pub(super) struct Sample<'a> {
    pub activity: Activity,
    pub place: usize,
    /// The addresses of a function and of its instruction, from the position's own frame outwards.
    pub frames: &'a [[usize; 2]],
}

pub(super) struct Sampler {
    timer: libc::timer_t,
}

impl Sampler {
    /// For the calling thread. Nothing is kept until [`Self::start`].
    pub fn new() -> io::Result<Self> {
        let memory = File::open("/proc/self/mem")?;
        MEMORY.get_or_init(|| memory);
        WORDS.lock().expect("the handler does not panic").reserve_exact(MOST_WORDS);
        let mut timer = null_mut();
        // SAFETY: zeros are valid in both structures, and the handler does only what a handler may.
        let status = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_timer as *const () as libc::sighandler_t;
            action.sa_flags = libc::SA_RESTART;
            libc::sigaction(libc::SIGRTMAX(), &action, null_mut());
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = libc::SIGRTMAX();
            event.sigev_notify_thread_id = libc::gettid();
            libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer)
        };
        if status == 0 { Ok(Self { timer }) } else { Err(io::Error::last_os_error()) }
    }

    /// Drops any samples that have not been taken. The VM must last until [`Self::pause`].
    pub fn start(&self, vm: &Vm) {
        WORDS.lock().expect("the handler does not panic").clear();
        POSITION.store((&raw const vm.position).cast_mut(), Relaxed);
        self.repeat_every(PERIOD);
    }

    pub fn pause(&self) {
        self.repeat_every(Duration::ZERO);
        POSITION.store(null_mut(), Relaxed);
    }

    /// Hands over the samples since the start, and tells whether there was room for all.
    pub fn take(&self, mut take: impl FnMut(Sample)) -> bool {
        let mut words = WORDS.lock().expect("the handler does not panic");
        let mut rest = &words[..];
        while let &[activity, place, depth, ref after @ ..] = rest {
            let frames;
            (frames, rest) = after.split_at(2 * depth);
            take(Sample { activity: ACTIVITIES[activity], place, frames: frames.as_chunks().0 });
        }
        words.clear();
        !HAS_OVERFLOWED.swap(false, Relaxed)
    }

    fn repeat_every(&self, period: Duration) {
        let period = libc::timespec { tv_sec: 0, tv_nsec: period.subsec_nanos().into() };
        let setting = libc::itimerspec { it_interval: period, it_value: period };
        // SAFETY: the timer was made in `new`.
        unsafe { libc::timer_settime(self.timer, 0, &setting, null_mut()) };
    }
}

/// What the engine calls at each boundary of a phase.
pub(super) fn note_phase(phase: Phase, boundary: Boundary) {
    let activity = match (phase, boundary) {
        (Phase::Marked(_), _) => return,
        (Phase::PhpCompile, Boundary::Begin) => Activity::CompilingPhp,
        (Phase::JitCompile, Boundary::Begin) => Activity::CompilingJit,
        (_, Boundary::End) => Activity::Running,
    };
    ACTIVITY.store(activity as usize, Relaxed);
}

extern "C" fn on_timer(_signal: i32) {
    let position = POSITION.load(Relaxed);
    let (Ok(mut words), Some(memory), false) = (WORDS.try_lock(), MEMORY.get(), position.is_null()) else { return };
    // A handler must not allocate.
    if words.capacity() - words.len() < 3 + 2 * MOST_FRAMES {
        return HAS_OVERFLOWED.store(true, Relaxed);
    }
    // SAFETY: the VM is alive while `POSITION` is set, and the error number is the interrupted thread's own.
    let (Position { place, mut frame }, error_number) =
        unsafe { (position.read_volatile(), *libc::__errno_location()) };
    let mut frames = [[0; 2]; MOST_FRAMES];
    let mut depth = 0;
    let mut header = [0; size_of::<Frame>()];
    while depth < MOST_FRAMES && frame != 0 && memory.read_exact_at(&mut header, frame as u64).is_ok() {
        let word = |offset: i32| usize::from_ne_bytes(header.as_chunks().0[offset as usize / size_of::<usize>()]);
        frames[depth] = [word(Frame::FUNCTION), word(Frame::PC)];
        frame = word(Frame::CALLER);
        depth += 1;
    }
    words.extend([ACTIVITY.load(Relaxed), place, depth]);
    words.extend(frames[..depth].as_flattened());
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = error_number };
}
