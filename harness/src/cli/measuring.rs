//! The grammar of `bench`, `ab` and `report`.

use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};

use super::{ini_setting, setting};
use crate::cli::sides::SideArgs;
use crate::results::Shard;

pub(crate) const MAX_ITERATIONS: i64 = 100_000;
pub(crate) const MAX_PROCESSES: u32 = 1000;

#[derive(Debug, Args)]
pub(crate) struct BenchArgs {
    /// Also measure this PHP binary: with its JIT off, in function mode and in tracing mode. Its php-cgi serves sites
    #[arg(long, value_name = "PATH", help_heading = "Peers")]
    pub(crate) php: Option<PathBuf>,
    /// Also measure the C twins of the kernels that have one
    #[arg(long, help_heading = "Peers")]
    pub(crate) native: bool,
    #[command(flatten)]
    pub(crate) run: RunFlags,
}

#[derive(Debug, Args)]
pub(crate) struct AbArgs {
    /// Exit with 1 if b needs this much more instructions on any workload, or time if they are not counted
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub(crate) fail_above: Option<f64>,
    #[command(flatten)]
    pub(crate) sides: SideArgs,
    #[command(flatten)]
    pub(crate) run: RunFlags,
}

#[derive(Debug, Args)]
pub(crate) struct ReportArgs {
    /// Folders written by `jitlab bench` or `jitlab ab`, such as the shards of one run
    #[arg(value_name = "DIR", required = true)]
    pub(crate) folders: Vec<PathBuf>,
    /// Where to write the page, figures and tables [default: the folder itself, or a new one for several]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// How to print the tables
    #[arg(long, value_enum, default_value_t)]
    pub(crate) format: Format,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Measuring")]
pub(crate) struct RunFlags {
    /// `kernels`, `apps`, `features`, `sites`, a suite's .toml file, or your own PHP files [default: kernels and apps]
    #[arg(value_name = "SUITE|FILE", help_heading = "Arguments")]
    pub(crate) sources: Vec<PathBuf>,
    /// Measure only these workloads or sites
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(crate) only: Vec<String>,
    /// Fewer and shorter processes, only warm iterations counted, and a few workloads unless you name some
    #[arg(long)]
    pub(crate) quick: bool,
    /// What to measure
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "instructions,wall,compile")]
    pub(crate) metrics: Vec<Metric>,
    /// Iterations before the measured ones [default: 5, or 2 with --quick, or 50 and 10 for sites; bench then looks for the steady state]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=MAX_ITERATIONS))]
    pub(crate) warmup: Option<u32>,
    /// Measured iterations in each process [default: 3 to 20 timed; 1 under Callgrind]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_ITERATIONS))]
    pub(crate) iterations: Option<u32>,
    /// Exactly this many timed processes for each workload and configuration
    #[arg(long, value_name = "N", conflicts_with_all = ["precision", "budget"])]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_PROCESSES)))]
    pub(crate) processes: Option<u32>,
    /// After a pilot, time enough processes to know each speed-up within this [default in ab: 1, or 2 with --quick]
    #[arg(long, value_name = "PERCENT", value_parser = positive_percent)]
    pub(crate) precision: Option<f64>,
    /// How long timed processes may take in all, to reach the precision [default: 120, or 15 with --quick]
    #[arg(long, value_name = "SECONDS")]
    pub(crate) budget: Option<u32>,
    /// Have Callgrind simulate the caches and the branch predictor
    #[arg(long)]
    pub(crate) simulate: bool,
    /// Decides the order of the processes [default: random, and recorded]
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u32>,
    /// Stop a process after this long; under Callgrind it gets 50 times as long
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = value_parser!(u32).range(1..))]
    pub(crate) timeout: u32,
    /// Measure only the K-th of N shares of the workloads, counting from 1
    #[arg(long, value_name = "K/N", value_parser = shard)]
    pub(crate) shard: Option<Shard>,
    /// A new or empty folder for the results [default: results/local/TIMESTAMP]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Go on with the run in --out, or else the latest in results/local, keeping what it finished
    #[arg(long)]
    pub(crate) resume: bool,
    /// How to print the tables
    #[arg(long, value_enum, default_value_t)]
    pub(crate) format: Format,
    /// Change a php.ini setting, for every workload on every configuration
    #[arg(short = 'd', value_name = "KEY=VALUE", value_parser = ini_setting)]
    pub(crate) ini: Vec<(String, String)>,
    #[command(flatten)]
    pub(crate) sweep: SweepFlags,
}

/// The engine flags of `jitlab run`, which checks them. A list compares its values.
#[derive(Debug, Args)]
#[command(next_help_heading = "Engine")]
pub(crate) struct SweepFlags {
    /// The back ends to measure, separated by commas [default in bench and check: each, and template+ir]
    #[arg(long = "backend", value_name = "LIST", value_delimiter = ',')]
    pub(crate) backends: Vec<String>,
    /// How hot code is divided into regions; a list compares them
    #[arg(long = "mode", value_name = "LIST", value_delimiter = ',')]
    pub(crate) modes: Vec<String>,
    /// Change a tunable of the engine; a list of values compares them
    #[arg(long = "set", value_name = "KEY=VALUE,...", value_parser = setting)]
    pub(crate) settings: Vec<(String, String)>,
    /// Compile each function at its first execution
    #[arg(long)]
    pub(crate) eager: bool,
    /// The optimizer's passes, as one pipeline
    #[arg(long, value_name = "LIST")]
    pub(crate) passes: Option<String>,
    /// The JIT's passes over HIR, as one pipeline
    #[arg(long, value_name = "LIST")]
    pub(crate) jit_passes: Option<String>,
    /// Check inferred facts while running
    #[arg(long)]
    pub(crate) verify_types: bool,
    /// Run a hook at an opcode
    #[arg(long = "hook", value_name = "OPCODE=HOOK")]
    pub(crate) hooks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Metric {
    /// Callgrind's instruction counts, by phase
    Instructions,
    /// Wall time of each iteration
    Wall,
    /// Compile latency, code size and the engine's other counters
    Compile,
    /// The type tests, other guards and count operations that compiled code runs
    Checks,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub(crate) enum Format {
    #[default]
    Table,
    Markdown,
    Json,
    Latex,
}

fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| "write a percentage such as 0.5".to_owned())
}

fn positive_percent(text: &str) -> Result<f64, String> {
    percent(text).and_then(|number| if number > 0.0 { Ok(number) } else { Err("it must be above 0".to_owned()) })
}

fn shard(text: &str) -> Result<Shard, String> {
    let shard = || {
        let (number, of) = text.split_once('/')?;
        Some(Shard { number: number.parse().ok()?, of: of.parse().ok()? })
    };
    let shard = shard().filter(|shard| (1..=shard.of).contains(&shard.number));
    shard.ok_or_else(|| "write it as K/N, with K from 1 to N".to_owned())
}

/// The arguments of one command, for tests.
#[cfg(test)]
pub(crate) fn parsed<T: Args>(words: &[&str]) -> T {
    let command = T::augment_args(clap::Command::new("test").no_binary_name(true));
    T::from_arg_matches(&command.try_get_matches_from(words).unwrap()).unwrap()
}
