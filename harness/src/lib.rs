//! A testbed for comparing JIT strategies on PHP.
//!
//! The command line is the interface; `jitlab --help` describes it. A program of your own can offer the same
//! command line with [back ends](backend), [passes](pass), [JIT passes](jit_pass) and [opcode hooks](hook) added, through [`Jitlab`].

/// As `eprintln!`, which panics if stderr is a closed pipe or a full disk.
macro_rules! tell {
    ($($message:tt)*) => {{
        std::io::Write::write_all(&mut std::io::stderr(), (format!($($message)*) + "\n").as_bytes()).ok();
    }};
}

#[doc(hidden)]
pub mod allocator;
mod api;
mod cli;
mod commands;
mod engine;
mod measure;
mod render;
#[cfg(feature = "charts")]
mod report;
mod results;
mod statistics;

use std::process::ExitCode;

use clap::Parser;
use jitlab_jit::FromLir;
use jitlab_optimizer::{Pass, Unit};
use jitlab_vm::instrument::opcode_hooks::{OpcodeHook, OpcodeHooks};

use cli::{Cli, Command, output};

pub use api::{backend, hook, jit_pass, pass};
use commands::{ab, bench, bisect, check, doctor, dump, opt_diff, options, run};

/// Runs the `jitlab` command on this process's arguments.
pub fn main() -> ExitCode {
    Jitlab::new().main()
}

/// The `jitlab` command, with your additions. `bench` and `ab` run the same program again, so they measure them too.
#[derive(Default)]
#[must_use]
pub struct Jitlab {
    hooks: Vec<(Vec<String>, Box<dyn OpcodeHook>)>,
    additions: engine::Additions,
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

    /// Adds a value for `--backend`. `bench` and `check` then run it beside the others.
    pub fn backend<B: backend::Backend + 'static>(mut self, name: &'static str, new: fn() -> B) -> Self {
        self.additions.backends.push((name, Box::new(move || Box::new(FromLir::new(move || backend::Adapter(new()))))));
        self
    }

    /// Adds a name for `--passes`. The pass runs only where that list has it.
    pub fn pass(mut self, name: &'static str, summary: &'static str, run: fn(&mut pass::Function)) -> Self {
        let run = Box::leak(Box::new(move |unit: &mut Unit| run(&mut pass::Function(unit))));
        self.additions.passes.push(Pass::new(name, run, summary));
        self
    }

    /// Adds a name for `--jit-passes`. The pass runs only where that list has it.
    pub fn jit_pass(mut self, name: &'static str, summary: &'static str, run: fn(&mut jit_pass::Function)) -> Self {
        let run = Box::leak(Box::new(move |hir: &mut jitlab_hir::Function| jit_pass::Function::run(hir, run)));
        self.additions.jit_passes.push(jitlab_hir::Pass { name, summary, run });
        self
    }

    /// Runs the command on this process's arguments.
    pub fn main(self) -> ExitCode {
        self.dispatch().unwrap_or_else(|error| {
            tell!("error: {error:#}");
            ExitCode::FAILURE
        })
    }

    fn dispatch(mut self) -> anyhow::Result<ExitCode> {
        std::mem::take(&mut self.additions).install().map_err(anyhow::Error::msg)?;
        match Cli::parse_from(cli::php::command_line()?).command {
            Command::Run(args) => run::run(args, self.into_opcode_hooks()?),
            Command::Cgi(args) => commands::cgi::cgi(args, self.into_opcode_hooks()?),
            Command::Compile(args) => run::compile(args),
            Command::Dump(args) => dump::dump(args),
            Command::Explain(args) => commands::explain::explain(args),
            Command::OptDiff(args) => opt_diff::opt_diff(&args),
            Command::OptDiffSide(args) => opt_diff::side::serve(args),
            Command::Check(args) => check::check(args),
            Command::Bisect(args) => bisect::bisect(args),
            Command::Options => output::print_text(&options::listing()).map(|()| ExitCode::SUCCESS),
            Command::Doctor => doctor::doctor(),
            Command::Completions { shell } => output::print_text(&cli::completions(shell)).map(|()| ExitCode::SUCCESS),
            Command::Bench(args) => bench::bench(&args),
            Command::Ab(args) => ab::ab(&args),
            #[cfg(feature = "charts")]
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
