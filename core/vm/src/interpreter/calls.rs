//! The handlers that enter and leave frames.

use std::mem::ManuallyDrop;

use jitlab_runtime::memory::heap;
use jitlab_runtime::{Tag, Value};

use super::dispatch::{Stop, dispatch, dispatch_with_fuel, following, generic, next, stop_in};
use super::observer::Observer;
use crate::call::frame::{Frame, FrameFlags};
use crate::generic::Site;
use crate::generic::site::A;
use crate::tier::{self, Status};
use crate::{Function, Vm};

#[inline(always)]
pub fn call<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    let (callee, count) = (site.dst().cast::<Frame>(), site.op.x);
    site.header().pc = site.op;
    // SAFETY: the window is open.
    let function = unsafe {
        ((*callee).caller, (*callee).argument_count) = (site.frame, count);
        (*callee).flags |= site.op.callee_flags();
        (*callee).function
    };
    let [fewest, most] = function.plain_arity.get();
    if count < fewest || count > most || callee >= vm.stack.limit {
        let (fewest, most) = function.builtin_arity;
        return if count < fewest || count > most {
            call_with_care::<O>(vm, site)
        } else {
            call_builtin::<O>(vm, site)
        };
    }
    enter::<O>(vm, site, callee, function, count)
}

#[inline(never)]
fn call_builtin<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    let callee = site.dst().cast::<Frame>();
    // SAFETY: the callee is a built-in, and has its header and arguments that suit it.
    match unsafe { vm.run_builtin(callee, (*callee).function.builtin().unwrap_unchecked()) } {
        Ok(()) => next::<O>(vm, site, dispatch::<O>),
        Err(_) => unwind(vm, site),
    }
}

#[inline(never)]
fn call_with_care<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    let callee = site.dst().cast::<Frame>();
    vm.frame = site.frame;
    // SAFETY: the callee has its header and its arguments.
    unsafe {
        match (*callee).function.builtin() {
            Some(_) if vm.check_builtin_arguments(callee).is_ok() => call_builtin::<O>(vm, site),
            None if !vm.has_room_for_callee(callee) => generic::<O>(vm, site),
            None if vm.prepare_frame(callee).is_ok() => {
                enter::<O>(vm, site, callee, (*callee).function, (*callee).function.signature.params.len() as u32)
            }
            _ => unwind(vm, site),
        }
    }
}

#[cold]
fn unwind(vm: &mut Vm, site: Site) -> Stop {
    // SAFETY: the frame is running, and its call has left no result.
    let status = unsafe { vm.settle_instruction(site.frame, Status::THREW) };
    stop_in(vm, site.frame, status)
}

/// Starts the callee, whose first `written` variables have their values.
#[inline(always)]
fn enter<O: Observer>(vm: &mut Vm, site: Site, callee: *mut Frame, function: &'static Function, written: u32) -> Stop {
    // SAFETY: the callee's header is written, and its function is linked.
    unsafe {
        let (mut variable, end) = (Frame::variable(callee, written), Frame::variable(callee, function.variable_count));
        while variable < end {
            // Volatile, or the few stores become a call of `memset`.
            variable.cast::<Tag>().add(1).write_volatile(Tag::Undef);
            variable = variable.add(1);
        }
        if O::TIERED && site.frame == vm.recorded_frame {
            vm.report_step(site.frame, tier::Step::Call(callee));
        }
        let may_be_compiled = O::TIERED && callee != vm.recorded_frame;
        if may_be_compiled && (function.is_compiled() || vm.count_call(function, callee).is_some()) {
            return match function.entry.get()(vm, callee) {
                Status::DONE => next::<O>(vm, site, dispatch::<O>),
                status => stop_in(vm, callee, status),
            };
        }
        dispatch_with_fuel::<O>(vm, Site::new(callee, &*function.code.get()))
    }
}

