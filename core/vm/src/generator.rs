//! Generators. A suspended frame is kept on the heap and copied to the top of the stack to run, so that calls from it
//! can overlap it as they do any other frame.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::{ManuallyDrop, MaybeUninit};

use jitlab_bytecode::{HandlerKind, Opcode, Owned, OwnedKind, Ownership};
use jitlab_runtime::{Array, Native, Object, ObjectFlags, Value};

use crate::builtin::{BuiltinClass, Library};
use crate::frame::Frame;
use crate::generic::Site;
use crate::throwable::Unwinding;
use crate::tier::Status;
use crate::{ObjectIterator, Result, Thrown, Vm, builtin, builtins, interpreter};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Suspended before its first statement.
    Fresh,
    Suspended,
    Running,
    Finished,
}

/// What a `yield from` is drawing on.
#[derive(Clone)]
enum Source {
    Array(Array, usize),
    Iterator(ObjectIterator),
}

#[derive(Default)]
struct Values {
    key: Value,
    current: Value,
    returned: Option<Value>,
    source: Option<Source>,
}

pub(crate) struct Generator {
    state: Cell<State>,
    saved: Box<[UnsafeCell<MaybeUninit<Value>>]>,
    values: RefCell<Values>,
    next_key: Cell<i64>,
    past_first_yield: Cell<bool>,
}

/// How a generator is woken.
enum Wake {
    Send(Value),
    Throw(Unwinding),
}

impl Generator {
    #[inline]
    pub(crate) fn of(object: &Object) -> Option<&Self> {
        object.native()
    }

    fn saved_frame(&self) -> *mut Frame {
        self.saved.as_ptr().cast_mut().cast()
    }

    fn holds_frame(&self) -> bool {
        matches!(self.state.get(), State::Fresh | State::Suspended)
    }

    /// The temporaries of the suspended frame.
    fn temporaries(&self) -> impl Iterator<Item = (*mut Value, OwnedKind)> {
        // SAFETY: callers have checked that the frame is saved.
        let frame = unsafe { &*self.saved_frame() };
        let (linked, pc) = (frame.function.linked(), frame.pc_index());
        let alive = Ownership::surviving(&linked.bytecode.code[pc as usize], linked.ownership().before(pc));
        let slot = |temp| Frame::slot(self.saved_frame(), linked.bytecode.first_temp_slot() + temp);
        alive.into_iter().map(move |Owned { temp, kind }| (slot(temp), kind))
    }

    /// # Safety
    /// `frame` is this generator's, is complete, and is not used again.
    #[inline]
    unsafe fn save(&self, frame: *mut Frame, state: State) {
        // SAFETY: the buffer is as long as the frame.
        unsafe {
            if let Some(symbols) = (*frame).existing_extras().and_then(|extras| extras.symbols.as_ref()) {
                symbols.detach(frame);
            }
            self.saved_frame().cast::<Value>().copy_from_nonoverlapping(frame.cast(), self.saved.len());
            Frame::slot(frame, 0).write(Value::NULL);
        }
        self.state.set(state);
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.state.get() == State::Finished
    }

    pub(crate) fn key(&self) -> Value {
        self.values.borrow().key.clone()
    }

    pub(crate) fn current(&self) -> Value {
        self.values.borrow().current.clone()
    }

    fn produce(&self, key: Value, current: Value) {
        let mut values = self.values.borrow_mut();
        (values.key, values.current) = (key, current);
    }
}

