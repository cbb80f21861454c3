//! Generators. A suspended frame is kept on the heap and copied to the top of the stack to run, so that calls from it
//! can overlap it as they do any other frame.

mod chain;
mod methods;

use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::MaybeUninit;

use jitlab_bytecode::{FunctionFlags, HEADER_SLOTS, HandlerKind, ITERATOR_SLOTS, Opcode, Owned, OwnedKind};
use jitlab_runtime::memory::heap;
use jitlab_runtime::{Native, Object, ObjectFlags, Value};

pub(crate) use self::methods::LIBRARY;
use crate::call::frame::{Frame, FrameFlags};
use crate::errors::throwable::Unwinding;
use crate::generic::Site;
use crate::generic::site::{A, B};
use crate::tier::Status;
use crate::{Class, Function, Level, ObjectIterator, Result, Thrown, Vm, interpreter};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Suspended before its first statement.
    Fresh,
    Suspended,
    Running,
    /// In `yield from`, while what it draws on is running. Its frame stays where it is saved.
    Delegating,
    Finished,
}

/// What a `yield from` is drawing on.
#[derive(Clone)]
enum Source {
    /// An array, and the position after the element last given.
    Array(Value, usize),
    Iterator(ObjectIterator),
    Generator(Object),
}

impl Source {
    fn generator(&self) -> Option<&Generator> {
        match self {
            Self::Generator(object) => Generator::of(object),
            Self::Array(..) | Self::Iterator(_) => None,
        }
    }
}

#[derive(Default)]
struct Values {
    /// The function's closure, which outlives the frame.
    closure: Value,
    current: Value,
    key: Value,
    returned: Option<Value>,
    source: Option<Source>,
}

pub struct Generator {
    function: &'static Function,
    state: Cell<State>,
    saved: Box<[UnsafeCell<MaybeUninit<Value>>]>,
    values: RefCell<Values>,
    next_key: Cell<i64>,
    past_first_yield: Cell<bool>,
    is_closing: Cell<bool>,
    link: chain::Link,
}

/// How a generator is woken.
enum Wake {
    Send(Value),
    Throw(Unwinding),
}

impl Generator {
    #[inline]
    pub fn of(object: &Object) -> Option<&Self> {
        let state = object.native_state().filter(|_| object.has_flag(ObjectFlags::GENERATOR))?;
        // SAFETY: the flag is set with the state, and cleared with it.
        Some(unsafe { &*std::ptr::from_ref(state).cast() })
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
        let alive = crate::errors::unwind::abandoned_temporaries(linked, pc);
        let slot = |temp| Frame::slot(self.saved_frame(), linked.bytecode.first_temp_slot() + temp);
        alive.into_iter().map(move |Owned { temp, kind }| (slot(temp), kind))
    }

    /// # Safety
    /// `frame` is this generator's, is complete, is at a suspension, and is not used again.
    #[inline(always)]
    unsafe fn save(&self, frame: *mut Frame, state: State) {
        // SAFETY: the buffer is as long as the frame.
        unsafe {
            if let Some(symbols) = (*frame).existing_extras().and_then(|extras| extras.symbols.as_ref()) {
                symbols.detach(frame);
            }
            copy_suspended(frame, self.saved_frame());
            (*self.saved_frame()).caller = std::ptr::null_mut();
        }
        self.state.set(state);
    }

    pub fn is_finished(&self) -> bool {
        self.state.get() == State::Finished
    }

