//! The seam between the command line and the PHP engine.

mod additions;
mod backends;
pub(crate) mod callgrind_marks;
mod debugger;
pub(crate) mod inspect;
mod launcher;
mod phases;
pub(crate) mod processor;
mod profile_file;
pub(crate) mod requests;
mod settings;
mod stats;
mod task;

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use jitlab_bytecode::Literal;
use jitlab_jit::evidence::SharedEvidence;
use jitlab_jit::{CompileThread, Jit, Settings, Watcher};
use jitlab_optimizer::Pipeline;
use jitlab_runtime::memory::heap;
use jitlab_vm::instrument::around::Around;
use jitlab_vm::instrument::opcode_hooks::OpcodeHooks;
use jitlab_vm::{Context, Stdout};

pub(crate) use additions::Additions;
pub(crate) use backends::{Backend, Tiers};
pub(crate) use settings::tunables;
use settings::{Debugging, Tuning};
pub(crate) use stats::{CompiledRegion, SlowPath, Stats, file_of, name_of};

pub(crate) use task::{Script, Task, run};

use self::callgrind_marks::{jit_compile, php_compile};
use crate::api::hook;
use crate::commands::bisect;

/// How hot code is divided into regions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Mode {
    /// A region is a whole function, and what it inlines
    #[default]
    Function,
    /// A region is the paths recorded from a hot loop, call or exit
    Tracing,
}

/// The engine flags of one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct EngineOptions {
    pub(crate) backend: Tiers,
    pub(crate) mode: Mode,
    /// Compile each function at its first execution.
    pub(crate) eager: bool,
    /// The `--passes` list, as typed.
    pub(crate) passes: String,
    /// The `--jit-passes` list, as typed.
    pub(crate) jit_passes: String,
    pub(crate) verify_types: bool,
    /// The `--hook` pairs.
    pub(crate) hooks: Vec<(String, String)>,
    /// The `--set` pairs, in the order typed.
    pub(crate) settings: Vec<(String, String)>,
    /// Both are absolute, since a program may change its working folder.
    pub(crate) load_profile: Option<PathBuf>,
    pub(crate) save_profile: Option<PathBuf>,
}

impl EngineOptions {
    /// Refuses an unknown pass, hook, opcode or setting.
    pub(crate) fn validate(&self) -> Result<(), String> {
        self.pipeline()?;
        self.jit_pipeline()?;
        hook::shipped::named(&self.hooks)?;
        if !Tuning::parse(&self.settings)?.debugging.has_fast_paths && self.backend != Tiers::interpreter() {
            let backend = &self.backend;
            return Err(format!(
                "`fast-paths=off` runs the interpreter alone, and not `{backend}`; use `--backend interp`"
            ));
        }
        if self.backend == Tiers::interpreter() && self.load_profile.as_ref().or(self.save_profile.as_ref()).is_some() {
            return Err("the interpreter alone keeps no profile; name a JIT in `--backend`".to_owned());
        }
        Ok(())
    }

    /// Whether a back end works beside the program.
    pub(crate) fn has_compiler_thread(&self) -> bool {
        Tuning::parse(&self.settings).is_ok_and(|tuning| tuning.jit.compile_thread != CompileThread::Off)
    }

    /// What runs when no back end is named. A mistake among the settings is left for [`Self::validate`] to name.
    pub(crate) fn default_backend(settings: &[(String, String)]) -> Tiers {
        match Tuning::parse(settings) {
            Ok(tuning) if !tuning.debugging.has_fast_paths => Tiers::interpreter(),
            _ => Tiers::default(),
        }
    }

    /// None for the interpreter. Each region is shown to `watchers`, and to those that the settings ask for.
    fn jit(&self, mut watchers: Vec<Watcher>) -> Result<Option<Jit>, String> {
        let tuning = Tuning::parse(&self.settings)?;
        watchers.extend(tuning.debugging.perf.watcher().map_err(|error| format!("{error:#}"))?);
        watchers.extend(tuning.debugging.tells_gdb.then(debugger::gdb::watcher));
        watchers.extend(tuning.debugging.shows_last.then(|| bisect::region_watcher(tuning.jit.max_regions)));
        let mode = if self.mode == Mode::Tracing { jitlab_jit::Mode::Tracing } else { jitlab_jit::Mode::Function };
        let settings = Settings { mode, eager: self.eager, is_counted: is_counted(), ..tuning.jit };
        let tiers = tuning.backends.code_generators(&self.backend);
        if tiers.is_empty() {
            return Ok(None);
        }
        processor::check()?;
        let mut jit = Jit::with_tiers(tiers, settings, self.jit_pipeline()?)
            .map_err(|error| format!("cannot reserve memory for generated code: {error}"))?;
        jit.watchers = watchers;
        jit.gap_after = tuning.debugging.perf.gap_after();
        if let Some(path) = &self.load_profile {
            jit.load_profile(profile_file::load(path)?);
        }
        self.save_profile.as_deref().map(profile_file::check_writable).transpose()?;
        Ok(Some(jit))
    }

