//! What watches the interpreter. The loop is compiled once for each observer, so the plain one costs nothing.

use jitlab_bytecode::{Opcode, Output, Role};

use crate::generic::Site;
use crate::op::OperandKind;
use crate::profile::{Profile, Seen};

pub(super) trait Observer {
    /// Whether hot code is handed to the VM's tier.
    const TIERED: bool;

    fn before(_site: Site) {}

    /// The instruction has written its result.
    fn after(_site: Site) {}
}

pub(super) struct Plain;

impl Observer for Plain {
    const TIERED: bool = false;
}

pub(super) struct Profiler;

impl Observer for Profiler {
    const TIERED: bool = true;

    #[inline(never)]
    fn before(site: Site) {
        let (profile, roles) = (&site.op.profile, &site.op.opcode.info().roles);
        profile.mark(Profile::RAN);
        for (index, seen) in profile.inputs.iter().enumerate() {
            let is_value = roles[index] != Role::State || matches!(site.op.opcode, Opcode::IterNext | Opcode::IterKey);
            if is_value && site.has(index) {
                seen.set(seen.get().with(Seen::of(site.peek(index))));
            }
        }
    }

    #[inline(never)]
    fn after(site: Site) {
        let is_update = matches!(site.op.opcode, Opcode::Update | Opcode::UpdateDim | Opcode::UpdateProp);
        if site.op.dst_kind != OperandKind::None
            && !is_update
            && matches!(site.op.opcode.info().output, Output::Value | Output::Temp | Output::Place)
        {
            // SAFETY: the result has just been written.
            site.op.profile.see_result(unsafe { &*site.dst() });
        }
    }
}
