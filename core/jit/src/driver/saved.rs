//! Saved profiles: what one process has learnt of a program, so that the next need not wait to learn it.
//!
//! A profile adds to what the instructions have seen, which only ever chooses among guarded guesses. It also says when
//! this process has seen enough: once each instruction that ran then has run now, and has filled its cache as far. The
//! caches themselves hold classes and functions, which only running the program can make again.

use std::collections::BTreeMap;

use jitlab_bytecode::Pc;
use jitlab_vm::Function;
use jitlab_vm::code::profile::{Event, Learnt};
use jitlab_vm::tier::{Start, Thresholds};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::Jit;

/// Its functions, by their fingerprints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedProfile(BTreeMap<u64, SavedFunction>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedFunction {
    /// Only for whoever reads the file.
    name: String,
    calls: u32,
    /// The tier that its entry reached, counting from zero, if that was compiled.
    entry: Option<usize>,
    /// Likewise for each jump back or suspension from which code started.
    midway: BTreeMap<Pc, usize>,
    /// Those that ran, each with the entries in its cache and what it has learnt.
    instructions: Vec<(Pc, usize, Learnt)>,
}

/// What a profile says of one start.
#[derive(Clone, Copy)]
pub(crate) struct Hint {
    fingerprint: u64,
    pub tier: usize,
    /// The request in which the function was linked.
    request: u64,
    /// How often code has been asked for.
    asks: u32,
}

pub(crate) enum Advice {
    Wait,
    /// This process has not seen all that the last one did, but it has waited long enough.
    Compile,
    CompileAtTier(usize),
}

/// It changes with the function's place, its name and its code, and not with the build of the engine.
fn fingerprint(function: &Function) -> u64 {
    let mut hasher = Xxh3::new();
    hasher.update(function.file().map_or(&[], |file| &file[..]));
    hasher.update(function.full_name().as_bytes());
    for instr in &function.linked().bytecode.code {
        hasher.update(instr.op.info().name.as_bytes());
        hasher.update(&instr.line.to_le_bytes());
    }
    hasher.digest()
}

impl SavedFunction {
    fn of(function: &Function) -> Self {
        let ran = (0..).zip(function.linked().ops).filter(|(_, op)| op.profile.has(Event::RAN));
        Self {
            name: function.full_name(),
            calls: function.interpreted_calls(),
            entry: None,
            midway: BTreeMap::new(),
            instructions: ran.map(|(pc, op)| (pc, op.cached_entries(), op.learnt())).collect(),
        }
    }

    fn is_covered_by(&self, function: &Function) -> bool {
        self.instructions.iter().all(|&(pc, entries, _)| {
            let op = function.linked().ops.get(pc as usize);
            op.is_some_and(|op| op.profile.has(Event::RAN) && op.cached_entries() >= entries)
        })
    }
}

impl Jit {
    /// It applies to each function that is linked from now on.
    pub fn load_profile(&mut self, profile: SavedProfile) {
        self.loaded = profile;
    }

    /// That of each function which has been compiled, and what a loaded profile has of any other.
    pub fn saved_profile(&self) -> SavedProfile {
        let mut own = BTreeMap::new();
        for region in &self.regions {
            let function = region.function;
            let saved = own.entry(fingerprint(function)).or_insert_with(|| SavedFunction::of(function));
            match region.start {
                Start::Entry => saved.entry = Some(region.tier),
                Start::Midway { via, .. } => drop(saved.midway.insert(via, region.tier)),
                Start::Side { .. } => {}
            }
        }
        let mut profile = self.loaded.clone();
        profile.0.append(&mut own);
        profile
    }

    /// Gives a function that has just been linked what the loaded profile has of it. The VM then asks for its code at
    /// once, and goes on asking.
    pub(crate) fn recall(&mut self, function: &'static Function, request: u64) {
        if self.loaded.0.is_empty() {
            return;
        }
        let fingerprint = fingerprint(function);
        let Some(saved) = self.loaded.0.get(&fingerprint) else { return };
        let (linked, thresholds) = (function.linked(), self.settings.thresholds);
        for (pc, _, learnt) in &saved.instructions {
            linked.ops.get(*pc as usize).inspect(|op| op.recall(learnt));
        }
        function.calls.set(saved.calls);
        let mut starts = Vec::from_iter(saved.entry.map(|tier| (Start::Entry, tier)));
        for (&via, &tier) in &saved.midway {
            let Some(start) = Start::midway(function, via) else { continue };
            linked.ops[via as usize].count_turns(thresholds.iterations);
            starts.push((start, tier));
        }
        for (start, tier) in starts {
            let tier = tier.min(self.backends.len() - 1);
            self.history(function, start).hint = Some(Hint { fingerprint, tier, request, asks: 0 });
        }
    }

    /// For a start that has never been compiled.
    pub(crate) fn advice(&mut self, function: &Function, start: Start, request: u64) -> Advice {
        let Thresholds { calls, iterations, .. } = self.settings.thresholds;
        let Some(hint) = &mut self.history(function, start).hint else { return Advice::Compile };
        hint.asks += 1;
        let Hint { fingerprint, tier, asks, .. } = *hint;
        let has_waited = request > hint.request || asks > if start == Start::Entry { calls } else { iterations };
        // Looking costs as much as the function is long, so it is done ever more rarely.
        if (has_waited || asks.is_power_of_two()) && self.loaded.0[&fingerprint].is_covered_by(function) {
            return Advice::CompileAtTier(tier);
        }
        if has_waited { Advice::Compile } else { Advice::Wait }
    }
}
