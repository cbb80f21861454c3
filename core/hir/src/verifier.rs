//! Checks the rules that the builder and every pass must keep:
//!
//! 1. Each operand is a constant, or is defined where it dominates its use.
//! 2. A jump passes a value of a fitting type for each parameter. Any other terminator leads to blocks that have no
//!    parameters and no other predecessor.
//! 3. Conditions are `Bool`s, and a cell has its base.
//! 4. An instruction that must be able to exit has a frame state, and a frame state's sources exist.
//! 5. An exit that has the interpreter run an instruction again comes before any effect of that instruction, and nothing
//!    that it cannot undo lies between an exit and its frame state.

use crate::cfg::Cfg;
use crate::{Block, Cell, Function, Memory, Op, Resume, Source, Terminator, Type, Value};

pub fn verify(function: &Function) -> Result<(), String> {
    let cfg = Cfg::of(function);
    let mut verifier = Verifier { function, cfg: &cfg, definitions: vec![None; function.value_count()], position: 0 };
    let mut last_effects = vec![None; function.blocks.len()];
    for &block in &cfg.order {
        let mut predecessors = cfg.predecessors(block);
        let only = predecessors.next().filter(|_| predecessors.next().is_none());
        let inherited = only.and_then(|from| last_effects[from.index()]);
        last_effects[block.index()] =
            verifier.block(block, inherited).map_err(|problem| format!("{block}: {problem}"))?;
    }
    Ok(())
}

struct Verifier<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    /// The block of each value that has been passed, and its position in the walk.
    definitions: Vec<Option<(Block, u32)>>,
    position: u32,
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

impl Verifier<'_> {
    /// Takes and gives the last instruction on this path that an exit cannot undo.
    fn block(&mut self, block: Block, mut last_effect: Option<Value>) -> Result<Option<Value>, String> {
        let data = &self.function[block];
        for &value in data.params.iter().chain(&data.insts) {
            self.inst(block, value, last_effect).map_err(|problem| format!("{value} {problem}"))?;
            self.position += 1;
            self.definitions[value.index()] = Some((block, self.position));
            if self.is_irreversible(value) {
                last_effect = Some(value);
            }
        }
        self.terminator(block).map_err(|problem| format!("the terminator {problem}"))?;
        Ok(last_effect)
    }

    fn use_of(&self, block: Block, value: Value) -> Result<(), String> {
        let is_defined = self.definitions[value.index()].is_some_and(|(home, _)| self.cfg.dominates(home, block));
        require(is_defined || self.function.as_constant(value).is_some(), || format!("is not dominated by {value}"))
    }

    fn inst(&self, block: Block, value: Value, last_effect: Option<Value>) -> Result<(), String> {
        let function = self.function;
        let inst = &function[value];
        require(self.definitions[value.index()].is_none(), || "is defined twice".into())?;
        for &operand in inst.args.iter().chain(&inst.state) {
            self.use_of(block, operand)?;
        }
        let conditions = inst.args.iter().filter(|&&arg| function[arg].ty == Type::Bool).count();
        let takes_condition =
            matches!(inst.op, Op::Guard { .. } | Op::Not | Op::FromBool | Op::Bit | Op::Select | Op::ReleaseIf);
        require(conditions == usize::from(takes_condition), || "has a wrong number of conditions".into())?;
        match inst.op {
            Op::Load { cell, .. } | Op::PlaceOf(cell) | Op::Dereference(cell) | Op::MakeReference(cell) => {
                require(inst.args.len() == usize::from(cell.has_base()), || "does not fit its cell".into())?;
            }
            Op::Store { cell, .. } => {
                require(inst.args.len() == usize::from(cell.has_base()) + 1, || "does not fit its cell".into())?;
            }
            Op::FrameState(_) => self.frame_state(value)?,
            _ => {}
        }
        match inst.state {
            Some(state) => self.exit(state, last_effect),
            None => require(!must_exit(inst.op), || "has no frame state".into()),
        }
    }

    fn frame_state(&self, value: Value) -> Result<(), String> {
        let state = self.function.frame_state(value);
        let in_objects = state.objects.iter().flat_map(|object| object.values.iter().copied());
        let exists = |source| match source {
            Source::Operand(index) => (index as usize) < self.function[value].args.len(),
            Source::Object(index) => (index as usize) < state.objects.len(),
        };
        require(state.slots.iter().map(|slot| slot.source).chain(in_objects).all(exists), || "lacks a source".into())
    }

    fn exit(&self, state: Value, last_effect: Option<Value>) -> Result<(), String> {
        let function = self.function;
        require(matches!(function[state].op, Op::FrameState(_)), || {
            format!("exits to {state}, which is no frame state")
        })?;
        let Some(effect) = last_effect else { return Ok(()) };
        let position = |value: Value| self.definitions[value.index()].map(|(_, position)| position);
        require(position(effect) < position(state), || {
            format!("exits to {state}, which {effect} has put out of date")
        })?;
        // A count that a slot has taken is in the frame state.
        let is_of_same_instruction = function[effect].site == function[state].site && function[effect].op != Op::IncRef;
        let is_retried = function.frame_state(state).resume == Resume::Retry;
        require(!(is_retried && is_of_same_instruction), || format!("would do {effect} a second time"))
    }

    fn is_irreversible(&self, value: Value) -> bool {
        let inst = &self.function[value];
        match inst.op {
            // No program can tell that an array has been copied early, or that an element is added before it is written.
            Op::Separate | Op::FindOrAdd { .. } => false,
            Op::Store { cell: Cell::Slot(_), .. } => false,
            Op::Store { .. } => inst.args.last().is_some_and(|&stored| self.function[stored].op != Op::Separate),
            _ => self
                .function
                .effects(value)
                .writes
                .intersects(Memory::CELLS | Memory::ARRAYS | Memory::COUNTS | Memory::PENDING),
        }
    }

    fn terminator(&self, block: Block) -> Result<(), String> {
        let function = self.function;
        let terminator = &function[block].terminator;
        for &operand in terminator.operands() {
            self.use_of(block, operand)?;
        }
        match terminator {
            Terminator::Jump(target, args) => {
                let params = &function[*target].params;
                require(params.len() == args.len(), || format!("does not fit the parameters of {target}"))?;
                let misfit =
                    params.iter().zip(args).find(|&(&param, &arg)| !function[param].ty.contains(function[arg].ty));
                misfit.map_or(Ok(()), |(param, arg)| Err(format!("passes {arg}, which does not fit {param}")))
            }
            Terminator::Branch(condition, _) if function[*condition].ty != Type::Bool => {
                Err("needs a condition".into())
            }
            Terminator::Exit(state) => self.exit(*state, None),
            _ => terminator.successors().iter().try_for_each(|&target| {
                let is_private =
                    function[target].params.is_empty() && self.cfg.predecessors(target).all(|from| from == block);
                require(is_private, || format!("leads to {target}, which is a join"))
            }),
        }
    }
}

fn must_exit(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Guard { .. }
            | GuardType
            | Choose(..)
            | GuardAdmitted(_)
            | Settle
            | CountDown(_)
            | Stress
            | Checked(_)
            | Append
            | CallPhp { .. }
            | FinishCall { .. }
    )
}