    pub fn function(&self) -> &'static Function {
        self.function
    }

    /// The frame, unless it is running or has ended.
    pub fn suspended_frame(&self) -> Option<&Frame> {
        // SAFETY: the saved frame is complete, and its `caller` is null while it waits.
        self.holds_frame().then(|| unsafe { &*self.saved_frame() })
    }

    /// The generator that this one's `yield from` is drawing on.
    pub fn delegate(&self) -> Option<Object> {
        match &self.values.borrow().source {
            Some(Source::Generator(object)) => Some(object.clone()),
            _ => None,
        }
    }

    /// Others may advance a generator that this one draws on, so its values are read from there.
    #[inline(always)]
    fn read(&self, field: impl Fn(&Values) -> &Value) -> Value {
        let values = self.values.borrow();
        if values.source.is_none() { field(&values).clone() } else { self.read_from_source(&field) }
    }

    #[inline(never)]
    fn read_from_source(&self, field: &dyn Fn(&Values) -> &Value) -> Value {
        let values = self.end_of_chain().values.borrow();
        match values.source.as_ref().and_then(Source::generator) {
            Some(inner) => inner.read_from_source(field),
            None => field(&values).clone(),
        }
    }

    #[inline]
    pub(crate) fn key(&self) -> Value {
        if self.is_finished() { Value::NULL } else { self.read(|values| &values.key) }
    }

    #[inline(always)]
    pub(crate) fn current(&self) -> Value {
        if self.is_finished() { Value::NULL } else { self.read(|values| &values.current) }
    }

    pub(crate) fn yields_references(&self) -> bool {
        self.function.flags.contains(FunctionFlags::RETURNS_REF)
    }

    /// Whether the generator that this one draws on has ended in an exception that someone else caught.
    fn has_lost_its_source(&self) -> bool {
        let values = self.end_of_chain().values.borrow();
        let inner = values.source.as_ref().and_then(Source::generator);
        inner.is_some_and(|inner| inner.has_aborted() || inner.has_lost_its_source())
    }

    fn has_aborted(&self) -> bool {
        self.is_finished() && self.values.borrow().returned.is_none()
    }

    fn draws_on(&self, other: &Generator) -> bool {
        std::ptr::eq(self, other)
            || self.state.get() == State::Delegating
            || self
                .values
                .borrow()
                .source
                .as_ref()
                .and_then(Source::generator)
                .is_some_and(|inner| inner.draws_on(other))
    }

    #[inline(always)]
    fn produce(&self, key: Value, current: Value) {
        let mut values = self.values.borrow_mut();
        values.current = current;
        values.key = key;
    }
}

/// How much of the frame is in use while these temporaries are alive. A linked suspension has it as its `x`.
pub(crate) fn slots_in_use(code: &jitlab_bytecode::Function, alive: &[Owned]) -> u32 {
    let width = |kind| match kind {
        OwnedKind::Window => HEADER_SLOTS,
        OwnedKind::Iterator => ITERATOR_SLOTS,
        _ => 1,
    };
    code.first_temp_slot() + alive.iter().map(|owned| owned.temp + width(owned.kind)).max().unwrap_or(0)
}

/// Word by word, since a wide load would wait for the stores that have just been made.
///
/// # Safety
/// The frame is at a suspension, and there is room for it at `to`.
#[inline(always)]
unsafe fn copy_suspended(frame: *mut Frame, to: *mut Frame) {
    // SAFETY: as the caller promises.
    unsafe {
        for slot in 0..(*(*frame).pc).x {
            let [from, to] = [frame, to].map(|frame| Frame::slot(frame, slot).cast::<MaybeUninit<usize>>());
            to.write(from.read_volatile());
            to.add(1).write(from.add(1).read_volatile());
        }
    }
}

impl Native for Generator {
    fn trace(&self, visit: &mut dyn FnMut(&Value)) {
        let values = self.values.borrow();
        [&values.key, &values.current, &values.closure].into_iter().chain(&values.returned).for_each(&mut *visit);
        match &values.source {
            Some(Source::Array(array, _)) => visit(array),
            Some(Source::Iterator(iterator)) => visit(&iterator.holder().as_value()),
            Some(Source::Generator(object)) => visit(&object.as_value()),
            None => {}
        }
        if self.holds_frame() {
            // SAFETY: the saved frame is complete.
            unsafe { Frame::trace(self.saved_frame(), visit) };
        }
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        self.dissolve_chain();
        if self.holds_frame() {
            // SAFETY: the saved frame is complete, and goes with the generator.
            unsafe {
                Frame::release(self.saved_frame(), self.function.variable_count);
                self.temporaries().for_each(|(slot, kind)| crate::errors::unwind::release_slot(slot, kind));
            }
        }
        let Values { closure, current, key, returned, .. } = self.values.take();
        closure.release_in_order();
        current.release_in_order();
        key.release_in_order();
        returned.unwrap_or_default().release_in_order();
    }
}

