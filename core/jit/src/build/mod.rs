//! Builds HIR from a region of bytecode and its profile. All speculation and inlining is decided here.
//!
//! It is an abstract interpreter. A [`State`] says of each frame slot what types it may hold, which SSA value it has,
//! whether the frame is up to date, and whether it holds a count. Each instruction is *specialized* to the types that the
//! profile has seen, behind guards, or else is refused and calls its generic implementation.
//!
//! A loop is built on the hope that its back edge brings nothing new. If it does, the region is built again. Each attempt
//! widens a type or peels a loop, so there are few.

mod calls;
mod control;
mod emit;
mod ops;
mod state;

use std::cell::RefCell;
use std::rc::Rc;

use jitlab_bytecode::{Facts, FunctionFlags, HEADER_SLOTS, Instr, Opcode, OwnedKind, Pc, THIS_SLOT, TypeSet};
use jitlab_hir::{Block, Refusal, Resume, Site, Value};
use jitlab_vm::code::op::Op;
use jitlab_vm::code::profile::Event;
use jitlab_vm::tier::Start;
use jitlab_vm::{Function, Modifiers, Vm};
use rustc_hash::{FxHashMap, FxHashSet};

use self::control::loops::{LoopHeader, LoopSummary};
use self::state::{Known, Slot, State};
use crate::deopt::exit::ExitTable;
use crate::region::Origin;
use crate::region::flow::Flow;
use crate::{Optimizations, Region, Settings};

/// After this many recompilations for its sake, an instruction is no longer specialized.
const MAX_FAILURES: u8 = 2;

/// What may be refused. Guards may have been added by then, but nothing with an effect.
pub(crate) type Attempt<T = ()> = Result<T, Refusal>;

pub(crate) fn require(holds: bool, otherwise: Refusal) -> Attempt {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// A place in the code being built, and what is known there.
struct Path {
    block: Block,
    state: State,
}

/// The instructions of the inlined calls, and last the current one.
type Position = Vec<*const Op>;

/// One function being built: the region's own, or an inlined callee.
struct Scope {
    function: &'static Function,
    flow: Rc<Flow>,
    /// The slot at which its frame starts.
    base: u32,
    pc: Pc,
    /// The site that was last made, and its instruction.
    site: Option<(Pc, Site)>,
    /// The call that it is inlined at.
    caller: Option<Site>,
    /// The paths that lead to each instruction that is still to be built.
    arrivals: FxHashMap<Pc, Vec<Path>>,
    loops: FxHashMap<Pc, LoopHeader>,
    /// The header of the loop whose first turn is being built.
    peeled: Option<Pc>,
    returns: Vec<Path>,
}

/// What one attempt leaves for the next.
#[derive(Default)]
struct Analyses {
    /// By the address of a region.
    flows: FxHashMap<usize, Rc<Flow>>,
    plan: calls::ranking::Plan,
    /// By the position of the loop's header.
    loops: FxHashMap<Position, LoopSummary>,
}

struct Builder<'a> {
    hir: jitlab_hir::Function,
    block: Block,
    vm: &'a Vm,
    settings: &'a Settings,
    counter: Option<*mut i64>,
    exits: &'a RefCell<ExitTable>,
    analyses: &'a mut Analyses,
    must_retry: bool,
    has_learnt_to_peel: bool,
    /// How many loops, and calls that may run PHP, have been built. Nothing is known of memory after either.
    clobbers: u32,
    /// The values that may turn out to be virtual objects. To store one in the frame would make it escape.
    fresh: FxHashSet<Value>,
    scopes: Vec<Scope>,
    state: State,
    /// False once the current path has ended.
    is_open: bool,
    /// The frame state that runs the current instruction in the interpreter, while it still describes the state.
    retry: Option<Value>,
    /// Whether the current instruction may have left work pending.
    may_be_pending: bool,
    versions: u32,
    inlined_instructions: usize,
}

pub(crate) struct Built {
    pub hir: jitlab_hir::Function,
    pub inlined_instructions: usize,
}

/// `counter` is as for [`crate::Unit::counter_at`].
pub(crate) fn build(
    region: &Rc<Region>,
    vm: &Vm,
    settings: &Settings,
    counter: Option<*mut i64>,
    exits: &RefCell<ExitTable>,
) -> Built {
    let mut analyses = Analyses::default();
    if region.origin == Origin::Profile && settings.has(Optimizations::INLINING) {
        analyses.plan = calls::ranking::plan(region, settings.inline_size as usize);
    }
    loop {
        let mut builder = Builder {
            hir: jitlab_hir::Function::new(region.name()),
            block: jitlab_hir::Function::ENTRY,
            vm,
            settings,
            counter,
            exits,
            analyses: &mut analyses,
            must_retry: false,
            has_learnt_to_peel: false,
            clobbers: 0,
            fresh: FxHashSet::default(),
            scopes: Vec::new(),
            state: State::default(),
            is_open: true,
            retry: None,
            may_be_pending: false,
            versions: 0,
            inlined_instructions: 0,
        };
        let flow = builder.flow_of(region);
        builder.push_scope(flow, 0, None);
        builder.enter(region);
        builder.walk();
        if !builder.must_retry {
            return Built { hir: builder.hir, inlined_instructions: builder.inlined_instructions };
        }
    }
}

