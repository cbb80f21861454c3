//! Removes an `IncRef` together with a later `DecRef` of the same value, if nothing between could release the value or
//! look at its count.
//!
//! The builder borrows what it can see to be safe. What is left for this pass is a value that is copied and whose first
//! holder then goes, such as an argument that an inlined constructor stores. An exit between the two must make up for
//! the missing count, so the value becomes borrowed in its frame state.

use jitlab_graph::reverse_postorder;

use crate::{Cell, Function, Memory, Op, Source, Value};

pub(super) fn run(function: &mut Function) -> bool {
    let mut has_changed = false;
    for block in reverse_postorder(function) {
        let mut open: Vec<Increment> = Vec::new();
        let mut removed = Vec::new();
        for position in 0..function[block].insts.len() {
            let value = function[block].insts[position];
            match function[value].op {
                Op::IncRef => open.push(Increment::new(function, value)),
                _ if open.is_empty() => {}
                Op::FrameState(_) => open.retain_mut(|increment| increment.passes(function, value)),
                Op::DecRef { .. } => {
                    let subject = function.origin(function[value].args[0]);
                    if let Some(increment) = open.iter().rfind(|increment| increment.subject == subject) {
                        increment.borrow_in_states(function);
                        removed.extend([increment.inst, value]);
                    }
                    open.clear();
                }
                _ if is_transparent(function, value) => {}
                _ => open.clear(),
            }
        }
        if !removed.is_empty() {
            function[block].insts.retain(|value| !removed.contains(value));
            has_changed = true;
        }
    }
    has_changed
}

struct Increment {
    inst: Value,
    subject: Value,
    /// For each frame state since, the position of a slot that owns the subject.
    owners: Vec<(Value, usize)>,
}

impl Increment {
    fn new(function: &Function, inst: Value) -> Self {
        Self { inst, subject: function.origin(function[inst].args[0]), owners: Vec::new() }
    }

    /// Tells whether an exit to this state could do without the count.
    fn passes(&mut self, function: &Function, state: Value) -> bool {
        let is_subject = |source| matches!(source, Source::Operand(index) if function.origin(function[state].args[index as usize]) == self.subject);
        let owner =
            function.frame_state(state).slots.iter().position(|slot| !slot.is_borrowed && is_subject(slot.source));
        self.owners.extend(owner.map(|position| (state, position)));
        owner.is_some()
    }

    fn borrow_in_states(&self, function: &mut Function) {
        for &(state, position) in &self.owners {
            if let Op::FrameState(id) = function[state].op {
                function.states[id.index()].slots[position].is_borrowed = true;
            }
        }
    }
}

/// Whether the instruction neither releases anything nor asks whether something is shared.
fn is_transparent(function: &Function, value: Value) -> bool {
    match function[value].op {
        // A later frame state would leave the slot out, and take it to have a count.
        Op::Store { cell: Cell::Slot(_), .. } | Op::IsShared => false,
        Op::NewObject(_) | Op::NewList(_) | Op::TakeId => true,
        _ => !function.effects(value).writes.contains(Memory::COUNTS),
    }
}
