//! The built-ins with which PHP code marks a stretch of itself to be counted apart.

use jitlab_vm::builtin::Library;
use jitlab_vm::{Vm, builtin, builtins};

use super::{Boundary, Phase};

#[derive(Default)]
pub(super) struct Listener(pub(super) Option<fn(Phase, Boundary)>);

fn mark(vm: &mut Vm, phase: i64, boundary: Boundary) {
    if let Some(listener) = vm.state::<Listener>().0 {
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

pub(super) static LIBRARY: Library =
    Library { functions: builtins![jitlab_phase_begin, jitlab_phase_end], ..Library::EMPTY };
