//! What an instruction may do besides giving its result: the last two columns of the opcode table.

use crate::{CastKind, Comparison, Instr, Opcode, Operand, Role, TypeSet, UpdateOp};

/// When an opcode may warn, throw or call PHP code. A warning runs the error handler, so all three may run any PHP.
///
/// Two causes hold for every opcode, and are left out: reading an undefined variable, which [`Instr::may_run_php`]
/// adds, and what becomes of values afterwards, which is destructors and assignment through a typed reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunsPhp {
    Never,
    Maybe,
    UnlessNumbers,
    UnlessInts,
    /// Unless `a` is a number and `b` is a positive integer.
    UnlessDivisible,
    /// Unless both are integers, and `b` is positive.
    UnlessIntsDivisible,
    /// Unless both are integers, and `b` is not negative.
    UnlessShiftable,
    UnlessArray,
    UnlessString,
    /// Unless both are numbers, or both are strings.
    UnlessOrdered,
    /// As `UnlessOrdered`, but the [`Comparison`] may be for identity, which takes nearly anything.
    UnlessComparable,
    /// Unless `a` converts to a boolean without a warning.
    UnlessTestable,
    /// Unless `a` converts to the [`CastKind`] without a warning.
    UnlessCastable,
    /// Unless the [`UpdateOp`] is `++` or `--`, and `a` is a number.
    UnlessStepped,
}

bitflags::bitflags! {
    /// What an opcode reads or changes by itself, apart from any PHP that it runs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u16 {
        /// Looks up an element of `a`. A place there may become an array.
        const ELEMENT = 1 << 0;
        /// Looks up a property of `a`. A place there goes on holding the same object.
        const PROPERTY = 1 << 1;
        /// Reads, changes and writes one place.
        const UPDATES = 1 << 2;
        /// Replaces the variable `a` without reading it, and not through a reference.
        const OVERWRITES = 1 << 3;
        /// May make `a` a reference, and changes it in no other way.
        const BINDS = 1 << 4;
        /// Its result may be a reference.
        const GIVES_REFERENCE = 1 << 5;
        /// Makes an array or an object.
        const ALLOCATES = 1 << 6;
        /// Adds to the array being built in `a`.
        const EXTENDS_ARRAY = 1 << 7;
        /// Asks how a call window's function takes an argument, and leaves the window as it is.
        const ASKS_CALLEE = 1 << 8;
        /// Uses state that is no operand: declarations, statics, captures, the frame's header or the error level.
        const ENGINE = 1 << 9;
        /// Returns from the frame, or may suspend it.
        const LEAVES_FRAME = 1 << 10;
    }
}

impl Opcode {
    /// Whether it has any of these effects.
    #[inline]
    pub fn has(self, effects: Effects) -> bool {
        self.info().effects.intersects(effects)
    }
}

impl Instr {
    /// Whether the instruction may warn, throw or call PHP code, given the types that its operands' slots may hold.
    ///
    /// `least_b` is a lower bound on `b`, if that is an integer.
    pub fn may_run_php(&self, types: [TypeSet; 3], least_b: i64) -> bool {
        let info = self.op.info();
        let mut all = TypeSet::empty();
        for index in (0..3).filter(|&index| self.inputs()[index] != Operand::None) {
            let warns_if_undefined = matches!(info.roles[index], Role::Read | Role::Optional | Role::Element);
            if warns_if_undefined && types[index].contains(TypeSet::UNDEF) {
                return true;
            }
            all |= types[index];
        }
        let [a, b, _] = types;
        let all_are = |allowed: TypeSet| allowed.contains(all);
        let b_is_at_least = |least| b == TypeSet::INT && least_b >= least;
        let are_ordered = all_are(TypeSet::NUMBER) || all_are(TypeSet::STRING);
        // NaN warns when it is coerced to a boolean.
        let is_testable = all_are(TypeSet::MIXED - TypeSet::FLOAT - TypeSet::OBJECT);
        let is_quiet = match info.runs_php {
            RunsPhp::Never => true,
            RunsPhp::Maybe => false,
            RunsPhp::UnlessNumbers => all_are(TypeSet::NUMBER),
            RunsPhp::UnlessInts => all_are(TypeSet::INT),
            RunsPhp::UnlessDivisible => all_are(TypeSet::NUMBER) && b_is_at_least(1),
            RunsPhp::UnlessIntsDivisible => all_are(TypeSet::INT) && b_is_at_least(1),
            RunsPhp::UnlessShiftable => all_are(TypeSet::INT) && b_is_at_least(0),
            RunsPhp::UnlessArray => all_are(TypeSet::ARRAY),
            RunsPhp::UnlessString => all_are(TypeSet::STRING),
            RunsPhp::UnlessOrdered => are_ordered,
            RunsPhp::UnlessComparable => match Comparison::decode(self.x) {
                // Comparing arrays that contain themselves is an error.
                Comparison::Identical | Comparison::NotIdentical => {
                    all_are(TypeSet::MIXED) && !(a & b).contains(TypeSet::ARRAY)
                }
                _ => are_ordered,
            },
            RunsPhp::UnlessTestable => is_testable,
            RunsPhp::UnlessCastable => match CastKind::decode(self.x) {
                CastKind::Bool => is_testable,
                CastKind::Float => all_are(TypeSet::NUMBER),
                _ => false,
            },
            RunsPhp::UnlessStepped => UpdateOp::decode(self.x).binary().is_none() && all_are(TypeSet::NUMBER),
        };
        !is_quiet
    }
}
