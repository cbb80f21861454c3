//! A testbed for comparing JIT strategies on PHP.
//!
//! The command line is the interface; `jitlab --help` describes it. A program of your own can offer the same
//! command line with [opcode hooks](hook) added, through [`Jitlab`].

/// As `eprintln!`, which panics if stderr is a closed pipe or a full disk.
macro_rules! tell {
    ($($message:tt)*) => {{
        std::io::Write::write_all(&mut std::io::stderr(), (format!($($message)*) + "\n").as_bytes()).ok();
    }};
}

mod ab;
mod bench;
mod bisect;
mod cache;
mod check;
mod cli;
mod document;
mod dump;
mod engine;
mod experiment;
mod flags;
pub mod hook;
mod opt_diff;
mod options;
mod output;
mod phases;
#[cfg(feature = "report")]
mod report;
mod results;
mod revision;
mod run;
mod sides;
mod statistics;
mod symbols;
mod text;
mod trial;

use std::process::ExitCode;

use clap::Parser;
use jitlab_vm::opcode_hooks::{OpcodeHook, OpcodeHooks};

use cli::{Cli, Command};

/// Runs the `jitlab` command on this process's arguments.
pub fn main() -> ExitCode {
    Jitlab::new().main()
}

/// The `jitlab` command, with your additions. `bench` and `ab` run the same program again, so they measure them too.
#[derive(Default)]
#[must_use]
pub struct Jitlab {
    hooks: Vec<(Vec<String>, Box<dyn OpcodeHook>)>,
}

impl Jitlab {
    /// With nothing added.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `hook` before each instruction that has one of these opcodes, named as for `--hook`.
    ///
    /// Hooks are called in the order that they were added, until one does not continue.
    pub fn hook(mut self, opcodes: &[&str], hook: impl hook::Hook + 'static) -> Self {
        self.hooks.push((opcodes.iter().map(|&name| name.to_owned()).collect(), Box::new(hook::Adapter(hook))));
        self
    }

    /// Runs the command on this process's arguments.
    pub fn main(self) -> ExitCode {
        self.dispatch().unwrap_or_else(|error| {
            tell!("error: {error:#}");
            ExitCode::FAILURE
        })
    }

    fn dispatch(self) -> anyhow::Result<ExitCode> {
        match Cli::parse().command {
            Command::Run(args) => run::run(args, self.into_opcode_hooks()?),
            Command::Compile(args) => run::compile(args),
            Command::Dump(args) => dump::dump(args),
            Command::OptDiff(args) => opt_diff::opt_diff(&args),
            Command::OptDiffSide(args) => opt_diff::side::serve(args),
            Command::Check(args) => check::check(args),
            Command::Bisect(args) => bisect::bisect(args),
            Command::Options => output::print_text(&options::listing()).map(|()| ExitCode::SUCCESS),
            Command::Bench(args) => bench::bench(&args),
            Command::Ab(args) => ab::ab(&args),
            #[cfg(feature = "report")]
            Command::Report(args) => report::report(&args),
        }
    }

    fn into_opcode_hooks(self) -> anyhow::Result<OpcodeHooks> {
        let resolve = |(names, hook): (Vec<String>, _)| {
            let opcodes: Result<Vec<_>, _> = names.iter().map(|name| hook::opcodes_named(name)).collect();
            Ok((opcodes.map_err(anyhow::Error::msg)?.concat(), hook))
        };
        self.hooks.into_iter().map(resolve).collect()
    }
}
