//! The interpreter's handlers. Each runs one instruction and ends by calling the next one's.
//!
//! The optimizer turns those calls into jumps, which gives each handler its own predicted branch and keeps the frame and
//! the instruction in registers. Rust does not promise that, so every so often the handlers return, which bounds the
//! stack in any build.

use std::mem::ManuallyDrop;

use jitlab_bytecode::{BinaryOp, Comparison};
use jitlab_runtime::{Array, Tag, Value, heap};

use super::leaf::{ANY, SLOT_AND_LITERAL, SLOTS};
use super::observer::Observer;
use super::{fast, leaf};
use crate::Vm;
use crate::frame::Frame;
use crate::function::Body;
use crate::generic::site::A;
use crate::generic::{Site, implementation};
use crate::tier::{self, Status};

/// Why the handlers have stopped. The frame is left in the VM, since a call that returns a pair does not become a jump.
type Stop = Status;
type Step = fn(&mut Vm, Site) -> Stop;

const FUEL: i32 = if cfg!(debug_assertions) { 8 } else { 1000 };

/// Runs instructions from the frame's `pc` until something unusual happens.
///
/// # Safety
/// The frame is complete.
#[inline(always)]
pub(super) unsafe fn start<O: Observer>(vm: &mut Vm, frame: *mut Frame) -> (*mut Frame, Status) {
    vm.fuel = FUEL;
    // SAFETY: as the caller promises.
    let status = dispatch::<O>(vm, unsafe { Site::new(frame, &*(*frame).pc) });
    (vm.stopped_in, status)
}

#[inline(always)]
fn dispatch<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    O::before(vm, site);
    Handler::table::<O>()[site.op.handler as usize](vm, site)
}

#[inline(always)]
fn stop_in(vm: &mut Vm, frame: *mut Frame, status: Status) -> Stop {
    vm.stopped_in = frame;
    status
}

#[inline(always)]
fn stop(vm: &mut Vm, site: Site, status: Status) -> Stop {
    site.header().pc = site.op;
    stop_in(vm, site.frame, status)
}

#[inline(always)]
fn dispatch_with_fuel<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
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
fn next<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    O::after(site);
    dispatch::<O>(vm, moved(site, size_of_val(site.op) as isize))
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

#[inline(never)]
fn generic<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    run_with::<O>(vm, site, implementation(site.op.opcode))
}

fn watched<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    run_with::<O>(vm, site, crate::generic::watched)
}

#[inline(always)]
fn run_with<O: Observer>(vm: &mut Vm, site: Site, implementation: crate::generic::Generic) -> Stop {
    // SAFETY: the instruction is about to run in this frame, which is complete.
    match unsafe { implementation(vm, site.frame, site.op) } {
        Status::DONE => next::<O>(vm, site),
        Status::JUMP => jump::<O>(vm, site),
        status => stop_in(vm, site.frame, status),
    }
}

