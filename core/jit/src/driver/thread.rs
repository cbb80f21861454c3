//! The compiler thread. It is given LIR and gives back bytes, so it shares nothing else with the program.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Instant;

use jitlab_lir::Function;
use jitlab_machine::{CompileError, LirCodeGen, Reach, Relocatable};
use jitlab_vm::tier::ROOM_TO_COMPILE;
use rustc_hash::FxHashMap;

/// Makes a back end on the thread that will use it, since a back end need not be able to move.
pub type NewLirCodeGen = Arc<dyn Fn() -> Box<dyn LirCodeGen> + Send + Sync>;

/// What a back end has made of one region.
pub(crate) struct Output {
    pub code: Result<Relocatable, CompileError>,
    pub backend_ns: u64,
    /// Starting the back end, if this was its first region on the thread.
    pub init_ns: u64,
}

impl Output {
    pub fn timed(compile: impl FnOnce() -> Result<Relocatable, CompileError>) -> Self {
        let started = Instant::now();
        Self { code: compile(), backend_ns: started.elapsed().as_nanos() as u64, init_ns: 0 }
    }

    fn failure(message: String) -> Self {
        Self { code: Err(CompileError::Backend(message)), backend_ns: 0, init_ns: 0 }
    }
}

pub(crate) enum Ticket {
    Done(Output),
    Waiting(Receiver<Output>),
}

impl Ticket {
    pub fn is_done(&mut self) -> bool {
        match self {
            Self::Done(_) => true,
            Self::Waiting(receiver) => match receiver.try_recv() {
                Ok(output) => {
                    *self = Self::Done(output);
                    true
                }
                Err(error) => error == TryRecvError::Disconnected,
            },
        }
    }

    pub fn wait(self) -> Output {
        match self {
            Self::Done(output) => output,
            Self::Waiting(receiver) => {
                receiver.recv().unwrap_or_else(|_| Output::failure("the compiler thread has ended".to_owned()))
            }
        }
    }
}

pub(crate) struct Task {
    pub tier: usize,
    pub new_backend: NewLirCodeGen,
    /// It is gone if the region has been dropped meanwhile.
    pub lir: Weak<Function>,
    pub reach: Reach,
}

/// It starts with its first task.
#[derive(Default)]
pub(crate) struct CompilerThread(Option<Running>);

struct Running {
    tasks: Sender<(Task, Sender<Output>)>,
    undone: Arc<AtomicUsize>,
    handle: JoinHandle<()>,
}

impl CompilerThread {
    pub fn has_started(&self) -> bool {
        self.0.is_some()
    }

    /// Whether it has a task that it has not yet done.
    pub fn is_busy(&self) -> bool {
        self.0.as_ref().is_some_and(|running| running.undone.load(Ordering::Relaxed) > 0)
    }

    pub fn submit(&mut self, task: Task) -> Ticket {
        let running = match self.0.take().map_or_else(start, Ok) {
            Ok(running) => self.0.insert(running),
            Err(error) => return Ticket::Done(Output::failure(format!("cannot start the compiler thread: {error}"))),
        };
        let (reply, receiver) = mpsc::channel();
        running.undone.fetch_add(1, Ordering::Relaxed);
        // If the thread has ended, the ticket says so.
        running.tasks.send((task, reply)).ok();
        Ticket::Waiting(receiver)
    }
}

impl Drop for CompilerThread {
    fn drop(&mut self) {
        if let Some(Running { tasks, handle, .. }) = self.0.take() {
            drop(tasks);
            handle.join().ok();
        }
    }
}

fn start() -> std::io::Result<Running> {
    let (tasks, queue) = mpsc::channel();
    let builder = std::thread::Builder::new().name("compiler".to_owned()).stack_size(ROOM_TO_COMPILE);
    let undone = Arc::new(AtomicUsize::new(0));
    let shared = undone.clone();
    let handle = with_signals_blocked(|| builder.spawn(move || serve(queue, &shared)))?;
    Ok(Running { tasks, undone, handle })
}

/// A new thread inherits this, so the handlers of the program's timers run only on the program's thread.
fn with_signals_blocked<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: a set of signals may be all zeros, and each call is given whole sets.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

fn serve(queue: Receiver<(Task, Sender<Output>)>, undone: &AtomicUsize) {
    let mut backends = FxHashMap::default();
    for (task, reply) in queue {
        let output = compile(task, &mut backends);
        undone.fetch_sub(1, Ordering::Relaxed);
        // Nobody may be waiting any more.
        output.and_then(|output| reply.send(output).ok());
    }
}

/// Nothing if the region has been dropped. The back ends are those of this thread, by tier.
fn compile(task: Task, backends: &mut FxHashMap<usize, Box<dyn LirCodeGen>>) -> Option<Output> {
    let lir = task.lir.upgrade()?;
    let mut init_ns = 0;
    let backend = backends.entry(task.tier).or_insert_with(|| {
        let (started, mut backend) = (Instant::now(), (task.new_backend)());
        backend.initialize();
        init_ns = started.elapsed().as_nanos() as u64;
        backend
    });
    Some(Output { init_ns, ..Output::timed(|| backend.compile(&lir, task.reach)) })
}
