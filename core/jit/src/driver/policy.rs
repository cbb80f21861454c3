//! Decides what is compiled, and when code is thrown away.
//!
//! Every decision rests on counters and never on time, so all back ends get the same regions and runs repeat exactly.
//! Only `compile-thread=on` gives that up.

use std::cell::Cell;
use std::rc::Rc;

use jitlab_bytecode::TypeSet;
use jitlab_hir::Resume;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::tier::{self, Departure, Entry, Start, Status, Step, Tier};
use jitlab_vm::{Function, Vm};

use crate::deopt::stress;
use crate::driver::job::Job;
use crate::driver::saved::{Advice, Hint};
use crate::driver::tracing::Tree;
use crate::evidence::Recompilation;
use crate::{CompileThread, Jit, Region};

/// How often the threshold of a region's exits doubles, as it is compiled again and again.
const MAX_EXIT_DOUBLINGS: u32 = 4;
/// An exit must be taken `exit-threshold` times more for each so many instructions of its region.
const INSTRUCTIONS_PER_THRESHOLD: u32 = 16;
/// The last tier takes this many instructions at `promotion-threshold`.
const FREE_PROMOTED_INSTRUCTIONS: u64 = 6000;
/// After that the threshold doubles with each so many more. What takes long to reach it has little to gain, and
/// compiling it would make the process grow for as long as it runs.
const INSTRUCTIONS_PER_DOUBLING: u64 = 2000;
const MAX_DOUBLINGS: u64 = 6;
/// Code that takes more requests than this to reach `promotion-threshold` is not promoted. Its time goes on cache
/// misses, which no better code avoids.
const MOST_REQUESTS_PER_ROUND: u64 = 16;

/// Under a time limit, the calls and turns of loops from one look at it to the next.
const TURNS_BETWEEN_LOOKS: i64 = 10_000;

pub(crate) struct Compiled {
    pub function: &'static Function,
    pub start: Start,
    /// How many times this start had been compiled before.
    pub generation: u32,
    /// The index of its back end.
    pub tier: usize,
    /// In instructions, with those that it inlines.
    pub size: u32,
    /// In a first tier, the calls and turns that are left until it is next considered for promotion.
    pub counter: Option<Counter>,
    /// The request in which that counter was last filled.
    pub counted_since: u64,
    pub is_discarded: bool,
}

pub(crate) enum Counter {
    /// The code of an entry counts in its function, so that a call touches no more memory.
    InFunction(&'static Function),
    Own(Rc<Cell<i64>>),
}

impl Counter {
    pub fn for_start(function: &'static Function, start: Start) -> Self {
        if start == Start::Entry { Self::InFunction(function) } else { Self::Own(Rc::default()) }
    }
}

impl std::ops::Deref for Counter {
    type Target = Cell<i64>;

    fn deref(&self) -> &Cell<i64> {
        match self {
            Self::InFunction(function) => &function.countdown,
            Self::Own(counter) => counter,
        }
    }
}

/// What is known of one start of one function.
#[derive(Default)]
pub(crate) struct History {
    pub compilations: u32,
    tier: usize,
    /// How often its counter has run out.
    rounds: u32,
    pub is_blacklisted: bool,
    pub aborts: u32,
    /// For a side region, how often its start has been reached while it had no code.
    visits: u32,
    entry_types: Vec<TypeSet>,
    pub tree: Option<Tree>,
    pub hint: Option<Hint>,
    /// The compilation that is under way.
    job: Option<Box<Job>>,
    /// The first tier's latest region, by its index, and its code. It runs while there is a job.
    stand_in: Option<(usize, Entry)>,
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

impl Jit {
    pub(crate) fn history(&mut self, function: &Function, start: Start) -> &mut History {
        self.histories.entry((function.address(), start)).or_default()
    }

    /// Starts to compile, unless more is to be seen first.
    ///
    /// # Safety
    /// The frame is about to run from `start`.
    unsafe fn start_job(&mut self, vm: &mut Vm, function: &'static Function, start: Start, frame: *mut Frame) {
        let history = self.history(function, start);
        if history.compilations == 0 && history.tier == 0 && history.tree.is_none() {
            match self.advice(function, start, vm.request_number()) {
                Advice::Wait => return,
                Advice::Compile => {}
                Advice::CompileAtTier(tier) => self.history(function, start).tier = tier,
            }
        }
        let settings = self.settings;
        let mut region = if settings.is_tracing() {
            // SAFETY: as the caller promises.
            let Some(region) = (unsafe { self.traced_region(vm, function, start, frame) }) else { return };
            region
        } else {
            let has_profile = !settings.eager && self.history(function, start).compilations < settings.max_recompiles;
            Region::of_function(function, start, has_profile)
        };
        let history = self.history(function, start);
        // Any other start is entered too often for checking every variable to pay.
        if region.starts_in_loop() {
            // SAFETY: at such a start the frame is complete.
            unsafe { history.see_entry(frame) };
            region.entry_types.clone_from(&history.entry_types);
        }
        let (generation, tier) = (history.compilations, history.tier);
        history.compilations += 1;
        let job = self.begin(vm, region, generation, tier);
        let history = self.history(function, start);
        history.is_blacklisted = job.is_none();
        history.job = job.map(Box::new);
    }

