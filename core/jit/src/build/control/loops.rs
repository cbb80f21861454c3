//! Loops: what their headers assume, what their back edges teach, and peeling.

use jitlab_bytecode::{Effects, Pc, TypeSet};
use jitlab_hir::tags::sole_tag;
use jitlab_hir::{Block, Resume, Terminator};
use jitlab_vm::Tag;
use rustc_hash::FxHashMap;

use crate::Optimizations;
use crate::build::state::{Holder, Known, Slot, State};
use crate::build::{Builder, Path};
use crate::region::Origin;

/// The most instructions in a loop that is peeled, with those that it inlines.
const MAX_PEELED: usize = 300;
/// A guard before a loop pays if it rules out more types than this.
const FEW_TYPES: u32 = 2;

/// What earlier attempts have seen come round a loop's back edges.
#[derive(Clone, Default)]
pub struct LoopSummary {
    changing: FxHashMap<u32, Change>,
    /// The types that variables have been found to have by the end of a turn, to be checked once before the loop.
    narrowed: FxHashMap<u32, TypeSet>,
    has_narrowed: bool,
    is_peeled: bool,
}

/// How a slot comes back.
#[derive(Clone, Copy, Default)]
struct Change {
    types: TypeSet,
    loses_known: bool,
}

pub struct LoopHeader {
    block: Block,
    state: State,
    /// The slots whose values are given anew on each edge.
    changing: Vec<u32>,
    /// The builder's counts when the loop was opened.
    clobbers: u32,
    inlined_instructions: usize,
}

