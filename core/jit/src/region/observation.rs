//! What recordings have seen at one instruction, under one chain of calls.

use jitlab_vm::code::profile::{Operands, Seen};
use jitlab_vm::{Class, Function};
use smallvec::SmallVec;

/// An instruction that has met more classes or closures than this will meet others too, and is left to its cache.
const MAX_TARGETS: usize = 2;

#[derive(Clone, Default)]
pub(crate) struct Observation {
    pub inputs: [Seen; 2],
    pub result: Seen,
    classes: Targets<Class>,
    closures: Targets<Function>,
}

struct Targets<T: 'static>(SmallVec<[&'static T; 1]>);

impl Observation {
    /// Tells whether any of it is new.
    pub fn see_operands(&mut self, operands: Operands) -> bool {
        let before = self.inputs;
        self.inputs = [0, 1].map(|index| before[index].with(operands.types[index]));
        let is_new_class = self.classes.add(operands.class);
        let is_new_closure = self.closures.add(operands.closure);
        self.inputs != before || is_new_class || is_new_closure
    }

    /// Tells whether it is new.
    pub fn see_result(&mut self, result: Seen) -> bool {
        let before = self.result;
        self.result = before.with(result);
        self.result != before
    }

    /// Those of operand `a`, unless there have been none or too many.
    pub fn classes(&self) -> Option<&[&'static Class]> {
        self.classes.if_few()
    }

    pub fn closures(&self) -> Option<&[&'static Function]> {
        self.closures.if_few()
    }
}

impl<T: PartialEq> Targets<T> {
    fn add(&mut self, target: Option<&'static T>) -> bool {
        let new = target.filter(|target| self.0.len() <= MAX_TARGETS && !self.0.contains(target));
        self.0.extend(new);
        new.is_some()
    }

    fn if_few(&self) -> Option<&[&'static T]> {
        (1..=MAX_TARGETS).contains(&self.0.len()).then_some(&self.0)
    }
}

impl<T> Default for Targets<T> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<T> Clone for Targets<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
