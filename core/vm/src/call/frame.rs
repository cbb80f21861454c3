//! Call frames.
//!
//! A frame is a header of [`HEADER_SLOTS`] values' size, then its variables and temporaries. A callee's frame overlaps
//! its caller's temporaries, and its result overwrites the start of its header.

use std::mem::{ManuallyDrop, offset_of};

use jitlab_bytecode::{HEADER_SLOTS, OwnedKind, Pc};
use jitlab_runtime::{Array, Object, Str, Tag, Value};
use smallvec::SmallVec;

use crate::code::op::Op;
use crate::errors::unwind::abandoned_temporaries;
use crate::{Class, Function, Symbols, Vm};

#[repr(C)]
pub struct Frame {
    pub function: &'static Function,
    pub argument_count: u32,
    pub(crate) flags: FrameFlags,
    /// The object, or the called class as an opaque value, or undefined.
    pub this: ManuallyDrop<Value>,
    pub caller: *mut Frame,
    /// The running instruction. It is stored before anything that may look at it.
    pub pc: *const Op,
    /// Meaningful with [`FrameFlags::HAS_CLOSURE`].
    pub(crate) closure: ManuallyDrop<Object>,
    /// Meaningful with [`FrameFlags::HAS_EXTRAS`].
    pub(crate) extras: *mut Extras,
}

const _: () = assert!(size_of::<Frame>() == HEADER_SLOTS as usize * size_of::<Value>());

/// What few frames need.
#[derive(Default)]
pub(crate) struct Extras {
    /// Arguments beyond the declared parameters, unless a variadic parameter has them and never changes.
    pub arguments: SmallVec<[Value; 4]>,
    /// Named arguments that match no parameter, for a variadic function or `__call`.
    pub named: Option<Array>,
    pub symbols: Option<Symbols>,
    /// In a window, the [name for a trampoline](crate::Callable::magic_name).
    pub magic_name: Option<Str>,
}

impl Extras {
    pub fn release(mut self) {
        self.symbols = None;
        self.arguments.iter_mut().for_each(|argument| argument.take().release_in_order());
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct FrameFlags: u32 {
        const HAS_CLOSURE = 1 << 0;
        const HAS_EXTRAS = 1 << 1;
        /// The caller can take a reference as the result.
        const WANTS_REF = 1 << 2;
        /// Called by `new`: if it throws, the object is never destructed.
        const CONSTRUCTING = 1 << 3;
        /// The caller has no use for the result. A temporary is then released before the variables, and null is returned.
        const DISCARDS_RESULT = 1 << 4;
        /// PHP compiles the call to opcodes, so a built-in has no frame there.
        const HIDDEN = 1 << 5;
        /// The call names its function outright, as `f()` does.
        const NAMED = 1 << 6;
    }
}

impl Frame {
    pub const FUNCTION: i32 = offset_of!(Self, function) as i32;
    /// 32 bits, directly followed by the 32 of [`Self::FLAGS`].
    pub const ARGUMENT_COUNT: i32 = offset_of!(Self, argument_count) as i32;
    pub const FLAGS: i32 = offset_of!(Self, flags) as i32;
    pub const THIS: i32 = offset_of!(Self, this) as i32;
    pub const CALLER: i32 = offset_of!(Self, caller) as i32;
    pub const PC: i32 = offset_of!(Self, pc) as i32;
    pub const CLOSURE: i32 = offset_of!(Self, closure) as i32;

    /// Opens a call window at `window`.
    ///
    /// # Safety
    /// `window` is room for a header, and holds nothing that needs releasing.
    #[inline(always)]
    pub(crate) unsafe fn open(window: *mut Frame, function: &'static Function, this: Value, flags: FrameFlags) {
        // SAFETY: as the caller promises.
        unsafe {
            (&raw mut (*window).function).write(function);
            // Volatile, or it is merged with its neighbour into stores that later loads cannot be served from.
            (&raw mut (*window).flags).write_volatile(flags);
            (&raw mut (*window).this).write(ManuallyDrop::new(this));
        }
    }

    /// # Safety
    /// `window` has just been opened.
    #[inline(always)]
    pub(crate) unsafe fn attach_closure(window: *mut Frame, closure: Object) {
        // SAFETY: as the caller promises.
        unsafe {
            (*window).flags |= FrameFlags::HAS_CLOSURE;
            (&raw mut (*window).closure).write(ManuallyDrop::new(closure));
        }
    }

