//! What a tool that shows the engine's work needs of the VM.

use std::io::Write;

use crate::{Function, Output, Vm};

impl Vm {
    /// Every PHP function that has been made ready to run, in that order.
    pub fn linked_functions(&self) -> &[&'static Function] {
        &self.linked
    }

    /// Sends what the script prints somewhere else. It must not have started.
    pub fn redirect_output(&mut self, stdout: Box<dyn Write>) {
        self.output = Output::new(stdout);
    }
}
