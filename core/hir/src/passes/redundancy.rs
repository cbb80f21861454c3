//! Removes the guards, loads and computations whose outcome a dominating instruction has already given.
//!
//! It is one walk, because each discovery feeds the next: a forwarded load makes two bounds checks equal, and the first
//! then decides the second. Each kind of memory has a *version*, which changes wherever it may be written. A read is
//! filed under the version that it saw, so nothing is ever forgotten: it is only no longer looked for.

use jitlab_bytecode::TypeSet;
use jitlab_lir::IntCondition;
use jitlab_vm::Class;
use rustc_hash::FxHashMap;

use crate::cfg::Cfg;
use crate::{Block, Cell, Function, Memory, Op, Outcome, Terminator, Type, Value};

/// An object with more properties than this is not worth remembering the defaults of.
const MAX_DEFAULTS: usize = 8;
const MAX_OPERANDS: usize = 4;

pub(super) fn run(function: &mut Function) -> bool {
    let cfg = Cfg::of(function);
    let loops: FxHashMap<Block, Memory> = cfg.loops().iter().map(|it| (it.header, it.writes(function))).collect();
    let mut walk = Walk {
        cfg: &cfg,
        block: Function::ENTRY,
        versions: Versions::default(),
        versions_after: vec![None; function.blocks.len()],
        last_version: 0,
        results: FxHashMap::default(),
        equivalents: vec![None; function.value_count()],
        has_changed: false,
    };
    for &block in &cfg.order {
        if walk.enter(function, block, loops.get(&block).copied()) {
            walk.has_changed |= function.rewrite(block, |function, value| walk.visit(function, value));
            walk.leave(function);
        }
    }
    function.mark_replacements_applied();
    walk.has_changed
}

/// One for each bit of [`Memory`]. A later version is a greater number.
type Versions = [u32; Memory::all().bits().count_ones() as usize];

#[derive(PartialEq, Eq, Hash)]
struct Computation {
    op: Op,
    operands: [Option<Value>; MAX_OPERANDS],
    /// The latest among the memory that it reads.
    version: u32,
}

/// A value, for use in the blocks that this one dominates.
type Scoped = (Value, Block);

struct Walk<'a> {
    cfg: &'a Cfg,
    block: Block,
    versions: Versions,
    /// Nothing for a block that the walk has not passed, or has found unreachable.
    versions_after: Vec<Option<Versions>>,
    last_version: u32,
    results: FxHashMap<Computation, Scoped>,
    /// What guards and branches have shown of each value: a constant that it equals, or itself with a narrower type.
    equivalents: Vec<Option<Scoped>>,
    has_changed: bool,
}

fn indices(memory: Memory) -> impl Iterator<Item = usize> {
    let mut left = memory.bits();
    std::iter::from_fn(move || {
        let index = (left != 0).then_some(left.trailing_zeros() as usize);
        left &= left.wrapping_sub(1);
        index
    })
}

