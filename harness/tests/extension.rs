//! What needs a program of its own around the engine: additions through the public API, and a planted inference rule.
//!
//! The program is this one, started again with a role.

use std::process::{Command, ExitCode, Output};

use jitlab::Jitlab;
use jitlab::hook::{Action, Instruction, Value};
use jitlab_bytecode::{Opcode, TypeSet};
use jitlab_jit::{CodeGen, FromLir, Jit, Settings};
use jitlab_optimizer::{Claim, Pipeline};
use jitlab_vm::{Context, Options};
use libtest_mimic::{Arguments, Trial};

#[path = "../examples/coroutine_runtime.rs"]
mod coroutine_runtime;
#[path = "../examples/extended/main.rs"]
mod extended;

const ROLE: &str = "JITLAB_TEST_ROLE";
const ENGINES: &[&str] = &[
    "interp",
    "template",
    "cranelift",
    #[cfg(feature = "llvm")]
    "llvm",
    "ir",
];

fn as_role(role: &str, args: &[&str]) -> (Option<i32>, String, String) {
    let Output { status, stdout, stderr } =
        Command::new(std::env::current_exe().unwrap()).env(ROLE, role).args(args).output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

fn the_coroutine_example_survives_exit_and_sees_each_silence() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/coroutine_runtime.php");
    for engine in ENGINES {
        let expected = "worker 0 left with status 3\nworker 1 left with status 4\nthe server is still running\n\
                        @ began 2000 times and ended 2000 times\n";
        let outcome = as_role("coroutines", &["run", "--backend", engine, script]);
        assert_eq!(outcome, (Some(0), expected.to_owned(), String::new()), "on {engine}");
    }
}

fn the_example_back_end_conforms_and_runs_php() {
    jitlab::backend::check_conformance(extended::slots::Slots, 0..100);
    let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/php/miscompiles");
    let (status, summary, _) = as_role("extended", &["check", "--backend", "slots", "--mode", "function", programs]);
    assert!(status == Some(0) && summary.contains("14 reached compiled code"), "{summary}");
}

fn the_example_pass_rewrites_only_what_it_may() {
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, "<?php function f(int $n, $any) { return [$n * 2, $any * 2, ($n & 7) * 2]; }").unwrap();
    let (_, listing, _) =
        as_role("extended", &["dump", "--stage=bytecode", "--passes", "double", script.path().to_str().unwrap()]);
    assert!(listing.contains("Add $n, $n") && listing.matches("Mul").count() == 2, "{listing}");
    assert!(as_role("extended", &["options"]).1.contains("add a number to itself"));
}

fn the_example_jit_pass_rewrites_only_exact_divisions() {
    let script = tempfile::NamedTempFile::new().unwrap();
    let source =
        "<?php function f($x) { return $x / 4.0 + $x / 3.0; } for ($i = 0; $i < 99; $i++) $y = f($i + .5); echo $y;";
    std::fs::write(&script, source).unwrap();
    let flags = ["dump", "--stage=hir", "--run", "--jit-passes", "default,reciprocal", script.path().to_str().unwrap()];
    let (_, listing, printed) = as_role("extended", &flags);
    assert!(listing.contains(", 0.25") && listing.matches("Float<Div>").count() == 1, "{listing}");
    assert_eq!(printed, "57.458333333333");
}

fn bisect_names_a_jit_pass_that_is_wrong() {
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, "<?php function f($x) { return $x * 3; } for ($i = 0; $i < 99; $i++) echo f($i);").unwrap();
    let flags = ["bisect", "--backend=ir", "--jit-passes", "types,sloppy,dead-code", script.path().to_str().unwrap()];
    let (status, verdict, _) = as_role("sloppy", &flags);
    assert!(status == Some(0) && verdict.contains("the JIT pass `sloppy`, number 2"), "{verdict}");
}

/// Takes every product for its first factor.
fn sloppy(function: &mut jitlab::jit_pass::Function) {
    for product in function.instructions().iter().filter(|it| it.operation() == "Checked<Mul>") {
        assert!(!function.rewrite(product, "Float<Mul>", [product.operands()[0]; 2]));
        assert!(function.replace(product, product.operands()[0]));
    }
}

fn a_name_that_is_taken_is_refused() {
    let (status, _, complaint) = as_role("namesake", &["options"]);
    assert!(status == Some(1) && complaint.contains("a pass cannot be named `dce`"), "{complaint}");
}

