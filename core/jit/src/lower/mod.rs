//! Lowers a region of bytecode to LIR. All reasoning about PHP that the three LIR back ends share is here.
//!
//! It is an abstract interpreter. A [`State`] says of each frame slot what types it may hold, whether its words are in
//! SSA values, whether the frame is up to date, and whether it holds a count. Each instruction is *specialised* to the
//! types that the profile has seen, behind guards, or else calls its generic implementation.
//!
//! A loop is lowered on the hope that its back edge brings nothing new. If it does, the whole region is lowered again.
//! The same happens when an object that was kept out of memory turns out to escape.

mod builder;
mod calls;
mod control;
mod escape;
mod ops;
mod state;

use std::rc::Rc;

use jitlab_bytecode::{Facts, FunctionFlags, HEADER_SLOTS, Instr, Opcode, OwnedKind, Pc, THIS_SLOT, TypeSet};
use jitlab_lir::{Block, Exit, Value};
use jitlab_vm::code::op::Op;
use jitlab_vm::tier::Start;
use jitlab_vm::{Function, Modifiers, Vm};
use rustc_hash::{FxHashMap, FxHashSet};

use self::builder::Builder;
use self::control::loops::{LoopHeader, LoopSummary};
use self::escape::scalars::Replaced;
use self::state::{Known, Slot, State};
use crate::deopt::exit::{ExitTable, Resume};
use crate::deopt::snapshot::InlinedCall;
use crate::region::flow::Flow;
use crate::{Optimizations, Region, Settings};

/// After this many recompilations for its sake, an instruction is no longer specialised.
const MAX_FAILURES: u8 = 2;

/// A place in the code being built, and what is known there.
struct Path {
    block: Block,
    state: State,
    replaced: Vec<Replaced>,
}

/// The instructions of the inlined calls, and last the current one.
type Position = Vec<*const Op>;

/// One function being lowered: the region's own, or an inlined callee.
struct Scope {
    function: &'static Function,
    flow: Rc<Flow>,
    /// The slot at which its frame starts.
    base: u32,
    pc: Pc,
    /// The paths that lead to each instruction that is still to be lowered.
    arrivals: FxHashMap<Pc, Vec<Path>>,
    loops: FxHashMap<Pc, LoopHeader>,
    /// The header of the loop whose first turn is being lowered.
    peeled: Option<Pc>,
    returns: Vec<Path>,
}

/// What one attempt learns for the next.
#[derive(Default)]
struct Lessons {
    /// By the address of a recorded region, or else of a function.
    flows: FxHashMap<usize, Rc<Flow>>,
    /// By the position of the loop's header.
    loops: FxHashMap<Position, LoopSummary>,
    /// Where an object or a list is made that needs memory.
    escapes: FxHashSet<Position>,
}

struct Lowerer<'a> {
    b: Builder,
    vm: &'a Vm,
    settings: &'a Settings,
    counter: Option<*mut i64>,
    exits: &'a mut ExitTable,
    lessons: &'a mut Lessons,
    must_retry: bool,
    has_learnt_to_peel: bool,
    /// Where each block that has no memory was made.
    sites: Vec<(Value, Position)>,
    /// How many loops, and calls that may run PHP, have been lowered.
    obstacles: u32,
    vm_pointer: Value,
    frame: Value,
    scopes: Vec<Scope>,
    state: State,
    /// False once the current path has ended.
    is_open: bool,
    /// The exit that runs the current instruction in the interpreter, while it still describes the state.
    retry: Option<Exit>,
    /// Whether the current instruction may have left work pending.
    may_be_pending: bool,
    versions: u32,
    inlined_instructions: usize,
}

