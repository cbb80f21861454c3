//! The seam between the VM and compiled code: how that code is entered and left, and when it is asked for.

mod calls;
pub(crate) mod handover;

use jitlab_bytecode::Pc;
use jitlab_runtime::memory::heap;

pub use self::calls::{
    call_any, call_builtin, destroy_variable, lend_to_builtin, lend_without_frame, release_attachments, release_extras,
    resume, return_from, settle, try_builtin,
};
use crate::call::frame::Frame;
use crate::call::stack::NATIVE_SCALE;
use crate::code::cache::HotCounter;
use crate::code::op::Op;
use crate::generic::Site;
use crate::{Function, Vm, interpreter};

/// The native stack that a back end may take for one region.
pub const ROOM_TO_COMPILE: usize = NATIVE_SCALE * (8 << 20);

/// Runs a frame. At a function's entry, the header and the parameters are written and the other variables are
/// not, except in top-level code.
pub type Entry = unsafe extern "C" fn(*mut Vm, *mut Frame) -> Status;

/// How an instruction, or a stretch of compiled code, ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u64);

impl Status {
    /// From an instruction: go on. From an [`Entry`]: the frame is released, its result is in its first slot, and
    /// nothing is pending.
    pub const DONE: Self = Self(0);
    /// From an instruction only: take the jump.
    pub const JUMP: Self = Self(1);
    /// The instruction at the frame's `pc` has thrown. The frame is complete.
    pub const THREW: Self = Self(2);
    /// The frame has returned or been suspended, and work may be pending.
    pub const LEFT: Self = Self(3);
    /// The frame has been released, and the VM is unwinding.
    pub const LEFT_THROWING: Self = Self(4);
    /// The frame is complete, and the interpreter is to go on at its `pc`.
    pub const INTERPRET: Self = Self(5);
    /// The instruction at the frame's `pc` is done and has not jumped, but work is pending.
    pub const SETTLE: Self = Self(6);
    /// As `SETTLE`, but the instruction takes its jump.
    pub const SETTLE_JUMP: Self = Self(7);
    /// From here up, statuses are the [`Tier`]'s own.
    pub const FIRST_EXIT: u32 = 16;
    /// From a [side region](Start::Side) only. With this bit, the others are an [`Entry`] that goes on in the frame.
    pub const LINK: u64 = 1 << 63;

    pub(crate) fn linked_code(self) -> Option<Entry> {
        let address = (self.0 & !Self::LINK) as usize;
        // SAFETY: a tier sets the bit only on the address of its code.
        (self.0 & Self::LINK != 0).then(|| unsafe { std::mem::transmute::<usize, Entry>(address) })
    }
}

/// When code is hot enough to compile.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub calls: u32,
    /// Turns of one loop, or resumptions of a generator at one `yield`.
    pub iterations: u32,
    /// Whether returns to an interpreted call are counted too, as turns of a loop are.
    pub counts_returns: bool,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { calls: 40, iterations: 200, counts_returns: false }
    }
}

/// Where compiled code starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    Entry,
    /// In a running frame, at `pc`. The instruction `via`, a backward jump, a suspension or a call, leads there.
    Midway {
        pc: Pc,
        via: Pc,
    },
    /// In a running frame, at `pc`, where other code exits or an exception is caught.
    Side {
        pc: Pc,
    },
}

impl Start {
    /// Where the instruction leads, if it is one at which the interpreter counts turns.
    pub fn midway(function: &Function, via: Pc) -> Option<Self> {
        let instr = function.linked().bytecode.code.get(via as usize)?;
        function.linked().ops[via as usize].hot_counter()?;
        Some(Self::Midway { pc: if instr.op.jumps() { instr.target } else { via + 1 }, via })
    }
}

/// A compiler for hot code.
pub trait Tier: std::any::Any {
    /// Compiles, and gives nothing if it cannot. With [`Start::Midway`], `frame` is about to go on at that place.
    ///
    /// # Safety
    /// With that start, the frame is complete.
    unsafe fn compile(
        &mut self,
        vm: &mut Vm,
        function: &'static Function,
        start: Start,
        frame: *mut Frame,
    ) -> Option<Entry>;

