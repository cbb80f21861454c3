//! A quicksort that finishes with insertion sort, and asks its questions in the order that PHP's sort does.
//!
//! Loose comparison is not transitive and a callback may answer anything, so the order of the questions decides the
//! result. The standard library's sorts would give another order, and may panic.

use jitlab_vm::Result;

const LONGEST_INSERTION: usize = 16;
const SHORTEST_WITH_FIVE_SAMPLES: usize = 1024;
/// From this position on, insertion looks back two items at a time.
const FIRST_STRIDING: usize = 6;

/// `follows(a, b)` tells whether `a` belongs after `b`. The sort is stable only if `follows` breaks ties.
pub(crate) fn sort<T>(items: &mut [T], follows: impl FnMut(&T, &T) -> Result<bool>) -> Result<()> {
    let len = items.len();
    Sorter { items, follows }.sort(0, len)
}

struct Sorter<'a, T, F> {
    items: &'a mut [T],
    follows: F,
}

impl<T, F: FnMut(&T, &T) -> Result<bool>> Sorter<'_, T, F> {
    #[inline]
    fn follows(&mut self, a: usize, b: usize) -> Result<bool> {
        (self.follows)(&self.items[a], &self.items[b])
    }

    fn sort(&mut self, mut start: usize, mut end: usize) -> Result<()> {
        while end - start > LONGEST_INSERTION {
            let pivot = self.partition(start, end)?;
            // Recursing into the shorter side bounds the depth.
            if pivot - start < end - (pivot + 1) {
                self.sort(start, pivot)?;
                start = pivot + 1;
            } else {
                self.sort(pivot + 1, end)?;
                end = pivot;
            }
        }
        if end - start < FIRST_STRIDING {
            return self.sort_few(&[start, start + 1, start + 2, start + 3, start + 4][..end - start]);
        }
        for next in start + 1..end {
            let place = self.insertion_place(start, next)?;
            (place..next).rev().for_each(|position| self.items.swap(position, position + 1));
        }
        Ok(())
    }

    /// Splits the range around the median of some samples, and gives the median's final position.
    fn partition(&mut self, start: usize, end: usize) -> Result<usize> {
        let (middle, quarter) = (start + (end - start) / 2, (end - start) / 4);
        if end - start >= SHORTEST_WITH_FIVE_SAMPLES {
            self.sort_few(&[start, start + quarter, middle, middle + quarter, end - 1])?;
        } else {
            self.sort_few(&[start, middle, end - 1])?;
        }
        let pivot = start + 1;
        self.items.swap(pivot, middle);
        let (mut low, mut high) = (pivot + 1, end - 1);
        while low < high {
            if !self.follows(pivot, low)? {
                high -= 1;
                while low < high && self.follows(high, pivot)? {
                    high -= 1;
                }
                if low == high {
                    break;
                }
                self.items.swap(low, high);
            }
            low += 1;
        }
        self.items.swap(pivot, low - 1);
        Ok(low - 1)
    }

    /// Where the item at `next` belongs among the sorted items before it.
    fn insertion_place(&mut self, start: usize, next: usize) -> Result<usize> {
        if !self.follows(next - 1, next)? {
            return Ok(next);
        }
        let mut place = next - 1;
        if next - start < FIRST_STRIDING {
            while place > start && self.follows(place - 1, next)? {
                place -= 1;
            }
            return Ok(place);
        }
        while place >= start + 2 {
            if !self.follows(place - 2, next)? {
                return Ok(place - usize::from(self.follows(place - 1, next)?));
            }
            place -= 2;
        }
        Ok(if place > start && self.follows(next, start)? { place } else { start })
    }

    /// Sorts the items at up to five positions.
    fn sort_few(&mut self, positions: &[usize]) -> Result<()> {
        let mut sorted = 1;
        if let [a, b, c, ..] = *positions {
            sorted = 2;
            if self.follows(a, b)? {
                sorted = 3;
                if self.follows(c, b)? {
                    self.items.swap(a, b);
                    self.swap_if_reversed(b, c)?;
                } else {
                    self.items.swap(a, c);
                }
            }
        }
        for next in sorted..positions.len() {
            for pair in positions[..=next].windows(2).rev() {
                if !self.swap_if_reversed(pair[0], pair[1])? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn swap_if_reversed(&mut self, a: usize, b: usize) -> Result<bool> {
        let reversed = self.follows(a, b)?;
        if reversed {
            self.items.swap(a, b);
        }
        Ok(reversed)
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn comparisons_come_in_the_order_that_php_makes_them() {
        let code = "mt_srand(1); $trace = 0;
            foreach ([...range(2, 20), 1100] as $length) {
                $a = array_map(fn() => mt_rand(0, 50), range(1, $length));
                usort($a, function ($x, $y) use (&$trace) {
                    $trace = ($trace * 31 + $x * 7 + $y) % 1000003;
                    return $x <=> $y;
                });
            }
            echo $trace;";
        assert_eq!(php(code), "588139");
    }

    #[test]
    fn an_inconsistent_comparison_gives_the_order_that_php_gives() {
        let code = "mt_srand(2); $a = range(1, 24); usort($a, fn() => mt_rand(-1, 1)); echo json_encode($a);";
        assert_eq!(php(code), "[12,2,7,1,3,19,8,9,10,22,15,13,14,16,5,11,6,17,20,4,23,18,21,24]");
    }
}
