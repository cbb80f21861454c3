//! The back ends and passes that a program has added to the command line.
//!
//! They belong to the process, since reading a flag already needs their names.

use std::sync::OnceLock;

use jitlab_jit::CodeGen;
use jitlab_optimizer::{Pass, Pipeline};

use super::Backend;

pub(crate) type NewBackend = Box<dyn Fn() -> Box<dyn CodeGen> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Additions {
    pub(crate) backends: Vec<(&'static str, NewBackend)>,
    pub(crate) passes: Vec<Pass>,
    pub(crate) jit_passes: Vec<jitlab_hir::Pass>,
}

static INSTALLED: OnceLock<Additions> = OnceLock::new();

impl Additions {
    pub(crate) fn installed() -> &'static Self {
        static NONE: Additions = Additions { backends: Vec::new(), passes: Vec::new(), jit_passes: Vec::new() };
        INSTALLED.get().unwrap_or(&NONE)
    }

    /// Refuses a name that a flag could not tell from another.
    pub(crate) fn install(self) -> Result<(), String> {
        let own_passes = Pipeline::available().map(|(name, _)| name).chain(["default", "none"]);
        let own_jit_passes = jitlab_hir::Pipeline::available().iter().map(|it| it.name).chain(["default", "none"]);
        let kinds: [(_, Vec<_>, Vec<_>); 3] = [
            ("back end", Backend::OWN.map(Backend::name).into(), self.backends.iter().map(|it| it.0).collect()),
            ("pass", own_passes.collect(), self.passes.iter().map(|it| it.name).collect()),
            ("JIT pass", own_jit_passes.collect(), self.jit_passes.iter().map(|it| it.name).collect()),
        ];
        for (kind, mut taken, added) in kinds {
            for name in added {
                let is_word = name.starts_with(char::is_alphanumeric)
                    && name.chars().all(|it| it.is_alphanumeric() || matches!(it, '-' | '_'));
                if !is_word || taken.contains(&name) {
                    return Err(format!(
                        "a {kind} cannot be named `{name}`; use a new name of letters, digits and `-`"
                    ));
                }
                taken.push(name);
            }
        }
        if self.backends.is_empty() && self.passes.is_empty() && self.jit_passes.is_empty() {
            return Ok(());
        }
        INSTALLED.set(self).map_err(|_| "back ends and passes can be added only once in a process".to_owned())
    }
}
