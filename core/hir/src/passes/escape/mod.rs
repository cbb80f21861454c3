//! Escape analysis and scalar replacement: objects and lists that nothing outside can see get no memory.
//!
//! Such a *virtual* object is only its values and its count, which the pass follows through the function. An exit
//! materializes it. An object takes its id all the same, since the ids of later objects show whether it did.
//!
//! The pass rewrites a copy of the function on the hope that no candidate escapes. If one does, it tries again without it.

mod edges;
mod objects;
mod uses;

use rustc_hash::{FxHashMap, FxHashSet};

use self::edges::EntryShape;
use self::objects::Object;
use crate::cfg::Cfg;
use crate::{Block, Cell, Function, Op, Static, Value};

const MAX_VALUES: usize = 8;
/// Each attempt finds at least one more escape, and most find all.
const MAX_ATTEMPTS: usize = 6;

pub(super) fn run(function: &mut Function) -> bool {
    let mut candidates = candidates(function);
    if candidates.is_empty() {
        return false;
    }
    let cfg = Cfg::of(function);
    for _ in 0..MAX_ATTEMPTS {
        let mut copy = function.clone();
        let escaped = Attempt::new(&mut copy, &cfg, &candidates).rewrite();
        if escaped.is_empty() {
            *function = copy;
            return true;
        }
        candidates.retain(|candidate| !escaped.contains(candidate));
        if candidates.is_empty() {
            break;
        }
    }
    false
}

impl Op {
    /// Whether it allocates what is small and plain enough to be kept in registers.
    pub fn may_be_virtual(self) -> bool {
        match self {
            Self::NewObject(Static(class)) => {
                class.shape().flags.is_empty() && class.fixed_defaults().is_some_and(|it| it.len() <= MAX_VALUES)
            }
            Self::NewList(capacity) => (1..=MAX_VALUES).contains(&(capacity as usize)),
            _ => false,
        }
    }
}

/// The allocations that do not plainly escape. Most do, and ruling those out saves copying the function.
fn candidates(function: &Function) -> FxHashSet<Value> {
    let insts = || function.blocks.iter().flat_map(|block| block.insts.iter().copied());
    let mut candidates: FxHashSet<Value> = insts().filter(|&value| function[value].op.may_be_virtual()).collect();
    for value in insts() {
        if candidates.is_empty() {
            break;
        }
        if !may_take_virtual(function[value].op) {
            for &arg in &function[value].args {
                candidates.remove(&function.origin(arg));
            }
        }
    }
    candidates
}

fn may_take_virtual(op: Op) -> bool {
    use Op::*;
    match op {
        Load { cell, .. } | Store { cell, .. } => matches!(cell, Cell::Property(_) | Cell::Element(_)),
        FrameState(_) | GuardType | Refine | IsType(_) | Truth { .. } | HasOwnTruth | Identical | Compare(_) => true,
        IncRef | DecRef { .. } | ClassOf | Length | RowLength | Row | SetLength(_) | IsShared => true,
        _ => false,
    }
}

struct Attempt<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    candidates: &'a FxHashSet<Value>,
    /// Those that are alive on the current path.
    objects: Vec<Object>,
    /// What each block starts with, once an edge to it has been passed.
    shapes: FxHashMap<Block, EntryShape>,
    /// For each value that stands for a virtual object on some path, the allocation to blame if it is misused.
    allocations: FxHashMap<Value, Value>,
    /// The new instructions of the current block.
    insts: Vec<Value>,
    escaped: FxHashSet<Value>,
}

impl<'a> Attempt<'a> {
    fn new(function: &'a mut Function, cfg: &'a Cfg, candidates: &'a FxHashSet<Value>) -> Self {
        Self {
            function,
            cfg,
            candidates,
            objects: Vec::new(),
            shapes: FxHashMap::default(),
            allocations: FxHashMap::default(),
            insts: Vec::new(),
            escaped: FxHashSet::default(),
        }
    }

    /// Gives the allocations that escape. If there are any, the function is of no use.
    fn rewrite(mut self) -> FxHashSet<Value> {
        for &block in &self.cfg.order {
            self.objects = self.shapes.get(&block).map_or_else(Vec::new, |shape| shape.objects.clone());
            for value in std::mem::take(&mut self.function[block].insts) {
                self.function.resolve_args(value);
                self.visit(value);
            }
            self.function[block].insts = std::mem::take(&mut self.insts);
            self.function.resolve_terminator(block);
            self.leave(block);
        }
        self.escaped
    }
}
