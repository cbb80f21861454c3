//! The compilation of one region, in two steps. It *begins* on the program's thread, where the profile can be read, and
//! is *finished* there too, by installing its code. Between the two the back end may work on the compiler thread.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use jitlab_machine::{Code, CompileError};
use jitlab_vm::Vm;
use jitlab_vm::instrument::around::within;
use jitlab_vm::tier::Entry;

use crate::driver::codegen::Stages;
use crate::driver::policy::{Compiled, Counter};
use crate::driver::thread::{Output, Task, Ticket};
use crate::{Compilation, CompileThread, Jit, Region, Unit};

const LEAST_PATIENCE: u32 = 256;
const MOST_PATIENCE: u32 = 16_384;

pub(crate) struct Job {
    region: Rc<Region>,
    /// Among the JIT's regions.
    pub index: usize,
    stages: Stages,
    ticket: Ticket,
    /// The time before the back end's.
    front_ns: u64,
    /// The calls and turns until its code is installed, or nothing if that is as soon as it is ready.
    turns_left: Option<u32>,
    /// The calls and turns that have run without it.
    turns_waited: u32,
}

impl Job {
    /// The calls and turns after which to ask again whether it is due. Asking leaves compiled code, so it is done ever
    /// more rarely.
    pub fn patience(&self) -> u32 {
        self.turns_left.unwrap_or(self.turns_waited.clamp(LEAST_PATIENCE, MOST_PATIENCE))
    }

    /// Whether its code is to be installed, now that so many more calls and turns have run without it.
    pub fn is_due_after(&mut self, turns: u32) -> bool {
        self.turns_waited = self.turns_waited.saturating_add(turns);
        let Some(left) = &mut self.turns_left else { return self.ticket.is_done() };
        *left = left.saturating_sub(turns);
        *left == 0
    }
}

impl Jit {
    /// Nothing if the region is to stay interpreted.
    pub(crate) fn begin(&mut self, vm: &mut Vm, region: Region, generation: u32, tier: usize) -> Option<Job> {
        if self.regions.len() >= self.settings.max_regions as usize {
            return None;
        }
        if region.instructions().count() > self.settings.region_size as usize {
            self.stats.regions_too_large += 1;
            return None;
        }
        Some(self.as_compilation(vm, |jit, vm| jit.generate(vm, Rc::new(region), generation, tier)))
    }

    /// Waits for the back end if need be. Nothing if the region is to stay interpreted.
    pub(crate) fn finish(&mut self, vm: &mut Vm, job: Job) -> Option<Entry> {
        let region = job.region.clone();
        match self.as_compilation(vm, |jit, vm| jit.install_code(vm, job)) {
            // SAFETY: that is the signature of a back end's code, and the memory lasts as long as the JIT.
            Ok(code) => return Some(unsafe { std::mem::transmute::<*const u8, Entry>(code.entry) }),
            Err(CompileError::MemoryFull) => self.is_full = true,
            Err(error) => {
                self.stats.regions_failed += 1;
                self.failures.push((region.name(), error));
            }
        }
        None
    }

    /// Runs work where whoever measures compilation can see it.
    fn as_compilation<R>(&mut self, vm: &mut Vm, work: impl FnOnce(&mut Self, &Vm) -> R) -> R {
        let around = self.around_compile.take();
        let result = vm.with_room_to_compile(|vm| within(around.as_ref(), || work(self, vm)));
        self.around_compile = around;
        result
    }

    fn generate(&mut self, vm: &Vm, region: Rc<Region>, generation: u32, tier: usize) -> Job {
        let twin = self.backends[tier].for_thread().filter(|_| self.settings.compile_thread != CompileThread::Off);
        let turns_left = match self.settings.compile_thread {
            CompileThread::On if twin.is_some() => None,
            CompileThread::Lockstep if twin.is_some() => Some(self.settings.lockstep_turns),
            _ => Some(0),
        };
        let twin = twin.filter(|_| turns_left.is_none() || !self.settings.is_counted);
        if twin.is_none() && !std::mem::replace(&mut self.has_started[tier], true) {
            let started = Instant::now();
            self.backends[tier].initialize();
            self.stats.backend_init_ns += started.elapsed().as_nanos() as u64;
        }

        let started = Instant::now();
        let index = self.add_region(vm, &region, generation, tier);
        let (ticket, stages) = self.with_unit(vm, &region, index, Stages::default(), |jit, unit| match twin {
            Some(new_backend) => {
                let lir = Arc::downgrade(unit.shared_lir());
                jit.thread.submit(Task { tier, new_backend, lir, reach: unit.reach() })
            }
            None => {
                let mut output = Output::timed(|| jit.backends[tier].compile(unit));
                output.backend_ns -= unit.stages.lowering_time.get().as_nanos() as u64;
                Ticket::Done(output)
            }
        });
        let size = region.instructions().count() + stages.inlined_instructions.get();
        self.regions[index].size = size as u32;
        self.promoted_instructions += if tier > 0 { size as u64 } else { 0 };
        let backend_ns = if let Ticket::Done(output) = &ticket { output.backend_ns } else { 0 };
        let front_ns = started.elapsed().as_nanos() as u64 - backend_ns;
        Job { region, index, stages, ticket, front_ns, turns_left, turns_waited: 0 }
    }

