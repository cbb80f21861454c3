//! The one complete implementation of each opcode.
//!
//! It is the interpreter's slow path and every back end's too, so fast paths are only ever an optimization.

mod calls;
mod control;
mod element_writes;
pub(crate) mod elements;
pub(crate) mod iteration;
pub(crate) mod members;
mod property_walk;
pub(crate) mod site;
pub(crate) mod variables;

use jitlab_bytecode::{Opcode, Output, Ownership};
use jitlab_runtime::memory::heap;

pub(crate) use site::Site;

use crate::call::frame::Frame;
use crate::code::op::Op;
use crate::coroutine::generator;
use crate::instrument::verification;
use crate::interpreter::fast;
use crate::tier::Status;
use crate::{Result, Vm};

/// Runs one instruction, and then any pending work.
///
/// The instruction's operands and the function's parameters must be in the frame. So must a variable that it writes,
/// and the whole frame if the instruction returns or yields, or if the function has dynamic variables.
pub type Generic = unsafe extern "C" fn(*mut Vm, *mut Frame, *const Op) -> Status;

/// A fast path, which takes the VM if it needs the request's slots. `Parameters` only tells the forms apart.
trait FastPath<Parameters> {
    fn attempt(self, vm: &mut Vm, site: Site) -> Option<Status>;
}

impl<F: FnOnce(Site) -> Option<Status>> FastPath<(Site,)> for F {
    #[inline(always)]
    fn attempt(self, _: &mut Vm, site: Site) -> Option<Status> {
        self(site)
    }
}

impl<F: FnOnce(&mut Vm, Site) -> Option<Status>> FastPath<(Vm, Site)> for F {
    #[inline(always)]
    fn attempt(self, vm: &mut Vm, site: Site) -> Option<Status> {
        self(vm, site)
    }
}

macro_rules! fast_then_complete {
    ($complete:path) => {
        $complete
    };
    ($fast:path, $complete:path) => {
        |vm: &mut Vm, site| FastPath::attempt($fast, vm, site).map_or_else(|| $complete(vm, site), Ok)
    };
}

macro_rules! only_complete {
    ($complete:path) => {
        $complete
    };
    ($fast:path, $complete:path) => {
        $complete
    };
}

/// Each line has a complete implementation, and before it any fast path that is worth trying first.
macro_rules! implementations {
    ($($($opcode:ident)|+ => $($steps:path),+;)*) => {
        const fn choose_implementation(opcode: Opcode) -> Generic {
            match opcode {
                $($(Opcode::$opcode)|+ => {
                    unsafe extern "C" fn run(vm: *mut Vm, frame: *mut Frame, op: *const Op) -> Status {
                        // SAFETY: callers pass a running frame and one of its instructions, as `Generic` asks.
                        unsafe { execute(&mut *vm, frame, &*op, fast_then_complete!($($steps),+)) }
                    }
                    run
                })*
            }
        }

        fn complete_implementation(opcode: Opcode) -> fn(&mut Vm, Site) -> Result<Status> {
            match opcode {
                $($(Opcode::$opcode)|+ => only_complete!($($steps),+),)*
            }
        }
    };
}

