//! Decides what is compiled, and when code is thrown away.
//!
//! Every decision rests on counters and never on time, so all back ends get the same regions and runs repeat exactly.

use std::collections::HashMap;
use std::time::Instant;

use jitlab_machine::{CodeMemory, CompileError};
use jitlab_vm::frame::Frame;
use jitlab_vm::tier::{self, Entry, Start, Status, Thresholds, Tier};
use jitlab_vm::{Function, Vm};

use crate::exit::{ExitTable, Resume};
use crate::{CodeGen, Region, Unit};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub thresholds: Thresholds,
    /// Compile every block of a function when it first runs, with no profile.
    pub eager: bool,
    /// How often an exit is taken before its region is compiled again.
    pub exit_threshold: u32,
    /// After this many compilations from one start, what has never run is compiled too.
    pub max_recompiles: u32,
    pub code_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            thresholds: Thresholds::default(),
            eager: false,
            exit_threshold: 10,
            max_recompiles: 8,
            code_bytes: 1 << 30,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Stats {
    pub regions_compiled: u64,
    pub regions_failed: u64,
    pub ops_compiled: u64,
    pub code_bytes: u64,
    pub side_exits: u64,
    pub compile_ns: u64,
    pub backend_ns: u64,
    pub backend_init_ns: u64,
}

struct Compiled {
    function: &'static Function,
    start: Start,
    /// How many times this start had been compiled before.
    generation: u32,
    is_discarded: bool,
}

pub struct Jit {
    backend: Box<dyn CodeGen>,
    settings: Settings,
    memory: CodeMemory,
    exits: ExitTable,
    regions: Vec<Compiled>,
    /// By function and start: how many times it has been compiled, or nothing once that has failed.
    generations: HashMap<(usize, Start), Option<u32>, rustc_hash::FxBuildHasher>,
    /// Told `true` before each compilation, and `false` after.
    pub on_compile: Box<dyn FnMut(bool)>,
    pub stats: Stats,
    /// The name of each region that could not be compiled, and why.
    pub failures: Vec<(String, CompileError)>,
}

impl Jit {
    pub fn new(backend: Box<dyn CodeGen>, settings: Settings) -> std::io::Result<Self> {
        Ok(Self {
            backend,
            settings,
            memory: CodeMemory::new(settings.code_bytes)?,
            exits: ExitTable::new(),
            regions: Vec::new(),
            generations: HashMap::default(),
            on_compile: Box::new(|_| {}),
            stats: Stats::default(),
            failures: Vec::new(),
        })
    }

    pub fn install(self, vm: &mut Vm) {
        let thresholds =
            if self.settings.eager { Thresholds { calls: 0, iterations: 0 } } else { self.settings.thresholds };
        vm.set_tier(Box::new(self), thresholds);
    }

    /// Takes the JIT back from a VM that has finished running.
    pub fn uninstall(vm: &mut Vm) -> Option<Box<Self>> {
        (vm.take_tier()? as Box<dyn std::any::Any>).downcast().ok()
    }

    /// Compiles a whole function that is not going to run.
    pub fn compile_unrun(&mut self, vm: &Vm, function: &'static Function) {
        self.compile_region(vm, &Region::new(function, Start::Entry, false), None, 0);
    }

    fn compile_region(
        &mut self,
        vm: &Vm,
        region: &Region,
        frame: Option<*mut Frame>,
        generation: u32,
    ) -> Option<Entry> {
        (self.on_compile)(true);
        if self.regions.is_empty() {
            let started = Instant::now();
            self.backend.initialize();
            self.stats.backend_init_ns = started.elapsed().as_nanos() as u64;
        }
        let started = Instant::now();
        self.exits.current_region = self.regions.len();
        self.regions.push(Compiled { function: region.function, start: region.start, generation, is_discarded: false });
        let unit = Unit {
            region,
            vm,
            frame,
            exits: (&mut self.exits).into(),
            lir: Default::default(),
            lowering_time: Default::default(),
        };
        let code = self.backend.compile(&unit, &mut self.memory);
        self.stats.backend_ns += (started.elapsed() - unit.lowering_time.get()).as_nanos() as u64;
        drop(unit);
        self.stats.compile_ns += started.elapsed().as_nanos() as u64;
        (self.on_compile)(false);
        match code {
            Ok(code) => {
                self.stats.regions_compiled += 1;
                self.stats.ops_compiled += region.instructions().count() as u64;
                self.stats.code_bytes += code.size as u64;
                // SAFETY: a back end's code is an `Entry`, as `CodeGen` requires.
                Some(unsafe { std::mem::transmute::<*const u8, Entry>(code.entry) })
            }
            Err(error) => {
                self.stats.regions_failed += 1;
                self.failures.push((region.name(), error));
                None
            }
        }
    }
}

impl Tier for Jit {
    fn compile(&mut self, vm: &mut Vm, function: &'static Function, start: Start, frame: *mut Frame) -> Option<Entry> {
        let key = (function.address(), start);
        let generation = (*self.generations.entry(key).or_insert(Some(0)))?;
        let has_profile = !self.settings.eager && generation < self.settings.max_recompiles;
        let entry = self.compile_region(vm, &Region::new(function, start, has_profile), Some(frame), generation);
        self.generations.insert(key, entry.map(|_| generation + 1));
        entry
    }

    unsafe fn leave(&mut self, exit: Status, frame: *mut Frame) -> Status {
        // SAFETY: the caller's promise is the same.
        let record = unsafe { self.exits.restore(exit, frame, |region| self.regions[region].function.linked().ops) };
        let (region, resume) = (&mut self.regions[record.region], record.snapshot.resume);
        if resume == Resume::Unwind {
            return Status::THREW;
        }
        self.stats.side_exits += 1;
        record.taken = record.taken.saturating_add(1);
        // The interpreter has been widening the profile at each exit, so the next compilation guesses less.
        if !region.is_discarded
            && record.taken > self.settings.exit_threshold.saturating_mul(1 << region.generation.min(4))
        {
            region.is_discarded = true;
            tier::discard(region.function, region.start);
            let failures = &region.function.linked().ops[record.snapshot.pc as usize].profile.failures;
            failures.set(failures.get().saturating_add((resume != Resume::Unreached).into()));
        }
        if resume == Resume::Settle { Status::SETTLE } else { Status::INTERPRET }
    }
}