/// Returns a variable or a temporary.
#[inline(always)]
pub fn return_slot<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    let is_discarded = site.header().flags.contains(FrameFlags::DISCARDS_RESULT);
    if matches!(site.slot(A).tag(), Tag::Undef | Tag::Ref) || is_discarded || !is_plain_frame(vm, site) {
        return return_with_care::<O>(vm, site);
    }
    return_value::<O>(vm, site.frame, site.slot(A).take())
}

#[inline(always)]
pub fn return_literal<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    if !is_plain_frame(vm, site) {
        return return_with_care::<O>(vm, site);
    }
    return_value::<O>(vm, site.frame, site.literal(A).clone())
}

#[inline(always)]
fn is_plain_frame(vm: &Vm, site: Site) -> bool {
    !site.header().flags.contains(FrameFlags::HAS_EXTRAS) && site.frame != vm.base_frame
}

/// Gives up counts for as long as none is the last, which needs no call.
#[inline(always)]
fn return_value<O: Observer>(vm: &mut Vm, frame: *mut Frame, result: Value) -> Stop {
    let result = ManuallyDrop::new(result);
    // SAFETY: no temporary is alive, and the frame's function says how many variables there are.
    unsafe {
        let (mut variable, end) = (Frame::variable(frame, 0), Frame::variable(frame, (*frame).function.variable_count));
        while variable < end {
            if !(*variable).give_up_shared_count() {
                return finish_return::<O>(vm, frame, result, variable);
            }
            variable = variable.add(1);
        }
        if (*frame).flags.contains(FrameFlags::HAS_CLOSURE) || !(*frame).this.give_up_shared_count() {
            return finish_return::<O>(vm, frame, result, end);
        }
        Frame::slot(frame, 0).write(ManuallyDrop::into_inner(result));
        resume_caller::<O>(vm, frame)
    }
}

#[inline(never)]
fn return_with_care<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    if site.peek(A).is_undef() {
        return generic::<O>(vm, site);
    }
    // SAFETY: the instruction is a return.
    unsafe {
        let result = ManuallyDrop::new(site.unless_discarded(site.take(A)));
        Frame::release(site.frame, site.function().variable_count);
        leave::<O>(vm, site.frame, result)
    }
}

/// # Safety
/// The frame has no extras and no live temporary, and the variables before `rest` have been released.
#[inline(never)]
unsafe fn finish_return<O: Observer>(
    vm: &mut Vm,
    frame: *mut Frame,
    result: ManuallyDrop<Value>,
    rest: *mut Value,
) -> Stop {
    // SAFETY: as the caller promises.
    unsafe {
        Frame::release_between(frame, rest, Frame::variable(frame, (*frame).function.variable_count));
        leave::<O>(vm, frame, result)
    }
}

/// # Safety
/// The frame has been released.
#[inline(always)]
unsafe fn leave<O: Observer>(vm: &mut Vm, frame: *mut Frame, result: ManuallyDrop<Value>) -> Stop {
    // SAFETY: as the caller promises.
    unsafe {
        Frame::slot(frame, 0).write(ManuallyDrop::into_inner(result));
        if frame == vm.base_frame || heap::is_pending() {
            stop_in(vm, frame, Status::LEFT)
        } else {
            resume_caller::<O>(vm, frame)
        }
    }
}

/// # Safety
/// `callee` has returned, and is not the base frame, so an instruction of its caller called it.
#[inline(always)]
unsafe fn resume_caller<O: Observer>(vm: &mut Vm, callee: *mut Frame) -> Stop {
    // SAFETY: as the caller promises.
    let call = unsafe { Site::new((*callee).caller, &*(*(*callee).caller).pc) };
    O::after(call);
    if O::TIERED && vm.engine.thresholds.counts_returns && call.hot_counter().entry.get().is_some() {
        return stop_in(vm, callee, Status::LEFT);
    }
    dispatch_with_fuel::<O>(vm, following(call))
}
