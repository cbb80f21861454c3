//! Loops: what their headers assume, what their back edges teach, and peeling.

use jitlab_bytecode::{Effects, Pc, TypeSet};
use jitlab_lir::Block;
use jitlab_vm::Tag;
use rustc_hash::FxHashMap;

use crate::Optimizations;
use crate::lower::escape::PassedWord;
use crate::lower::escape::scalars::Replaced;
use crate::lower::state::{Holder, Known, Slot, State};
use crate::lower::{Lowerer, Path};
use crate::region::Origin;
use crate::tags::sole_tag;

/// The most instructions in a loop that is peeled, with those that it inlines.
const MAX_PEELED: usize = 300;

/// What earlier attempts have seen come round a loop's back edges.
#[derive(Clone, Default)]
pub struct LoopSummary {
    /// The slots that change, with the types that they come back as, and whether what was known of them is lost.
    changing: FxHashMap<u32, (TypeSet, bool)>,
    /// The types that variables have been found to have by the end of a turn, to be checked once before the loop.
    narrowed: FxHashMap<u32, TypeSet>,
    has_narrowed: bool,
    is_peeled: bool,
}

pub struct LoopHeader {
    block: Block,
    state: State,
    /// The slots whose values are given anew on each edge.
    changing: Vec<u32>,
    replaced: Vec<Replaced>,
    passed: Vec<PassedWord>,
    /// The lowerer's counts when the loop was opened.
    obstacles: u32,
    inlined_instructions: usize,
}

