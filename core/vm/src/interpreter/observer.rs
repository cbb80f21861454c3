//! What watches the interpreter. The loop is compiled once for each observer, so the plain one costs nothing.

use jitlab_bytecode::Opcode;

use crate::code::op::OperandKind;
use crate::code::profile::Event;
use crate::code::profile::Seen;
use crate::generic::Site;
use crate::generic::site::A;
use crate::instrument::position::Position;
use crate::tier::{Step, handover};
use crate::{Class, Vm};

pub(crate) trait Observer {
    /// Whether hot code is handed to the VM's tier.
    const TIERED: bool;

    fn before(_vm: &mut Vm, _site: Site) {}

    /// The instruction has written its result.
    fn after(_site: Site) {}
}

pub(crate) struct Plain;

impl Observer for Plain {
    const TIERED: bool = false;
}

pub(crate) struct Profiler;

impl Profiler {
    #[inline(always)]
    pub fn see_operands(site: Site) {
        let profile = &site.op.profile;
        profile.mark(Event::RAN);
        for (index, seen) in profile.inputs.iter().enumerate() {
            if let Some(value) = site.profiled_operand(index) {
                seen.set(seen.get().with(Seen::of(value)));
            }
        }
    }
}

impl Observer for Profiler {
    const TIERED: bool = true;

    #[inline(never)]
    fn before(vm: &mut Vm, site: Site) {
        if site.frame == vm.recorded_frame {
            vm.report_step(site.frame, Step::Run(site.op));
        }
        if cfg!(debug_assertions) {
            handover::check_facts(site);
        }
        vm.position = Position { place: std::ptr::from_ref(site.op) as usize, frame: site.frame as usize };
        if let Some(counter) = site.op.hot_counter() {
            counter.runs.update(|runs| runs.saturating_add(1));
        }
        Self::see_operands(site);
    }

    #[inline(never)]
    fn after(site: Site) {
        if matches!(site.op.opcode, Opcode::CheckParam | Opcode::CheckReturn) {
            see_checked_class(site);
        }
        if let Some(counter) = site.op.hot_counter().filter(|_| site.op.opcode.jumps()) {
            counter.falls.update(|falls| falls.saturating_add(1));
        }
        // SAFETY: the result has just been written.
        if let Some(result) = unsafe { site.profiled_result() } {
            site.op.profile.see_result(result);
        }
    }
}

/// The JIT specialises a check to the classes that have passed it, whatever the interpreter caches.
fn see_checked_class(site: Site) {
    let linked = site.function().linked();
    let ty = site.function().checked_type(&linked.bytecode.code[linked.pc_of(site.op) as usize]);
    let passed = match site.op.dst_kind {
        OperandKind::None if site.op.opcode == Opcode::CheckReturn => return,
        OperandKind::None => site.peek(A),
        // SAFETY: the result has just been written.
        _ => unsafe { &*site.dst() },
    };
    if let Some((ty, object)) = ty.zip(passed.dereferenced().as_object()) {
        ty.remember_if_admitted(Class::of(object));
    }
}
