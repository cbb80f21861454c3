//! Runs a piece of PHP and keeps what it prints, for the tests of this crate and of those built on it.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use crate::builtin::Library;
use crate::{Context, Options, Vm};

pub struct Outcome {
    pub output: String,
    pub status: i32,
    pub vm: Context,
}

#[derive(Clone, Default)]
struct Captured(Rc<RefCell<Vec<u8>>>);

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// `code` has no opening tag, and runs as `test.php`.
pub fn run(code: &str, libraries: Vec<&'static Library>, prepare: impl FnOnce(&mut Vm)) -> Outcome {
    let captured = Captured::default();
    let stdout = Box::new(captured.clone());
    let mut vm = Context::new(Options { pipeline: Default::default(), libraries, stdout, around_compile: None });
    // As in PHP's own tests.
    vm.set_ini("fatal_error_backtraces", Some(b"0"));
    prepare(&mut vm);
    let status = vm.run_script("test.php".as_ref(), format!("<?php {code}").as_bytes(), &[b"test.php"]);
    Outcome { output: String::from_utf8_lossy(&captured.0.take()).into_owned(), status, vm }
}
