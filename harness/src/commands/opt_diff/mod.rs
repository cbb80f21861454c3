//! `jitlab opt-diff`: compiles a source tree under two pipelines or two revisions, and compares the code.

mod comparison;
mod compiled;
pub(crate) mod side;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::measuring::Format;
use crate::cli::sides::{Program, Side, SideArgs};
use crate::cli::{flag_value, inputs, output};
use crate::commands::dump::Stage;
use crate::measure::revision::Recipe;
use crate::measure::workloads::embedded;
use comparison::Comparison;
use compiled::Dumper;
use side::Child;

#[derive(Debug, Args)]
pub(crate) struct OptDiffArgs {
    /// PHP files, and folders to search for *.php
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// What to compare: bytecode, hir, lir or asm
    #[arg(long, value_enum, default_value = "bytecode", hide_possible_values = true)]
    stage: Stage,
    /// For the JIT's stages: run each file or built-in workload, and compare the code that gets hot
    #[arg(long)]
    run: bool,
    /// Show how the code of each changed function differs
    #[arg(long)]
    diff: bool,
    /// How to print the comparison
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    sides: SideArgs,
}

pub(crate) fn opt_diff(args: &OptDiffArgs) -> Result<ExitCode> {
    let sides = args.sides.sides()?;
    ensure!(
        !sides.iter().any(|side| matches!(side.program, Program::Command(_))),
        "an outside command has no bytecode to compare; use --a or --a-rev, and --b or --b-rev"
    );
    let stage = args.stage;
    ensure!(
        matches!(stage, Stage::Bytecode | Stage::Hir | Stage::Lir | Stage::Asm),
        "the stage `{}` cannot be compared; use bytecode, hir, lir or asm",
        flag_value(stage)
    );
    ensure!(
        !args.run || stage.is_compiled(),
        "bytecode is the same whether it runs or not; give --stage hir, lir or asm"
    );
    let is_workload =
        |path: &PathBuf| args.run && !path.exists() && embedded::workloads().any(|it| path.as_os_str() == it.name);
    let (mut files, paths): (Vec<_>, Vec<_>) = args.paths.iter().cloned().partition(is_workload);
    files.extend(inputs::php_files(&paths)?);
    let jitlab = |side: &Side| {
        side.jitlab(Recipe { llvm: side.flags.needs_llvm(), ..Recipe::default() })?.context("a side has no jitlab")
    };

    let mut comparison = Comparison::new(sides.each_ref().map(ToString::to_string), args.diff);
    if stage.is_compiled() {
        let dumper = |side| jitlab(side).map(|jitlab| Dumper { side, jitlab, stage, runs: args.run });
        let [a, b] = [dumper(&sides[0])?, dumper(&sides[1])?];
        for file in &files {
            comparison.add(file, [a.compile(file)?, b.compile(file)?]);
        }
        comparison.finish(Default::default());
    } else {
        let start = |side| Child::start(side, &jitlab(side)?, &files);
        let [mut a, mut b] = [start(&sides[0])?, start(&sides[1])?];
        for file in &files {
            comparison.add(file, [a.next_file()?, b.next_file()?]);
        }
        comparison.finish([a.passes()?, b.passes()?]);
    }
    ensure!(comparison.files > 0, "no file compiles on both sides");
    output::print(args.format, &comparison.blocks(), &comparison)?;
    // Each line of a diff is kept from being read as markup.
    let margin = match args.format {
        Format::Table => "",
        Format::Markdown => "    ",
        Format::Latex => "% ",
        Format::Json => return Ok(ExitCode::SUCCESS),
    };
    output::print_text(&comparison.diffs().lines().map(|line| format!("{margin}{line}\n")).collect::<String>())?;
    Ok(ExitCode::SUCCESS)
}