/// Makes `*` saturate at the variable `$limit`, and refuses to multiply by zero.
fn saturate(multiply: &Instruction) -> Action {
    match (multiply.operand(0), multiply.operand(1), multiply.variable("limit")) {
        (_, Some(Value::Int(0)), _) => {
            Action::Throw { class: "DomainException".to_owned(), message: format!("zero in {}", multiply.function()) }
        }
        (Some(Value::Int(a)), Some(Value::Int(b)), Some(Value::Int(limit))) if a * b > limit => {
            Action::Replace(Value::String(format!("over {limit}").into()))
        }
        _ => Action::Continue,
    }
}

fn a_hook_reads_replaces_and_throws_in_hot_code() {
    let script = tempfile::NamedTempFile::new().unwrap();
    let source = "<?php function f(int $a, int $b) { $limit = 3000; return $a * $b; }
        for ($i = 0; $i < 1000; $i++) $last = f($i, 2);
        var_dump($last, f(1000, 4));
        try { f(1, 0); } catch (DomainException $error) { echo $error->getMessage(); }";
    std::fs::write(&script, source).unwrap();
    for engine in ENGINES {
        let (_, stdout, stderr) = as_role("saturate", &["run", "--backend", engine, script.path().to_str().unwrap()]);
        assert_eq!(stdout, "int(1998)\nstring(9) \"over 3000\"\nzero in f", "on {engine}: {stderr}");
    }
}

/// Runs hot code under a rule that says that a sum is always an int. It is, until the last call.
fn run_with_wrong_rule(engine: &str) {
    let source = "<?php function add(int $a, int $b) {\n return $a + $b; }
        for ($i = 0; $i < 1000; $i++) add($i, 1);
        echo 'hot';
        add(PHP_INT_MAX, $i);";
    let pipeline =
        Pipeline::default().with_planted_rule(Opcode::Add, || Claim { types: TypeSet::INT, ..Claim::ANYTHING });
    let (libraries, stdout) = (jitlab_stdlib::libraries(), Box::new(std::io::stdout()));
    let mut vm = Context::new(Options { pipeline, libraries, stdout, around_compile: None });
    vm.engine.verifies_types = true;
    let backend: Option<Box<dyn CodeGen>> = match engine {
        "template" => Some(Box::new(jitlab_template::Template)),
        "cranelift" => Some(Box::new(FromLir::new(jitlab_cranelift::Cranelift::default))),
        #[cfg(feature = "llvm")]
        "llvm" => Some(Box::new(FromLir::new(jitlab_llvm::Llvm::default))),
        "ir" => Some(Box::new(FromLir::new(jitlab_ir::Ir::default))),
        _ => None,
    };
    if let Some(backend) = backend {
        // With no profile there is no exit to take, so it is compiled code that meets the float.
        Jit::new(backend, Settings { eager: true, ..Settings::default() }).unwrap().install(&mut vm);
    }
    vm.run_script("sum.php".as_ref(), source.as_bytes(), &[]);
}

fn every_engine_catches_a_planted_inference_rule() {
    for engine in ENGINES {
        let (status, stdout, stderr) = as_role("wrong rule", &[engine]);
        assert_eq!((status, &*stdout), (Some(134), "hot"), "on {engine}: {stderr}");
        for part in ["sum.php:2:", "(Add) of add", "is int", "it is float 9.223372036854776e18"] {
            assert!(stderr.contains(part), "on {engine}: {stderr}");
        }
    }
}

fn main() -> ExitCode {
    macro_rules! trials {
        ($($test:ident),*) => { vec![$(Trial::test(stringify!($test), || Ok($test()))),*] };
    }
    match std::env::var(ROLE).as_deref() {
        Ok("coroutines") => coroutine_runtime::main(),
        Ok("extended") => extended::main(),
        Ok("namesake") => Jitlab::new().pass("dce", "", |_| {}).main(),
        Ok("sloppy") => Jitlab::new().jit_pass("sloppy", "", sloppy).main(),
        Ok("saturate") => Jitlab::new().hook(&["Mul"], saturate).main(),
        Ok(_) => {
            run_with_wrong_rule(&std::env::args().nth(1).unwrap());
            ExitCode::SUCCESS
        }
        Err(_) => {
            let trials = trials![
                the_coroutine_example_survives_exit_and_sees_each_silence,
                the_example_back_end_conforms_and_runs_php,
                the_example_pass_rewrites_only_what_it_may,
                the_example_jit_pass_rewrites_only_exact_divisions,
                bisect_names_a_jit_pass_that_is_wrong,
                a_name_that_is_taken_is_refused,
                a_hook_reads_replaces_and_throws_in_hot_code,
                every_engine_catches_a_planted_inference_rule
            ];
            libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
        }
    }
}