/// Each line is a handler: how its attempt ends the instruction, the attempt, and the handler that takes over if it declines.
macro_rules! handlers {
    (|$vm:ident, $site:ident| $($name:ident: $ending:ident($attempt:expr) else $fallback:ident;)*) => {
        /// A suffix says where the operands are: `S` for a slot and `K` for a literal.
        #[derive(Clone, Copy, Debug)]
        #[repr(u8)]
        #[expect(dead_code, reason = "a few handlers are only fallen back on")]
        pub(crate) enum Handler { Generic, Watched, Call, Return, $($name),* }

        impl Handler {
            #[inline(always)]
            fn table<O: Observer>() -> &'static [Step] {
                const { &[generic::<O> as Step, watched::<O>, call::<O>, r#return::<O>, $(steps::$name::<O>),*] }
            }
        }

        #[allow(non_snake_case)]
        mod steps {
            use super::{generic as Generic, *};

            $(
                #[inline(never)]
                pub fn $name<O: Observer>($vm: &mut Vm, $site: Site) -> Stop {
                    match $attempt {
                        Some(outcome) => $ending::<O>($vm, $site, outcome),
                        None => {
                            std::hint::cold_path();
                            $fallback::<O>($vm, $site)
                        }
                    }
                }
            )*
        }
    };
}

/// After an attempt that released nothing but strings.
#[inline(always)]
fn plain<O: Observer>(vm: &mut Vm, site: Site, _: impl Sized) -> Stop {
    next::<O>(vm, site)
}

#[inline(always)]
fn settled<O: Observer>(vm: &mut Vm, site: Site, status: Status) -> Stop {
    match status {
        Status::JUMP => jump::<O>(vm, site),
        _ if heap::is_pending() => {
            std::hint::cold_path();
            stop(vm, site, Status::SETTLE)
        }
        _ => next::<O>(vm, site),
    }
}

#[inline(always)]
fn jump_if<O: Observer>(vm: &mut Vm, site: Site, condition: bool) -> Stop {
    if condition { jump::<O>(vm, site) } else { next::<O>(vm, site) }
}

#[inline(always)]
fn jump_unless<O: Observer>(vm: &mut Vm, site: Site, condition: bool) -> Stop {
    jump_if::<O>(vm, site, !condition)
}

handlers! { |vm, site|
    MoveSimply: plain(leaf::r#move(site)) else Move;
    Move: settled(fast::r#move(site)) else Generic;
    Free: settled(fast::free(site)) else Generic;
    Concat: settled(fast::concat(site)) else Generic;
    Compare: settled(fast::compare(site)) else Generic;
    Not: plain(leaf::not(site)) else Generic;
    InstanceOf: settled(fast::instance_of(site)) else Generic;
    Count: settled(fast::length(site, |value| value.as_array().map(Array::len))) else Generic;
    Strlen: settled(fast::length(site, |value| value.as_str().map(|text| text.len()))) else Generic;

    Add: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Add)) else Arithmetic;
    AddSS: plain(leaf::arithmetic::<SLOTS>(site, BinaryOp::Add)) else Arithmetic;
    AddSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Add)) else Arithmetic;
    Sub: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Sub)) else Arithmetic;
    SubSS: plain(leaf::arithmetic::<SLOTS>(site, BinaryOp::Sub)) else Arithmetic;
    SubSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Sub)) else Arithmetic;
    Mul: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Mul)) else Arithmetic;
    MulSS: plain(leaf::arithmetic::<SLOTS>(site, BinaryOp::Mul)) else Arithmetic;
    MulSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Mul)) else Arithmetic;
    Div: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Div)) else Arithmetic;
    Mod: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Mod)) else Arithmetic;
    BitAnd: plain(leaf::arithmetic::<ANY>(site, BinaryOp::BitAnd)) else Arithmetic;
    BitOr: plain(leaf::arithmetic::<ANY>(site, BinaryOp::BitOr)) else Arithmetic;
    BitXor: plain(leaf::arithmetic::<ANY>(site, BinaryOp::BitXor)) else Arithmetic;
    Shl: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Shl)) else Arithmetic;
    Shr: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Shr)) else Arithmetic;
    AddFloats: plain(leaf::proved_floats(site, BinaryOp::Add)) else Generic;
    SubFloats: plain(leaf::proved_floats(site, BinaryOp::Sub)) else Generic;
    MulFloats: plain(leaf::proved_floats(site, BinaryOp::Mul)) else Generic;
    ModSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Mod)) else Arithmetic;
    BitAndSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::BitAnd)) else Arithmetic;
    ShrSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Shr)) else Arithmetic;
    Arithmetic: settled(fast::arithmetic(site)) else Generic;
    Increment: plain(leaf::step(site, 1)) else Update;
    Decrement: plain(leaf::step(site, -1)) else Update;
    Update: settled(fast::update(site)) else Generic;

    Jump: jump_if(Some(true)) else Generic;
    JumpIfTrue: jump_if(leaf::truth(site)) else IfAnyTrue;
    JumpIfFalse: jump_unless(leaf::truth(site)) else UnlessAnyTrue;
    IfAnyTrue: jump_if(fast::truth(site)) else Generic;
    UnlessAnyTrue: jump_unless(fast::truth(site)) else Generic;
    JumpIfType: jump_if(fast::has_type(site)) else Generic;
    JumpIfPassed: jump_unless(Some(site.slot(A).is_undef())) else Generic;
    JumpIfByRef: jump_if(Some(fast::callee(site, A).takes_by_ref(site.op.x))) else Generic;
    IfLess: jump_if(leaf::comparison::<ANY>(site, Comparison::Less)) else Branch;
    IfLessSS: jump_if(leaf::comparison::<SLOTS>(site, Comparison::Less)) else Branch;
    IfLessSK: jump_if(leaf::comparison::<SLOT_AND_LITERAL>(site, Comparison::Less)) else Branch;
    UnlessLess: jump_unless(leaf::comparison::<ANY>(site, Comparison::Less)) else Branch;
    UnlessLessSS: jump_unless(leaf::comparison::<SLOTS>(site, Comparison::Less)) else Branch;
    UnlessLessSK: jump_unless(leaf::comparison::<SLOT_AND_LITERAL>(site, Comparison::Less)) else Branch;
    IfLessOrEqualSS: jump_if(leaf::comparison::<SLOTS>(site, Comparison::LessOrEqual)) else Branch;
    IfIdenticalSK: jump_if(leaf::comparison::<SLOT_AND_LITERAL>(site, Comparison::Identical)) else Branch;
    UnlessIdenticalSK: jump_unless(leaf::comparison::<SLOT_AND_LITERAL>(site, Comparison::Identical)) else Branch;
    IfLessOrEqual: jump_if(leaf::comparison::<ANY>(site, Comparison::LessOrEqual)) else Branch;
    UnlessLessOrEqual: jump_unless(leaf::comparison::<ANY>(site, Comparison::LessOrEqual)) else Branch;
    IfEqual: jump_if(leaf::comparison::<ANY>(site, Comparison::Equal)) else Branch;
    UnlessEqual: jump_unless(leaf::comparison::<ANY>(site, Comparison::Equal)) else Branch;
    IfIdentical: jump_if(leaf::comparison::<ANY>(site, Comparison::Identical)) else Branch;
    UnlessIdentical: jump_unless(leaf::comparison::<ANY>(site, Comparison::Identical)) else Branch;
    Branch: jump_if(fast::branch(site)) else Generic;

    AddElement: settled(fast::add_element(site)) else Generic;
    GetIndexSS: plain(leaf::get_index::<SLOTS>(site)) else GetDim;
    GetIndexSK: plain(leaf::get_index::<SLOT_AND_LITERAL>(site)) else GetDim;
    GetDim: settled(fast::get_dim(site)) else Generic;
    GetDimQuiet: settled(fast::get_dim_quiet(site)) else Generic;
    IssetDim: settled(fast::isset_dim(site)) else Generic;
    DimPlace: plain(fast::dim_place(site)) else Generic;
    SetIndex: settled(leaf::set_index(site).map(|()| Status::DONE)) else SetDim;
    SetDim: settled(fast::set_dim(site)) else Generic;
    UpdateDim: settled(fast::update_dim(site)) else Generic;
    IterNext: plain(leaf::iter_next(site)) else IterNextAny;
    IterNextAny: settled(fast::iter_next(site)) else Generic;
    IterKey: plain(leaf::iter_key(site)) else IterKeyAny;
    IterKeyAny: settled(fast::iter_key(site)) else Generic;

    GetPropSimply: plain(leaf::get_prop(site)) else GetProp;
    GetProp: settled(fast::get_prop(site)) else GetAnyProp;
    GetAnyProp: settled(fast::get_any_prop(vm, site)) else Generic;
    PropPlace: plain(fast::prop_place(site)) else Generic;
    SetPropSimply: settled(leaf::set_prop(site).map(|()| Status::DONE)) else SetProp;
    SetProp: settled(fast::set_prop(site)) else Generic;
    UpdateProp: settled(fast::update_prop(site)) else Generic;
    FixedConstant: settled(fast::fixed_constant(site)) else Generic;

    InitFunction: plain(fast::init_function(site)) else Generic;
    InitMethod: plain(fast::init_method(site)) else Generic;
    InitStaticMethod: plain(fast::init_static_method(site)) else Generic;
    New: settled(fast::new(site)) else Generic;
    InitConstructor: plain(fast::init_constructor(site)) else Generic;
    SendVar: plain(fast::send_var(site)) else Generic;
    CheckParam: plain(leaf::check_type(site)) else CheckClass;
    CheckReturnInPlace: plain(leaf::check_type(site)) else CheckClass;
    CheckClass: plain(fast::check_in_place(vm, site)) else Generic;
    CheckReturn: settled(fast::check_return(vm, site)) else Generic;
}

