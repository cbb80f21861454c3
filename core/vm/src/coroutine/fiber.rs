//! Fibers. Each has a native stack and a stack of frames, so it can be suspended anywhere, even in compiled code.
//!
//! The collector looks into a suspended fiber's frames. So once there has been a fiber, compiled code stores and counts
//! all that a frame holds before each call that may run PHP. What only a built-in's Rust code holds stays alive.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use jitlab_runtime::{Native, Object, ObjectFlags, Value};

use crate::builtin::{Builtin, BuiltinClass, Library};
use crate::call::frame::{Frame, FrameFlags};
use crate::call::stack::Stack;
use crate::class::MagicGuard;
use crate::errors::throwable::Unwinding;
use crate::{Callable, Generator, Result, Thrown, Vm, builtin, builtins};

/// What `Fiber::suspend` gives or throws.
type Wake = std::result::Result<Value, Unwinding>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Fresh,
    Running,
    Suspended,
    Returned,
    Threw,
}

pub struct Fiber {
    state: Cell<State>,
    is_closing: Cell<bool>,
    /// Until it ends.
    callable: RefCell<Option<Callable>>,
    /// Those that it was started with, until it ends.
    arguments: RefCell<Value>,
    returned: RefCell<Value>,
    /// Only while it is suspended.
    parked: RefCell<Option<Box<Execution>>>,
}

struct Execution {
    coroutine: Coroutine<Wake, Value, Result<Value>, DefaultStack>,
    context: Context,
}

/// The part of the VM that belongs to the running fiber.
struct Context {
    frame: *mut Frame,
    base_frame: *mut Frame,
    reserved: *mut Frame,
    nesting: i32,
    fuel: i32,
    stack: Stack,
    generator: *const Generator,
    magic_guards: Vec<MagicGuard>,
    error_reporting: i64,
}

#[derive(Default)]
struct Fibers {
    /// Innermost last.
    running: Vec<Object>,
    /// One for each of those. They are kept here, so that they can be freed if `switch_to` never returns.
    executions: Vec<NonNull<Execution>>,
    yielder: Option<*const Yielder<Wake, Value>>,
}

impl Context {
    fn exchange(&mut self, vm: &mut Vm) {
        use std::mem::swap;
        swap(&mut self.frame, &mut vm.frame);
        swap(&mut self.base_frame, &mut vm.base_frame);
        swap(&mut self.reserved, &mut vm.reserved);
        swap(&mut self.nesting, &mut vm.nesting);
        swap(&mut self.fuel, &mut vm.fuel);
        swap(&mut self.stack, &mut vm.stack);
        swap(&mut self.generator, &mut vm.generator);
        swap(&mut self.magic_guards, &mut vm.request.magic_guards);
        swap(&mut self.error_reporting, &mut vm.request.error_reporting);
    }
}

impl Fiber {
    pub fn of(object: &Object) -> Option<&Self> {
        object.native()
    }

    /// Nothing once the fiber has ended.
    pub fn callable(&self) -> Option<Callable> {
        self.callable.borrow().clone()
    }

    pub fn has_started(&self) -> bool {
        self.state.get() != State::Fresh
    }

    /// The call of `Fiber::suspend` in which it is waiting. Its callers are the fiber's frames.
    pub fn suspended_frame(&self) -> Option<&Frame> {
        // SAFETY: a suspended fiber's frames stay as they are until it is resumed.
        self.parked.borrow().as_ref().and_then(|execution| unsafe { execution.context.frame.as_ref() })
    }
}

impl Native for Fiber {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.returned.borrow());
        if let Some(callable) = &*self.callable.borrow() {
            callable.trace(visit);
        }
        visit(&self.arguments.borrow());
        let mut frame = self.parked.borrow().as_ref().map_or(std::ptr::null_mut(), |parked| parked.context.frame);
        while !frame.is_null() {
            // SAFETY: the frames stay as they are until the fiber is resumed, and its root has no caller meanwhile.
            unsafe {
                Frame::trace(frame, visit);
                frame = (*frame).caller;
            }
        }
    }
}

