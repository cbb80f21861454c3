//! Opens the engine to the commands that show its work, and do not just run it.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};
use jitlab_bytecode::Program;
use jitlab_compiler::{CompileError, SourceKind};
use jitlab_jit::{Jit, Watcher};
use jitlab_optimizer::{Builtins, Pipeline};

use super::requests::{Server, Site};
use super::{Engine, EngineOptions};

pub(crate) const NO_JIT: &str = "the interpreter compiles nothing; choose another --backend for this stage";

/// Lends the optimizer as a run with `options` would have it.
pub(crate) fn with_optimizer<R>(
    options: &EngineOptions,
    work: impl FnOnce(&Pipeline, &dyn Builtins) -> Result<R>,
) -> Result<R> {
    let mut engine = Engine::without_limits(options, Vec::new()).map_err(Error::msg)?;
    let pipeline = engine.vm.pipeline().clone();
    engine.vm.with_room_for_any_source(|vm| vm.with_builtins(|builtins| work(&pipeline, builtins)))
}

/// The compiler's own output for a file. It needs the stack that [`with_optimizer`] gives.
pub(crate) fn unoptimized(file: &Path) -> Result<Program> {
    jitlab_compiler::compile(&read(file)?, file.as_os_str().as_encoded_bytes(), SourceKind::File)
        .map_err(|error| located(file, &error))
}

/// Shows `watcher` each region that is compiled: those that get hot if the file `runs`, and otherwise every function.
///
/// What the script prints goes to stderr.
pub(crate) fn watch_regions(options: &EngineOptions, file: &Path, runs: bool, watcher: Watcher) -> Result<()> {
    let source = read(file)?;
    let mut engine = Engine::without_limits(options, vec![watcher]).map_err(Error::msg)?;
    let mut jit = engine.jit.take().context(NO_JIT)?;
    if runs {
        engine.vm.redirect_output(Box::new(std::io::stderr()));
        jit.install(&mut engine.vm);
        engine.vm.run_script(file, &source, &[file.as_os_str().as_encoded_bytes()]);
        engine.jit = Jit::uninstall(&mut engine.vm).map(|jit| *jit);
    } else {
        for function in engine.vm.load_functions(file, &source).map_err(|error| located(file, &error))? {
            jit.compile_unrun(&mut engine.vm, function);
        }
        engine.jit = Some(jit);
    }
    engine.finish();
    Ok(())
}

pub(crate) struct Visit {
    pub responses: Vec<Vec<u8>>,
    /// Those that the last request ran.
    pub files: Vec<PathBuf>,
}

/// Serves this process's request `count` times, and shows `watchers` each region that is compiled.
pub(crate) fn visit(options: &EngineOptions, site: Site, count: u32, watchers: Vec<Watcher>) -> Result<Visit> {
    let mut output = tempfile::tempfile().context("could not make a temporary file")?;
    let mut server = Server::start(options, site, |_, _| {}, Vec::new(), watchers).map_err(Error::msg)?;
    server.redirect_output(Box::new(output.try_clone()?));
    let mut responses = Vec::new();
    for _ in 0..count {
        let start = output.stream_position()?;
        server.serve().map_err(Error::msg)?;
        let mut response = Vec::new();
        output.seek(SeekFrom::Start(start))?;
        output.read_to_end(&mut response)?;
        responses.push(response);
    }
    let files = server.included_files();
    server.finish();
    Ok(Visit { responses, files })
}

fn read(file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).with_context(|| format!("could not read {}", file.display()))
}

fn located(file: &Path, error: &CompileError) -> Error {
    anyhow!("{}:{}: {}", file.display(), error.line, error.message)
}