/// Also gives the number of instructions that it has inlined.
pub(crate) fn lower(
    region: &Rc<Region>,
    vm: &Vm,
    settings: &Settings,
    counter: Option<*mut i64>,
    exits: &mut ExitTable,
) -> (jitlab_lir::Function, usize) {
    let (mut lessons, first_exit) = (Lessons::default(), exits.records.len());
    loop {
        exits.truncate(first_exit);
        let (b, [vm_pointer, frame]) = Builder::new(region.name(), exits.buffer_address());
        let mut lowerer = Lowerer {
            b,
            vm,
            settings,
            counter,
            exits,
            lessons: &mut lessons,
            must_retry: false,
            has_learnt_to_peel: false,
            sites: Vec::new(),
            obstacles: 0,
            vm_pointer,
            frame,
            scopes: Vec::new(),
            state: State::default(),
            is_open: true,
            retry: None,
            may_be_pending: false,
            versions: 0,
            inlined_instructions: 0,
        };
        let flow = lowerer.flow_of(region);
        lowerer.push_scope(flow, 0);
        lowerer.enter(region);
        lowerer.walk();
        if !lowerer.learn_escapes() && !lowerer.must_retry {
            let function = lowerer.b.finish();
            debug_assert_eq!(jitlab_lir::verify(&function).map_err(|error| format!("{error}\n{function}")), Ok(()));
            return (function, lowerer.inlined_instructions);
        }
    }
}

