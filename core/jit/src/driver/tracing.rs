//! The part of the policy that only tracing has: when a path is recorded, and when an exit starts a trace of its own.

use jitlab_hir::Resume;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::tier::{Entry, Start, Step};
use jitlab_vm::{Function, Vm};

use crate::driver::policy::Compiled;
use crate::region::trace::{Progress, Recorder, Trace};
use crate::{Jit, Region};

/// How often a trace is compiled again to take in its exits. After that an exit starts a region of its own.
const MAX_GROWTHS: u32 = 4;
/// A start is blacklisted when its first so many recordings have all ended in an exception.
const MAX_ABORTS: u32 = 8;
/// How many recordings may be under way, each waiting on a call in which the next is made.
const MAX_NESTING: usize = 32;
/// A new trace is compiled once this many recordings in a row have found nothing new. Recording costs far less than
/// compiling again. A low `call-threshold` asks for haste, and gets fewer.
const QUIET_RECORDINGS: u32 = 8;
const MOST_FIRST_RECORDINGS: u32 = 64;
/// A region is compiled again, to go straight to its side regions, once an exit has gone to one so often for each of
/// its instructions. Decoding the snapshots has then cost about as much as that will.
const SNAPSHOTS_PER_INSTRUCTION: u32 = 64;

/// All that has been recorded from one start.
pub(crate) struct Tree {
    trace: Trace,
    /// In instructions.
    size: usize,
    /// Those that have ended.
    recordings: u32,
    /// The number of the last recording that found something new.
    last_fruitful: u32,
    /// How many recordings in a row must find nothing new.
    quiet_needed: u32,
    /// Whether any recording has begun.
    has_begun: bool,
}

pub(crate) struct Recording {
    recorder: Recorder,
    /// The exit from which it started, if any.
    exit: Option<usize>,
    /// The frame that it follows, while it waits for a later recording to end.
    frame: *mut Frame,
}

impl Tree {
    fn new(function: &'static Function, quiet_needed: u32) -> Self {
        Self { trace: Trace::new(function), size: 0, recordings: 0, last_fruitful: 0, quiet_needed, has_begun: false }
    }

    /// For the function's entry. One recording from there would end in the first long loop, and find no more than the
    /// way to it.
    fn for_entry(&self) -> Self {
        Self { trace: self.trace.clone(), size: self.size, ..Self::new(self.trace.function, 0) }
    }

    fn has_settled(&self) -> bool {
        self.recordings > (self.last_fruitful + self.quiet_needed).min(MOST_FIRST_RECORDINGS)
    }
}

