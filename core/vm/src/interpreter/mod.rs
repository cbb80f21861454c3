//! The interpreter: a loop for what is unusual, round handlers that run instruction after instruction.
//!
//! It does not recurse for PHP calls.

mod calls;
mod choice;
mod dispatch;
pub(crate) mod fast;
mod handlers;
mod leaf;
mod observer;

use jitlab_bytecode::Opcode;
use jitlab_runtime::memory::heap;

pub(crate) use self::handlers::Handler;
use self::observer::Plain;
pub(crate) use self::observer::{Observer, Profiler};
use crate::Vm;
use crate::call::frame::Frame;
use crate::generic::Site;
use crate::tier::{Status, Step, handover};

/// Goes on from `status` until `frame` has been left, and gives `DONE`, `LEFT` or `LEFT_THROWING` as an entry would.
///
/// # Safety
/// `frame` is in the state that `status` describes.
pub(crate) unsafe fn run(vm: &mut Vm, frame: *mut Frame, status: Status) -> Status {
    if !vm.stack.has_native_room() {
        // SAFETY: as the caller promises.
        return vm.with_room_for_compiled_code(|vm| unsafe { run(vm, frame, status) });
    }
    let outer = std::mem::replace(&mut vm.base_frame, frame);
    // SAFETY: as the caller promises.
    let status = unsafe {
        if vm.engine.tier.is_some() { drive::<Profiler>(vm, frame, status) } else { drive::<Plain>(vm, frame, status) }
    };
    vm.base_frame = outer;
    status
}

/// Everything but running instructions: exits from compiled code, exceptions, and returns that leave work behind.
unsafe fn drive<O: Observer>(vm: &mut Vm, base: *mut Frame, mut status: Status) -> Status {
    let mut frame = base;
    // SAFETY: `frame` is always in the state that `status` describes.
    unsafe {
        loop {
            status = match status {
                Status::INTERPRET if crate::request::time_limit::is_due() => {
                    vm.frame = frame;
                    drop(vm.time_out());
                    Status::THREW
                }
                Status::INTERPRET => {
                    (frame, status) = dispatch::start::<O>(vm, frame);
                    status
                }
                Status::SETTLE => match vm.settle_instruction(frame, Status::DONE) {
                    Status::DONE => {
                        O::after(Site::new(frame, &*(*frame).pc));
                        let done = &*(*frame).pc;
                        (*frame).pc = (*frame).pc.add(1);
                        let is_counted =
                            O::TIERED && vm.engine.thresholds.counts_returns && done.opcode == Opcode::Call;
                        let entry = if is_counted { vm.count_iteration(frame, done, (*frame).pc) } else { None };
                        entry.map_or(Status::INTERPRET, |entry| entry(vm, frame))
                    }
                    thrown => thrown,
                },
                Status::SETTLE_JUMP => match vm.settle_instruction(frame, Status::JUMP) {
                    Status::JUMP => {
                        (*frame).pc = (*frame).pc.byte_offset((*(*frame).pc).target as isize);
                        Status::INTERPRET
                    }
                    thrown => thrown,
                },
                Status::THREW if O::TIERED && frame == vm.recorded_frame => {
                    vm.report_step(frame, Step::Throw);
                    status
                }
                Status::THREW => vm.unwind_frame(frame).map_or(Status::LEFT_THROWING, |handler| {
                    (*frame).pc = handler;
                    let entry = if O::TIERED { vm.count_catch(frame) } else { None };
                    entry.map_or(Status::INTERPRET, |entry| entry(vm, frame))
                }),
                Status::DONE | Status::LEFT if frame == base => {
                    return if heap::is_pending() { Status::LEFT } else { Status::DONE };
                }
                Status::LEFT_THROWING if frame == base => return status,
                Status::DONE | Status::LEFT | Status::LEFT_THROWING => {
                    frame = (*frame).caller;
                    let outcome = if status == Status::LEFT_THROWING { Status::THREW } else { Status::SETTLE };
                    if outcome == Status::THREW { vm.settle_instruction(frame, outcome) } else { outcome }
                }
                link if let Some(entry) = link.linked_code() => entry(vm, frame),
                exit => {
                    let departure = vm.with_tier(|tier, vm| tier.leave(vm, exit, frame));
                    let departure = departure.expect("only a tier's code exits");
                    frame = departure.frame;
                    if cfg!(debug_assertions) && departure.status == Status::INTERPRET {
                        handover::check_frame(Site::new(frame, &*(*frame).pc));
                    }
                    departure
                        .linked
                        .filter(|_| vm.may_run_compiled(frame))
                        .map_or(departure.status, |entry| entry(vm, frame))
                }
            };
        }
    }
}
