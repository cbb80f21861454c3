//! Division and remainder by a constant, as multiplications and shifts that cannot trap.

use crate::graph::{Graph, Op};
use crate::id::NodeId;
use jitlab_lir::IntOp::{self, Add, And, Div, Mul, ShrSigned, ShrUnsigned, Sub};

impl Graph {
    /// `x / divisor` or `x % divisor`, unless the divisor is one of the two that are left to the processor.
    pub fn divide_by_constant(&mut self, op: IntOp, x: NodeId, divisor: i64) -> Option<NodeId> {
        let magnitude = divisor.checked_abs().filter(|&magnitude| magnitude != 0 && self.options.fold_division)?;
        if op != Div {
            return Some(self.remainder(x, magnitude));
        }
        let quotient = self.quotient(x, magnitude);
        Some(if divisor < 0 { self.negate(quotient) } else { quotient })
    }

    /// `x` and the divisor, if `node` is what [`Self::remainder`] makes for a power of two.
    pub(super) fn as_remainder_by_power_of_two(&mut self, node: NodeId) -> Option<(NodeId, i64)> {
        let (x, multiple) = self.as_binary(node, Op::Int(Sub))?;
        let (biased, mask) = self.as_int_with_constant(multiple, And)?;
        let divisor = mask.checked_neg().filter(|&divisor| divisor > 1 && divisor.count_ones() == 1)?;
        (biased == self.bias_towards_zero(x, divisor)).then_some((x, divisor))
    }

    fn remainder(&mut self, x: NodeId, divisor: i64) -> NodeId {
        let multiple = if divisor.count_ones() != 1 {
            let quotient = self.quotient(x, divisor);
            self.with_constant(Mul, quotient, divisor)
        } else if self[x].bits < 64 {
            return self.with_constant(And, x, divisor - 1);
        } else {
            let biased = self.bias_towards_zero(x, divisor);
            self.with_constant(And, biased, -divisor)
        };
        self.fold(Op::Int(Sub), &[x, multiple])
    }

    fn quotient(&mut self, x: NodeId, divisor: i64) -> NodeId {
        if divisor.count_ones() == 1 {
            let biased = self.bias_towards_zero(x, divisor);
            return self.with_constant(ShrSigned, biased, divisor.ilog2().into());
        }
        let (multiplier, shift) = reciprocal(divisor as u64);
        let factor = self.int(multiplier as i64);
        let mut high = self.fold(Op::MulHigh, &[x, factor]);
        if (multiplier as i64) < 0 {
            // The signed multiplication took the factor for 2^64 less than it is.
            high = self.fold(Op::Int(Add), &[high, x]);
        }
        let floor = self.with_constant(ShrSigned, high, shift.into());
        let is_negative = self.with_constant(ShrUnsigned, x, 63);
        self.fold(Op::Int(Add), &[floor, is_negative])
    }

    /// Adds `divisor - 1` to a negative `x`, since a shift rounds down and division rounds towards zero.
    fn bias_towards_zero(&mut self, x: NodeId, divisor: i64) -> NodeId {
        let sign = match divisor {
            1 => return x,
            2 => x,
            _ => self.with_constant(ShrSigned, x, 63),
        };
        let bias = self.with_constant(ShrUnsigned, sign, (64 - divisor.ilog2()).into());
        self.fold(Op::Int(Add), &[x, bias])
    }
}

/// The least `shift`, and `2^(64 + shift) / divisor` rounded up, whose error changes no quotient of a signed word.
fn reciprocal(divisor: u64) -> (u64, u32) {
    let divisor = u128::from(divisor);
    let mut shift = 0;
    loop {
        let scale = 1 << (64 + shift);
        let multiplier = scale / divisor + 1;
        if multiplier * divisor - scale <= 2 << shift {
            return (multiplier as u64, shift);
        }
        shift += 1;
    }
}
