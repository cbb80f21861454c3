//! Calls of built-in functions whose arguments are known to need no coercion.
//!
//! The built-in then changes none of them, so they can be lent to it without being counted. One that does not use the
//! VM cannot throw or run PHP either, and is called like any helper.

use std::ops::Range;

use jitlab_bytecode::{THIS_SLOT, TypeSet};
use jitlab_lir::Width;
use jitlab_vm::Function;
use jitlab_vm::call::frame::Frame;
use jitlab_vm::tier::Status;

use super::CLOSURE_SLOT;
use crate::Optimizations;
use crate::lower::builder::memory;
use crate::lower::state::Slot;
use crate::lower::{Lowerer, helpers};

/// The types that a parameter takes as they are.
fn uncoerced_types(callee: &Function, index: u32) -> TypeSet {
    match &callee.param_types[index.min(callee.param_count) as usize] {
        _ if callee.takes_by_ref(index) => TypeSet::REF,
        Some(ty) if ty.decl.callable => TypeSet::MIXED,
        Some(ty) => ty.tags,
        None => TypeSet::MIXED,
    }
}

impl Lowerer<'_> {
    pub fn lend_to_builtin(&mut self, callee: &'static Function, window: u32, arguments: Range<u32>) -> Option<()> {
        let (builtin, count) = (callee.builtin()?, self.instr().x);
        let takes_count = count >= callee.required_count && (count <= callee.param_count || callee.is_variadic());
        let is_plain =
            self.state[window + THIS_SLOT].types == TypeSet::UNDEF && self.state[window + CLOSURE_SLOT].is_dead();
        (self.may(Optimizations::DIRECT_BUILTINS) && takes_count && is_plain).then_some(())?;
        let fits = |this: &Self, (index, slot): (u32, u32)| {
            let (wanted, types) = (uncoerced_types(callee, index), this.state[slot].types);
            wanted.contains(types) || (wanted.intersects(types) && !this.is_wary())
        };
        (0..).zip(arguments.clone()).all(|argument| fits(self, argument)).then_some(())?;
        for (index, slot) in (0..).zip(arguments.clone()) {
            self.narrow_slot(slot, uncoerced_types(callee, index));
        }
        let (frame, address) = (self.frame_at(window), self.b.address(std::ptr::from_ref(builtin) as usize));
        let takes_callback = callee.param_types.iter().flatten().any(|ty| ty.decl.callable);
        let status = if builtin.uses_vm || takes_callback {
            self.complete_window(callee, window);
            // What the built-in runs may change the heap, but not this frame's own variables.
            let caller = self.expose();
            (window..arguments.end).for_each(|slot| self.store(slot));
            self.b.store(Width::I64, self.frame, self.cell(window).offset + Frame::CALLER, memory::FRAME, caller);
            let status = self.b.call(helpers::LEND_TO_BUILTIN, &[self.vm_pointer, frame, address]);
            self.after_php();
            self.may_be_pending = true;
            Some(status)
        } else {
            arguments.clone().for_each(|slot| self.store(slot));
            let count = self.b.int(count.into());
            self.b.call(helpers::LEND_WITHOUT_FRAME, &[self.vm_pointer, frame, address, count]);
            None
        };
        self.state[window] = Slot::DEAD;
        (window + 1..arguments.end).for_each(|slot| self.clear(slot));
        status.inspect(|&status| self.unwind_unless(status, Status::DONE));
        self.forget(window, builtin.returns);
        Some(())
    }
}
