//! `jitlab cgi`: serve one web request as `php-cgi` does, or time it over and over on warm code.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Args;
use jitlab_vm::instrument::opcode_hooks::OpcodeHooks;

use super::run::StatsFile;
use crate::cli::php::IniFile;
use crate::cli::{EngineFlags, ini_setting, inputs};
use crate::engine::callgrind_marks::{self, Scope};
use crate::engine::requests::{self, Repeats, Site};

#[derive(Debug, Args)]
#[command(after_help = "Example: jitlab cgi -T 100,50 -d opcache.validate_timestamps=0 public/index.php")]
pub(crate) struct CgiArgs {
    /// Write the engine's counters to this file, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Change a php.ini setting
    #[arg(short = 'd', value_name = "KEY=VALUE", value_parser = ini_setting)]
    ini: Vec<(String, String)>,
    /// Serve the request many times, and print on stderr how long those after the warm-up took
    #[arg(short = 'T', value_name = "[WARMUP,]REPEAT", value_parser = repeats)]
    repeats: Option<Repeats>,
    /// How `jitlab bench` asks its children to mark phases for Callgrind; not part of the contract
    #[arg(long, hide = true, value_enum)]
    count_phases: Option<Scope>,
    /// The script. The request is in the CGI variables of the environment, and its body on stdin
    #[arg(value_name = "SCRIPT")]
    script: PathBuf,
    #[command(flatten)]
    ini_file: IniFile,
    #[command(flatten)]
    engine: EngineFlags,
}

fn repeats(text: &str) -> Result<Repeats, &'static str> {
    let (warmup, timed) = text.split_once(',').unwrap_or(("0", text));
    match (warmup.parse(), timed.parse()) {
        (Ok(warmup), Ok(timed @ 1..)) => Ok(Repeats { warmup, timed }),
        _ => Err("write whole numbers, as in `50` or `100,50`; REPEAT is at least 1"),
    }
}

pub(crate) fn cgi(args: CgiArgs, hooks: OpcodeHooks) -> Result<ExitCode> {
    let options = args.engine.options()?;
    inputs::require_script(&args.script)?;
    let stats_file = args.stats.as_deref().map(StatsFile::reserve).transpose()?;
    let repeats = args.repeats.unwrap_or(Repeats { warmup: 0, timed: 1 });
    let ini = args.ini_file.followed_by(&args.ini)?;
    let site = Site { script: &args.script, ini: &ini };
    let on_phase = callgrind_marks::observer(args.count_phases);
    let served = requests::serve(&options, site, repeats, on_phase, hooks).map_err(|why| anyhow!(why))?;
    if args.repeats.is_some() {
        tell!("\nElapsed time: {:.6} sec", served.elapsed.as_secs_f64());
    }
    if let Some(file) = stats_file {
        file.write(&served.stats)?;
    }
    Ok(ExitCode::from(served.status as u8))
}
