//! `include` of what a stream wrapper provides. The wrappers themselves are the library's.

use jitlab_bytecode::IncludeKind;
use jitlab_compiler::SourceKind;
use jitlab_runtime::{Str, Value};

use crate::{Result, Vm};

/// What the library has found for an `include`.
pub enum Included {
    /// A local file, which the VM reads itself.
    Local(Str),
    Source {
        file: Str,
        source: Str,
    },
    /// It was to be included only once, and has been.
    Already,
    /// The reason has been reported.
    Failed,
}

/// Its last argument says that the file is to be included only once.
pub type OpenIncluded = fn(&mut Vm, &Str, bool) -> Result<Included>;

impl Vm {
    #[inline]
    pub(super) fn may_need_wrapper(&self, name: &Str) -> bool {
        self.request.has_own_wrappers || (!name.starts_with(b"/") && name.contains(&b':'))
    }

    #[cold]
    pub(super) fn include_through_wrapper(&mut self, kind: IncludeKind, name: &Str) -> Result<Value> {
        let is_once = matches!(kind, IncludeKind::IncludeOnce | IncludeKind::RequireOnce);
        match (self.engine.open_included)(self, name, is_once)? {
            Included::Local(path) => self.include_local_file(kind, &path),
            Included::Already => Ok(Value::TRUE),
            Included::Failed => self.give_up_including(kind, name),
            Included::Source { file, source } => {
                self.request.included_files.insert(&file, &file);
                let unit = self.unit_of_source(&file, &source, SourceKind::File)?;
                self.run_included(unit)
            }
        }
    }

    pub fn has_included(&self, file: &Str) -> bool {
        self.request.included_files.get(file).is_some()
    }
}