impl Drop for Fiber {
    /// A fiber is still suspended here only after a fatal error, and then what its frames hold is left behind.
    fn drop(&mut self) {
        if let Some(execution) = self.parked.get_mut() {
            // SAFETY: nothing on the fiber's stack is used again.
            unsafe { execution.coroutine.force_reset() };
        }
    }
}

/// Stands at the bottom of a fiber's stack, and links its frames to those of whoever resumed it. It is never called.
#[builtin("{fiber}")]
fn root() {}

impl Frame {
    pub fn is_fiber_root(&self) -> bool {
        self.function.is_builtin() && self.function.name[..] == *root::BUILTIN.name.as_bytes()
    }
}

impl Vm {
    /// Whether the collector may look into the frames of compiled code.
    pub fn has_fibers(&self) -> bool {
        self.engine.has_fibers
    }

    fn prepare_fiber(&mut self, fiber: &Fiber) -> Result<Box<Execution>> {
        static ROOT: Builtin = root::BUILTIN;
        if !std::mem::replace(&mut self.engine.has_fibers, true) {
            self.with_tier(|tier, _| tier.discard_all());
        }
        let stacks = self.engine.spare_stacks.for_fiber();
        let (stack, native_stack) =
            stacks.map_err(|error| self.throw_new("Exception", format!("Fiber stack allocate failed: {error}")))?;
        let root = self.engine.cache.function_of(&ROOT);
        // SAFETY: the stack is empty.
        unsafe {
            Frame::open(stack.base, root, Value::UNDEF, FrameFlags::empty());
            ((*stack.base).argument_count, (*stack.base).pc) = (0, std::ptr::null());
        }
        let context = Context {
            frame: stack.base,
            base_frame: std::ptr::null_mut(),
            reserved: std::ptr::null_mut(),
            nesting: 0,
            fuel: 0,
            stack,
            generator: std::ptr::null(),
            magic_guards: Vec::new(),
            error_reporting: self.configured_error_reporting(),
        };
        let vm = std::ptr::from_mut(self);
        // Copies would hold counts that the collector cannot see.
        let (callable, arguments) = (fiber.callable.as_ptr(), fiber.arguments.as_ptr());
        let coroutine = Coroutine::with_stack(native_stack, move |yielder, _| {
            // SAFETY: the VM never moves and outlives its fibers, and whoever resumes one waits until it stops.
            let vm = unsafe { &mut *vm };
            vm.state::<Fibers>().yielder = Some(yielder);
            // SAFETY: the fiber owns this coroutine, and leaves both as they are until it has ended.
            let start = unsafe { (*callable).as_ref().zip((*arguments).as_array()) };
            let (callable, arguments) = start.expect("the fiber has been started");
            let outcome = vm.call_with_array(callable, arguments);
            vm.settle().and(outcome)
        });
        Ok(Box::new(Execution { coroutine, context }))
    }

    /// Runs the fiber until it is suspended, and gives the value that it passes out, or until it ends.
    fn switch_to(&mut self, object: &Object, execution: Box<Execution>, wake: Wake) -> Result<Value> {
        let fiber = Fiber::of(object).expect("only a constructed fiber runs");
        fiber.state.set(State::Running);
        self.state::<Fibers>().running.push(object.clone());
        let outer_yielder = self.state::<Fibers>().yielder;
        let execution = NonNull::from(Box::leak(execution));
        self.state::<Fibers>().executions.push(execution);
        // SAFETY: nothing else uses the execution until it is taken back below, and its root frame is always written.
        let (execution, stop) = unsafe {
            let Execution { coroutine, context } = &mut *execution.as_ptr();
            let root = context.stack.root();
            (*root).caller = self.frame;
            context.exchange(self);
            // The fiber uses the VM meanwhile, so nothing about it may be assumed to survive the switch.
            let stop = coroutine.resume(std::hint::black_box((wake, std::ptr::from_mut(self))).0);
            context.exchange(self);
            (*root).caller = std::ptr::null_mut();
            (Box::from_raw(execution.as_ptr()), stop)
        };
        self.state::<Fibers>().executions.pop();
        self.state::<Fibers>().yielder = outer_yielder;
        self.state::<Fibers>().running.pop();
        let outcome = match stop {
            CoroutineResult::Yield(value) => {
                fiber.state.set(State::Suspended);
                fiber.parked.replace(Some(execution));
                return Ok(value);
            }
            CoroutineResult::Return(outcome) => outcome,
        };
        self.engine.spare_stacks.put_back(execution.context.stack, Some(execution.coroutine.into_stack()));
        fiber.state.set(if outcome.is_ok() { State::Returned } else { State::Threw });
        fiber.callable.take();
        fiber.arguments.take();
        fiber.returned.replace(outcome?);
        Ok(Value::NULL)
    }

