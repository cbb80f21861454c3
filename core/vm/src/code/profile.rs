//! What the interpreter has seen at each instruction, for the JIT to speculate on.

use std::cell::Cell;

use jitlab_bytecode::TypeSet;
use jitlab_runtime::{Tag, Value};

use crate::Vm;
use crate::call::frame::Frame;
use crate::code::op::Op;
use crate::generic::Site;
use crate::interpreter::{Observer, Profiler};
use crate::tier::Status;

/// The types seen in one operand, looking through places and references.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen(u16);

impl Seen {
    const PLAIN: u16 = 1 << 13;
    const HASH: u16 = 1 << 14;
    const SHARED: u16 = 1 << 15;

    #[inline(always)]
    pub(crate) fn of(mut value: &Value) -> Self {
        if value.tag() == Tag::Place {
            // SAFETY: a place is valid until the instruction that consumes it has run.
            value = unsafe { &*(value.payload() as *const Value) };
        }
        let holder = if value.tag() == Tag::Ref { Tag::Ref.bit() } else { Self::PLAIN };
        let value = value.dereferenced();
        let form = value.as_array().map_or(0, |array| {
            (if array.is_packed() { 0 } else { Self::HASH }) | if array.ref_count() == 1 { 0 } else { Self::SHARED }
        });
        Self(holder | form | value.tag().bit())
    }

    #[inline(always)]
    pub(crate) fn with(self, other: Self) -> Self {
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
