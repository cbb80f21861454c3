//! What a back end is given, and what it must give back.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jitlab_bytecode::Pc;
use jitlab_hir::{Pipeline, Resume};
use jitlab_machine::{CompileError, LirCodeGen, Reach, Relocatable};
use jitlab_vm::Vm;
use jitlab_vm::code::op::Op;
use jitlab_vm::tier::Status;

use crate::deopt::exit::ExitTable;
use crate::deopt::snapshot::Snapshot;
use crate::evidence::{Instruction, Place, Work};
use crate::{CounterAddresses, NewLirCodeGen, Region, Settings};

/// A back end.
///
/// Its code is a [`jitlab_vm::tier::Entry`]: it runs the frame from the region's start, and returns a [`Status`].
pub trait CodeGen {
    /// One-time set-up, called before the first `compile` so that it can be timed apart.
    fn initialize(&mut self) {}

    fn compile(&mut self, unit: &Unit) -> Result<Relocatable, CompileError>;

    /// The back end's own IR, optimized, as text, if it has one.
    fn own_ir(&mut self, _unit: &Unit) -> Option<String> {
        None
    }

    /// How to make its like on the compiler thread, which only a back end that reads nothing but LIR can work on.
    fn for_thread(&self) -> Option<NewLirCodeGen> {
        None
    }

    fn reads_lir(&self) -> bool {
        self.for_thread().is_some()
    }
}

/// Makes a back end of one that reads only LIR.
pub struct FromLir {
    backend: Box<dyn LirCodeGen>,
    new: NewLirCodeGen,
}

impl FromLir {
    pub fn new<B: LirCodeGen + 'static>(new: impl Fn() -> B + Send + Sync + 'static) -> Self {
        Self { backend: Box::new(new()), new: Arc::new(move || Box::new(new())) }
    }
}

impl CodeGen for FromLir {
    fn initialize(&mut self) {
        self.backend.initialize();
    }

    fn compile(&mut self, unit: &Unit) -> Result<Relocatable, CompileError> {
        self.backend.compile(unit.lir(), unit.reach)
    }

    fn own_ir(&mut self, unit: &Unit) -> Option<String> {
        self.backend.own_ir(unit.lir(), unit.reach)
    }

    fn for_thread(&self) -> Option<NewLirCodeGen> {
        Some(self.new.clone())
    }
}

/// Is shown each region once its code has been installed.
pub type Watcher = Box<dyn FnMut(Compiled)>;

pub struct Compiled<'a, 'unit> {
    pub unit: &'a Unit<'unit>,
    pub backend: &'a mut dyn CodeGen,
    /// From the entry on, in the place where it runs.
    pub code: &'a [u8],
}

/// What has been made of a region on the way to its code.
#[derive(Default)]
pub(crate) struct Stages {
    hir: OnceCell<jitlab_hir::Function>,
    lir: OnceCell<Arc<jitlab_lir::Function>>,
    pub inlined_instructions: Cell<usize>,
    pub lowering_time: Cell<Duration>,
}

/// One region to compile.
pub struct Unit<'a> {
    pub(crate) region: &'a Rc<Region>,
    pub(crate) vm: &'a Vm,
    pub(crate) settings: &'a Settings,
    pub(crate) passes: &'a Pipeline,
    pub(crate) exits: &'a RefCell<ExitTable>,
    /// Runs down to promotion in the first of two tiers, and otherwise to a look at the time limit, if there is one.
    pub(crate) counter: Option<*mut i64>,
    pub(crate) is_first_tier: bool,
    pub(crate) reach: Reach,
    pub(crate) checks: Option<CounterAddresses>,
    pub(crate) stages: Stages,
}