    /// Goes back to the request's own stack, after running out of memory has cut short all that was running.
    pub(crate) fn abandon_running_fibers(&mut self) {
        let Fibers { running, executions, .. } = std::mem::take(self.state::<Fibers>());
        running.iter().filter_map(Fiber::of).for_each(|fiber| fiber.state.set(State::Threw));
        for execution in executions.into_iter().rev() {
            // SAFETY: it is a leaked box, whose `switch_to` never goes on. Nothing on its native stack is used again.
            let Execution { mut coroutine, mut context } = *unsafe { Box::from_raw(execution.as_ptr()) };
            // SAFETY: as above.
            unsafe { coroutine.force_reset() };
            context.exchange(self);
            self.request.abandoned_stacks.push(context.stack);
        }
    }

    fn wake_fiber(&mut self, object: &Object, wake: Wake) -> Result<Value> {
        self.settle()?;
        match Fiber::of(object).and_then(|fiber| fiber.parked.take()) {
            Some(execution) => self.switch_to(object, execution, wake),
            None => Err(fiber_error(self, "Cannot resume a fiber that is not suspended")),
        }
    }

    /// Unwinds a suspended fiber that is being destroyed, which runs its `finally` blocks.
    pub(crate) fn close_fiber(&mut self, object: &Object, fiber: &Fiber) -> Result<()> {
        let Some(execution) = fiber.parked.take() else { return Ok(()) };
        fiber.is_closing.set(true);
        let outcome = self.switch_to(object, execution, Err(Unwinding::Closing));
        match self.unwinding.take_if(|reason| matches!(reason, Unwinding::Closing)) {
            Some(_) => Ok(()),
            None => outcome.map(drop),
        }
    }

    /// Runs `work` in a fiber of its own, and tells whether it has ended.
    pub(crate) fn try_in_new_fiber(&mut self, work: Callable) -> Result<bool> {
        let class = self.builtin_class("Fiber");
        let object = self.instantiate(class)?;
        construct(self, &object, work)?;
        start(self, &object, &[]).map(|_| is_terminated(&object))
    }

    pub(crate) fn is_in_fiber(&mut self) -> bool {
        !self.state::<Fibers>().running.is_empty()
    }
}

fn fiber_error(vm: &mut Vm, message: &str) -> Thrown {
    vm.throw_new("FiberError", message)
}

fn state_of(object: &Object) -> State {
    Fiber::of(object).map_or(State::Fresh, |fiber| fiber.state.get())
}

#[builtin("__construct")]
fn construct(vm: &mut Vm, this: &Object, callback: Callable) -> Result<()> {
    if Fiber::of(this).is_some() {
        return Err(fiber_error(vm, "Cannot call constructor twice"));
    }
    this.set_native(Box::new(Fiber {
        state: State::Fresh.into(),
        is_closing: false.into(),
        callable: Some(callback).into(),
        arguments: RefCell::default(),
        returned: RefCell::default(),
        parked: None.into(),
    }));
    this.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, true);
    Ok(())
}

