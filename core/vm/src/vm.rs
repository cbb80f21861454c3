//! The virtual machine: an [`Engine`], the [`Request`] that it is running, and the registers of the running code.
//!
//! ```text
//! context register ─▶ | registers | request | engine | the request's slots … |
//!                     └──────────── Vm ──────────────┘
//! ```

use std::io::Write;
use std::ptr::{NonNull, null, null_mut};

use jitlab_optimizer::Pipeline;
use jitlab_runtime::memory::heap;

use crate::builtin::Library;
use crate::call::frame::Frame;
use crate::call::stack::Stack;
use crate::coroutine::generator::Generator;
use crate::engine::slots::CONTEXT_BYTES;
use crate::errors::throwable::Unwinding;
use crate::instrument::around::Around;
use crate::instrument::position::Position;
use crate::mapping::Mapping;
use crate::{Engine, Request};

pub struct Options {
    pub pipeline: Pipeline,
    pub libraries: Vec<&'static Library>,
    /// Gets each `echo` as it happens, so it should have a buffer, as [`crate::Stdout`] does.
    pub stdout: Box<dyn Write>,
    /// Is given the work of compiling and optimizing each file.
    pub around_compile: Option<Around>,
}

#[repr(C)]
pub struct Vm {
    /// The innermost frame. It is up to date wherever PHP may run or a backtrace be taken, and only there.
    pub(crate) frame: *mut Frame,
    /// The frame whose return ends the innermost run of the interpreter.
    pub(crate) base_frame: *mut Frame,
    pub(crate) stopped_in: *mut Frame,
    /// The frame whose steps the tier is told of.
    pub(crate) recorded_frame: *mut Frame,
    /// The end of a call that is being set up while PHP runs, which calls from Rust must not overwrite.
    pub(crate) reserved: *mut Frame,
    /// How many more jumps, calls and returns the interpreter's handlers may make before they return to its loop.
    pub(crate) fuel: i32,
    /// How many calls from Rust are under way in the running fiber.
    pub(crate) nesting: i32,
    /// The start of the mapping that this is in, from which the request's slots are reached.
    pub(crate) context: NonNull<u8>,
    pub(crate) stack: Stack,
    pub(crate) generator: *const Generator,
    pub(crate) unwinding: Option<Unwinding>,
    pub position: Position,
    pub request: Request,
    pub engine: Engine,
}

/// Owns a [`Vm`] and the slots that follow it. Neither ever moves, since generated code keeps their address.
pub struct Context(Mapping);

impl Context {
    /// An engine, ready for its first request.
    pub fn new(options: Options) -> Self {
        let Options { pipeline, libraries, stdout, around_compile } = options;
        let mapping = Mapping::new(CONTEXT_BYTES).expect("there is address space for the request's slots");
        let vm = Vm {
            frame: null_mut(),
            base_frame: null_mut(),
            stopped_in: null_mut(),
            recorded_frame: null_mut(),
            reserved: null_mut(),
            fuel: 0,
            nesting: 0,
            context: mapping.start(),
            stack: Stack::default(),
            generator: null(),
            unwinding: None,
            position: Position::default(),
            request: Request::new(stdout),
            engine: Engine::new(pipeline, libraries, around_compile),
        };
        // SAFETY: the mapping is fresh, aligned to a page, and larger than the VM.
        unsafe { mapping.start().cast().write(vm) };
        let mut context = Self(mapping);
        context.begin_request();
        context
    }

    /// Frees all that the last request has left, and begins another with the same standard output. What has been
    /// compiled stays, unless too much of it is out of date.
    ///
    /// # Safety
    /// Nothing that has come from this VM is used or dropped afterwards, be it a value, a class or a function. Neither
    /// is any other value on this thread's heap.
    pub unsafe fn next_request(&mut self) {
        let vm = &mut **self;
        let stdout = vm.request.output.take_stdout();
        vm.engine.requests += 1;
        vm.engine.cache.end_request();
        vm.release_stack();
        // SAFETY: as the caller promises. The request is written again before anything reads it, and the slots that
        // hold its values are cleared.
        unsafe {
            heap::reset(|| {
                vm.unwinding = None;
                std::ptr::drop_in_place(&raw mut vm.request);
            });
            (&raw mut vm.request).write(Request::new(stdout));
            vm.clear_slots();
            if vm.engine.cache.is_wasteful() {
                vm.engine.renew_cache();
            }
        }
        vm.fill_lasting_slots();
        vm.begin_request();
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the VM was written in `new`, and the mapping goes next.
        unsafe { self.0.start().cast::<Vm>().drop_in_place() };
    }
}

impl std::ops::Deref for Context {
    type Target = Vm;

    fn deref(&self) -> &Vm {
        // SAFETY: the VM is at the start of the mapping.
        unsafe { self.0.start().cast().as_ref() }
    }
}

impl std::ops::DerefMut for Context {
    fn deref_mut(&mut self) -> &mut Vm {
        // SAFETY: as above.
        unsafe { self.0.start().cast().as_mut() }
    }
}
