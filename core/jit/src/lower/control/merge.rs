//! Where paths part and meet: branches and joins.

use jitlab_bytecode::{OwnedKind, Pc, TypeSet};
use jitlab_lir::{Block, Edge, Terminator, Type, Value};
use jitlab_vm::Tag;

use crate::deopt::exit::Resume;
use crate::lower::calls::CLOSURE_SLOT;
use crate::lower::escape::PassedWord;
use crate::lower::state::{Holder, Known, Slot, State};
use crate::lower::{Lowerer, Path};
use crate::tags::sole_tag;

impl Lowerer<'_> {
    /// Ends the current path by going to `pc`.
    pub fn go_to(&mut self, pc: Pc) {
        let (flow, from) = (self.scope().flow.clone(), std::mem::replace(&mut self.scope_mut().pc, pc));
        if !flow.region.includes(pc) {
            self.leave(Resume::Unreached);
        } else if self.scope().loops.contains_key(&pc) {
            self.close_loop();
        } else if flow.goes_back(from, pc) && from != pc && self.scope().peeled != Some(pc) {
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
        let (state, replaced) = (std::mem::take(&mut self.state), std::mem::take(&mut self.b.scalars.live));
        Path { block: self.b.block, state, replaced }
    }

    pub fn resume(&mut self, path: Path) {
        (self.b.block, self.state, self.is_open, self.retry) = (path.block, path.state, true, None);
        self.b.scalars.live = path.replaced;
    }

    /// A path that starts at `block`, with all that is known here.
    pub fn fork(&self, block: Block) -> Path {
        Path { block, state: self.state.clone(), replaced: self.b.scalars.live.clone() }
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
        Some(self.fork(other))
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
        let (first, others) = paths.split_first_mut().expect("a join has paths");
        let mismatches =
            others.iter_mut().filter_map(|it| (!self.match_blocks(it, &first.state, &first.replaced)).then_some(()));
        let blocks_match = mismatches.count() == 0;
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
        let mut replaced = paths[0].replaced.clone();
        let passed = self.pass_words(block, &mut replaced, |_, index, place| {
            let word = |path: &Path| path.replaced[index].words[place];
            blocks_match && paths.iter().any(|path| word(path) != word(&paths[0]))
        });
        for path in paths {
            self.resume(path);
            self.jump_with(block, &merged, &differing, &passed);
        }
        self.resume(Path { block, state: merged, replaced });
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
    pub fn add_params(&mut self, block: Block, slot: &mut Slot) {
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
    pub fn jump_with(&mut self, block: Block, target: &State, slots: &[u32], words: &[PassedWord]) {
        self.store_untracked_closures(target);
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
        for &(index, place, ty) in words {
            args.push(self.b.reinterpret(self.b.scalars.live[index].words[place], ty));
        }
        self.b.end(Terminator::Jump(Edge { block, args }));
        self.is_open = false;
    }

    /// A region that starts among a call's arguments does not track that call's closure, and expects it in the frame.
    fn store_untracked_closures(&mut self, target: &State) {
        let first_temp = self.scope().base + self.code().first_temp_slot();
        let alive = self.function().linked().ownership().before(self.scope().pc);
        for window in alive.iter().filter(|owned| owned.kind == OwnedKind::Window) {
            let slot = first_temp + window.temp + CLOSURE_SLOT;
            if target[slot].is_dead() {
                self.own(slot);
                self.store(slot);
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