pub(crate) fn start_generator(vm: &mut Vm, site: Site) -> Result<Status> {
    let function = site.function();
    if site.header().flags.contains(FrameFlags::DISCARDS_RESULT) {
        // SAFETY: no temporary is alive, and the caller takes the result from the first slot.
        unsafe {
            Frame::release(site.frame, function.variable_count);
            Frame::slot(site.frame, 0).write(Value::NULL);
        }
        return Ok(Status::LEFT);
    }
    let saved = (0..function.slot_count).map(|_| UnsafeCell::new(MaybeUninit::uninit())).collect();
    let generator = Generator {
        function,
        state: State::Running.into(),
        saved,
        values: Values { closure: site.header().closure().into(), ..Values::default() }.into(),
        is_closing: false.into(),
        link: chain::Link::default(),
        next_key: 0.into(),
        past_first_yield: false.into(),
    };
    let class = vm.engine.cache.generator_class.unwrap_or_else(|| vm.builtin_class("Generator"));
    vm.engine.cache.generator_class = Some(class);
    let object = vm.new_object(class);
    let has_finally = function.linked().bytecode.handlers.iter().any(|handler| handler.kind == HandlerKind::Finally);
    object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, has_finally);
    // SAFETY: the frame is complete, and its caller takes the result from its first slot.
    unsafe {
        generator.save(site.frame, State::Fresh);
        object.set_native(Box::new(generator));
        object.set_flag(ObjectFlags::GENERATOR, true);
        Frame::slot(site.frame, 0).write(object.into());
    }
    Ok(Status::LEFT)
}

#[inline(always)]
pub(crate) fn r#yield(vm: &mut Vm, site: Site) -> Result<Status> {
    let (value, key) = site.read_two(vm)?;
    // SAFETY: only a running generator's code yields.
    let generator = unsafe { &*vm.generator };
    if generator.is_closing.get() {
        return Err(vm.error("Cannot yield from finally in a force-closed generator"));
    }
    if generator.yields_references() && value.as_reference().is_none() && yields_a_value(site) {
        vm.raise(Level::Notice, "Only variable references should be yielded by reference")?;
    }
    let key = if !site.has(B) { generator.next_key.get().into() } else { key };
    if let Some(index) = key.as_int() {
        generator.next_key.set(generator.next_key.get().max(index.wrapping_add(1)));
    }
    generator.produce(key, value);
    // SAFETY: the frame is complete, and is left.
    unsafe { generator.save(site.frame, State::Suspended) };
    Ok(Status::LEFT)
}

/// As opposed to a bare `yield`.
fn yields_a_value(site: Site) -> bool {
    site.has(A) && !site.op.literal(A).is_some_and(Value::is_null)
}

