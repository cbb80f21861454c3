//! Adds samples and the JIT's evidence up, by PHP line and by stack of functions.
//!
//! It keeps only text and numbers, since the engine may free its functions between two requests.

use std::collections::{BTreeMap, HashMap};

use jitlab_jit::evidence::{Evidence, FIRST_PLACE, Instruction, Work};
use jitlab_vm::instrument::position::Position;
use jitlab_vm::{Function, Vm};

use super::reasons::{self, name_of};
use super::sampler::{Activity, Sample};
use crate::engine::file_of;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Location {
    pub file: String,
    pub line: u32,
}

#[derive(Default)]
pub(super) struct Line {
    pub function: String,
    pub samples: u64,
    /// The samples that each reason accounts for.
    pub reasons: BTreeMap<String, u64>,
    /// Exits and recompilations, with how often each has happened.
    pub events: BTreeMap<String, u64>,
}

/// A function, under one chain of callers.
#[derive(Default)]
pub(super) struct Flame {
    /// With those of its callees.
    pub samples: u64,
    pub callees: BTreeMap<String, Flame>,
}

#[derive(Default)]
pub(super) struct Profile {
    pub lines: BTreeMap<Location, Line>,
    pub flames: Flame,
    /// By the index of the place.
    pub samples_by_place: BTreeMap<usize, u64>,
    pub compiling_php: u64,
    pub compiling_jit: u64,
    /// What each instruction's latest code does, by its address, as of so many places.
    latest_work: HashMap<usize, Work>,
    places_read: usize,
}

/// Tells the addresses of instructions from other words.
pub(super) struct Code(BTreeMap<usize, &'static Function>);

impl Code {
    pub fn of(vm: &Vm) -> Self {
        Self(
            vm.linked_functions().iter().map(|&function| (function.linked().ops.as_ptr() as usize, function)).collect(),
        )
    }

    fn instruction(&self, address: usize) -> Option<Instruction> {
        let (&start, &function) = self.0.range(..=address).next_back()?;
        let ops = function.linked().ops;
        let op = ops.get((address - start) / size_of_val(&ops[0]))?;
        (address_of(op) == address).then_some(Instruction { function, op })
    }

    /// A built-in's frame has no instruction, but may have kept that of an earlier frame.
    fn in_frame(&self, [function, op]: [usize; 2]) -> Option<Instruction> {
        self.instruction(op).filter(|found| found.function.address() == function)
    }
}

fn address_of(op: &jitlab_vm::code::op::Op) -> usize {
    std::ptr::from_ref(op) as usize
}

impl Location {
    pub fn of(Instruction { function, op }: Instruction) -> Self {
        let linked = function.linked();
        Self { file: file_of(function), line: linked.bytecode.code[linked.pc_of(op) as usize].line }
    }
}

impl Profile {
    pub fn total(&self) -> u64 {
        self.flames.samples + self.compiling_php + self.compiling_jit
    }

    /// Of all samples.
    pub fn percent(&self, samples: u64) -> f64 {
        100.0 * samples as f64 / self.total().max(1) as f64
    }

    /// Takes what is new in the evidence. That comes before the samples of the same request.
    pub fn add_evidence(&mut self, evidence: &mut Evidence) {
        for place in &evidence.places[self.places_read..] {
            let innermost = place.path.last().expect("a place has an instruction");
            if place.work != Work::Specialized {
                self.latest_work.insert(address_of(innermost.op), place.work);
            }
        }
        self.places_read = evidence.places.len();
        for (_, exit) in evidence.exits.drain() {
            if let Some(reason) = reasons::of_exit(&exit) {
                *self.line_of(exit.at).events.entry(reason).or_default() += exit.count;
            }
        }
        for recompilation in evidence.recompilations.drain(..) {
            *self.line_of(recompilation.at).events.entry(reasons::of_recompilation(&recompilation)).or_default() += 1;
        }
    }

    pub fn add_sample(&mut self, sample: &Sample, code: &Code, evidence: &Evidence) {
        match sample.activity {
            Activity::CompilingPhp => return self.compiling_php += 1,
            Activity::CompilingJit => return self.compiling_jit += 1,
            Activity::Running => {}
        }
        let has_returned = sample.place == Position::IN_FRAME;
        let callers = sample.frames.iter().skip(usize::from(!has_returned)).rev();
        let mut stack = Vec::from_iter(callers.filter_map(|&frame| code.in_frame(frame)));
        let index = sample.place.wrapping_sub(FIRST_PLACE);
        let work = if let Some(place) = evidence.places.get(index) {
            *self.samples_by_place.entry(index).or_default() += 1;
            stack.extend(&place.path);
            Some(place.work)
        } else if has_returned {
            stack.last().and_then(|caller| self.latest_work.get(&address_of(caller.op)).copied())
        } else {
            stack.extend(code.instruction(sample.place));
            None
        };

        let mut flame = &mut self.flames;
        flame.samples += 1;
        for instruction in &stack {
            flame = flame.callees.entry(name_of(instruction.function)).or_default();
            flame.samples += 1;
        }
        // A built-in that is written in PHP has no file, and is charged to its caller as any other.
        let Some(&charged) = stack.iter().rfind(|at| !file_of(at.function).is_empty()) else { return };
        let innermost = *stack.last().expect("it has the charged instruction");
        let reason = match work {
            _ if innermost.function != charged.function => {
                Some(format!("in the built-in {}", name_of(innermost.function)))
            }
            Some(work) => reasons::of_work(charged, work),
            None => Some(reasons::INTERPRETED.to_owned()),
        };
        let line = self.line_of(charged);
        line.samples += 1;
        if let Some(reason) = reason {
            *line.reasons.entry(reason).or_default() += 1;
        }
    }

    fn line_of(&mut self, at: Instruction) -> &mut Line {
        self.lines.entry(Location::of(at)).or_insert_with(|| Line { function: name_of(at.function), ..Line::default() })
    }

    /// Those with samples, the dearest first.
    pub fn ranked(&self) -> Vec<(&Location, &Line)> {
        let mut lines = Vec::from_iter(self.lines.iter().filter(|(_, line)| line.samples > 0));
        lines.sort_by_key(|(_, line)| std::cmp::Reverse(line.samples));
        lines
    }
}

impl Line {
    /// A reason must account for one in this many of a line's samples to be worth telling.
    const LEAST_SHARE: u64 = 10;

    /// The weightiest first, and then the commonest events.
    pub fn explanations(&self) -> Vec<String> {
        let most_first = |counts: &BTreeMap<String, u64>| {
            let mut counts = Vec::from_iter(counts.clone());
            counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            counts.into_iter()
        };
        let weighty = most_first(&self.reasons).filter(|&(_, samples)| samples * Self::LEAST_SHARE >= self.samples);
        let reasons =
            weighty.map(|(reason, samples)| format!("{reason} ({}% of the line)", 100 * samples / self.samples));
        reasons.chain(most_first(&self.events).map(|(event, count)| reasons::with_count(&event, count))).collect()
    }
}