impl Native for Generator {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        let values = self.values.borrow();
        [&values.key, &values.current].into_iter().chain(&values.returned).for_each(&mut *visit);
        if !self.holds_frame() {
            return;
        }
        // SAFETY: the saved frame is complete, and the closure is shown without touching its count.
        unsafe {
            let frame = self.saved_frame();
            visit(&(*frame).this);
            if let Some(closure) = (*frame).closure() {
                visit(&ManuallyDrop::new(Value::from(std::ptr::read(closure))));
            }
            (0..(*frame).function.variable_count).for_each(|index| visit(&*Frame::variable(frame, index)));
            self.temporaries().filter(|&(_, kind)| kind != OwnedKind::Window).for_each(|(slot, _)| visit(&*slot));
        }
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        if self.holds_frame() {
            // SAFETY: the saved frame is complete, and goes with the generator.
            unsafe {
                self.temporaries().for_each(|(slot, kind)| crate::unwind::release_slot(slot, kind));
                Frame::release(self.saved_frame(), (*self.saved_frame()).function.variable_count);
            }
        }
    }
}

pub(crate) fn start_generator(vm: &mut Vm, site: Site) -> Result<Status> {
    let function = site.function();
    let saved = (0..function.slot_count).map(|_| UnsafeCell::new(MaybeUninit::uninit())).collect();
    let generator = Generator {
        state: State::Running.into(),
        saved,
        values: RefCell::default(),
        next_key: 0.into(),
        past_first_yield: false.into(),
    };
    let object = Object::new(&vm.builtin_class("Generator").shape);
    let has_finally = function.linked().bytecode.handlers.iter().any(|handler| handler.kind == HandlerKind::Finally);
    object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, has_finally);
    // SAFETY: the frame is complete, and its caller takes the result from its first slot.
    unsafe {
        generator.save(site.frame, State::Fresh);
        object.set_native(Box::new(generator));
        Frame::slot(site.frame, 0).write(object.into());
    }
    Ok(Status::LEFT)
}

pub(crate) fn r#yield(vm: &mut Vm, site: Site) -> Result<Status> {
    let (value, key) = site.read_two(vm)?;
    // SAFETY: only a running generator's code yields.
    let generator = unsafe { &*vm.generator };
    let key = if key.is_undef() { generator.next_key.get().into() } else { key };
    if let Some(index) = key.as_int() {
        generator.next_key.set(generator.next_key.get().max(index.wrapping_add(1)));
    }
    generator.produce(key, value);
    // SAFETY: the frame is complete, and is left.
    unsafe { generator.save(site.frame, State::Suspended) };
    Ok(Status::LEFT)
}

pub(crate) fn yield_from(vm: &mut Vm, site: Site) -> Result<Status> {
    let subject = site.read(vm)?;
    let source = match (subject.as_array(), subject.as_object()) {
        (Some(array), _) => Source::Array(array.clone(), 0),
        (_, Some(object)) if crate::Class::of(object).is_traversable => {
            let iterator = ObjectIterator::new(vm, object)?;
            if Generator::of(object).is_none() {
                iterator.rewind(vm)?;
            }
            Source::Iterator(iterator)
        }
        _ => return Err(vm.error("Can use \"yield from\" only with arrays and Traversables")),
    };
    // SAFETY: only a running generator's code yields.
    let generator = unsafe { &*vm.generator };
    if let Some(result) = vm.draw(generator, source)? {
        return site.store(vm, result);
    }
    // SAFETY: the frame is complete, and is left.
    unsafe { generator.save(site.frame, State::Suspended) };
    Ok(Status::LEFT)
}

impl Vm {
    /// Yields the source's current element, or gives the result of the `yield from` if there is none.
    fn draw(&mut self, generator: &Generator, mut source: Source) -> Result<Option<Value>> {
        match &mut source {
            Source::Array(array, position) => {
                let Some((found, value)) = array.next_from(*position) else { return Ok(Some(Value::NULL)) };
                generator.produce(array.key_at(found).into(), value.copied());
                *position = found + 1;
            }
            Source::Iterator(iterator) => {
                if !iterator.valid(self)? {
                    let inner = Generator::of(iterator.object());
                    return Ok(Some(
                        inner.and_then(|inner| inner.values.borrow().returned.clone()).unwrap_or_default(),
                    ));
                }
                let current = iterator.current(self)?;
                generator.produce(iterator.key(self)?, current);
            }
        }
        generator.values.borrow_mut().source = Some(source);
        Ok(None)
    }

