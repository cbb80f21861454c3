//! Where paths part and meet: branches and joins.

use jitlab_bytecode::{OwnedKind, Pc, TypeSet};
use jitlab_hir::{Block, Resume, Terminator, Value};

use crate::build::calls::CLOSURE_SLOT;
use crate::build::state::{Holder, Known, Slot, State};
use crate::build::{Builder, Path};

/// A side of a branch is rare if it is taken at most once in this many times.
const RARITY: u32 = 64;

/// How a slot that differs between paths gets to be one.
enum Merge {
    /// Each has it only in the frame, and holds it alike.
    InFrame,
    /// Each has this value, or a narrower view of it, and holds it alike.
    Shared(Value),
    /// Each edge brings it to the common shape, and with a parameter passes its value.
    OnEdges { has_param: bool },
}

impl Builder<'_> {
    /// Ends the current path by going to `pc`.
    pub fn go_to(&mut self, pc: Pc) {
        let flow = self.scope().flow.clone();
        let from = std::mem::replace(&mut self.scope_mut().pc, pc);
        if !flow.region.includes(pc) {
            self.leave_region();
        } else if self.scope().loops.contains_key(&pc) {
            self.close_loop();
        } else if flow.goes_back(from, pc) && from != pc && self.scope().peeled != Some(pc) {
            // A second way into a loop whose header has turned out not to be reached from before it.
            self.scope_mut().site = None;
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
        Path { block: self.block, state: std::mem::take(&mut self.state) }
    }

    pub fn resume(&mut self, path: Path) {
        self.block = path.block;
        self.state = path.state;
        self.is_open = true;
        self.retry = None;
    }

    /// A path that starts at `block`, with all that is known here.
    pub fn fork(&self, block: Block) -> Path {
        Path { block, state: self.state.clone() }
    }

    /// Goes on where `condition` holds, and gives the path on which it does not, unless there is none.
    /// The condition must not be constantly false.
    pub fn split(&mut self, condition: Value) -> Option<Path> {
        if self.hir.bits(condition).is_some() {
            return None;
        }
        let [taken, other] = [(); 2].map(|()| self.hir.add_block());
        self.hir[self.block].terminator = Terminator::Branch(condition, [taken, other]);
        self.block = taken;
        Some(self.fork(other))
    }

    /// Takes the current instruction's jump if `condition` holds, after `on_the_way`.
    pub fn jump_if(&mut self, condition: Value, on_the_way: impl FnOnce(&mut Self)) {
        if self.hir.bits(condition) == Some(0) {
            return;
        }
        let may_be_pending = self.may_be_pending;
        let other = self.split(condition);
        if let Some(other) = &other {
            self.mark_rare_side([self.block, other.block]);
        }
        on_the_way(self);
        self.settle(Resume::SettleJump);
        self.go_to(self.instr().target);
        if let Some(path) = other {
            self.resume(path);
            self.may_be_pending = may_be_pending;
        }
    }

    /// The blocks are those of the current branch: where it jumps, and where it does not.
    fn mark_rare_side(&mut self, sides: [jitlab_hir::Block; 2]) {
        // A loop is seldom left, and yet what follows it runs every time.
        if self.instr().target <= self.scope().pc {
            return;
        }
        let runs = self.op().runs();
        for (block, count) in sides.into_iter().zip(self.op().outcomes()) {
            self.hir[block].is_rare = count.max(1).saturating_mul(RARITY) <= runs;
        }
    }

    /// Goes on from where all of `paths` meet.
    pub fn join(&mut self, mut paths: Vec<Path>) {
        if paths.len() == 1 {
            return self.resume(paths.remove(0));
        }
        let block = self.hir.add_block();
        self.block = block;
        let mut merged = State::default();
        let mut differing = Vec::new();
        for (slot, first) in paths[0].state.live() {
            let slots = paths.iter().map(|path| path.state[slot]);
            if slots.clone().all(|other| other == *first) {
                merged[slot] = *first;
            } else if slots.clone().all(|other| !other.is_dead()) {
                let is_fresh = slots.clone().all(|other| self.holds_fresh(other));
                let (mut shape, merge) = self.common_shape(slot, slots, is_fresh);
                match merge {
                    Merge::InFrame => {}
                    Merge::Shared(value) => shape.value = Some(self.refined(self.val(value), shape.types).value),
                    Merge::OnEdges { has_param } => {
                        shape.value = has_param.then(|| self.add_param(block, shape.types, is_fresh));
                        differing.push(slot);
                    }
                }
                merged[slot] = shape;
            }
        }
        for path in paths {
            self.resume(path);
            let args = self.conform_to(&merged, &differing);
            self.end(Terminator::Jump(block, args));
        }
        self.resume(Path { block, state: merged });
    }

    /// What can be said of a slot on all paths, but for its value.
    fn common_shape(&mut self, index: u32, slots: impl Iterator<Item = Slot> + Clone, is_fresh: bool) -> (Slot, Merge) {
        let first = slots.clone().next().expect("a join has paths");
        let all = |test: &dyn Fn(Slot) -> bool| slots.clone().all(test);
        let among = |types: TypeSet| slots.clone().filter(move |slot| slot.types.intersects(types));
        let types = slots.clone().map(|slot| slot.types).collect();
        // What is not counted agrees with any holder, and what is not an object with any class.
        let holder = common(among(TypeSet::COUNTED).map(|slot| slot.holder)).unwrap_or(Holder::Itself);
        let known = common(among(TypeSet::OBJECT | TypeSet::OPAQUE | TypeSet::PLACE).map(|slot| slot.known));
        let is_held_alike = all(&|slot| slot.holder == holder || !slot.is_borrowed());
        let is_unchanged = is_held_alike && all(&|slot| slot.version == first.version);
        let version = if is_unchanged { first.version } else { self.next_version() };
        let is_stored = all(&|slot| slot.is_stored);
        let shape = Slot { types, known: known.unwrap_or(Known::Nothing), value: None, is_stored, holder, version };

        let values = slots.clone().map(|slot| slot.value);
        let origins = values.clone().map(|value| value.map(|value| self.hir.origin(value)));
        match common(values).or_else(|| common(origins)).filter(|_| is_held_alike) {
            Some(None) => (shape, Merge::InFrame),
            Some(Some(value)) => (shape, Merge::Shared(value)),
            None => {
                let is_stored = is_stored || (self.writes_through(index, types, is_fresh) && holder == Holder::Itself);
                let is_loaded = !is_unchanged && all(&|slot| slot.value.is_some());
                (
                    Slot { is_stored, ..shape },
                    Merge::OnEdges { has_param: !is_stored || holder != Holder::Itself || is_loaded },
                )
            }
        }
    }

    pub fn add_param(&mut self, block: Block, types: TypeSet, is_fresh: bool) -> Value {
        let param = self.hir.add_param(block, types.into());
        if is_fresh {
            self.fresh.insert(param);
        }
        param
    }

    /// Brings each of `slots` to its shape in `target`, and gives the arguments for the jump there.
    pub fn conform_to(&mut self, target: &State, slots: &[u32]) -> Vec<Value> {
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
            if shape.value.is_some() {
                args.push(self.value_in(slot).value);
            }
        }
        args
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

fn common<T: PartialEq + Copy>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|&first| items.all(|item| item == first))
}
