//! Each test is a PHP program and what the optimizer makes of it. A rewrite has a twin that shows where it must not
//! fire.

mod cfg;
mod checks;
mod dce;
mod facts;
mod pipeline;
mod random_programs;
mod sccp;

use jitlab_bytecode::{Function, Param, Program, Signature, TypeDecl, TypeSet, verify};
use jitlab_compiler::{SourceKind, compile};
use jitlab_optimizer::{Builtins, Pipeline};

/// `ord($string): int`, `sort(&$array): true` and `sscanf($string, $format, &...$targets)`.
struct FewBuiltins([(&'static [u8], Signature); 3]);

impl FewBuiltins {
    fn new() -> Self {
        let signature = |params, types| Signature { params, returns: Some(TypeDecl { types, ..TypeDecl::default() }) };
        let reference = |variadic| Param { by_ref: true, variadic, ..Param::default() };
        Self([
            (b"ord", signature(vec![Param::default()], TypeSet::INT)),
            (b"sort", signature(vec![reference(false)], TypeSet::TRUE)),
            (b"sscanf", signature(vec![Param::default(), Param::default(), reference(true)], TypeSet::MIXED)),
        ])
    }
}

impl Builtins for FewBuiltins {
    fn signature(&self, lowercase_name: &[u8]) -> Option<&Signature> {
        self.0.iter().find(|(name, _)| *name == lowercase_name).map(|(_, signature)| signature)
    }
}

fn program(passes: &str, php: &str) -> Program {
    let mut program = compile(format!("<?php {php}").as_bytes(), b"test.php", SourceKind::File).unwrap();
    Pipeline::parse(passes).unwrap().run(&mut program, &FewBuiltins::new());
    for function in &program.functions {
        assert_eq!(verify(function), Ok(()), "{passes} on {php}");
    }
    program
}

/// The function named `f`, in any namespace.
fn function(passes: &str, php: &str) -> Function {
    let is_f = |function: &Function| function.name.rsplit(|&byte| byte == b'\\').next() == Some(b"f");
    program(passes, php).functions.into_iter().find(is_f).unwrap()
}

/// The code of `f` after `passes`, tidied by `cfg`.
fn optimized(passes: &str, php: &str) -> String {
    function(&format!("{passes},cfg"), php).to_string()
}

#[track_caller]
fn assert_unchanged(passes: &str, php: &str) {
    assert_eq!(optimized(&format!("cfg,{passes}"), php), optimized("cfg", php));
}
