//! Adds up how two sides differ, file by file, and lays that out.

use std::collections::BTreeMap;

use serde::Serialize;

use super::side::{CompiledFile, CompiledFunction};
use crate::commands::dump::listing::{self, PassRow, milliseconds};
use crate::render::document::{Block, Table};
use crate::render::text::printable;

/// The table lists no more functions than this.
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

    /// An error says why the file does not compile on that side.
    pub(super) fn add(&mut self, file: &std::path::Path, compiled: [Result<CompiledFile, String>; 2]) {
        match compiled {
            [Ok(a), Ok(b)] => self.compare(&file.to_string_lossy(), [a, b]),
            [Err(why), _] | [_, Err(why)] => {
                tell!("warning: left out: {}", printable(&why));
                self.files_left_out += 1;
            }
        }
    }

    fn compare(&mut self, file: &str, compiled: [CompiledFile; 2]) {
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

    pub(super) fn blocks(&self) -> Vec<Block> {
        let ([a, b], changed) = (self.sides.each_ref().map(|side| printable(side)), self.functions_changed.len());
        let [a_time, b_time] = self.optimizer_ns.map(milliseconds);
        let mut summary = vec![
            format!("a: {a}"),
            format!("b: {b}"),
            format!("files: {}, functions: {}, functions changed: {changed}", self.files, self.functions),
        ];
        let has_times = self.optimizer_ns != [0; 2];
        summary.extend(has_times.then(|| format!("optimizer time: {a_time} ms for a, {b_time} ms for b")));
        summary.extend((self.files_left_out > 0).then(|| format!("files left out: {}", self.files_left_out)));

        let differing = self.opcodes.iter().filter(|(_, [a, b])| a != b);
        let mut opcodes: Vec<_> = differing.map(|(name, &counts)| (name.clone(), counts)).collect();
        opcodes.sort_by_key(|(_, [a, b])| b - a);
        let functions = self.functions_changed.iter().take(MOST_LISTED).map(|it| (it.place(), it.instructions));
        let which = if changed > MOST_LISTED {
            format!("the {MOST_LISTED} that changed most")
        } else {
            "those that changed".to_owned()
        };
        let tables = [
            savings("Instructions by opcode", "opcode", vec![opcodes, vec![("all".to_owned(), self.instructions)]]),
            listing::pass_table("The passes of a", &self.passes[0]),
            listing::pass_table("The passes of b", &self.passes[1]),
            savings(&format!("Instructions by function: {which}"), "function", vec![functions.collect()]),
        ];
        [Block::List(summary)].into_iter().chain(tables.into_iter().flatten()).collect()
    }

    /// Empty unless they were kept.
    pub(super) fn diffs(&self) -> String {
        let titled = |change: &Change| {
            Some(format!("\n--- a/{0}\n+++ b/{0}\n{1}", change.place().trim_start_matches('/'), change.diff.as_ref()?))
        };
        self.functions_changed.iter().filter_map(titled).collect()
    }
}

impl Change {
    fn place(&self) -> String {
        printable(&format!("{}:{} {}", self.file, self.line, self.name))
    }
}

/// Two counts and their difference, for each name.
fn savings(caption: &str, kind: &str, groups: Vec<Vec<(String, [i64; 2])>>) -> Option<Block> {
    let line = |(name, [a, b]): (String, [i64; 2])| vec![name, a.to_string(), b.to_string(), (a - b).to_string()];
    let groups = groups.into_iter().map(|group| group.into_iter().map(line).collect()).collect();
    Table::new(caption, &[kind], &["a", "b", "saved"], groups).map(Block::Table)
}