impl Unit<'_> {
    pub fn region(&self) -> &Region {
        self.region
    }

    /// The VM that will run the code.
    pub fn vm(&self) -> &Vm {
        self.vm
    }

    /// What the code may call directly.
    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// If checks are being counted, where.
    pub fn check_counters(&self) -> Option<CounterAddresses> {
        self.checks
    }

    /// Whether the back end has asked for [`Self::lir`].
    pub fn is_lowered(&self) -> bool {
        self.stages.lir.get().is_some()
    }

    /// The region as HIR, after the passes.
    pub fn hir(&self) -> &jitlab_hir::Function {
        self.stages.hir.get_or_init(|| self.build_hir(&mut |_, _| {}))
    }

    /// Builds the region's HIR anew, and shows it to `watch` as it is built and after each pass.
    pub fn build_hir(&self, watch: &mut dyn FnMut(&'static str, &jitlab_hir::Function)) -> jitlab_hir::Function {
        let mut built = crate::build::build(self.region, self.vm, self.settings, self.counter, self.exits);
        self.stages.inlined_instructions.set(built.inlined_instructions);
        watch("build", &built.hir);
        self.passes.run(&mut built.hir, watch);
        built.hir
    }

    /// The region, lowered. That is done on first use, and is not counted as the back end's time.
    pub fn lir(&self) -> &jitlab_lir::Function {
        self.shared_lir()
    }

    pub(crate) fn shared_lir(&self) -> &Arc<jitlab_lir::Function> {
        self.stages.lir.get_or_init(|| {
            let started = Instant::now();
            let hir = self.hir();
            let mut lir = crate::lower::lower(hir, self.settings, self.checks, &mut self.exits.borrow_mut());
            let frame_bytes = self.region.function.slot_count as usize * size_of::<jitlab_vm::Value>();
            lir.readable_bytes = vec![size_of::<Vm>() as u32, frame_bytes as u32];
            self.stages.lowering_time.set(started.elapsed());
            Arc::new(lir)
        })
    }

    /// The instruction at which the interpreter takes over, if `status` is one of this region's exits.
    pub fn exit_instruction(&self, status: u64) -> Option<&'static Op> {
        let exits = self.exits.borrow();
        let record = exits.records.get(status.checked_sub(Status::FIRST_EXIT.into())? as usize)?;
        (record.region as usize == exits.current_region).then_some(record.op)
    }

    /// What code that keeps its values in the frame returns to leave before `pc`, in this region or in a callee's.
    pub fn exit_at(&self, region: &Region, pc: Pc) -> Status {
        self.exit(region, pc, Resume::Unreached)
    }

    /// Whether a costlier back end follows. If so, slow paths should keep the profile up to date.
    pub fn is_first_tier(&self) -> bool {
        self.is_first_tier
    }

    /// A counter to decrement before `pc`, if there is one, and what to return when that makes it negative.
    pub fn counter_at(&self, region: &Region, pc: Pc) -> Option<(*mut i64, Status)> {
        let counter = self.counter.filter(|_| region.is_counted_at(pc))?;
        Some((counter, self.exit(region, pc, Resume::CountedOut)))
    }

    fn exit(&self, region: &Region, pc: Pc, resume: Resume) -> Status {
        let (op, depth) = (region.op(pc), region.depth);
        let (calls, writes, unallocated) = Default::default();
        let snapshot = Snapshot { calls, depth, function: region.function, op, resume, writes, unallocated };
        Status(self.exits.borrow_mut().add(snapshot).into())
    }

    /// Under `guard-stress`, a function to call wherever the code could exit. It must do so if that gives zero.
    pub fn stress(&self) -> Option<extern "C" fn() -> u64> {
        (self.settings.guard_stress != 0).then_some(crate::deopt::stress::may_go_on)
    }

    /// If slow paths are being counted, what to increment before calling the instruction's generic implementation.
    pub fn generic_counter(&self, region: &Region, pc: Pc) -> Option<*mut u64> {
        let counts = || self.exits.borrow_mut().generic_counts.counter(region.function, region.op(pc));
        self.settings.counts_slow_paths.then(counts)
    }

    /// If the JIT keeps evidence, the number to store as the VM's position before this instruction.
    pub fn place_number(&self, region: &Region, pc: Pc) -> Option<usize> {
        let evidence = self.exits.borrow().evidence.clone()?;
        let path = vec![Instruction { function: region.function, op: region.op(pc) }];
        Some(evidence.borrow_mut().add_place(Place { path, work: Work::Template }))
    }

    /// Counts the instructions of a callee that a back end has taken in without [`Self::lir`].
    pub fn count_inlined(&self, callee: &Region) {
        self.stages.inlined_instructions.update(|count| count + callee.instructions().count());
    }
}
