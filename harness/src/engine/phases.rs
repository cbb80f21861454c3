//! The built-ins with which PHP code marks a stretch of itself to be counted apart, and reads the time spent compiling.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use jitlab_vm::builtin::Library;
use jitlab_vm::{Vm, builtin, builtins};

use super::{Boundary, Phase};

#[derive(Default)]
pub(super) struct Listener(pub(super) Option<fn(Phase, Boundary)>);

/// Adds up the time of one kind of work. Its clones share the total.
#[derive(Clone, Default)]
pub(super) struct Stopwatch(Rc<Cell<Duration>>);

impl Stopwatch {
    pub(super) fn time(&self, work: &mut dyn FnMut()) {
        let started = Instant::now();
        work();
        self.0.set(self.0.get() + started.elapsed());
    }

    pub(super) fn nanoseconds(&self) -> u64 {
        self.0.get().as_nanos() as u64
    }
}

/// They time the same stretches that Callgrind counts as [`Phase::PhpCompile`] and [`Phase::JitCompile`].
#[derive(Clone, Default)]
pub(super) struct CompileTimes {
    pub(super) php: Stopwatch,
    pub(super) jit: Stopwatch,
}

fn mark(vm: &mut Vm, phase: i64, boundary: Boundary) {
    if let Some(listener) = vm.engine.state::<Listener>().0 {
        listener(Phase::Marked(phase), boundary);
    }
}

#[builtin]
fn jitlab_phase_begin(vm: &mut Vm, phase: i64) {
    mark(vm, phase, Boundary::Begin);
}

#[builtin]
fn jitlab_phase_end(vm: &mut Vm, phase: i64) {
    mark(vm, phase, Boundary::End);
}

#[builtin]
fn jitlab_php_compile_ns(vm: &mut Vm) -> i64 {
    vm.engine.state::<CompileTimes>().php.nanoseconds() as i64
}

#[builtin]
fn jitlab_jit_compile_ns(vm: &mut Vm) -> i64 {
    vm.engine.state::<CompileTimes>().jit.nanoseconds() as i64
}

pub(super) static LIBRARY: Library = Library {
    functions: builtins![jitlab_phase_begin, jitlab_phase_end, jitlab_php_compile_ns, jitlab_jit_compile_ns],
    ..Library::EMPTY
};