    /// Completes the frame that compiled code left with one of this tier's own statuses, and says what happens next.
    /// That may be in the frame of a call that the code had inlined.
    ///
    /// # Safety
    /// That code has only just returned.
    unsafe fn leave(&mut self, vm: &mut Vm, exit: Status, frame: *mut Frame) -> Departure;

    /// Gives code for the handler that the frame has just reached, if there is some or this makes the handler hot.
    ///
    /// # Safety
    /// The frame is complete.
    unsafe fn enter_handler(&mut self, vm: &mut Vm, frame: *mut Frame) -> Option<Entry>;

    /// Stops new runs of all the code so far, since something that it takes for granted no longer holds.
    fn discard_all(&mut self);

    /// Frees all its code, and all that it knows of functions, which are about to be freed. No request is running.
    fn forget_everything(&mut self);

    /// Told of each function before it first runs.
    fn note_linked(&mut self, vm: &mut Vm, function: &'static Function);

    /// Told of each step that the interpreter takes in the frame given to [`Vm::record`].
    ///
    /// # Safety
    /// The frame is running.
    unsafe fn record(&mut self, vm: &mut Vm, frame: *mut Frame, step: Step);
}

/// Where an exit has led.
pub struct Departure {
    pub frame: *mut Frame,
    pub status: Status,
    /// Other compiled code, which goes on in that frame in place of the interpreter.
    pub linked: Option<Entry>,
}

#[derive(Clone, Copy)]
pub enum Step {
    Run(&'static Op),
    /// The running instruction is about to enter this frame.
    Call(*mut Frame),
    Throw,
}

/// Stops new runs of the code that was compiled for `start`, until the place gets hot again.
pub fn discard(function: &Function, start: Start) {
    match start {
        Start::Entry => function.entry.set(interpret),
        Start::Midway { via, .. } => counter_of(&function.linked().ops[via as usize]).entry.set(None),
        Start::Side { .. } => {}
    }
}

#[inline(always)]
fn counter_of(via: &Op) -> &HotCounter {
    via.hot_counter().expect("a jump, a call or a suspension has a counter")
}

impl Function {
    /// The scale of the counts in its profile.
    pub fn interpreted_calls(&self) -> u32 {
        self.calls.get()
    }

    #[inline(always)]
    pub fn is_compiled(&self) -> bool {
        !std::ptr::fn_addr_eq(self.entry.get(), interpret as Entry)
    }
}

/// The [`Entry`] of a function without compiled code.
#[inline(never)]
pub(crate) unsafe extern "C" fn interpret(vm: *mut Vm, frame: *mut Frame) -> Status {
    // SAFETY: the caller has written the header and the parameters.
    unsafe {
        let (vm, function) = (&mut *vm, (*frame).function);
        if let Some(entry) = vm.count_call(function, frame) {
            return entry(vm, frame);
        }
        for index in function.signature.params.len() as u32..function.variable_count {
            Frame::variable(frame, index).write(jitlab_runtime::Value::UNDEF);
        }
        (*frame).pc = function.code.get();
        interpreter::run(vm, frame, Status::INTERPRET)
    }
}

impl Vm {
    pub fn set_tier(&mut self, tier: Box<dyn Tier>, thresholds: Thresholds) {
        self.engine.tier = Some(tier);
        self.engine.thresholds = thresholds;
    }

    /// Interprets this frame, whatever code there is for it, and tells the tier of each step. Null stops that.
    pub fn record(&mut self, frame: *mut Frame) {
        self.recorded_frame = frame;
    }

    pub fn recorded_frame(&self) -> *mut Frame {
        self.recorded_frame
    }

    /// Whether the interpreter will go on in this frame's caller when it returns, rather than compiled code or Rust.
    pub fn returns_to_interpreter(&self, frame: *mut Frame) -> bool {
        frame != self.base_frame
    }

    #[cold]
    pub(crate) fn report_step(&mut self, frame: *mut Frame, step: Step) {
        if let Step::Call(callee) = step {
            // SAFETY: the callee has its header.
            unsafe { (*callee).function }.pin();
        }
        // SAFETY: the interpreter is running the frame.
        self.with_tier(|tier, vm| unsafe { tier.record(vm, frame, step) });
    }

