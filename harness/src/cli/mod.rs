//! The command line's grammar. It is a public contract: flags are added, never changed.

pub(crate) mod flags;
pub(crate) mod inputs;
pub(crate) mod measuring;
pub(crate) mod output;
pub(crate) mod php;
pub(crate) mod sides;
pub(crate) mod sites;

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

use crate::engine::callgrind_marks::Scope;
use crate::engine::{EngineOptions, Mode, Tiers};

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
    #[command(override_usage = "jitlab run [OPTIONS] [FILE] [ARGS]...")]
    #[command(after_help = "Example: jitlab run --backend cranelift -d memory_limit=1G script.php first-argument")]
    Run(RunArgs),
    /// Serve a web request, as `php-cgi -n` does, or repeat it on warm code
    Cgi(crate::commands::cgi::CgiArgs),
    /// JIT-compile every function of some PHP files, and run nothing
    #[command(after_help = "Example: jitlab compile --backend cranelift --stats stats.json src/")]
    Compile(CompileArgs),
    /// Show a PHP file at one stage, from bytecode to machine code
    #[command(after_help = "Example: jitlab dump --stage lir script.php")]
    Dump(crate::commands::dump::DumpArgs),
    /// Run some PHP, and say which lines cost most and why
    #[command(after_help = "Example: jitlab explain --html page.html script.php first-argument")]
    Explain(crate::commands::explain::ExplainArgs),
    /// Compare what two pipelines or two revisions make of a source tree
    #[command(after_help = "Example: jitlab opt-diff --b '--passes default,cfg' src/")]
    OptDiff(crate::commands::opt_diff::OptDiffArgs),
    /// How `jitlab opt-diff` runs each side; not part of the contract
    #[command(hide = true)]
    OptDiffSide(crate::commands::opt_diff::side::SideCommandArgs),
    /// Measure workloads on each back end, then print a table and draw charts
    #[command(after_help = "Example: jitlab bench kernels --quick --backend interp,ir --mode function,tracing")]
    Bench(Box<measuring::BenchArgs>),
    /// Compare two sets of flags, two revisions or two commands, and say whether, where and why they differ
    #[command(after_help = "Example: jitlab ab apps --b '--set inlining=off' --format markdown")]
    Ab(Box<measuring::AbArgs>),
    /// Make a page, figures and tables from results folders
    #[cfg(feature = "charts")]
    #[command(after_help = "Example: jitlab report results/strategies --out report/")]
    Report(measuring::ReportArgs),
    /// Run .php and .phpt files on every back end and mode, and report those that print anything else than they should
    Check(crate::commands::check::CheckArgs),
    /// Find the one application of a pass, or the one compiled region, that makes a script go wrong
    #[command(override_usage = "jitlab bisect [OPTIONS] <FILE> [ARGS]...")]
    Bisect(crate::commands::bisect::BisectArgs),
    /// List the tunables of --set, the passes and the opcodes
    #[command(after_help = "Example: jitlab options")]
    Options,
    /// Say which tools are there, whether the processor will do, and what may disturb a measurement
    #[command(after_help = "Example: jitlab doctor")]
    Doctor,
    /// Print a script that completes jitlab's commands and flags in a shell
    #[command(after_help = "Example: jitlab completions bash")]
    Completions { shell: Shell },
}

pub(crate) fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "jitlab", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Engine")]
pub(crate) struct EngineFlags {
    /// What runs hot code: interp, template, cranelift, llvm or ir, or two tiers [default: template+ir, or ir in dump]
    #[arg(long)]
    backend: Option<Tiers>,
    /// How hot code is divided into regions
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    /// Compile each function at its first execution
    #[arg(long)]
    eager: bool,
    /// The optimizer's passes, separated by commas; `none`; `default` expands in place
    #[arg(long, value_name = "LIST", default_value = "default")]
    passes: String,
    /// The JIT's passes over HIR, written as for --passes
    #[arg(long, value_name = "LIST", default_value = "default")]
    jit_passes: String,
    /// Check what the optimizer inferred against the running values, in compiled code too
    #[arg(long)]
    verify_types: bool,
    /// Run the hook `count` or `trace` before each instruction with an opcode, or `all`; it reports on stderr
    #[arg(long = "hook", value_name = "OPCODE=HOOK", value_parser = setting)]
    hooks: Vec<(String, String)>,
    /// Change a tunable of the engine; `jitlab options` lists them
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
    /// Start from what an earlier run has learnt, and so compile sooner
    #[arg(long, value_name = "FILE")]
    load_profile: Option<PathBuf>,
    /// Write what this run has learnt to a file, when it ends
    #[arg(long, value_name = "FILE")]
    save_profile: Option<PathBuf>,
}

impl EngineFlags {
    /// For a command that shows one back end's work.
    pub(crate) fn with_one_tier_by_default(self) -> Self {
        Self { backend: self.backend.or_else(|| Some(Tiers::last_of_default())), ..self }
    }

    /// The complete options, checked by the engine.
    pub(crate) fn options(self) -> anyhow::Result<EngineOptions> {
        let Self {
            backend,
            mode,
            eager,
            passes,
            jit_passes,
            verify_types,
            hooks,
            settings,
            load_profile,
            save_profile,
        } = self;
        let load_profile = load_profile.map(std::path::absolute).transpose()?;
        let save_profile = save_profile.map(std::path::absolute).transpose()?;
        let backend = backend.unwrap_or_else(|| EngineOptions::default_backend(&settings));
        let options = EngineOptions {
            backend,
            mode,
            eager,
            passes,
            jit_passes,
            verify_types,
            hooks,
            settings,
            load_profile,
            save_profile,
        };
        options.validate().map_err(anyhow::Error::msg)?;
        Ok(options)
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
    /// The script, which otherwise comes on stdin; everything after it is the script's own
    #[arg(value_name = "FILE", trailing_var_arg = true)]
    pub(crate) script_and_args: Vec<OsString>,
    #[command(flatten)]
    pub(crate) php: php::PhpFlags,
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
pub(crate) fn ini_setting(text: &str) -> Result<(String, String), Infallible> {
    let (key, value) = text.split_once('=').unwrap_or((text, "1"));
    Ok((key.to_owned(), value.to_owned()))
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
        assert_eq!(args.engine.backend, "interp".parse().ok());
        assert!(args.ini.is_empty());
    }

    #[test]
    fn each_command_has_an_example_that_parses() {
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let words = shlex::split(help.trim_start_matches("Example: ")).unwrap();
            assert_eq!(words.get(1).map(String::as_str), Some(command.get_name()));
            Cli::try_parse_from(words).unwrap();
        }
    }

    #[test]
    fn completions_offer_the_flags() {
        assert!(completions(Shell::Fish).contains("-l verify-types"));
    }

    #[test]
    fn ini_settings_read_as_in_php() {
        let args = run_args("jitlab run -d a=b=c -dflag -d empty= a.php");
        let pairs: Vec<_> = args.ini.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        assert_eq!(pairs, [("a", "b=c"), ("flag", "1"), ("empty", "")]);
    }
}