impl Jit {
    /// Records into the trace of this start, from the start itself or from one of its region's exits.
    ///
    /// # Safety
    /// The frame is running, and is the exit's innermost one.
    unsafe fn begin_recording(
        &mut self,
        vm: &mut Vm,
        (function, start): (&'static Function, Start),
        frame: *mut Frame,
        exit: Option<usize>,
    ) {
        self.make_room_to_record(vm, frame);
        let depth = exit.map_or(0, |exit| self.exits.records[exit].depth.into());
        let quiet_needed = QUIET_RECORDINGS.min(self.settings.thresholds.calls / 4);
        let tree = self.history(function, start).tree.get_or_insert_with(|| Tree::new(function, quiet_needed));

        tree.has_begun = true;
        // SAFETY: as the caller promises.
        let recorder = unsafe { Recorder::start(vm, &tree.trace, start, frame, depth) };
        self.stats.recordings += u64::from(recorder.is_some());
        self.recordings.extend(recorder.map(|recorder| Recording { recorder, exit, frame }));
    }

    /// The one that was waiting for it goes on.
    fn end_recording(&mut self, vm: &mut Vm) {
        if let Some(Recording { recorder, .. }) = self.recordings.pop()
            && let Some(tree) = &mut self.history(recorder.function, recorder.start).tree
        {
            tree.recordings = tree.recordings.saturating_add(1);
        }
        vm.record(self.recordings.last().map_or(std::ptr::null_mut(), |recording| recording.frame));
    }

    /// The recordings that are under way in the callers of `frame` wait, and any other ends.
    fn make_room_to_record(&mut self, vm: &mut Vm, frame: *mut Frame) {
        if let Some(recording) = self.recordings.last_mut() {
            recording.frame = vm.recorded_frame();
        }
        // A frame may have ended unseen, in compiled code or with its request. Callers lie below their callees.
        let has_ended = |recording: &Recording| recording.frame.is_null() || recording.frame >= frame;
        while self.recordings.last().is_some_and(has_ended) || self.recordings.len() == MAX_NESTING {
            self.end_recording(vm);
        }
    }

    /// Nothing while more is to be recorded.
    ///
    /// # Safety
    /// The frame is about to run from `start`.
    pub(crate) unsafe fn traced_region(
        &mut self,
        vm: &mut Vm,
        function: &'static Function,
        start: Start,
        frame: *mut Frame,
    ) -> Option<Region> {
        let max_recompiles = self.settings.max_recompiles;
        let history = self.history(function, start);
        let keeps_observations = history.compilations < max_recompiles;
        if let Some(tree) = history.tree.as_ref().filter(|tree| tree.has_settled() || history.compilations > 0) {
            let region = Region::of_trace(&tree.trace, start, keeps_observations);
            let inherited = region.starts_in_loop().then(|| tree.for_entry());
            inherited.into_iter().for_each(|tree| self.offer_to_entry(function, tree));
            return Some(region);
        }
        // SAFETY: as the caller promises.
        unsafe { self.begin_recording(vm, (function, start), frame, None) };
        None
    }

    /// The entry takes the tree unless it has begun to record into one.
    fn offer_to_entry(&mut self, function: &Function, tree: Tree) {
        let entry = &mut self.history(function, Start::Entry).tree;
        if entry.as_ref().is_none_or(|own| !own.has_begun) {
            *entry = Some(tree);
        }
    }

    /// Whether an exit is to lead to a region of its own, since its trace may take in no more.
    pub(crate) fn goes_aside(&mut self, exit: usize) -> bool {
        let record = &self.exits.records[exit];
        if !self.settings.is_tracing() || record.resume != Resume::Unreached {
            return false;
        }
        let Compiled { function, start, generation, .. } = self.regions[record.region as usize];
        let limit = self.settings.trace_size as usize;
        let tree = self.history(function, start).tree.as_ref();
        generation >= MAX_GROWTHS || tree.is_none_or(|tree| tree.size >= limit)
    }

    /// The side region of an exit that goes aside, once there is one.
    ///
    /// # Safety
    /// The frame is the exit's innermost one, and is complete.
    pub(crate) unsafe fn take_side_exit(&mut self, vm: &mut Vm, exit: usize, frame: *mut Frame) -> Option<Entry> {
        // SAFETY: as the caller promises.
        let entry = unsafe { self.side_region(vm, frame, self.settings.thresholds.calls) }?;
        let record = &mut self.exits.records[exit];
        record.linked = record.linked.saturating_add(1);
        let (index, linked) = (record.region as usize, record.linked);
        let region = &self.regions[index];
        let is_worth_linking = linked > SNAPSHOTS_PER_INSTRUCTION.saturating_mul(region.size);
        let can_link = region.generation < self.settings.max_recompiles && self.backends[region.tier].reads_lir();
        if is_worth_linking && can_link && !region.is_discarded && !self.is_full {
            self.discard_region(index);
        }
        Some(entry)
    }

    /// Records from an exit that has met a new path or a new type. That keeps the path and all that it calls in the
    /// interpreter, so an exit does it ever more rarely.
    ///
    /// # Safety
    /// The frame is the exit's innermost one, and is complete.
    pub(crate) unsafe fn record_from(&mut self, vm: &mut Vm, exit: usize, frame: *mut Frame) {
        const RECORDED_EACH_TIME: u32 = 8;
        let record = &self.exits.records[exit];
        let is_news = self.settings.is_tracing() && matches!(record.resume, Resume::Unreached | Resume::Retry);
        let is_due = record.taken <= RECORDED_EACH_TIME || record.taken.is_power_of_two();
        if is_news && is_due {
            let Compiled { function, start, .. } = self.regions[record.region as usize];
            // SAFETY: as the caller promises.
            unsafe { self.begin_recording(vm, (function, start), frame, Some(exit)) };
        }
    }

    /// # Safety
    /// The frame is running.
    pub(crate) unsafe fn record_step(&mut self, vm: &mut Vm, frame: *mut Frame, step: Step) {
        let Some(Recording { recorder, exit, .. }) = self.recordings.last_mut() else { return self.end_recording(vm) };
        let history = self.histories.entry((recorder.function.address(), recorder.start)).or_default();
        let tree = history.tree.as_mut().expect("a recording begins by making its tree");
        // SAFETY: as the caller promises.
        let progress = unsafe { recorder.step(vm, &mut tree.trace, frame, step, &self.settings) };
        tree.size = tree.size.max(recorder.size);
        if recorder.has_found_more {
            tree.last_fruitful = tree.recordings;
        }
        if let Some(exit) = exit.filter(|_| recorder.has_widened_first) {
            self.exits.records[exit].is_explained = true;
        }
        if progress == Progress::Aborted && history.compilations == 0 {
            history.aborts += 1;
            history.is_blacklisted = history.aborts >= MAX_ABORTS && history.aborts >= tree.recordings;
            self.stats.starts_blacklisted += u64::from(history.is_blacklisted);
        }
        if progress != Progress::Continues {
            self.end_recording(vm);
        }
    }
}
