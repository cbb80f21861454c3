//! The stages up to the end of the optimizer.

use std::path::PathBuf;

use anyhow::Result;
use jitlab_bytecode::{Function, Program};
use jitlab_optimizer::listing::ListedBlock;
use jitlab_optimizer::{Builtins, Pipeline, Report};

use super::graph::{self, Block};
use super::{Filter, Moment, Section, Stage, listing};
use crate::engine::{Additions, EngineOptions, inspect};
use crate::render::document;

/// The functions of `files`. Where there are several files, each title names its own.
pub(super) fn sections(
    options: &EngineOptions,
    files: &[PathBuf],
    stage: Stage,
    filter: &Filter,
    moment: Option<Moment>,
) -> Result<Vec<Section>> {
    inspect::with_optimizer(options, |pipeline, builtins| {
        let passes_done = moment.map(|moment| passes_done(&moment, pipeline)).transpose()?;
        let mut sections = Vec::new();
        let mut report = None;
        for file in files {
            let mut program = inspect::unoptimized(file)?;
            let names = listing::function_names(&program);
            let shown: Vec<_> = (0..names.len()).filter(|&id| filter.admits(&names[id])).collect();
            if shown.is_empty() {
                continue;
            }
            let place = if files.len() > 1 { format!(" of {}", file.display()) } else { String::new() };
            let title = |&id: &usize| format!("{}, line {}{place}", names[id], program.functions[id].line.max(1));
            let titled = Vec::from_iter(shown.iter().map(|id| (*id, title(id))));
            if stage == Stage::Passes {
                let changes = changes(&mut program, pipeline, builtins, &shown, report.get_or_insert_default());
                let changed = titled.into_iter().filter(|(id, _)| !changes[*id].is_empty());
                sections.extend(changed.map(|(id, title)| of_text(title, changes[id].clone())));
            } else {
                let program = optimized(program, pipeline, builtins, passes_done);
                let ssa = if stage == Stage::Ssa { pipeline.ssa_listings(&program, builtins) } else { Vec::new() };
                let section = |(id, title): (usize, _)| of_function(title, &program.functions[id], ssa.get(id));
                sections.extend(titled.into_iter().map(section));
            }
        }
        if let Some(report) = report {
            let table = listing::pass_table("What each pass did", &listing::pass_rows(&report));
            sections.push(of_text("in all".to_owned(), document::terminal(table.as_slice())));
        }
        Ok(sections)
    })
}

fn passes_done(moment: &Moment, pipeline: &Pipeline) -> Result<usize> {
    Pipeline::parse_with(moment.pass(), &Additions::installed().passes)?;
    moment.passes_done(pipeline.names(), pipeline)
}

fn of_text(title: String, text: String) -> Section {
    Section { title, text, blocks: Vec::new() }
}

/// `ssa` is given at that stage, and is then empty for a function that was not analysed.
fn of_function(title: String, function: &Function, ssa: Option<&Option<Vec<ListedBlock>>>) -> Section {
    let blocks: Vec<_> = match ssa {
        Some(Some(blocks)) => blocks.iter().map(Block::from).collect(),
        _ => jitlab_optimizer::listing::blocks(function).iter().map(Block::from).collect(),
    };
    let text = match ssa {
        Some(Some(_)) => graph::text(&blocks),
        Some(None) => "; too large to analyse\n".to_owned(),
        None => format!("{function:#}"),
    };
    Section { title, text, blocks }
}

/// Each function as it was once that many passes had run on it, or at the end.
fn optimized(
    mut program: Program,
    pipeline: &Pipeline,
    builtins: &dyn Builtins,
    passes_done: Option<usize>,
) -> Program {
    let Some(passes_done) = passes_done else {
        pipeline.run(&mut program, builtins);
        return program;
    };
    pipeline.run_watched(&mut program.clone(), builtins, |step| {
        if step.position + 1 == passes_done {
            program.functions[step.id.0 as usize] = step.function.clone();
        }
    });
    program
}

/// For each function that is `shown`, a diff for each pass that changed its code. `report` gains their steps.
fn changes(
    program: &mut Program,
    pipeline: &Pipeline,
    builtins: &dyn Builtins,
    shown: &[usize],
    report: &mut Report,
) -> Vec<String> {
    let mut latest: Vec<_> = program.functions.iter().map(listing::comparable).collect();
    let mut changes = vec![String::new(); latest.len()];
    pipeline.run_watched(program, builtins, |step| {
        let id = step.id.0 as usize;
        if shown.binary_search(&id).is_ok() {
            report.add(step);
            let old = std::mem::replace(&mut latest[id], listing::comparable(step.function));
            if old != latest[id] {
                changes[id] += &format!("{}\n{}", step.pass, listing::diff(&old, &latest[id]));
            }
        }
    });
    changes
}