fn call<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    let (callee, count) = (site.dst().cast::<Frame>(), site.op.x);
    site.header().pc = site.op;
    // SAFETY: the window is open.
    let function = unsafe {
        ((*callee).caller, (*callee).argument_count) = (site.frame, count);
        (*callee).function
    };
    let (fewest, most) = function.plain_arity.get();
    if count < fewest || count > most || callee >= vm.stack.limit {
        return call_with_care::<O>(vm, site);
    }
    enter::<O>(vm, site, count)
}

#[inline(never)]
fn call_with_care<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    let callee = site.dst().cast::<Frame>();
    vm.frame = site.frame;
    // SAFETY: the callee has its header and its arguments.
    unsafe {
        match (*callee).function.body {
            Body::Builtin(builtin) if vm.call_builtin(callee, builtin).is_ok() => next::<O>(vm, site),
            Body::Php(..) | Body::Magic(_) if vm.prepare_frame(callee).is_ok() => {
                enter::<O>(vm, site, (*callee).function.signature.params.len() as u32)
            }
            _ => {
                let status = vm.settle_instruction(site.frame, Status::THREW);
                stop_in(vm, site.frame, status)
            }
        }
    }
}

/// Starts the callee, whose first `written` variables have their values.
#[inline(always)]
fn enter<O: Observer>(vm: &mut Vm, site: Site, written: u32) -> Stop {
    let callee = site.dst().cast::<Frame>();
    // SAFETY: the callee's header is written, and its function is linked.
    unsafe {
        let function = (*callee).function;
        let (mut variable, end) = (Frame::variable(callee, written), Frame::variable(callee, function.variable_count));
        while variable < end {
            // Volatile, or the few stores become a call of `memset`.
            variable.write_volatile(Value::UNDEF);
            variable = variable.add(1);
        }
        if O::TIERED && site.frame == vm.recorded_frame {
            vm.report_step(site.frame, tier::Step::Call(callee));
        }
        let may_be_compiled = O::TIERED && callee != vm.recorded_frame;
        if may_be_compiled && (function.is_compiled() || vm.count_call(function, callee).is_some()) {
            return match function.entry.get()(vm, callee) {
                Status::DONE => next::<O>(vm, site),
                status => stop_in(vm, callee, status),
            };
        }
        dispatch_with_fuel::<O>(vm, Site::new(callee, &*function.code.get()))
    }
}

