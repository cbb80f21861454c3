//! Calls of built-in functions whose arguments are known to need no coercion.
//!
//! The built-in then changes none of them, so they can be lent to it without being counted. One that cannot run PHP
//! needs no frame either, and is called like any helper. If it rejects an argument, the interpreter calls it again.

use std::ops::Range;

use jitlab_bytecode::{THIS_SLOT, TypeSet};
use jitlab_lir::{IntCondition, Value, Width};
use jitlab_vm::Function;
use jitlab_vm::builtin::{Builtin, Effects};
use jitlab_vm::call::frame::Frame;
use jitlab_vm::tier::Status;

use super::CLOSURE_SLOT;
use crate::Optimizations;
use crate::helpers;
use crate::lower::Lowerer;
use crate::lower::builder::memory;
use crate::lower::state::{Holder, Slot};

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
        let effects = builtin.effects();
        // Where a guard has failed before, the built-in may be one that throws here often.
        let needs_frame = effects.contains(Effects::RUNS_PHP) || (effects.contains(Effects::THROWS) && self.is_wary());
        let status = if needs_frame {
            Some(self.call_in_frame(callee, builtin, window, arguments.end))
        } else {
            self.call_without_frame(builtin, window, arguments.clone());
            None
        };
        self.state[window] = Slot::DEAD;
        (window + 1..arguments.end).for_each(|slot| self.clear(slot));
        status.inspect(|&status| self.unwind_unless(status, Status::DONE));
        self.forget(window, builtin.returns);
        Some(())
    }

    /// Gives the status. `end` is the slot after the last argument.
    fn call_in_frame(&mut self, callee: &Function, builtin: &'static Builtin, window: u32, end: u32) -> Value {
        let frame = self.frame_at(window);
        let address = self.b.address(std::ptr::from_ref(builtin) as usize);
        self.complete_window(callee, window);
        // What the built-in runs may change the heap, but not this frame's own variables.
        let caller = self.expose();
        (window..end).for_each(|slot| self.store(slot));
        self.b.store(Width::I64, self.frame, self.cell(window).offset + Frame::CALLER, memory::FRAME, caller);
        let status = self.b.call(helpers::LEND_TO_BUILTIN, &[self.vm_pointer, frame, address]);
        self.after_php();
        self.may_be_pending = true;
        status
    }

    fn call_without_frame(&mut self, builtin: &'static Builtin, window: u32, arguments: Range<u32>) {
        let frame = self.frame_at(window);
        let address = self.b.address(std::ptr::from_ref(builtin) as usize);
        let count = self.b.int(arguments.len() as i64);
        let mut helper = if builtin.try_call.is_some() { helpers::TRY_BUILTIN } else { helpers::LEND_WITHOUT_FRAME };
        if builtin.effects().contains(Effects::WRITES_THROUGH_ARGUMENTS) {
            // What it overwrites may be all that holds a borrowed value, and may have a destructor.
            self.own_borrowed(Holder::Heap);
            helper.writes = helpers::CHANGES_VALUES.with(memory::FRAME);
            self.may_be_pending = true;
        }
        arguments.for_each(|slot| self.store(slot));
        let status = self.b.call(helper, &[self.vm_pointer, frame, address, count]);
        if builtin.try_call.is_some() {
            let has_result = self.b.test(IntCondition::Equal, status, Status::DONE.0 as i64);
            self.guard_unstressed(has_result);
        }
    }
}