impl Lowerer<'_> {
    /// Lowers the loop's first turn ahead of it. Its checks then dominate the same ones inside, and a back end drops
    /// those that the loop cannot make fail.
    pub fn peel_if_worthwhile(&mut self, header: Pc) {
        self.scope_mut().pc = header;
        if !self.lessons.loops.get(&self.position()).is_some_and(|summary| summary.is_peeled) {
            return;
        }
        // The loop itself must be able to inline as much as its first turn.
        let (flow, inlined) = (self.scope().flow.clone(), self.inlined_instructions);
        self.scope_mut().peeled = Some(header);
        flow.loops[&header].body.iter().for_each(|&pc| self.lower_instruction(pc));
        (self.scope_mut().peeled, self.inlined_instructions) = (None, inlined);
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
            && self.obstacles == header.obstacles
            && !found.is_irreducible
            && found.body.len() + self.inlined_instructions - header.inlined_instructions <= MAX_PEELED
            && found.body.iter().all(|&pc| pc == self.scope().pc || !flow.is_loop_header(pc))
            && found.body.iter().any(checks_memory)
    }

    pub fn open_loop(&mut self) {
        let (flow, base, pc) = (self.scope().flow.clone(), self.scope().base, self.scope().pc);
        let (found, summary) =
            (&flow.loops[&pc], self.lessons.loops.get(&self.position()).cloned().unwrap_or_default());
        let slots: Vec<u32> = self.state.live().map(|(slot, _)| slot).collect();
        for &slot in &slots {
            if let Some(&types) = summary.narrowed.get(&slot) {
                self.narrow_slot(slot, types);
            }
        }
        let (block, mut changing) = (self.b.function.add_block(false), Vec::new());
        let mut shapes = Vec::new();
        for slot in slots {
            let learnt = summary.changing.get(&slot);
            let is_written =
                slot.checked_sub(base).is_some_and(|own| found.written.contains(&own)) && !self.is_dead_variable(slot);
            if learnt.is_none() && self.holds_replaced(slot) && !found.is_irreducible {
                continue;
            }
            if learnt.is_none() && !is_written && !found.is_irreducible {
                self.prepare_invariant(slot);
                continue;
            }
            let (&(types, loses_known), before) = (learnt.unwrap_or(&(TypeSet::empty(), false)), self.state[slot]);
            let types = types | before.types;
            let is_stored = self.writes_through(slot, types) || (found.is_irreducible && before.is_stored);
            let words =
                (!is_stored || sole_tag(types).is_some() && !found.is_irreducible).then_some((self.frame, self.frame));
            let known = if loses_known { Known::Nothing } else { before.known };
            let mut shape =
                Slot { types, known, words, is_stored, holder: Holder::Itself, version: self.next_version() };
            self.add_params(block, &mut shape);
            shapes.push((slot, shape));
            changing.push(slot);
        }
        let mut state = self.state.clone();
        shapes.into_iter().for_each(|(slot, shape)| state[slot] = shape);
        let mut replaced = self.b.scalars.live.clone();
        let passed = self.pass_words(block, &mut replaced, Self::may_vary_in_loop);
        self.jump_with(block, &state, &changing, &passed);
        self.resume(Path { block, state: state.clone(), replaced: replaced.clone() });
        self.obstacles += 1;
        let (obstacles, inlined_instructions) = (self.obstacles, self.inlined_instructions);
        let header = LoopHeader { block, state, changing, replaced, passed, obstacles, inlined_instructions };
        self.scope_mut().loops.insert(pc, header);
    }

    /// Loads a slot before the loop instead of on each turn, and stores it so that no exit need carry it.
    fn prepare_invariant(&mut self, slot: u32) {
        let is_constant = self.state[slot].words.is_some_and(|(payload, _)| self.b.constant(payload).is_some());
        if !is_constant && !self.state[slot].is_borrowed() {
            self.store(slot);
        }
        if sole_tag(self.state[slot].types).is_some_and(|tag| tag != Tag::Opaque && tag != Tag::Place) {
            self.value_in(slot);
        }
    }

    pub fn close_loop(&mut self) {
        self.drop_dead_variables();
        let (pc, key, may_narrow) = (self.scope().pc, self.position(), !self.is_wary());
        let header = self.scope_mut().loops.remove(&pc).expect("the loop is open");
        let narrowable: Vec<u32> =
            self.variable_slots().filter(|&slot| may_narrow && !self.is_dead_variable(slot)).collect();
        let mut path = self.suspend();
        let blocks_match = self.match_blocks(&mut path, &header.state, &header.replaced);
        self.resume(path);
        let is_worth_peeling = self.is_worth_peeling(&header);
        let summary = self.lessons.loops.entry(key).or_default();
        if is_worth_peeling && !summary.is_peeled && !summary.has_narrowed {
            (summary.is_peeled, self.has_learnt_to_peel) = (true, true);
        }
        // What comes round a loop that is about to be peeled says little about what will.
        let is_telling = !(summary.is_peeled && self.has_learnt_to_peel);
        let mut fits = blocks_match && is_telling;
        for (slot, shape) in header.state.live().filter(|_| is_telling) {
            let back = self.state[slot];
            let loses_known = shape.known != back.known
                && shape.known != Known::Nothing
                && back.types.intersects(TypeSet::OBJECT | TypeSet::OPAQUE);
            let is_covered = if header.changing.contains(&slot) {
                shape.types.contains(back.types) && !loses_known
            } else if header.replaced.iter().any(|block| shape.words.is_some_and(|it| it.0 == block.address)) {
                back.words == shape.words
            } else {
                back.version == shape.version
            };
            if !is_covered {
                let learnt = summary.changing.entry(slot).or_default();
                *learnt = (learnt.0 | back.types, learnt.1 || loses_known);
                fits = false;
            }
            let is_worth_a_guard = sole_tag(back.types).is_some()
                && shape.types.contains(back.types)
                && (shape.types - back.types).bits().count_ones() > 2;
            if !summary.has_narrowed && is_worth_a_guard && narrowable.contains(&slot) {
                summary.narrowed.insert(slot, back.types);
                fits = false;
            }
        }
        summary.has_narrowed |= is_telling;
        if fits {
            self.check_fixed_words(&header.replaced, &header.passed);
            self.jump_with(header.block, &header.state, &header.changing, &header.passed);
        }
        (self.must_retry, self.is_open) = (self.must_retry || !fits, false);
        self.scope_mut().loops.insert(pc, header);
    }
}