/// Gives up counts for as long as none is the last, which needs no call.
fn r#return<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
    let (frame, result) = (site.frame, site.peek(A));
    if matches!(result.tag(), Tag::Undef | Tag::Ref)
        || site.header().flags & Frame::HAS_EXTRAS != 0
        || frame == vm.base_frame
    {
        return return_with_care::<O>(vm, site);
    }
    // SAFETY: no temporary is alive, and the frame's function says how many variables there are.
    unsafe {
        let result = ManuallyDrop::new(if site.is_temp(A) { std::ptr::read(result) } else { result.clone() });
        let (mut variable, end) = (Frame::variable(frame, 0), Frame::variable(frame, (*frame).function.variable_count));
        while variable < end && (*variable).release_if_shared() {
            variable = variable.add(1);
        }
        if variable < end || (*frame).flags & Frame::HAS_CLOSURE != 0 || !(*frame).this.release_if_shared() {
            return finish_return::<O>(vm, frame, result);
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
    unsafe { finish_return::<O>(vm, site.frame, ManuallyDrop::new(site.take(A))) }
}

/// # Safety
/// The frame is complete, and no temporary is alive.
#[inline(never)]
unsafe fn finish_return<O: Observer>(vm: &mut Vm, frame: *mut Frame, result: ManuallyDrop<Value>) -> Stop {
    // SAFETY: as the caller promises.
    unsafe {
        Frame::release(frame, (*frame).function.variable_count);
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
    if O::TIERED && vm.thresholds.counts_returns && call.op.cache.data.get() != 0 {
        return stop_in(vm, callee, Status::LEFT);
    }
    dispatch_with_fuel::<O>(vm, moved(call, size_of_val(call.op) as isize))
}
