//! The stages up to the end of the optimizer.

use std::path::Path;

use anyhow::{Context, Result};
use jitlab_bytecode::Program;
use jitlab_optimizer::{Builtins, Pipeline, Report};

use super::graph::{self, Block};
use super::{Filter, Section, Stage, listing};
use crate::engine::{Additions, EngineOptions, inspect};
use crate::render::document;

/// A point in the pipeline, by the name of a pass.
pub(super) enum Moment {
    Before(String),
    After(String),
}

impl Moment {
    /// How many passes have run by then.
    fn passes_done(&self, pipeline: &Pipeline) -> Result<usize> {
        let (Self::Before(text) | Self::After(text)) = self;
        let (name, number) = text.split_once(':').unwrap_or((text, "1"));
        let mut positions = pipeline.names().enumerate().filter(|&(_, pass)| pass == name);
        let found = number.parse::<usize>().ok().and_then(|number| positions.nth(number.checked_sub(1)?));
        if found.is_none() {
            Pipeline::parse_with(name, &Additions::installed().passes)?;
        }
        let (position, _) = found.with_context(|| format!("there is no `{text}` in the passes {pipeline}"))?;
        Ok(position + usize::from(matches!(self, Self::After(_))))
    }
}

pub(super) fn sections(
    options: &EngineOptions,
    file: &Path,
    stage: Stage,
    filter: &Filter,
    moment: Option<Moment>,
) -> Result<Vec<Section>> {
    inspect::with_optimizer(options, |pipeline, builtins| {
        let passes_done = moment.map(|moment| moment.passes_done(pipeline)).transpose()?;
        let mut program = inspect::unoptimized(file)?;
        let names = listing::function_names(&program);
        let shown: Vec<_> = (0..names.len()).filter(|&id| filter.admits(&names[id])).collect();
        let title = |program: &Program, id: usize| format!("{}, line {}", names[id], program.functions[id].line.max(1));
        if stage == Stage::Passes {
            let (changes, report) = changes(&mut program, pipeline, builtins, &shown);
            let functions = shown.iter().map(|&id| (title(&program, id), changes[id].clone()));
            let table = listing::pass_table("What each pass did", &listing::pass_rows(&report));
            let total = (!shown.is_empty()).then(|| ("in all".to_owned(), document::terminal(table.as_slice())));
            let sections = functions.filter(|(_, text)| !text.is_empty()).chain(total);
            return Ok(sections.map(|(title, text)| Section { title, text, blocks: Vec::new() }).collect());
        }
        let program = optimized(program, pipeline, builtins, passes_done);
        let ssa = if stage == Stage::Ssa { pipeline.ssa_listings(&program, builtins) } else { Vec::new() };
        let section = |&id: &usize| {
            let (title, function) = (title(&program, id), &program.functions[id]);
            let blocks: Vec<_> = match ssa.get(id) {
                Some(Some(blocks)) => blocks.iter().map(Block::from).collect(),
                _ => jitlab_optimizer::listing::blocks(function).iter().map(Block::from).collect(),
            };
            let text = match ssa.get(id) {
                Some(Some(_)) => graph::text(&blocks),
                Some(None) => "; too large to analyse\n".to_owned(),
                None => format!("{function:#}"),
            };
            Section { title, text, blocks }
        };
        Ok(shown.iter().map(section).collect())
    })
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

/// For each function that is `shown`, a diff for each pass that changed its code.
fn changes(
    program: &mut Program,
    pipeline: &Pipeline,
    builtins: &dyn Builtins,
    shown: &[usize],
) -> (Vec<String>, Report) {
    let mut latest: Vec<_> = program.functions.iter().map(listing::comparable).collect();
    let (mut changes, mut report) = (vec![String::new(); latest.len()], Report::default());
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
    (changes, report)
}
