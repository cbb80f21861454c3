//! Decides what is compiled, and when code is thrown away.
//!
//! Every decision rests on counters and never on time, so all back ends get the same regions and runs repeat exactly.

use std::time::Instant;

use jitlab_bytecode::{Opcode, TypeSet};
use jitlab_machine::{CodeMemory, CompileError};
use jitlab_vm::frame::Frame;
use jitlab_vm::tier::{self, Entry, Start, Status, Thresholds, Tier};
use jitlab_vm::{Function, Vm};
use rustc_hash::FxHashMap;

use crate::exit::{ExitTable, Resume};
use crate::{CodeGen, Compilation, Region, Unit};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub thresholds: Thresholds,
    /// Compile every block of a function when it first runs, with no profile.
    pub eager: bool,
    /// How often an exit is taken before its region is compiled again.
    pub exit_threshold: u32,
    /// After this many compilations from one start, what has never run is compiled too.
    pub max_recompiles: u32,
    /// The most instructions in a function that is inlined. Zero turns inlining off.
    pub inline_size: u32,
    pub code_bytes: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            thresholds: Thresholds::default(),
            eager: false,
            exit_threshold: 10,
            max_recompiles: 8,
            inline_size: 48,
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

/// What is known of one start of one function.
#[derive(Default)]
struct History {
    compilations: u32,
    has_failed: bool,
    entry_types: Vec<TypeSet>,
}

impl History {
    /// # Safety
    /// The frame is complete.
    unsafe fn see_entry(&mut self, frame: *mut Frame) {
        // SAFETY: as the caller promises.
        unsafe {
            self.entry_types.resize((*frame).function.variable_count as usize, TypeSet::empty());
            for (index, types) in self.entry_types.iter_mut().enumerate() {
                *types |= TypeSet::from_bits_retain((*Frame::variable(frame, index as u32)).tag().bit());
            }
        }
    }
}

pub struct Jit {
    backend: Box<dyn CodeGen>,
    settings: Settings,
    memory: CodeMemory,
    exits: ExitTable,
    regions: Vec<Compiled>,
    histories: FxHashMap<(usize, Start), History>,
    /// Told `true` before each compilation, and `false` after.
    pub on_compile: Box<dyn FnMut(bool)>,
    pub stats: Stats,
    /// Each region that was compiled, in order.
    pub log: Vec<Compilation>,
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
            histories: FxHashMap::default(),
            on_compile: Box::new(|_| {}),
            stats: Stats::default(),
            log: Vec::new(),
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
        self.compile_region(vm, &Region::new(function, Start::Entry, false), 0);
    }

    fn compile_region(&mut self, vm: &Vm, region: &Region, generation: u32) -> Option<Entry> {
        (self.on_compile)(true);
        if self.regions.is_empty() {
            let started = Instant::now();
            self.backend.initialize();
            self.stats.backend_init_ns = started.elapsed().as_nanos() as u64;
        }
        let started = Instant::now();
        self.exits.current_region = self.regions.len();
        self.regions.push(Compiled { function: region.function, start: region.start, generation, is_discarded: false });
        let first_address = self.memory.next_address();
        let unit = Unit {
            region,
            vm,
            settings: &self.settings,
            exits: (&mut self.exits).into(),
            lir: Default::default(),
            inlined_instructions: Default::default(),
            lowering_time: Default::default(),
        };
        let code = self.backend.compile(&unit, &mut self.memory);
        let backend_ns = (started.elapsed() - unit.lowering_time.get()).as_nanos() as u64;
        let instructions = region.instructions().count() + unit.inlined_instructions.get();
        drop(unit);
        let compile_ns = started.elapsed().as_nanos() as u64;
        self.stats.backend_ns += backend_ns;
        self.stats.compile_ns += compile_ns;
        if let Ok(code) = &code {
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
        (self.on_compile)(false);
        match code {
            Ok(code) => {
                self.stats.regions_compiled += 1;
                self.stats.ops_compiled += instructions as u64;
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
    unsafe fn compile(
        &mut self,
        vm: &mut Vm,
        function: &'static Function,
        start: Start,
        frame: *mut Frame,
    ) -> Option<Entry> {
        let history = self.histories.entry((function.address(), start)).or_default();
        if history.has_failed {
            return None;
        }
        let generation = history.compilations;
        history.compilations += 1;
        let mut region =
            Region::new(function, start, !self.settings.eager && generation < self.settings.max_recompiles);
        // A generator is entered too often for checking every variable to pay.
        if let Start::Midway { via, .. } = start
            && !matches!(region.op(via).opcode, Opcode::Yield | Opcode::YieldFrom | Opcode::StartGenerator)
        {
            // SAFETY: the frame is about to go on in this region.
            unsafe { history.see_entry(frame) };
            region.entry_types.clone_from(&history.entry_types);
        }
        let entry = self.compile_region(vm, &region, generation);
        self.histories.entry((function.address(), start)).or_default().has_failed = entry.is_none();
        entry
    }

    unsafe fn leave(&mut self, exit: Status, frame: *mut Frame) -> (*mut Frame, Status) {
        // SAFETY: the caller's promise is the same.
        let (frame, record) = unsafe { self.exits.restore(exit, frame) };
        let (region, resume) = (&mut self.regions[record.region], record.snapshot.resume);
        let status = match resume {
            Resume::Unwind => return (frame, Status::THREW),
            Resume::Settle => Status::SETTLE,
            Resume::SettleJump => Status::SETTLE_JUMP,
            Resume::Retry | Resume::Unreached | Resume::Entry => Status::INTERPRET,
        };
        self.stats.side_exits += 1;
        if resume == Resume::Entry {
            // SAFETY: the frame has just been made complete.
            unsafe { self.histories.entry((region.function.address(), region.start)).or_default().see_entry(frame) };
        }
        // Leaving to run the collector shows nothing wrong with the code.
        if status == Status::INTERPRET || !jitlab_runtime::collector::is_due() {
            record.taken = record.taken.saturating_add(1);
        }
        // The interpreter has been widening the profile at each exit, so the next compilation guesses less.
        if !region.is_discarded
            && record.taken > self.settings.exit_threshold.saturating_mul(1 << region.generation.min(4))
        {
            region.is_discarded = true;
            tier::discard(region.function, region.start);
            // Several regions may hold the same wrong guess, and it counts against the instruction once.
            if !matches!(resume, Resume::Unreached | Resume::Entry) {
                let failures = &record.snapshot.op.profile.failures;
                failures.set(failures.get().max(record.earlier_failures.saturating_add(1)));
            }
        }
        (frame, status)
    }
}