    pub(crate) fn with_tier<R>(&mut self, work: impl FnOnce(&mut dyn Tier, &mut Self) -> R) -> Option<R> {
        let mut tier = self.engine.tier.take()?;
        let result = heap::without_limit(|| work(&mut *tier, self));
        self.engine.tier = Some(tier);
        Some(result)
    }

    /// Runs a back end, which may recurse deeply, and whose time does not count against the script.
    pub fn with_room_to_compile<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let started = std::time::Instant::now();
        let result = self.with_native_room(ROOM_TO_COMPILE, work);
        self.refund_time(started.elapsed());
        result
    }

    pub fn take_tier(&mut self) -> Option<Box<dyn Tier>> {
        self.engine.tier.take()
    }

    /// Gives the function's compiled code, if this call makes it hot.
    #[inline]
    pub(crate) fn count_call(&mut self, function: &'static Function, frame: *mut Frame) -> Option<Entry> {
        self.engine.tier.as_ref()?;
        function.calls.set(function.calls.get().saturating_add(1));
        if function.calls.get() <= self.engine.thresholds.calls || frame == self.recorded_frame {
            return None;
        }
        let entry = self.compile_hot(function, Start::Entry, frame);
        function.entry.set(entry.unwrap_or(interpret));
        entry
    }

    /// Compiled code for a file's top level, whose variables are already written.
    pub(crate) fn top_level_entry(&mut self, frame: *mut Frame) -> Option<Entry> {
        // SAFETY: the frame is about to run.
        let function = unsafe { (*frame).function };
        if function.is_compiled() { Some(function.entry.get()) } else { self.count_call(function, frame) }
    }

    /// Gives compiled code for `next`, which `via` leads to, if there is some or this turn makes it hot.
    #[inline]
    pub(crate) fn count_iteration(&mut self, frame: *mut Frame, via: &Op, next: *const Op) -> Option<Entry> {
        if frame == self.recorded_frame {
            return None;
        }
        let counter = counter_of(via);
        if counter.entry.get().is_none() {
            counter.count.update(|count| count + 1);
            if counter.count.get() <= self.engine.thresholds.iterations as usize {
                return None;
            }
            self.compile_midway(frame, via, next);
        }
        if cfg!(debug_assertions) {
            // SAFETY: the frame is about to go on at that instruction.
            handover::check_frame(unsafe { Site::new(frame, &*next) });
        }
        counter.entry.get().filter(|_| self.may_run_compiled(frame))
    }

    /// # Safety
    /// As for [`Tier::enter_handler`].
    pub(crate) unsafe fn count_catch(&mut self, frame: *mut Frame) -> Option<Entry> {
        if frame == self.recorded_frame || !self.may_run_compiled(frame) {
            return None;
        }
        // SAFETY: as the caller promises.
        unsafe {
            (*frame).function.pin();
            self.with_tier(|tier, vm| tier.enter_handler(vm, frame))?
        }
    }

    /// A call that was inlined may lie past the stack's limit, and compiled code would inline further ones above it.
    #[inline(always)]
    pub(crate) fn may_run_compiled(&self, frame: *mut Frame) -> bool {
        self.stack.has_room(frame, 0)
    }

    #[cold]
    fn compile_midway(&mut self, frame: *mut Frame, via: &Op, next: *const Op) {
        // SAFETY: the frame is running.
        let function = unsafe { (*frame).function };
        let start = Start::Midway { pc: function.linked().pc_of(next), via: function.linked().pc_of(via) };
        counter_of(via).entry.set(self.compile_hot(function, start, frame));
        // A function with a hot loop is worth compiling at its next call.
        function.calls.set(function.calls.get().max(self.engine.thresholds.calls));
    }

    #[cold]
    fn compile_hot(&mut self, function: &'static Function, start: Start, frame: *mut Frame) -> Option<Entry> {
        function.pin();
        // SAFETY: code is started midway only from the interpreter or a generator, in a complete frame.
        self.with_tier(|tier, vm| unsafe { tier.compile(vm, function, start, frame) })?
    }
}