impl Builder<'_> {
    /// Builds the loop's first turn ahead of it. Its checks then dominate the same ones inside, and the pass `redundancy`
    /// drops those that the loop cannot make fail.
    pub fn peel_if_worthwhile(&mut self, header: Pc) {
        self.scope_mut().pc = header;
        if !self.analyses.loops.get(&self.position()).is_some_and(|summary| summary.is_peeled) {
            return;
        }
        let flow = self.scope().flow.clone();
        // The loop itself must be able to inline as much as its first turn.
        let inlined = self.inlined_instructions;
        self.scope_mut().peeled = Some(header);
        for &pc in &flow.loops[&header].body {
            self.build_instruction(pc);
        }
        self.scope_mut().peeled = None;
        self.inlined_instructions = inlined;
    }

    /// Only an innermost loop that runs no other PHP keeps what it knows of memory from one turn to the next.
    fn is_worth_peeling(&self, header: &LoopHeader) -> bool {
        let flow = &self.scope().flow;
        let found = &flow.loops[&self.scope().pc];
        let checks_memory = |&pc: &Pc| {
            let opcode = flow.region.op(pc).opcode;
            opcode.is_call() || opcode.has(Effects::ELEMENT | Effects::PROPERTY | Effects::ALLOCATES)
        };
        self.may(Optimizations::LOOP_PEELING)
            && flow.region.origin != Origin::Everything
            && self.clobbers == header.clobbers
            && !found.is_irreducible
            && found.body.len() + self.inlined_instructions - header.inlined_instructions <= MAX_PEELED
            && found.body.iter().all(|&pc| pc == self.scope().pc || !flow.is_loop_header(pc))
            && found.body.iter().any(checks_memory)
    }

    pub fn open_loop(&mut self) {
        let flow = self.scope().flow.clone();
        let found = &flow.loops[&self.scope().pc];
        let summary = self.analyses.loops.get(&self.position()).cloned().unwrap_or_default();
        let slots: Vec<u32> = self.state.live().map(|(slot, _)| slot).collect();
        for &slot in &slots {
            if let Some(&types) = summary.narrowed.get(&slot) {
                _ = self.check_slot(slot, types);
            }
        }
        let block = self.hir.add_block();
        let mut shapes = Vec::new();
        for slot in slots {
            let is_own = |own: u32| found.written.contains(&own);
            let is_written = slot.checked_sub(self.scope().base).is_some_and(is_own) && !self.is_dead_variable(slot);
            match summary.changing.get(&slot).copied() {
                None if !is_written && !found.is_irreducible => self.prepare_invariant(slot),
                change => shapes
                    .push((slot, self.shape_in_loop(block, slot, change.unwrap_or_default(), found.is_irreducible))),
            }
        }
        let mut state = self.state.clone();
        for &(slot, shape) in &shapes {
            state[slot] = shape;
        }
        let changing = Vec::from_iter(shapes.into_iter().map(|(slot, _)| slot));
        let args = self.conform_to(&state, &changing);
        // For the guards that a pass moves here.
        if !self.has_deoptimized() {
            self.frame_state(Resume::Retry);
        }
        self.end(Terminator::Jump(block, args));
        self.resume(Path { block, state: state.clone() });
        self.clobbers += 1;
        let header = LoopHeader {
            block,
            state,
            changing,
            clobbers: self.clobbers,
            inlined_instructions: self.inlined_instructions,
        };
        let pc = self.scope().pc;
        self.scope_mut().loops.insert(pc, header);
    }

    /// What the header assumes of a slot that may change.
    fn shape_in_loop(&mut self, header: Block, slot: u32, change: Change, is_irreducible: bool) -> Slot {
        let before = self.state[slot];
        let types = change.types | before.types;
        let is_fresh = self.holds_fresh(before);
        let is_stored = self.writes_through(slot, types, is_fresh) || (is_irreducible && before.is_stored);
        let has_param = !is_stored || (sole_tag(types).is_some() && !is_irreducible);
        Slot {
            types,
            known: if change.loses_known { Known::Nothing } else { before.known },
            value: has_param.then(|| self.add_param(header, types, is_fresh)),
            is_stored,
            holder: Holder::Itself,
            version: self.next_version(),
        }
    }

    /// Loads a slot before the loop instead of on each turn, and stores it so that no exit need carry it.
    fn prepare_invariant(&mut self, slot: u32) {
        let before = self.state[slot];
        let is_constant = before.value.is_some_and(|value| self.is_constant(value));
        if !is_constant && !before.is_borrowed() && !self.holds_fresh(before) {
            self.store(slot);
        }
        if sole_tag(before.types).is_some_and(|tag| tag != Tag::Opaque && tag != Tag::Place) {
            self.value_in(slot);
        }
    }

    pub fn close_loop(&mut self) {
        self.drop_dead_variables();
        let pc = self.scope().pc;
        let position = self.position();
        let header = self.scope_mut().loops.remove(&pc).expect("the loop is open");
        let mut summary = self.analyses.loops.remove(&position).unwrap_or_default();
        if self.is_worth_peeling(&header) && !summary.is_peeled && !summary.has_narrowed {
            summary.is_peeled = true;
            self.has_learnt_to_peel = true;
        }
        // What comes round a loop that is about to be peeled says little about what will.
        let is_about_to_peel = summary.is_peeled && self.has_learnt_to_peel;
        if !is_about_to_peel && self.fits_header(&header, &mut summary) {
            let args = self.conform_to(&header.state, &header.changing);
            self.end(Terminator::Jump(header.block, args));
        } else {
            self.must_retry = true;
            self.is_open = false;
        }
        self.analyses.loops.insert(position, summary);
        self.scope_mut().loops.insert(pc, header);
    }

    /// Tells whether the header's assumptions hold on this back edge and cannot be bettered. If not, it notes why.
    fn fits_header(&self, header: &LoopHeader, summary: &mut LoopSummary) -> bool {
        let may_narrow = !summary.has_narrowed && !self.has_deoptimized();
        let mut fits = true;
        for (slot, shape) in header.state.live() {
            let back = self.state[slot];
            let loses_known = shape.known != back.known
                && shape.known != Known::Nothing
                && back.types.intersects(TypeSet::OBJECT | TypeSet::OPAQUE);
            let is_covered = if header.changing.contains(&slot) {
                shape.types.contains(back.types) && !loses_known
            } else {
                back.version == shape.version
            };
            if !is_covered {
                let change = summary.changing.entry(slot).or_default();
                change.types |= back.types;
                change.loses_known |= loses_known;
                fits = false;
            }
            let is_worth_a_guard = sole_tag(back.types).is_some()
                && shape.types.contains(back.types)
                && (shape.types - back.types).bits().count_ones() > FEW_TYPES;
            if may_narrow && is_worth_a_guard && self.variable_slots().contains(&slot) && !self.is_dead_variable(slot) {
                summary.narrowed.insert(slot, back.types);
                fits = false;
            }
        }
        summary.has_narrowed = true;
        fits
    }
}
