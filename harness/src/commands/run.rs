//! `jitlab run` and `jitlab compile`: hand PHP files to the engine, and pass on its status and counters.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use jitlab_vm::instrument::opcode_hooks::OpcodeHooks;

use crate::cli::php::{self, PhpFlags};
use crate::cli::{CompileArgs, RunArgs, inputs};
use crate::engine::{self, Script, Stats, Task, callgrind_marks};

/// PHP's exit status after a fatal error.
const FATAL_ERROR: u8 = 255;
/// In place of a script's name.
const STDIN: &str = "-";
const LIST_EXTENSIONS: &str = r#"
    $names = get_loaded_extensions();
    natcasesort($names);
    echo "[PHP Modules]\n", implode("\n", $names), "\n\n[Zend Modules]\n\n";
"#;

pub(crate) fn run(args: RunArgs, hooks: OpcodeHooks) -> Result<ExitCode> {
    let options = args.engine.options()?;
    let task = task_of(&args.php, args.script_and_args)?;
    let ini = args.php.ini_file.followed_by(&args.ini)?;
    let stats_file = args.stats.as_deref().map(StatsFile::reserve).transpose()?;

    let on_phase = callgrind_marks::observer(args.count_phases);
    let (status, stats) = engine::run(&options, &task, &ini, on_phase, hooks).map_err(|why| anyhow!(why))?;
    if let Some(file) = stats_file {
        file.write(&stats)?;
    }
    // The kernel keeps only the low byte of PHP's status too.
    Ok(ExitCode::from(status as u8))
}

/// `words` are what follows the flags.
fn task_of(flags: &PhpFlags, mut words: Vec<OsString>) -> Result<Task> {
    if flags.shows_version {
        let version = env!("CARGO_PKG_VERSION");
        return Ok(Task::Code(
            format!("printf(\"PHP %s (cli) (jitlab {version})\\n\", PHP_VERSION);").into(),
            Vec::new(),
        ));
    }
    if flags.lists_extensions {
        return Ok(Task::Code(LIST_EXTENSIONS.into(), Vec::new()));
    }
    if let Some(code) = &flags.code {
        return Ok(Task::Code(code.clone(), words));
    }
    match &flags.file {
        Some(file) => words.insert(0, file.clone()),
        None if words.is_empty() || php::follows_separator(words.len()) => words.insert(0, STDIN.into()),
        None => {}
    }
    if flags.lints {
        return words.into_iter().map(read_script).collect::<Result<_>>().map(Task::Lint);
    }
    let script = read_script(words.remove(0))?;
    Ok(Task::Run(script, words))
}

fn read_script(name: OsString) -> Result<Script> {
    if name == STDIN {
        ensure!(!io::stdin().is_terminal(), "name a script, or pipe one in; `--help` says more");
        let mut source = Vec::new();
        io::stdin().read_to_end(&mut source).context("could not read the script from stdin")?;
        return Ok(Script { path: None, source });
    }
    let path = PathBuf::from(name);
    inputs::require_script(&path)?;
    let source = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Script { path: Some(path), source })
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
