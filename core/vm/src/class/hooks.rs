//! Property hooks.

use jitlab_bytecode::Hook;
use jitlab_runtime::Str;

use crate::{Function, Result, Vm};

impl Vm {
    /// What `parent::$name::get()` or `parent::$name::set()` calls.
    pub(crate) fn parent_hook(&mut self, name: &Str, hook: Hook) -> Result<&'static Function> {
        let parent = self.scope().and_then(|class| class.parent);
        let found = parent.and_then(|parent| parent.properties.get(name)?.hooks[hook as usize]);
        found.ok_or_else(|| self.error(format!("Undefined property parent::${name}")))
    }
}
