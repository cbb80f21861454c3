//! The command line's grammar. It is a public contract: flags are added, never changed.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

use crate::engine::{Backend, EngineOptions};
use crate::phases::Scope;

/// Compare JIT strategies on real PHP
#[derive(Debug, Parser)]
#[command(name = "jitlab", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Run a PHP script, as `php -n` does
    #[command(override_usage = "jitlab run [OPTIONS] <FILE> [ARGS]...")]
    Run(RunArgs),
    /// JIT-compile every function of some PHP files, and run nothing
    Compile(CompileArgs),
    /// Show a PHP file at one stage, from bytecode to machine code
    Dump(crate::dump::DumpArgs),
    /// Compare what two pipelines or two revisions make of a source tree, and run nothing
    OptDiff(crate::opt_diff::OptDiffArgs),
    /// How `jitlab opt-diff` runs each side; not part of the contract
    #[command(hide = true)]
    OptDiffSide(crate::opt_diff::side::SideCommandArgs),
    /// Measure workloads on each back end, then print a table and draw charts
    Bench(BenchArgs),
    /// Make the table and the charts again from a results folder
    #[cfg(feature = "report")]
    Report(ReportArgs),
}

/// How hot code is divided into regions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Mode {
    /// A region is a whole function
    #[default]
    Function,
}

/// The engine flags that read the same in every command.
#[derive(Debug, Args)]
#[command(next_help_heading = "Engine")]
pub(crate) struct CommonEngineFlags {
    /// How hot code is divided into regions
    #[arg(long, value_enum, default_value_t)]
    pub(crate) mode: Mode,
    /// Compile each function at its first execution
    #[arg(long)]
    pub(crate) eager: bool,
    /// The optimizer's passes, separated by commas; `none`; `default` expands in place
    #[arg(long, value_name = "LIST", default_value = "default")]
    pub(crate) passes: String,
}

impl CommonEngineFlags {
    /// The complete options, checked by the engine.
    pub(crate) fn options(&self, backend: Backend, settings: Vec<(String, String)>) -> anyhow::Result<EngineOptions> {
        // The engine has one mode, so it takes no option for it.
        let Mode::Function = self.mode;
        let options = EngineOptions { backend, eager: self.eager, passes: self.passes.clone(), settings };
        options.validate().map_err(anyhow::Error::msg)?;
        Ok(options)
    }
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Engine")]
pub(crate) struct EngineFlags {
    /// What runs hot code
    #[arg(long, value_enum, default_value_t)]
    backend: Backend,
    /// Change a tunable of the engine
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
    #[command(flatten)]
    common: CommonEngineFlags,
}

impl EngineFlags {
    pub(crate) fn options(self) -> anyhow::Result<EngineOptions> {
        self.common.options(self.backend, self.settings)
    }
}

#[derive(Debug, Args)]
pub(crate) struct RunArgs {
    /// Write the engine's counters to this file, as JSON
    #[arg(long, value_name = "FILE")]
    pub(crate) stats: Option<PathBuf>,
    /// Change a php.ini setting
    #[arg(short = 'd', value_name = "KEY=VALUE", value_parser = ini_setting)]
    pub(crate) ini: Vec<(String, String)>,
    /// How `jitlab bench` asks its children to mark phases for Callgrind; not part of the contract
    #[arg(long, hide = true, value_enum)]
    pub(crate) count_phases: Option<Scope>,
    /// The script; everything after it is the script's own
    #[arg(value_name = "FILE", required = true, trailing_var_arg = true)]
    pub(crate) script_and_args: Vec<OsString>,
    #[command(flatten)]
    pub(crate) engine: EngineFlags,
}

#[derive(Debug, Args)]
pub(crate) struct CompileArgs {
    /// Write the engine's counters to this file, as JSON
    #[arg(long, value_name = "FILE")]
    pub(crate) stats: Option<PathBuf>,
    /// PHP files, and folders to search for *.php
    #[arg(value_name = "PATH", required = true)]
    pub(crate) paths: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) engine: EngineFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Metric {
    /// Callgrind's instruction counts, by phase
    Instructions,
    /// Wall time of each iteration
    Wall,
    /// Compile latency, code size and the engine's other counters
    Compile,
}

const MAX_ITERATIONS: i64 = 100_000;

#[derive(Debug, Args)]
pub(crate) struct BenchArgs {
    /// `kernels`, `apps`, or your own PHP files [default: both suites]
    #[arg(value_name = "SUITE|FILE")]
    pub(crate) sources: Vec<PathBuf>,
    /// Measure only these workloads
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(crate) only: Vec<String>,
    /// Fewer iterations, no counting during warm-up, and five workloads unless you name some
    #[arg(long)]
    pub(crate) quick: bool,
    /// What to measure
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "instructions,wall,compile")]
    pub(crate) metrics: Vec<Metric>,
    /// Iterations before the measured ones [default: 5; 3 with --quick]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MAX_ITERATIONS))]
    pub(crate) warmup: Option<u32>,
    /// Measured iterations in each process [default: 10 timed, or 5 with --quick; 1 under Callgrind]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_ITERATIONS))]
    pub(crate) iterations: Option<u32>,
    /// Stop a process after this long; under Callgrind it gets 50 times as long
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = value_parser!(u32).range(1..))]
    pub(crate) timeout: u32,
    /// Also measure this PHP binary, with opcache on and its JIT off
    #[arg(long, value_name = "PATH")]
    pub(crate) php: Option<PathBuf>,
    /// A new or empty folder for the results [default: results/local/TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// How to print the table
    #[cfg(feature = "report")]
    #[arg(long, value_enum, default_value_t)]
    pub(crate) format: Format,
    /// The back ends to compare, separated by commas [default: all]
    #[arg(long = "backend", value_name = "LIST", value_delimiter = ',', help_heading = "Engine")]
    pub(crate) backends: Vec<Backend>,
    /// Change a tunable of the engine; a list of values compares them
    #[arg(long = "set", value_name = "KEY=VALUE,...", value_parser = setting, help_heading = "Engine")]
    pub(crate) settings: Vec<(String, String)>,
    #[command(flatten)]
    pub(crate) engine: CommonEngineFlags,
}

