//! What `--stats` writes.

use jitlab_jit::{Compilation, Jit};
use jitlab_vm::Function;
use serde::{Deserialize, Serialize};

/// Each number is also a metric of `jitlab bench`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stats {
    #[serde(flatten)]
    pub(crate) jit: jitlab_jit::Stats,
    /// With `count-checks`.
    #[serde(flatten)]
    pub(crate) checks: Option<jitlab_jit::CheckCounts>,
    /// Source to optimized bytecode.
    pub(crate) php_compile_ns: u64,
    pub(crate) peak_heap_bytes: u64,
    /// The slots that class type checks keep in instructions and on names.
    pub(crate) type_check_cache_bytes: u64,
    /// With `check-heap`: what is left once the script's variables have been let go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) leaked_objects: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) heap_bytes_left: Option<u64>,
    pub(crate) regions: Vec<CompiledRegion>,
    /// The commonest first; empty without `--set count-slow-paths=on`.
    pub(crate) slow_paths: Vec<SlowPath>,
}

impl Stats {
    /// The JIT's part.
    pub(super) fn of(jit: &Jit) -> Self {
        Self {
            jit: jit.stats,
            checks: jit.check_counts(),
            regions: jit.log.iter().map(CompiledRegion::from).collect(),
            slow_paths: jit.slow_paths().iter().map(SlowPath::from).collect(),
            ..Self::default()
        }
    }
}

/// An instruction at which compiled code called the generic implementation, or left.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SlowPath {
    pub(crate) function: String,
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) opcode: String,
    pub(crate) reason: String,
    pub(crate) count: u64,
}

impl SlowPath {
    pub(crate) fn is_exit(&self) -> bool {
        self.reason.starts_with("exit")
    }
}

impl From<&jitlab_jit::SlowPath> for SlowPath {
    fn from(&jitlab_jit::SlowPath { function, line, opcode, reason, count }: &jitlab_jit::SlowPath) -> Self {
        let (opcode, reason) = (opcode.to_owned(), reason.to_owned());
        Self { function: name_of(function), file: file_of(function), line, opcode, reason, count }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CompiledRegion {
    /// `Class::method`, a function's name, or `{main}`.
    pub(crate) function: String,
    /// Empty for a built-in that is written in PHP.
    pub(crate) file: String,
    /// Where the region starts.
    pub(crate) line: u32,
    pub(crate) start_address: u64,
    pub(crate) end_address: u64,
    pub(crate) ops: u64,
    pub(crate) code_bytes: u64,
    pub(crate) compile_ns: u64,
    pub(crate) backend_ns: u64,
}

impl From<&Compilation> for CompiledRegion {
    fn from(compilation: &Compilation) -> Self {
        let function = compilation.function;
        Self {
            function: name_of(function),
            file: file_of(function),
            line: compilation.line(),
            start_address: compilation.addresses.start as u64,
            end_address: compilation.addresses.end as u64,
            ops: compilation.ops,
            code_bytes: compilation.code_bytes,
            compile_ns: compilation.compile_ns,
            backend_ns: compilation.backend_ns,
        }
    }
}

pub(crate) fn name_of(function: &Function) -> String {
    if function.name.is_empty() { "{main}".to_owned() } else { function.full_name() }
}

pub(crate) fn file_of(function: &Function) -> String {
    function.file().map(ToString::to_string).unwrap_or_default()
}
