//! What a tool that shows the engine's work needs of the VM.

use std::io::Write;

use jitlab_optimizer::Pipeline;

use crate::{Function, Output, Vm};

impl Vm {
    /// Every PHP function that has been made ready to run, in that order.
    pub fn linked_functions(&self) -> &[&'static Function] {
        &self.engine.cache.linked
    }

    /// The passes that this VM runs, which know of its hooks.
    pub fn pipeline(&self) -> &Pipeline {
        &self.engine.pipeline
    }

    /// Sends what the script prints somewhere else. It must not have started.
    pub fn redirect_output(&mut self, stdout: Box<dyn Write>) {
        self.request.output = Output::new(stdout);
    }
}
