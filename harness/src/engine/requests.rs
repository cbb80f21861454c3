//! Serves one web request again and again in one engine.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};

use jitlab_jit::Jit;
use jitlab_vm::instrument::opcode_hooks::OpcodeHooks;

use super::callgrind_marks::{BETWEEN_REQUESTS, WARM, WARMUP};
use super::{Boundary, Engine, EngineOptions, Instruments, Phase, ServerApi, Stats, is_counted, read_source};

/// What serves the request that is in this process's environment and on its stdin.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub script: &'a Path,
    pub ini: &'a [(String, String)],
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Repeats {
    pub warmup: u32,
    pub timed: u32,
}

pub(crate) struct Served {
    /// That of the last request.
    pub status: i32,
    /// Of the requests after the warm-up, each with the freeing of the one before.
    pub elapsed: Duration,
    pub stats: Stats,
}

pub(crate) fn serve(
    options: &EngineOptions,
    site: Site,
    repeats: Repeats,
    on_phase: fn(Phase, Boundary),
    hooks: OpcodeHooks,
) -> Result<Served, String> {
    if !is_counted() {
        jitlab_runtime::hashing::seed_at_random();
    }
    let mut server = Server::start(options, site, hooks, Instruments { on_phase, ..Instruments::default() })?;
    let mut serve_within = |phase, count| {
        let mut status = 0;
        on_phase(phase, Boundary::Begin);
        for _ in 0..count {
            on_phase(BETWEEN_REQUESTS, Boundary::Begin);
            status = server.serve()?;
        }
        on_phase(phase, Boundary::End);
        Ok::<_, String>(status)
    };
    serve_within(WARMUP, repeats.warmup)?;
    let start = Instant::now();
    let status = serve_within(WARM, repeats.timed)?;
    Ok(Served { status, elapsed: start.elapsed(), stats: server.finish()? })
}

pub(super) struct Server<'a> {
    engine: Engine,
    script: PathBuf,
    ini: &'a [(String, String)],
    requests: u64,
}

impl<'a> Server<'a> {
    pub(super) fn start(
        options: &EngineOptions,
        Site { script, ini }: Site<'a>,
        hooks: OpcodeHooks,
        instruments: Instruments,
    ) -> Result<Self, String> {
        let script = path::absolute(script).map_err(|error| format!("cannot find {}: {error}", script.display()))?;
        let folder = script.parent().unwrap_or(&script);
        std::env::set_current_dir(folder).map_err(|error| format!("cannot enter {}: {error}", folder.display()))?;
        let mut engine = Engine::start(options, ServerApi::Cgi, ini, hooks, instruments)?;
        if let Some(jit) = engine.jit.take() {
            jit.install(&mut engine.vm);
        }
        Ok(Self { engine, script, ini, requests: 0 })
    }

    /// Frees the last request, serves another, and gives its exit status.
    pub(super) fn serve(&mut self) -> Result<i32, String> {
        let vm = &mut self.engine.vm;
        if self.requests > 0 {
            // SAFETY: the server hands out nothing that has come from the VM.
            unsafe { vm.next_request() };
            jitlab_stdlib::configure(vm, self.ini)?;
        }
        if self.requests.is_power_of_two() && !is_counted() {
            crate::allocator::use_huge_pages();
        }
        self.requests += 1;
        Ok(jitlab_stdlib::cgi::serve(vm, &self.script, &read_source(&self.script)?))
    }

    /// Sends the responses somewhere else than to stdout. Call it before the first request.
    pub(super) fn redirect_output(&mut self, output: Box<dyn Write>) {
        self.engine.vm.redirect_output(output);
    }

    pub(super) fn vm(&self) -> &jitlab_vm::Vm {
        &self.engine.vm
    }

    /// Those that the last request ran, its script first.
    pub(super) fn included_files(&self) -> Vec<PathBuf> {
        self.engine.vm.included_files().map(|path| OsStr::from_bytes(path).into()).collect()
    }

    pub(super) fn finish(mut self) -> Result<Stats, String> {
        self.engine.jit = Jit::uninstall(&mut self.engine.vm).map(|jit| *jit);
        self.engine.finish()
    }
}
