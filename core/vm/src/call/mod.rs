//! Turns a call window into a frame, and calls PHP from Rust.

pub(crate) mod attributes;
pub(crate) mod callable;
mod callback;
pub mod frame;
pub(crate) mod stack;

use jitlab_bytecode::{HEADER_SLOTS, Opcode, Operand};
use jitlab_runtime::{Array, Key, Object, Tag, Value};

use self::frame::Frame;
use self::stack::SMALL_FRAME_SLOTS;
use crate::builtin::Builtin;
use crate::call::frame::FrameFlags;
use crate::code::function::Body;
use crate::tier::Status;
use crate::{Callable, Class, Function, Level, Result, Thrown, Vm};

pub(crate) const ONLY_VARIABLES: &str = "Only variables should be passed by reference";

/// What a built-in passes on to a callback.
#[derive(Clone, Copy)]
pub enum Arguments<'a> {
    Positional(&'a [Value]),
    /// String keys name parameters.
    Array(&'a Array),
}

impl Vm {
    #[inline]
    pub fn call(&mut self, callable: &Callable, arguments: impl IntoIterator<Item = Value>) -> Result<Value> {
        self.call_with_values(callable, arguments.into_iter(), FrameFlags::empty())
    }

    #[inline]
    fn call_with_values(
        &mut self,
        callable: &Callable,
        arguments: impl Iterator<Item = Value>,
        flags: FrameFlags,
    ) -> Result<Value> {
        self.settle()?;
        let slots = slots_for_arguments(arguments.size_hint().0);
        let Some(window) = self.room_for_frame(slots) else {
            return self.with_more_room(slots, |vm| vm.call_with_values(callable, arguments, flags));
        };
        // SAFETY: nothing lives at the top of the stack, and there is room for the arguments.
        unsafe {
            callable.open_copy(window, flags);
            let count = self.write_arguments(window, arguments, slots);
            self.call_from_rust(window, count)
        }
    }

    /// # Safety
    /// As for [`Self::call_window`].
    #[inline]
    unsafe fn call_from_rust(&mut self, window: *mut Frame, count: u32) -> Result<Value> {
        self.nesting += 1;
        // SAFETY: as the caller promises.
        let result = unsafe { self.call_window(window, count).map(|()| Frame::slot(window, 0).read()) };
        self.nesting -= 1;
        result
    }

    /// Does work whose calls would take none of PHP's native stack, and so may be nested as deeply as memory allows.
    #[inline]
    pub(crate) fn without_nesting<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        self.nesting -= 1;
        let result = work(self);
        self.nesting += 1;
        result
    }

    /// String keys name parameters, as in `call_user_func_array`.
    pub fn call_with_array(&mut self, callable: &Callable, arguments: &Array) -> Result<Value> {
        self.call_with_flags(callable, Arguments::Array(arguments), FrameFlags::empty())
    }

    fn call_with_flags(&mut self, callable: &Callable, arguments: Arguments, flags: FrameFlags) -> Result<Value> {
        let array = match arguments {
            Arguments::Positional(values) => return self.call_with_values(callable, values.iter().cloned(), flags),
            Arguments::Array(array) => array,
        };
        self.settle()?;
        let slots = slots_for_spread(callable.function, array);
        let Some(window) = self.room_for_frame(slots) else {
            return self.with_more_room(slots, |vm| vm.call_with_flags(callable, arguments, flags));
        };
        // SAFETY: nothing lives at the top of the stack, and there is room for the arguments.
        unsafe {
            callable.open_copy(window, flags);
            let count = self.spread_arguments(window, array.clone(), true)?;
            self.call_from_rust(window, count)
        }
    }

    /// Makes a call of PHP code's whose arguments are in an array, and leaves the result in the window's first slot.
    ///
    /// # Safety
    /// The window is open, and nothing lives above its header.
    pub(crate) unsafe fn call_window_with_array(&mut self, window: *mut Frame, arguments: Array) -> Result<()> {
        // SAFETY: as the caller promises. There is room for a small frame above any window.
        unsafe {
            let slots = slots_for_spread((*window).function, &arguments);
            let call = |vm: &mut Self, window| {
                let count = vm.spread_arguments(window, arguments, false)?;
                vm.call_window(window, count)
            };
            if slots <= SMALL_FRAME_SLOTS || self.stack.has_room(window, slots) {
                return call(self, window);
            }
            self.with_moved_window(window, 0, slots, call)
        }
    }

    #[inline]
    pub fn call_on(
        &mut self,
        object: &Object,
        method: &'static Function,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Result<Value> {
        self.call(&Callable::new(method, object.into()), arguments)
    }

    /// Gives a reference if the method returns one.
    pub(crate) fn call_for_reference(
        &mut self,
        object: &Object,
        method: &'static Function,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Result<Value> {
        self.call_with_values(&Callable::new(method, object.into()), arguments.into_iter(), FrameFlags::WANTS_REF)
    }

    /// The running built-in's variadic arguments, with those that were passed by name.
    pub fn with_named_arguments(&self, positional: &[Value]) -> Array {
        let mut arguments: Array = positional.iter().cloned().collect();
        let named = self.extra_named_arguments();
        named.iter().flat_map(Array::iter).for_each(|(name, value)| arguments.insert(name, value.clone()));
        arguments
    }

    /// Makes a call as if the running built-in's caller had made it, where PHP compiles that built-in away.
    pub fn call_transparently(&mut self, callable: &Callable, arguments: Arguments) -> Result<Value> {
        let builtin = self.frames().next().expect("a built-in is running");
        if !builtin.stands_for_opcode() {
            return self.call_with_flags(callable, arguments, FrameFlags::empty());
        }
        let flags = builtin.flags & FrameFlags::DISCARDS_RESULT;
        let (caller, top) = (builtin.caller, self.stack_top());
        let (frame, reserved) =
            (std::mem::replace(&mut self.frame, caller), std::mem::replace(&mut self.reserved, top));
        let result = self.without_nesting(|vm| vm.call_with_flags(callable, arguments, flags));
        (self.frame, self.reserved) = (frame, reserved);
        result
    }

    /// Calls a method whatever its visibility. `name` is in lower case.
    #[inline]
    pub fn call_method(
        &mut self,
        object: &Object,
        name: &'static str,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Result<Value> {
        let class = Class::of(object);
        match self.method_named(class, name) {
            Some(method) => self.call_on(object, method, arguments),
            None => Err(self.error(format!("Call to undefined method {}::{name}()", class.display_name()))),
        }
    }

    /// # Safety
    /// The window is open, with room for a small frame or for so many slots.
    #[inline(always)]
    unsafe fn write_arguments(
        &mut self,
        window: *mut Frame,
        arguments: impl Iterator<Item = Value>,
        slots: u32,
    ) -> u32 {
        // SAFETY: as the caller promises.
        let function = unsafe { (*window).function };
        let takes_values = function.by_ref_mask == 0 && !matches!(function.body, Body::Magic(_));
        let mut count = 0;
        for argument in arguments {
            assert!(HEADER_SLOTS + count < slots.max(SMALL_FRAME_SLOTS), "a long list of arguments knows its length");
            let argument =
                if takes_values { argument.into_dereferenced() } else { self.pass(function, count, argument, true) };
            // SAFETY: as the caller promises.
            unsafe { Frame::variable(window, count).write(argument) };
            count += 1;
        }
        count
    }

    /// Makes an argument a reference exactly if the parameter wants one.
    #[inline(never)]
    fn pass(&mut self, function: &Function, index: u32, mut argument: Value, warn: bool) -> Value {
        if matches!(function.body, Body::Magic(_)) {
            return argument.element_copy();
        }
        if !function.takes_by_ref(index) {
            return argument.into_dereferenced();
        }
        if argument.tag() != Tag::Ref && warn && !function.takes_value_too(index) {
            let subject = function.describe_argument(index as usize + 1);
            self.raise_later(Level::Warning, format!("{subject} must be passed by reference, value given"));
        }
        argument.make_reference();
        argument
    }

    /// Writes positional and named arguments into an open window, and gives their count. On failure it is released.
    unsafe fn spread_arguments(&mut self, window: *mut Frame, arguments: Array, warn: bool) -> Result<u32> {
        // SAFETY: the caller's window is open, with the room that `slots_for_spread` asks for.
        unsafe {
            let function = (*window).function;
            if let Some(list) = arguments.as_slice().filter(|list| list.len() <= 64 && function.by_ref_mask == 0) {
                return Ok(self.write_arguments(window, list.iter().cloned(), 0));
            }
            let mut count = 0;
            let mut outcome = Ok(());
            let mut seen_name = false;
            for (key, argument) in arguments.iter() {
                let declared = &function.signature.params[..function.param_count as usize];
                let index = match key {
                    _ if outcome.is_err() => break,
                    Key::Int(_) if seen_name => {
                        outcome = Err("Cannot use positional argument after named argument".to_owned());
                        break;
                    }
                    Key::Int(_) => count,
                    Key::Str(name) => match declared.iter().position(|param| *param.name == **name) {
                        Some(index) => index as u32,
                        None if function.is_builtin() && function.is_variadic() && !takes_any_name(function) => {
                            Frame::release(window, count);
                            let message =
                                format!("{}() does not accept unknown named parameters", function.full_name());
                            return Err(self.throw_new("ArgumentCountError", message));
                        }
                        None if function.is_variadic() || matches!(function.body, Body::Magic(_)) => {
                            let argument = self.pass(function, function.param_count, argument.clone(), warn);
                            (*window).extras().named.get_or_insert_default().insert(key, argument);
                            seen_name = true;
                            continue;
                        }
                        None => {
                            outcome = Err(format!("Unknown named parameter ${name}"));
                            break;
                        }
                    },
                };
                seen_name |= matches!(key, Key::Str(_));
                (count..=index).for_each(|gap| Frame::variable(window, gap).write(Value::UNDEF));
                count = count.max(index + 1);
                if !(*Frame::variable(window, index)).is_undef() {
                    outcome = Err(format!("Named parameter ${} overwrites previous argument", key.to_str()));
                }
                *Frame::variable(window, index) = self.pass(function, index, argument.clone(), warn);
            }
            if let Err(message) = outcome {
                Frame::release(window, count);
                return Err(self.error(message));
            }
            if let Some(gap) =
                (0..count.min(function.required_count)).find(|&index| (*Frame::variable(window, index)).is_undef())
            {
                self.enter_header(window, count);
                let thrown = self.argument_error_in(window, count, |vm| {
                    vm.argument_error("ArgumentCountError", gap as usize + 1, "not passed")
                });
                return Err(thrown);
            }
            Ok(count)
        }
    }

    #[inline(always)]
    unsafe fn enter_header(&mut self, window: *mut Frame, count: u32) {
        // SAFETY: the caller's window is open.
        unsafe {
            (*window).caller = self.frame;
            (*window).argument_count = count;
        }
    }

    /// Throws from inside a frame that holds only its `count` arguments, and releases it.
    #[cold]
    unsafe fn argument_error_in(
        &mut self,
        frame: *mut Frame,
        count: u32,
        throw: impl FnOnce(&mut Self) -> Thrown,
    ) -> Thrown {
        // SAFETY: the caller has written the header and the arguments.
        unsafe {
            (*frame).pc = std::ptr::null();
            self.frame = frame;
            let thrown = throw(self);
            self.abandon_frame(frame, count);
            thrown
        }
    }

    /// Makes the call, natively, and leaves the result in the window's first slot. `self.frame` is the caller.
    ///
    /// # Safety
    /// The window is open and holds `count` arguments, all of which this consumes.
    #[inline]
    pub(crate) unsafe fn call_window(&mut self, window: *mut Frame, count: u32) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            self.enter_header(window, count);
            let (function, caller) = ((*window).function, self.frame);
            let [fewest, most] = function.plain_arity.get();
            if (fewest..=most).contains(&count) && window < self.stack.limit {
                (count..most).for_each(|index| Frame::variable(window, index).write(Value::UNDEF));
            } else if let Body::Builtin(builtin) = function.body {
                return self.call_builtin(window, builtin);
            } else if !self.has_room_for_callee(window) {
                return self.call_in_new_segment(window, count);
            } else {
                self.prepare_frame(window)?;
            }
            let status = (*window).function.entry.get()(self, window);
            self.frame = caller;
            if status == Status::DONE { Ok(()) } else { self.finish_call(window, status) }
        }
    }

    /// # Safety
    /// The window is open.
    #[inline]
    pub(crate) unsafe fn has_room_for_callee(&self, window: *mut Frame) -> bool {
        // SAFETY: as the caller promises.
        self.stack.has_room(window, unsafe { (*window).function }.declaring().slot_count)
    }

    /// # Safety
    /// As for [`Self::call_window`].
    #[cold]
    #[inline(never)]
    unsafe fn call_in_new_segment(&mut self, window: *mut Frame, count: u32) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            let slots = (*window).function.declaring().slot_count;
            self.with_moved_window(window, count, slots, |vm, moved| vm.call_window(moved, count))
        }
    }

    /// # Safety
    /// The frame has its header and arguments, all of which this consumes.
    #[inline(always)]
    pub(crate) unsafe fn call_builtin(&mut self, frame: *mut Frame, builtin: &Builtin) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            self.check_builtin_arguments(frame)?;
            self.run_builtin(frame, builtin)
        }
    }

    /// # Safety
    /// As for [`Self::call_builtin`].
    #[inline(always)]
    pub(crate) unsafe fn check_builtin_arguments(&mut self, frame: *mut Frame) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            let (function, count) = ((*frame).function, (*frame).argument_count);
            if function.by_ref_mask != 0 && !has_references(frame) {
                self.require_references(frame)?;
            }
            if count < function.required_count || (count > function.param_count && !function.is_variadic()) {
                return Err(self.argument_error_in(frame, count, |vm| vm.wrong_builtin_argument_count(function, count)));
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::call_builtin`], and the arguments have been checked.
    #[inline(always)]
    pub(crate) unsafe fn run_builtin(&mut self, frame: *mut Frame, builtin: &Builtin) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            let count = (*frame).argument_count;
            self.frame = frame;
            let result =
                (builtin.call)(self, std::slice::from_raw_parts_mut(Frame::variable(frame, 0), count as usize));
            let Ok(result) = result else {
                self.abandon_frame(frame, count);
                return Err(Thrown::already());
            };
            self.frame = (*frame).caller;
            Frame::release(frame, count);
            self.settle()?;
            Frame::slot(frame, 0).write(result);
            Ok(())
        }
    }

    #[cold]
    fn wrong_builtin_argument_count(&mut self, function: &Function, count: u32) -> Thrown {
        let (bound, expected) = match count < function.required_count {
            _ if function.required_count == function.param_count && !function.is_variadic() => {
                ("exactly", function.param_count)
            }
            true => ("at least", function.required_count),
            false => ("at most", function.param_count),
        };
        let plural = if expected == 1 { "" } else { "s" };
        let message = format!("{}() expects {bound} {expected} argument{plural}, {count} given", function.full_name());
        self.throw_new("ArgumentCountError", message)
    }

    /// Whatever a PHP function's parameters need beyond being written. On failure the frame is released.
    ///
    /// # Safety
    /// The frame has its header and arguments, there is [room](Self::has_room_for_callee) for it, and `self.frame` is
    /// its caller.
    #[inline(never)]
    pub(crate) unsafe fn prepare_frame(&mut self, frame: *mut Frame) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            if (*frame).function.announces_calls {
                self.announce_call(frame)?;
            }
            if let Body::Magic(target) = (*frame).function.body {
                redirect_to_magic(frame, target);
            }
            let (function, count) = ((*frame).function, (*frame).argument_count);
            if function.if_linked().is_none() {
                let outer = std::mem::replace(&mut self.reserved, Frame::variable(frame, count).cast());
                self.link(function);
                self.reserved = outer;
            }
            if function.by_ref_mask != 0 && !has_references(frame) {
                self.require_references(frame)?;
            }
            if count < function.required_count {
                return Err(self.argument_error_in(frame, count, |vm| vm.too_few_arguments(function, count)));
            }
            (count..function.param_count).for_each(|index| Frame::variable(frame, index).write(Value::UNDEF));
            let extra = (function.param_count..count).map(|index| (*Frame::variable(frame, index)).moved());
            if !function.is_variadic() {
                extra.for_each(|argument| (*frame).extras().arguments.push(argument));
                return Ok(());
            }
            let mut rest = Array::from_iter(extra);
            let named = (*frame).existing_extras().and_then(|extras| extras.named.as_ref());
            named.into_iter().flat_map(Array::iter).for_each(|(name, value)| rest.insert(name, value.clone()));
            // PHP releases extra arguments after all the variables, which shows if they can lead to an object.
            let may_hold_object = |value: &Value| value.tag().is_counted() && value.as_str().is_none();
            let order_shows = function.variable_count > function.param_count + 1 && rest.values().any(may_hold_object);
            Frame::variable(frame, function.param_count).write(rest.into());
            if function.linked().changes_rest || order_shows {
                (*frame).keep_extra_arguments();
            }
            Ok(())
        }
    }

    #[cold]
    fn too_few_arguments(&mut self, function: &Function, count: u32) -> Thrown {
        // PHP takes the arguments in order, so a wrong type is found before the one that is missing.
        let passed = self.frames().next().map(Frame::arguments).unwrap_or_default();
        for (index, argument) in passed.values().enumerate() {
            if let Err(thrown) = self.check_argument(&mut argument.clone(), index) {
                return thrown;
            }
        }
        let place =
            self.frames().nth(1).and_then(Frame::location).map(|(file, line)| format!(" in {file} on line {line}"));
        let bound = if function.required_count == function.param_count { "exactly" } else { "at least" };
        let (name, place, required) = (function.full_name(), place.unwrap_or_default(), function.required_count);
        let message =
            format!("Too few arguments to function {name}(), {count} passed{place} and {bound} {required} expected");
        self.throw_new("ArgumentCountError", message)
    }

    #[cold]
    pub(crate) fn not_passed_by_reference(&mut self, function: &Function, index: u32) -> Thrown {
        let subject = function.describe_argument(index as usize + 1);
        self.error(format!("{subject} could not be passed by reference"))
    }

    /// Deals with values that were passed where references are wanted. On failure the frame is released.
    unsafe fn require_references(&mut self, frame: *mut Frame) -> Result<()> {
        // SAFETY: the caller has written the header and the arguments.
        unsafe {
            let (function, count) = ((*frame).function, (*frame).argument_count);
            for index in (0..count).filter(|&index| function.takes_by_ref(index)) {
                let argument = &mut *Frame::variable(frame, index);
                if matches!(argument.tag(), Tag::Ref | Tag::Undef) {
                    continue;
                }
                if function.takes_value_too(index) {
                    argument.make_reference();
                    continue;
                }
                if !is_new_object(&*(*frame).caller, index) {
                    self.abandon_frame(frame, count);
                    return Err(self.not_passed_by_reference(function, index));
                }
                self.raise_later(Level::Notice, ONLY_VARIABLES.to_owned());
                argument.make_reference();
            }
            // Complaints about the arguments belong to the caller, and come before the callee starts.
            self.before_entering(frame, Self::settle)
        }
    }

    /// Runs PHP in the caller while a call is set up and has yet to start. On failure the frame is released.
    ///
    /// # Safety
    /// The frame has its header and arguments.
    pub(crate) unsafe fn before_entering(
        &mut self,
        frame: *mut Frame,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            let count = (*frame).argument_count;
            let outer = std::mem::replace(&mut self.reserved, Frame::variable(frame, count).cast());
            let outcome = work(self);
            self.reserved = outer;
            outcome.inspect_err(|_| self.abandon_frame(frame, count))
        }
    }
}

#[inline(always)]
fn slots_for_arguments(count: usize) -> u32 {
    HEADER_SLOTS + u32::try_from(count).expect("no array has more elements")
}

/// An argument that is passed by name may go anywhere among the parameters.
fn slots_for_spread(function: &Function, arguments: &Array) -> u32 {
    slots_for_arguments(arguments.len().max(function.param_count as usize))
}

/// Whether a reference has been passed wherever one is wanted, with no complaint waiting to be made about any.
#[inline]
unsafe fn has_references(frame: *mut Frame) -> bool {
    // SAFETY: callers have written the header and the arguments.
    let (function, count) = unsafe { ((*frame).function, (*frame).argument_count) };
    // SAFETY: as above.
    let is_met = |index| !function.takes_by_ref(index) || unsafe { (*Frame::variable(frame, index)).tag() == Tag::Ref };
    (function.by_ref_mask.trailing_zeros()..count).all(is_met) && !jitlab_runtime::memory::heap::is_pending()
}

/// PHP's variadic built-ins refuse names that they do not declare, except those that pass their arguments on.
fn takes_any_name(builtin: &Function) -> bool {
    builtin.signature.params.last().is_some_and(|rest| *rest.name == *b"args") && builtin.param_count < 3
}

/// Whether argument `index` of the call that `caller` is making is a `new`.
fn is_new_object(caller: &Frame, index: u32) -> bool {
    let code = &caller.function.linked().bytecode.code[..=caller.pc_index() as usize];
    let Some(Operand::Temp(window)) = code.last().map(|call| call.a) else { return false };
    let writer = code.iter().rfind(|instr| instr.dst == Operand::Temp(window + HEADER_SLOTS + index));
    writer.is_some_and(|instr| instr.op == Opcode::New)
}

/// Rewrites a call of a missing method as `__call($name, $arguments)`.
unsafe fn redirect_to_magic(frame: *mut Frame, target: &'static Function) {
    // SAFETY: the caller has written the header and the arguments.
    unsafe {
        let mut arguments: Array =
            (0..(*frame).argument_count).map(|index| Frame::variable(frame, index).read()).collect();
        let mut name = (*frame).function.name.to_str();
        if (*frame).existing_extras().is_some() {
            name = (*frame).extras().magic_name.take().unwrap_or(name);
            (*frame)
                .extras()
                .named
                .take()
                .iter()
                .flat_map(Array::iter)
                .for_each(|(name, value)| arguments.insert(name, value.clone()));
        }
        Frame::variable(frame, 0).write(name.into());
        Frame::variable(frame, 1).write(arguments.into());
        (*frame).function = target;
        (*frame).argument_count = 2;
    }
}
