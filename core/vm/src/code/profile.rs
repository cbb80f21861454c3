//! What the interpreter has seen at each instruction, for the JIT to speculate on.

use std::cell::Cell;

use jitlab_bytecode::{Opcode, Output, Role, TypeSet};
use jitlab_runtime::{Tag, Value};

use crate::builtin::closure;
use crate::call::frame::Frame;
use crate::code::op::{Op, OperandKind};
use crate::generic::Site;
use crate::generic::site::A;
use crate::interpreter::{Observer, Profiler};
use crate::tier::Status;
use crate::{Class, Function, Vm};

/// The types seen in one operand, looking through places and references.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen(u16);

impl Seen {
    const PLAIN: u16 = 1 << 13;
    const HASH: u16 = 1 << 14;
    const SHARED: u16 = 1 << 15;

    #[inline(always)]
    pub(crate) fn of(value: &Value) -> Self {
        let value = through_place(value);
        let holder = if value.tag() == Tag::Ref { Tag::Ref.bit() } else { Self::PLAIN };
        let value = value.dereferenced();
        let form = value.as_array().map_or(0, |array| {
            (if array.is_packed() { 0 } else { Self::HASH }) | if array.ref_count() == 1 { 0 } else { Self::SHARED }
        });
        Self(holder | form | value.tag().bit())
    }

    #[inline(always)]
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Without `REF`. Empty if the operand has never been seen.
    pub fn types(self) -> TypeSet {
        TypeSet::from_bits_truncate(self.0) - TypeSet::REF
    }

    pub fn in_reference(self) -> bool {
        self.0 & Tag::Ref.bit() != 0
    }

    pub fn outside_reference(self) -> bool {
        self.0 & Self::PLAIN != 0
    }

    /// Whether any of the arrays was a hash table.
    pub fn hash_table(self) -> bool {
        self.0 & Self::HASH != 0
    }

    pub fn shared_array(self) -> bool {
        self.0 & Self::SHARED != 0
    }
}

#[inline(always)]
fn through_place(value: &Value) -> &Value {
    // SAFETY: a place is valid until the instruction that consumes it has run.
    if value.tag() == Tag::Place { unsafe { &*(value.payload() as *const Value) } } else { value }
}

#[derive(Default)]
pub struct Profile {
    /// The operands `a` and `b`.
    pub inputs: [Cell<Seen>; 2],
    /// The result. For an update, the old value of what it changes; for `LoadCapture`, the capture.
    pub result: Cell<Seen>,
    events: Cell<Event>,
    /// How many times the JIT has thrown code away because a guard here kept failing.
    pub failures: Cell<u8>,
}

bitflags::bitflags! {
    /// What has happened at an instruction, at least once.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct Event: u8 {
        const RAN = 1 << 0;
        /// An element or property was not there.
        const MISSING = 1 << 1;
        /// A `Return`'s caller had no use for the result.
        const DISCARDED = 1 << 2;
        /// A property was there, but its class does not declare it.
        const UNDECLARED = 1 << 3;
    }
}

impl Profile {
    #[inline(always)]
    pub fn has(&self, event: Event) -> bool {
        self.events.get().contains(event)
    }

    #[inline(always)]
    pub(crate) fn mark(&self, event: Event) {
        self.events.set(self.events.get() | event);
    }

    #[inline(always)]
    pub(crate) fn see_result(&self, value: &Value) {
        self.result.set(self.result.get().with(Seen::of(value)));
    }
}

impl Site {
    /// Operand `a` or `b`, if the profile has its types.
    #[inline(always)]
    pub fn profiled_operand<'a>(self, index: usize) -> Option<&'a Value> {
        let opcode = self.op.opcode;
        let is_value =
            opcode.info().roles[index] != Role::State || matches!(opcode, Opcode::IterNext | Opcode::IterKey);
        (is_value && self.has(index)).then(|| self.peek(index))
    }

    /// The result, if the profile has its types.
    ///
    /// # Safety
    /// The result has been written, and has not been consumed.
    #[inline(always)]
    pub unsafe fn profiled_result<'a>(self) -> Option<&'a Value> {
        let is_update = matches!(self.op.opcode, Opcode::Update | Opcode::UpdateDim | Opcode::UpdateProp);
        let is_value = matches!(self.op.opcode.info().output, Output::Value | Output::Temp | Output::Place);
        // SAFETY: as the caller promises.
        (self.op.dst_kind != OperandKind::None && is_value && !is_update).then(|| unsafe { &*self.dst() })
    }
}

/// What an instruction meets on one run.
#[derive(Clone, Copy)]
pub struct Operands {
    /// Of `a` and `b`.
    pub types: [Seen; 2],
    /// That of `a`.
    pub class: Option<&'static Class>,
    /// The function of a closure that is about to be called.
    pub closure: Option<&'static Function>,
}

/// An instruction's profile as plain numbers: the types of `a`, `b` and the result, its events and failures, and how
/// often it has run and has not jumped.
pub type Learnt = (u16, u16, u16, u8, u8, u32, u32);

impl Op {
    /// # Safety
    /// The instruction is about to run in the frame.
    pub unsafe fn operands(&'static self, vm: &Vm, frame: *mut Frame) -> Operands {
        // SAFETY: as the caller promises.
        let site = unsafe { Site::new(frame, self) };
        let types = [0, 1].map(|index| site.profiled_operand(index).map(Seen::of).unwrap_or_default());
        let object = site.profiled_operand(A).and_then(|value| through_place(value).dereferenced().as_object());
        let called = object.filter(|object| self.opcode == Opcode::InitCallable && vm.is_closure(object));
        let closure = called.map(closure::function_of).inspect(|function| function.pin());
        Operands { types, class: object.map(Class::of), closure }
    }

    /// Empty if the profile does not have the result's types.
    ///
    /// # Safety
    /// The next instruction is about to run in the frame, and this one has led there.
    pub unsafe fn result(&'static self, frame: *mut Frame) -> Seen {
        // SAFETY: as the caller promises.
        unsafe { Site::new(frame, self).profiled_result() }.map(Seen::of).unwrap_or_default()
    }

    pub fn learnt(&self) -> Learnt {
        let Profile { inputs: [a, b], result, events, failures } = &self.profile;
        let [_, falls] = self.outcomes();
        (a.get().0, b.get().0, result.get().0, events.get().bits(), failures.get(), self.runs(), falls)
    }

    /// Takes in what another process has learnt. The instruction has still not run, so no cache is relied on.
    pub fn recall(&self, &(a, b, result, events, failures, runs, falls): &Learnt) {
        let profile = &self.profile;
        for (seen, bits) in [(&profile.inputs[0], a), (&profile.inputs[1], b), (&profile.result, result)] {
            seen.update(|seen| seen.with(Seen(bits)));
        }
        profile.mark(Event::from_bits_truncate(events) - Event::RAN);
        profile.failures.set(failures);
        if let Some(counter) = self.hot_counter() {
            counter.runs.set(runs);
            counter.falls.set(falls);
        }
    }
}

/// Runs an instruction as [`Op::implementation`] does, and records its types as the interpreter would.
///
/// # Safety
/// As for [`crate::generic::Generic`].
pub unsafe extern "C" fn profiled(vm: *mut Vm, frame: *mut Frame, op: *const Op) -> Status {
    // SAFETY: as the caller promises.
    unsafe {
        let site = Site::new(frame, &*op);
        Profiler::see_operands(site);
        let status = site.op.implementation()(vm, frame, op);
        if status == Status::DONE {
            Profiler::after(site);
        }
        status
    }
}