#[builtin]
fn start(vm: &mut Vm, this: &Object, args: &[Value]) -> Result<Value> {
    vm.settle()?;
    let Some(fiber) = Fiber::of(this).filter(|fiber| !fiber.has_started()) else {
        return Err(fiber_error(vm, "Cannot start a fiber that has already been started"));
    };
    let execution = vm.prepare_fiber(fiber)?;
    fiber.arguments.replace(vm.with_named_arguments(args).into());
    vm.switch_to(this, execution, Ok(Value::NULL))
}

#[builtin]
fn resume(vm: &mut Vm, this: &Object, value: Option<&Value>) -> Result<Value> {
    vm.wake_fiber(this, Ok(value.cloned().into()))
}

#[builtin]
fn throw(vm: &mut Vm, this: &Object, #[php("Throwable")] exception: &Object) -> Result<Value> {
    vm.wake_fiber(this, Err(Unwinding::Exception(exception.clone())))
}

#[builtin("static suspend")]
fn suspend(vm: &mut Vm, value: Option<&Value>) -> Result<Value> {
    vm.settle()?;
    let fibers = vm.state::<Fibers>();
    let (Some(fiber), Some(yielder)) = (fibers.running.last().and_then(Fiber::of), fibers.yielder) else {
        return Err(fiber_error(vm, "Cannot suspend outside of a fiber"));
    };
    if fiber.is_closing.get() {
        return Err(fiber_error(vm, "Cannot suspend in a force-closed fiber"));
    }
    // Others use the VM meanwhile, so nothing about it may be assumed to survive the switch.
    let (value, _) = std::hint::black_box((Value::from(value.cloned()), std::ptr::from_mut(vm)));
    // SAFETY: the yielder is at the bottom of the native stack that this is running on.
    let wake = unsafe { &*yielder }.suspend(value);
    vm.state::<Fibers>().yielder = Some(yielder);
    wake.map_err(|reason| vm.start_unwinding(reason))
}

#[builtin("static getCurrent")]
#[returns("?Fiber")]
fn get_current(vm: &mut Vm) -> Option<Object> {
    vm.state::<Fibers>().running.last().cloned()
}

#[builtin("getReturn")]
fn get_return(vm: &mut Vm, this: &Object) -> Result<Value> {
    let reason = match (state_of(this), Fiber::of(this)) {
        (State::Returned, Some(fiber)) => return Ok(fiber.returned.borrow().clone()),
        (State::Threw, _) => "The fiber threw an exception",
        (State::Fresh, _) => "The fiber has not been started",
        _ => "The fiber has not returned",
    };
    Err(fiber_error(vm, &format!("Cannot get fiber return value: {reason}")))
}

#[builtin("isStarted")]
fn is_started(this: &Object) -> bool {
    state_of(this) != State::Fresh
}

#[builtin("isSuspended")]
fn is_suspended(this: &Object) -> bool {
    state_of(this) == State::Suspended
}

#[builtin("isRunning")]
fn is_running(this: &Object) -> bool {
    matches!(state_of(this), State::Running)
}

#[builtin("isTerminated")]
fn is_terminated(this: &Object) -> bool {
    matches!(state_of(this), State::Returned | State::Threw)
}

#[builtin("__construct")]
fn refuse_error(vm: &mut Vm) -> Result<()> {
    Err(vm.error("The \"FiberError\" class is reserved for internal use and cannot be manually instantiated"))
}

pub(crate) static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass {
            methods: builtins![
                construct,
                start,
                resume,
                get_return,
                is_started,
                is_suspended,
                is_running,
                is_terminated,
                throw,
                suspend,
                get_current
            ],
            hidden_slots: 1,
            ..BuiltinClass::new("Fiber", "final class Fiber {}")
        },
        BuiltinClass {
            methods: builtins![refuse_error],
            ..BuiltinClass::new("FiberError", "final class FiberError extends Error {}")
        },
    ],
    ..Library::EMPTY
};
