//! `jitlab dump`: shows a file at one stage of its way from bytecode to machine code.

mod bytecode;
mod disassembly;
mod graph;
mod jit;
pub(crate) mod listing;
pub(crate) mod names;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use self::graph::Block;
pub(crate) use self::graph::words;
pub(crate) use self::jit::{number, stages_of, text_of, title_of};
use super::subject::{Subject, SubjectArgs};
use crate::cli::{EngineFlags, flag_value, output};
use crate::engine::{EngineOptions, Instruments, Tiers, inspect};
use crate::measure::revision::{Builder, Recipe, Source};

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
    /// Regions as HIR, after the passes of --jit-passes
    Hir,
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
    /// Show bytecode, SSA or HIR as this pass finds it; `cfg:2` is the second `cfg` of the list
    #[arg(long, value_name = "PASS", conflicts_with = "after")]
    before: Option<String>,
    /// Show bytecode, SSA or HIR as this pass leaves it
    #[arg(long, value_name = "PASS")]
    after: Option<String>,
    /// Show only this function or method; top-level code is `{main}`, and the closure of line 12 is `{closure:12}`
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Run the script and show the code that gets hot; without this, every function is compiled with no profile
    #[arg(long)]
    run: bool,
    /// How to print it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Build this git revision, and show what that makes of the code
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    engine: EngineFlags,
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
            ends_in(&name, &wanted) || ends_in(&wanted, &name) || is_closure_named(&name, &wanted)
        })
    }
}

/// PHP's name for a closure ends with its line, as in `{closure:f():12}`. `{closure}` stands for any.
fn is_closure_named(name: &str, wanted: &str) -> bool {
    let ending = wanted.strip_prefix("{closure").filter(|_| name.contains("{closure:"));
    ending.is_some_and(|ending| name.ends_with(ending))
}

/// A point in a list of passes, by the name of one.
enum Moment {
    Before(String),
    After(String),
}

impl Moment {
    fn text(&self) -> &str {
        let (Self::Before(text) | Self::After(text)) = self;
        text
    }

    fn pass(&self) -> &str {
        self.text().split(':').next().unwrap_or_default()
    }

    /// How many of the passes have run by then. `list` shows them.
    fn passes_done<'a>(&self, passes: impl Iterator<Item = &'a str>, list: impl std::fmt::Display) -> Result<usize> {
        let text = self.text();
        let number = text.split_once(':').map_or(Some(1), |(_, number)| number.parse::<usize>().ok());
        let mut positions = passes.enumerate().filter(|&(_, pass)| pass == self.pass());
        let found = number.and_then(|number| positions.nth(number.checked_sub(1)?));
        let (position, _) = found.with_context(|| format!("there is no `{text}` in the passes {list}"))?;
        Ok(position + usize::from(matches!(self, Self::After(_))))
    }
}

impl Stage {
    pub(crate) fn is_compiled(self) -> bool {
        !matches!(self, Self::Bytecode | Self::Passes | Self::Ssa)
    }
}

/// Becomes the same command of another revision's binary, so it returns only an error.
fn hand_over(revision: String, is_request: bool) -> Result<ExitCode> {
    let mut words = Vec::from_iter(std::env::args_os().skip(1));
    let at = words.iter().position(|word| word == "--rev" || word.as_encoded_bytes().starts_with(b"--rev="));
    let at = at.expect("the flag was given");
    words.drain(at..=at + usize::from(words[at] == "--rev"));
    let llvm = words.iter().any(|word| word.to_string_lossy().split(['=', '+']).any(|name| name == "llvm"));
    let recipe = Recipe { llvm, sqlite: is_request, rebuild: false };
    let jitlab = Builder::here()?.build(&Source::Revision(revision), recipe)?;
    Err(Command::new(&jitlab).args(words).exec()).with_context(|| format!("could not start {}", jitlab.display()))
}

fn compiled_sections(
    options: &EngineOptions,
    subject: &Subject,
    runs: bool,
    (stage, filter, moment): (Stage, &Filter, Option<Moment>),
) -> Result<Vec<Section>> {
    let passes = options.jit_pipeline().map_err(anyhow::Error::msg)?;
    let passes_done = moment.map(|moment| moment.passes_done(passes.names(), &passes)).transpose()?;
    jit::sections(stage, filter, passes_done, |watcher| match subject.file().filter(|_| !runs) {
        Some(file) => inspect::compile_unrun(options, file, watcher),
        None => subject.run(options, Instruments { watchers: vec![watcher], ..Instruments::default() }, None).map(drop),
    })
}

pub(crate) fn dump(
    DumpArgs { stage, before, after, function, run, format, rev, subject, engine }: DumpArgs,
) -> Result<ExitCode> {
    if let Some(revision) = rev {
        return hand_over(revision, subject.is_request());
    }
    let (options, filter, stage_name) =
        (engine.with_one_tier_by_default().options()?, Filter(function), flag_value(stage));
    let is_compiled = stage.is_compiled();
    let moment = before.map(Moment::Before).or(after.map(Moment::After));
    ensure!(
        moment.is_none() || matches!(stage, Stage::Bytecode | Stage::Ssa | Stage::Hir),
        "--before and --after go with the stages `bytecode`, `ssa` and `hir`, not `{stage_name}`"
    );
    ensure!(
        !run || is_compiled,
        "the stage `{stage_name}` is the same whether the script runs or not; leave out --run"
    );
    ensure!(format == Format::Text || stage != Stage::Passes, "the stage `passes` has no graph; try `bytecode`");
    ensure!(!is_compiled || options.backend != Tiers::interpreter(), inspect::NO_JIT);

    let subject = Subject::of(subject)?;
    let sections = if is_compiled {
        compiled_sections(&options, &subject, run, (stage, &filter, moment))?
    } else {
        bytecode::sections(&options, &subject.files(&options)?, stage, &filter, moment)?
    };
    if sections.is_empty() {
        let named = filter.0.map(|name| format!(" named `{name}`")).unwrap_or_default();
        ensure!(is_compiled && (run || subject.file().is_none()), "{} has no function{named}", subject.name);
        tell!("no function{named} got hot enough to be compiled; --eager compiles whatever runs");
    }
    output::print_text(&match format {
        Format::Text => sections.iter().map(|section| format!("; {}\n{}\n", section.title, section.text)).collect(),
        Format::Dot => graph::dot(&sections),
    })?;
    Ok(ExitCode::SUCCESS)
}