    pub(crate) fn jit_pipeline(&self) -> Result<jitlab_hir::Pipeline, String> {
        let added = &Additions::installed().jit_passes;
        let known = jitlab_hir::Pipeline::available().iter().chain(added).map(|pass| pass.name.to_owned());
        jitlab_hir::Pipeline::parse(&self.jit_passes, added).map_err(|error| unknown("JIT pass", &error.0, known))
    }

    fn pipeline(&self) -> Result<Pipeline, String> {
        let pipeline =
            Pipeline::parse_with(&self.passes, &Additions::installed().passes).map_err(|error| error.to_string())?;
        Ok(match Tuning::parse(&self.settings)?.debugging {
            Debugging { max_pass_runs: u32::MAX, .. } => pipeline,
            Debugging { max_pass_runs, shows_last: true, .. } => pipeline.with_limit(max_pass_runs, bisect::show_pass),
            Debugging { max_pass_runs, .. } => pipeline.with_limit(max_pass_runs, |_, _, _| {}),
        })
    }
}

/// The complaint about a name that is not one of `known`.
pub(crate) fn unknown(what: &str, name: &str, known: impl Iterator<Item = String>) -> String {
    let distance = |known: &String| strsim::damerau_levenshtein(&known.to_lowercase(), &name.to_lowercase());
    let known = Vec::from_iter(known);
    let advice = match known.iter().min_by_key(|known| distance(known)) {
        Some(nearest) if distance(nearest) <= nearest.len() / 3 => format!("did you mean `{nearest}`?"),
        _ if known.len() < 8 => format!("there are {}", known.join(", ")),
        _ => "`jitlab options` lists them".to_owned(),
    };
    format!("no {what} is named `{name}`; {advice}")
}

/// A stretch of a run that is counted apart. Phases nest, and all are raised on the thread that runs PHP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    PhpCompile,
    /// Includes starting the back end.
    JitCompile,
    /// Raised by PHP code, with `jitlab_phase_begin(int $n)` and `jitlab_phase_end(int $n)`.
    Marked(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Boundary {
    Begin,
    End,
}

/// What watches an engine from outside.
pub(crate) struct Instruments {
    /// Each is shown every region that is compiled.
    pub(crate) watchers: Vec<Watcher>,
    pub(crate) evidence: Option<SharedEvidence>,
    pub(crate) on_phase: fn(Phase, Boundary),
}

impl Default for Instruments {
    fn default() -> Self {
        Self { watchers: Vec::new(), evidence: None, on_phase: |_, _| {} }
    }
}

/// JIT-compiles every function of `files`, and runs nothing.
pub(crate) fn compile(options: &EngineOptions, files: &[PathBuf]) -> Result<Stats, String> {
    let mut engine = Engine::without_limits(options, &[], Instruments::default())?;
    for file in files {
        let source = read_source(file)?;
        let functions = engine.vm.load_functions(file, &source);
        for function in functions.map_err(|error| format!("{}:{}: {}", file.display(), error.line, error.message))? {
            if let Some(jit) = &mut engine.jit {
                jit.compile_unrun(&mut engine.vm, function);
            }
        }
    }
    engine.finish()
}

/// Under Valgrind instruction counts must repeat.
fn is_counted() -> bool {
    valgrind_requests::valgrind::running_on_valgrind() != 0
}

/// Makes the process end without waiting for a back end that is still at work, and without running the destructors of
/// its library under it.
fn skip_exit_handlers() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(i32, *mut ()), argument: *mut ()) -> i32;
    }
    extern "C" fn end_at_once(status: i32, _: *mut ()) {
        // SAFETY: a null stream stands for all of them, and the process is ending.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(status);
        }
    }
    // SAFETY: the handler has the signature that the C library calls it with. The latest handler runs first.
    unsafe { on_exit(end_at_once, std::ptr::null_mut()) };
}

/// Under Valgrind nothing may depend on the clock, or instruction counts would not repeat.
fn open_stdout() -> Result<Stdout, String> {
    if is_counted() {
        return Ok(Stdout::without_timer());
    }
    Stdout::open().map_err(|error| format!("cannot create the timer that flushes output: {error}"))
}