impl Builder<'_> {
    fn flow_of(&mut self, region: &Rc<Region>) -> Rc<Flow> {
        self.analyses
            .flows
            .entry(Rc::as_ptr(region) as usize)
            .or_insert_with(|| Flow::of(region.clone()).into())
            .clone()
    }

    fn push_scope(&mut self, flow: Rc<Flow>, base: u32, caller: Option<Site>) {
        self.scopes.push(Scope {
            function: flow.region.function,
            pc: flow.region.first(),
            flow,
            base,
            site: None,
            caller,
            arrivals: FxHashMap::default(),
            loops: FxHashMap::default(),
            peeled: None,
            returns: Vec::new(),
        });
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
        for slot in self.variable_slots() {
            self.state[slot] = Slot::in_frame(TypeSet::VARIABLE);
        }
        for owned in region.linked().ownership().before(region.first()) {
            let slot = self.code().first_temp_slot() + owned.temp;
            self.describe_temporary(slot, owned.kind, TypeSet::MIXED | TypeSet::REF);
        }
        self.retry = Some(self.frame_state(Resume::Entry));
        for (index, &seen) in (0..).zip(&region.entry_types) {
            let is_harmless = !self.is_live(index) && !seen.intersects(TypeSet::COUNTED);
            let types = if is_harmless { TypeSet::VARIABLE - TypeSet::COUNTED } else { seen };
            _ = self.check_slot(HEADER_SLOTS + index, types);
        }
    }

    fn leave_undefined(&mut self, first_variable: u32) {
        let undefined = self.undefined_slot();
        for slot in self.variable_slots().skip(first_variable as usize) {
            self.state[slot] = undefined;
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

    /// Builds the innermost scope, each instruction after all that lead forward to it.
    fn walk(&mut self) {
        let flow = self.scope().flow.clone();
        self.go_to(flow.region.first());
        for &pc in &flow.order {
            if flow.is_loop_header(pc) {
                self.peel_if_worthwhile(pc);
            }
            self.build_instruction(pc);
        }
    }

    fn build_instruction(&mut self, pc: Pc) {
        let Some(paths) = self.scope_mut().arrivals.remove(&pc) else { return };
        self.scope_mut().pc = pc;
        let mut versions = self.versions_of(paths);
        let mut count = versions.len();
        while let Some(paths) = versions.pop() {
            // A jump table moves on over all its comparisons.
            self.scope_mut().pc = pc;
            self.scope_mut().site = None;
            self.join(paths);
            while count < self.version_limit()
                && let Some(other) = self.split_on_type()
            {
                versions.push(vec![other]);
                count += 1;
            }
            self.build_version(pc);
        }
    }

    /// Builds the instruction at the end of the current path.
    fn build_version(&mut self, pc: Pc) {
        if self.scope().flow.is_loop_header(pc) && self.scope().peeled != Some(pc) {
            self.open_loop();
        }
        self.retry = None;
        self.run_counter_down();
        self.stress();
        self.verify_operands();
        if let Err(refusal) = self.specialize() {
            self.generic(refusal);
        }
        if self.is_open {
            self.verify_results();
            self.settle(Resume::Settle);
            self.give_up_disabled_optimizations();
            self.go_to(pc + 1);
        }
        self.may_be_pending = false;
    }

    fn specialize(&mut self) -> Attempt {
        use Opcode::*;
        require(!self.op().is_hooked, Refusal::Hooked)?;
        require(self.op().profile.failures.get() < MAX_FAILURES, Refusal::Deoptimized)?;
        match self.instr().op {
            Nop => Ok(()),
            Move | MoveQuiet => self.r#move(),
            Free => self.free(),
            Unset => self.unset(),
            LoadThis => self.load_this(),
            Add | Sub | Mul | Div | Mod | BitAnd | BitOr | BitXor | Shl | Shr | BitNot => self.arithmetic(),
            Concat => self.concat(),
            Cast => self.cast(),
            Update => self.update(),
            Assign => self.assign_place(),
            Spaceship => self.spaceship(),
            Compare | Not | TypeIs | Isset | InstanceOf => self.predicate(),
            JumpIfCompare if self.try_switch() => Ok(()),
            JumpIfTrue | JumpIfFalse | JumpIfCompare | JumpUnlessCompare | JumpIfType => self.branch(),
            Jump => {
                self.go_to(self.instr().target);
                Ok(())
            }
            Count | Strlen => self.length(),
            NewArray => self.new_array(),
            AddElement => self.add_element(),
            GetDim | GetDimQuiet | GetListItem | IssetDim => self.get_dim(),
            DimPlace | SetDim | UpdateDim => self.change_dim(),
            UnsetDim => self.unset_dim(),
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
            Echo => self.echo(),
            _ => Err(Refusal::NoFastPath),
        }
    }

    fn may(&self, optimization: Optimizations) -> bool {
        self.settings.has(optimization)
    }

    fn require_switch(&self, optimization: Optimizations) -> Attempt {
        require(self.may(optimization), Refusal::SwitchedOff)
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
                if self.state[slot].types != TypeSet::OPAQUE {
                    self.state[slot].value = None;
                }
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

    fn observation(&self) -> Option<&crate::region::Observation> {
        self.scope().flow.region.observation(self.scope().pc)
    }

    /// Whether a guess here has already been wrong, so that the next should be wider than the profile alone suggests.
    fn has_deoptimized(&self) -> bool {
        self.op().profile.failures.get() > 0
    }

    /// Whether what the profile lacks can be taken not to happen.
    fn trusts_profile(&self) -> bool {
        !self.has_deoptimized() && self.op().profile.has(Event::RAN)
    }

    fn has_missed(&self) -> bool {
        self.op().profile.has(Event::MISSING)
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
