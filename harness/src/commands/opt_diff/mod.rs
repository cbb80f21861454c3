//! `jitlab opt-diff`: compiles a source tree under two pipelines or two revisions, runs none of it, and compares.

mod comparison;
pub(crate) mod side;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::measuring::Format;
use crate::cli::sides::{Program, SideArgs};
use crate::cli::{inputs, output};
use crate::measure::revision::Recipe;
use crate::render::text::printable;
use comparison::Comparison;
use side::Child;

#[derive(Debug, Args)]
pub(crate) struct OptDiffArgs {
    /// PHP files, and folders to search for *.php
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Show how the bytecode of each changed function differs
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
    let files = inputs::php_files(&args.paths)?;
    let mut children = Vec::new();
    for side in &sides {
        let jitlab = side.jitlab(Recipe { llvm: side.flags.needs_llvm(), ..Recipe::default() })?;
        children.push(Child::start(side, &jitlab.context("a side has no jitlab")?, &files)?);
    }

    let mut comparison = Comparison::new(sides.each_ref().map(ToString::to_string), args.diff);
    for file in &files {
        match (children[0].next_file()?, children[1].next_file()?) {
            (Ok(a), Ok(b)) => comparison.add(&file.to_string_lossy(), [a, b]),
            (Err(why), _) | (_, Err(why)) => {
                tell!("warning: left out: {}", printable(&why));
                comparison.files_left_out += 1;
            }
        }
    }
    ensure!(comparison.files > 0, "no file compiles on both sides");
    comparison.finish([children[0].passes()?, children[1].passes()?]);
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