implementations! {
    Nop => control::nothing;
    Move => fast::r#move, variables::r#move;
    MoveQuiet => fast::r#move, variables::move_quiet;
    Free => fast::free, variables::free;
    LoadThis => variables::load_this;
    Add | Sub | Mul | Div | Mod | Pow | BitAnd | BitOr | BitXor | Shl | Shr => fast::any_arithmetic, variables::binary;
    Concat => fast::concat, variables::concat;
    Compare => variables::compare;
    Spaceship => variables::spaceship;
    Not => variables::not;
    BitNot => variables::bit_not;
    Cast => variables::cast;
    TypeIs => variables::type_is;
    Isset => variables::isset;
    InstanceOf => fast::instance_of, members::instance_of;
    Count => variables::count;
    Strlen => variables::strlen;
    Jump => control::jump;
    JumpIfTrue | JumpIfFalse => control::jump_on_truth;
    JumpIfCompare | JumpUnlessCompare => control::jump_on_comparison;
    JumpIfType => control::jump_if_type;
    MatchError => control::match_error;
    NewArray => fast::new_planned_array, elements::new_array;
    AddElement => fast::add_element, elements::add_element;
    AddSpread => elements::add_spread;
    GetDim => fast::get_dim, elements::get_dim;
    GetDimQuiet => fast::get_dim_quiet, elements::get_dim_quiet;
    GetListItem => elements::get_list_item;
    IssetDim => fast::isset_dim, elements::isset_dim;
    DimPlace => fast::dim_place, element_writes::dim_place;
    SetDim => fast::set_element_or_byte, element_writes::set_dim;
    UpdateDim => fast::update_dim, element_writes::update_dim;
    UnsetDim => element_writes::unset_dim;
    GetProp => fast::get_declared_or_not, members::get_prop;
    GetPropQuiet => fast::get_declared_or_not, members::get_prop_quiet;
    IssetProp => members::isset_prop;
    PropPlace => fast::place_declared_or_not, members::prop_place;
    SetProp => fast::set_declared_or_not, members::set_prop;
    UpdateProp => fast::update_declared_or_not, members::update_prop;
    UnsetProp => members::unset_prop;
    GetStaticProp | GetStaticPropQuiet => members::get_static_prop;
    StaticPropPlace => members::static_prop_place;
    GetClassConstant => members::get_class_constant;
    GetClassName => members::get_class_name;
    GetConstant => members::get_constant;
    GetVariable | GetVariableQuiet => variables::get_variable;
    VariablePlace => variables::variable_place;
    UnsetVariable => variables::unset_variable;
    GetGlobals => variables::get_globals;
    Assign => variables::assign;
    Update => fast::update, variables::update;
    Unset => variables::unset;
    MakeRef => variables::make_ref;
    BindRef => variables::bind_ref;
    BindStatic => variables::bind_static;
    InitStatic => variables::init_static;
    InitFunction => fast::init_function, calls::init_function;
    InitMethod => fast::init_method, calls::init_method;
    InitStaticMethod => fast::init_static_method, calls::init_static_method;
    InitParentHook => calls::init_parent_hook;
    InitCallable => calls::init_callable;
    New => fast::new, calls::new;
    InitConstructor => fast::init_constructor, calls::init_constructor;
    SendVar => fast::send_var, calls::send_var;
    SendResult => calls::send_result;
    JumpIfByRef => calls::jump_if_by_ref;
    Call | CallForRef => calls::call;
    CallWithArray => calls::call_with_array;
    AddArguments => calls::add_arguments;
    CallableToClosure => calls::callable_to_closure;
    MakeClosure => calls::make_closure;
    Capture | CaptureQuiet => calls::capture;
    LoadCapture => calls::load_capture;
    JumpIfPassed => calls::jump_if_passed;
    CheckParam => calls::check_param;
    CheckReturn => calls::check_return;
    Return => calls::r#return;
    StartGenerator => generator::start_generator;
    Yield => generator::r#yield;
    YieldFrom => generator::yield_from;
    IterInit => iteration::iter_init;
    IterInitRef => iteration::iter_init_ref;
    IterNext => fast::iter_next, iteration::iter_next;
    IterNextRef => iteration::iter_next_ref;
    IterKey => fast::iter_key, iteration::iter_key;
    Throw => control::throw;
    Rethrow => control::rethrow;
    ChainException => control::chain_exception;
    BeginSilence => control::begin_silence;
    EndSilence => control::end_silence;
    Exit => control::exit;
    Echo => control::echo;
    Tick => control::tick;
    Clone => members::clone;
    Include => control::include;
    DeclareFunction => control::declare_function;
    DeclareClass => control::declare_class;
    DeclareConstant => control::declare_constant;
}

#[inline(always)]
pub fn implementation(opcode: Opcode) -> Generic {
    static BY_OPCODE: [Generic; Opcode::ALL.len()] = {
        let (mut table, mut index) = ([watched as Generic; _], 0);
        while index < Opcode::ALL.len() {
            table[index] = choose_implementation(Opcode::ALL[index]);
            index += 1;
        }
        table
    };
    BY_OPCODE[opcode as usize]
}