pub(crate) fn yield_from(vm: &mut Vm, site: Site) -> Result<Status> {
    let subject = site.read(vm)?;
    // SAFETY: only a running generator's code yields.
    let generator = unsafe { &*vm.generator };
    if generator.is_closing.get() {
        return Err(vm.error("Cannot use \"yield from\" in a force closed generator"));
    }
    let source = match subject.as_object().filter(|object| Class::of(object).is_traversable) {
        Some(object) => match Generator::of(object) {
            Some(inner) if inner.has_aborted() => {
                return Err(vm.error(
                    "Generator passed to yield from was aborted without proper return and is unable to continue",
                ));
            }
            Some(inner) if inner.draws_on(generator) => {
                return Err(vm.error("Impossible to yield from the Generator being currently run"));
            }
            Some(_) => Source::Generator(object.clone()),
            None => {
                let iterator = ObjectIterator::new(vm, object)?;
                iterator.rewind(vm)?;
                Source::Iterator(iterator)
            }
        },
        None if subject.as_array().is_some() => Source::Array(subject, 0),
        None => return Err(vm.error("Can use \"yield from\" only with arrays and Traversables")),
    };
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
        match &source {
            Source::Generator(object) => {
                let inner = Generator::of(object).expect("the source is a generator");
                self.without_nesting(|vm| vm.start(inner))?;
                if inner.is_finished() {
                    // Another that draws on this one still gives the last value, until it is woken.
                    let last = inner.values.borrow().current.clone();
                    let _replaced = std::mem::replace(&mut generator.values.borrow_mut().current, last);
                    let returned = inner.values.borrow().returned.clone();
                    return returned.map(Some).ok_or_else(|| self.lost_source());
                }
            }
            Source::Array(array, position) => {
                let array = array.as_array().expect("the source is an array");
                let Some((found, value)) = array.next_from(*position) else { return Ok(Some(Value::NULL)) };
                generator.produce(array.key_at(found).into(), value.copied());
                source = Source::Array(array.into(), found + 1);
            }
            Source::Iterator(iterator) => {
                if !iterator.valid(self)? {
                    return Ok(Some(Value::NULL));
                }
                let current = iterator.current(self)?;
                generator.produce(iterator.key(self)?, current);
            }
        }
        generator.values.borrow_mut().source = Some(source);
        Ok(None)
    }

    #[cold]
    fn lost_source(&mut self) -> Thrown {
        self.throw_new("ClosedGeneratorException", "Generator yielded from aborted, no return value available")
    }

    /// Wakes what the generator draws on, with the generator's saved frame as its caller.
    #[inline(never)]
    fn wake_source(
        &mut self,
        generator: &Generator,
        source: Source,
        wake: Wake,
        top: *mut Frame,
    ) -> Result<Option<Value>> {
        let reserved = std::mem::replace(&mut self.reserved, top);
        let (caller, saved) = (self.frame, generator.saved_frame());
        generator.state.set(State::Delegating);
        // SAFETY: the frame is saved, and stays so while it is delegating.
        unsafe { (*saved).caller = caller };
        self.frame = saved;
        let woken = match (source.generator(), wake, &source) {
            (Some(inner), Wake::Send(_), _) if inner.is_finished() => Ok(()),
            (Some(inner), wake @ (Wake::Send(_) | Wake::Throw(Unwinding::Exception(_))), _) => self.wake(inner, wake),
            (_, Wake::Throw(reason), _) => Err(self.start_unwinding(reason)),
            (_, _, Source::Iterator(iterator)) => iterator.next(self),
            _ => Ok(()),
        };
        let outcome = woken.and_then(|()| self.draw(generator, source));
        let outcome = self.settle().and(outcome);
        (self.frame, self.reserved) = (caller, reserved);
        // SAFETY: as above.
        unsafe { (*saved).caller = std::ptr::null_mut() };
        generator.state.set(State::Suspended);
        outcome
    }

    /// Runs the generator to its next `yield` or its end.
    #[inline(always)]
    fn wake(&mut self, generator: &Generator, wake: Wake) -> Result<()> {
        match wake {
            _ if generator.values.borrow().source.is_some() => self.wake_chain(generator, wake),
            Wake::Send(value) => self.send(generator, value),
            Wake::Throw(_) => self.resume(generator, wake),
        }
    }

    /// The usual step, of a generator that draws on nothing.
    #[inline(never)]
    fn send(&mut self, generator: &Generator, value: Value) -> Result<()> {
        match self.room_for_frame(generator.function.slot_count) {
            Some(frame) if generator.holds_frame() && !heap::is_pending() => {
                generator.past_first_yield.set(generator.state.get() == State::Suspended);
                self.run_generator(generator, frame, Wake::Send(value))
            }
            _ => self.resume(generator, Wake::Send(value)),
        }
    }

    /// As [`Self::wake`], in any state, and with no short cut to what it draws on.
    #[inline(never)]
    fn resume(&mut self, generator: &Generator, mut wake: Wake) -> Result<()> {
        self.settle()?;
        let slots = generator.function.slot_count;
        let Some(frame) = self.room_for_frame(slots) else {
            return self.with_more_room(slots, |vm| vm.resume(generator, wake));
        };
        let state = generator.state.get();
        match (state, wake) {
            (State::Running | State::Delegating, _) => {
                return Err(self.error("Cannot resume an already running generator"));
            }
            (State::Finished, Wake::Throw(reason)) => return Err(self.start_unwinding(reason)),
            (State::Finished, _) => return Ok(()),
            (_, given) => wake = given,
        }
        generator.past_first_yield.set(state == State::Suspended);
        let has_source = generator.values.borrow().source.is_some();
        if let Some(source) = has_source.then(|| generator.values.borrow_mut().source.take()).flatten() {
            wake = match self.wake_source(generator, source, wake, frame) {
                Ok(None) => return Ok(()),
                Ok(Some(result)) => Wake::Send(result),
                Err(_) => Wake::Throw(self.unwinding.take().expect("the source has thrown")),
            };
        }
        self.run_generator(generator, frame, wake)
    }

    /// Runs the generator's own code, with its frame at the top of the stack.
    #[inline(always)]
    fn run_generator(&mut self, generator: &Generator, frame: *mut Frame, wake: Wake) -> Result<()> {
        generator.state.set(State::Running);
        let (caller, outer) = (self.frame, std::mem::replace(&mut self.generator, generator));
        self.nesting += 1;
        // SAFETY: the saved frame is complete, and nothing lives at the top of the stack.
        let status = unsafe {
            copy_suspended(generator.saved_frame(), frame);
            (*frame).caller = caller;
            match self.continue_frame(frame, wake) {
                status @ (Status::DONE | Status::LEFT) => status,
                status => interpreter::run(self, frame, status),
            }
        };
        self.nesting -= 1;
        (self.frame, self.generator) = (caller, outer);
        let has_thrown = status == Status::LEFT_THROWING;
        if generator.state.get() == State::Running {
            generator.state.set(State::Finished);
            // SAFETY: a frame that has returned holds its result.
            generator.values.borrow_mut().returned = (!has_thrown).then(|| unsafe { (*Frame::slot(frame, 0)).moved() });
        }
        self.settle()?;
        if has_thrown { Err(Thrown::already()) } else { Ok(()) }
    }

    /// Completes the instruction that suspended the frame, and runs compiled code from there if there is any.
    #[inline(always)]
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
            if heap::is_pending() {
                return Status::SETTLE;
            }
            (*frame).pc = (*frame).pc.add(1);
            let entry = if self.engine.tier.is_some() { self.count_iteration(frame, op, (*frame).pc) } else { None };
            entry.map_or(Status::INTERPRET, |entry| entry(self, frame))
        }
    }

    #[inline]
    fn start(&mut self, generator: &Generator) -> Result<()> {
        if generator.state.get() == State::Fresh { self.wake(generator, Wake::Send(Value::NULL)) } else { Ok(()) }
    }

    /// Brings the generator to a `yield` that has a value, or to its end.
    #[inline]
    pub(crate) fn prime(&mut self, generator: &Generator) -> Result<()> {
        if generator.values.borrow().source.is_some() && generator.has_lost_its_source() {
            return self.wake(generator, Wake::Send(Value::NULL));
        }
        self.start(generator)
    }

    #[inline(always)]
    pub(crate) fn advance(&mut self, generator: &Generator) -> Result<()> {
        self.start(generator)?;
        self.wake(generator, Wake::Send(Value::NULL))
    }

    pub(crate) fn rewind_generator(&mut self, generator: &Generator) -> Result<()> {
        self.start(generator)?;
        if generator.past_first_yield.get() {
            return Err(self.throw_new("Exception", "Cannot rewind a generator that was already run"));
        }
        Ok(())
    }

    /// Runs the `finally` blocks round the `yield` at which the generator is suspended.
    pub(crate) fn close_generator(&mut self, object: &Object) -> Result<()> {
        let Some(generator) = Generator::of(object).filter(|generator| generator.state.get() == State::Suspended)
        else {
            return Ok(());
        };
        generator.is_closing.set(true);
        let outcome = self.wake(generator, Wake::Throw(Unwinding::Closing));
        self.unwinding.take_if(|reason| matches!(reason, Unwinding::Closing)).map_or(outcome, |_| Ok(()))
    }
}
