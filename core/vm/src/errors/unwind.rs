//! Carries an exception to its handler, releasing the temporaries and frames that it passes.

use jitlab_bytecode::{HandlerKind, Instr, Opcode, Operand, Output, Owned, OwnedKind, Ownership, Pc};
use jitlab_runtime::{ObjectFlags, Value};

use crate::call::frame::{Frame, FrameFlags};
use crate::code::op::Op;
use crate::errors::throwable::Unwinding;
use crate::{Level, Linked, Vm};

impl Vm {
    /// Gives the handler for what the frame's running instruction threw. If there is none, the frame is released.
    ///
    /// # Safety
    /// The frame is complete, and that instruction has consumed its operands and written no result.
    #[cold]
    pub(crate) unsafe fn unwind_frame(&mut self, frame: *mut Frame) -> Option<*const Op> {
        // SAFETY: as the caller promises.
        unsafe {
            let (linked, pc) = ((*frame).function.linked(), (*frame).pc_index());
            let alive = abandoned_temporaries(linked, pc);
            let handler = linked.bytecode.handlers_at(pc).find(|handler| match self.unwinding {
                Some(Unwinding::Exception(_)) => true,
                Some(Unwinding::Closing) => handler.kind == HandlerKind::Finally,
                _ => false,
            });
            self.frame = frame;
            for &owned in alive.iter().filter(|owned| handler.is_none_or(|handler| owned.temp >= handler.temp)) {
                self.release_temp(frame, owned);
            }
            if let Some(handler) = handler {
                // An exception from a destructor takes the place of this one.
                self.settle().ok();
                let landed = match self.unwinding.take() {
                    Some(Unwinding::Exception(exception)) => exception.into(),
                    Some(Unwinding::Closing) => Value::NULL,
                    ending => {
                        self.unwinding = ending;
                        alive
                            .iter()
                            .filter(|owned| owned.temp < handler.temp)
                            .for_each(|&owned| self.release_temp(frame, owned));
                        self.abandon_frame(frame, (*frame).function.variable_count);
                        return None;
                    }
                };
                Frame::slot(frame, linked.bytecode.first_temp_slot() + handler.temp).write(landed);
                return Some(&linked.ops[handler.target as usize]);
            }
            self.abandon_frame(frame, (*frame).function.variable_count);
            None
        }
    }

    /// Releases a frame that will not return.
    ///
    /// # Safety
    /// The frame's header and first `variables` are written, and it is not used again.
    pub(crate) unsafe fn abandon_frame(&mut self, frame: *mut Frame, variables: u32) {
        // SAFETY: as the caller promises.
        unsafe {
            self.frame = (*frame).caller;
            abandon_construction(frame);
            Frame::release(frame, variables);
        }
    }

    /// # Safety
    /// The frame holds this temporary, which is not used again.
    pub(crate) unsafe fn release_temp(&mut self, frame: *mut Frame, owned: Owned) {
        // SAFETY: as the caller promises.
        unsafe {
            let slot = Frame::slot(frame, (*frame).function.linked().bytecode.first_temp_slot() + owned.temp);
            if owned.kind == OwnedKind::Silence {
                self.end_silence(&*slot);
            }
            release_slot(slot, owned.kind);
        }
    }

    /// Restores the error level, unless the silenced code has set one of its own.
    pub(crate) fn end_silence(&mut self, saved: &Value) {
        if self.request.error_reporting & !Level::FATAL == 0 {
            self.request.error_reporting = saved.as_int().unwrap_or(self.request.error_reporting);
        }
    }
}

/// What is alive if the instruction never ends, in the order in which PHP releases it: each unfinished call from the
/// innermost out, with its arguments before its receiver, and then the other temporaries.
pub(crate) fn abandoned_temporaries(linked: &Linked, pc: Pc) -> Vec<Owned> {
    if linked.ownership().before(pc).is_empty() {
        return Vec::new();
    }
    let (earlier, from_here) = linked.bytecode.code.split_at(pc as usize);
    let mut rest = Ownership::surviving(&from_here[0], linked.ownership().before(pc));
    let is_constructor_window = |owned: &&Owned| {
        let opens = |instr: &&Instr| instr.dst == Operand::Temp(owned.temp) && instr.op.info().output == Output::Window;
        owned.kind == OwnedKind::Window
            && earlier.iter().rfind(opens).is_some_and(|it| it.op == Opcode::InitConstructor)
    };
    // A new object lies just below its constructor's window.
    let unconstructed: Vec<u32> = rest.iter().filter(is_constructor_window).map(|window| window.temp - 1).collect();
    let is_argument = |owned: &mut Owned| {
        owned.kind == OwnedKind::Value && !unconstructed.contains(&owned.temp) && is_passed(owned.temp, from_here)
    };
    let mut ordered = Vec::new();
    while let Some(window) = rest.iter().rposition(|owned| owned.kind == OwnedKind::Window) {
        ordered.extend(rest.extract_if(window + 1.., is_argument));
        ordered.push(rest.remove(window));
    }
    ordered.append(&mut rest);
    ordered
}

/// Whether a temporary above a window is a whole argument, and not a part of one or an array that is still being filled.
fn is_passed(temp: u32, from_here: &[Instr]) -> bool {
    let Some(end) = from_here.iter().position(|instr| instr.consumed().any(|it| it == temp)) else { return true };
    let is_being_filled = from_here[..end].iter().any(|instr| instr.inputs().contains(&Operand::Peek(temp)));
    // Spread and named arguments are gathered in an array, which stands for those passed so far.
    let gathers_arguments = from_here[end].op == Opcode::CallWithArray && from_here[end].b == Operand::Temp(temp);
    gathers_arguments || from_here[end].op.is_call() && !is_being_filled
}

/// It leaves the slot empty, since a destructor may suspend the fiber and let the collector see the frame.
///
/// # Safety
/// The slot holds a temporary of this kind, which is not used again.
pub(crate) unsafe fn release_slot(slot: *mut Value, kind: OwnedKind) {
    // SAFETY: as the caller promises.
    unsafe {
        if kind == OwnedKind::Window {
            abandon_construction(slot.cast());
            let window = slot.cast::<Frame>();
            Frame::release(window, 0);
            Frame::open(window, (*window).function, Value::UNDEF, FrameFlags::empty());
        } else {
            (*slot).take().release_in_order();
        }
    }
}

unsafe fn abandon_construction(frame: *mut Frame) {
    // SAFETY: callers pass an open window or a frame.
    let (flags, this) = unsafe { ((*frame).flags, &(*frame).this) };
    if let Some(object) = this.as_object().filter(|_| flags.contains(FrameFlags::CONSTRUCTING)) {
        object.set_flag(ObjectFlags::NEEDS_DESTRUCTOR, false);
    }
}
