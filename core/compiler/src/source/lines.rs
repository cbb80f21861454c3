//! Finds the line that holds an offset.

use std::cell::Cell;

pub struct Lines {
    starts: Vec<u32>,
    /// The last answer. The compiler mostly asks about the same line, or the next.
    latest: Cell<usize>,
}

impl Lines {
    /// A carriage return ends a line even with no line feed after it.
    pub fn of(text: &[u8]) -> Self {
        let ends = memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n"));
        Self { starts: std::iter::once(0).chain(ends.map(|end| end as u32 + 1)).collect(), latest: Cell::new(1) }
    }

    /// Counts from 1.
    pub fn number_at(&self, offset: u32) -> u32 {
        let holds = |&number: &usize| match self.starts.get(number - 1..=number) {
            Some(&[start, end]) => (start..end).contains(&offset),
            _ => false,
        };
        let nearby = [self.latest.get(), self.latest.get() + 1].into_iter().find(holds);
        self.latest.set(nearby.unwrap_or_else(|| self.starts.partition_point(|&start| start <= offset)));
        self.latest.get() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_line_end_counts_once_in_any_order_of_asking() {
        let lines = Lines::of(b"a\r\nb\rc\n\nd");
        let expected = [1, 1, 1, 2, 2, 3, 3, 4, 5, 5];
        for offset in (0..10).chain((0..10).rev()) {
            assert_eq!(lines.number_at(offset), expected[offset as usize], "offset {offset}");
        }
    }
}
