//! A testbed for comparing JIT strategies on PHP.
//!
//! The command line is the interface; `jitlab --help` describes it.

mod ab;
mod bench;
mod cache;
mod cli;
mod document;
mod dump;
mod engine;
mod experiment;
mod flags;
mod opt_diff;
mod output;
mod phases;
#[cfg(feature = "report")]
mod report;
mod results;
mod revision;
mod run;
mod sides;
mod statistics;
mod text;

use std::process::ExitCode;

use clap::Parser;

use cli::{Cli, Command};

/// Runs the `jitlab` command on this process's arguments.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::run(args),
        Command::Compile(args) => run::compile(args),
        Command::Dump(args) => dump::dump(args),
        Command::OptDiff(args) => opt_diff::opt_diff(&args),
        Command::OptDiffSide(args) => opt_diff::side::serve(args),
        Command::Bench(args) => bench::bench(&args),
        Command::Ab(args) => ab::ab(&args),
        #[cfg(feature = "report")]
        Command::Report(args) => report::report(&args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
