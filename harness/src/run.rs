//! `jitlab run` and `jitlab compile`: hand PHP files to the engine, and pass on its status and counters.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use jitlab_vm::opcode_hooks::OpcodeHooks;
use walkdir::WalkDir;

use crate::cli::{CompileArgs, RunArgs};
use crate::engine::{self, Stats};
use crate::phases;

/// PHP's exit status after a fatal error.
const FATAL_ERROR: u8 = 255;

pub(crate) fn run(args: RunArgs, hooks: OpcodeHooks) -> Result<ExitCode> {
    let options = args.engine.options()?;
    let (script, script_args) = args.script_and_args.split_first().expect("clap requires FILE");
    let script = Path::new(script);
    require_script(script)?;
    let stats_file = args.stats.as_deref().map(StatsFile::reserve).transpose()?;

    let on_phase = phases::observer(args.count_phases);
    let (status, stats) =
        engine::run(&options, script, script_args, &args.ini, on_phase, hooks).map_err(|why| anyhow!(why))?;
    if let Some(file) = stats_file {
        file.write(&stats)?;
    }
    // The kernel keeps only the low byte of PHP's status too.
    Ok(ExitCode::from(status as u8))
}

pub(crate) fn require_script(script: &Path) -> Result<()> {
    let kind = fs::metadata(script).with_context(|| format!("could not open input file {}", script.display()))?;
    ensure!(!kind.is_dir(), "{} is a folder; name a PHP file", script.display());
    Ok(())
}

pub(crate) fn compile(args: CompileArgs) -> Result<ExitCode> {
    let options = args.engine.options()?;
    let files = php_files(&args.paths)?;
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

pub(crate) fn php_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    files_among(paths, &["php"])
}

/// The named files, and those under the named folders that have one of `extensions`, each once and in a fixed order.
pub(crate) fn files_among(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for root in paths {
        let before = files.len();
        fs::metadata(root).with_context(|| format!("could not open {}", root.display()))?;
        for entry in WalkDir::new(root).sort_by_file_name() {
            let entry = entry.map_err(|error| anyhow!("could not search {}: {error}", root.display()))?;
            let extension = entry.path().extension().unwrap_or_default();
            let is_php = extensions.iter().any(|wanted| extension.eq_ignore_ascii_case(wanted));
            if (is_php || entry.depth() == 0) && entry.path().is_file() {
                files.push(entry.into_path());
            } else if entry.path_is_symlink() && !entry.path().exists() {
                tell!("warning: skipping {}: it is a link to nothing", entry.path().display());
            }
        }
        ensure!(files.len() > before, "{} holds no .{} file", root.display(), extensions.join(" or ."));
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

/// The target of `--stats`, found writable before the work begins.
struct StatsFile(PathBuf);

impl StatsFile {
    fn reserve(path: &Path) -> Result<Self> {
        // Absolute, because the script may change directory.
        File::options()
            .create(true)
            .append(true)
            .open(path)
            .and_then(|_| path::absolute(path))
            .map(Self)
            .with_context(|| format!("could not write {}", path.display()))
    }

    fn write(&self, stats: &Stats) -> Result<()> {
        fs::write(&self.0, serde_json::to_string(stats)? + "\n")
            .with_context(|| format!("could not write {}", self.0.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_give_their_php_files_once_and_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::create_dir(root.join("lib.php")).unwrap();
        for name in ["b.php", "a.PHP", "notes.txt", "tool", "lib.php/c.php"] {
            fs::write(root.join(name), "<?php").unwrap();
        }
        std::os::unix::fs::symlink("gone.php", root.join("dangling.php")).unwrap();
        let found = php_files(&[root.to_owned(), root.join("tool"), root.join("./b.php")]).unwrap();
        assert_eq!(found, ["a.PHP", "b.php", "lib.php/c.php", "tool"].map(|name| root.join(name)));
    }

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
