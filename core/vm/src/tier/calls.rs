//! What compiled code calls to make a call that it cannot make natively, to finish one, or to return.

use jitlab_runtime::Value;
use jitlab_runtime::memory::release;

use super::Status;
use crate::builtin::Builtin;
use crate::call::frame::{Frame, FrameFlags};
use crate::code::op::Op;
use crate::{Result, Thrown, Vm, interpreter};

/// Finishes a call whose [`super::Entry`] gave anything but [`Status::DONE`]. Gives `DONE`, or `THREW` for the caller's
/// instruction.
///
/// # Safety
/// That entry has only just returned `status` for `frame`.
pub unsafe extern "C" fn resume(vm: *mut Vm, frame: *mut Frame, status: Status) -> Status {
    // SAFETY: as the caller promises.
    if unsafe { (*vm).finish_call(frame, status) }.is_ok() { Status::DONE } else { Status::THREW }
}

/// Runs the work that an instruction has left pending, and gives `DONE` or `THREW`.
///
/// # Safety
/// The frame is complete, and the instruction is done and has not jumped.
pub unsafe extern "C" fn settle(vm: *mut Vm, frame: *mut Frame, op: *const Op) -> Status {
    // SAFETY: as the caller promises.
    unsafe {
        (*frame).pc = op;
        (*vm).settle_instruction(frame, Status::DONE)
    }
}

/// Runs the built-in whose frame this is, and gives `DONE` or `THREW`.
///
/// # Safety
/// The frame has its whole header and its arguments, and its caller's `pc` is stored.
pub unsafe extern "C" fn call_builtin(vm: *mut Vm, frame: *mut Frame, builtin: &Builtin) -> Status {
    // SAFETY: as the caller promises.
    unsafe {
        let (vm, caller) = (&mut *vm, (*frame).caller);
        vm.frame = caller;
        if vm.call_builtin(frame, builtin).is_ok() {
            Status::DONE
        } else {
            vm.settle_instruction(caller, Status::THREW)
        }
    }
}

/// Runs a built-in whose arguments need no coercion, and leaves them to the caller to release. Gives `DONE` or `THREW`.
///
/// # Safety
/// The frame has its whole header and as many arguments as the built-in takes, and its caller's `pc` is stored.
pub unsafe extern "C" fn lend_to_builtin(vm: *mut Vm, frame: *mut Frame, builtin: &Builtin) -> Status {
    // SAFETY: as the caller promises.
    unsafe {
        (*vm).frame = frame;
        let status = lend_without_frame(vm, frame, builtin, (*frame).argument_count as usize);
        (*vm).frame = (*frame).caller;
        status
    }
}

/// As [`lend_to_builtin`], for one that does not use the VM, and so needs only the arguments.
///
/// # Safety
/// The window has `count` arguments, which the built-in takes as they are.
#[inline(always)]
pub unsafe extern "C" fn lend_without_frame(
    vm: *mut Vm,
    window: *mut Frame,
    builtin: &Builtin,
    count: usize,
) -> Status {
    // SAFETY: as the caller promises.
    unsafe {
        let result = (builtin.call)(&mut *vm, std::slice::from_raw_parts_mut(Frame::variable(window, 0), count));
        let status = if result.is_ok() { Status::DONE } else { Status::THREW };
        Frame::slot(window, 0).write(result.unwrap_or_default());
        status
    }
}

/// As [`lend_without_frame`], for one that may reject an argument. Then it changes nothing, and gives `INTERPRET`.
///
/// # Safety
/// As for [`lend_without_frame`].
pub unsafe extern "C" fn try_builtin(vm: *mut Vm, window: *mut Frame, builtin: &Builtin, count: usize) -> Status {
    // SAFETY: as the caller promises.
    unsafe {
        let arguments = std::slice::from_raw_parts_mut(Frame::variable(window, 0), count);
        let Some(result) = builtin.try_call.and_then(|try_call| try_call(&mut *vm, arguments)) else {
            return Status::INTERPRET;
        };
        Frame::slot(window, 0).write(result);
    }
    Status::DONE
}