    #[inline(always)]
    pub fn slot(frame: *mut Frame, slot: u32) -> *mut Value {
        frame.cast::<Value>().wrapping_add(slot as usize)
    }

    #[inline(always)]
    pub fn variable(frame: *mut Frame, index: u32) -> *mut Value {
        Self::slot(frame, HEADER_SLOTS + index)
    }

    #[inline(always)]
    pub fn called_class(&self) -> Option<&'static Class> {
        Class::of_this(&self.this)
    }

    pub fn has_flag(&self, flag: FrameFlags) -> bool {
        self.flags.intersects(flag)
    }

    pub fn closure(&self) -> Option<&Object> {
        (self.flags.contains(FrameFlags::HAS_CLOSURE)).then(|| &*self.closure)
    }

    /// The index of the running instruction, in a frame of PHP code.
    pub fn pc_index(&self) -> Pc {
        self.function.linked().pc_of(self.pc)
    }

    /// The bytecode that is running, and the index of its instruction. Nothing in a built-in, or before the start.
    #[inline]
    pub(crate) fn place_in_code(&self) -> Option<(&'static jitlab_bytecode::Function, usize)> {
        let linked = self.function.if_linked().filter(|_| !self.pc.is_null())?;
        Some((linked.bytecode, linked.pc_of(self.pc) as usize))
    }

    #[inline]
    pub(crate) fn existing_extras(&self) -> Option<&Extras> {
        // SAFETY: with the flag, `extras` is the box that `Self::extras` made.
        (self.flags.contains(FrameFlags::HAS_EXTRAS)).then(|| unsafe { &*self.extras })
    }

    pub(crate) fn extras(&mut self) -> &mut Extras {
        if !self.flags.contains(FrameFlags::HAS_EXTRAS) {
            self.flags |= FrameFlags::HAS_EXTRAS;
            self.extras = Box::into_raw(Box::default());
        }
        // SAFETY: as in `existing_extras`.
        unsafe { &mut *self.extras }
    }

    /// Releases the first `count` variables, then what the header holds: PHP's order.
    ///
    /// # Safety
    /// The frame is complete up to those variables, and is not used again.
    #[inline(always)]
    pub(crate) unsafe fn release(frame: *mut Frame, count: u32) {
        // SAFETY: as the caller promises.
        unsafe {
            if (*frame).flags.contains(FrameFlags::HAS_EXTRAS) {
                return Self::release_with_extras(frame, count);
            }
            Self::release_between(frame, Self::variable(frame, 0), Self::variable(frame, count));
        }
    }

    /// Releases these variables and the header.
    ///
    /// # Safety
    /// As for [`Self::release`], and the frame has no extras.
    #[inline(always)]
    pub(crate) unsafe fn release_between(frame: *mut Frame, mut variable: *mut Value, end: *mut Value) {
        // SAFETY: as the caller promises.
        unsafe {
            while variable < end {
                variable.read().release_in_order();
                variable = variable.add(1);
            }
            Self::release_header(frame);
        }
    }

    #[inline(always)]
    unsafe fn release_header(frame: *mut Frame) {
        // SAFETY: the caller is done with the frame.
        unsafe {
            ManuallyDrop::take(&mut (*frame).this).release_in_order();
            Self::release_closure(frame);
        }
    }

