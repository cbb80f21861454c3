//! Serves one web request again and again in one engine.

use std::path::{self, Path};
use std::time::{Duration, Instant};

use jitlab_jit::Jit;
use jitlab_vm::instrument::opcode_hooks::OpcodeHooks;

use super::{Engine, EngineOptions, ServerApi, Stats, read_source};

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
    script: &Path,
    ini: &[(String, String)],
    repeats: Repeats,
    hooks: OpcodeHooks,
) -> Result<Served, String> {
    let script = path::absolute(script).map_err(|error| format!("cannot find {}: {error}", script.display()))?;
    let folder = script.parent().unwrap_or(&script);
    std::env::set_current_dir(folder).map_err(|error| format!("cannot enter {}: {error}", folder.display()))?;
    // Under Valgrind instruction counts must repeat.
    if valgrind_requests::valgrind::running_on_valgrind() == 0 {
        jitlab_runtime::hashing::seed_at_random();
    }
    let mut engine = Engine::start(options, ServerApi::Cgi, ini, |_, _| {}, hooks, Vec::new())?;
    if let Some(jit) = engine.jit.take() {
        jit.install(&mut engine.vm);
    }
    let mut start = Instant::now();
    let mut status = 0;
    for number in 0..u64::from(repeats.warmup) + u64::from(repeats.timed) {
        if number == u64::from(repeats.warmup) {
            start = Instant::now();
        }
        if number > 0 {
            // SAFETY: nothing here holds anything that has come from the VM.
            unsafe { engine.vm.next_request() };
            jitlab_stdlib::configure(&mut engine.vm, ini)?;
        }
        if number.is_power_of_two() {
            crate::allocator::use_huge_pages();
        }
        status = jitlab_stdlib::cgi::serve(&mut engine.vm, &script, &read_source(&script)?);
    }
    let elapsed = start.elapsed();
    engine.jit = Jit::uninstall(&mut engine.vm).map(|jit| *jit);
    Ok(Served { status, elapsed, stats: engine.finish() })
}
