//! The JIT's state, and the compilation of one region.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use jitlab_hir::Pipeline;
use jitlab_machine::{Code, CodeMemory, CompileError};
use jitlab_vm::instrument::around::{Around, within};
use jitlab_vm::tier::{Entry, Start, Thresholds};
use jitlab_vm::{Function, Vm};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::deopt::exit::ExitTable;
use crate::driver::policy::{Compiled, Counter, History, Recording};
use crate::evidence::SharedEvidence;
use crate::{CodeGen, Compilation, Optimizations, Region, Settings, Unit};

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
    /// All JIT work, except `backend_init_ns`.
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
    passes: Pipeline,
    memory: CodeMemory,
    pub(crate) exits: ExitTable,
    pub(crate) regions: Vec<Compiled>,
    /// In all the regions that a second tier has compiled.
    pub(crate) promoted_instructions: u64,
    pub(crate) histories: FxHashMap<(usize, Start), History>,
    pub(crate) recording: Option<Recording>,
    /// Under a time limit, runs down to the next visit of the last tier's code to the interpreter.
    pub(crate) turns_left: Rc<Cell<i64>>,
    are_backends_ready: bool,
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
            passes,
            backends,
            settings,
            memory: CodeMemory::new((settings.code_kilobytes as usize) << 10)?,
            exits: ExitTable::new(),
            regions: Vec::new(),
            promoted_instructions: 0,
            histories: FxHashMap::default(),
            recording: None,
            turns_left: Rc::default(),
            are_backends_ready: false,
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
        self.compile_region(vm, &Region::of_function(function, Start::Entry, false).into(), 0, self.backends.len() - 1);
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
        self.recording = None;
        self.log.clear();
    }

    pub(crate) fn compile_region(
        &mut self,
        vm: &mut Vm,
        region: &Rc<Region>,
        generation: u32,
        tier: usize,
    ) -> Option<Entry> {
        if self.regions.len() >= self.settings.max_regions as usize {
            return None;
        }
        if region.instructions().count() > self.settings.region_size as usize {
            self.stats.regions_too_large += 1;
            return None;
        }
        let around = self.around_compile.take();
        let code =
            vm.with_room_to_compile(|vm| within(around.as_ref(), || self.generate(vm, region, generation, tier)));
        self.around_compile = around;
        match code {
            // SAFETY: a back end's code is an `Entry`, as `CodeGen` requires.
            Ok(code) => Some(unsafe { std::mem::transmute::<*const u8, Entry>(code.entry) }),
            Err(CompileError::MemoryFull) => {
                self.is_full = true;
                None
            }
            Err(error) => {
                self.stats.regions_failed += 1;
                self.failures.push((region.name(), error));
                None
            }
        }
    }

    fn generate(&mut self, vm: &Vm, region: &Rc<Region>, generation: u32, tier: usize) -> Result<Code, CompileError> {
        for backend in self.backends.iter_mut().filter(|_| !self.are_backends_ready) {
            let started = Instant::now();
            backend.initialize();
            self.stats.backend_init_ns += started.elapsed().as_nanos() as u64;
        }
        self.are_backends_ready = true;
        let started = Instant::now();
        self.exits.current_region = self.regions.len();
        let (function, start, is_first_tier) = (region.function, region.start, tier + 1 < self.backends.len());
        let own_counter = is_first_tier.then(|| Counter::for_start(function, start));
        own_counter.as_ref().inspect(|counter| counter.set(self.settings.promotion_threshold.into()));
        // The code has the counter's address, and the JIT keeps the counter for as long as the code.
        let counter = own_counter.as_deref().or(vm.watches_time().then_some(&*self.turns_left)).map(Cell::as_ptr);
        self.regions.push(Compiled {
            function,
            start,
            generation,
            size: 0,
            counter: own_counter,
            counted_since: vm.request_number(),
            is_discarded: false,
        });
        let first_address = self.memory.next_address();
        let exits = RefCell::new(std::mem::take(&mut self.exits));
        let unit = Unit {
            region,
            vm,
            settings: &self.settings,
            passes: &self.passes,
            exits: &exits,
            counter,
            is_first_tier,
            hir: Default::default(),
            lir: Default::default(),
            inlined_instructions: Default::default(),
            lowering_time: Default::default(),
        };
        let code = self.backends[tier].compile(&unit, &mut self.memory);
        let backend_ns = (started.elapsed() - unit.lowering_time.get()).as_nanos() as u64;
        let instructions = region.instructions().count() + unit.inlined_instructions.get();
        drop(unit);
        self.exits = exits.into_inner();
        self.regions[self.exits.current_region].size = instructions as u32;
        self.promoted_instructions += if tier > 0 { instructions as u64 } else { 0 };
        let compile_ns = started.elapsed().as_nanos() as u64;
        self.stats.backend_ns += backend_ns;
        self.stats.compile_ns += compile_ns;
        if let Ok(code) = &code {
            self.stats.regions_compiled += 1;
            self.stats.second_tier_regions += u64::from(tier > 0);
            self.stats.ops_compiled += instructions as u64;
            self.stats.code_bytes += code.size as u64;
            self.log.push(Compilation {
                function: region.function,
                first: region.first(),
                addresses: first_address.min(code.entry as usize)..self.memory.next_address(),
                ops: instructions as u64,
                code_bytes: code.size as u64,
                compile_ns,
                backend_ns,
            });
        }
        code
    }
}