#[cfg(feature = "report")]
#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    Markdown,
    Json,
}

#[cfg(feature = "report")]
#[derive(Debug, Args)]
pub(crate) struct ReportArgs {
    /// A folder written by `jitlab bench`
    #[arg(value_name = "DIR")]
    pub(crate) folder: PathBuf,
    /// Where to write the charts [default: the results folder]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// How to print the table
    #[arg(long, value_enum, default_value_t)]
    pub(crate) format: Format,
}

/// A value's name on the command line.
pub(crate) fn flag_value(value: impl ValueEnum) -> String {
    value.to_possible_value().expect("no value is skipped").get_name().to_owned()
}

fn setting(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() && !value.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write it as KEY=VALUE".to_owned()),
    }
}

/// As in PHP, a key alone sets it to 1.
fn ini_setting(text: &str) -> Result<(String, String), Infallible> {
    let (key, value) = text.split_once('=').unwrap_or((text, "1"));
    Ok((key.to_owned(), value.to_owned()))
}

#[cfg(test)]
pub(crate) fn bench_args(words: &[&str]) -> BenchArgs {
    match Cli::parse_from(["jitlab", "bench"].iter().chain(words)).command {
        Command::Bench(args) => args,
        other => panic!("parsed as {other:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_args(line: &str) -> RunArgs {
        match Cli::parse_from(line.split(' ')).command {
            Command::Run(args) => args,
            other => panic!("parsed as {other:?}"),
        }
    }

    #[test]
    fn everything_after_the_script_is_the_scripts_own() {
        let args = run_args("jitlab run --backend interp a.php -- --backend ir -d x --help");
        assert_eq!(args.script_and_args, ["a.php", "--", "--backend", "ir", "-d", "x", "--help"]);
        assert_eq!(args.engine.backend, Backend::Interp);
        assert!(args.ini.is_empty());
    }

    #[test]
    fn the_flags_default_to_the_engines_defaults() {
        assert_eq!(run_args("jitlab run a.php").engine.options().unwrap(), EngineOptions::default());
    }

    #[test]
    fn ini_settings_read_as_in_php() {
        let args = run_args("jitlab run -d a=b=c -dflag -d empty= a.php");
        let pairs: Vec<_> = args.ini.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        assert_eq!(pairs, [("a", "b=c"), ("flag", "1"), ("empty", "")]);
    }
}
