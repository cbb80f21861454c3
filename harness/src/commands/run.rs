//! `jitlab run` and `jitlab compile`: hand PHP files to the engine, and pass on its status and counters.

use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use jitlab_vm::instrument::opcode_hooks::OpcodeHooks;

use crate::cli::{CompileArgs, RunArgs, inputs};
use crate::engine::{self, Stats, callgrind_marks};

/// PHP's exit status after a fatal error.
const FATAL_ERROR: u8 = 255;

pub(crate) fn run(args: RunArgs, hooks: OpcodeHooks) -> Result<ExitCode> {
    let options = args.engine.options()?;
    let (script, script_args) = args.script_and_args.split_first().expect("clap requires FILE");
    let script = Path::new(script);
    inputs::require_script(script)?;
    let stats_file = args.stats.as_deref().map(StatsFile::reserve).transpose()?;

    let on_phase = callgrind_marks::observer(args.count_phases);
    let (status, stats) =
        engine::run(&options, script, script_args, &args.ini, on_phase, hooks).map_err(|why| anyhow!(why))?;
    if let Some(file) = stats_file {
        file.write(&stats)?;
    }
    // The kernel keeps only the low byte of PHP's status too.
    Ok(ExitCode::from(status as u8))
}

pub(crate) fn compile(args: CompileArgs) -> Result<ExitCode> {
    let options = args.engine.options()?;
    let files = inputs::php_files(&args.paths)?;
    let stats_file = args.stats.as_deref().map(StatsFile::reserve).transpose()?;
    let stats = match engine::compile(&options, &files) {
        Ok(stats) => stats,
        Err(why) => {
            tell!("error: {why}");
            return Ok(ExitCode::from(FATAL_ERROR));
        }
    };
    if let Some(file) = stats_file {
        file.write(&stats)?;
    }
    tell!(
        "files: {}, regions: {}, bytecode instructions: {}, code: {} bytes, JIT time: {:.1} ms",
        files.len(),
        stats.jit.regions_compiled,
        stats.jit.ops_compiled,
        stats.jit.code_bytes,
        stats.jit.compile_ns as f64 / 1e6
    );
    ensure!(stats.jit.regions_failed == 0, "{} of the regions failed to compile", stats.jit.regions_failed);
    Ok(ExitCode::SUCCESS)
}

/// The target of `--stats`, found writable before the work begins.
pub(super) struct StatsFile(PathBuf);

impl StatsFile {
    pub fn reserve(path: &Path) -> Result<Self> {
        // Absolute, because the script may change directory.
        File::options()
            .create(true)
            .append(true)
            .open(path)
            .and_then(|_| path::absolute(path))
            .map(Self)
            .with_context(|| format!("could not write {}", path.display()))
    }

    pub fn write(&self, stats: &Stats) -> Result<()> {
        fs::write(&self.0, serde_json::to_string(stats)? + "\n")
            .with_context(|| format!("could not write {}", self.0.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stats_file_is_replaced_only_when_there_are_stats() {
        let old = tempfile::NamedTempFile::new().unwrap();
        fs::write(old.path(), "earlier").unwrap();
        let file = StatsFile::reserve(old.path()).unwrap();
        assert_eq!(fs::read(old.path()).unwrap(), b"earlier");

        let stats = Stats { peak_heap_bytes: 7, ..Stats::default() };
        file.write(&stats).unwrap();
        assert_eq!(serde_json::from_slice::<Stats>(&fs::read(old.path()).unwrap()).unwrap(), stats);
    }
}
