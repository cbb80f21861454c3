//! Does what one command line of `php` asks for.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use jitlab_jit::Jit;
use jitlab_vm::Context;
use jitlab_vm::instrument::opcode_hooks::OpcodeHooks;

use super::{Boundary, Engine, EngineOptions, Instruments, Phase, ServerApi, Stats};

/// What PHP calls a script that is in no file.
const NO_NAME: &[u8] = b"Standard input code";

pub(crate) struct Script {
    /// Nothing if it has come on stdin.
    pub path: Option<PathBuf>,
    pub source: Vec<u8>,
}

impl Script {
    fn name(&self) -> &[u8] {
        self.path.as_ref().map_or(NO_NAME, |path| path.as_os_str().as_bytes())
    }
}

pub(crate) enum Task {
    /// With its arguments.
    Run(Script, Vec<OsString>),
    /// `-r`, with its arguments.
    Code(OsString, Vec<OsString>),
    Lint(Vec<Script>),
}

/// Gives the exit status that `php -n` would.
pub(crate) fn run(
    options: &EngineOptions,
    task: &Task,
    ini: &[(String, String)],
    on_phase: fn(Phase, Boundary),
    hooks: OpcodeHooks,
) -> Result<(i32, Stats), String> {
    let instruments = Instruments { on_phase, ..Instruments::default() };
    let mut engine = Engine::start(options, ServerApi::CommandLine, ini, hooks, instruments)?;
    let vm = &mut engine.vm;
    if let Some(jit) = engine.jit.take() {
        jit.install(vm);
    }
    let status = match task {
        Task::Run(script, arguments) => match &script.path {
            Some(path) => vm.run_script(path, &script.source, &argv(script.name(), arguments)),
            None => vm.run_piped_script(&script.source, &argv(NO_NAME, arguments)),
        },
        Task::Code(code, arguments) => vm.run_code(code.as_bytes(), &argv(NO_NAME, arguments)),
        Task::Lint(scripts) => lint(vm, scripts, ini)?,
    };
    engine.jit = Jit::uninstall(vm).map(|jit| *jit);
    Ok((status, engine.finish()?))
}

pub(super) fn argv<'a>(name: &'a [u8], arguments: &'a [OsString]) -> Vec<&'a [u8]> {
    std::iter::once(name).chain(arguments.iter().map(|argument| argument.as_bytes())).collect()
}

/// Each script is a request of its own, so that two may declare one name.
fn lint(vm: &mut Context, scripts: &[Script], ini: &[(String, String)]) -> Result<i32, String> {
    let mut worst = 0;
    for (index, script) in scripts.iter().enumerate() {
        if index > 0 {
            // SAFETY: nothing here holds anything that has come from the VM.
            unsafe { vm.next_request() };
            jitlab_stdlib::configure(vm, ini)?;
        }
        worst = worst.max(vm.check_syntax(script.name(), &script.source));
    }
    Ok(worst)
}
