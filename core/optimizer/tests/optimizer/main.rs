//! Each test is a PHP program and what the optimizer makes of it. A rewrite has a twin that shows where it must not
//! fire.

mod calls;
mod cfg;
mod checks;
mod claims;
mod compact;
mod copies;
mod dce;
mod facts;
mod fold;
mod hooks;
mod peephole;
mod pipeline;
mod random_programs;
mod sccp;
mod specialize;

use jitlab_bytecode::{Function, Literal, Param, Program, Signature, TypeDecl, TypeSet, verify};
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

    fn fold(&self, lowercase_name: &[u8], arguments: &[Literal]) -> Option<Literal> {
        match (lowercase_name, arguments) {
            (b"ord", [Literal::Str(text)]) if text.len() == 1 => Some(Literal::Int(text[0].into())),
            _ => None,
        }
    }
}

fn program(passes: &str, php: &str) -> Program {
    program_under(&Pipeline::parse(passes).unwrap(), php)
}

fn program_under(pipeline: &Pipeline, php: &str) -> Program {
    let mut program = compile(format!("<?php {php}").as_bytes(), b"test.php", SourceKind::File).unwrap();
    pipeline.run(&mut program, &FewBuiltins::new());
    for function in &program.functions {
        assert_eq!(verify(function), Ok(()), "{pipeline} on {php}");
    }
    program
}

fn function(passes: &str, php: &str) -> Function {
    function_under(&Pipeline::parse(passes).unwrap(), php)
}

/// The function or method named `f`, in any namespace.
fn function_under(pipeline: &Pipeline, php: &str) -> Function {
    let is_f = |function: &Function| function.name.rsplit(|&byte| byte == b'\\').next() == Some(b"f");
    program_under(pipeline, php).functions.into_iter().find(is_f).unwrap()
}

/// The code of `f` after `passes`, tidied by `cfg`.
fn optimized(passes: &str, php: &str) -> String {
    function(&format!("{passes},cfg"), php).to_string()
}

#[track_caller]
fn assert_unchanged(passes: &str, php: &str) {
    assert_eq!(optimized(&format!("cfg,{passes}"), php), optimized("cfg", php));
}

/// The instructions on one line, without the checks of parameters.
fn one_line(function: &Function) -> String {
    let shown = function.code.iter().map(|instr| function.display_instr(instr).to_string());
    shown.filter(|text| !text.starts_with("CheckParam")).collect::<Vec<_>>().join("; ")
}

/// Each case is the parameters and the body of a function, and what `passes` and then `cfg` make of it.
#[track_caller]
fn assert_rewrites(passes: &str, cases: &[(&str, &str, &str)]) {
    let rewritten = |&(params, body, _): &(&str, &str, &str)| {
        one_line(&function(&format!("{passes},cfg"), &format!("function f({params}) {{ {body} }}")))
    };
    let expected: Vec<_> = cases.iter().map(|case| case.2).collect();
    assert_eq!(cases.iter().map(rewritten).collect::<Vec<_>>(), expected);
}

/// Each case is the parameters and the body of a function.
#[track_caller]
fn assert_all_unchanged(passes: &str, cases: &[(&str, &str)]) {
    for (params, body) in cases {
        assert_unchanged(passes, &format!("function f({params}) {{ {body} }}"));
    }
}
