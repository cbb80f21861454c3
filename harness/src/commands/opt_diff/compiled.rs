//! A side of `opt-diff` at a stage of the JIT. It reads what that side's `jitlab dump` prints, so any revision that has
//! the stage will do.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::side::{CompiledFile, CompiledFunction};
use crate::cli::flag_value;
use crate::cli::sides::Side;
use crate::commands::dump::Stage;

/// A number with more hexadecimal digits is taken for an address, which differs from one process to the next.
const MOST_DIGITS: usize = 8;

pub(super) struct Dumper<'a> {
    pub side: &'a Side,
    pub jitlab: PathBuf,
    pub stage: Stage,
    pub runs: bool,
}

impl Dumper<'_> {
    /// The inner error is why the file does not compile.
    pub fn compile(&self, file: &Path) -> Result<Result<CompiledFile, String>> {
        let mut command = Command::new(&self.jitlab);
        command.args(["dump", "--stage", &flag_value(self.stage)]).args(self.runs.then_some("--run"));
        command.args(self.side.flags.words()).arg("--").arg(file);
        let output = command.output().with_context(|| format!("could not start {}", self.side))?;
        if output.status.success() {
            return Ok(Ok(parse(&String::from_utf8_lossy(&output.stdout), self.stage)));
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let complaint = stderr.lines().rev().find_map(|line| line.strip_prefix("error: "));
        Ok(Err(format!("{}: {}", self.side, complaint.map_or_else(|| output.status.to_string(), str::to_owned))))
    }
}

fn parse(dump: &str, stage: Stage) -> CompiledFile {
    let mut functions: Vec<CompiledFunction> = Vec::new();
    let mut opcodes = BTreeMap::new();
    let mut labels = Vec::new();
    for line in dump.lines() {
        if let Some((name, number)) = line.strip_prefix("; ").and_then(|title| title.rsplit_once("line ")) {
            let name = name.trim_end_matches("entered midway at ").trim_end_matches(", ").to_owned();
            functions.push(CompiledFunction {
                name,
                line: number.parse().unwrap_or(0),
                instructions: 0,
                listing: String::new(),
            });
            labels.clear();
            continue;
        }
        let Some(function) = functions.last_mut() else { continue };
        let code = line.split("  ; ").next().unwrap_or_default().trim_end();
        let code = match code.split_once(": status ") {
            _ if stage == Stage::Asm => without_offsets(code, &mut labels),
            // Exits are numbered through the whole process.
            Some((exit, rest)) => format!("{exit}:{}", rest.trim_start_matches(|digit: char| digit.is_ascii_digit())),
            None => code.to_owned(),
        };
        if let Some(opcode) = opcode_of(&code) {
            function.instructions += 1;
            *opcodes.entry(opcode.to_owned()).or_default() += 1;
        }
        function.listing += &without_addresses(&code);
        function.listing.push('\n');
    }
    CompiledFile { functions, opcodes }
}

/// Only instructions are indented.
fn opcode_of(code: &str) -> Option<&str> {
    let instruction = code.strip_prefix(' ')?;
    let operation = instruction.split_once(" = ").map_or(instruction, |(_, operation)| operation);
    operation.trim_start().split([' ', '<']).next()
}

fn without_addresses(code: &str) -> String {
    let mut pieces = code.split("0x");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let rest = piece.trim_start_matches(|digit: char| digit.is_ascii_hexdigit());
        if piece.len() - rest.len() > MOST_DIGITS { text + "address" + rest } else { text + "0x" + piece }
    })
}

/// Machine code without what an earlier change would shift: offsets, labels, and the numbers of exits. Those are among
/// the constants that are pushed or moved to `eax`.
fn without_offsets(code: &str, labels: &mut Vec<String>) -> String {
    let mut renumbered = |label: &str| {
        let known = labels.iter().position(|known| known == label);
        known.unwrap_or_else(|| {
            labels.push(label.to_owned());
            labels.len() - 1
        })
    };
    let Some((_, instruction)) = code.trim_start().split_once("  ") else {
        return code.strip_suffix(':').map(|label| format!("L{}:", renumbered(label))).unwrap_or_default();
    };
    match instruction.rsplit_once(' ') {
        Some((jump, label)) if label.starts_with('L') => format!("    {jump} L{}", renumbered(label)),
        Some((start @ ("push" | "mov eax,"), number)) if number.starts_with(|first: char| first.is_ascii_digit()) => {
            format!("    {start} number")
        }
        _ => format!("    {instruction}"),
    }
}
