//! The compiler thread. It is given LIR and gives back bytes, so it shares nothing else with the program.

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
    handle: JoinHandle<()>,
}

impl CompilerThread {
    pub fn has_started(&self) -> bool {
        self.0.is_some()
    }

    pub fn submit(&mut self, task: Task) -> Ticket {
        let running = match self.0.take().map_or_else(start, Ok) {
            Ok(running) => self.0.insert(running),
            Err(error) => return Ticket::Done(Output::failure(format!("cannot start the compiler thread: {error}"))),
        };
        let (reply, receiver) = mpsc::channel();
        // If the thread has ended, the ticket says so.
        running.tasks.send((task, reply)).ok();
        Ticket::Waiting(receiver)
    }
}

impl Drop for CompilerThread {
    fn drop(&mut self) {
        if let Some(Running { tasks, handle }) = self.0.take() {
            drop(tasks);
            handle.join().ok();
        }
    }
}

fn start() -> std::io::Result<Running> {
    let (tasks, queue) = mpsc::channel();
    let builder = std::thread::Builder::new().name("compiler".to_owned()).stack_size(ROOM_TO_COMPILE);
    let handle = with_signals_blocked(|| builder.spawn(|| serve(queue)))?;
    Ok(Running { tasks, handle })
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

fn serve(queue: Receiver<(Task, Sender<Output>)>) {
    let mut backends: FxHashMap<usize, Box<dyn LirCodeGen>> = FxHashMap::default();
    for (Task { tier, new_backend, lir, reach }, reply) in queue {
        let Some(lir) = lir.upgrade() else { continue };
        let mut init_ns = 0;
        let backend = backends.entry(tier).or_insert_with(|| {
            let (started, mut backend) = (Instant::now(), new_backend());
            backend.initialize();
            init_ns = started.elapsed().as_nanos() as u64;
            backend
        });
        // Nobody may be waiting any more.
        reply.send(Output { init_ns, ..Output::timed(|| backend.compile(&lir, reach)) }).ok();
    }
}