    /// The first tier's code, if there is any, until it is time to look at the job again.
    fn stand_in(&mut self, function: &Function, start: Start) -> Option<Entry> {
        let history = self.history(function, start);
        let ((index, entry), patience) = (history.stand_in?, history.job.as_ref()?.patience());
        let region = &mut self.regions[index];
        region.is_discarded = false;
        region.counter.as_ref()?.set(patience.into());
        Some(entry)
    }

    /// Stops using a region whose exit is hot. The interpreter has been widening the profile, so the next guesses less.
    fn discard(&mut self, exit: usize) {
        let record = &self.exits.records[exit];
        // Several regions may hold the same wrong guess, and it counts against the instruction once.
        if !matches!(record.resume, Resume::Unreached | Resume::Entry | Resume::CountedOut) && !record.is_explained {
            let failures = &record.op.profile.failures;
            failures.set(failures.get().max(record.earlier_failures.saturating_add(1)));
        }
        if let Some(evidence) = &self.exits.evidence {
            let region = self.regions[record.region as usize].function;
            let recompilation = Recompilation { region, at: self.exits.instruction_of(exit), resume: record.resume };
            evidence.borrow_mut().recompilations.push(recompilation);
        }
        self.discard_region(record.region as usize);
    }

    pub(crate) fn discard_region(&mut self, region: usize) {
        let region = &mut self.regions[region];
        region.is_discarded = true;
        let (function, start) = (region.function, region.start);
        tier::discard(function, start);
        if let Start::Side { pc } = start {
            self.exits.links.cell(function, pc).set(None);
        }
    }

    /// The region that starts where the frame is, once that place has been reached more than `threshold` times.
    ///
    /// # Safety
    /// The frame is complete.
    pub(crate) unsafe fn side_region(&mut self, vm: &mut Vm, frame: *mut Frame, threshold: u32) -> Option<Entry> {
        // SAFETY: as the caller promises.
        let (function, pc) = unsafe { ((*frame).function, (*frame).pc_index()) };
        if let Some(entry) = self.exits.links.code_at(function, pc) {
            return Some(entry);
        }
        let history = self.history(function, Start::Side { pc });
        history.visits = history.visits.saturating_add(1);
        if history.visits <= threshold {
            return None;
        }
        // SAFETY: as the caller promises.
        let entry = unsafe { self.compile(vm, function, Start::Side { pc }, frame) };
        self.exits.links.cell(function, pc).set(entry);
        entry
    }

    /// The counter of a region that stands in for a job has run out.
    fn poll(&mut self, region: usize) {
        let Compiled { function, start, .. } = self.regions[region];
        let job = self.history(function, start).job.as_mut();
        if job.is_none_or(|job| job.is_due_after(job.patience())) {
            self.discard_region(region);
        } else {
            self.stand_in(function, start);
        }
    }

    /// The region's counter has run out.
    fn consider_promotion(&mut self, region: usize, request: u64) {
        let Compiled { function, start, counted_since, .. } = self.regions[region];
        self.regions[region].counted_since = request;
        let doublings =
            self.promoted_instructions.saturating_sub(FREE_PROMOTED_INSTRUCTIONS) / INSTRUCTIONS_PER_DOUBLING;
        // Building a region costs the program time now, and its profile would go stale in the queue.
        let is_behind = self.settings.compile_thread == CompileThread::On && self.thread.is_busy();
        let history = self.history(function, start);
        history.rounds += u32::from(request - counted_since <= MOST_REQUESTS_PER_ROUND);
        let was_promoted_before = history.hint.is_some_and(|hint| hint.tier > 0);
        let is_hot = history.rounds >= 1 << doublings.min(MAX_DOUBLINGS) || was_promoted_before;
        if !is_hot || is_behind {
            self.regions[region]
                .counter
                .as_ref()
                .inspect(|counter| counter.set(self.settings.promotion_threshold.into()));
        } else {
            (history.tier, history.compilations) = (history.tier + 1, 0);
            self.discard_region(region);
        }
    }

