//! Adds up how two sides differ, file by file, and lays that out.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::side::{CompiledFile, CompiledFunction};
use crate::dump::listing::{self, PassRow, milliseconds, table};
use crate::text::printable;

/// Without `--diff`, the table lists no more functions than this.
const MOST_LISTED: usize = 20;

/// Each pair is side a, then side b.
#[derive(Default, Serialize)]
pub(super) struct Comparison {
    sides: [String; 2],
    pub(super) files: usize,
    pub(super) files_left_out: usize,
    functions: usize,
    instructions: [i64; 2],
    optimizer_ns: [u64; 2],
    opcodes: BTreeMap<String, [i64; 2]>,
    passes: [Vec<PassRow>; 2],
    /// The greatest difference in length first.
    functions_changed: Vec<Change>,
    #[serde(skip)]
    keeps_diffs: bool,
}

#[derive(Serialize)]
struct Change {
    file: String,
    line: u32,
    name: String,
    instructions: [i64; 2],
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

impl Comparison {
    pub(super) fn new(sides: [String; 2], keeps_diffs: bool) -> Self {
        Self { sides, keeps_diffs, ..Self::default() }
    }

    pub(super) fn add(&mut self, file: &str, compiled: [CompiledFile; 2]) {
        self.files += 1;
        // Two revisions may number functions differently, and one line may hold several of one name.
        let mut by_place: BTreeMap<(u32, String), [Vec<CompiledFunction>; 2]> = BTreeMap::new();
        for (side, CompiledFile { functions, opcodes }) in compiled.into_iter().enumerate() {
            for (opcode, count) in opcodes {
                self.instructions[side] += count;
                self.opcodes.entry(opcode).or_default()[side] += count;
            }
            for function in functions {
                by_place.entry((function.line, function.name.clone())).or_default()[side].push(function);
            }
        }
        for ((line, name), sides) in by_place {
            for index in 0..sides[0].len().max(sides[1].len()) {
                self.functions += 1;
                let pair = sides.each_ref().map(|functions| functions.get(index));
                let [old, new] = pair.map(|function| function.map_or("", |function| &function.listing));
                if old != new {
                    let instructions = pair.map(|function| function.map_or(0, |function| function.instructions));
                    let diff = self.keeps_diffs.then(|| listing::diff(old, new));
                    let (file, name) = (file.to_owned(), name.clone());
                    self.functions_changed.push(Change { file, line, name, instructions, diff });
                }
            }
        }
    }

    pub(super) fn finish(&mut self, passes: [Vec<PassRow>; 2]) {
        self.optimizer_ns = passes.each_ref().map(|passes| passes.iter().map(|pass| pass.time_ns).sum());
        self.passes = passes;
        self.functions_changed.sort_by_key(|Change { instructions: [a, b], .. }| -(a - b).abs());
    }
}

impl Change {
    fn place(&self) -> String {
        printable(&format!("{}:{} {}", self.file, self.line, self.name))
    }
}

fn row(name: &str, [a, b]: [i64; 2]) -> Vec<String> {
    vec![name.to_owned(), a.to_string(), b.to_string(), (a - b).to_string()]
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ([a, b], changed) = (self.sides.each_ref().map(|side| printable(side)), self.functions_changed.len());
        writeln!(f, "a: {a}\nb: {b}\n")?;
        write!(f, "files: {}, functions: {}, functions changed: {changed}", self.files, self.functions)?;
        if self.files_left_out > 0 {
            write!(f, ", files left out: {}", self.files_left_out)?;
        }
        let [a, b] = self.optimizer_ns.map(milliseconds);
        writeln!(f, "\noptimizer time: {a} ms for a, {b} ms for b\n")?;

        let mut opcodes: Vec<_> = self.opcodes.iter().filter(|(_, [a, b])| a != b).collect();
        opcodes.sort_by_key(|(_, [a, b])| b - a);
        let rows = opcodes.into_iter().map(|(name, &counts)| row(name, counts)).chain([row("all", self.instructions)]);
        f.write_str(&table(&["instructions", "a", "b", "saved"], rows))?;

        for (side, passes) in ["a", "b"].iter().zip(&self.passes).filter(|(_, passes)| !passes.is_empty()) {
            write!(f, "\nside {side}\n{}", listing::pass_table(passes))?;
        }
        if self.keeps_diffs {
            for change in &self.functions_changed {
                write!(f, "\n--- a/{0}\n+++ b/{0}\n{1}", change.place(), change.diff.as_deref().unwrap_or_default())?;
            }
        } else if changed > 0 {
            let rows = self.functions_changed.iter().take(MOST_LISTED).map(|it| row(&it.place(), it.instructions));
            write!(f, "\n{}", table(&["function", "a", "b", "saved"], rows))?;
            if changed > MOST_LISTED {
                writeln!(f, "and {} more; --diff and --format json show them all", changed - MOST_LISTED)?;
            }
        }
        Ok(())
    }
}