    /// Gives its index.
    fn add_region(&mut self, vm: &Vm, region: &Region, generation: u32, tier: usize) -> usize {
        let (function, start) = (region.function, region.start);
        self.regions.push(Compiled {
            function,
            start,
            generation,
            tier,
            size: 0,
            counter: (tier + 1 < self.backends.len()).then(|| Counter::for_start(function, start)),
            counted_since: vm.request_number(),
            is_discarded: false,
        });
        self.regions.len() - 1
    }

    /// Lends the region as a back end or a watcher sees it, and gives back what has been made of it.
    fn with_unit<R>(
        &mut self,
        vm: &Vm,
        region: &Rc<Region>,
        index: usize,
        stages: Stages,
        work: impl FnOnce(&mut Self, &Unit) -> R,
    ) -> (R, Stages) {
        self.exits.current_region = index;
        let own_counter = self.regions[index].counter.as_deref();
        // The code has the counter's address, and the JIT keeps the counter for as long as the code.
        let counter = own_counter.or(vm.watches_time().then_some(&*self.turns_left)).map(Cell::as_ptr);
        let (settings, passes) = (self.settings, self.passes.clone());
        let exits = RefCell::new(std::mem::take(&mut self.exits));
        let unit = Unit {
            region,
            vm,
            settings: &settings,
            passes: &passes,
            exits: &exits,
            counter,
            is_first_tier: own_counter.is_some(),
            reach: self.memory.reach(),
            checks: settings.counts_checks.then(|| self.checks.addresses()),
            stages,
        };
        let result = work(self, &unit);
        let stages = unit.stages;
        self.exits = exits.into_inner();
        (result, stages)
    }

    fn install_code(&mut self, vm: &Vm, job: Job) -> Result<Code, CompileError> {
        let Job { region, index, stages, ticket, front_ns, .. } = job;
        let Output { code, backend_ns, init_ns } = ticket.wait();
        let started = Instant::now();
        let code = code.and_then(|code| self.memory.install(code));
        // To link its code is part of a back end's work.
        let backend_ns = backend_ns + started.elapsed().as_nanos() as u64;
        let compile_ns = front_ns + backend_ns;
        self.stats.backend_init_ns += init_ns;
        self.stats.backend_ns += backend_ns;
        self.stats.compile_ns += compile_ns;
        let code = code?;

        let Compiled { tier, size, ref counter, .. } = self.regions[index];
        counter.as_ref().inspect(|counter| counter.set(self.settings.promotion_threshold.into()));
        self.stats.regions_compiled += 1;
        self.stats.second_tier_regions += u64::from(tier > 0);
        self.stats.ops_compiled += u64::from(size);
        self.stats.code_bytes += code.size as u64;
        self.log.push(Compilation {
            function: region.function,
            first: region.first(),
            addresses: code.entry as usize..self.memory.next_address(),
            ops: size.into(),
            code_bytes: code.size as u64,
            compile_ns,
            backend_ns,
        });
        if !self.watchers.is_empty() {
            self.with_unit(vm, &region, index, stages, |jit, unit| jit.show_to_watchers(unit, tier, code)).0?;
        }
        Ok(code)
    }

    fn show_to_watchers(&mut self, unit: &Unit, tier: usize, code: Code) -> Result<(), CompileError> {
        let code = self.memory.bytes_from(code.entry);
        for watcher in &mut self.watchers {
            watcher(crate::Compiled { unit, backend: &mut *self.backends[tier], code });
        }
        let gap = (self.gap_after)(code);
        if gap > 0 {
            self.memory.allocate(gap, 1)?;
            self.memory.seal();
        }
        Ok(())
    }
}
