//! Each test compiles a few lines of PHP, verifies the result, and shows the rule at work in its listing.

mod calls;
mod control;
mod declarations;
mod diagnostics;
mod expressions;
mod metadata;
mod source;
mod variables;

use jitlab_bytecode::{Program, verify};
use jitlab_compiler::{SourceKind, compile};

fn verified(source: &[u8], kind: SourceKind) -> Program {
    let program = compile(source, b"/app/test.php", kind).unwrap();
    for function in &program.functions {
        verify(function).unwrap_or_else(|error| panic!("{error}\n{function}"));
    }
    program
}

fn program(code: &str) -> Program {
    verified(format!("<?php {code}").as_bytes(), SourceKind::File)
}

/// The instructions and handlers of top-level code.
fn listing(code: &str) -> String {
    program(code).function(Program::MAIN).to_string().split_once('\n').unwrap().1.to_owned()
}

/// Everything but the top-level code.
fn declared(code: &str) -> String {
    let program = program(code);
    program.to_string().replace(&format!("f0: {}", program.function(Program::MAIN)), "")
}