fn read_source(file: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))
}

/// Which of PHP's programs the engine stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ServerApi {
    CommandLine,
    Cgi,
}

struct Engine {
    vm: Context,
    jit: Option<Jit>,
    compile_times: phases::CompileTimes,
    save_profile: Option<PathBuf>,
}

impl Engine {
    /// `ini` may still set one.
    fn without_limits(
        options: &EngineOptions,
        ini: &[(String, String)],
        instruments: Instruments,
    ) -> Result<Self, String> {
        let ini = [&[("memory_limit".to_owned(), "-1".to_owned())], ini].concat();
        Self::start(options, ServerApi::CommandLine, &ini, Vec::new(), instruments)
    }

    fn start(
        options: &EngineOptions,
        server_api: ServerApi,
        ini: &[(String, String)],
        mut hooks: OpcodeHooks,
        Instruments { watchers, evidence, on_phase }: Instruments,
    ) -> Result<Self, String> {
        let tuning = Tuning::parse(&options.settings)?;
        if tuning.debugging.checks_heap {
            heap::use_system_blocks();
            crate::allocator::keep_no_blocks();
        }
        let compile_times = phases::CompileTimes::default();
        let stopwatch = compile_times.php.clone();
        let around_compile: Option<Around> =
            Some(Box::new(move |work| php_compile(on_phase, &mut || stopwatch.time(work))));
        let mut libraries = jitlab_stdlib::libraries();
        libraries.push(&phases::LIBRARY);
        if server_api == ServerApi::Cgi {
            libraries.push(&jitlab_stdlib::cgi::LIBRARY);
        }
        let pipeline = options.pipeline()?;
        let stdout = Box::new(open_stdout()?);
        let mut vm = Context::new(jitlab_vm::Options { pipeline, libraries, stdout, around_compile });
        for (name, ending) in [("PHP_BINARY", "/php"), ("PHP_BINDIR", "")] {
            let own_options = options.clone();
            vm.engine.define_on_demand(name, move || Literal::Str(launcher::path(&own_options, ending).into()));
        }
        jitlab_stdlib::configure(&mut vm, ini)?;
        vm.engine.state::<phases::Listener>().0 = Some(on_phase);
        vm.engine.has_fast_paths = tuning.debugging.has_fast_paths;
        *vm.engine.state::<phases::CompileTimes>() = compile_times.clone();
        vm.engine.type_check_cache = tuning.type_check_cache;
        hooks.extend(hook::shipped::named(&options.hooks)?);
        vm.set_opcode_hooks(hooks);
        vm.engine.verifies_types = options.verify_types;

        let mut jit = options.jit(watchers)?;
        if let Some(jit) = &mut jit {
            let stopwatch = compile_times.jit.clone();
            jit.around_compile = Some(Box::new(move |work| jit_compile(on_phase, &mut || stopwatch.time(work))));
            if let Some(evidence) = evidence {
                jit.keep_evidence(evidence);
            }
        }
        Ok(Self { vm, jit, compile_times, save_profile: options.save_profile.clone() })
    }

    fn finish(mut self) -> Result<Stats, String> {
        for (region, error) in self.jit.iter().flat_map(|jit| &jit.failures) {
            tell!("warning: {region} could not be compiled, and was interpreted: {error}");
        }
        if self.jit.as_ref().is_some_and(|jit| jit.is_full) {
            tell!("warning: the room for generated code ran out, and nothing was compiled after that");
        }
        let stats = Stats {
            php_compile_ns: self.compile_times.php.nanoseconds(),
            peak_heap_bytes: heap::peak_bytes() as u64,
            type_check_cache_bytes: self.vm.type_check_cache_bytes() as u64,
            leaked_objects: heap::uses_system_blocks().then(|| self.vm.count_leaked_objects() as u64),
            heap_bytes_left: heap::uses_system_blocks().then(|| heap::used_bytes() as u64),
            ..self.jit.as_ref().map(Stats::of).unwrap_or_default()
        };
        let profile = self.save_profile.as_ref().zip(self.jit.as_ref());
        let saved = profile.map_or(Ok(()), |(path, jit)| profile_file::save(path, &jit.saved_profile()));
        if self.jit.as_ref().is_some_and(Jit::has_thread) {
            skip_exit_handlers();
        }
        // The process is about to end, and freeing the heap value by value would only be measured.
        std::mem::forget(self);
        saved.map(|()| stats)
    }
}
