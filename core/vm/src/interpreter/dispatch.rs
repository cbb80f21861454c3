//! How one handler leads to the next: each ends by calling it.
//!
//! A release build makes those calls jumps, which gives each handler its own predicted branch and keeps the frame and
//! the instruction in registers. Rust does not promise that, so every so often the handlers return, which bounds the
//! stack in any build.

use jitlab_runtime::memory::heap;

use super::handlers;
use super::observer::Observer;
use crate::Vm;
use crate::call::frame::Frame;
use crate::generic::{Generic, Site, implementation};
use crate::tier::Status;

/// Why the handlers have stopped. The frame is left in the VM, since a call that returns a pair does not become a jump.
pub type Stop = Status;

/// What runs the instruction that follows: [`dispatch`], or a handler that is known in advance.
pub trait Then: FnOnce(&mut Vm, Site) -> Stop {}

impl<F: FnOnce(&mut Vm, Site) -> Stop> Then for F {}

const FUEL: i32 = if cfg!(debug_assertions) { 8 } else { 1000 };

/// Runs instructions from the frame's `pc` until something unusual happens.
///
/// # Safety
/// The frame is complete.
#[inline(always)]
pub unsafe fn start<O: Observer>(vm: &mut Vm, frame: *mut Frame) -> (*mut Frame, Status) {
    // Handlers further out keep their own count, or a loop that calls back into PHP would never run out.
    let outer_fuel = std::mem::replace(&mut vm.fuel, FUEL);
    // SAFETY: as the caller promises.
    let status = dispatch::<O>(vm, unsafe { Site::new(frame, &*(*frame).pc) });
    vm.fuel = outer_fuel;
    (vm.stopped_in, status)
}

#[inline(always)]
pub fn dispatch<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    O::before(vm, site);
    handlers::table::<O>()[usize::from(site.op.handler)](vm, site)
}

#[inline(always)]
pub fn stop_in(vm: &mut Vm, frame: *mut Frame, status: Status) -> Stop {
    vm.stopped_in = frame;
    status
}

#[inline(always)]
fn stop(vm: &mut Vm, site: Site, status: Status) -> Stop {
    site.header().pc = site.op;
    stop_in(vm, site.frame, status)
}

#[inline(always)]
pub fn dispatch_with_fuel<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    vm.fuel -= 1;
    if vm.fuel < 0 {
        std::hint::cold_path();
        return stop(vm, site, Status::INTERPRET);
    }
    dispatch::<O>(vm, site)
}

#[inline(always)]
fn moved(site: Site, bytes: isize) -> Site {
    // SAFETY: callers move to an instruction that may come next, and valid code does not run off its end.
    unsafe { Site::new(site.frame, &*std::ptr::from_ref(site.op).byte_offset(bytes)) }
}

#[inline(always)]
pub fn following(site: Site) -> Site {
    moved(site, size_of_val(site.op) as isize)
}

#[inline(always)]
pub fn next<O: Observer>(vm: &mut Vm, site: Site, then: impl Then) -> Stop {
    O::after(site);
    then(vm, following(site))
}

#[inline(always)]
fn jump<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    let target = moved(site, site.op.target as isize);
    if O::TIERED
        && site.op.target <= 0
        && let Some(entry) = vm.count_iteration(site.frame, site.op, target.op)
    {
        site.header().pc = target.op;
        // SAFETY: the code was compiled to go on from here.
        let status = unsafe { entry(vm, site.frame) };
        return stop_in(vm, site.frame, status);
    }
    dispatch_with_fuel::<O>(vm, target)
}

#[inline(always)]
pub fn generic<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    run_with::<O>(vm, site, implementation(site.op.opcode))
}

#[inline(always)]
pub fn watched<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    run_with::<O>(vm, site, crate::generic::watched)
}

#[inline(always)]
pub fn complete<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    run_with::<O>(vm, site, crate::generic::watched_without_fast_path)
}

#[inline(always)]
fn run_with<O: Observer>(vm: &mut Vm, site: Site, implementation: Generic) -> Stop {
    // SAFETY: the instruction is about to run in this frame, which is complete.
    match unsafe { implementation(vm, site.frame, site.op) } {
        Status::DONE => next::<O>(vm, site, dispatch::<O>),
        Status::JUMP => jump::<O>(vm, site),
        status => stop_in(vm, site.frame, status),
    }
}

/// After an attempt that released nothing but strings.
#[inline(always)]
pub fn plain<O: Observer>(vm: &mut Vm, site: Site, _: impl Sized, then: impl Then) -> Stop {
    next::<O>(vm, site, then)
}

#[inline(always)]
pub fn settled<O: Observer>(vm: &mut Vm, site: Site, status: Status, then: impl Then) -> Stop {
    match status {
        Status::JUMP => jump::<O>(vm, site),
        _ if heap::is_pending() => {
            std::hint::cold_path();
            stop(vm, site, Status::SETTLE)
        }
        _ => next::<O>(vm, site, then),
    }
}

#[inline(always)]
pub fn jump_if<O: Observer>(vm: &mut Vm, site: Site, condition: bool, then: impl Then) -> Stop {
    if condition { jump::<O>(vm, site) } else { next::<O>(vm, site, then) }
}

#[inline(always)]
pub fn jump_unless<O: Observer>(vm: &mut Vm, site: Site, condition: bool, then: impl Then) -> Stop {
    jump_if::<O>(vm, site, !condition, then)
}
