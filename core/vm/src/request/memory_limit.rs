//! `memory_limit`. An allocation cannot fail gracefully, so running out abandons the native stack where it stands.
//!
//! Each stage of a request runs as a coroutine, and the heap's handler suspends that for good. What the abandoned code
//! held is freed with the rest of the heap. The engine's own work is done [without a limit](heap::without_limit), so it
//! is never left half done.

use std::cell::Cell;
use std::ptr::null_mut;

use corosensei::{Coroutine, CoroutineResult, Yielder};
use jitlab_runtime::memory::{heap, release};

use super::FAILURE;
use crate::errors::pending::cancel_destructors;
use crate::{Diagnostic, Level, Vm};

/// What shutdown functions may use beyond what the request held when it ran out.
const ROOM_FOR_SHUTDOWN: usize = 2 << 20;

/// The limit that was in force, and the size that was refused.
#[derive(Clone, Copy)]
struct Exhaustion {
    limit: usize,
    wanted: usize,
}

#[derive(Clone, Copy)]
struct Stage {
    vm: *mut Vm,
    yielder: *const Yielder<(), Exhaustion>,
}

thread_local! {
    static RUNNING: Cell<Option<Stage>> = const { Cell::new(None) };
}

pub(super) fn set_memory_limit(bytes: usize) {
    heap::set_limit(bytes, out_of_memory);
}

fn out_of_memory(limit: usize, wanted: usize) -> ! {
    let exhaustion = Exhaustion { limit, wanted };
    match RUNNING.get() {
        // SAFETY: the yielder is at the bottom of the stage's stack, which is running or has resumed what is.
        Some(stage) if heap::can_abandon() => unsafe { (*stage.yielder).suspend(exhaustion) },
        Some(stage) => {
            // SAFETY: the code that was using the VM never continues.
            let vm = unsafe { &mut *stage.vm };
            vm.report_exhaustion(exhaustion);
            vm.request.output.flush();
        }
        None => eprintln!("error: {}", exhaustion.message()),
    }
    std::process::exit(FAILURE)
}

impl Exhaustion {
    fn message(self) -> String {
        let cause = match self.limit {
            usize::MAX => format!("Out of memory (allocated {} bytes)", heap::used_bytes()),
            limit => format!("Allowed memory size of {limit} bytes exhausted"),
        };
        format!("{cause} (tried to allocate {} bytes)", self.wanted)
    }
}

impl Vm {
    /// Runs `work` on the request's stacks. Gives false if it has run out of memory, which has then been reported.
    pub(super) fn run_unless_exhausted(&mut self, mut work: &mut dyn FnMut(&mut Self)) -> bool {
        let native_stack = self.open_stack();
        let vm = std::ptr::from_mut(self);
        // A coroutine may not borrow, so it is given the work without its type.
        let work = std::ptr::from_mut(&mut work).cast::<()>();
        let mut coroutine = Coroutine::with_stack(native_stack, move |yielder, ()| {
            RUNNING.set(Some(Stage { vm, yielder }));
            // SAFETY: the caller waits, and the coroutine is over before it goes on.
            unsafe { (*work.cast::<&mut dyn FnMut(&mut Self)>())(&mut *vm) }
        });
        let stop = coroutine.resume(());
        RUNNING.set(None);
        // SAFETY: nothing on the stack is used again.
        unsafe { coroutine.force_reset() };
        // The coroutine has used the VM, so nothing about it may be assumed to be as it was.
        // SAFETY: it has stopped doing so.
        let vm = unsafe { &mut *std::hint::black_box(vm) };
        if let CoroutineResult::Yield(exhaustion) = stop {
            vm.recover_from(exhaustion);
        }
        vm.close_stack(coroutine.into_stack());
        matches!(stop, CoroutineResult::Return(()))
    }

    fn report_exhaustion(&mut self, exhaustion: Exhaustion) {
        let (file, line) = self.last_known_location();
        self.request.output.discard_buffers();
        self.request.held_diagnostics = None;
        self.frame = null_mut();
        self.display(Diagnostic { level: Level::Error, message: exhaustion.message().into(), file, line });
    }

    /// Makes the VM fit to run shutdown functions.
    fn recover_from(&mut self, exhaustion: Exhaustion) {
        self.report_exhaustion(exhaustion);
        self.abandon_running_fibers();
        self.request.abandoned_stacks.push(std::mem::take(&mut self.stack));
        self.reset_registers();
        self.unwinding = None;
        self.request.deferred.clear();
        self.request.rebinding = None;
        self.request.magic_guards.clear();
        self.request.constants_under_way.clear();
        self.request.autoloading.clear();
        // A value that was being built may be half made, so the collector must never look at the heap again.
        self.request.is_collecting = true;
        cancel_destructors();
        release::take_queue().into_iter().for_each(std::mem::forget);
        if exhaustion.limit != usize::MAX {
            set_memory_limit(exhaustion.limit.max(heap::reserved_bytes() + ROOM_FOR_SHUTDOWN));
        }
    }
}
