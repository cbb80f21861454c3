//! The list of compiled regions that `--stats` writes.

use jitlab_jit::Compilation;
use serde::{Deserialize, Serialize};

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
            function: if function.name.is_empty() { "{main}".to_owned() } else { function.full_name() },
            file: function.file().map(ToString::to_string).unwrap_or_default(),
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