    fn wake_source(&mut self, generator: &Generator, source: Source, wake: Wake) -> Result<Option<Value>> {
        let inner = match &source {
            Source::Iterator(iterator) => Generator::of(iterator.object()),
            Source::Array(..) => None,
        };
        match (inner, wake, &source) {
            (Some(inner), wake @ (Wake::Send(_) | Wake::Throw(Unwinding::Exception(_))), _) => {
                self.wake(inner, wake)?
            }
            (_, Wake::Throw(reason), _) => return Err(self.start_unwinding(reason)),
            (_, _, Source::Iterator(iterator)) => iterator.next(self)?,
            _ => {}
        }
        self.draw(generator, source)
    }

    /// Runs the generator to its next `yield` or its end.
    fn wake(&mut self, generator: &Generator, mut wake: Wake) -> Result<()> {
        let state = generator.state.get();
        match (state, wake) {
            (State::Running, _) => return Err(self.error("Cannot resume an already running generator")),
            (State::Finished, Wake::Throw(reason)) => return Err(self.start_unwinding(reason)),
            (State::Finished, _) => return Ok(()),
            (_, given) => wake = given,
        }
        generator.past_first_yield.set(state == State::Suspended);
        let frame = self.reserve_stack()?;
        let source = generator.values.borrow_mut().source.take();
        if let Some(source) = source {
            wake = match self.wake_source(generator, source, wake) {
                Ok(None) => return Ok(()),
                Ok(Some(result)) => Wake::Send(result),
                Err(_) => Wake::Throw(self.unwinding.take().expect("the source has thrown")),
            };
            if !generator.holds_frame() {
                return Ok(());
            }
        }
        generator.state.set(State::Running);
        let (caller, outer) = (self.frame, std::mem::replace(&mut self.generator, generator));
        // SAFETY: the saved frame is complete, and nothing lives at the top of the stack.
        let outcome = unsafe {
            frame.cast::<Value>().copy_from_nonoverlapping(generator.saved_frame().cast(), generator.saved.len());
            (*frame).caller = caller;
            let status = self.continue_frame(frame, wake);
            let status = if status == Status::DONE || status == Status::LEFT {
                status
            } else {
                interpreter::run(self, frame, status)
            };
            if status == Status::LEFT_THROWING { Err(Thrown::already()) } else { Ok(Frame::slot(frame, 0).read()) }
        };
        (self.frame, self.generator) = (caller, outer);
        if generator.state.get() == State::Running {
            generator.state.set(State::Finished);
            let returned = outcome.as_ref().ok().cloned();
            generator.values.replace(Values { returned, ..Values::default() });
        }
        self.settle().and(outcome.map(drop))
    }

    /// Completes the instruction that suspended the frame, and runs compiled code from there if there is any.
    unsafe fn continue_frame(&mut self, frame: *mut Frame, wake: Wake) -> Status {
        self.frame = frame;
        // SAFETY: the caller has copied the complete frame to the stack.
        unsafe {
            if let Some(symbols) = (*frame).existing_extras().and_then(|extras| extras.symbols.as_ref()) {
                symbols.attach(frame);
            }
            let op = &*(*frame).pc;
            let stored = match wake {
                Wake::Send(_) if op.opcode == Opcode::StartGenerator => Ok(Status::DONE),
                Wake::Send(value) => Site::new(frame, op).store(self, value),
                Wake::Throw(reason) => Err(self.start_unwinding(reason)),
            };
            if stored.is_err() {
                return Status::THREW;
            }
            if jitlab_runtime::heap::is_pending() {
                return Status::SETTLE;
            }
            (*frame).pc = (*frame).pc.add(1);
            let entry = if self.tier.is_some() { self.count_iteration(frame, op, (*frame).pc) } else { None };
            entry.map_or(Status::INTERPRET, |entry| entry(self, frame))
        }
    }