impl Walk<'_> {
    /// Tells whether the block can still be reached. `loop_writes` is given for the header of a loop.
    fn enter(&mut self, function: &mut Function, block: Block, loop_writes: Option<Memory>) -> bool {
        self.block = block;
        let mut source = None;
        for from in self.cfg.predecessors(block) {
            let still_leads_here = function[from].terminator.successors().contains(&block);
            let Some(theirs) = self.versions_after[from.index()].as_ref().filter(|_| still_leads_here) else {
                continue;
            };
            if source.replace(from).is_none() {
                self.versions = *theirs;
                continue;
            }
            self.last_version += 1;
            for (own, _) in self.versions.iter_mut().zip(theirs).filter(|(own, theirs)| *own != *theirs) {
                *own = self.last_version;
            }
        }
        match (source, loop_writes) {
            (Some(_), Some(written)) => self.write(written),
            // The second entry of an irreducible loop may still lead here.
            (None, Some(_)) => self.write(Memory::all()),
            (None, None) => return block == Function::ENTRY,
            (Some(from), None) => {
                if let Terminator::Branch(condition, [taken, _]) = function[from].terminator {
                    self.learn(function, condition, taken == block);
                }
            }
        }
        true
    }

    fn leave(&mut self, function: &mut Function) {
        if let Terminator::Branch(condition, targets) = function[self.block].terminator {
            function[self.block].terminator = Terminator::Branch(self.best(function, condition), targets);
            self.has_changed |= function.fold_terminator(self.block);
        }
        self.versions_after[self.block.index()] = Some(self.versions);
    }

    fn write(&mut self, memory: Memory) {
        self.last_version += 1;
        for index in indices(memory) {
            self.versions[index] = self.last_version;
        }
    }

    fn in_scope(&self, scoped: Option<Scoped>) -> Option<Value> {
        scoped.filter(|&(_, home)| self.cfg.dominates(home, self.block)).map(|(value, _)| value)
    }

    /// The value, or what says more and is equal to it here.
    fn best(&self, function: &Function, value: Value) -> Value {
        let known = self.equivalents.get(function.origin(value).index()).copied().flatten();
        self.in_scope(known).filter(|&other| function[value].ty.contains(function[other].ty)).unwrap_or(value)
    }

    fn equate(&mut self, function: &Function, value: Value, better: Value) {
        let origin = function.origin(value);
        if function.as_constant(origin).is_none() {
            self.equivalents[origin.index()] = Some((better, self.block));
        }
    }

    fn learn(&mut self, function: &mut Function, condition: Value, truth: bool) {
        let constant = function.bool(truth);
        self.equate(function, condition, constant);
        match (function[condition].op, &function[condition].args[..]) {
            (Op::Not, &[inner]) => self.learn(function, inner, !truth),
            (Op::Compare(IntCondition::Equal), &[word, other])
                if truth && function[word].ty == Type::Word && function.as_constant(other).is_some() =>
            {
                self.equate(function, word, other);
            }
            _ => {}
        }
    }

    fn visit(&mut self, function: &mut Function, value: Value) -> Outcome {
        function.resolve_args(value);
        if matches!(function[value].op, Op::FrameState(_)) {
            return Outcome::Keep;
        }
        for index in 0..function[value].args.len() {
            function[value].args[index] = self.best(function, function[value].args[index]);
        }
        let outcome = function.refold(value);
        if outcome != Outcome::Keep {
            return outcome;
        }
        let effects = function.effects(value);
        if !effects.writes.is_empty() {
            self.write(effects.writes);
        }
        match function[value].op {
            Op::Guard { expected, .. } => self.learn(function, function[value].args[0], expected),
            Op::GuardType | Op::Refine => self.equate(function, value, value),
            // The builder knows what the frame holds.
            Op::Load { cell: Cell::Slot(_), .. } | Op::Store { cell: Cell::Slot(_), .. } => {}
            Op::Load { cell, .. } => return self.visit_load(function, value, cell),
            Op::Store { cell, .. } => {
                let (&stored, base) = function[value].args.split_last().expect("a store has a value");
                self.remember_content(function, cell, base, stored);
            }
            Op::NewObject(class) => self.remember_defaults(function, value, class.0),
            op if effects.writes.is_empty() => return self.reuse(function, value, without_hints(op), effects.reads),
            _ => {}
        }
        Outcome::Keep
    }

    fn computation(&self, function: &Function, op: Op, args: &[Value], reads: Memory) -> Computation {
        let operands = std::array::from_fn(|index| args.get(index).map(|&arg| function.origin(arg)));
        let version = indices(reads).map(|index| self.versions[index]).max().unwrap_or(0);
        Computation { op, operands, version }
    }

    fn content_of(&self, function: &Function, cell: Cell, base: &[Value]) -> Computation {
        self.computation(function, Op::Load { cell, possible: TypeSet::all() }, base, cell.memory())
    }

    fn remember_content(&mut self, function: &Function, cell: Cell, base: &[Value], content: Value) {
        self.results.insert(self.content_of(function, cell, base), (content, self.block));
    }

    fn remember_defaults(&mut self, function: &mut Function, object: Value, class: &'static Class) {
        let defaults = class.fixed_defaults().filter(|defaults| defaults.len() <= MAX_DEFAULTS);
        for (index, default) in (0..).zip(defaults.unwrap_or_default()) {
            let default = function.literal(default);
            self.remember_content(function, Cell::Property(index), &[object], default);
        }
    }

    /// A load of what is known becomes its check of the type, which may then fold.
    fn visit_load(&mut self, function: &mut Function, load: Value, cell: Cell) -> Outcome {
        let key = self.content_of(function, cell, &function[load].args);
        let Some(content) = self.in_scope(self.results.get(&key).copied()) else {
            self.results.insert(key, (load, self.block));
            return Outcome::Keep;
        };
        let inst = &mut function[load];
        inst.op = if inst.state.is_some() { Op::GuardType } else { Op::Refine };
        inst.args = smallvec::smallvec![content];
        self.has_changed = true;
        self.visit(function, load)
    }

    fn reuse(&mut self, function: &Function, value: Value, op: Op, reads: Memory) -> Outcome {
        let key = self.computation(function, op, &function[value].args, reads);
        match self.in_scope(self.results.get(&key).copied()) {
            Some(_) if function[value].ty == Type::Nothing => Outcome::Remove,
            Some(earlier) if function[value].ty.contains(function[earlier].ty) => Outcome::Replace(earlier),
            _ => {
                self.results.insert(key, (value, self.block));
                Outcome::Keep
            }
        }
    }
}

/// Lookups that differ only in what they expect give the same, so `isset` and the read after it share one.
fn without_hints(op: Op) -> Op {
    match op {
        Op::Find { .. } | Op::FindLiteral { .. } => Op::Find { expects_row: false },
        _ => op,
    }
}
