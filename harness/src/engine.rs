//! The seam between the command line and the PHP engine: the one place that names the back ends.

pub(crate) mod inspect;
mod phases;
mod regions;
mod settings;

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use jitlab_jit::{CodeGen, FromLir, Jit};
use jitlab_optimizer::Pipeline;
use jitlab_vm::{Vm, with_large_stack};
use serde::{Deserialize, Serialize};

pub(crate) use regions::CompiledRegion;

/// What runs hot code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Backend {
    /// The interpreter alone
    Interp,
    /// A machine-code template for each opcode
    Template,
    /// Cranelift
    Cranelift,
    /// LLVM
    Llvm,
    /// jitlab's own sea-of-nodes compiler
    #[default]
    Ir,
}

impl Backend {
    /// False for a back end whose cargo feature is off.
    pub(crate) fn is_built(self) -> bool {
        self != Backend::Llvm || cfg!(feature = "llvm")
    }

    fn code_generator(self) -> Option<Box<dyn CodeGen>> {
        match self {
            Backend::Interp => None,
            Backend::Template => Some(Box::<jitlab_template::Template>::default()),
            Backend::Cranelift => Some(Box::<FromLir<jitlab_cranelift::Cranelift>>::default()),
            #[cfg(feature = "llvm")]
            Backend::Llvm => Some(Box::<FromLir<jitlab_llvm::Llvm>>::default()),
            #[cfg(not(feature = "llvm"))]
            Backend::Llvm => unreachable!("`validate` refuses a back end that is not built"),
            Backend::Ir => Some(Box::<FromLir<jitlab_ir::Ir>>::default()),
        }
    }
}

/// The engine flags of one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct EngineOptions {
    pub(crate) backend: Backend,
    /// Compile each function at its first execution.
    pub(crate) eager: bool,
    /// The `--passes` list, as typed.
    pub(crate) passes: String,
    /// The `--set` pairs, in the order typed.
    pub(crate) settings: Vec<(String, String)>,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self { backend: Backend::default(), eager: false, passes: "default".to_owned(), settings: Vec::new() }
    }
}

impl EngineOptions {
    /// Refuses a back end that is not built, an unknown pass and an unknown setting.
    pub(crate) fn validate(&self) -> Result<(), String> {
        if !self.backend.is_built() {
            return Err("this jitlab was built without LLVM; rebuild it with the cargo feature `llvm`".to_owned());
        }
        self.pipeline().and(settings::parse(self)).map(drop)
    }

    fn pipeline(&self) -> Result<Pipeline, String> {
        Pipeline::parse(&self.passes).map_err(|error| error.to_string())
    }
}

/// What `--stats` writes. Each number is also a metric of `jitlab bench`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stats {
    pub(crate) regions_compiled: u64,
    pub(crate) regions_failed: u64,
    /// Bytecode instructions in the compiled regions.
    pub(crate) ops_compiled: u64,
    pub(crate) code_bytes: u64,
    pub(crate) side_exits: u64,
    /// All JIT work, except `backend_init_ns`.
    pub(crate) compile_ns: u64,
    /// The back end's own part of `compile_ns`.
    pub(crate) backend_ns: u64,
    /// Starting the back end, once in a process.
    pub(crate) backend_init_ns: u64,
    /// Source to optimized bytecode.
    pub(crate) php_compile_ns: u64,
    pub(crate) peak_heap_bytes: u64,
    pub(crate) regions: Vec<CompiledRegion>,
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

