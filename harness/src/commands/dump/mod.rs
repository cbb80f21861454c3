//! `jitlab dump`: shows a file at one stage of its way from bytecode to machine code.

mod bytecode;
mod disassembly;
mod graph;
mod jit;
pub(crate) mod listing;
mod names;
mod site;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

pub(crate) use self::jit::stages_of;
use self::site::ChosenRequest;
use crate::cli::sites::SiteFlags;
use crate::cli::{EngineFlags, flag_value, output};
use crate::engine::{Tiers, inspect};
use graph::Block;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Stage {
    /// Bytecode, once optimized
    Bytecode,
    /// What each pass changes, and how long it takes
    Passes,
    /// Bytecode in SSA form, with inferred types and ranges
    Ssa,
    /// The bytecode that the JIT takes as one piece, with the types it has seen
    #[value(alias = "region")]
    Regions,
    /// Regions lowered to LIR
    Lir,
    /// The back end's own IR, once it has optimized it
    #[value(alias = "ir")]
    BackendIr,
    /// Machine code
    #[value(alias = "disassembly")]
    Asm,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    #[default]
    Text,
    /// Control-flow graphs, for Graphviz
    Dot,
}

#[derive(Debug, Args)]
pub(crate) struct DumpArgs {
    /// What to show
    #[arg(long, value_enum)]
    stage: Stage,
    /// Show bytecode or SSA as this pass finds it; `cfg:2` is the second `cfg` of the list
    #[arg(long, value_name = "PASS", conflicts_with = "after")]
    before: Option<String>,
    /// Show bytecode or SSA as this pass leaves it
    #[arg(long, value_name = "PASS")]
    after: Option<String>,
    /// Show only this function or method; top-level code is `{main}`
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Run the script and show the code that gets hot; without this, every function is compiled with no profile
    #[arg(long)]
    run: bool,
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// A PHP file; or `sites`, or a suite's .toml file, for one request of a site, which is always run
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    sites: SiteFlags,
}

/// One function or region.
struct Section {
    title: String,
    text: String,
    blocks: Vec<Block>,
}

/// Which functions to show.
#[derive(Clone)]
struct Filter(Option<String>);

impl Filter {
    /// Either name may leave out the namespace or the class. A region that has not run does not know its class.
    fn admits(&self, name: &str) -> bool {
        let ends_in = |long: &str, short: &str| {
            long.strip_suffix(short).is_some_and(|start| start.is_empty() || start.ends_with(['\\', ':']))
        };
        self.0.as_ref().is_none_or(|wanted| {
            let (name, wanted) = (name.to_lowercase(), wanted.to_lowercase());
            ends_in(&name, &wanted) || ends_in(&wanted, &name)
        })
    }
}

pub(crate) fn dump(
    DumpArgs { stage, before, after, function, run, format, file, engine, sites }: DumpArgs,
) -> Result<ExitCode> {
    let (options, filter, stage_name) =
        (engine.with_one_tier_by_default().options()?, Filter(function), flag_value(stage));
    let is_compiled = !matches!(stage, Stage::Bytecode | Stage::Passes | Stage::Ssa);
    let moment = before.map(bytecode::Moment::Before).or(after.map(bytecode::Moment::After));
    ensure!(
        moment.is_none() || matches!(stage, Stage::Bytecode | Stage::Ssa),
        "--before and --after go with the stages `bytecode` and `ssa`, not `{stage_name}`"
    );
    ensure!(
        !run || is_compiled,
        "the stage `{stage_name}` is the same whether the script runs or not; leave out --run"
    );
    ensure!(format == Format::Text || stage != Stage::Passes, "the stage `passes` has no graph; try `bytecode`");
    ensure!(!is_compiled || options.backend != Tiers::interpreter(), inspect::NO_JIT);
    let is_site = sites.is_suite(&file);
    ensure!(is_site || sites.only.is_empty(), "--only chooses a site's request; give `sites` or a suite file");

    let request = is_site.then(|| ChosenRequest::of(&file, &sites)).transpose()?;
    let sections = match (&request, is_compiled) {
        (None, true) => jit::sections(stage, &filter, |watcher| inspect::watch_regions(&options, &file, run, watcher))?,
        (None, false) => bytecode::sections(&options, std::slice::from_ref(&file), stage, &filter, moment)?,
        (Some(request), true) => {
            jit::sections(stage, &filter, |watcher| request.serve(&options, sites.requests, vec![watcher]).map(drop))?
        }
        (Some(request), false) => {
            let files = request.serve(&options, 1, Vec::new())?;
            bytecode::sections(&options, &files, stage, &filter, moment)?
        }
    };
    if sections.is_empty() {
        let named = filter.0.map(|name| format!(" named `{name}`")).unwrap_or_default();
        let subject = request.map_or_else(|| file.display().to_string(), |request| request.name);
        ensure!(is_compiled && (run || is_site), "{subject} has no function{named}");
        tell!("no function{named} got hot enough to be compiled; --eager compiles whatever runs");
    }
    output::print_text(&match format {
        Format::Text => sections.iter().map(|section| format!("; {}\n{}\n", section.title, section.text)).collect(),
        Format::Dot => graph::dot(&sections),
    })?;
    Ok(ExitCode::SUCCESS)
}
