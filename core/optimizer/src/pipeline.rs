//! The list of passes that `--passes` names, and the loop that runs it.

use jitlab_bytecode::Program;

use crate::Builtins;

#[derive(Clone, Debug)]
pub struct Pipeline {}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no pass is named `{name}`")]
pub struct UnknownPass {
    name: String,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self::parse("default").expect("the default list is valid")
    }
}

impl Pipeline {
    /// Reads a comma-separated list of passes. `none` adds nothing, and `default` expands in place.
    pub fn parse(list: &str) -> Result<Self, UnknownPass> {
        match list.split(',').find(|name| !matches!(*name, "none" | "default")) {
            Some(name) => Err(UnknownPass { name: name.to_owned() }),
            None => Ok(Self {}),
        }
    }

    pub fn run(&self, _program: &mut Program, _builtins: &dyn Builtins) {}
}