    /// Counts an exit, and does what that calls for.
    ///
    /// # Safety
    /// The frame is the exit's innermost one, and has just been made complete.
    unsafe fn count_exit(&mut self, vm: &mut Vm, exit: usize, frame: *mut Frame) -> Option<Entry> {
        let record = &mut self.exits.records[exit];
        record.taken = record.taken.saturating_add(1);
        let (index, resume, taken) = (record.region as usize, record.resume, record.taken);
        let Compiled { function, start, generation, tier, size, is_discarded, .. } = self.regions[index];
        let is_first_tier = self.regions[index].counter.is_some();
        if resume == Resume::CountedOut && !is_first_tier {
            self.turns_left.set(TURNS_BETWEEN_LOOKS);
            return None;
        }
        if resume == Resume::CountedOut && !is_discarded {
            if self.history(function, start).tier > tier {
                self.poll(index);
            } else {
                self.consider_promotion(index, vm.request_number());
            }
            return None;
        }
        // The exits must have cost a good part of what compiling again will. A first tier is chosen for being cheap.
        let (cost, doublings) =
            if is_first_tier { (1, generation) } else { (1 + size / INSTRUCTIONS_PER_THRESHOLD, 2 * generation) };
        let is_hot = taken > self.settings.exit_threshold.saturating_mul(cost << doublings.min(MAX_EXIT_DOUBLINGS));
        // SAFETY: as the caller promises.
        unsafe {
            if resume == Resume::Entry {
                self.history(function, start).see_entry(frame);
            }
            if self.goes_aside(exit) {
                return self.take_side_exit(vm, exit, frame);
            }
            self.record_from(vm, exit, frame);
        }
        let stands_in = self.history(function, start).tier > tier;
        if is_hot && !is_discarded && !stands_in && !self.is_full {
            self.discard(exit);
        }
        None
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
        if self.is_full || self.history(function, start).is_blacklisted {
            return None;
        }
        if self.history(function, start).job.is_none() {
            // SAFETY: as the caller promises.
            unsafe { self.start_job(vm, function, start, frame) };
        }
        let Some(job) = self.history(function, start).job.take_if(|job| job.is_due_after(1)) else {
            return self.stand_in(function, start);
        };
        let index = job.index;
        let entry = self.finish(vm, *job);
        let is_first_tier = self.regions[index].counter.is_some();
        let history = self.history(function, start);
        history.is_blacklisted = entry.is_none();
        if is_first_tier {
            history.stand_in = entry.map(|entry| (index, entry));
        }
        entry
    }

    unsafe fn leave(&mut self, vm: &mut Vm, exit: Status, frame: *mut Frame) -> Departure {
        let exit = (exit.0 - u64::from(Status::FIRST_EXIT)) as usize;
        // SAFETY: the caller's promise is the same.
        let frame = unsafe { self.exits.restore(exit, frame) };
        self.exits.records[exit].total += 1;
        let status = match self.exits.records[exit].resume {
            Resume::Unwind => return Departure { frame, status: Status::THREW, linked: None },
            Resume::Settle => Status::SETTLE,
            Resume::SettleJump => Status::SETTLE_JUMP,
            Resume::Retry | Resume::Unreached | Resume::Entry | Resume::CountedOut => Status::INTERPRET,
        };
        self.stats.side_exits += 1;
        let region = &self.regions[self.exits.records[exit].region as usize];
        self.stats.second_tier_exits += u64::from(self.backends.len() > 1 && region.counter.is_none());
        // Leaving to run the collector shows nothing wrong with the code. Nor does what each request must do once.
        let is_innocent = stress::take_forced()
            || match self.exits.records[exit].resume {
                Resume::Settle | Resume::SettleJump => jitlab_runtime::memory::collector::is_due(),
                // SAFETY: the frame has just been made complete.
                Resume::Retry => unsafe { vm.is_unprepared_for(frame) },
                _ => false,
            };
        // SAFETY: the frame has just been made complete.
        let linked = if is_innocent { None } else { unsafe { self.count_exit(vm, exit, frame) } };
        Departure { frame, status, linked }
    }

    unsafe fn enter_handler(&mut self, vm: &mut Vm, frame: *mut Frame) -> Option<Entry> {
        let threshold = if self.settings.eager { 0 } else { self.settings.thresholds.calls };
        // SAFETY: as the caller promises.
        unsafe { self.side_region(vm, frame, threshold) }
    }

    fn discard_all(&mut self) {
        (0..self.regions.len()).for_each(|region| self.discard_region(region));
        for history in self.histories.values_mut() {
            (history.job, history.stand_in) = (None, None);
        }
    }

    fn forget_everything(&mut self) {
        self.start_afresh();
    }

    unsafe fn record(&mut self, vm: &mut Vm, frame: *mut Frame, step: Step) {
        // SAFETY: as the caller promises.
        unsafe { self.record_step(vm, frame, step) };
    }

    fn note_linked(&mut self, vm: &mut Vm, function: &'static Function) {
        self.recall(function, vm.request_number());
    }
}
