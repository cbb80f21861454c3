//! Opens the engine to the commands that show its work, and do not just run it.

use std::ffi::OsString;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};
use jitlab_bytecode::Program;
use jitlab_compiler::{CompileError, SourceKind};
use jitlab_jit::{Jit, Watcher};
use jitlab_optimizer::{Builtins, Pipeline};
use jitlab_vm::Vm;

use super::requests::{Repeats, Server, Site};
use super::{Engine, EngineOptions, Instruments, task};

pub(crate) const NO_JIT: &str = "the interpreter compiles nothing; choose another --backend for this stage";

/// Lends the optimizer as a run with `options` would have it.
pub(crate) fn with_optimizer<R>(
    options: &EngineOptions,
    work: impl FnOnce(&Pipeline, &dyn Builtins) -> Result<R>,
) -> Result<R> {
    let mut engine = Engine::without_limits(options, &[], Instruments::default()).map_err(Error::msg)?;
    let pipeline = engine.vm.pipeline().clone();
    engine.vm.with_room_for_any_source(|vm| vm.with_builtins(|builtins| work(&pipeline, builtins)))
}

/// The compiler's own output for a file. It needs the stack that [`with_optimizer`] gives.
pub(crate) fn unoptimized(file: &Path) -> Result<Program> {
    jitlab_compiler::compile(&read(file)?, file.as_os_str().as_encoded_bytes(), SourceKind::File)
        .map_err(|error| located(file, &error))
}

/// Compiles every function of a file, and shows `watcher` each.
pub(crate) fn compile_unrun(options: &EngineOptions, file: &Path, watcher: Watcher) -> Result<()> {
    let source = read(file)?;
    let instruments = Instruments { watchers: vec![watcher], ..Instruments::default() };
    let mut engine = Engine::without_limits(options, &[], instruments).map_err(Error::msg)?;
    let jit = engine.jit.as_mut().context(NO_JIT)?;
    for function in engine.vm.load_functions(file, &source).map_err(|error| located(file, &error))? {
        jit.compile_unrun(&mut engine.vm, function);
    }
    engine.finish().map_err(anyhow::Error::msg)?;
    Ok(())
}

/// What looks at the part of a run that follows its warm-up.
pub(crate) trait Probe {
    /// A second call before the end of the request means that all since the first was warm-up.
    fn start(&self, vm: &Vm);

    /// What the engine has compiled is still there.
    fn end_request(&self, vm: &Vm);
}

#[derive(Clone, Copy)]
pub(crate) struct Script<'a> {
    pub file: &'a Path,
    pub args: &'a [OsString],
    pub ini: &'a [(String, String)],
}

/// Runs a script, and then repeats the closure that it returns, if it does. Tells whether its status was 0.
///
/// What it prints goes to stderr.
pub(crate) fn run(
    options: &EngineOptions,
    Script { file, args, ini }: Script,
    repeats: Repeats,
    instruments: Instruments,
    probe: Option<&dyn Probe>,
) -> Result<bool> {
    let source = read(file)?;
    let mut engine = Engine::without_limits(options, ini, instruments).map_err(Error::msg)?;
    engine.vm.redirect_output(Box::new(std::io::stderr()));
    engine.jit.take().context(NO_JIT)?.install(&mut engine.vm);
    let start = |vm: &Vm| _ = probe.inspect(|probe| probe.start(vm));
    start(&engine.vm);
    let argv = task::argv(file.as_os_str().as_encoded_bytes(), args);
    let status = engine.vm.run_workload(file, &source, &argv, |vm, closure| {
        for iteration in 0..repeats.warmup + repeats.timed {
            if iteration == repeats.warmup {
                start(vm);
            }
            vm.call(closure, [])?;
        }
        Ok(())
    });
    probe.inspect(|probe| probe.end_request(&engine.vm));
    engine.jit = Jit::uninstall(&mut engine.vm).map(|jit| *jit);
    engine.finish().map_err(anyhow::Error::msg)?;
    Ok(status == 0)
}

pub(crate) struct Visit {
    pub responses: Vec<Vec<u8>>,
    /// Those that the last request ran.
    pub files: Vec<PathBuf>,
}

/// Serves this process's request again and again.
pub(crate) fn visit(
    options: &EngineOptions,
    site: Site,
    repeats: Repeats,
    instruments: Instruments,
    probe: Option<&dyn Probe>,
) -> Result<Visit> {
    let mut output = tempfile::tempfile().context("could not make a temporary file")?;
    let mut server = Server::start(options, site, Vec::new(), instruments).map_err(Error::msg)?;
    server.redirect_output(Box::new(output.try_clone()?));
    let mut responses = Vec::new();
    for request in 0..repeats.warmup + repeats.timed {
        let start = output.stream_position()?;
        probe.filter(|_| request >= repeats.warmup).inspect(|probe| probe.start(server.vm()));
        let served = server.serve();
        probe.inspect(|probe| probe.end_request(server.vm()));
        served.map_err(Error::msg)?;
        let mut response = Vec::new();
        output.seek(SeekFrom::Start(start))?;
        output.read_to_end(&mut response)?;
        responses.push(response);
    }
    let files = server.included_files();
    server.finish().map_err(anyhow::Error::msg)?;
    Ok(Visit { responses, files })
}

fn read(file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).with_context(|| format!("could not read {}", file.display()))
}

fn located(file: &Path, error: &CompileError) -> Error {
    anyhow!("{}:{}: {}", file.display(), error.line, error.message)
}
