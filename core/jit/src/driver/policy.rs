//! Decides what is compiled, and when code is thrown away.
//!
//! Every decision rests on counters and never on time, so all back ends get the same regions and runs repeat exactly.

use std::cell::Cell;
use std::rc::Rc;

use jitlab_bytecode::TypeSet;
use jitlab_hir::Resume;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::tier::{self, Departure, Entry, Start, Status, Step, Tier};
use jitlab_vm::{Function, Vm};

use crate::deopt::stress;
use crate::evidence::Recompilation;
use crate::region::trace::{Progress, Recorder, Trace};
use crate::{Jit, Region};

/// How often a trace is compiled again to take in its exits. After that an exit starts a region of its own.
const MAX_GROWTHS: u32 = 4;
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
/// A start is blacklisted when this many recordings from it have ended in an exception.
const MAX_ABORTS: u32 = 8;
/// How many hot places may ask to be recorded before the recording in their way is ended.
const PATIENCE: u32 = 1000;
/// Under a time limit, the calls and turns of loops from one look at it to the next.
const TURNS_BETWEEN_LOOKS: i64 = 10_000;

pub(crate) struct Compiled {
    pub function: &'static Function,
    pub start: Start,
    /// How many times this start had been compiled before.
    pub generation: u32,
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
    compilations: u32,
    tier: usize,
    /// How often its counter has run out.
    rounds: u32,
    is_blacklisted: bool,
    aborts: u32,
    /// For a handler, the exceptions that it has caught while it had no code.
    catches: u32,
    entry_types: Vec<TypeSet>,
    trace: Option<Trace>,
    /// The code of a side region. The VM keeps that of any other.
    entry: Option<Entry>,
}

pub(crate) struct Recording {
    recorder: Recorder,
    patience: u32,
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
    fn history(&mut self, function: &Function, start: Start) -> &mut History {
        self.histories.entry((function.address(), start)).or_default()
    }

