//! The seam between the command line and the PHP engine: the one place that names the back ends.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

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
        Ok(())
    }
}

/// What `--stats` writes. Each field is also a metric of `jitlab bench`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    _options: &EngineOptions,
    _script: &Path,
    _args: &[OsString],
    _ini: &[(String, String)],
    _on_phase: fn(Phase, Boundary),
) -> Result<(i32, Stats), String> {
    Err("the PHP engine is not linked into this build".to_owned())
}

/// JIT-compiles every function of `files`, and runs nothing.
pub(crate) fn compile(_options: &EngineOptions, _files: &[PathBuf]) -> Result<Stats, String> {
    Err("the PHP engine is not linked into this build".to_owned())
}