impl Lowerer<'_> {
    fn flow_of(&mut self, region: &Rc<Region>) -> Rc<Flow> {
        self.lessons.flows.entry(Rc::as_ptr(region) as usize).or_insert_with(|| Flow::of(region.clone()).into()).clone()
    }

    fn push_scope(&mut self, flow: Rc<Flow>, base: u32) {
        let function = flow.region.function;
        let (pc, arrivals, loops) = (flow.region.first(), FxHashMap::default(), FxHashMap::default());
        self.scopes.push(Scope { function, flow, base, pc, arrivals, loops, peeled: None, returns: Vec::new() });
    }

    /// Describes the frame that the code is entered with.
    fn enter(&mut self, region: &Region) {
        let function = region.function;
        self.state[THIS_SLOT] = this_of(function);
        if region.start == Start::Entry && !function.flags.contains(FunctionFlags::TOP_LEVEL) {
            for (index, param) in function.signature.params.iter().enumerate() {
                let mut types = if param.variadic {
                    TypeSet::ARRAY
                } else if param.by_ref {
                    TypeSet::REF
                } else {
                    TypeSet::MIXED
                };
                types.set(TypeSet::UNDEF, param.optional && !param.variadic);
                self.state[HEADER_SLOTS + index as u32] = Slot::in_frame(types);
            }
            return self.leave_undefined(function.signature.params.len() as u32);
        }
        (0..function.variable_count)
            .for_each(|index| self.state[HEADER_SLOTS + index] = Slot::in_frame(TypeSet::VARIABLE));
        for owned in region.linked().ownership().before(region.first()) {
            self.describe_temporary(
                self.code().first_temp_slot() + owned.temp,
                owned.kind,
                TypeSet::MIXED | TypeSet::REF,
            );
        }
        let exit = self.exit(Resume::Entry);
        for (index, &seen) in region.entry_types.iter().enumerate() {
            let is_harmless = !self.is_live(index as u32) && !seen.intersects(TypeSet::COUNTED);
            self.retry = Some(exit);
            self.narrow_slot(
                HEADER_SLOTS + index as u32,
                if is_harmless { TypeSet::VARIABLE - TypeSet::COUNTED } else { seen },
            );
        }
    }

    fn leave_undefined(&mut self, first_variable: u32) {
        for index in first_variable..self.function().variable_count {
            let slot = self.scope().base + HEADER_SLOTS + index;
            self.state[slot] = Slot::undefined(&mut self.b);
        }
    }

    /// Records a temporary that has been written to the frame.
    fn describe_temporary(&mut self, slot: u32, kind: OwnedKind, types: TypeSet) {
        match kind {
            OwnedKind::Value => self.forget(slot, types),
            OwnedKind::Place => self.forget(slot, TypeSet::PLACE),
            OwnedKind::Silence => self.forget(slot, TypeSet::INT),
            OwnedKind::Window => {
                self.forget(slot, TypeSet::OPAQUE);
                self.forget(slot + THIS_SLOT, TypeSet::UNDEF | TypeSet::OPAQUE | TypeSet::OBJECT);
            }
            OwnedKind::Iterator => {
                self.forget(slot, TypeSet::ARRAY | TypeSet::OBJECT | TypeSet::RESOURCE);
                self.forget(slot + 1, TypeSet::INT);
            }
        }
    }

    /// Lowers the innermost scope, each instruction after all that lead forward to it.
    fn walk(&mut self) {
        let flow = self.scope().flow.clone();
        self.go_to(flow.region.first());
        for &pc in &flow.order {
            if flow.is_loop_header(pc) {
                self.peel_if_worthwhile(pc);
            }
            self.lower_instruction(pc);
        }
    }

    fn lower_instruction(&mut self, pc: Pc) {
        let Some(paths) = self.scope_mut().arrivals.remove(&pc) else { return };
        self.scope_mut().pc = pc;
        self.join(paths);
        if self.scope().flow.is_loop_header(pc) && self.scope().peeled != Some(pc) {
            self.open_loop();
        }
        self.retry = None;
        self.run_counter_down();
        self.stress_guard();
        self.verify_operands();
        let may_specialise = !self.op().is_hooked && self.op().profile.failures.get() < MAX_FAILURES;
        if !(may_specialise && self.specialise().is_some()) {
            self.generic();
        }
        if self.is_open {
            self.verify_results();
            self.settle(Resume::Settle);
            self.give_up_disabled_optimizations();
            self.go_to(pc + 1);
        }
        self.may_be_pending = false;
    }

    /// Gives nothing if the instruction needs its generic implementation. It may have added guards by then.
    fn specialise(&mut self) -> Option<()> {
        use Opcode::*;
        match self.instr().op {
            Nop => Some(()),
            Move | MoveQuiet => self.r#move(),
            Free => self.free(),
            Unset => self.unset(),
            LoadThis => self.load_this(),
            Add | Sub | Mul | Div | Mod | BitAnd | BitOr | BitXor | Shl | Shr | BitNot => self.arithmetic(),
            Concat if self.may(Optimizations::STRINGS) => self.concat(),
            Cast => self.cast(),
            Update => self.update(),
            Assign => self.assign_place(),
            Spaceship => self.spaceship(),
            Compare | Not | TypeIs | Isset | InstanceOf => self.predicate(),
            JumpIfCompare => self.switch().or_else(|| self.branch()),
            JumpIfTrue | JumpIfFalse | JumpUnlessCompare | JumpIfType => self.branch(),
            Jump => {
                self.go_to(self.instr().target);
                Some(())
            }
            Count | Strlen => self.length(),
            NewArray => self.new_array(),
            AddElement => self.add_element(),
            GetDim | GetDimQuiet | GetListItem | IssetDim => self.get_dim(),
            DimPlace | SetDim | UpdateDim => self.change_dim(),
            UnsetDim => self.unset_dim(),
            IterInit | IterNext | IterKey if !self.may(Optimizations::FOREACH) => None,
            IterInit => self.iter_init(),
            IterNext => self.iter_next(),
            IterKey => self.iter_key(),
            GetProp | GetPropQuiet | IssetProp => self.get_prop(),
            PropPlace | SetProp | UpdateProp => self.change_prop(),
            GetConstant => self.global_constant(),
            GetClassConstant => self.class_constant(),
            GetStaticProp | GetStaticPropQuiet | StaticPropPlace => self.static_prop(),
            New => self.new_object(),
            MakeRef => self.make_reference(),
            BindRef => self.bind_reference(),
            BindStatic => self.bind_static(),
            GetVariable | GetVariableQuiet | VariablePlace => self.global(),
            InitFunction => self.init_function(),
            InitMethod | InitConstructor => self.init_method(),
            InitStaticMethod => self.init_static_method(),
            InitCallable => self.init_closure(),
            SendVar => self.send_var(),
            JumpIfByRef => self.jump_if_by_ref(),
            Call | CallForRef => self.call(),
            LoadCapture => self.load_capture(),
            JumpIfPassed => self.jump_if_passed(),
            CheckParam | CheckReturn => self.check_type(),
            Return => self.r#return(),
            Echo if self.may(Optimizations::STRINGS) => self.echo(),
            _ => None,
        }
    }

    fn may(&self, optimization: Optimizations) -> bool {
        self.settings.has(optimization)
    }

    /// Between instructions, counts or stores whatever is not allowed to stay borrowed or in registers.
    fn give_up_disabled_optimizations(&mut self) {
        let keeps_registers = self.may(Optimizations::REGISTERS);
        if keeps_registers && self.may(Optimizations::BORROWING) {
            return;
        }
        for slot in 0..self.state.len() {
            self.own(slot);
            if !keeps_registers {
                self.store(slot);
                let is_window = self.state[slot].types == TypeSet::OPAQUE;
                self.state[slot].words.take_if(|_| !is_window);
            }
        }
    }

    /// What the optimizer has proved about the current instruction.
    fn facts(&self) -> Facts {
        let facts = if self.may(Optimizations::FACTS) { self.code().facts_at(self.scope().pc) } else { Facts::UNKNOWN };
        // Code that trusts the claim about its result makes it come true: a sum said to be an int would wrap around.
        let is_verified = self.function().linked().claims_at(self.op()).is_some();
        if is_verified { Facts { result: Facts::UNKNOWN.result, ..facts } } else { facts }
    }

    fn scope(&self) -> &Scope {
        self.scopes.last().expect("there is always the region's own scope")
    }

    fn scope_mut(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("there is always the region's own scope")
    }

    fn is_inlined(&self) -> bool {
        self.scopes.len() > 1
    }

    fn position(&self) -> Position {
        self.scopes.iter().map(|scope| std::ptr::from_ref(scope.flow.region.op(scope.pc))).collect()
    }

    fn inlined_calls(&self) -> Vec<InlinedCall> {
        self.scopes
            .windows(2)
            .map(|pair| InlinedCall { call: pair[0].flow.region.op(pair[0].pc), base: pair[1].base })
            .collect()
    }

    fn function(&self) -> &'static Function {
        self.scope().function
    }

    fn code(&self) -> &'static jitlab_bytecode::Function {
        self.function().linked().bytecode
    }

    fn instr(&self) -> &'static Instr {
        &self.code().code[self.scope().pc as usize]
    }

    fn op(&self) -> &'static Op {
        &self.function().linked().ops[self.scope().pc as usize]
    }

    /// Whether a guess here has already been wrong, so that the next should be wider than the profile alone suggests.
    fn is_wary(&self) -> bool {
        self.op().profile.failures.get() > 0
    }
}

/// What a function's frames hold as `this`.
fn this_of(function: &Function) -> Slot {
    let is_bound_freely = function
        .flags
        .intersects(FunctionFlags::CLOSURE | FunctionFlags::TOP_LEVEL | FunctionFlags::CONSTANT_EXPRESSION);
    let uses_this =
        || function.linked().bytecode.code.iter().any(|instr| instr.inputs().contains(&jitlab_bytecode::Operand::This));
    match function.scope {
        None if uses_this() => Slot::in_frame(TypeSet::OBJECT),
        None if !function.flags.contains(FunctionFlags::TOP_LEVEL) => Slot::in_frame(TypeSet::UNDEF),
        Some(_) if function.is_static() => Slot::in_frame(TypeSet::OPAQUE),
        Some(class) if !is_bound_freely => {
            let known = if class.modifiers.contains(Modifiers::FINAL) { Known::Class(class) } else { Known::Nothing };
            Slot { known, ..Slot::in_frame(TypeSet::OBJECT) }
        }
        _ => Slot::in_frame(TypeSet::UNDEF | TypeSet::OPAQUE | TypeSet::OBJECT),
    }
}
