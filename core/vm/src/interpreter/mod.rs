//! The interpreter's loop.
//!
//! It keeps the frame and the instruction in locals, inlines the fast paths, and does not recurse for PHP calls.

pub(crate) mod fast;
mod handler;
mod observer;

use jitlab_bytecode::{BinaryOp, Comparison};
use jitlab_runtime::{Array, Value, heap};

use self::fast::operands::{ANY, SLOT_AND_LITERAL, SLOTS};
pub(crate) use self::handler::Handler;
use self::observer::{Observer, Plain, Profiler};
use crate::Vm;
use crate::frame::Frame;
use crate::function::Body;
use crate::generic::site::A;
use crate::generic::{Site, implementation};
use crate::op::Op;
use crate::tier::Status;

/// Goes on from `status` until `frame` has been left, and gives `DONE`, `LEFT` or `LEFT_THROWING` as an entry would.
///
/// # Safety
/// `frame` is in the state that `status` describes.
pub(crate) unsafe fn run(vm: &mut Vm, frame: *mut Frame, status: Status) -> Status {
    // SAFETY: as the caller promises.
    unsafe { if vm.tier.is_some() { drive::<Profiler>(vm, frame, status) } else { drive::<Plain>(vm, frame, status) } }
}

/// Everything but running instructions: exits from compiled code, exceptions, and returns that leave work behind.
unsafe fn drive<O: Observer>(vm: &mut Vm, base: *mut Frame, mut status: Status) -> Status {
    let mut frame = base;
    // SAFETY: `frame` is always in the state that `status` describes.
    unsafe {
        loop {
            status = match status {
                Status::INTERPRET => {
                    (frame, status) = interpret::<O>(vm, base, frame);
                    status
                }
                Status::SETTLE => match vm.settle_instruction(frame, Status::DONE) {
                    Status::DONE => {
                        O::after(Site::new(frame, &*(*frame).pc));
                        (*frame).pc = (*frame).pc.add(1);
                        Status::INTERPRET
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
                Status::THREW => vm.unwind_frame(frame).map_or(Status::LEFT_THROWING, |handler| {
                    (*frame).pc = handler;
                    Status::INTERPRET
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
                exit => {
                    (frame, status) = vm.tier.as_mut().expect("only a tier's code exits").leave(exit, frame);
                    status
                }
            };
        }
    }
}

/// Runs instructions from the frame's `pc` until something unusual happens, and says in which frame it did.
#[inline(never)]
unsafe fn interpret<O: Observer>(vm: &mut Vm, base: *mut Frame, mut frame: *mut Frame) -> (*mut Frame, Status) {
    // SAFETY: `ip` is always an instruction that is about to run in `frame`, which is complete.
    unsafe {
        let mut ip: *const Op = (*frame).pc;
        loop {
            let site = Site::new(frame, &*ip);
            O::before(site);

            macro_rules! next {
                () => {{
                    O::after(Site::new(frame, &*ip));
                    ip = ip.add(1);
                    continue;
                }};
            }
            macro_rules! jump {
                () => {{
                    ip = ip.byte_offset(site.op.target as isize);
                    if O::TIERED
                        && site.op.target <= 0
                        && let Some(entry) = vm.count_iteration(frame, site.op, ip)
                    {
                        (*frame).pc = ip;
                        return (frame, entry(vm, frame));
                    }
                    continue;
                }};
            }
            // For a fast path that releases nothing but strings.
            macro_rules! pure {
                ($fast:expr) => {
                    if $fast.is_some() {
                        next!()
                    }
                };
            }
            macro_rules! releasing {
                ($fast:expr) => {
                    if $fast.is_some() {
                        if heap::is_pending() {
                            (*frame).pc = ip;
                            return (frame, Status::SETTLE);
                        }
                        next!()
                    }
                };
            }
            macro_rules! branch {
                ($condition:expr, $when:literal) => {
                    match $condition {
                        Some($when) => jump!(),
                        Some(_) => next!(),
                        None => {}
                    }
                };
            }

            match site.op.handler {
                Handler::Generic => {}
                Handler::Move => releasing!(fast::r#move(site)),
                Handler::Free => releasing!(fast::free(site)),
                Handler::Concat => releasing!(fast::concat(site)),
                Handler::Compare => releasing!(fast::compare(site)),
                Handler::Not => pure!(fast::not(site)),
                Handler::InstanceOf => releasing!(fast::instance_of(site)),
                Handler::Count => releasing!(fast::length(site, |value| value.as_array().map(Array::len))),
                Handler::Strlen => releasing!(fast::length(site, |value| value.as_str().map(|text| text.len()))),

                Handler::Add => pure!(fast::arithmetic::<ANY>(site, BinaryOp::Add)),
                Handler::AddSS => pure!(fast::arithmetic::<SLOTS>(site, BinaryOp::Add)),
                Handler::AddSK => pure!(fast::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Add)),
                Handler::Sub => pure!(fast::arithmetic::<ANY>(site, BinaryOp::Sub)),
                Handler::SubSS => pure!(fast::arithmetic::<SLOTS>(site, BinaryOp::Sub)),
                Handler::SubSK => pure!(fast::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Sub)),
                Handler::Mul => pure!(fast::arithmetic::<ANY>(site, BinaryOp::Mul)),
                Handler::MulSS => pure!(fast::arithmetic::<SLOTS>(site, BinaryOp::Mul)),
                Handler::MulSK => pure!(fast::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Mul)),
                Handler::Div => pure!(fast::arithmetic::<ANY>(site, BinaryOp::Div)),
                Handler::Mod => pure!(fast::arithmetic::<ANY>(site, BinaryOp::Mod)),
                Handler::BitAnd => pure!(fast::arithmetic::<ANY>(site, BinaryOp::BitAnd)),
                Handler::BitOr => pure!(fast::arithmetic::<ANY>(site, BinaryOp::BitOr)),
                Handler::BitXor => pure!(fast::arithmetic::<ANY>(site, BinaryOp::BitXor)),
                Handler::Shl => pure!(fast::arithmetic::<ANY>(site, BinaryOp::Shl)),
                Handler::Shr => pure!(fast::arithmetic::<ANY>(site, BinaryOp::Shr)),

                Handler::Jump => jump!(),
                Handler::JumpIfTrue => branch!(fast::truth(site), true),
                Handler::JumpIfFalse => branch!(fast::truth(site), false),
                Handler::JumpIfType => branch!(fast::has_type(site), true),
                Handler::JumpIfPassed => branch!(Some(site.slot(A).is_undef()), false),
                Handler::JumpIfByRef => branch!(Some(fast::callee(site, A).takes_by_ref(site.op.x)), true),
                Handler::IfLess => branch!(fast::comparison::<ANY>(site, Comparison::Less), true),
                Handler::IfLessSS => branch!(fast::comparison::<SLOTS>(site, Comparison::Less), true),
                Handler::IfLessSK => branch!(fast::comparison::<SLOT_AND_LITERAL>(site, Comparison::Less), true),
                Handler::UnlessLess => branch!(fast::comparison::<ANY>(site, Comparison::Less), false),
                Handler::UnlessLessSS => branch!(fast::comparison::<SLOTS>(site, Comparison::Less), false),
                Handler::UnlessLessSK => branch!(fast::comparison::<SLOT_AND_LITERAL>(site, Comparison::Less), false),
                Handler::IfLessOrEqual => branch!(fast::comparison::<ANY>(site, Comparison::LessOrEqual), true),
                Handler::UnlessLessOrEqual => branch!(fast::comparison::<ANY>(site, Comparison::LessOrEqual), false),
                Handler::IfEqual => branch!(fast::comparison::<ANY>(site, Comparison::Equal), true),
                Handler::UnlessEqual => branch!(fast::comparison::<ANY>(site, Comparison::Equal), false),
                Handler::IfIdentical => branch!(fast::comparison::<ANY>(site, Comparison::Identical), true),
                Handler::UnlessIdentical => branch!(fast::comparison::<ANY>(site, Comparison::Identical), false),

                Handler::AddElement => releasing!(fast::add_element(site)),
                Handler::GetDim => releasing!(fast::get_dim(site)),
                Handler::GetDimQuiet => releasing!(fast::get_dim_quiet(site)),
                Handler::IssetDim => releasing!(fast::isset_dim(site)),
                Handler::DimPlace => pure!(fast::dim_place(site)),
                Handler::SetDim => releasing!(fast::set_dim(site)),
                Handler::UpdateDim => releasing!(fast::update_dim(site)),
                Handler::GetProp => releasing!(fast::get_prop(site)),
                Handler::PropPlace => pure!(fast::prop_place(site)),
                Handler::SetProp => releasing!(fast::set_prop(site)),
                Handler::UpdateProp => releasing!(fast::update_prop(site)),
                Handler::FixedConstant => releasing!(fast::fixed_constant(site)),
                Handler::Update => releasing!(fast::update(site)),
                Handler::Increment => pure!(fast::step(site, 1)),
                Handler::Decrement => pure!(fast::step(site, -1)),
                Handler::IterKey => releasing!(fast::iter_key(site)),
                Handler::IterNext => match fast::iter_next(site) {
                    Some(Status::JUMP) => jump!(),
                    outcome => releasing!(outcome),
                },

                Handler::InitFunction => pure!(fast::init_function(site)),
                Handler::InitMethod => pure!(fast::init_method(site)),
                Handler::SendVar => pure!(fast::send_var(site)),
                Handler::CheckParam => pure!(fast::check_param(site)),
                Handler::CheckReturn => releasing!(fast::check_return(site)),
                Handler::Call => {
                    let (callee, mut written) = (site.dst().cast::<Frame>(), site.op.x);
                    ((*frame).pc, (*callee).caller, (*callee).argument_count) = (ip, frame, written);
                    let (fewest, most) = (*callee).function.plain_arity.get();
                    if written < fewest || written > most || callee >= vm.stack.limit {
                        vm.frame = frame;
                        let entered = match (*callee).function.body {
                            Body::Builtin(builtin) if vm.call_builtin(callee, builtin).is_ok() => next!(),
                            Body::Builtin(_) => false,
                            _ => vm.prepare_frame(callee).is_ok(),
                        };
                        if !entered {
                            return (frame, vm.settle_instruction(frame, Status::THREW));
                        }
                        written = (*callee).function.signature.params.len() as u32;
                    }
                    let function = (*callee).function;
                    for index in written..function.variable_count {
                        Frame::variable(callee, index).write(Value::UNDEF);
                    }
                    if O::TIERED && (function.is_compiled() || vm.count_call(function, callee).is_some()) {
                        match function.entry.get()(vm, callee) {
                            Status::DONE => next!(),
                            status => return (callee, status),
                        }
                    }
                    (frame, ip) = (callee, function.code.get());
                    continue;
                }
                Handler::Return if !site.peek(A).is_undef() => {
                    let result = site.take(A);
                    Frame::release(frame, (*frame).function.variable_count);
                    Frame::slot(frame, 0).write(result);
                    if frame == base || heap::is_pending() {
                        return (frame, Status::LEFT);
                    }
                    frame = (*frame).caller;
                    ip = (*frame).pc;
                    next!()
                }
                Handler::Return => {}
            }

            match implementation(site.op.opcode)(vm, frame, ip) {
                Status::DONE => next!(),
                Status::JUMP => jump!(),
                status => return (frame, status),
            }
        }
    }
}
