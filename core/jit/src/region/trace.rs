//! Tracing: records the paths that the interpreter takes from a hot place, through calls.
//!
//! Paths join where they meet at the same instruction under the same calls, so all that has been recorded from one
//! start is a tree of functions, each with the instructions that ran in it there and what each of them met.

use jitlab_bytecode::{Effects, Opcode, Pc};
use jitlab_vm::call::frame::Frame;
use jitlab_vm::code::op::Op;
use jitlab_vm::tier::{Start, Step};
use jitlab_vm::{Function, Vm};

use rustc_hash::FxHashMap;

use super::Observation;
use super::callees::{MAX_CALLEES, check_callee};
use crate::Settings;

/// A recording that has not closed by then is in a long inner loop, whose exit can add the rest.
const MAX_STEPS: u32 = 4000;

#[derive(Clone)]
pub(crate) struct Trace {
    pub function: &'static Function,
    /// One for each instruction that has run.
    pub observations: FxHashMap<Pc, Observation>,
    pub calls: Vec<(Pc, Trace)>,
}

impl Trace {
    pub fn new(function: &'static Function) -> Self {
        Self { function, observations: FxHashMap::default(), calls: Vec::new() }
    }

    pub fn includes(&self, pc: Pc) -> bool {
        self.observations.contains_key(&pc)
    }

    fn size(&self) -> usize {
        self.observations.len() + self.calls.iter().map(|(_, it)| it.size()).sum::<usize>()
    }

    fn descend(&mut self, path: &[usize]) -> &mut Self {
        path.iter().fold(self, |trace, &index| &mut trace.calls[index].1)
    }

    fn position_of(&self, pc: Pc, callee: &Function) -> Option<usize> {
        self.calls.iter().position(|(at, trace)| *at == pc && trace.function.address() == callee.address())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Continues,
    Ended,
    /// An exception cut it short.
    Aborted,
}

/// One recording, while it is being made.
pub(crate) struct Recorder {
    pub function: &'static Function,
    pub start: Start,
    /// The calls that lead to the frame being recorded, as indices into [`Trace::calls`].
    path: Vec<usize>,
    steps: u32,
    /// Of the whole trace.
    pub size: usize,
    /// The instruction that last ran in the frame being recorded.
    previous: Option<Pc>,
    pub has_found_more: bool,
    /// Whether it has seen something new at the instruction at which it started.
    pub has_widened_first: bool,
}

impl Recorder {
    /// Starts in `frame`, which is `depth` inlined calls inside the trace's own.
    ///
    /// # Safety
    /// The frame is running.
    pub unsafe fn start(vm: &mut Vm, trace: &Trace, start: Start, frame: *mut Frame, depth: usize) -> Option<Self> {
        // SAFETY: a running frame's callers are running.
        let callers = std::iter::successors(Some(unsafe { &*frame }), |frame| unsafe { frame.caller.as_ref() });
        let frames: Vec<&Frame> = callers.take(depth + 1).collect();
        let (mut path, mut context) = (Vec::new(), trace);
        for pair in frames.windows(2).rev() {
            let index = context.position_of(pair[1].pc_index(), pair[0].function)?;
            path.push(index);
            context = &context.calls[index].1;
        }
        vm.record(frame);
        Some(Self {
            function: trace.function,
            start,
            path,
            steps: 0,
            size: trace.size(),
            previous: None,
            has_found_more: false,
            has_widened_first: false,
        })
    }

    /// # Safety
    /// The frame is running.
    pub unsafe fn step(
        &mut self,
        vm: &mut Vm,
        trace: &mut Trace,
        frame: *mut Frame,
        step: Step,
        settings: &Settings,
    ) -> Progress {
        // SAFETY: as the caller promises.
        let (function, caller) = unsafe { ((*frame).function, (*frame).caller) };
        // The frame may have ended in compiled code, and another have taken its place.
        if trace.descend(&self.path).function.address() != function.address() {
            return Progress::Ended;
        }
        match step {
            Step::Throw => Progress::Aborted,
            Step::Call(callee) => {
                // SAFETY: the caller is at its call, and the callee has its header.
                let (pc, function) = unsafe { ((*frame).pc_index(), (*callee).function) };
                if self.follow_call(trace, pc, function, settings) {
                    self.previous = None;
                    vm.record(callee);
                }
                Progress::Continues
            }
            Step::Run(op) => {
                let (context, pc) = (trace.descend(&self.path), function.linked().pc_of(op));
                // SAFETY: the frame is about to run the instruction.
                unsafe { self.see_result(context, frame, pc) };
                let has_room = context.includes(pc) || self.size < settings.trace_size as usize;
                if self.has_closed(function, op) || !has_room {
                    return Progress::Ended;
                }
                self.size += usize::from(!context.includes(pc));
                self.has_found_more |= !context.includes(pc);
                // SAFETY: as above.
                let operands = unsafe { op.operands(vm, frame) };
                let is_new = context.observations.entry(pc).or_default().see_operands(operands);
                self.note_news(is_new, self.steps == 0);
                self.previous = Some(pc);
                self.steps += 1;
                match op.opcode {
                    Opcode::Return if vm.returns_to_interpreter(frame) && self.path.pop().is_some() => {
                        self.previous = None;
                        vm.record(caller)
                    }
                    opcode if opcode.has(Effects::LEAVES_FRAME) => {
                        return Progress::Ended;
                    }
                    _ => {}
                }
                if self.steps < MAX_STEPS { Progress::Continues } else { Progress::Ended }
            }
        }
    }

    /// Takes the result of the last instruction, if that has led straight to the one at `pc`.
    ///
    /// # Safety
    /// The frame is about to run the instruction at `pc`.
    unsafe fn see_result(&mut self, context: &mut Trace, frame: *mut Frame, pc: Pc) {
        let Some(previous) = self.previous.filter(|&previous| previous + 1 == pc) else { return };
        // SAFETY: as the caller promises.
        let result = unsafe { context.function.linked().ops[previous as usize].result(frame) };
        let is_new = context.observations.get_mut(&previous).is_some_and(|seen| seen.see_result(result));
        self.note_news(is_new, self.steps == 1);
    }

    fn note_news(&mut self, is_new: bool, is_first: bool) {
        self.has_found_more |= is_new;
        self.has_widened_first |= is_new && is_first;
    }

    /// Whether the path has come round to where the trace starts.
    fn has_closed(&self, function: &Function, op: &Op) -> bool {
        let is_at = |pc| self.steps > 0 && self.path.is_empty() && function.linked().pc_of(op) == pc;
        matches!(self.start, Start::Midway { pc, .. } | Start::Side { pc } if is_at(pc))
    }

    fn follow_call(&mut self, trace: &mut Trace, pc: Pc, callee: &'static Function, settings: &Settings) -> bool {
        let callers: Vec<_> = (0..=self.path.len()).map(|depth| trace.descend(&self.path[..depth]).function).collect();
        let context = trace.descend(&self.path);
        let has_room = context.calls.iter().filter(|(at, _)| *at == pc).count() < MAX_CALLEES
            // What is left is for the paths of the functions that are already in.
            && self.size < settings.trace_size as usize / 2;
        let index = context.position_of(pc, callee).or_else(|| {
            let is_wanted = has_room
                && settings.has(crate::Optimizations::INLINING)
                && check_callee(callee, &callers, settings.inline_size as usize).is_ok();
            is_wanted.then(|| context.calls.push((pc, Trace::new(callee)))).map(|()| context.calls.len() - 1)
        });
        self.path.extend(index);
        index.is_some()
    }
}