/// Runs a script as `php -n` would, and gives its exit status.
pub(crate) fn run(
    options: &EngineOptions,
    script: &Path,
    args: &[OsString],
    ini: &[(String, String)],
    on_phase: fn(Phase, Boundary),
) -> Result<(i32, Stats), String> {
    let source = std::fs::read(script).map_err(|error| format!("cannot read {}: {error}", script.display()))?;
    let arguments = std::iter::once(script.as_os_str()).chain(args.iter().map(OsString::as_os_str));
    let arguments: Vec<&[u8]> = arguments.map(OsStr::as_encoded_bytes).collect();
    with_large_stack(|| {
        let mut engine = Engine::start(options, ini, on_phase)?;
        if let Some(jit) = engine.jit.take() {
            jit.install(&mut engine.vm);
        }
        let status = engine.vm.run_script(script, &source, &arguments);
        engine.jit = Jit::uninstall(&mut engine.vm).map(|jit| *jit);
        Ok((status, engine.finish()))
    })
}

/// JIT-compiles every function of `files`, and runs nothing.
pub(crate) fn compile(options: &EngineOptions, files: &[PathBuf]) -> Result<Stats, String> {
    with_large_stack(|| {
        let mut engine = Engine::start(options, &[("memory_limit".to_owned(), "-1".to_owned())], |_, _| {})?;
        for file in files {
            let source = std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
            let functions = engine.vm.load_functions(file, &source);
            for function in
                functions.map_err(|error| format!("{}:{}: {}", file.display(), error.line, error.message))?
            {
                if let Some(jit) = &mut engine.jit {
                    jit.compile_unrun(&engine.vm, function);
                }
            }
        }
        Ok(engine.finish())
    })
}

struct Engine {
    vm: Box<Vm>,
    jit: Option<Jit>,
    php_compile_time: Rc<Cell<Duration>>,
}

impl Engine {
    fn start(options: &EngineOptions, ini: &[(String, String)], on_phase: fn(Phase, Boundary)) -> Result<Self, String> {
        options.validate()?;
        let raise = move |phase, begins| on_phase(phase, if begins { Boundary::Begin } else { Boundary::End });
        let php_compile_time = Rc::new(Cell::new(Duration::ZERO));
        let (total, mut started) = (php_compile_time.clone(), Instant::now());
        let on_compile = Box::new(move |begins: bool| {
            if !begins {
                total.set(total.get() + started.elapsed());
            }
            raise(Phase::PhpCompile, begins);
            started = Instant::now();
        });
        let libraries = [jitlab_stdlib::libraries(), vec![&phases::LIBRARY]].concat();
        let (pipeline, stdout) = (options.pipeline()?, Box::new(std::io::stdout()));
        let mut vm = Vm::new(jitlab_vm::Options { pipeline, libraries, stdout, ini: ini.to_vec(), on_compile });
        vm.state::<phases::Listener>().0 = Some(on_phase);

        let settings = settings::parse(options)?;
        let jit = options.backend.code_generator().map(|backend| Jit::new(backend, settings)).transpose();
        let mut jit = jit.map_err(|error| format!("cannot reserve memory for generated code: {error}"))?;
        if let Some(jit) = &mut jit {
            jit.on_compile = Box::new(move |begins| raise(Phase::JitCompile, begins));
        }
        Ok(Self { vm, jit, php_compile_time })
    }

    fn finish(self) -> Stats {
        for (region, error) in self.jit.iter().flat_map(|jit| &jit.failures) {
            eprintln!("warning: {region} could not be compiled, and was interpreted: {error}");
        }
        let jit = self.jit.as_ref().map(|jit| jit.stats).unwrap_or_default();
        let stats = Stats {
            regions_compiled: jit.regions_compiled,
            regions_failed: jit.regions_failed,
            ops_compiled: jit.ops_compiled,
            code_bytes: jit.code_bytes,
            side_exits: jit.side_exits,
            compile_ns: jit.compile_ns,
            backend_ns: jit.backend_ns,
            backend_init_ns: jit.backend_init_ns,
            php_compile_ns: self.php_compile_time.get().as_nanos() as u64,
            peak_heap_bytes: jitlab_runtime::heap::peak_bytes() as u64,
            regions: self.jit.iter().flat_map(|jit| &jit.log).map(CompiledRegion::from).collect(),
        };
        // The process is about to end, and freeing the heap value by value would only be measured.
        std::mem::forget(self);
        stats
    }
}
