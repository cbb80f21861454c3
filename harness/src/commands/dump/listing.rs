//! Bytecode and the optimizer's reports as text, for `dump` and `opt-diff` alike.

use std::collections::HashMap;
use std::fmt::Write;

use jitlab_bytecode::{Function, Instr, Opcode, Program};
use jitlab_optimizer::Report;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use crate::render::document::{Block, Table};
use crate::render::text::{number, printable};

/// The name of each function, with its class if it has one.
pub(crate) fn function_names(program: &Program) -> Vec<String> {
    let text =
        |bytes: &[u8]| printable(&String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or(bytes)));
    let mut names: Vec<_> = program.functions.iter().map(|function| text(&function.name)).collect();
    for class in &program.classes {
        let hooks = class.properties.iter().flat_map(|property| property.hooks.iter().flatten());
        for method in class.methods.iter().chain(hooks) {
            names[method.function.0 as usize].insert_str(0, &(text(&class.name) + "::"));
        }
    }
    for (id, name) in names.iter_mut().enumerate().filter(|(_, name)| name.is_empty()) {
        *name = if id == Program::MAIN.0 as usize { "{main}" } else { "{constant expression}" }.to_owned();
    }
    names
}

/// The code without the numbers of its instructions, which one removal would shift. A label is named for its line.
pub(crate) fn comparable(function: &Function) -> String {
    let jumps = function.code.iter().filter(|instr| instr.op.jumps()).map(|instr| instr.target);
    let mut targets: Vec<_> = jumps.chain(function.handlers.iter().map(|handler| handler.target)).collect();
    targets.sort_unstable();
    targets.dedup();
    let mut counts = HashMap::new();
    let label = |&pc: &u32| {
        let line = function.code[pc as usize].line;
        match counts.entry(line).and_modify(|count| *count += 1).or_insert(1) {
            1 => (pc, format!("line{line}")),
            count => (pc, format!("line{line}.{count}")),
        }
    };
    let labels: HashMap<_, _> = targets.iter().map(label).collect();
    let mut bounds: HashMap<u32, String> = HashMap::new();
    for handler in &function.handlers {
        *bounds.entry(handler.start).or_default() += &format!("  try -> {}\n", labels[&handler.target]);
        bounds.entry(handler.end).or_default().insert_str(0, "  end try\n");
    }

    let mut text = String::new();
    for (pc, instr) in (0..).zip(&function.code) {
        text.extend(bounds.get(&pc).map(String::as_str));
        text.extend(labels.get(&pc).map(|label| format!("{label}:\n")));
        let _ = write!(text, "    {}", function.display_instr(&Instr { target: 0, ..*instr }));
        if instr.op.jumps() {
            text.pop();
            text += &labels[&instr.target];
        }
        text.push('\n');
    }
    text
}

/// The hunks of a unified diff.
pub(crate) fn diff(old: &str, new: &str) -> String {
    TextDiff::from_lines(old, new).unified_diff().to_string()
}

/// What one pass of a pipeline did to all the functions that it was given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PassRow {
    pub(crate) name: String,
    pub(crate) time_ns: u64,
    pub(crate) functions_changed: usize,
    pub(crate) edits: usize,
    pub(crate) instructions_saved: i64,
    /// Only the opcodes whose number changed, the greatest saving first.
    pub(crate) saved_by_opcode: Vec<(String, i64)>,
}

pub(crate) fn pass_rows(report: &Report) -> Vec<PassRow> {
    let rows = report.passes.iter().map(|pass| {
        let saved = Opcode::ALL.iter().zip(&pass.saved).filter(|(_, saved)| **saved != 0);
        let mut saved: Vec<_> = saved.map(|(op, &saved)| (op.info().name.to_owned(), saved)).collect();
        saved.sort_by_key(|&(_, saved)| -saved);
        PassRow {
            name: pass.name.to_owned(),
            time_ns: pass.time.as_nanos() as u64,
            functions_changed: pass.functions_changed,
            edits: pass.edits,
            instructions_saved: pass.saved.iter().sum(),
            saved_by_opcode: saved,
        }
    });
    rows.collect()
}

/// Nothing if there are no passes.
pub(crate) fn pass_table(caption: &str, passes: &[PassRow]) -> Option<Block> {
    let lines = passes.iter().map(|pass| {
        let counts = [pass.functions_changed as i64, pass.edits as i64, pass.instructions_saved];
        [pass.name.clone(), milliseconds(pass.time_ns)].into_iter().chain(counts.map(|it| it.to_string())).collect()
    });
    let figures = ["ms", "functions changed", "edits", "instructions saved"];
    Table::new(caption, &["pass"], &figures, vec![lines.collect()]).map(Block::Table)
}

pub(crate) fn milliseconds(nanoseconds: u64) -> String {
    number(nanoseconds as f64 / 1e6, 2)
}