    /// # Safety
    /// The frame's closure, if it has one, is not used again.
    #[inline(always)]
    pub(crate) unsafe fn release_closure(frame: *mut Frame) {
        // SAFETY: with the flag, the field holds a count.
        unsafe {
            if (*frame).flags.contains(FrameFlags::HAS_CLOSURE) {
                Value::from(ManuallyDrop::take(&mut (*frame).closure)).release_in_order();
            }
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn release_with_extras(frame: *mut Frame, count: u32) {
        // SAFETY: as for `release`, and the flag says that `extras` is a box.
        unsafe {
            let extras = Box::from_raw((*frame).extras);
            if let Some(symbols) = extras.symbols.as_ref().filter(|symbols| symbols.is_shared()) {
                symbols.detach(frame);
            }
            (0..count).for_each(|index| Self::variable(frame, index).read().release_in_order());
            extras.release();
            Self::release_header(frame);
        }
    }

    /// Shows the collector what a suspended frame holds. What its running instruction has taken is left out.
    ///
    /// # Safety
    /// The frame's header is complete, and so is the rest as far as `pc` says. Each value in it owns a count.
    pub(crate) unsafe fn trace(frame: *mut Frame, visit: &mut dyn FnMut(&Value)) {
        // SAFETY: as the caller promises.
        unsafe {
            let header = &*frame;
            header.trace_header(visit);
            header.existing_extras().iter().flat_map(|extras| &extras.arguments).for_each(&mut *visit);
            if header.function.is_builtin() {
                return (0..header.argument_count).for_each(|index| visit(&*Self::variable(frame, index)));
            }
            // It has not started.
            if header.pc.is_null() {
                return;
            }
            (0..header.function.variable_count).for_each(|index| visit(&*Self::variable(frame, index)));
            let linked = header.function.linked();
            for owned in abandoned_temporaries(linked, header.pc_index()) {
                let slot = Self::slot(frame, linked.bytecode.first_temp_slot() + owned.temp);
                match owned.kind {
                    OwnedKind::Window => (*slot.cast::<Self>()).trace_header(visit),
                    _ => visit(&*slot),
                }
            }
        }
    }

    fn trace_header(&self, visit: &mut dyn FnMut(&Value)) {
        visit(&self.this);
        self.closure().iter().for_each(|closure| visit(&closure.as_value()));
    }

    /// The arguments as they are now, as `func_get_args` gives them.
    pub fn arguments(&self) -> Array {
        let frame = std::ptr::from_ref(self).cast_mut();
        let in_place =
            self.argument_count.min(if self.function.is_builtin() { u32::MAX } else { self.function.param_count });
        // SAFETY: passed parameters are always stored in the frame while anything may look.
        let declared = (0..in_place).map(|index| unsafe { &*Self::variable(frame, index) });
        let mut arguments = Array::with_capacity(self.argument_count as usize);
        let mut add =
            |value: &Value| arguments.push(if value.tag() == Tag::Undef { Value::NULL } else { value.copied() });
        declared.for_each(|value| _ = add(value));
        match (self.unchanged_rest(), self.existing_extras()) {
            (Some(rest), _) => rest.for_each(|value| _ = add(value)),
            (_, Some(extras)) => extras.arguments.iter().for_each(|value| _ = add(value)),
            _ => {}
        }
        arguments
    }

    /// The arguments beyond the declared parameters, if only the variadic parameter has them.
    #[inline]
    fn unchanged_rest(&self) -> Option<impl Iterator<Item = &Value>> {
        let function = self.function;
        let count = self.argument_count.saturating_sub(function.param_count) as usize;
        let are_kept_apart = self.existing_extras().is_some_and(|extras| !extras.arguments.is_empty());
        if count == 0 || are_kept_apart || function.is_builtin() || !function.is_variadic() {
            return None;
        }
        // SAFETY: a variadic parameter is in the frame from the start.
        let rest = unsafe { &*Self::variable(std::ptr::from_ref(self).cast_mut(), function.param_count) };
        Some(rest.as_array()?.values().take(count))
    }

    /// Keeps what was passed to the variadic parameter, which may be about to change.
    pub(crate) fn keep_extra_arguments(&mut self) {
        if let Some(arguments) = self.unchanged_rest().map(|rest| rest.cloned().collect()) {
            self.extras().arguments = arguments;
        }
    }

    /// Whether the caller makes no use of the result, and has not cast it to `(void)`.
    pub fn discards_result(&self) -> bool {
        self.flags.contains(FrameFlags::DISCARDS_RESULT)
    }

    /// Whether this is a built-in's frame where PHP has none, because it compiles the call to opcodes.
    #[inline]
    pub fn stands_for_opcode(&self) -> bool {
        self.flags.contains(FrameFlags::HIDDEN) && self.function.is_builtin()
    }
}

impl Vm {
    /// The running frames, innermost first.
    #[inline]
    pub fn frames(&self) -> impl Iterator<Item = &Frame> + Clone {
        // SAFETY: `self.frame` and its callers are running, so their headers are complete.
        std::iter::successors(unsafe { self.frame.as_ref() }, |frame| unsafe { frame.caller.as_ref() })
    }

    /// The innermost frame of PHP code: for a built-in, its caller.
    #[inline]
    pub fn user_frame(&self) -> Option<&Frame> {
        self.frames().find(|frame| !frame.function.is_builtin())
    }

    /// The class whose private members the running code can see.
    #[inline]
    pub fn scope(&self) -> Option<&'static Class> {
        self.user_frame()?.function.scope
    }
}
