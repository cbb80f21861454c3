//! Where paths part and meet: branches, joins and loop headers.

use jitlab_bytecode::{HEADER_SLOTS, Pc, TypeSet};
use jitlab_lir::{Block, Edge, Terminator, Type, Value};
use jitlab_vm::Tag;
use rustc_hash::FxHashMap;

use super::state::{Holder, Known, Slot, State, sole_tag};
use super::{Lowerer, Path};
use crate::exit::Resume;

/// What earlier attempts have seen come round a loop's back edges.
#[derive(Clone, Default)]
pub struct LoopSummary {
    /// The slots that change, with the types that they come back as, and whether what was known of them is lost.
    changing: FxHashMap<u32, (TypeSet, bool)>,
    /// The types that variables have been found to have by the end of a turn, to be checked once before the loop.
    narrowed: FxHashMap<u32, TypeSet>,
    has_narrowed: bool,
}

pub struct LoopHeader {
    block: Block,
    state: State,
    /// The slots whose values are given anew on each edge.
    changing: Vec<u32>,
}

impl Lowerer<'_> {
    /// Ends the current path by going to `pc`.
    pub fn go_to(&mut self, pc: Pc) {
        let (flow, from) = (self.scope().flow.clone(), std::mem::replace(&mut self.scope_mut().pc, pc));
        if !flow.region.includes(pc) {
            self.leave(Resume::Unreached);
        } else if self.scope().loops.contains_key(&pc) {
            self.close_loop();
        } else if flow.goes_back(from, pc) && from != pc {
            // A second way into a loop whose header has turned out not to be reached from before it.
            self.leave(Resume::Retry);
        } else {
            if flow.region.is_join(pc) {
                self.drop_dead_variables();
            }
            let path = self.suspend();
            self.scope_mut().arrivals.entry(pc).or_default().push(path);
        }
        self.scope_mut().pc = from;
    }

    pub fn suspend(&mut self) -> Path {
        self.is_open = false;
        Path { block: self.b.block, state: std::mem::take(&mut self.state) }
    }

    pub fn resume(&mut self, path: Path) {
        (self.b.block, self.state, self.is_open, self.retry) = (path.block, path.state, true, None);
    }

    /// Goes on where `condition` holds, and gives the path on which it does not, unless there is none.
    /// The condition must not be constantly false.
    pub fn split(&mut self, condition: Value) -> Option<Path> {
        if self.b.constant(condition).is_some() {
            return None;
        }
        let (taken, other) = (self.b.new_block(false), self.b.new_block(false));
        self.b.end(Terminator::Branch(condition, [taken.into(), other.into()]));
        self.b.block = taken;
        Some(Path { block: other, state: self.state.clone() })
    }

    /// Takes the current instruction's jump if `condition` holds, after `on_the_way`.
    pub fn jump_if(&mut self, condition: Value, on_the_way: impl FnOnce(&mut Self)) {
        if self.b.constant(condition) == Some(0) {
            return;
        }
        let (other, may_be_pending) = (self.split(condition), self.may_be_pending);
        on_the_way(self);
        self.settle(Resume::SettleJump);
        self.go_to(self.instr().target);
        if let Some(path) = other {
            self.resume(path);
            self.may_be_pending = may_be_pending;
        }
    }

    /// Goes on from where all of `paths` meet.
    pub fn join(&mut self, mut paths: Vec<Path>) {
        if paths.len() == 1 {
            return self.resume(paths.remove(0));
        }
        let mut merged = State::default();
        let mut differing = Vec::new();
        for (slot, first) in paths[0].state.live() {
            if paths.iter().all(|path| path.state[slot] == *first) {
                merged[slot] = *first;
            } else if paths.iter().all(|path| !path.state[slot].is_dead()) {
                let (shape, needs_edges) = self.common_shape(slot, paths.iter().map(|path| path.state[slot]));
                merged[slot] = shape;
                differing.extend(needs_edges.then_some(slot));
            }
        }
        let block = self.b.function.add_block(false);
        differing.iter().for_each(|&slot| self.add_params(block, &mut merged[slot]));
        for path in paths {
            self.resume(path);
            self.jump_with(block, &merged, &differing);
        }
        self.resume(Path { block, state: merged });
    }

    /// What can be said of a slot on all paths, and whether each path must do something to make it so.
    fn common_shape(&mut self, slot: u32, slots: impl Iterator<Item = Slot> + Clone) -> (Slot, bool) {
        let first = slots.clone().next().expect("a join has paths");
        let all = |test: &dyn Fn(Slot) -> bool| slots.clone().all(test);
        let types = slots.clone().fold(TypeSet::empty(), |types, slot| types | slot.types);
        // What is not counted agrees with any holder, and what is not an object with any class.
        let holder =
            common(slots.clone().filter(|slot| slot.types.intersects(TypeSet::COUNTED)).map(|slot| slot.holder))
                .unwrap_or(Holder::Itself);
        let telling =
            slots.clone().filter(|slot| slot.types.intersects(TypeSet::OBJECT | TypeSet::OPAQUE | TypeSet::PLACE));
        let known = common(telling.map(|slot| slot.known)).unwrap_or(Known::Nothing);
        let is_unchanged = all(&|slot| slot.version == first.version && (slot.holder == holder || !slot.is_borrowed()));
        let version = if is_unchanged { first.version } else { self.next_version() };
        let shape = Slot { types, known, holder, version, is_stored: all(&|slot| slot.is_stored), ..first };
        if all(&|slot| slot.words == first.words && (slot.holder == holder || !slot.is_borrowed()))
            && (first.words.is_none() || sole_tag(types).is_some() == sole_tag(first.types).is_some())
        {
            return (shape, false);
        }
        let is_stored = shape.is_stored || (self.writes_through(slot, types) && holder == Holder::Itself);
        let keeps_words =
            !is_stored || holder != Holder::Itself || (!is_unchanged && all(&|slot| slot.words.is_some()));
        (Slot { is_stored, words: keeps_words.then_some((self.frame, self.frame)), ..shape }, true)
    }

    /// Replaces the slot's words, if it has any, with parameters of `block`.
    fn add_params(&mut self, block: Block, slot: &mut Slot) {
        if slot.words.is_some() {
            let payload =
                self.b.function.add_param(block, if slot.types == TypeSet::FLOAT { Type::F64 } else { Type::I64 });
            let tag = match passed_tag(slot) {
                Some(tag) => self.b.int(tag as i64),
                None => self.b.function.add_param(block, Type::I64),
            };
            slot.words = Some((payload, tag));
        }
    }

    /// Ends the current path with a jump that brings each of `slots` to its shape in `target`.
    fn jump_with(&mut self, block: Block, target: &State, slots: &[u32]) {
        let mut args = Vec::new();
        for &slot in slots {
            let shape = target[slot];
            if !shape.is_borrowed() {
                self.own(slot);
            }
            if shape.is_stored {
                self.store(slot);
            }
            if shape.words.is_some() {
                let value = self.value_in(slot);
                args.push(if shape.types == TypeSet::FLOAT { value.payload } else { value.bits(&mut self.b) });
                args.extend(passed_tag(&shape).is_none().then_some(value.tag));
            }
        }
        self.b.end(Terminator::Jump(Edge { block, args }));
        self.is_open = false;
    }

    fn loop_key(&self) -> Vec<*const jitlab_vm::op::Op> {
        self.scopes.iter().map(|scope| std::ptr::from_ref(scope.flow.region.op(scope.pc))).collect()
    }

    pub fn open_loop(&mut self) {
        let (flow, base, pc) = (self.scope().flow.clone(), self.scope().base, self.scope().pc);
        let (found, summary) =
            (&flow.loops[&pc], self.lessons.loops.get(&self.loop_key()).cloned().unwrap_or_default());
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
        self.jump_with(block, &state, &changing);
        self.resume(Path { block, state: state.clone() });
        self.scope_mut().loops.insert(pc, LoopHeader { block, state, changing });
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

    fn close_loop(&mut self) {
        self.drop_dead_variables();
        let (pc, key, may_narrow) = (self.scope().pc, self.loop_key(), !self.is_wary());
        let header = self.scope_mut().loops.remove(&pc).expect("the loop is open");
        let narrowable: Vec<u32> =
            self.variable_slots().filter(|&slot| may_narrow && !self.is_dead_variable(slot)).collect();
        let summary = self.lessons.loops.entry(key).or_default();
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
        summary.has_narrowed = true;
        if fits {
            self.jump_with(header.block, &header.state, &header.changing);
        }
        (self.must_retry, self.is_open) = (self.must_retry || !fits, false);
        self.scope_mut().loops.insert(pc, header);
    }

    pub fn variable_slots(&self) -> std::ops::Range<u32> {
        let first = self.scope().base + HEADER_SLOTS;
        first..first + self.function().variable_count
    }

    pub fn is_live(&self, variable: u32) -> bool {
        self.scope().flow.is_live(variable, self.scope().pc)
    }

    fn is_dead_variable(&self, slot: u32) -> bool {
        self.variable_slots().contains(&slot) && !self.is_live(slot - self.variable_slots().start)
    }

    /// A variable that will not be read again and holds no count may as well be undefined, which costs nothing to keep.
    pub fn drop_dead_variables(&mut self) {
        let undefined = Slot::undefined(&mut self.b);
        for slot in self.variable_slots() {
            if !self.state[slot].types.intersects(TypeSet::COUNTED) && self.is_dead_variable(slot) {
                self.state[slot] = undefined;
            }
        }
    }
}

/// The tag, if it is the same constant on every edge. A window's first slot has flags in its place.
fn passed_tag(slot: &Slot) -> Option<Tag> {
    sole_tag(slot.types).filter(|&tag| tag != Tag::Opaque)
}

fn common<T: PartialEq + Copy>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|&first| items.all(|item| item == first))
}
