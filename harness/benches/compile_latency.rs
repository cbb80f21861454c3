//! How long each back end takes to compile every function of a kernel, lowering included.

use std::path::Path;
use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, Throughput};
use jitlab_jit::{CodeGen, FromLir, Jit, Settings};
use jitlab_optimizer::Pipeline;
use jitlab_vm::{Context, Function, Options, Vm};

const KERNELS: [&str; 4] = ["sieve", "nbody", "lexer", "raytracer"];

type NewBackEnd = fn() -> Box<dyn CodeGen>;

const BACK_ENDS: &[(&str, NewBackEnd)] = &[
    ("template", || Box::<jitlab_template::Template>::default()),
    ("cranelift", || Box::new(FromLir::new(jitlab_cranelift::Cranelift::default))),
    #[cfg(feature = "llvm")]
    ("llvm", || Box::new(FromLir::new(jitlab_llvm::Llvm::default))),
    ("ir", || Box::new(FromLir::new(jitlab_ir::Ir::default))),
];

/// A JIT keeps all its code and exits, so it is replaced after this many rounds.
const ROUNDS_PER_JIT: u64 = 64;

fn compile_all(jit: &mut Jit, vm: &mut Vm, functions: &[&'static Function]) {
    functions.iter().for_each(|function| jit.compile_unrun(vm, function));
    assert_eq!(jit.stats.regions_failed, 0, "a failed compilation is not worth timing");
}

/// A JIT that has compiled the functions once, so that starting its back end is behind it.
fn warm_jit(backend: NewBackEnd, vm: &mut Vm, functions: &[&'static Function]) -> Jit {
    let mut jit = Jit::new(backend(), Settings::default()).expect("code memory can be reserved");
    compile_all(&mut jit, vm, functions);
    jit
}

fn time_rounds(backend: NewBackEnd, vm: &mut Vm, functions: &[&'static Function], rounds: u64) -> Duration {
    let time_batch = |first: u64| {
        let mut jit = warm_jit(backend, vm, functions);
        let started = Instant::now();
        (first..rounds.min(first + ROUNDS_PER_JIT)).for_each(|_| compile_all(&mut jit, vm, functions));
        started.elapsed()
    };
    (0..rounds).step_by(ROUNDS_PER_JIT as usize).map(time_batch).sum()
}

fn compile_latency(criterion: &mut Criterion) {
    let mut vm = Context::new(Options {
        pipeline: Pipeline::parse("default").expect("there is a default pipeline"),
        libraries: jitlab_stdlib::libraries(),
        stdout: Box::new(std::io::sink()),
        around_compile: None,
    });
    let mut group = criterion.benchmark_group("compile_latency");
    for kernel in KERNELS {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("workloads/kernels/{kernel}.php"));
        let source = std::fs::read(&path).expect("the kernel can be read");
        let functions = vm.load_functions(&path, &source).expect("the kernel is valid PHP");
        group.throughput(Throughput::Elements(warm_jit(BACK_ENDS[0].1, &mut vm, &functions).stats.ops_compiled));
        for &(name, backend) in BACK_ENDS {
            group.bench_function(BenchmarkId::new(name, kernel), |bencher| {
                bencher.iter_custom(|rounds| time_rounds(backend, &mut vm, &functions, rounds));
            });
        }
    }
    group.finish();
}

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    compile_latency(&mut criterion);
    criterion.final_summary();
}