/// What runs an instruction that is hooked, or whose inferred types are being checked.
///
/// # Safety
/// As for [`Generic`]. If the instruction is hooked, all of the function's variables must be in the frame.
pub unsafe extern "C" fn watched(vm: *mut Vm, frame: *mut Frame, op: *const Op) -> Status {
    // SAFETY: as the caller promises.
    unsafe { watch(vm, frame, op, || implementation((*op).opcode)(vm, frame, op)) }
}

/// What runs every instruction when the VM has no fast paths.
///
/// # Safety
/// As for [`watched`].
pub(crate) unsafe extern "C" fn watched_without_fast_path(vm: *mut Vm, frame: *mut Frame, op: *const Op) -> Status {
    // SAFETY: as the caller promises.
    unsafe { watch(vm, frame, op, || execute(&mut *vm, frame, &*op, complete_implementation((*op).opcode))) }
}

/// # Safety
/// As for [`watched`].
#[inline(always)]
unsafe fn watch(vm: *mut Vm, frame: *mut Frame, op: *const Op, run: impl FnOnce() -> Status) -> Status {
    // SAFETY: as the caller promises.
    unsafe {
        let claims = (*frame).function.linked().claims_at(op);
        claims.inspect(|claims| verification::check_operands(vm, frame, claims));
        let mut is_replaced = false;
        let mut status = Status::DONE;
        if (*op).is_hooked {
            ((*frame).pc, (*vm).frame) = (op, frame);
            if let Some(outcome) = (*vm).run_opcode_hooks(Site::new(frame, &*op)) {
                is_replaced = true;
                status = (*vm).settle_instruction(frame, outcome.unwrap_or(Status::THREW));
            }
        }
        if !is_replaced {
            status = run();
        }
        claims.filter(|_| status == Status::DONE).inspect(|claims| verification::check_results(vm, frame, claims));
        status
    }
}

/// Runs an instruction that cannot warn, throw or call PHP with the operands that it has, and leaves any pending work
/// to the caller. So no frame needs to be in view but for the header of this one.
///
/// # Safety
/// The frame holds its header, the instruction's operands, and any variable that the instruction writes.
pub unsafe extern "C" fn run_without_php(vm: &mut Vm, frame: *mut Frame, op: &'static Op) -> Status {
    // SAFETY: as the caller promises.
    let site = unsafe { Site::new(frame, op) };
    complete_implementation(op.opcode)(vm, site).expect("the opcode table says that it cannot throw")
}

impl Op {
    /// What compiled code calls when it has no fast path for the instruction.
    pub fn implementation(&self) -> Generic {
        if self.is_hooked { watched } else { implementation(self.opcode) }
    }
}

#[inline(always)]
unsafe fn execute(
    vm: &mut Vm,
    frame: *mut Frame,
    op: &'static Op,
    work: impl FnOnce(&mut Vm, Site) -> Result<Status>,
) -> Status {
    // SAFETY: the caller passes a running frame and one of its instructions.
    unsafe {
        (*frame).pc = op;
        vm.frame = frame;
        let site = Site::new(frame, op);
        let status = work(vm, site).unwrap_or(Status::THREW);
        if heap::is_pending() { vm.settle_instruction(frame, status) } else { status }
    }
}

impl Vm {
    /// Runs pending work for the instruction at the frame's `pc`, which has ended with `status`.
    ///
    /// # Safety
    /// Unless `status` says that the frame has been left, it is running and the instruction's result is in it.
    #[cold]
    pub(crate) unsafe fn settle_instruction(&mut self, frame: *mut Frame, status: Status) -> Status {
        // SAFETY: as the caller promises.
        unsafe {
            // A chain of places must not be interrupted, and a frame that has been left is its caller's business.
            if status == Status::LEFT
                || (status == Status::DONE && (*(*frame).pc).opcode.info().output == Output::Place)
            {
                return status;
            }
            self.frame = frame;
            let outcome = self.run_pending();
            if outcome.is_err() && status == Status::DONE {
                let instr = &(*frame).function.linked().bytecode.code[(*frame).pc_index() as usize];
                Ownership::after(instr, &[]).into_iter().for_each(|result| self.release_temp(frame, result));
            }
            if outcome.is_err() { Status::THREW } else { status }
        }
    }
}