    #[inline]
    pub(crate) fn prime(&mut self, generator: &Generator) -> Result<()> {
        if generator.state.get() == State::Fresh { self.wake(generator, Wake::Send(Value::NULL)) } else { Ok(()) }
    }

    pub(crate) fn advance(&mut self, generator: &Generator) -> Result<()> {
        self.prime(generator)?;
        self.wake(generator, Wake::Send(Value::NULL))
    }

    pub(crate) fn rewind_generator(&mut self, generator: &Generator) -> Result<()> {
        self.prime(generator)?;
        match (generator.past_first_yield.get(), generator.is_finished()) {
            (false, _) => Ok(()),
            (true, true) => Err(self.throw_new("Exception", "Cannot traverse an already closed generator")),
            (true, false) => Err(self.throw_new("Exception", "Cannot rewind a generator that was already run")),
        }
    }

    /// Runs the `finally` blocks round the `yield` at which the generator is suspended.
    pub(crate) fn close_generator(&mut self, object: &Object) -> Result<()> {
        let Some(generator) = Generator::of(object).filter(|generator| generator.state.get() == State::Suspended)
        else {
            return Ok(());
        };
        let outcome = self.wake(generator, Wake::Throw(Unwinding::Closing));
        match self.unwinding.take_if(|reason| matches!(reason, Unwinding::Closing)) {
            Some(_) => Ok(()),
            None if generator.is_finished() => outcome,
            None => Err(self.error("Cannot yield from finally block if the generator is closed prematurely")),
        }
    }
}

fn primed<'a>(vm: &mut Vm, this: &'a Object) -> Result<&'a Generator> {
    let generator = Generator::of(this).expect("only generator functions make generators");
    vm.prime(generator).map(|()| generator)
}

#[builtin]
fn rewind(vm: &mut Vm, this: &Object) -> Result<()> {
    primed(vm, this).and_then(|generator| vm.rewind_generator(generator))
}

#[builtin]
fn valid(vm: &mut Vm, this: &Object) -> Result<bool> {
    Ok(!primed(vm, this)?.is_finished())
}

#[builtin]
fn current(vm: &mut Vm, this: &Object) -> Result<Value> {
    primed(vm, this).map(Generator::current)
}

#[builtin]
fn key(vm: &mut Vm, this: &Object) -> Result<Value> {
    primed(vm, this).map(Generator::key)
}

#[builtin]
fn next(vm: &mut Vm, this: &Object) -> Result<()> {
    primed(vm, this).and_then(|generator| vm.advance(generator))
}

#[builtin]
fn send(vm: &mut Vm, this: &Object, value: &Value) -> Result<Value> {
    let generator = primed(vm, this)?;
    vm.wake(generator, Wake::Send(value.clone())).map(|()| generator.current())
}

#[builtin]
fn throw(vm: &mut Vm, this: &Object, #[php("Throwable")] exception: &Object) -> Result<Value> {
    let generator = primed(vm, this)?;
    vm.wake(generator, Wake::Throw(Unwinding::Exception(exception.clone()))).map(|()| generator.current())
}

#[builtin("getReturn")]
fn get_return(vm: &mut Vm, this: &Object) -> Result<Value> {
    let returned = primed(vm, this)?.values.borrow().returned.clone();
    returned.ok_or_else(|| vm.throw_new("Exception", "Cannot get return value of a generator that hasn't returned"))
}

pub(crate) static LIBRARY: Library = Library {
    classes: &[BuiltinClass {
        name: "Generator",
        source: "final class Generator implements Iterator {}",
        methods: builtins![rewind, valid, current, key, next, send, throw, get_return],
        hidden_slots: 1,
    }],
    ..Library::EMPTY
};