    /// Records into the trace of this start, from a frame that is `depth` inlined calls inside it.
    ///
    /// # Safety
    /// The frame is running.
    unsafe fn begin_recording(
        &mut self,
        vm: &mut Vm,
        from: (&'static Function, Start),
        frame: *mut Frame,
        depth: usize,
    ) {
        let trace = self.history(from.0, from.1).trace.get_or_insert_with(|| Trace::new(from.0));
        // SAFETY: callers pass a running frame.
        let recorder = unsafe { Recorder::start(vm, trace, from.1, frame, depth) };
        self.stats.recordings += u64::from(recorder.is_some());
        self.recording = recorder.map(|recorder| Recording { recorder, patience: PATIENCE });
    }

    fn end_recording(&mut self, vm: &mut Vm) {
        self.recording = None;
        vm.record(std::ptr::null_mut());
    }

    /// One recording is made at a time. It may be waiting on a long call, so it must not hold others up for ever.
    fn is_busy_recording(&mut self, vm: &mut Vm) -> bool {
        match &mut self.recording {
            Some(Recording { patience: 0, .. }) => self.end_recording(vm),
            Some(recording) => recording.patience -= 1,
            None => {}
        }
        self.recording.is_some()
    }

    /// Nothing while a trace has yet to be recorded.
    ///
    /// # Safety
    /// The frame is about to run from `start`.
    unsafe fn choose_region(
        &mut self,
        vm: &mut Vm,
        function: &'static Function,
        start: Start,
        frame: *mut Frame,
    ) -> Option<Region> {
        let settings = self.settings;
        if !settings.is_tracing() {
            let has_profile = !settings.eager && self.history(function, start).compilations < settings.max_recompiles;
            return Some(Region::of_function(function, start, has_profile));
        }
        if self.is_busy_recording(vm) {
            return None;
        }
        let region = self.history(function, start).trace.as_ref().map(|trace| Region::of_trace(trace, start));
        if region.is_none() {
            // SAFETY: callers pass a frame that is about to run from the start.
            unsafe { self.begin_recording(vm, (function, start), frame, 0) };
        }
        region
    }

    /// Stops using a region whose exit is hot. The interpreter has been widening the profile, so the next guesses less.
    fn discard(&mut self, exit: usize) {
        let record = &self.exits.records[exit];
        // Several regions may hold the same wrong guess, and it counts against the instruction once.
        if !matches!(record.resume, Resume::Unreached | Resume::Entry | Resume::CountedOut) {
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

    fn discard_region(&mut self, region: usize) {
        let region = &mut self.regions[region];
        region.is_discarded = true;
        let (function, start) = (region.function, region.start);
        tier::discard(function, start);
        self.history(function, start).entry = None;
    }

    /// Whether the region's trace may still take in more paths.
    fn can_grow(&mut self, region: usize) -> bool {
        let Compiled { function, start, generation, .. } = self.regions[region];
        let limit = self.settings.trace_size as usize;
        generation < MAX_GROWTHS && self.history(function, start).trace.as_ref().is_some_and(|it| it.size() < limit)
    }

    /// The region that starts where another exits, once there is one.
    ///
    /// # Safety
    /// The frame is complete.
    unsafe fn side_region(&mut self, vm: &mut Vm, frame: *mut Frame) -> Option<Entry> {
        // SAFETY: callers pass a complete frame.
        unsafe {
            let (function, start) = ((*frame).function, Start::Side { pc: (*frame).pc_index() });
            let entry = self.history(function, start).entry.or_else(|| self.compile(vm, function, start, frame));
            self.history(function, start).entry = entry;
            entry
        }
    }

    /// The region's counter has run out.
    fn consider_promotion(&mut self, region: usize, request: u64) {
        let Compiled { function, start, counted_since, .. } = self.regions[region];
        self.regions[region].counted_since = request;
        let doublings =
            self.promoted_instructions.saturating_sub(FREE_PROMOTED_INSTRUCTIONS) / INSTRUCTIONS_PER_DOUBLING;
        let history = self.history(function, start);
        history.rounds += u32::from(request - counted_since <= MOST_REQUESTS_PER_ROUND);
        if history.rounds < 1 << doublings.min(MAX_DOUBLINGS) {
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
        let (index, resume, depth, taken) = (record.region as usize, record.resume, record.depth.into(), record.taken);
        let Compiled { function, start, generation, size, is_discarded, .. } = self.regions[index];
        let is_first_tier = self.regions[index].counter.is_some();
        if resume == Resume::CountedOut && !is_first_tier {
            self.turns_left.set(TURNS_BETWEEN_LOOKS);
            return None;
        }
        if resume == Resume::CountedOut && !is_discarded {
            self.consider_promotion(index, vm.request_number());
            return None;
        }
        // The exits must have cost a good part of what compiling again will. A first tier is chosen for being cheap.
        let (cost, doublings) =
            if is_first_tier { (1, generation) } else { (1 + size / INSTRUCTIONS_PER_THRESHOLD, 2 * generation) };
        let is_hot = taken > self.settings.exit_threshold.saturating_mul(cost << doublings.min(MAX_EXIT_DOUBLINGS));
        let is_new_path = self.settings.is_tracing() && matches!(resume, Resume::Unreached | Resume::Retry);
        let goes_aside =
            is_new_path && resume == Resume::Unreached && (is_hot && record.is_linked || !self.can_grow(index));
        // SAFETY: the frame has just been made complete.
        unsafe {
            if resume == Resume::Entry {
                self.history(function, start).see_entry(frame);
            }
            if goes_aside {
                self.exits.records[exit].is_linked = true;
                return if is_hot { self.side_region(vm, frame) } else { None };
            }
            // Recording keeps the path and all that it calls in the interpreter, so an exit does it ever more rarely.
            if is_new_path && taken.is_power_of_two() && self.recording.is_none() {
                self.begin_recording(vm, (function, start), frame, depth);
            }
        }
        if is_hot && !is_discarded && !self.is_full {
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
        // SAFETY: the caller's promise is the same.
        let mut region = unsafe { self.choose_region(vm, function, start, frame) }?;
        let history = self.history(function, start);
        // Any other start is entered too often for checking every variable to pay.
        if let Start::Midway { via, .. } = start
            && region.op(via).opcode.jumps()
        {
            // SAFETY: the frame is about to go on in this region.
            unsafe { history.see_entry(frame) };
            region.entry_types.clone_from(&history.entry_types);
        }
        let (generation, tier) = (history.compilations, history.tier);
        history.compilations += 1;
        let entry = self.compile_region(vm, &Rc::new(region), generation, tier);
        self.history(function, start).is_blacklisted = entry.is_none();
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
        unsafe {
            let history = self.history((*frame).function, Start::Side { pc: (*frame).pc_index() });
            if history.entry.is_some() {
                return history.entry;
            }
            history.catches = history.catches.saturating_add(1);
            if history.catches > threshold { self.side_region(vm, frame) } else { None }
        }
    }

    fn discard_all(&mut self) {
        (0..self.regions.len()).for_each(|region| self.discard_region(region));
    }

    fn forget_everything(&mut self) {
        self.start_afresh();
    }

    unsafe fn record(&mut self, vm: &mut Vm, frame: *mut Frame, step: Step) {
        let Some(Recording { recorder, .. }) = &mut self.recording else { return self.end_recording(vm) };
        let history = self.histories.entry((recorder.function.address(), recorder.start)).or_default();
        let trace = history.trace.get_or_insert_with(|| Trace::new(recorder.function));
        // SAFETY: the caller's promise is the same.
        let progress = unsafe { recorder.step(vm, trace, frame, step, &self.settings) };
        if progress == Progress::Aborted && history.compilations == 0 {
            (history.trace, history.aborts) = (None, history.aborts + 1);
            history.is_blacklisted = history.aborts >= MAX_ABORTS;
            self.stats.starts_blacklisted += u64::from(history.is_blacklisted);
        }
        if progress != Progress::Continues {
            self.end_recording(vm);
        }
    }
}