/// Calls whatever function the frame is for, and gives `DONE` or `THREW`.
///
/// # Safety
/// The frame has its whole header and its arguments, and its caller's `pc` is stored.
pub unsafe extern "C" fn call_any(vm: *mut Vm, frame: *mut Frame) -> Status {
    // SAFETY: as the caller promises.
    unsafe {
        let (vm, caller) = (&mut *vm, (*frame).caller);
        vm.frame = caller;
        match vm.call_window(frame, (*frame).argument_count) {
            Ok(()) => Status::DONE,
            Err(_) => vm.settle_instruction(caller, Status::THREW),
        }
    }
}

/// Frees a returning frame's variable, whose count has reached zero. If that queues a destructor, all that the frame has
/// yet to release gets another count in the queue, so the caller can go on releasing it without a test.
///
/// # Safety
/// The frame has `count` variables, and those from `index` on, its `this` and any closure have yet to be released.
pub unsafe extern "C" fn destroy_variable(frame: *mut Frame, index: u32, count: u32, has_closure: bool) {
    // SAFETY: as the caller promises.
    unsafe {
        let variable = &*Frame::variable(frame, index);
        jitlab_runtime::destroy(variable.payload() as *mut u8, variable.tag());
        if !release::is_queueing() {
            return;
        }
        (index + 1..count).for_each(|later| (*Frame::variable(frame, later)).clone().release_in_order());
        Value::clone(&(*frame).this).release_in_order();
        if has_closure {
            Value::from(&*(*frame).closure).release_in_order();
        }
    }
}

/// Releases a frame that returns this value, and gives the status of its [`super::Entry`].
///
/// # Safety
/// The frame is complete, has no live temporary, and is not used again. The value is no reference.
pub unsafe extern "C" fn return_from(frame: *mut Frame, mut result: Value) -> Status {
    // SAFETY: as the caller promises.
    unsafe {
        if (*frame).discards_result() {
            result = Value::NULL;
        }
        Frame::release(frame, (*frame).function.variable_count);
        Frame::slot(frame, 0).write(result);
    }
    if jitlab_runtime::memory::heap::is_pending() { Status::LEFT } else { Status::DONE }
}

/// Releases a returning frame's extra arguments.
///
/// # Safety
/// The frame has extras, its variables have been released, and its function has no dynamic variables.
pub unsafe extern "C" fn release_extras(frame: *mut Frame) {
    // SAFETY: the flag says that `extras` is a box, and without the flag nothing looks at it again.
    unsafe {
        (*frame).flags &= !FrameFlags::HAS_EXTRAS;
        Box::from_raw((*frame).extras).release();
    }
}

/// Releases a returning frame's closure and extra arguments.
///
/// # Safety
/// The frame's variables and `this` have been released, and its function has no dynamic variables.
pub unsafe extern "C" fn release_attachments(frame: *mut Frame) {
    // SAFETY: as the caller promises.
    unsafe {
        if (*frame).flags.contains(FrameFlags::HAS_EXTRAS) {
            release_extras(frame);
        }
        Frame::release_closure(frame);
    }
}

impl Vm {
    /// # Safety
    /// As for [`resume`].
    #[inline(never)]
    pub(crate) unsafe fn finish_call(&mut self, frame: *mut Frame, mut status: Status) -> Result<()> {
        // SAFETY: a frame's `caller` outlasts its release, and one that has returned holds its result.
        unsafe {
            if status != Status::LEFT && status != Status::LEFT_THROWING {
                status = interpreter::run(self, frame, status);
            }
            self.frame = (*frame).caller;
            if status == Status::LEFT_THROWING {
                return self.settle().and(Err(Thrown::already()));
            }
            if jitlab_runtime::memory::heap::is_pending() {
                // Destructors run on the stack where the result lies.
                let result = Frame::slot(frame, 0).read();
                self.run_pending()?;
                Frame::slot(frame, 0).write(result);
            }
        }
        Ok(())
    }
}
