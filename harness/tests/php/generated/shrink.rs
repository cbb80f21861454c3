//! Makes a failing program as short as taking out lines can.

/// Takes out ever shorter runs of lines, and the blocks that they open, for as long as the rest `still_fails`.
pub fn shrink(program: &str, mut still_fails: impl FnMut(&str) -> bool) -> String {
    let mut lines = Vec::from_iter(program.lines());
    let mut length = lines.len() / 2;
    while length > 0 {
        let (before, mut start) = (lines.len(), 0);
        while start < lines.len() {
            let end = (start + length).max(end_of_block(&lines, start)).min(lines.len());
            let rest = [&lines[..start], &lines[end..]].concat();
            if still_fails(&rest.join("\n")) { lines = rest } else { start += length }
        }
        // Taking out a use may let its definition go.
        length = if length == 1 && lines.len() < before { 1 } else { length / 2 };
    }
    lines.join("\n")
}

/// One past the line that closes the braces which this one opens.
fn end_of_block(lines: &[&str], start: usize) -> usize {
    let mut depth = 0;
    let is_closed = |line: &&str| {
        depth += line.matches('{').count() as isize - line.matches('}').count() as isize;
        depth <= 0
    };
    start + 1 + lines[start..].iter().position(is_closed).unwrap_or(0)
}

#[test]
fn only_what_the_failure_needs_is_left() {
    let program = super::generator::program(1) + "if (1) {\nfirst();\nnoise();\nsecond();\n}\n";
    let is_balanced = |text: &str| text.matches('{').count() == text.matches('}').count();
    let fails =
        |text: &str| is_balanced(text) && ["if (1) {", "first();", "second();"].iter().all(|it| text.contains(it));
    let shrunk = shrink(&program, fails);
    assert!(fails(&shrunk) && shrunk.lines().count() <= 6, "{shrunk}");
}
