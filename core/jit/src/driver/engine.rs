//! The JIT's state, and how it is set up.

use std::cell::Cell;
use std::rc::Rc;

use jitlab_hir::Pipeline;
use jitlab_machine::{CodeMemory, CompileError};
use jitlab_vm::instrument::around::Around;
use jitlab_vm::tier::{Start, Thresholds};
use jitlab_vm::{Function, Vm};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::deopt::exit::ExitTable;
use crate::driver::checks::CheckCounters;
use crate::driver::policy::{Compiled, History};
use crate::driver::thread::CompilerThread;
use crate::driver::tracing::Recording;
use crate::evidence::SharedEvidence;
use crate::{CheckCounts, CodeGen, Compilation, Optimizations, Region, SavedProfile, Settings, Watcher};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    pub regions_compiled: u64,
    pub regions_failed: u64,
    /// Those that stayed interpreted because of `region-size`.
    pub regions_too_large: u64,
    /// Bytecode instructions in the compiled regions.
    pub ops_compiled: u64,
    pub code_bytes: u64,
    pub side_exits: u64,
    /// With two tiers: the regions that the second has compiled, and the side exits from them.
    pub second_tier_regions: u64,
    pub second_tier_exits: u64,
    /// The paths that tracing has begun to record.
    pub recordings: u64,
    /// Places from which recording a trace has been given up.
    pub starts_blacklisted: u64,
    /// All JIT work on either thread, except `backend_init_ns`.
    pub compile_ns: u64,
    /// The back end's own part of `compile_ns`.
    pub backend_ns: u64,
    /// Starting the back end, once in a process.
    pub backend_init_ns: u64,
}

pub struct Jit {
    /// The cheap one first, if there are two.
    pub(crate) backends: Vec<Box<dyn CodeGen>>,
    pub(crate) settings: Settings,
    /// The passes over HIR.
    pub(crate) passes: Rc<Pipeline>,
    pub(crate) memory: CodeMemory,
    pub(crate) exits: ExitTable,
    pub(crate) regions: Vec<Compiled>,
    /// In all the regions that a second tier has compiled.
    pub(crate) promoted_instructions: u64,
    pub(crate) histories: FxHashMap<(usize, Start), History>,
    pub(crate) recordings: Vec<Recording>,
    /// Under a time limit, runs down to the next visit of the last tier's code to the interpreter.
    pub(crate) turns_left: Rc<Cell<i64>>,
    /// Which back ends have been set up on the program's thread.
    pub(crate) has_started: Vec<bool>,
    /// It comes after the histories, whose jobs it passes over once they have been dropped.
    pub(crate) thread: CompilerThread,
    pub(crate) loaded: SavedProfile,
    pub(crate) checks: Box<CheckCounters>,
    pub watchers: Vec<Watcher>,
    /// With watchers: how many bytes of code memory to leave unused after some code.
    pub gap_after: fn(&[u8]) -> usize,
    /// Is given the work of each compilation.
    pub around_compile: Option<Around>,
    pub stats: Stats,
    /// The code memory has run out, and nothing more is compiled.
    pub is_full: bool,
    /// Each region that was compiled since the engine last renewed its code, in order.
    pub log: Vec<Compilation>,
    /// The name of each region that could not be compiled, and why.
    pub failures: Vec<(String, CompileError)>,
}

impl Jit {
    pub fn new(backend: Box<dyn CodeGen>, settings: Settings) -> std::io::Result<Self> {
        Self::with_tiers(vec![backend], settings, Pipeline::default())
    }

    /// What stays hot in one back end's code is compiled again by the next.
    pub fn with_tiers(backends: Vec<Box<dyn CodeGen>>, settings: Settings, passes: Pipeline) -> std::io::Result<Self> {
        let may_replace = settings.has(Optimizations::ESCAPE_ANALYSIS | Optimizations::REGISTERS);
        let passes = match may_replace {
            true => passes,
            false if settings.optimizations.is_empty() => Pipeline::empty(),
            false => passes.without("escape"),
        };
        Ok(Self {
            passes: passes.into(),
            has_started: vec![false; backends.len()],
            backends,
            settings,
            memory: CodeMemory::new((settings.code_kilobytes as usize) << 10)?,
            exits: ExitTable::new(),
            regions: Vec::new(),
            promoted_instructions: 0,
            histories: FxHashMap::default(),
            recordings: Vec::new(),
            turns_left: Rc::default(),
            thread: CompilerThread::default(),
            loaded: SavedProfile::default(),
            checks: Box::default(),
            watchers: Vec::new(),
            gap_after: |_| 0,
            around_compile: None,
            stats: Stats::default(),
            is_full: false,
            log: Vec::new(),
            failures: Vec::new(),
        })
    }

    /// Makes the code from now on say where it is, which slows it a little.
    pub fn keep_evidence(&mut self, evidence: SharedEvidence) {
        self.exits.evidence = Some(evidence);
    }

    pub fn install(self, vm: &mut Vm) {
        let mut thresholds = Thresholds { counts_returns: self.settings.is_tracing(), ..self.settings.thresholds };
        if self.settings.eager {
            (thresholds.calls, thresholds.iterations) = (0, 0);
        }
        // The last calls before the threshold are recorded, so that a trace is compiled about when a function would be.
        if self.settings.is_tracing() {
            thresholds.calls -= thresholds.calls / 3;
        }
        crate::deopt::stress::seed(self.settings.guard_stress);
        vm.set_tier(Box::new(self), thresholds);
    }

    /// Takes the JIT back from a VM that has finished running.
    pub fn uninstall(vm: &mut Vm) -> Option<Box<Self>> {
        (vm.take_tier()? as Box<dyn std::any::Any>).downcast().ok()
    }

    /// Compiles a whole function that is not going to run.
    pub fn compile_unrun(&mut self, vm: &mut Vm, function: &'static Function) {
        vm.link(function);
        let region = Region::of_function(function, Start::Entry, false);
        if let Some(job) = self.begin(vm, region, 0, self.backends.len() - 1) {
            self.finish(vm, job);
        }
    }

    /// Nothing without [`Settings::counts_checks`].
    pub fn check_counts(&self) -> Option<CheckCounts> {
        self.settings.counts_checks.then(|| self.checks.counts())
    }

    /// Whether a back end may still be at work on another thread. Dropping the JIT waits for it.
    pub fn has_thread(&self) -> bool {
        self.thread.has_started()
    }

    /// Frees all the code, and forgets the functions that it was for.
    pub(crate) fn start_afresh(&mut self) {
        self.memory.clear();
        self.is_full = false;
        let evidence = self.exits.evidence.take();
        evidence.as_ref().inspect(|evidence| evidence.borrow_mut().guards.clear());
        self.exits = ExitTable::new();
        self.exits.evidence = evidence;
        self.regions.clear();
        self.promoted_instructions = 0;
        self.histories.clear();
        self.recordings.clear();
        self.log.clear();
    }
}
