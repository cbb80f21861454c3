//! Ranges of integers, and what PHP's operators do to them.

use std::fmt;

/// The integers from `min` to `max`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

impl Range {
    pub const FULL: Self = Self::new(i64::MIN, i64::MAX);
    /// The only empty range, chosen so that a union with it needs no special case.
    pub const EMPTY: Self = Self { min: i64::MAX, max: i64::MIN };

    pub const fn new(min: i64, max: i64) -> Self {
        if min <= max { Self { min, max } } else { Self::EMPTY }
    }

    pub const fn only(value: i64) -> Self {
        Self::new(value, value)
    }

    pub fn is_empty(self) -> bool {
        self.min > self.max
    }

    pub fn contains(self, value: i64) -> bool {
        (self.min..=self.max).contains(&value)
    }

    pub fn is_within(self, min: i64, max: i64) -> bool {
        min <= self.min && self.max <= max
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self::new(self.min.max(other.min), self.max.min(other.max))
    }

    /// Takes each bound that has moved since `before` all the way to `limit`, so that a loop need not be run in full.
    pub(crate) fn widened(self, before: Self, limit: Self) -> Self {
        Self {
            min: if self.min < before.min { self.min.min(limit.min) } else { self.min },
            max: if self.max > before.max { self.max.max(limit.max) } else { self.max },
        }
    }

    /// The results of an operator that has its extremes at the corners, and whether some results do not fit.
    pub(crate) fn combine(self, other: Self, operator: fn(i128, i128) -> i128) -> (Self, bool) {
        if self.is_empty() || other.is_empty() {
            return (Self::EMPTY, false);
        }
        let corners = [(self.min, other.min), (self.min, other.max), (self.max, other.min), (self.max, other.max)];
        let [a, b, c, d] = corners.map(|(x, y)| operator(x.into(), y.into()));
        let min = a.min(b).min(c).min(d);
        let max = a.max(b).max(c).max(d);
        let fitted = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        (Self::new(fitted(min), fitted(max)), min < i64::MIN.into() || max > i64::MAX.into())
    }

    /// The size of the dividend is ignored, so that `$h = ($h * 31) % 1000` settles at once.
    pub(crate) fn remainder(self, divisor: Self) -> Self {
        let most = divisor.min.unsigned_abs().max(divisor.max.unsigned_abs()).saturating_sub(1) as i64;
        Self::new(if self.min < 0 { -most } else { 0 }, if self.max > 0 { most } else { 0 })
    }

    /// For the same reason, a constant mask alone gives the bound.
    pub(crate) fn and(self, other: Self) -> Self {
        let masks = [self, other].into_iter().filter(|range| range.min >= 0);
        masks.min_by_key(|mask| (mask.min != mask.max, mask.max)).map_or(Self::FULL, |mask| Self::new(0, mask.max))
    }

    /// For `|` and `^`, which set no bit above the highest in their operands.
    pub(crate) fn or(self, other: Self) -> Self {
        if self.min < 0 || other.min < 0 {
            return Self::FULL;
        }
        Self::new(0, u64::MAX.checked_shr((self.max | other.max).leading_zeros()).unwrap_or(0) as i64)
    }

    pub(crate) fn shifted_left(self, count: Self) -> Self {
        match count.is_within(0, 63).then(|| self.combine(count, |value, count| value << count)) {
            Some((range, false)) => range,
            _ => Self::FULL,
        }
    }

    /// A negative count throws, and one past 63 acts as 63.
    pub(crate) fn shifted_right(self, count: Self) -> Self {
        self.combine(count, |value, count| value >> count.clamp(0, 63)).0
    }
}

/// `0..255`, `7`, or with an end left open, `0..`.
impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.min, self.max) {
            (min, max) if min == max => write!(f, "{min}"),
            (i64::MIN, i64::MAX) => f.write_str(".."),
            (i64::MIN, max) => write!(f, "..{max}"),
            (min, i64::MAX) => write!(f, "{min}.."),
            (min, max) => write!(f, "{min}..{max}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_covers_every_result_on_its_operands() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut int = || match random.u8(..4) {
            0 => random.i64(-70..70),
            1 => random.i64(..) >> random.u32(..64),
            2 => i64::MAX - random.i64(0..3),
            _ => i64::MIN + random.i64(0..3),
        };
        for _ in 0..20_000 {
            let x = int();
            let y = int();
            let [a, b] = [x, y].map(|value| Range::only(value).union(Range::only(int())));
            let (products, may_overflow) = a.combine(b, |x, y| x * y);
            assert!(x.checked_mul(y).map_or(may_overflow, |product| products.contains(product)), "{x} * {y}");
            assert!(a.and(b).contains(x & y) && a.or(b).contains(x | y) && a.or(b).contains(x ^ y), "{x}, {y}");
            assert!(y == 0 || a.remainder(b).contains(x.wrapping_rem(y)), "{x} % {y}");
            assert!(y < 0 || a.shifted_right(b).contains(x >> y.min(63)), "{x} >> {y}");
            assert!(y < 0 || a.shifted_left(b).contains(if y < 64 { x << y } else { 0 }), "{x} << {y}");
        }
    }
}
